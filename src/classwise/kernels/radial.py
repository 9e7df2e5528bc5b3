"""The Gaussian kernel in float32, its sums over support vectors, and the SMO steps that find those.

Points are scaled so that K(a, b) = exp(a . b - |a|^2 / 2 - |b|^2 / 2). A tile is (features + 1, FLOAT_LANES): a point
in each lane, and last -|point|^2 / 2. A row of `points` is the same for one point.
"""

from typing import NamedTuple

import numpy as np

from classwise.kernels.batch import Frame, gather
from classwise.kernels.posterior import exp_single
from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import (
    DOUBLE_LANES,
    FLOAT_LANES,
    Vector,
    convert,
    fill,
    fma,
    get,
    highest,
    load,
    lowest,
    maximum,
    minimum,
    put,
    where,
)

BLOCK = 64  # Support vectors whose terms are summed in float32, before that sum joins one in float64.
_LANES = np.arange(FLOAT_LANES, dtype=np.int32)
_FLAT = np.float32(1e-6)  # Stands in for the distance between equal points.


class Expansion(NamedTuple):
    """Sums of coefficient * K(support, x). A segment holds the terms that one block of supports adds to one sum."""

    supports: np.ndarray  # Points, an even number.
    block_segments: np.ndarray  # Where each block's segments start.
    segment_terms: np.ndarray  # Where each segment's terms start.
    segment_sums: np.ndarray
    places: np.ndarray  # Of each term's support in its block.
    coefficients: np.ndarray

    @staticmethod
    def of(points: np.ndarray, supports: np.ndarray, sums: np.ndarray, coefficients: np.ndarray) -> Expansion:
        """From terms in any order: each has a row of `points`, the number of its sum, and a coefficient."""
        order = np.lexsort((sums, supports // BLOCK))
        blocks, places = np.divmod(supports[order].astype(np.int64), BLOCK)
        sums = sums[order].astype(np.int64)
        starts = np.flatnonzero(np.diff(blocks, prepend=-1) | np.diff(sums, prepend=-1))
        return Expansion(
            np.concatenate([points, points[: len(points) % 2]]),
            np.searchsorted(blocks[starts], np.arange(-(-len(points) // BLOCK) + 1)),
            np.append(starts, len(order)),
            sums[starts],
            places.astype(np.uint8),
            coefficients[order].astype(np.float32),
        )


@helper
def _similarities(tile: np.ndarray, a: np.ndarray, b: np.ndarray) -> tuple[Vector, Vector]:
    """K of a tile's points with two others, which then share each load."""
    width = len(a) - 1
    with_a, with_b = get(tile, width) + a[width], get(tile, width) + b[width]
    for j in range(width):
        with_a, with_b = fma(get(tile, j), a[j], with_a), fma(get(tile, j), b[j], with_b)
    return exp_single(minimum(fill(with_a, 0), with_a)), exp_single(minimum(fill(with_b, 0), with_b))


@kernel
def fill_tiles(frame: Frame, tiles: np.ndarray, gaps: np.ndarray) -> None:
    """`gaps` gets NaN for a row with a gap, and else 0."""
    for t in range(len(tiles)):
        norm, own_gaps = gather(frame, t * FLOAT_LANES, tiles[t, :-1])
        put(tiles[t], tiles.shape[1] - 1, norm * -0.5)
        put(gaps, t, own_gaps)


@kernel
def add_expansion(tiles: np.ndarray, expansion: Expansion, values: np.ndarray, sums: np.ndarray) -> None:
    """Add to `sums`, which are score blocks: (2 * tiles, sums, DOUBLE_LANES). `values` is BLOCK + 1 vectors."""
    for block in range(len(expansion.block_segments) - 1):
        supports = expansion.supports[block * BLOCK : (block + 1) * BLOCK]
        for t in range(len(tiles)):
            for pair in range(len(supports) // 2):
                with_a, with_b = _similarities(tiles[t], supports[2 * pair], supports[2 * pair + 1])
                put(values, 2 * pair, with_a)
                put(values, 2 * pair + 1, with_b)
            for segment in range(expansion.block_segments[block], expansion.block_segments[block + 1]):
                part, own = fill(get(values, 0), 0), expansion.segment_sums[segment]
                for term in range(expansion.segment_terms[segment], expansion.segment_terms[segment + 1]):
                    at = np.uint64(term)
                    part = fma(get(values, expansion.places[at]), expansion.coefficients[at], part)
                put(values, BLOCK, part)
                for half in range(2):
                    wide = convert(load(values[BLOCK], half * DOUBLE_LANES, DOUBLE_LANES), np.float64)
                    put(sums[2 * t + half], own, get(sums[2 * t + half], own) + wide)


@kernel
def fill_similarities(tiles: np.ndarray, points: np.ndarray, out: np.ndarray) -> None:
    """out[i] = K(points[i], the points of the tiles)."""
    for t in range(len(tiles)):
        for pair in range((len(points) + 1) // 2):
            first, second = 2 * pair, min(2 * pair + 1, len(points) - 1)
            with_first, with_second = _similarities(tiles[t], points[first], points[second])
            put(out[first], t, with_first)
            put(out[second], t, with_second)


class Dual(NamedTuple):
    """The coefficients lie in [low, high] and sum to 0. A residual is a point's sign less its sum, without the bias.

    The padding up to whole tiles has low = high = 0.
    """

    coefficients: np.ndarray
    low: np.ndarray
    high: np.ndarray
    residuals: np.ndarray


class Gram(NamedTuple):
    """The rows of a kernel matrix, each worked out when it is first needed."""

    tiles: np.ndarray
    points: np.ndarray
    rows: np.ndarray
    slots: np.ndarray  # Of each point's row, or -1; and, last, how many are in use.


@helper
def _slot(gram: Gram, i: int) -> int:
    if gram.slots[i] < 0:
        gram.slots[i] = gram.slots[-1]
        gram.slots[-1] += 1
        row, point = gram.rows[gram.slots[i]], gram.points[i]
        for t in range(len(gram.tiles)):
            put(row, t, _similarities(gram.tiles[t], point, point)[0])
    return gram.slots[i]


@helper
def _first_highest(values: Vector, tiles: Vector) -> tuple[float, int]:
    """From each lane's highest value and its tile."""
    top = highest(values)
    return top, lowest(where(values == top, tiles * FLOAT_LANES + load(_LANES, 0), 2**31 - 1))


@helper
def _partner(dual: Dual, barred: np.ndarray, row: np.ndarray, top: float) -> tuple[int, float]:
    """The point that gains most by falling as the top one rises (Fan, Chen and Lin 2005), and the widest violation."""
    best = widest = fill(get(row, 0), 0)
    tiles = fill(load(_LANES, 0), 0)
    for t in range(len(row) // FLOAT_LANES):
        violation = maximum(top - get(dual.residuals, t) + get(barred, t), 0)
        gain = violation * violation / maximum(1 - get(row, t), _FLAT)
        tiles, best, widest = where(gain > best, t, tiles), maximum(gain, best), maximum(violation, widest)
    return _first_highest(best, tiles)[1], highest(widest)


@helper
def _move(dual: Dual, barred: np.ndarray, step: float, up: np.ndarray, down: np.ndarray) -> tuple[float, int]:
    """Update the residuals, and find the highest among the points that may rise."""
    best, tiles = fill(get(up, 0), -np.inf), fill(load(_LANES, 0), 0)
    for t in range(len(up) // FLOAT_LANES):
        residual = fma(get(down, t) - get(up, t), step, get(dual.residuals, t))
        put(dual.residuals, t, residual)
        residual += get(barred, t)
        tiles, best = where(residual > best, t, tiles), maximum(residual, best)
    return _first_highest(best, tiles)


@helper
def _bar(dual: Dual, i: int, barred: np.ndarray) -> None:
    barred[0, i] = 0 if dual.coefficients[i] < dual.high[i] else -np.inf
    barred[1, i] = 0 if dual.coefficients[i] > dual.low[i] else -np.inf


@kernel
def improve(gram: Gram, dual: Dual, tolerance: float, most_steps: int, barred: np.ndarray) -> int:
    """Sequential minimal optimisation, until no pair of points violates optimality by `tolerance`. Returns its steps.

    The two rows of `barred` get -inf for the points that may not rise, and may not fall.
    """
    for i in range(len(dual.coefficients)):
        _bar(dual, i, barred)
    row = gram.rows[_slot(gram, 0)]
    top, i = _move(dual, barred[0], 0.0, row, row)
    for steps in range(most_steps):
        if top == -np.inf:
            return steps
        up = gram.rows[_slot(gram, i)]
        j, widest = _partner(dual, barred[1], up, top)
        if widest < tolerance:
            return steps
        rise, fall = dual.high[i] - dual.coefficients[i], dual.coefficients[j] - dual.low[j]
        step = min((top - dual.residuals[j]) / (2.0 * max(1 - up[j], _FLAT)), rise, fall)
        dual.coefficients[i] = dual.high[i] if step == rise else dual.coefficients[i] + step
        dual.coefficients[j] = dual.low[j] if step == fall else dual.coefficients[j] - step
        _bar(dual, i, barred)
        _bar(dual, j, barred)
        top, i = _move(dual, barred[0], step, up, gram.rows[_slot(gram, j)])
    return most_steps
