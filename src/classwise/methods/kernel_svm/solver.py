"""One binary machine. A large problem is solved a working set at a time, so the kernel cache has a fixed size."""

from typing import NamedTuple

import numpy as np

from classwise.core.threads import stop_if_abandoned
from classwise.kernels import radial
from classwise.kernels.posterior import to_blocks
from classwise.kernels.runtime.simd import FLOAT_LANES, aligned
from classwise.methods.kernel_svm.rule import expanded

TOLERANCE = 1e-3  # LIBSVM's.
_WHOLE_ROWS = 3072  # So many are one working set, whose cache takes at most 38 MB.
_WORKING_ROWS = 1024
_MOST_SETS = 5000
_STEPS_PER_ROW = 200
_SPANNING_ROWS = 512


class Machine(NamedTuple):
    coefficients: np.ndarray
    intercept: float
    outputs: np.ndarray
    held_out: np.ndarray  # An estimate of each row's output, had it been left out.
    converged: bool


def solve(points: np.ndarray, signs: np.ndarray, costs: np.ndarray) -> Machine:
    dual = radial.Dual(np.zeros(len(signs)), np.minimum(signs * costs, 0), np.maximum(signs * costs, 0), signs.copy())
    converged = _improve(points, dual, TOLERANCE) if len(points) <= _WHOLE_ROWS else _decompose(points, dual)
    is_free = (dual.low < dual.coefficients) & (dual.coefficients < dual.high)
    rising, falling = _violations(dual)
    intercept = dual.residuals[is_free].mean() if is_free.any() else (rising.max() - falling.max()) / 2
    outputs, supports = signs - dual.residuals + intercept, np.flatnonzero(dual.coefficients)
    held_out = outputs.copy()
    held_out[supports] -= dual.coefficients[supports] * _squared_spans(points[supports], is_free[supports])
    return Machine(dual.coefficients, float(intercept), outputs, held_out, converged)


def _violations(dual: radial.Dual) -> tuple[np.ndarray, np.ndarray]:
    """The residuals of the points that may rise, and the negated ones of those that may fall."""
    rising = np.where(dual.coefficients < dual.high, dual.residuals, -np.inf)
    return rising, np.where(dual.coefficients > dual.low, -dual.residuals, -np.inf)


def _improve(points: np.ndarray, dual: radial.Dual, tolerance: float) -> bool:
    """Solve for these points alone, in place. Returns whether that converged."""
    tiles, count = to_blocks(points), len(points)
    size, most = len(tiles) * FLOAT_LANES, _STEPS_PER_ROW * count + 100_000
    padded = radial.Dual(np.zeros(size), np.zeros(size), np.zeros(size), aligned((size,), np.float32))
    for own, part in zip(padded, dual, strict=True):
        own[:count] = part
    rows = aligned((count, size), np.float32, zeroed=False)
    gram = radial.Gram(tiles, points, rows, np.append(np.full(count, -1), 0))
    steps = radial.improve(gram, padded, tolerance, most, aligned((2, size), np.float32))
    dual.coefficients[:], dual.residuals[:] = padded.coefficients[:count], padded.residuals[:count]
    return steps < most


def _decompose(points: np.ndarray, dual: radial.Dual) -> bool:
    """Each working set has the worst violators of either kind, and the points that the last one left between bounds."""
    tiles, kept = to_blocks(points), np.empty(0, np.intp)
    for _ in range(_MOST_SETS):
        stop_if_abandoned()
        rising, falling = _violations(dual)
        if (gap := rising.max() + falling.max()) < TOLERANCE:
            return True
        each = (_WORKING_ROWS - len(kept)) // 2
        worst = [np.argpartition(-violations, each)[:each] for violations in (rising, falling)]
        rows = np.unique(np.concatenate([kept, *worst]))
        part = radial.Dual(*(values[rows] for values in dual))
        _improve(points[rows], part, max(0.1 * gap, 0.5 * TOLERANCE))
        steps = part.coefficients - dual.coefficients[rows]
        moved = np.flatnonzero(steps)
        change = radial.Expansion.of(points[rows[moved]], np.arange(len(moved)), 0 * moved, steps[moved])
        dual.residuals[:] -= expanded(tiles, change, 1).ravel()[: len(points)]
        dual.coefficients[rows] = part.coefficients
        free = rows[(part.low < part.coefficients) & (part.coefficients < part.high)]
        kept = free[:: 2 * len(free) // _WORKING_ROWS + 1]
    return False


def _squared_spans(supports: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """Each support's squared distance, under the kernel, from the span of the other free ones.

    Leaving it out moves its output by about its coefficient times this (Vapnik and Chapelle 2000).
    """
    free = np.flatnonzero(is_free)
    free = free[:: len(free) // _SPANNING_ROWS + 1]
    if not len(free):
        return np.ones(len(supports))
    tiles = to_blocks(supports[free])
    similarities = np.empty((len(supports), len(tiles) * FLOAT_LANES), np.float32)
    radial.fill_similarities(tiles, supports, similarities)
    similarities = similarities[:, : len(free)] + 1.0  # The 1 stands for the intercept.
    ridge = 1e-3  # Above what rounding to float32 can take from an eigenvalue.
    inverse = np.linalg.inv(similarities[free] + ridge * np.eye(len(free)))
    spans, others = np.empty(len(supports)), np.delete(np.arange(len(supports)), free)
    spans[free] = 1 / inverse.diagonal() - ridge
    spans[others] = 2 - np.einsum("ij,ij->i", similarities[others] @ inverse, similarities[others])
    return spans.clip(0, 2)
