"""One pass over rows, for each feature's extremes and a hash of each row."""

import numpy as np

from classwise.kernels.runtime import helper, kernel
from classwise.kernels.sparse import Sparse


@helper
def _term(value: float, factor: np.uint64) -> np.uint64:
    """Values count as float32, which any format keeps. A zero adds nothing, so sparse rows hash as dense ones do."""
    bits = np.uint64(np.float32(np.float32(value) + np.float32(0)).view(np.uint32))
    return (bits ^ (bits >> np.uint64(13))) * factor


@kernel
def scan_dense(rows: np.ndarray, factors: np.ndarray, low: np.ndarray, high: np.ndarray, hashes: np.ndarray) -> int:
    """Widen `low` and `high` to the rows, and set their hashes. Returns how many values are NaN."""
    gaps = 0
    for i in range(len(rows)):
        row, total = rows[i], np.uint64(0)
        for j in range(len(row)):
            value, least, most = row[j], low[j], high[j]
            low[j], high[j] = min(least, value), max(most, value)
            gaps += value != value
            total += _term(value, factors[j])
        hashes[i] = total
    return gaps


@kernel
def hash_sparse(rows: Sparse, factors: np.ndarray, hashes: np.ndarray) -> None:
    for i in range(len(hashes)):
        total = np.uint64(0)
        for at in range(rows.starts[i], rows.starts[i + 1]):
            total += _term(rows.values[at], factors[rows.columns[at]])
        hashes[i] = total
