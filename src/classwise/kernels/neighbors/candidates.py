"""Library rows that may be among a query's nearest. They wait here, so that few are settled in float64."""

from typing import NamedTuple

import numpy as np

from classwise.kernels.neighbors.nearest import Nearest, insert, offer, squared_distance
from classwise.kernels.runtime import helper
from classwise.kernels.runtime.simd import fill, load, store, where

_RANK_LANES = 8
_ROW_BITS = 2**32 - 1


class Candidates(NamedTuple):
    rows: np.ndarray
    squares: np.ndarray
    keys: np.ndarray
    ranks: np.ndarray

    @staticmethod
    def with_room(count: int) -> Candidates:
        rows, keys, ranks = np.zeros((3, count + _RANK_LANES), np.int64)
        return Candidates(rows, np.empty(count), keys, ranks)


@helper
def settle(
    candidates: Candidates, count: int, library: np.ndarray, point: np.ndarray, nearest: Nearest, query: int
) -> float:
    """Offer them to a query, nearly in order, so that none has far to move. Returns the squared distance to beat."""
    for at in range(count):
        row = np.uint64(candidates.rows[at])
        candidates.squares[at] = square = squared_distance(point, library[row])
        # The upper half of the square, and then the later row first, so that no two keys are equal.
        candidates.keys[at] = (np.float64(square).view(np.int64) | _ROW_BITS) - np.int64(row)
    order = _keys_to_order(candidates.keys, count, candidates.ranks)
    free_places = nearest.rows.shape[1] if nearest.rows[query, 0] < 0 else 0
    for rank in range(count):
        at = np.uint64(order[rank])
        if rank < free_places:
            insert(nearest, query, rank, candidates.rows[at], candidates.squares[at])
        else:
            offer(nearest, query, candidates.rows[at], candidates.squares[at])
    return nearest.squares[query, -1]


@helper
def _keys_to_order(keys: np.ndarray, count: int, ranks: np.ndarray) -> np.ndarray:
    """In place. Counting the lesser keys is quadratic, but takes no branch, and so beats sorting up to hundreds."""
    for block in range((count + _RANK_LANES - 1) // _RANK_LANES):
        own = load(keys, block * _RANK_LANES, _RANK_LANES)
        lesser = fill(own, 0)
        for at in range(count):
            lesser += where(own > keys[at], fill(own, 1), 0)
        store(ranks, block * _RANK_LANES, lesser)
    for at in range(count):
        keys[np.uint64(ranks[at])] = at
    return keys
