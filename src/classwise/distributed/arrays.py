"""Fitting and predicting on Dask arrays, a chunk of rows at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from classwise.core.errors import DataError
from classwise.core.threads import serial_blas, use_threads
from classwise.methods.accumulator import Accumulator
from classwise.methods.method import MomentMethod
from classwise.samples import Samples


def is_lazy(array: Any) -> bool:
    return type(array).__module__.startswith("dask.array")


def summarised(method: MomentMethod, X: Any, y: Any, **per_row: Any) -> Accumulator:
    """Each chunk's moments, merged pairwise."""
    import dask
    import dask.array as da

    X = X.compute_chunk_sizes() if np.isnan(X.shape).any() else X
    columns = {name: da.asarray(values) for name, values in {"y": y, **per_row}.items() if values is not None}
    columns = {
        name: values.compute_chunk_sizes() if np.isnan(values.shape).any() else values
        for name, values in columns.items()
    }
    if X.ndim != 2 or not X.size or any(values.shape != X.shape[:1] for values in columns.values()):
        raise DataError("X must be rows by features, with one label, group or weight for each row")
    X = X.rechunk({1: -1})
    pieces = {name: values.rechunk(X.chunks[:1]).to_delayed() for name, values in columns.items()}
    firsts = np.cumsum([0, *X.chunks[0]])
    parts = [
        dask.delayed(_summary)(method, int(firsts[at]), rows, **{name: piece[at] for name, piece in pieces.items()})
        for at, rows in enumerate(X.to_delayed().ravel())
        if X.chunks[0][at]
    ]
    while len(parts) > 1:
        parts = [
            dask.delayed(Accumulator.merged)(*parts[at : at + 2]) if at + 1 < len(parts) else parts[at]
            for at in range(0, len(parts), 2)
        ]
    return parts[0].compute()


def _summary(method: MomentMethod, first_row: int, X: Any, y: Any, **per_row: Any) -> Accumulator:
    with use_threads(1):
        return Accumulator.of(method, Samples.of(X, y, **per_row), first_row)


def by_chunk(function: Callable[[np.ndarray], np.ndarray], array: Any, dtype: Any, width: int | None = None) -> Any:
    """Lazily apply a function of rows along the last axis, which goes, or becomes `width` long."""
    import dask

    array = array.rechunk({array.ndim - 1: -1})
    shape: dict[str, Any] = (
        {"drop_axis": array.ndim - 1} if width is None else {"chunks": (*array.chunks[:-1], (width,))}
    )
    meta = np.empty((0,) * (array.ndim - (width is None)), dtype)
    # As a task of its own, the function and its model travel to each worker once.
    return array.map_blocks(
        _on_chunk, dask.delayed(Holder(function), traverse=False), dtype, dtype=dtype, meta=meta, **shape
    )


class Holder:
    """Keeps Dask from taking a function for a task to call, or a model for a collection to search."""

    def __init__(self, function: Callable[[np.ndarray], np.ndarray]) -> None:
        self.function = function


def _on_chunk(chunk: Any, holder: Holder, dtype: Any) -> np.ndarray:
    with use_threads(1), serial_blas():
        return along_last_axis(holder.function, chunk).astype(dtype, copy=False)


def along_last_axis(function: Callable[[np.ndarray], np.ndarray], array: Any) -> np.ndarray:
    result = function(array if array.ndim == 2 else array.reshape(-1, array.shape[-1]))
    return result.reshape(*array.shape[:-1], *result.shape[1:])
