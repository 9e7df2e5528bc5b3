"""Rows in compressed sparse form, and their products with dense tables."""

from typing import Any, NamedTuple

import numpy as np

from classwise.kernels.runtime import kernel


class Sparse(NamedTuple):
    """Row i has values[starts[i]:starts[i + 1]] in the same span of `columns`."""

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray

    @staticmethod
    def of(matrix: Any) -> Sparse:
        return Sparse(
            np.ascontiguousarray(matrix.data, np.float64),
            np.ascontiguousarray(matrix.indices, np.int32).view(np.uint32),
            matrix.indptr.astype(np.uint64),
        )

    @staticmethod
    def of_dense(matrix: np.ndarray) -> Sparse:
        rows, columns = np.nonzero(matrix)
        starts = np.searchsorted(rows, np.arange(len(matrix) + 1))
        return Sparse(matrix[rows, columns].astype(np.float64), columns.astype(np.uint32), starts.astype(np.uint64))

    def to_scipy(self, width: int) -> Any:
        from scipy import sparse

        arrays = self.values, self.columns.view(np.int32), self.starts.view(np.int64)
        return sparse.csr_matrix(arrays, (len(self.starts) - 1, width))

    def rows(self, span: slice) -> Sparse:
        """A span of rows, sharing this one's memory."""
        first, last = self.starts[span.start], self.starts[span.stop]
        return Sparse(
            self.values[first:last], self.columns[first:last], self.starts[span.start : span.stop + 1] - first
        )

    def times(self, table: np.ndarray) -> np.ndarray:
        """The product with a (features, outputs) table. A row with a gap gives NaN."""
        out = np.zeros((len(self.starts) - 1, table.shape[1]))
        _add_product(self, table, out)
        return out

    def times_sparse(self, other: Sparse, width: int) -> np.ndarray:
        """The dense product with a sparse (features, width) table."""
        out = np.zeros((len(self.starts) - 1, width))
        _add_sparse_product(self, other, out)
        return out

    def is_sound(self, rows: int, width: int) -> bool:
        values, columns, starts = self
        return (
            (values.dtype, columns.dtype, starts.dtype) == (np.float64, np.uint32, np.uint64)
            and starts.shape == (rows + 1,)
            and starts[0] == 0
            and values.shape == columns.shape == (starts[-1],)
            and bool((starts[1:] >= starts[:-1]).all() and (columns < width).all())
        )

    def densified(self, width: int) -> np.ndarray:
        out = np.zeros((len(self.starts) - 1, width))
        _densify(self, out)
        return out

    def selected(self, places: np.ndarray, width: int) -> np.ndarray:
        """Dense rows with column j at places[j]. The last place is for unwanted columns, and shows only their gaps."""
        out = np.zeros((len(self.starts) - 1, width))
        _select(self, places, out)
        return out


def places_among(is_used: np.ndarray) -> np.ndarray:
    """For `Sparse.selected`: each used column's place among those, and the place after them for all others."""
    return np.where(is_used, is_used.cumsum() - 1, is_used.sum())


@kernel
def _add_product(rows: Sparse, table: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        sums = out[i]
        for at in range(rows.starts[i], rows.starts[i + 1]):
            value, weights = rows.values[at] + 0 * rows.values[at], table[rows.columns[at]]
            for k in range(len(sums)):
                sums[k] += value * weights[k]


@kernel
def _densify(rows: Sparse, out: np.ndarray) -> None:
    for i in range(len(out)):
        for at in range(rows.starts[i], rows.starts[i + 1]):
            out[i, rows.columns[at]] = rows.values[at]


@kernel
def _select(rows: Sparse, places: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        for at in range(rows.starts[i], rows.starts[i + 1]):
            place = places[rows.columns[at]]
            out[i, place] += rows.values[at] * (1.0 if place < out.shape[1] - 1 else 0.0)  # NaN stays.


@kernel
def _add_sparse_product(rows: Sparse, table: Sparse, out: np.ndarray) -> None:
    for i in range(len(out)):
        sums = out[i]
        for at in range(rows.starts[i], rows.starts[i + 1]):
            value, j = rows.values[at], rows.columns[at]
            for other in range(table.starts[j], table.starts[j + 1]):
                sums[table.columns[other]] += value * table.values[other]
            if value - value != 0:
                for k in range(len(sums)):
                    sums[k] = np.nan
