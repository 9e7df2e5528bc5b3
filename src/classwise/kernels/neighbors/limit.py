"""An upper limit on the k-th least of many values, kept without a branch.

Values come a vector at a time, and each lane keeps its own least few. So some of the least are lost, but the k-th of
those that are kept is never below the true one, and seldom far above it.

They are float32, not negative, and kept as the integers of their bits, which have the same order. LLVM would turn a
minimum of floats into a masked store, which is slow on some processors.
"""

import numpy as np

from classwise.kernels.neighbors.tree import FANOUT
from classwise.kernels.runtime import helper
from classwise.kernels.runtime.simd import (
    Vector,
    aligned,
    fill,
    load,
    lowest,
    maximum,
    minimum,
    reinterpret,
    store,
    where,
)

_INFINITY = np.float32(np.inf).view(np.int32)


def room_for_least(k: int) -> np.ndarray:
    """Over twice k places. The values of each lane rise from row to row."""
    return aligned((2 * k // FANOUT + 1, FANOUT), np.int32)


@helper
def forget_least(least: np.ndarray) -> None:
    for row in range(len(least)):
        store(least[row], 0, fill(load(least, 0, FANOUT), _INFINITY))


@helper
def keep_least(least: np.ndarray, floats: Vector) -> None:
    values = reinterpret(floats, np.int32)
    for row in range(len(least)):
        kept = load(least[row], 0, FANOUT)
        store(least[row], 0, minimum(kept, values))
        values = maximum(kept, values)


@helper
def kth_least(least: np.ndarray, k: int) -> np.float32:
    """Or a little more. The greatest value of the row that is tried has k values that do not exceed it."""
    tried = load(least[(k - 1) // FANOUT], 0, FANOUT)
    under = fill(tried, 0)
    for row in least:
        for lane in range(FANOUT):
            under += where(tried >= row[lane], fill(under, 1), 0)
    return np.int32(lowest(where(under >= k, tried, _INFINITY))).view(np.float32)
