"""Equal rows tie, so a search would have to visit them all. Only the last few of them can ever be neighbours."""

import numpy as np

from classwise.kernels.neighbors.nearest import Nearest
from classwise.methods.knn.index import Index, index_for
from classwise.methods.screening import scan
from classwise.samples import Samples
from classwise.samples.splits import shuffle_keys

_SAMPLED_ROWS = 4096


def index_without_copies(library: np.ndarray, classes: np.ndarray, k: int, groups: np.ndarray | None = None) -> Index:
    """An index that is exact for up to k neighbours, even with any one of the `groups` left out."""
    if _typical_copies(library) < 2 * k + 16:
        return index_for(library, classes)
    rows = _possible_neighbors(library, k, groups)
    return SubsetIndex(index_for(library[rows], classes[rows]), rows)


class SubsetIndex:
    def __init__(self, index: Index, rows: np.ndarray) -> None:
        self.index, self.rows, self.chunk_rows = index, rows, index.chunk_rows

    def search(self, queries: np.ndarray, nearest: Nearest, for_vote: bool = False) -> None:
        groups = nearest.groups[self.rows] if len(nearest.groups) else nearest.groups
        self.index.search(queries, nearest._replace(groups=groups), for_vote)
        nearest.rows[:] = np.where(nearest.rows >= 0, self.rows[nearest.rows], -1)


def _typical_copies(library: np.ndarray) -> float:
    """How many rows equal a typical one, judged from the equal pairs in a sample."""
    count = min(_SAMPLED_ROWS, 2**18 // library.shape[1] + 64)
    rows = np.unique(shuffle_keys(np.arange(count)) % np.uint64(len(library)))
    sizes = np.unique(scan(Samples(library[rows])).keys, return_counts=True)[1]
    return float(sizes @ (sizes - 1)) / len(rows) ** 2 * len(library)


def _possible_neighbors(library: np.ndarray, k: int, groups: np.ndarray | None) -> np.ndarray:
    """Of each set of equal rows the last k. With groups, the last 2 k among the last k of each group."""
    rows = np.arange(len(library))[::-1]
    as_bytes = np.ascontiguousarray(library[rows]).view(f"V{library[0].nbytes}")[:, 0]
    sets = np.unique(as_bytes, return_inverse=True)[1]
    if groups is None:
        return rows[_turns(sets) < k][::-1].copy()
    is_late = _turns(sets * (groups.max() + 1) + groups[rows]) < k
    return rows[is_late][_turns(sets[is_late]) < 2 * k][::-1].copy()


def _turns(keys: np.ndarray) -> np.ndarray:
    """How many times each key has come before."""
    order = np.argsort(keys, kind="stable")
    turns = np.empty(len(keys), np.int64)
    turns[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return turns
