"""A library of labelled rows, and the search in it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from classwise.core import limits
from classwise.core.blas import serial_blas
from classwise.core.threads import run_all, slices
from classwise.kernels.batch import NATIVE_DTYPES, Batch
from classwise.kernels.neighbors.nearest import NO_GROUPS, Nearest, offer_sparse, vote
from classwise.kernels.posterior import NO_PROBABILITIES
from classwise.kernels.sparse import Sparse
from classwise.methods.knn.duplicates import index_without_copies
from classwise.methods.knn.index import Index, PlainIndex
from classwise.methods.model import Rule, has_shape, rows_for

_QUERIES_WORTH_AN_INDEX = 16


class Neighbors(NamedTuple):
    """For each query, nearest first. Where there is no neighbour, the row is -1 and the distance NaN."""

    distances: np.ndarray
    rows: np.ndarray

    @staticmethod
    def unset(count: int, k: int) -> Neighbors:
        return Neighbors(np.empty((count, k)), np.empty((count, k), np.int64))

    def fill(self, span: slice, nearest: Nearest) -> None:
        self.rows[span] = nearest.rows
        np.sqrt(nearest.squares, out=self.distances[span])
        if nearest.rows[:, -1].min() < 0:
            self.distances[span][nearest.rows < 0] = np.nan


@dataclass(frozen=True, eq=False, repr=False)
class Library(Rule, kind="library"):
    k: int
    values: np.ndarray  # The scaled rows: a matrix, or with `columns` and `starts` a sparse one.
    columns: np.ndarray
    starts: np.ndarray
    codes: np.ndarray
    ids: np.ndarray  # Empty, or one integer for each row, or the code points of a text for each.
    centre: np.ndarray
    spread: np.ndarray

    def prepare(self, rows: int) -> None:
        """Build the index once enough queries have come to repay it."""
        self.__dict__["queries"] = queries = self.__dict__.get("queries", 0) + rows
        if queries >= _QUERIES_WORTH_AN_INDEX and "index" not in self.__dict__ and not self.takes_sparse:
            with serial_blas():
                self.__dict__["index"] = index_without_copies(self.values, self.codes, self.k)

    @property
    def _index(self) -> Index:
        return self.__dict__.get("index") or PlainIndex(self.values)

    def decide(self, rows: Batch | Sparse, codes: np.ndarray, probabilities: np.ndarray) -> None:
        nearest = self._search(self._index, self._scaled(rows), self.k, for_vote=True)
        self.vote(nearest.rows, self.k, codes, probabilities)

    def vote(self, rows: np.ndarray, k: int, codes: np.ndarray, probabilities: np.ndarray = NO_PROBABILITIES) -> None:
        vote(rows, k, self.codes, np.zeros(probabilities.shape[1] or self._class_count, np.int64), codes, probabilities)

    def nearest(self, rows: Batch | Sparse) -> Nearest:
        return self._search(self._index, self._scaled(rows), self.k)

    def own_neighbors(self, k: int, groups: np.ndarray | None = None, rows: np.ndarray | None = None) -> Neighbors:
        """The neighbours of the library's own `rows` (default all) outside their group, or other than themselves."""
        everyone = np.arange(len(self.codes))
        numbers = everyone if groups is None else np.unique(groups, return_inverse=True)[1].astype(np.int64)
        asked = everyone if rows is None else rows
        index, found = self._index, Neighbors.unset(len(asked), k)
        if not self.takes_sparse:
            with serial_blas():
                index = index_without_copies(self.values, self.codes, k, numbers)

        def search(span: slice) -> None:
            if self.takes_sparse:
                queries: Any = Sparse.of(self._matrix[asked[span]])
            else:
                queries = self.values[asked[span]].astype(np.float64)
            found.fill(span, self._search(index, queries, k, numbers, numbers[asked[span]]))

        with serial_blas():
            run_all(search, slices(len(asked), self.chunk_rows if self.takes_sparse else index.chunk_rows))
        return found

    def row_ids(self) -> np.ndarray | None:
        if not len(self.ids):
            return None
        return self.ids if self.ids.ndim == 1 else self.ids.view(f"U{self.ids.shape[1]}")[:, 0]

    def _scaled(self, rows: Batch | Sparse) -> Any:
        if self.takes_sparse:
            rows = rows if isinstance(rows, Sparse) else Sparse.of_dense(rows.decoded())
            return rows._replace(values=rows.values / self.spread[rows.columns])
        assert isinstance(rows, Batch)
        return (rows.decoded() - self.centre) / self.spread if self._is_scaled else rows.decoded()

    def _search(
        self,
        index: Index,
        queries: Any,
        k: int,
        groups: np.ndarray = NO_GROUPS,
        left_out: np.ndarray = NO_GROUPS,
        for_vote: bool = False,
    ) -> Nearest:
        count = len(queries.starts) - 1 if self.takes_sparse else len(queries)
        nearest = Nearest.empty(count, k, groups, left_out)
        if self.takes_sparse:
            transposed, norms = self._postings
            products = queries.times_sparse(transposed, len(norms))
            offer_sparse(
                self._sparse,
                norms,
                queries,
                products,
                2.0**-51 * (len(self.spread) + 8),
                nearest,
            )
            nearest.rows[np.isnan(products[:, 0])] = -1
        elif np.isfinite(queries).all():
            index.search(queries, nearest, for_vote)
        elif (complete := np.isfinite(queries).all(axis=1)).any():
            found = self._search(index, queries[complete], k, for_vote=for_vote)
            nearest.squares[complete], nearest.rows[complete] = found.squares, found.rows
        return nearest

    @property
    def _sparse(self) -> Sparse:
        return Sparse(self.values, self.columns, self.starts)

    @cached_property
    def _matrix(self) -> Any:
        return self._sparse.to_scipy(len(self.spread))

    @cached_property
    def _postings(self) -> tuple[Sparse, np.ndarray]:
        """The sparse library by feature, and its squared norms."""
        return Sparse.of(self._matrix.T.tocsr()), self._matrix.power(2) @ np.ones(len(self.spread))

    @cached_property
    def _is_scaled(self) -> bool:
        return bool(self.centre.any() or (self.spread != 1).any())

    @cached_property
    def _class_count(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def takes_sparse(self) -> bool:
        return self.values.ndim == 1

    @property
    def chunk_rows(self) -> int:
        return (
            max(2**19 // len(self.codes), 1)
            if self.takes_sparse
            else min(self._index.chunk_rows, rows_for(0, 16 * self.k))
        )

    @property
    def is_bounded(self) -> bool:
        """Whether squared distances are safe from overflow."""
        return all(abs(float(end(initial=0))) <= limits.MAGNITUDE for end in (self.values.min, self.values.max))

    def is_sound(self, features: int, classes: int) -> bool:
        count = len(self.codes)
        if self.takes_sparse:
            stored = self._sparse.is_sound(count, features)
        else:
            stored = self.values.dtype in NATIVE_DTYPES and self.values.shape == (count, features)
        return (
            stored
            and 1 <= self.k <= count
            and has_shape(self.codes, np.int32, count)
            and 0 <= self.codes.min() <= self.codes.max() < classes
            and (
                self.ids.shape in ((0,), (count,))
                or (has_shape(self.ids, np.uint32, count, self.ids.shape[-1]) and self.ids.max() < 0x110000)
            )
            and all(has_shape(array, np.float64, features) for array in (self.centre, self.spread))
            and bool((self.spread > 0).all())
            and self.is_bounded
        )
