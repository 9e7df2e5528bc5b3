"""Features cut into a few bins of about equal counts, with zero in a bin of its own."""

from typing import NamedTuple

import numpy as np

from classwise.kernels.runtime import helper, kernel
from classwise.kernels.sparse import Sparse

BINS = 128
_QUANTILES = BINS - 3  # Which leaves room for the cuts around zero.


class Binned(NamedTuple):
    """Each feature's rows and bins, leaving out those in its commonest bin, which follows by subtraction."""

    starts: np.ndarray
    rows: np.ndarray
    bins: np.ndarray
    commonest: np.ndarray
    offsets: np.ndarray  # Feature j has offsets[j + 1] - offsets[j] bins.


@helper
def _tally(ordered: np.ndarray, count: int, distinct: np.ndarray, reached: np.ndarray) -> int:
    """The distinct values of a feature and their running counts, in which all zeros, stored or not, count once."""
    found, total, owes_zero = 0, 0, len(ordered) < count
    for at in range(len(ordered) + 1):
        if owes_zero and (at == len(ordered) or ordered[at] >= 0):
            distinct[found], reached[found] = 0, total + 1
            found, total, owes_zero = found + 1, total + 1, False
        if at < len(ordered):
            if not found or ordered[at] != distinct[found - 1]:
                distinct[found] = ordered[at]
                found, total = found + 1, total + 1
            elif ordered[at] != 0:
                total += 1
            reached[found - 1] = total
    return found


@helper
def _cut(distinct: np.ndarray, reached: np.ndarray, edges: np.ndarray) -> int:
    cuts, quantile, step = 0, 1, reached[-1] / _QUANTILES
    for at in range(len(distinct) - 1):
        wanted = len(distinct) <= BINS or distinct[at] == 0 or distinct[at + 1] == 0
        while quantile < _QUANTILES and quantile * step <= reached[at]:
            quantile, wanted = quantile + 1, True
        if wanted:
            # Just off the middle, so that a value midway between two others falls the same way in any units.
            edges[cuts] = distinct[at] + 0.499 * (distinct[at + 1] - distinct[at])
            cuts += 1
    edges[cuts] = np.inf
    return cuts + 1


@helper
def _bin_of(edges: np.ndarray, value: float) -> int:
    low, count = 0, len(edges)
    while count > 1:
        half = count >> 1
        low += half * (edges[np.uint64(low + half - 1)] < value)
        count -= half
    return low


@kernel
def bin_features(
    features: Sparse, ordered: np.ndarray, count: int, scratch: np.ndarray, out: Binned, edges: np.ndarray
) -> None:
    """`features` has a row for each, and `ordered` its values sorted in each. `edges` gets each bin's upper edge."""
    for j in range(len(out.commonest)):
        first, stop = np.int64(features.starts[j]), np.int64(features.starts[j + 1])
        found = _tally(ordered[first:stop], count, scratch[0], scratch[1])
        out.offsets[j + 1] = out.offsets[j] + _cut(scratch[0][:found], scratch[1][:found], edges[out.offsets[j] :])
        own, kept = edges[out.offsets[j] : out.offsets[j + 1]], np.int64(out.starts[j])
        bins, sizes = scratch[0], scratch[1]
        for at in range(len(own)):
            sizes[at] = 0
        sizes[_bin_of(own, 0.0)] = count - (stop - first)
        for at in range(stop - first):
            place = _bin_of(own, features.values[first + at])
            bins[at] = place
            sizes[place] += 1
        commonest = _bin_of(own, 0.0)
        if stop - first == count:
            for at in range(len(own)):
                commonest = at if sizes[at] > sizes[commonest] else commonest
        for at in range(stop - first):
            if bins[at] != commonest:
                out.rows[kept], out.bins[kept] = features.columns[first + at], bins[at]
                kept += 1
        out.commonest[j], out.starts[j + 1] = commonest, kept
