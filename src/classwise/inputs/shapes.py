"""From vector files, GeoDataFrames and tables of points to shapes on a grid."""

import re
from typing import Any

import numpy as np
from rasterio.crs import CRS

from classwise.core.errors import DataError, OptionError
from classwise.inputs.sources import is_frame, is_path, library_of, name_of
from classwise.raster.grid import Grid
from classwise.raster.source import is_raster
from classwise.raster.vectors import VectorLayer, read_layer


def is_shapes(source: Any) -> bool:
    """As against a raster."""
    if is_path(source):
        return not is_raster(source)
    return is_frame(source) or bool(library_of(source) & {"geopandas", "shapely"})


def open_shapes(source: Any, layer: str | None, grid: Grid, remedy: str = "name one with --layer") -> VectorLayer:
    if is_path(source):
        return read_layer(source, layer, grid, remedy)
    name, libraries = name_of(source), library_of(source)
    if layer is not None:
        raise OptionError(f"--layer has no effect here, as {name} has no layers; leave it out")
    if "shapely" in libraries:
        return VectorLayer(name, np.zeros(1, int), np.array([source]), {}).on(grid, grid.crs)
    columns = {str(key): _values(source[key]) for key in getattr(source, "columns", ())}
    if "geopandas" in libraries:
        shapes, crs = np.array(source.geometry.values, object), source.crs and CRS.from_wkt(source.crs.to_wkt())
        columns.pop(source.geometry.name, None)
    else:
        shapes, crs = _points(columns, name)
    if not len(shapes):
        raise DataError(f"{name} holds no shapes")
    ids = np.asarray(source.index) if "pandas" in libraries else np.empty(0, str)
    return VectorLayer(name, ids if ids.dtype.kind in "iu" else np.arange(len(shapes)), shapes, columns).on(grid, crs)


def _values(column: Any) -> np.ndarray:
    """With None for a gap in text, as a file's columns have."""
    values = np.array(column.to_numpy())
    if values.dtype == object and hasattr(column, "isna"):
        values[column.isna().to_numpy()] = None
    return values


def _points(columns: dict[str, np.ndarray], source: str) -> tuple[np.ndarray, CRS | None]:
    """Takes the coordinates out of `columns`."""
    import shapely

    for across, down, crs in (("x|easting", "y|northing", None), ("lon|long|longitude", "lat|latitude", 4326)):
        names = [next((key for key in columns if re.fullmatch(words, key.lower())), "") for words in (across, down)]
        if all(names):
            points = shapely.points(*(columns.pop(name).astype(float) for name in names))
            return points, CRS.from_epsg(crs) if crs else None
    raise DataError(f"{source} has no shapes; give a GeoDataFrame, or columns x and y, or longitude and latitude")
