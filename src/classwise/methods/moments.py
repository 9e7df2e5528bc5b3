"""Each class's count, mean and centred scatter. They merge, which is how folds, streams and clusters train."""

import operator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from classwise.core import limits
from classwise.core.errors import DataError
from classwise.core.threads import slices, stream
from classwise.kernels import sums
from classwise.kernels.batch import NATIVE_DTYPES
from classwise.kernels.runtime import Strided
from classwise.kernels.sparse import Sparse
from classwise.samples import Matrix, Samples, is_sparse
from classwise.samples.labels import rows_by_class

_TASK_ROWS = 2**15
_BLOCK_ROWS = 1024
NO_WEIGHTS = np.empty(0)


@dataclass(frozen=True, eq=False)
class Moments:
    counts: np.ndarray  # (classes,): the total weight
    means: np.ndarray  # (classes, features)
    scatters: np.ndarray  # (classes, features, features), or only the diagonals
    peaks: np.ndarray  # (classes, features): the largest magnitudes

    @staticmethod
    def of(samples: Samples, full: bool, codes: np.ndarray | None = None) -> Moments:
        """The moments of the samples' classes, or of other sets of rows numbered by `codes` (-1 for none)."""
        count = len(samples.classes) if codes is None else int(codes.max()) + 1
        merged = Moments.empty(count, samples.width, full)
        matrix = kernel_matrix(samples.X)
        weights = NO_WEIGHTS if samples.weights is None else samples.weights
        by_class = rows_by_class(samples.codes if codes is None else codes, count)
        tasks = [(k, rows[span]) for k, rows in enumerate(by_class) for span in slices(len(rows), _TASK_ROWS)]

        def summarise(task: tuple[int, np.ndarray]) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
            weight, (mean, squares, peaks) = row_sums(matrix, samples.width, task[1], weights)
            if not full:
                return weight, mean, squares, peaks
            varying, scatter = np.flatnonzero(squares), np.zeros((samples.width, samples.width))
            scatter[np.ix_(varying, varying)] = row_scatter(matrix, task[1], weights, mean, varying)
            return weight, mean, scatter, peaks

        operations = samples.X.size * (4 + full * samples.width) / max(len(tasks), 1)
        for (k, _), part in zip(tasks, stream(summarise, tasks, operations=operations), strict=True):
            merged._absorb(k, *part)
        if not (np.isfinite(merged.means).all() and np.isfinite(merged.squares).all()):
            raise DataError("the training data holds NaN, infinity or values too large to square; leave those rows out")
        return merged

    @staticmethod
    def of_responsibilities(X: np.ndarray, shares: np.ndarray) -> Moments:
        """The full moments of sets that each have a share of every row."""
        moments, matrix, columns = (
            Moments.empty(shares.shape[1], X.shape[1], full=True),
            kernel_matrix(X),
            np.arange(X.shape[1]),
        )
        for k, weights in enumerate(np.ascontiguousarray(shares.T)):
            if len(rows := np.flatnonzero(weights > 1e-4)):
                moments.counts[k], (moments.means[k], _, moments.peaks[k]) = row_sums(
                    matrix, len(columns), rows, weights
                )
                moments.scatters[k] = row_scatter(matrix, rows, weights, moments.means[k], columns)
        return moments

    @staticmethod
    def empty(classes: int, features: int, full: bool) -> Moments:
        Moments.check_size(classes, features, full)
        scatters = np.zeros((classes, features, features) if full else (classes, features))
        return Moments(np.zeros(classes), np.zeros((classes, features)), scatters, np.zeros((classes, features)))

    @staticmethod
    def check_size(classes: int, features: int, full: bool) -> None:
        remedy = "use naive-bayes, svm or knn, or fewer features"
        if full and features > limits.COVARIANCE_FEATURES:
            raise DataError(
                f"full covariances suit at most {limits.COVARIANCE_FEATURES:,} features, not {features:,}; {remedy}"
            )
        size = 32.0 * classes * features * (features + 2 if full else 3)
        limits.require_memory(size, f"the statistics of {classes:,} classes of {features:,} features", remedy)

    @property
    def is_full(self) -> bool:
        return self.scatters.ndim == 3

    @property
    def squares(self) -> np.ndarray:
        return diagonals(self.scatters)

    def regrouped(self, into: Any, count: int) -> Moments:
        """With set i merged into set into[i] of `count`, or dropped if that is negative."""
        merged = Moments.empty(count, self.means.shape[1], self.is_full)
        merged.absorb(self, into)
        return merged

    def absorb(self, other: Moments, into: Any) -> None:
        for source, k in enumerate(into):
            if k >= 0 and other.counts[source] > 0:
                self._absorb(k, other.counts[source], other.means[source], other.scatters[source], other.peaks[source])

    def padded(self, before: int, after: int) -> Moments:
        """With features of zeros added."""
        pad = [(0, 0), (before, after), (before, after)]
        Moments.check_size(len(self.counts), self.means.shape[1] + before + after, self.is_full)
        return Moments(
            self.counts, *(np.pad(array, pad[: array.ndim]) for array in (self.means, self.scatters, self.peaks))
        )

    def overall(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation (divisor n) of each feature over all classes."""
        shares = self.counts / self.counts.sum()
        steps = self.means - self.means[shares.argmax()]  # So that a constant feature gives exactly 0.
        shift = shares @ steps
        between = np.maximum(np.einsum("k,kj,kj->j", shares, steps, steps) - shift**2, 0)
        return self.means[shares.argmax()] + shift, np.sqrt(self.squares.sum(axis=0) / self.counts.sum() + between)

    def _absorb(self, k: int, count: float, mean: np.ndarray, scatter: np.ndarray, peaks: np.ndarray) -> None:
        """Chan, Golub and LeVeque's pairwise update."""
        before, step = self.counts[k], mean - self.means[k]
        self.counts[k] += count
        self.means[k] += step * (count / self.counts[k])
        self.scatters[k] += scatter
        np.maximum(self.peaks[k], peaks, out=self.peaks[k])
        if before:
            step *= np.sqrt(before * count / self.counts[k])
            self.scatters[k] += np.outer(step, step) if self.is_full else step * step


def diagonals(matrices: np.ndarray) -> np.ndarray:
    """A writable view of the diagonals of a stack of matrices, or the stack itself if it holds only diagonals."""
    return np.einsum("kii->ki", matrices) if matrices.ndim == 3 else matrices


def kernel_matrix(X: Matrix) -> Sparse | Strided:
    if is_sparse(X):
        return Sparse.of(X)
    return Strided(X if X.dtype in NATIVE_DTYPES else X.astype(np.float64))


def row_sums(matrix: Sparse | Strided, width: int, rows: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The total weight of some rows; and their means, centred squares and largest magnitudes."""
    out = np.zeros((3, width))
    return (sums.sparse_sums if isinstance(matrix, Sparse) else sums.dense_sums)(matrix, rows, weights, out), out


def deviations(
    matrix: Sparse | Strided, rows: np.ndarray, weights: np.ndarray, mean: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """sqrt(weight) * (row - mean) in the chosen columns."""
    out = np.empty((len(rows), len(columns)))
    if isinstance(matrix, Sparse):
        places = np.full(len(mean), -1)
        places[columns] = np.arange(len(columns))
        sums.sparse_deviations(matrix, rows, weights, places, mean[columns], out)
    else:
        sums.dense_deviations(matrix, rows, weights, columns.astype(np.uint64), mean[columns], out)
    return out


def row_scatter(
    matrix: Sparse | Strided, rows: np.ndarray, weights: np.ndarray, mean: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """The scatter of some rows about `mean`, in the chosen columns."""
    spans = slices(len(rows), max(_BLOCK_ROWS, 2**16 // max(len(columns), 1))) or [slice(0)]
    blocks = (deviations(matrix, rows[span], weights, mean, columns) for span in spans)
    return reduce(operator.iadd, (block.T @ block for block in blocks))
