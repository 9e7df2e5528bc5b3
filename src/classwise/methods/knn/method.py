"""The vote of the k nearest training rows."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from classwise.core import limits
from classwise.core.errors import DataError, OptionError, counted
from classwise.core.machine import memory_bytes
from classwise.core.options import number, option
from classwise.core.threads import run_all, slices
from classwise.kernels.batch import NATIVE_DTYPES
from classwise.kernels.sparse import Sparse
from classwise.methods.knn.rule import Library
from classwise.methods.method import Fit, Method
from classwise.methods.moments import Moments
from classwise.methods.options import scale_option
from classwise.methods.scaling import Scaling
from classwise.methods.screening import scan
from classwise.methods.strays import stray_rows
from classwise.samples import Matrix, Samples, is_sparse
from classwise.samples.splits import shuffle_keys

_GREATEST_AUTO_K = 31
_AUTO_QUERIES = 10_000
_DENSE_FEATURES = 2048


def _statistics(value: Any) -> list[list[float]] | None:
    try:
        pair = None if value is None else np.array(value, np.float64)
        if pair is None or (pair.ndim == 2 and len(pair) == 2 and np.isfinite(pair).all() and (pair[1] >= 0).all()):
            return None if pair is None else pair.tolist()
    except TypeError, ValueError:
        pass
    raise ValueError("a row of means and a row of standard deviations")


@dataclass(eq=False, repr=False)
class KNN(Method):
    """Exact Euclidean neighbours, ordered by distance and then later row first. Probabilities are vote shares."""

    name: ClassVar[str] = "knn"
    resists_strays: ClassVar[bool] = True
    k: int | str = option(
        5, number(1, whole=True, also=("auto",)), "K", "How many neighbours vote; auto picks by leave-one-out."
    )
    scale: str | None = scale_option("none")
    statistics: Any = option(None, _statistics, None, "Stored (means, standard deviations) to standardise by.")

    def learn(self, samples: Samples) -> Fit:
        if self.k != "auto" and int(self.k) > len(samples):
            raise DataError(f"k is {self.k}, but the library has only {counted(len(samples), 'sample')}; lower k")
        scaling, X = self._scaling(samples), _stored(samples.X)
        if is_sparse(X):
            scaling = scaling._replace(centre=np.zeros(samples.width))  # No distance depends on the centre.
        is_scaled = scaling.centre.any() or (scaling.spread != 1).any()
        if is_scaled:
            X = scaling.applied(X)
        values, columns, starts = Sparse.of(X) if is_sparse(X) else (X, np.empty(0, np.uint32), np.empty(0, np.uint64))
        if np.may_share_memory(values, samples.X.data if is_sparse(samples.X) else samples.X):
            values = _copied(values)  # Else the caller's later edits would change the model.
        ids = np.empty(0, np.int64) if samples.ids is None else samples.ids
        ids = ids.astype(np.int64) if ids.dtype.kind in "iu" else ids.astype(str)[:, None].view(np.uint32)
        library = Library(1, values, columns.copy(), starts, np.ascontiguousarray(samples.codes), ids, *scaling)
        if is_scaled and not library.is_bounded:  # Unscaled values have been screened.
            raise DataError(f"the training data has values beyond {limits.MAGNITUDE:g}; leave out or rescale them")
        notes = () if samples.weights is None else ("each neighbour has one vote, whatever the weight of its row",)
        if self.k != "auto":
            return Fit(replace(library, k=int(self.k)), notes)
        best = _best_k(library, samples)
        return Fit(replace(library, k=best), notes, chosen={"k": best})

    def _scaling(self, samples: Samples) -> Scaling:
        if self.statistics is not None:
            means, deviations = np.array(self.statistics)
            if len(means) != samples.width:
                raise OptionError(f"the statistics are for {len(means)} features, but the data has {samples.width}")
            return Scaling(means, np.where(deviations > 0, deviations, 1))
        if self.scale == "none":
            return Scaling(np.zeros(samples.width), np.ones(samples.width))
        samples = samples.take(~stray_rows(samples, *scan(samples)[1:])[0])
        return Scaling.of(str(self.scale), Moments.of(samples, full=False))


def _copied(values: np.ndarray) -> np.ndarray:
    copy = np.empty_like(values)
    run_all(
        lambda span: np.copyto(copy[span], values[span]), slices(len(values), 2**20 // math.prod(values.shape[1:]) + 1)
    )
    return copy


def _stored(X: Matrix) -> Matrix:
    """Contiguous rows in a dtype that the kernels take. Sparse ones are made dense where a scan will be faster."""
    if not is_sparse(X):
        return np.ascontiguousarray(X, X.dtype if X.dtype in NATIVE_DTYPES else np.float64)
    if (
        X.shape[1] > _DENSE_FEATURES
        or X.nnz < 0.02 * X.shape[0] * X.shape[1]
        or 32 * X.shape[0] * X.shape[1] > memory_bytes()
    ):
        return X
    with np.errstate(invalid="ignore", over="ignore"):
        narrowest = next(
            values
            for kind in (np.uint8, np.float32, np.float64)
            if np.array_equal(values := X.data.astype(kind), X.data) or kind is np.float64
        )
    return type(X)((narrowest, X.indices, X.indptr), X.shape).toarray()


def _best_k(library: Library, samples: Samples) -> int:
    """One search that leaves out each row's group scores every k. The smallest of the best wins."""
    asked = np.sort(np.argsort(shuffle_keys(np.arange(len(samples))))[:_AUTO_QUERIES])
    greatest = max(min(_GREATEST_AUTO_K, len(samples) - 1), 1)
    rows, codes = library.own_neighbors(greatest, samples.groups, asked).rows, np.empty(len(asked), np.int32)

    def correct(k: int) -> int:
        library.vote(rows, k, codes)
        return int(np.count_nonzero(codes == samples.codes[asked]))

    return max(range(1, greatest + 1), key=correct)
