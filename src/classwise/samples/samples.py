"""Labelled rows of features: what every reader gives and every method takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from classwise.core import limits
from classwise.core.errors import DataError
from classwise.samples.labels import Labels

Matrix = Any  # A 2-D NumPy array or a SciPy CSR matrix.


def is_sparse(matrix: Matrix) -> bool:
    return hasattr(matrix, "indptr")


def checked_matrix(X: Any) -> Matrix:
    """Rows that kernels can trust, as they check no bounds: a plain array, or sound CSR. Masked values become NaN."""
    if type(X) is np.ndarray and X.dtype.kind in "fiub":
        return X
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(np.result_type(X.dtype, np.float32)), np.nan)
    if hasattr(X, "tocsr"):
        return _checked_sparse(X)
    try:
        X = np.asarray(X)
        return X if X.dtype.kind in "fiub" else X.astype(np.float64, casting="unsafe" if X.dtype == object else "safe")
    except (TypeError, ValueError) as error:
        raise DataError(f"X must be rows of real numbers ({error})") from error


def _checked_sparse(X: Any) -> Matrix:
    try:
        if X.format == "coo":
            X = type(X)((X.data, X.coords), X.shape)
        elif X.format in ("csr", "csc", "bsr"):
            X = type(X)((X.data, X.indices, X.indptr), X.shape)  # The same arrays, without flags that may be stale.
            X.check_format()
    except ValueError as error:
        raise DataError(f"the sparse matrix is damaged ({error}); build it again") from error
    X = X.tocsr()
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def dense(matrix: Matrix) -> np.ndarray:
    if not is_sparse(matrix):
        return matrix
    rows, columns = matrix.shape
    limits.require_memory(8.0 * rows * columns, f"{rows:,} rows of {columns:,} features", "keep the data sparse")
    return matrix.toarray()


def stacked(matrices: list[Matrix]) -> Matrix:
    if len(matrices) == 1:
        return matrices[0]
    if not any(is_sparse(matrix) for matrix in matrices):
        return np.concatenate(matrices)
    from scipy import sparse

    return sparse.vstack(
        [matrix if is_sparse(matrix) else sparse.csr_matrix(matrix) for matrix in matrices], format="csr"
    )


@dataclass(frozen=True, eq=False)
class Samples:
    """Features `X`, dense or CSR in the dtype they came in, and whatever else is known about each row."""

    X: Matrix
    labels: Labels | None = None
    feature_names: tuple[str, ...] | None = None
    groups: np.ndarray | None = None  # Rows of one group, such as a polygon, stay on one side of every split.
    ids: np.ndarray | None = None
    weights: np.ndarray | None = None
    descriptions: np.ndarray | None = None
    label_name: str | None = None
    exact_labels: bool = False  # A program's labels are as they are. In files, case and spaces tell no classes apart.
    index_base: int = 1  # The index that a LIBSVM file gives the first feature.

    @staticmethod
    def of(X: Matrix, y: Any = None, **known: Any) -> Samples:
        """Samples from arrays. `known` can give feature_names, groups, ids and weights."""
        X = checked_matrix(X)
        if np.ma.is_masked(y):
            raise DataError("some labels are masked; leave those rows out")
        per_row: Any = {name: np.asarray(known[name]) for name in _PER_ROW if known.get(name) is not None}
        if X.ndim != 2 or any(np.shape(item) != X.shape[:1] for item in [*per_row.values(), y] if item is not None):
            raise DataError("X must be rows by features, with one label, group, id or weight for each row")
        return Samples(X, None if y is None else Labels.of(y), exact_labels=True, **known | per_row)

    def __len__(self) -> int:
        return self.X.shape[0]

    @property
    def width(self) -> int:
        return self.X.shape[1]

    @property
    def nbytes(self) -> int:
        return 12 * self.X.nnz if is_sparse(self.X) else self.X.nbytes

    @property
    def classes(self) -> np.ndarray:
        return self.known_labels.classes

    @property
    def codes(self) -> np.ndarray:
        return self.known_labels.codes

    @property
    def known_labels(self) -> Labels:
        if self.labels is None:
            raise DataError("the data has no labels; name the column that holds the classes with --field")
        return self.labels

    @property
    def labels_or_blanks(self) -> Labels:
        return self.labels or Labels.blank(len(self))

    @property
    def y(self) -> Any:
        """Each row's label, or None for unlabelled data. Rows without a label among labelled ones hold None."""
        if self.labels is None:
            return None
        complete = self.codes.min(initial=0) >= 0
        return (self.classes if complete else np.array([*self.classes.tolist(), None], object))[self.codes]

    @property
    def column_names(self) -> Sequence[str]:
        """Of the features, for a file that must name them."""
        return self.feature_names or [f"feature_{at + 1}" for at in range(self.width)]

    def feature_name(self, position: int) -> str:
        return repr(self.feature_names[position]) if self.feature_names else f"feature {position + 1}"

    def complete_rows(self) -> np.ndarray:
        """Which rows have every feature."""
        values = self.X.data if is_sparse(self.X) else self.X
        complete = np.ones(len(self), bool)
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            gaps = np.nonzero(~np.isfinite(values))[0]
            complete[np.searchsorted(self.X.indptr, gaps, "right") - 1 if is_sparse(self.X) else gaps] = False
        return complete

    def widened(self, width: int, index_base: int) -> Samples:
        """With zeros for the features that other rows of a LIBSVM file turned out to have."""
        before = self.index_base - index_base
        if not before and width == self.width:
            return self
        if is_sparse(self.X):
            X = type(self.X)((self.X.data, self.X.indices + before, self.X.indptr), (len(self), width))
        elif width > 2 * self.width:
            from scipy import sparse

            return replace(self, X=sparse.csr_matrix(self.X)).widened(width, index_base)
        else:
            X = np.pad(self.X, ((0, 0), (before, width - self.width - before)))
        return replace(self, X=X, index_base=index_base)

    def take(self, rows: Any) -> Samples:
        per_row = {name: values[rows] for name in _PER_ROW if (values := getattr(self, name)) is not None}
        return replace(self, X=self.X[rows], labels=self.labels and self.labels.take(rows), **per_row)

    @staticmethod
    def joined(parts: list[Samples]) -> Samples:
        """One after the other."""
        base = min(part.index_base for part in parts)
        width = max(part.width + part.index_base - base for part in parts)
        parts = [part.widened(width, base) for part in parts]
        first = parts[0]
        if len(parts) == 1:
            return first
        labels = None
        if any(part.labels for part in parts):
            classes, codes = np.empty(0, int), []
            for part in parts:
                classes, part_codes = part.labels_or_blanks.among(classes, first.exact_labels)
                codes.append(part_codes)
            labels = Labels(classes, np.concatenate(codes)).renamed(classes.tolist())
        columns = {name: [getattr(part, name) for part in parts] for name in _PER_ROW}
        if any(part.weights is not None for part in parts):
            columns["weights"] = [np.ones(len(part)) if part.weights is None else part.weights for part in parts]
        per_row: dict[str, Any] = {
            name: None if any(item is None for item in items) else np.concatenate(items)
            for name, items in columns.items()
        }
        return replace(first, X=stacked([part.X for part in parts]), labels=labels, **per_row)


_PER_ROW = ("groups", "ids", "weights", "descriptions")
