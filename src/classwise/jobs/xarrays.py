"""Classify an xarray DataArray or Dataset, through the same stages as a file."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from rasterio.windows import Window

from classwise.core.errors import DataError
from classwise.core.names import distinct_names, is_generic
from classwise.core.threads import stream
from classwise.distributed.arrays import is_lazy, lazily, over_chunks
from classwise.inputs.images import overridden, timeline_of
from classwise.inputs.models import as_model
from classwise.inputs.sources import library_of, name_of
from classwise.inputs.xarrays import XarrayBand, by_date, grid_of, spatial_dims, time_dim, xarray_bands
from classwise.jobs.boundary import job
from classwise.kernels.batch import REJECTED
from classwise.methods.model import Model
from classwise.options.outputs import ContextOptions
from classwise.options.reading import CloudOptions, MatchOptions, SeriesOptions, ValueOptions
from classwise.pipeline.arrays import NAME, ArrayTask
from classwise.pipeline.classify import sieve_of, stages_of
from classwise.pipeline.sieving import sieved
from classwise.raster.fill import probe_windows
from classwise.raster.grid import Grid
from classwise.raster.hectares import ground_spacing
from classwise.raster.legend import Legend
from classwise.raster.quality import FMASK, named_scheme
from classwise.recipe import Input, Recipe, bind
from classwise.recipe.stages.block import halo_of, needs_spacing
from classwise.recipe.stages.patches import Patches
from classwise.recipe.stages.preparation import Observed, Preparation
from classwise.recipe.stages.sieve import Sieve
from classwise.recipe.timeline import Timeline

_SIEVED_SHAPE = 1024, 1024


@job
def classify_xarray(
    model: Any,
    scene: Any,
    *,
    dim: str = "band",
    probabilities: bool = False,
    context: ContextOptions,
    series: SeriesOptions,
    clouds: CloudOptions,
    value_options: ValueOptions,
    match: MatchOptions,
) -> Any:
    """The map of a scene as a DataArray, which is lazy if Dask holds the scene. Values and nodata are as in a map file.

    Parameters
    ----------
    model : path, Model, or fitted classifier from classwise or scikit-learn
    scene : DataArray or Dataset
        As rioxarray and odc-stac give them. A Dataset has a variable for each band. A model of a series takes all
        its dates for one map, and any other model maps each date.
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
    if empty := [name for name, size in scene.sizes.items() if not size]:
        raise DataError(f"{NAME} is empty along {empty[0]}; a slice must run in the same direction as its coordinate")
    classifier = as_model(model).with_context(**context.fixed())
    offered = xarray_bands(scene, dim)
    bands = _bound(
        offered if clouds.keep_clouds else _without_clouds(offered), classifier, value_options, match.by_position
    )
    bands, preparation = _prepared(bands, classifier.recipe, series, match.by_position)
    stack = xr.concat([band.values for band in bands], dim, coords="minimal", compat="override", join="exact")
    dims = bands[0].values.dims
    stack = stack.transpose(dim, ..., *spatial_dims(bands[0].values))
    # As (bands, ..., rows, columns), even where the pixels are only a list of points.
    data = stack.data[(slice(None), *[None] * (3 - stack.ndim))]

    legend = Legend.of(classifier.classes, classifier.rule.rejects, codes=classifier.recipe.legend)
    coding = np.array([band.coding for band in bands])
    stages, by_row = stages_of(classifier, probabilities), np.ones((1, 2))
    if stack.ndim < 3 and (halo_of(stages) or classifier.recipe.min_area):
        raise DataError(
            f"the model looks at neighbouring pixels, but {NAME} is a list of points; give rows and columns"
        )
    sieves: tuple[Sieve, ...] = ()
    if needs_spacing(stages) or classifier.recipe.min_area:
        grid = grid_of(scene, bands[0].values)
        by_row, sieves = ground_spacing(grid, np.arange(grid.height)), sieve_of(classifier.recipe, grid)
    spacing = by_row.T.reshape(2, *[1] * (data.ndim - 3), -1, 1) if needs_spacing(stages) else None
    task = ArrayTask(
        classifier,
        stages,
        coding,
        preparation,
        None if probabilities else legend.table,
        value_options.nodata != "none",
        match.as_is,
        by_row[len(by_row) // 2],
    )
    first_image = data[(slice(None), *[0] * (data.ndim - 3))]
    probes = [first_image[:, *window.toslices()] for window in probe_windows(*data.shape[-2:])]
    dtype, layers = (np.float32, len(classifier.classes)) if probabilities else (legend.dtype, 1)
    facts = {}
    if is_lazy(data):
        examined = lazily(task.examine, data.shape[-2:], probes)
        values = over_chunks(task.run, data, examined, spacing, halo_of(stages), dtype, layers)
    else:
        examined = task.examine(data.shape[-2:], probes)
        values = task.run(data, examined, None if spacing is None else np.broadcast_to(spacing, (2, *data.shape[1:])))
        facts = {} if examined.outside_training is None else {"outside_training": examined.outside_training}
    for sieve in () if probabilities else sieves:
        whole = partial(_sieved, sieve, grid, legend)
        values = values.rechunk({-2: -1, -1: -1}).map_blocks(whole, dtype=dtype) if is_lazy(values) else whole(values)
    values = values.reshape(layers, *stack.shape[1:])

    coordinates = {name: own for name, own in stack.coords.items() if dim not in own.dims}
    if probabilities:
        result = xr.DataArray(
            values, coordinates | {"class": classifier.classes}, ("class", *stack.dims[1:]), "probability"
        )
    else:
        result = xr.DataArray(values[0], coordinates, stack.dims[1:], "class", legend.tags())
    result.attrs |= facts
    return _georeferenced(
        result.transpose(..., *dims), np.nan if probabilities else legend.nodata, scene, bands[0].values
    )


def _sieved(sieve: Sieve, grid: Grid, legend: Legend, maps: np.ndarray) -> np.ndarray:
    maps = maps.copy()
    windows = grid.windows(*_SIEVED_SHAPE)
    for image in (maps[place] for place in np.ndindex(maps.shape[:-2])):
        tiles = stream(partial(_patches, legend, image), windows)
        with sieved(tiles, windows, sieve.pixels, len(legend.values)) as read:
            for window in windows:
                image[window.toslices()] = legend.table[read(window)]
    return maps


def _patches(legend: Legend, image: np.ndarray, window: Window) -> Patches:
    codes = legend.entries_of(image[window.toslices()])
    return Patches.of(np.where(codes == len(legend.values), REJECTED, codes))


def _bound(bands: list[XarrayBand], model: Model, value_options: ValueOptions, by_position: bool) -> list[XarrayBand]:
    names = distinct_names([band.name or f"band_{at + 1}" for at, band in enumerate(bands)])
    offered = [Input.called(name)._replace(is_named=not is_generic(name)) for name in names]
    usual = [
        at for at, band in enumerate(bands) if not named_scheme(band.name) or band.name in (model.feature_names or ())
    ]
    bands, offered = overridden([bands[at] for at in usual], value_options), [offered[at] for at in usual]
    return [bands[at] for at in bind(model.recipe.bands, offered, NAME, by_position)]


def _without_clouds(bands: list[XarrayBand]) -> list[XarrayBand]:
    """A variable that is named like a provider's quality band applies to the others of its dimensions."""
    import xarray as xr

    for quality in bands:
        scheme = named_scheme(quality.name)
        if scheme and scheme.bands == 1 and scheme is not FMASK:
            is_flagged = xr.apply_ufunc(scheme.flags, quality.values, dask="parallelized", output_dtypes=[bool])
            is_clear = ~is_flagged.reset_coords(drop=True)
            bands = [
                replace(band, values=band.values.where(is_clear))
                if set(is_clear.dims) <= set(band.values.dims)
                else band
                for band in bands
            ]
    return bands


def _prepared(
    bands: list[XarrayBand], recipe: Recipe, options: SeriesOptions, by_position: bool
) -> tuple[list[XarrayBand], Preparation | None]:
    """A model of one date maps each date, unless a composite is asked for."""
    is_series = any(time_dim(band.values) for band in bands) and bool(recipe.timeline or options.composite)
    timeline = timeline_of(options, recipe, is_series, NAME)
    if not timeline and recipe.bands.inputs == recipe.inputs:
        return bands, None
    dated = [by_date(band) if timeline else {None: band} for band in bands]
    wanted = recipe.bands.inputs or [Input(f"band_{at + 1}") for at in range(len(bands))]
    observed = [Observed(item, tuple(filter(None, dates))) for item, dates in zip(wanted, dated, strict=True)]
    inputs = recipe.inputs or wanted
    owners = [wanted.index(item.band) for item in inputs]
    preparation = Preparation.of(observed, inputs, owners, timeline or Timeline(), NAME, by_position)
    return [band for dates in dated for band in dates.values()], preparation


def _georeferenced(result: Any, nodata: float, scene: Any, band: Any) -> Any:
    result.attrs |= {"nodata": nodata, "_FillValue": nodata}
    for source in (scene, band):
        result.attrs |= {key: source.attrs[key] for key in ("crs", "grid_mapping", "transform") if key in source.attrs}
    result.encoding = {key: value for key, value in band.encoding.items() if key == "grid_mapping"}
    return result
