"""Classify an xarray DataArray or Dataset, through the same stages as a file."""

from typing import Any

import numpy as np

from classwise.core.errors import DataError
from classwise.core.names import distinct_names, is_generic
from classwise.distributed.arrays import is_lazy, lazily, over_chunks
from classwise.inputs.images import overridden
from classwise.inputs.models import as_model
from classwise.inputs.sources import library_of, name_of
from classwise.inputs.xarrays import XarrayBand, spatial_dims, xarray_bands
from classwise.jobs.boundary import job
from classwise.methods.model import Model
from classwise.options.outputs import ContextOptions
from classwise.options.reading import MatchOptions, ValueOptions
from classwise.pipeline.arrays import NAME, ArrayTask
from classwise.pipeline.classify import stages_of
from classwise.raster.fill import probe_windows
from classwise.raster.legend import Legend
from classwise.recipe import Input, bind
from classwise.recipe.stages.block import halo_of


@job
def classify_xarray(
    model: Any,
    scene: Any,
    *,
    dim: str = "band",
    probabilities: bool = False,
    context: ContextOptions,
    value_options: ValueOptions,
    match: MatchOptions,
) -> Any:
    """The map of a scene as a DataArray, which is lazy if Dask holds the scene. Values and nodata are as in a map file.

    Parameters
    ----------
    model : path, Model, or fitted classifier from classwise or scikit-learn
    scene : DataArray or Dataset
        As rioxarray and odc-stac give them. A Dataset has a variable for each band.
    dim : str
        The DataArray's dimension of bands.
    probabilities : bool
        Give those instead, along a new dimension "class".

    Examples
    --------
    >>> import rasterio, xarray
    >>> model = cw.train("scene.tif", labels="areas.gpkg").model
    >>> scene = xarray.DataArray(rasterio.open("scene.tif").read(), dims=("band", "y", "x"))
    >>> cw.classify_xarray(model, scene, majority=3)
    """
    import xarray as xr

    if "xarray" not in library_of(scene):
        raise DataError(f"{name_of(scene)} is not a DataArray or Dataset; give it to classify_raster instead")
    classifier = as_model(model).with_majority(context.majority)
    bands = _bound(xarray_bands(scene, dim), classifier, value_options, match.by_position)
    stack = xr.concat([band.values for band in bands], dim, coords="minimal", compat="override", join="exact")
    dims = bands[0].values.dims
    stack = stack.transpose(dim, ..., *spatial_dims(bands[0].values))
    # As (bands, ..., rows, columns), even where the pixels are only a list of points.
    data = stack.data[(slice(None), *[None] * (3 - stack.ndim))]

    legend = Legend.of(classifier.classes, classifier.rule.rejects)
    coding = np.array([band.coding for band in bands])
    task = ArrayTask(
        classifier,
        stages_of(classifier, probabilities),
        coding,
        None if probabilities else legend.table,
        value_options.nodata != "none",
        match.as_is,
    )
    first_image = data[(slice(None), *[0] * (data.ndim - 3))]
    probes = [first_image[:, *window.toslices()] for window in probe_windows(*data.shape[-2:])]
    dtype, layers = (np.float32, len(classifier.classes)) if probabilities else (legend.dtype, 1)
    if is_lazy(data):
        values = over_chunks(
            task.run, data, lazily(task.examine, data.shape[-2:], probes), halo_of(task.stages), dtype, layers
        )
    else:
        values = task.run(data, task.examine(data.shape[-2:], probes))
    values = values.reshape(layers, *stack.shape[1:])

    coordinates = {name: own for name, own in stack.coords.items() if dim not in own.dims}
    if probabilities:
        result = xr.DataArray(
            values, coordinates | {"class": classifier.classes}, ("class", *stack.dims[1:]), "probability"
        )
    else:
        result = xr.DataArray(values[0], coordinates, stack.dims[1:], "class", legend.tags())
    return _georeferenced(
        result.transpose(..., *dims), np.nan if probabilities else legend.nodata, scene, bands[0].values
    )


def _bound(bands: list[XarrayBand], model: Model, value_options: ValueOptions, by_position: bool) -> list[XarrayBand]:
    names = distinct_names([band.name or f"band_{at + 1}" for at, band in enumerate(bands)])
    offered = [Input.called(name)._replace(is_named=not is_generic(name)) for name in names]
    bands = overridden(bands, value_options)
    return [bands[at] for at in bind(model.recipe, offered, NAME, by_position)]


def _georeferenced(result: Any, nodata: float, scene: Any, band: Any) -> Any:
    result.attrs |= {"nodata": nodata, "_FillValue": nodata}
    for source in (scene, band):
        result.attrs |= {key: source.attrs[key] for key in ("crs", "grid_mapping", "transform") if key in source.attrs}
    result.encoding = {key: value for key, value in band.encoding.items() if key == "grid_mapping"}
    return result
