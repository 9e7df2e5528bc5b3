"""Classify an xarray DataArray or Dataset, as rioxarray and odc-stac give them."""

from functools import partial
from typing import Any

import numpy as np

from classwise.core.errors import DataError, listing
from classwise.core.names import band_order
from classwise.distributed.arrays import along_last_axis, by_chunk, is_lazy
from classwise.jobs.models import as_model
from classwise.methods.model import Model
from classwise.raster.legend import Legend


def classify_xarray(
    model: Any, scene: Any, *, dim: str = "band", probabilities: bool = False, by_position: bool = False
) -> Any:
    """The map of a scene, lazily if Dask holds it; or with `probabilities`, those along a new dimension "class".

    The bands are a DataArray's dimension `dim`, or a Dataset's variables. Values and nodata are as in a map file.
    """
    import xarray as xr

    classifier = as_model(model)
    bands, names = _bands(scene, dim)
    order = band_order(names, classifier.features, "the scene", by_position)
    bands = [bands[at] for at in order]
    coding = np.array([_coding(band) for band in bands])
    if isinstance(scene, xr.Dataset):
        stack = xr.concat(bands, dim, coords="minimal", compat="override", join="exact")
    else:
        stack = scene if order == list(range(len(names))) else scene.isel({dim: order})
    stack = stack.transpose(..., dim)
    coordinates = {name: values for name, values in stack.coords.items() if dim not in values.dims}

    legend = Legend.of(classifier.classes, classifier.rule.rejects)
    function = partial(_classified, classifier, coding, None if probabilities else legend.table)
    dtype, width = ("float32", len(classifier.classes)) if probabilities else (legend.dtype, None)
    values = (
        by_chunk(function, stack.data, dtype, width) if is_lazy(stack.data) else along_last_axis(function, stack.data)
    )
    if probabilities:
        result = xr.DataArray(
            values, coordinates | {"class": classifier.classes}, (*stack.dims[:-1], "class"), "probability"
        ).transpose("class", ...)
    else:
        result = xr.DataArray(values, coordinates, stack.dims[:-1], "class", legend.tags())
    nodata = np.nan if probabilities else legend.nodata
    result.attrs |= {"nodata": nodata, "_FillValue": nodata}
    result.attrs |= {
        key: source.attrs[key]
        for source in (scene, bands[0])
        for key in ("crs", "grid_mapping", "transform")
        if key in source.attrs
    }
    result.encoding = {key: value for key, value in bands[0].encoding.items() if key == "grid_mapping"}
    return result


def _bands(scene: Any, dim: str) -> tuple[list[Any], list[str]]:
    if hasattr(scene, "data_vars"):
        variables = {str(name): values for name, values in scene.data_vars.items() if values.ndim}
        if any(dim in values.dims for values in variables.values()):
            raise DataError(
                f"the Dataset has a dimension {dim!r}; pass the variable that holds the bands, "
                f"one of {listing(variables)}"
            )
        return list(variables.values()), list(variables)
    if dim not in scene.dims:
        raise DataError(f"the DataArray has no dimension {dim!r}; give dim= as one of {listing(scene.dims)}")
    count = scene.sizes[dim]
    names = scene[dim].values if scene[dim].dtype.kind in "OUT" else np.ravel(scene.attrs.get("long_name", ()))
    bands = [scene.isel({dim: at}) for at in range(count)]
    # rioxarray lists what differs between the bands, or names them, for the whole file: after a selection, go by
    # number.
    numbers = scene[dim].values - 1 if dim in scene.coords and scene[dim].dtype.kind in "iu" else np.arange(count)
    if scene[dim].dtype.kind in "iu" and len(names):
        names = names[numbers] if 0 <= numbers.min() <= numbers.max() < len(names) else ()
    for band, number in zip(bands, numbers, strict=True):
        band.attrs = band.attrs | {
            one: scene.attrs[each][number]
            for one, each in (("scale_factor", "scales"), ("add_offset", "offsets"))
            if each in scene.attrs
        }
    return bands, [str(name) for name in names] if len(names) == count else [f"band_{at + 1}" for at in range(count)]


def _coding(band: Any) -> list[float]:
    nodata = band.attrs.get("nodata", band.attrs.get("_FillValue"))
    nodata = np.nan if nodata is None else np.float32(nodata) if band.dtype == np.float32 else nodata
    return [float(band.attrs.get("scale_factor", 1)), float(band.attrs.get("add_offset", 0)), float(nodata)]


def _classified(model: Model, coding: np.ndarray, table: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    codes, shares = model.classify(rows, table is None, coding)
    return shares.astype(np.float32) if table is None else table[codes]
