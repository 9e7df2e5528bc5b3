"""Linear and quadratic scores, with one row in each vector lane. The lowest score wins, the first on a tie.

    FULL      offset + |W (x - mean)|^2     W lower triangular, packed by `pack_triangles`
    DIAGONAL  offset + |w * (x - mean)|^2
    LINEAR    offset + w . x
    COSINE    offset + w . x / |x|

`score_rows` works in float64 and defines the answer. `screen_rows` runs the same code in float32 on centred
data, with W mean worked out ahead, and marks as UNSURE every row whose winner a rounding error could have changed.
"""

from typing import NamedTuple

import numpy as np

from classwise.kernels.batch import MISSING, REJECTED, UNSURE, Frame, gather, store_within
from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import Vector, fill, fma, get, lowest, maximum, minimum, put, sqrt, where

FULL, DIAGONAL, LINEAR, COSINE = range(4)


class Scorer(NamedTuple):
    form: int
    means: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray
    biases: np.ndarray  # For FULL on centred data: -W mean, which spares a subtraction. Else it has no columns.


class Slack(NamedTuple):
    """A float32 score is within relative * |score| + per_norm * |x|^2 + constant of the true one."""

    relative: float
    per_norm: float
    constant: float


def pack_triangles(triangles: np.ndarray) -> np.ndarray:
    """Interleave each two rows of lower triangles, in the order in which the kernel reads them."""
    count, size, _ = triangles.shape
    pairs, columns = np.nonzero(_in_triangle(size))
    padded = np.pad(triangles, ((0, 0), (0, size % 2), (0, 0))).reshape(count, -1)
    return padded.take(((2 * pairs[:, None] + [0, 1]) * size + columns[:, None]).ravel(), axis=1)


def biases_of(packed: np.ndarray, means: np.ndarray) -> np.ndarray:
    """-W mean for each of some packed triangles, with a 0 after an odd number of rows."""
    size = means.shape[1]
    pairs, columns = np.nonzero(_in_triangle(size))
    products = packed.reshape(len(packed), -1, 2) * means[:, columns, None]
    return -np.add.reduceat(products, np.flatnonzero(np.diff(pairs, prepend=-1)), axis=1).reshape(len(packed), -1)


def _in_triangle(size: int) -> np.ndarray:
    """For each pair of rows, the columns that are stored."""
    return np.arange(size) < 2 * np.arange(1, (size + 1) // 2 + 1)[:, None]


@helper
def _full(block: np.ndarray, weights: np.ndarray, biases: np.ndarray) -> Vector:
    features = len(block)
    zero = result = fill(get(block, 0), 0)
    at = np.uint64(0)
    for pair in range((features + 1) >> 1):
        upper = lower = zero
        if len(biases):
            upper, lower = fill(zero, biases[2 * pair]), fill(zero, biases[2 * pair + 1])
        for j in range(min(2 * pair + 2, features)):
            x = get(block, j)
            upper = fma(x, weights[at], upper)
            lower = fma(x, weights[at + np.uint64(1)], lower)
            at += np.uint64(2)
        result = fma(upper, upper, fma(lower, lower, result))
    return result


@helper
def _diagonal(block: np.ndarray, mean: np.ndarray, weights: np.ndarray) -> Vector:
    result = fill(get(block, 0), 0)
    for j in range(len(block)):
        z = (get(block, j) - mean[j]) * weights[j]
        result = fma(z, z, result)
    return result


@helper
def _linear(block: np.ndarray, first: np.ndarray, second: np.ndarray) -> tuple[Vector, Vector]:
    a = b = fill(get(block, 0), 0)
    for j in range(len(block)):
        x = get(block, j)
        a, b = fma(x, first[j], a), fma(x, second[j], b)
    return a, b


@helper
def _score_block(scorer: Scorer, block: np.ndarray, norm: Vector, shifted: np.ndarray, out: np.ndarray) -> None:
    """Store score k, without its offset, at out[k]. `shifted` is scratch for FULL without biases."""
    count, weights = len(scorer.offsets), scorer.weights
    if scorer.form == FULL:
        for k in range(count):
            rows = block
            if not scorer.biases.shape[1]:
                rows = shifted
                for j in range(len(block)):
                    put(shifted, j, get(block, j) - scorer.means[k, j])
            put(out, k, _full(rows, weights[k], scorer.biases[k]))
    elif scorer.form == DIAGONAL:
        for k in range(count):
            put(out, k, _diagonal(block, scorer.means[k], weights[k]))
    else:
        factor = 1 / sqrt(maximum(norm, 1e-300)) if scorer.form == COSINE else fill(norm, 1)
        for pair in range((count + 1) >> 1):
            k, following = 2 * pair, min(2 * pair + 1, count - 1)
            a, b = _linear(block, weights[k], weights[following])
            put(out, k, a * factor)
            put(out, following, b * factor)


@kernel
def score_rows(frame: Frame, scorer: Scorer, block: np.ndarray, shifted: np.ndarray, out: np.ndarray) -> None:
    """Set out[b, k] to the vector of score k, without its offset, for block b of rows. A gap gives NaN."""
    lanes = block.shape[1]
    for b in range(len(out)):
        norm, gaps = gather(frame, b * lanes, block)
        scores = out[b]
        _score_block(scorer, block, norm, shifted, scores)
        for k in range(len(scores)):
            put(scores, k, maximum(minimum(get(scores, k), 1e300), -1e300) + gaps)


@kernel
def screen_rows(
    frame: Frame,
    scorer: Scorer,
    slack: Slack,
    limit: float,
    block: np.ndarray,
    scores: np.ndarray,
    codes: np.ndarray,
) -> float:
    """Write each row's winner, or REJECTED if its score less its offset passes `limit`. Returns the lowest code."""
    lanes = block.shape[1]
    least = fill(get(block, 0), 0)
    for b in range((len(codes) + lanes - 1) // lanes):
        norm, gaps = gather(frame, b * lanes, block)
        _score_block(scorer, block, norm, block[:0], scores)
        best = second = fill(norm, 1e38)
        winner = fill(norm, 0)
        for k in range(len(scores)):
            score = get(scores, k) + scorer.offsets[k]
            winner = where(score < best, k, winner)
            second = minimum(second, maximum(score, best))
            best = minimum(score, best)
        # Whatever could overflow a score makes the margin infinite or NaN, and so the row unsure.
        margin = fma(abs(best) + abs(second), slack.relative, fma(norm, 2 * slack.per_norm, 2 * slack.constant))
        outcome = where(second - best > margin, winner, UNSURE)
        if scorer.form == COSINE:
            outcome = where(norm > 1e-20, outcome, UNSURE)
        if limit < np.inf:
            distance = best
            for k in range(len(scores)):
                distance = where(winner == k, get(scores, k), distance)
            outcome = where((distance > limit) & (outcome >= 0), REJECTED, outcome)
            outcome = where(abs(distance - limit) > margin, outcome, UNSURE)
        outcome = where(gaps == 0, outcome, MISSING)
        least = minimum(outcome, least)
        store_within(codes, b * lanes, outcome, block[0])
    return lowest(least)
