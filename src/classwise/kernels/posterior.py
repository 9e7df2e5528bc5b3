"""From float64 scores to class probabilities and labels.

Scores come as (blocks, scores, lanes), one row in each lane, and NaN marks a row with a gap.
"""

import math

import numpy as np

from classwise.kernels.batch import MISSING, REJECTED, store_within
from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import (
    DOUBLE_LANES,
    VECTOR_BYTES,
    Vector,
    aligned,
    fill,
    fma,
    get,
    load,
    maximum,
    minimum,
    put,
    reinterpret,
    where,
)

_LOG2_E, _LN2_HIGH, _LN2_LOW = 1.4426950408889634, 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52 + 1023  # Adding it leaves a rounded, biased exponent in the lowest bits.
_SINGLE_ROUNDER = 1.5 * 2.0**23 + 127
_TAYLOR = np.array([1 / math.factorial(power) for power in range(12, -1, -1)])
_JUST_OVER_ONE = 1 + 2.0**-52
NO_PROBABILITIES = np.empty((0, 0))


def score_blocks(rows: int, count: int) -> np.ndarray:
    return aligned((-(-rows // DOUBLE_LANES), count, DOUBLE_LANES), np.float64, zeroed=False)


def to_blocks(rows: np.ndarray) -> np.ndarray:
    """Lay (rows, columns) out in blocks of one vector of their type."""
    lanes = VECTOR_BYTES // rows.itemsize
    whole, rest = divmod(len(rows), lanes)
    blocked = aligned((whole + (rest > 0), rows.shape[1], lanes), rows.dtype, zeroed=False)
    by_row = blocked.transpose(0, 2, 1)
    by_row[:whole] = rows[: whole * lanes].reshape(whole, lanes, rows.shape[1])
    by_row[whole:] = 0
    by_row[whole:, :rest] = rows[whole * lanes :]
    return blocked


def from_blocks(blocked: np.ndarray, rows: int) -> np.ndarray:
    return blocked.transpose(0, 2, 1).reshape(-1, blocked.shape[1])[:rows]


@helper
def exp(x: Vector) -> Vector:
    """e^x for float64 x <= 700, to about an ulp. Below e^-300 it is 0, so that products never turn subnormal."""
    shifted = fma(x, _LOG2_E, _ROUNDER)
    power = shifted - _ROUNDER
    rest = fma(power, -_LN2_LOW, fma(power, -_LN2_HIGH, x))
    series = fill(x, _TAYLOR[0])
    for term in range(1, 13):
        series = fma(series, rest, _TAYLOR[term])
    return where(x < -300, 0, series * reinterpret(reinterpret(shifted, np.int64) << 52, np.float64))


@helper
def exp_single(x: Vector) -> Vector:
    """e^x for float32 x <= 0, to about 1e-6. It stays above e^-30, so that squares never turn subnormal."""
    x = maximum(x, -30)
    shifted = fma(x, _LOG2_E, _SINGLE_ROUNDER)
    rest = fma(shifted - _SINGLE_ROUNDER, -_LN2_HIGH, x)
    series = fill(x, _TAYLOR[7])
    for term in range(8, 13):
        series = fma(series, rest, _TAYLOR[term])
    return series * reinterpret(reinterpret(shifted, np.int32) << 23, np.float32)


@helper
def emit(odds: np.ndarray, winner: Vector, start: int, rows: int, probabilities: np.ndarray) -> None:
    """Normalise a block of class odds into rows of probabilities, the winner's strictly the highest."""
    lanes, classes = odds.shape[1], probabilities.shape[1]
    whole = fill(winner, 0)
    for k in range(classes):
        whole += get(odds, k)
    factor = 1 / whole
    rival = fill(winner, 0)
    for k in range(classes):
        rival = maximum(where(winner == k, 0, get(odds, k) * factor), rival)
    for k in range(classes):
        weight = get(odds, k) * factor
        put(odds, k, where((winner == k) & (weight <= rival), rival * _JUST_OVER_ONE, weight))
    for lane in range(min(lanes, rows - start)):
        row = probabilities[start + lane]
        for k in range(classes):
            row[k] = odds[k, lane]


@kernel
def softmax(
    scores: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    limit: float,
    odds: np.ndarray,
    codes: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """P(class k) is proportional to the sum of exp(-(score + offset) / 2) over scores starts[k] to starts[k + 1].

    A row is REJECTED if all of the winner's scores pass `limit`. `probabilities` may be empty. Blocks of `scores` may
    be several vectors wide.
    """
    classes, wanted = len(starts) - 1, len(probabilities) > 0
    parts = scores.shape[2] // DOUBLE_LANES
    for b in range((len(codes) + DOUBLE_LANES - 1) // DOUBLE_LANES):
        start = b * DOUBLE_LANES
        block, at = (scores[b], 0) if parts == 1 else (scores[b // parts], b % parts * DOUBLE_LANES)
        best = fill(get(odds, 0), np.inf)
        winner = distance = fill(best, 0)
        for c in range(len(offsets)):
            score = load(block[c], at) + offsets[c]
            winner = where(score < best, c, winner)
            distance = where(score < best, load(block[c], at), distance)
            best = minimum(score, best)
        if wanted or classes < len(offsets):
            top = fill(best, 0)
            for k in range(classes):
                weight, nearest = fill(best, 0), fill(best, np.inf)
                for c in range(starts[k], starts[k + 1]):
                    score = load(block[c], at)
                    weight += exp((best - (score + offsets[c])) * 0.5)
                    nearest = minimum(score, nearest)
                put(odds, k, weight)
                if classes < len(offsets):
                    winner = where(weight > top, k, winner)
                    distance = where(weight > top, nearest, distance)
                    top = maximum(weight, top)
            if wanted:
                emit(odds, winner, start, len(codes), probabilities)
        first = load(block[0], at)
        store_within(codes, start, where(first == first, where(distance > limit, REJECTED, winner), MISSING), odds[0])


@kernel
def elect(votes: np.ndarray, order: np.ndarray, odds: np.ndarray, codes: np.ndarray, probabilities: np.ndarray) -> None:
    """The class with most votes, the earliest in `order` on a tie. Blocks of `votes` may be several vectors wide."""
    for b in range((len(codes) + DOUBLE_LANES - 1) // DOUBLE_LANES):
        start = b * DOUBLE_LANES
        block, at = votes[start // votes.shape[2]], start % votes.shape[2]
        most, winner = fill(get(odds, 0), -1), fill(get(odds, 0), MISSING)
        for k in order:
            own = load(block[k], at)
            put(odds, k, own)
            winner, most = where(own > most, k, winner), maximum(own, most)
        if len(probabilities):
            emit(odds, winner, start, len(codes), probabilities)
        store_within(codes, start, winner, odds[0])
