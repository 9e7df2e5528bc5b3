"""The bands and the georeferencing of a DataArray or Dataset, as rioxarray and odc-stac give them."""

from collections import Counter
from dataclasses import replace
from datetime import datetime, time
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from classwise.core.errors import DataError, listing
from classwise.core.records import record
from classwise.raster.arrays import ArrayDataset
from classwise.raster.grid import Grid
from classwise.raster.stack import stored_nodata
from classwise.recipe.timeline import label_of

_SPATIAL = (("y", "x"), ("lat", "lon"), ("latitude", "longitude"), ("northing", "easting"))


@record
class XarrayBand:
    name: str  # Empty if it has none.
    values: Any  # A DataArray.
    scale: float
    offset: float
    nodata: float | None

    @property
    def coding(self) -> list[float]:
        return [self.scale, self.offset, stored_nodata(self.nodata, self.values.dtype)]


def xarray_bands(scene: Any, dim: str) -> list[XarrayBand]:
    """A DataArray's slices along `dim`, or a Dataset's variables."""
    if hasattr(scene, "data_vars"):
        variables = {str(name): values for name, values in scene.data_vars.items() if values.ndim}
        if not any(dim in values.dims for values in variables.values()):
            return [_band(name, values, values.attrs) for name, values in variables.items()]
        if len(variables) > 1:
            raise DataError(
                f"the Dataset has a dimension {dim!r}; pass the variable that holds the bands, "
                f"one of {listing(variables)}"
            )
        (scene,) = variables.values()
    if dim not in scene.dims and time_dim(scene):
        return [_band(str(scene.name or ""), scene, scene.attrs)]
    if dim not in scene.dims:
        raise DataError(f"the DataArray has no dimension {dim!r}; give dim= as one of {listing(scene.dims)}")
    count, labels = scene.sizes[dim], scene[dim].values
    # rioxarray lists the names and scales of all the file's bands, so after a selection they go by number.
    numbers = labels - 1 if dim in scene.coords and labels.dtype.kind in "iu" else np.arange(count)

    def listed(key: str) -> list[Any]:
        values = np.ravel(scene.attrs.get(key, ()))
        is_whole = len(values) == count or (len(values) > 1 and labels.dtype.kind in "iu")
        return values[numbers].tolist() if is_whole and 0 <= numbers.min() <= numbers.max() < len(values) else []

    names = labels.tolist() if labels.dtype.kind in "OUT" else listed("long_name") or [""] * count
    bands = []
    for at, name in enumerate(names):
        own = {one: values[at] for one, each in _LISTED.items() if (values := listed(each))}
        bands.append(_band(str(name), scene.isel({dim: at}), scene.attrs | own))
    return bands


_LISTED = {"scale_factor": "scales", "add_offset": "offsets"}


def _band(name: str, values: Any, attributes: dict[str, Any]) -> XarrayBand:
    if values.encoding.keys() & _LISTED.keys():  # xarray has applied them already.
        attributes = {key: value for key, value in attributes.items() if key not in _LISTED}
    nodata = attributes.get("nodata", attributes.get("_FillValue"))
    scale, offset = float(attributes.get("scale_factor", 1)), float(attributes.get("add_offset", 0))
    return XarrayBand(name, values, scale, offset, None if nodata is None else float(nodata))


def time_dim(array: Any) -> Any:
    """The dimension along which it has several dates, if any."""
    dated = [name for name in array.dims if name in array.coords and array[name].dtype.kind == "M"]
    return next((name for name in dated if array.sizes[name] > 1), None)


def by_date(band: XarrayBand) -> dict[datetime | None, XarrayBand]:
    """In order of time. A time of day counts only where two share a day."""
    dim = time_dim(band.values)
    if dim is None:
        return {None: band}
    moments = band.values[dim].values.astype("datetime64[s]").tolist()
    if None in moments:
        raise DataError(f"the coordinate {dim!r} has a missing time; drop that step, or give it its date")
    if len(set(moments)) < len(moments):
        raise DataError(f"the coordinate {dim!r} has the same time twice; merge those, as with groupby")
    days = Counter(moment.date() for moment in moments)
    dates = [moment if days[moment.date()] > 1 else datetime.combine(moment.date(), time()) for moment in moments]
    return {
        dates[at]: replace(band, values=band.values.isel({dim: at}, drop=True))
        for at in np.argsort(band.values[dim].values)
    }


def spatial_dims(array: Any) -> tuple[Any, ...]:
    """Those of the rows and the columns: by their names, or else the last two."""
    return next((pair for pair in _SPATIAL if set(pair) <= set(array.dims)), array.dims[-2:])


def xarray_dataset(scene: Any) -> ArrayDataset:
    if getattr(scene, "ndim", None) == 2:
        scene = scene.expand_dims("band")
    if getattr(scene, "ndim", 3) < 2:
        raise DataError(f"a DataArray over only {listing(scene.dims)} is no image; broadcast it to rows and columns")
    dim = "band"
    if not hasattr(scene, "data_vars") and dim not in scene.dims:
        dim = next((name for name in scene.dims if name not in (*spatial_dims(scene), time_dim(scene))), dim)
    bands = [
        replace(own, name=f"{band.name}_{label_of(date)}") if date else own
        for band in xarray_bands(scene, dim)
        for date, own in by_date(band).items()
    ]
    arrays = []
    for band in bands:
        spatial = spatial_dims(band.values)
        if others := [name for name in band.values.dims if name not in spatial and band.values.sizes[name] > 1]:
            raise DataError(f"the image has the dimension {others[0]!r} besides its bands; select one, as with isel")
        arrays.append(
            band.values.squeeze([name for name in band.values.dims if name not in spatial]).transpose(*spatial)
        )
    if not arrays or any(array.ndim != 2 or array.shape != arrays[0].shape for array in arrays):
        raise DataError("the image's bands must have the same rows and columns; select the variables that do")
    return ArrayDataset(
        [array.data if array.chunks else array.variable for array in arrays],
        [band.name for band in bands],
        [band.nodata for band in bands],
        [band.scale for band in bands],
        [band.offset for band in bands],
        _transform(arrays[0]),
        _crs(scene, arrays[0]),
        [str(item.encoding["source"]) for item in (scene, *arrays) if "source" in item.encoding],
        {key: value for key, value in scene.attrs.items() if isinstance(value, str)},
    )


def grid_of(scene: Any, band: Any) -> Grid:
    spatial = spatial_dims(band)
    image = band.isel({name: 0 for name in band.dims if name not in spatial}).transpose(*spatial)
    return Grid(_crs(scene, image), _transform(image), image.shape[1], image.shape[0])


def _transform(array: Any) -> Affine:
    """From the coordinates of the pixels' centres, which unlike an attribute are right after any slicing."""
    texts = [item.attrs["GeoTransform"] for item in array.coords.values() if "GeoTransform" in item.attrs]
    stored = Affine.from_gdal(*map(float, texts[0].split())) if texts else Affine.identity()
    if not all(name in array.coords for name in array.dims) or (1 in array.shape and not texts):
        return stored
    steps = []
    for name, stored_step in zip(array.dims, (stored.e, stored.a), strict=True):
        centres = array[name].values.astype(np.float64)
        step = (centres[-1] - centres[0]) / (len(centres) - 1) if len(centres) > 1 else stored_step
        if abs(centres - centres[0] - step * np.arange(len(centres))).max() > 0.05 * abs(step):
            raise DataError(f"the image's coordinate {name!r} is not evenly spaced; resample it to a regular grid")
        steps.append((step, centres[0] - step / 2))
    (down, top), (across, left) = steps
    return Affine(across, 0, left, 0, down, top)


def _crs(scene: Any, array: Any) -> CRS | None:
    holders = [*getattr(scene, "variables", scene.coords).values(), array, scene]
    for holder in holders:
        for key in ("crs_wkt", "spatial_ref", "crs"):
            if key in holder.attrs:
                return CRS.from_user_input(holder.attrs[key])
    return CRS.from_epsg(4326) if str(array.dims[0]).startswith("lat") else None
