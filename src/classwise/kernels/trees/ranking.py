"""Features as small whole numbers in the same order, so that no node of a tree has to sort."""

import numpy as np

from classwise.kernels.runtime import helper, kernel

_SIGN = np.uint32(2**31)
_LOW_HALF = np.uint64(2**32 - 1)


@helper
def sort_key(value: float) -> np.uint32:
    """A uint32 in the order of the float32 values. Both zeros have one key."""
    word = np.float32(np.float32(value) + np.float32(0)).view(np.uint32)
    return np.uint32(~word) if word >= _SIGN else np.uint32(word | _SIGN)


@kernel
def fill_keys(values: np.ndarray, starts: np.ndarray, keys: np.ndarray) -> None:
    """Each value's key, above its place in its feature. Feature j has values[starts[j]:starts[j + 1]]."""
    for j in range(len(starts) - 1):
        own, out = values[starts[j] : starts[j + 1]], keys[starts[j] : starts[j + 1]]
        for at in range(len(own)):
            out[at] = np.uint64(sort_key(own[at])) << np.uint64(32) | np.uint64(at)


@helper
def _tally(values: np.ndarray, keys: np.ndarray, weights: np.ndarray, distinct: np.ndarray, reached: np.ndarray) -> int:
    """The distinct values and the weight up to each. Zeros weigh nothing, as a sparse matrix does not hold them."""
    last, total, previous = -1, 0.0, np.uint64(0)
    for key in keys:
        value = values[key & _LOW_HALF]
        last += key >> np.uint64(32) != previous
        previous = key >> np.uint64(32)
        total += weights[key & _LOW_HALF] * (value != 0)
        distinct[np.uint64(last)], reached[np.uint64(last)] = value, total
    return last + 1


@helper
def _cut(distinct: np.ndarray, reached: np.ndarray, most: int, ranks: np.ndarray, edges: np.ndarray) -> int:
    """A rank for each value or, with more than `most`, for each quantile. Zero and heavy values keep their own."""
    rank, quantile, per_weight = 0, 0, (most - 3) / reached[-1]
    ranks[0] = 0
    for at in range(1, len(distinct)):
        low, high = np.float64(distinct[at - 1]), np.float64(distinct[at])
        own_quantile = int((reached[at - 1] + reached[at]) / 2 * per_weight)
        if len(distinct) <= most or low == 0 or high == 0 or own_quantile > quantile:
            # Just off the middle, so that a value midway between two others falls the same way in any units.
            edge = np.float32(low + 0.499 * (high - low))
            edges[rank] = edge if edge < high else low
            rank, quantile = rank + 1, own_quantile
        ranks[at] = rank
    edges[rank] = np.inf
    return rank + 1


@kernel
def rank_features(
    values: np.ndarray,
    starts: np.ndarray,
    keys: np.ndarray,
    weights: np.ndarray,
    most: int,
    scratch: np.ndarray,
    ranks: np.ndarray,
    edges: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """From each feature's sorted `keys`: each value's rank, and from edges[offsets[j]] on, each rank's upper edge.

    `weights` has one for each value, or one set that every feature shares.
    """
    distinct, reached, rank_of = scratch[0], scratch[1], scratch[2]
    for j in range(len(starts) - 1):
        first, stop = starts[j], starts[j + 1]
        own_weights = weights[first:] if len(weights) == len(values) else weights[0:]
        count = _tally(values[first:stop], keys[first:stop], own_weights, distinct, reached)
        offsets[j + 1] = offsets[j] + _cut(distinct[:count], reached[:count], most, rank_of, edges[offsets[j] :])
        out, last, previous = ranks[first:stop], -1, np.uint64(0)
        for key in keys[first:stop]:
            last += key >> np.uint64(32) != previous
            previous = key >> np.uint64(32)
            out[key & _LOW_HALF] = rank_of[np.uint64(last)]
