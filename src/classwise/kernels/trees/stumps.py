"""One round of multiclass gradient boosting: a stump for each class, with GROUP classes across the vector lanes.

Arrays by class are (groups, rows, GROUP), and `slopes` (groups, rows, 2 * GROUP) holds gradients and then curvatures.
"""

from typing import NamedTuple

import numpy as np

from classwise.kernels.posterior import exp_single
from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import Vector, bits, fill, load, lowest, maximum, store, total, where
from classwise.kernels.trees.newton import RIDGE
from classwise.kernels.trees.nodes import Ranks

BINS = 128
GROUP = 8
HISTOGRAM_BINS = 4096  # For as many features as fill this, a block of rows is read from the cache.
_PAIR = 2 * GROUP
_BLOCK_ROWS = 4096
_LANE_NUMBERS = np.arange(GROUP, dtype=np.float32)


class Binned(NamedTuple):
    """Each feature's rows and bins, leaving out those in its commonest bin, which follows by subtraction."""

    starts: np.ndarray
    rows: np.ndarray
    bins: np.ndarray
    commonest: np.ndarray
    offsets: np.ndarray  # Feature j has offsets[j + 1] - offsets[j] bins.


@kernel
def drop_commonest(ranks: Ranks, count: int, sizes: np.ndarray, out: Binned) -> None:
    """Of a sparse feature that lacks some of the `count` rows, the bin of zero is the one left out."""
    for j in range(len(out.commonest)):
        first, kept = ranks.starts[j], out.starts[j]
        own = ranks.values[first : ranks.starts[j + 1] - (len(ranks.rows) > 0)]
        commonest = np.int64(ranks.values[ranks.starts[j + 1] - 1])
        if len(own) == count:
            for at in range(BINS):
                sizes[at] = 0
            for rank in own:
                sizes[np.uint16(rank)] += 1
            commonest = 0
            for at in range(BINS):
                commonest = at if sizes[at] > sizes[commonest] else commonest
        for at in range(len(own)):
            out.rows[kept], out.bins[kept] = ranks.rows[first + at] if len(ranks.rows) else at, own[at]
            kept += np.uint64(own[at] != commonest)
        out.commonest[j], out.starts[j + 1] = commonest, kept


@helper
def _gain(gradient: Vector, curvature: Vector) -> Vector:
    return gradient * gradient / (maximum(curvature, 0) + RIDGE)


@kernel
def best_splits(
    binned: Binned,
    first: int,
    stop: int,
    slopes: np.ndarray,
    sums: np.ndarray,
    histogram: np.ndarray,
    cursors: np.ndarray,
    best: np.ndarray,
) -> None:
    """Over features first to stop, set best[group] to each class's gain, feature, bin, left gradient and left
    curvature.
    """
    for group in range(len(slopes)):
        own, found = slopes[group], best[group]
        whole_gradient, whole_curvature = load(sums[group], 0, GROUP), load(sums[group], GROUP, GROUP)
        top, start = fill(whole_gradient, -1), first
        while start < stop:
            end = start + 1
            while end < stop and binned.offsets[end + 1] - binned.offsets[start] <= HISTOGRAM_BINS:
                end += 1
            for at in range(binned.offsets[end] - binned.offsets[start]):
                store(histogram, at * _PAIR, fill(load(own, 0, _PAIR), 0))
            for j in range(start, end):
                cursors[j - start] = binned.starts[j]
            for block in range((len(own) + _BLOCK_ROWS - 1) // _BLOCK_ROWS):
                for j in range(start, end):
                    bins, at, last = (
                        histogram[binned.offsets[j] - binned.offsets[start] :],
                        cursors[j - start],
                        binned.starts[j + 1],
                    )
                    while at < last and binned.rows[at] < (block + 1) * _BLOCK_ROWS:
                        place = binned.bins[at] * _PAIR
                        store(bins, place, load(bins, place, _PAIR) + load(own, binned.rows[at] * _PAIR, _PAIR))
                        at += np.uint64(1)
                    cursors[j - start] = at
            for j in range(start, end):
                bins, count = (
                    histogram[binned.offsets[j] - binned.offsets[start] :],
                    binned.offsets[j + 1] - binned.offsets[j],
                )
                rest = load(sums[group], 0, _PAIR)
                for at in range(count):
                    rest -= load(bins, at * _PAIR, _PAIR)
                store(bins, binned.commonest[j] * _PAIR, rest)
                gradient = curvature = fill(top, 0)
                for at in range(count - 1):
                    gradient += load(bins, at * _PAIR, GROUP)
                    curvature += load(bins, (2 * at + 1) * GROUP, GROUP)
                    gain = _gain(gradient, curvature) + _gain(whole_gradient - gradient, whole_curvature - curvature)
                    if bits(gain > top):
                        for row, value in enumerate((gain, fill(top, j), fill(top, at), gradient, curvature)):
                            store(found, row * GROUP, where(gain > top, value, load(found, row * GROUP, GROUP)))
                        top = maximum(gain, top)
            start = end


@kernel
def add_stumps(
    binned: Binned, stumps: np.ndarray, first: int, stop: int, scores: np.ndarray, offsets: np.ndarray
) -> None:
    """Add stumps[class] = (feature, bin, left, right) to classes first to stop.

    The commonest bin's side goes to `offsets`.
    """
    for k in range(first, stop):
        j, split, left, right = np.int64(stumps[k, 0]), stumps[k, 1], stumps[k, 2], stumps[k, 3]
        common = left if binned.commonest[j] <= split else right
        offsets[k] += common
        own, lane = scores[k // GROUP], np.uint64(k % GROUP)
        low, high = np.float32(left - common), np.float32(right - common)
        for at in range(binned.starts[j], binned.starts[j + 1]):
            own[binned.rows[at], lane] += low if binned.bins[at] <= split else high


@kernel
def update_slopes(
    scores: np.ndarray,
    offsets: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    first: int,
    stop: int,
    slopes: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Set the softmax loss's slopes for rows first to stop, and their `sums` in float64.

    A negative weight marks a held-out row: it has no slope, and the weighted log loss of those rows is returned.
    """
    loss, rows = 0.0, scores.shape[1]
    for row in range(first, stop):
        highest = fill(load(offsets, 0, GROUP), -np.inf)
        for group in range(len(scores)):
            highest = maximum(
                load(scores, (group * rows + row) * GROUP, GROUP) + load(offsets, group * GROUP, GROUP), highest
            )
        shift, whole = lowest(0 - highest), fill(highest, 0)
        for group in range(len(scores)):
            share = exp_single(
                load(scores, (group * rows + row) * GROUP, GROUP) + load(offsets, group * GROUP, GROUP) + shift
            )
            store(slopes, (group * rows + row) * _PAIR, share)
            whole += share
        factor, code, weight = np.float32(1) / total(whole), codes[row], max(weights[row], np.float32(0))
        if weights[row] < 0:
            loss += weights[row] * np.log(slopes[code // GROUP, row, code % GROUP] * factor)
        for group in range(len(scores)):
            at = (group * rows + row) * _PAIR
            p = load(slopes, at, GROUP) * factor
            gradient = where(load(_LANE_NUMBERS, 0, GROUP) == code - group * GROUP, p - 1, p) * weight
            curvature = p * (1 - p) * weight
            store(slopes, at, gradient)
            store(slopes, at + GROUP, curvature)
            store(sums, 2 * group * GROUP, load(sums, 2 * group * GROUP, GROUP) + gradient)
            store(sums, (2 * group + 1) * GROUP, load(sums, (2 * group + 1) * GROUP, GROUP) + curvature)
    return loss
