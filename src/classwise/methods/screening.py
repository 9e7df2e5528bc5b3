"""The look that training data gets before any method sees it."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from classwise.core import limits
from classwise.core.errors import DataError, warn
from classwise.core.threads import run_all, slices
from classwise.kernels.batch import NATIVE_DTYPES
from classwise.kernels.scanning import hash_sparse, scan_dense
from classwise.kernels.sparse import Sparse
from classwise.methods.strays import stray_rows
from classwise.samples import Matrix, Samples, is_sparse
from classwise.samples.footprint import Sketch
from classwise.samples.splits import shuffle_keys

NO_PROFILE = np.empty((4, 0))
_CHUNK_VALUES = 2**19
_PROFILED_VALUES = 2**13


class Scan(NamedTuple):
    keys: np.ndarray  # A hash of each row.
    low: np.ndarray  # Of each feature or, for sparse rows, of all together. NaN if any value is.
    high: np.ndarray


class Trace(NamedTuple):
    """What a model remembers of its training rows, to know them again and to tell data that is unlike them."""

    sketch: Sketch
    profile: np.ndarray  # Each feature's minimum, maximum, mean and standard deviation. Empty for sparse rows.

    def merged(self, other: Trace) -> Trace:
        sketch = self.sketch.merged(other.sketch)
        if self.profile.shape != other.profile.shape:
            return Trace(sketch, NO_PROFILE)
        lows, highs, means, deviations = np.stack([self.profile, other.profile], axis=1)
        weights = np.array([self.sketch.rows, other.sketch.rows]) / sketch.rows
        mean = weights @ means
        deviation = np.sqrt(weights @ (deviations**2 + (means - mean) ** 2))
        return Trace(sketch, np.array([lows.min(axis=0), highs.max(axis=0), mean, deviation]))


def screened(samples: Samples, keep_strays: bool, first_row: int = 0) -> tuple[Samples, Trace]:
    """Samples that are fit to train on: within the limits, with no row of weight 0 and no class without rows."""
    if not len(samples) or not samples.width:
        raise DataError(f"there is nothing to train on: {len(samples)} samples of {samples.width} features")
    if samples.width > limits.FEATURES:
        raise DataError(f"{samples.width:,} features are past the limit of {limits.FEATURES:,}; select or hash them")
    if len(samples.classes) > limits.CLASSES:
        raise DataError(f"{len(samples.classes):,} classes are past the limit of {limits.CLASSES:,}; merge some")
    if samples.codes.min() < 0:
        raise DataError("some rows have no label; leave them out")
    samples = _weighted_rows(samples)
    found = scan(samples)
    if not (np.isfinite(found.low).all() and np.isfinite(found.high).all()):
        row = first_row + int(samples.complete_rows().argmin())
        raise DataError(f"Input X contains NaN or infinity, first in row {row}; leave such rows out")
    rows = stray_free_rows(samples, keep_strays, found, first_row)
    if rows is not None:
        samples = samples.take(rows)
        found = scan(samples)
    _check_magnitudes(samples, found)
    samples = replace(samples, labels=samples.known_labels.compacted())
    return samples, Trace(Sketch.of(found.keys), _profile(samples.X, found))


def stray_free_rows(
    samples: Samples, keep_strays: bool, found: Scan | None = None, first_row: int = 0
) -> np.ndarray | None:
    """The rows to keep, with a warning of the others; or None for all."""
    if keep_strays:
        return None
    found = found or scan(samples)
    is_stray, messages = stray_rows(samples, found.low, found.high, first_row)
    for message in messages:
        warn(message)
    return np.flatnonzero(~is_stray) if messages else None


def scan(samples: Samples) -> Scan:
    X, hashes = samples.X, np.empty(len(samples), np.uint64)
    factors = _hash_factors(samples.width, samples.index_base)
    if is_sparse(X):
        hash_sparse(Sparse.of(X), factors, hashes)
        return Scan(shuffle_keys(hashes), X.data.min(initial=0, keepdims=True), X.data.max(initial=0, keepdims=True))

    def scan_chunk(span: slice) -> np.ndarray:
        rows = np.ascontiguousarray(X[span], X.dtype if X.dtype in NATIVE_DTYPES else np.float64)
        low, high = ends = rows[[0, 0]]
        gaps = scan_dense(rows, factors, low, high, hashes[span])
        hashes[span] = shuffle_keys(hashes[span])
        return np.full(ends.shape, np.nan) if gaps else ends

    ends = np.array(run_all(scan_chunk, slices(len(X), _CHUNK_VALUES // samples.width + 1)), np.float64)
    return Scan(hashes, ends[:, 0].min(axis=0), ends[:, 1].max(axis=0))


@lru_cache(maxsize=2)
def _hash_factors(width: int, index_base: int) -> np.ndarray:
    """They go by the index that a LIBSVM file gives, which holds while its batches grow wider."""
    return shuffle_keys(np.arange(index_base, index_base + width)) | np.uint64(1)


def _weighted_rows(samples: Samples) -> Samples:
    if samples.weights is None:
        return samples
    weights = samples.weights.astype(np.float64)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise DataError("sample weights must be finite, not negative, and not all zero")
    samples = replace(samples, weights=weights)
    return samples if weights.all() else samples.take(np.flatnonzero(weights))


def _check_magnitudes(samples: Samples, found: Scan) -> None:
    peak = max(-float(found.low.min()), float(found.high.max()))
    if peak and not 1 / limits.MAGNITUDE <= peak <= limits.MAGNITUDE:
        row, column = divmod(int(abs(samples.X).argmax()), samples.width)
        raise DataError(
            f"the features reach {peak:.3g}, in row {row + 1} of {samples.feature_name(column)}, but must reach from "
            f"{1 / limits.MAGNITUDE:g} to {limits.MAGNITUDE:g}; rescale them"
        )


def _profile(X: Matrix, found: Scan) -> np.ndarray:
    if is_sparse(X):
        return NO_PROFILE
    thinned = X[:: len(X) // max(_PROFILED_VALUES // X.shape[1], 64) | 1].astype(np.float64)
    mean = thinned.mean(axis=0)
    thinned -= mean
    return np.array([found.low, found.high, mean, np.sqrt(np.einsum("ij,ij->j", thinned, thinned) / len(thinned))])


def checked_classes(samples: Samples, source: str, fewest: int = 2) -> Samples:
    count = len(samples.labels.classes) if samples.labels else 0
    if count < fewest:
        raise DataError(f"{source} gives only the class {samples.classes[0]}; label at least two classes")
    if count > 30 and 0 < len(samples) < 2 * count:
        raise DataError(
            f"{source} has {count:,} different labels in {len(samples):,} rows, so they look like a continuous "
            "value or an id; name the column that holds the classes with --field"
        )
    return samples
