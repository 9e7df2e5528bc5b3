"""NumPy archives: `X` (or SciPy's CSR arrays), and optionally `y`, `feature_names`, `groups` and `ids`."""

import io
import zipfile
import zlib
from typing import IO, Any

import numpy as np

from classwise.core.errors import DataError, listing
from classwise.options.reading import TableOptions
from classwise.samples import Samples, is_sparse
from classwise.samples.labels import Labels


def read_npz(content: bytes, source: str, options: TableOptions) -> Samples:
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            arrays = dict(archive)
        X = _features(arrays, source)
    except (ValueError, KeyError, OSError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(
            f"{source} cannot be read ({error}); save plain arrays, as np.savez(file, X=X, y=y) does"
        ) from error
    rest = [
        name
        for name, array in arrays.items()
        if array.shape in (X.shape[:1], (X.shape[0], 1)) and name not in _RESERVED
    ]
    label = options.field or next((name for name in rest if name.lower() == "y"), rest[0] if len(rest) == 1 else None)
    if label == "none" and label not in arrays:
        label = None
    elif label not in (None, *rest) or (label is None and "y" in arrays):
        raise DataError(f"{source} has no array {label or 'y'!r} with one label for each of its {X.shape[0]:,} rows")
    names = tuple(map(str, arrays["feature_names"].ravel())) if "feature_names" in arrays else None
    if names and len(names) != X.shape[1]:
        raise DataError(f"{source} has {len(names)} feature names for {X.shape[1]} features")
    samples = Samples.of(X, feature_names=names, groups=arrays.get("groups"), ids=arrays.get("ids"))
    return Samples(X, label and Labels.read(arrays[label].ravel(), source), names, samples.groups, samples.ids)


_RESERVED = ("X", "x", "feature_names", "groups", "ids", "data", "indices", "indptr", "shape")


def _features(arrays: dict[str, np.ndarray], source: str) -> Any:
    if "indptr" in arrays:
        from scipy import sparse

        kind = sparse.csc_matrix if arrays.get("format") == b"csc" else sparse.csr_matrix
        X = kind((arrays["data"], arrays["indices"], arrays["indptr"]), tuple(arrays["shape"]))
        X.check_format()
        X.sum_duplicates()
        return X.tocsr()
    tables = [name for name, array in arrays.items() if array.ndim == 2 and array.dtype.kind in "fiub"]
    tables = [name for name in tables if name.lower() == "x"] or tables
    if len(tables) != 1:
        raise ValueError(f"none of {listing(arrays)} is clearly the matrix of features")
    return arrays[tables[0]]


def write_npz(samples: Samples, file: IO[bytes]) -> None:
    X = samples.X
    arrays = (
        {"data": X.data, "indices": X.indices, "indptr": X.indptr, "shape": X.shape, "format": b"csr"}
        if is_sparse(X)
        else {"X": X}
    )
    if samples.labels:
        blank = "" if samples.classes.dtype.kind == "U" else np.nan
        arrays["y"] = (np.append(samples.classes, blank) if samples.codes.min() < 0 else samples.classes)[samples.codes]
    known: dict[str, Any] = {"feature_names": samples.feature_names, "groups": samples.groups, "ids": samples.ids}
    np.savez(file, **arrays, **{name: values for name, values in known.items() if values is not None})
