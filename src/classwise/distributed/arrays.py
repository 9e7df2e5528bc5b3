"""Fitting and predicting on Dask arrays, a chunk of rows at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from classwise.core.blas import serial_blas
from classwise.core.errors import DataError
from classwise.core.threads import use_threads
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
    first_rows = np.cumsum([0, *X.chunks[0]])
    parts = [
        dask.delayed(_summary)(method, int(first_rows[at]), rows, **{name: piece[at] for name, piece in pieces.items()})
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


def by_rows(function: Callable[[np.ndarray], np.ndarray], X: Any, dtype: Any, width: int | None = None) -> Any:
    """Lazily apply a function of rows along the last axis, which goes, or becomes `width` long."""
    X = X.rechunk({X.ndim - 1: -1})
    shape: dict[str, Any] = {"drop_axis": X.ndim - 1} if width is None else {"chunks": (*X.chunks[:-1], (width,))}
    meta = np.empty((0,) * (X.ndim - 1 if width is None else X.ndim), dtype)
    task = _shared(partial(_along_last_axis, function, dtype))
    return X.map_blocks(_on_chunk, task, dtype=dtype, meta=meta, **shape)


def over_chunks(
    function: Callable[..., np.ndarray], image: Any, extra: Any, beside: Any, halo: int, dtype: Any, layers: int
) -> Any:
    """Lazily apply function(chunk, extra, chunk of beside) to (bands, ..., rows, columns), each with a halo around it.

    `beside` is None, or an array that broadcasts to the image but for its first axis.
    """
    import dask.array as da
    from dask.array.overlap import overlap, trim_internal

    image = image.rechunk({0: -1})
    depth = {axis: min(halo, image.shape[axis]) for axis in (image.ndim - 2, image.ndim - 1)}
    if beside is not None:
        chunks = (len(beside),), *image.chunks[1:]
        beside = da.broadcast_to(beside, (len(beside), *image.shape[1:])).rechunk(chunks)
        beside = overlap(beside, depth, "none")
    if halo:
        image = overlap(image, depth, "none")
    meta, chunks = np.empty((0,) * image.ndim, dtype), ((layers,), *image.chunks[1:])
    result = image.map_blocks(_on_chunk, _shared(function), extra, beside, dtype=dtype, meta=meta, chunks=chunks)
    return trim_internal(result, depth, "none") if halo else result


def lazily(function: Callable[..., Any], *arguments: Any) -> Any:
    import dask

    return dask.delayed(_call)(_shared(function), *arguments)


class _Holder:
    """Keeps Dask from taking a function for a task to call, or a model for a collection to search."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function


def _shared(function: Callable[..., Any]) -> Any:
    """As a task of its own, a function and its model travel to each worker once."""
    import dask

    return dask.delayed(_Holder(function), traverse=False)


def _call(holder: _Holder, *arguments: Any) -> Any:
    with use_threads(1), serial_blas():
        return holder.function(*arguments)


def _on_chunk(chunk: Any, holder: _Holder, *extras: Any) -> np.ndarray:
    return _call(holder, chunk, *extras)


def _along_last_axis(function: Callable[[np.ndarray], np.ndarray], dtype: Any, chunk: Any) -> np.ndarray:
    result = function(chunk if chunk.ndim == 2 else chunk.reshape(-1, chunk.shape[-1]))
    return result.reshape(*chunk.shape[:-1], *result.shape[1:]).astype(dtype, copy=False)
