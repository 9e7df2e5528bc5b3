"""Writes vector files. GDAL's drivers carry on when a disk is full, so each is made in memory or read back."""

import io
import json
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.crs import CRS

from classwise.core.errors import DataError, OptionError, listing
from classwise.core.outputs import PathLike, check_outputs, whole_file
from classwise.formats.spreadsheet import as_spreadsheet_text
from classwise.raster.opening import files_of

VECTOR_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".shp": "ESRI Shapefile", ".fgb": "FlatGeobuf", ".csv": "CSV"}
_APPENDING = ("GPKG", "ESRI Shapefile")
_SHAPEFILE_EXTRAS = (".qix", ".sbn", ".sbx", ".qpj")  # Those of an earlier file would mislead a GIS.

type Features = tuple[np.ndarray, dict[str, np.ndarray]]  # Shapes, and columns that may be masked.


def check_vector_output(path: PathLike, inputs: Sequence[PathLike]) -> None:
    """A GeoPackage is often a whole project's store, so one with other layers is never replaced."""
    suffix = Path(path).suffix.lower()
    if suffix not in VECTOR_DRIVERS:
        raise OptionError(f"{path}: end the name in one of {listing(VECTOR_DRIVERS)}")
    check_outputs(files_of(path) if suffix == ".shp" else [path], inputs)
    if suffix == ".gpkg" and Path(path).is_file() and Path(path).stat().st_size:
        own = Path(path).stem, "features"
        if others := [name for name, kind in _contents(path) if (name, kind) != own]:
            raise DataError(f"{path} has the layer {listing(others)}, which would be lost; choose another name")


def _contents(path: PathLike) -> list[tuple[str, str]]:
    """The name and kind of each layer of a GeoPackage, be it of shapes, a plain table or a raster."""
    import sqlite3

    try:
        with closing(sqlite3.connect(path)) as database:
            return database.execute("SELECT table_name, data_type FROM gpkg_contents").fetchall()
    except sqlite3.Error as error:
        raise DataError(
            f"{path} exists and is no GeoPackage that can be read ({error}); choose another name"
        ) from error


def write_layer(
    path: PathLike,
    shapes: np.ndarray,
    columns: dict[str, np.ndarray],
    crs: CRS | None,
    time_zones: dict[str, np.ndarray] | None = None,
) -> None:
    import shapely

    kinds = {shape.geom_type for shape in shapes[np.unique(shapely.get_type_id(shapes), return_index=True)[1]] if shape}
    if kinds == {"Polygon", "MultiPolygon"}:
        kinds = {"MultiPolygon"}
    kind = kinds.pop() if len(kinds) == 1 else "Unknown"
    if kind != "Unknown" and shapely.has_z(shapes).any():
        kind += " Z"
    write_batches(path, [(shapes, columns)], crs, kind, gdal_tz_offsets=time_zones)


def write_batches(path: PathLike, batches: Iterable[Features], crs: CRS | None, kind: str, **settings: Any) -> None:
    """GeoPackages and shapefiles take one batch at a time."""
    import pyogrio
    from pyogrio.errors import DataSourceError

    driver, options = VECTOR_DRIVERS[Path(path).suffix.lower()], {}
    if driver == "CSV":
        options = {"GEOMETRY": "AS_XY" if kind == "Point" else "AS_WKT"}
    elif driver == "GeoJSON" and crs and not crs.to_epsg(100):  # It could not name the system.
        options = {"RFC7946": "YES", "COORDINATE_PRECISION": "9"}
    elif driver == "FlatGeobuf":  # An index would reorder the features, and refuse those without a shape.
        options = {"SPATIAL_INDEX": "NO"}
    settings |= {"driver": driver, "geometry_type": kind, "crs": crs and crs.to_wkt(), "layer_options": options}
    with whole_file(path) as draft, _reporting(path):
        if driver not in _APPENDING:
            shapes, tables = zip(*batches, strict=True)
            joined = {name: np.ma.concatenate([table[name] for table in tables]) for name in tables[0]}
            _write(memory := io.BytesIO(), np.concatenate(shapes), joined, layer=Path(path).stem, **settings)
            draft.write_bytes(memory.getvalue())
            return
        count, last = 0, None
        for own, columns in batches:
            _write(str(draft), own, columns, layer=Path(path).stem, append=draft.exists(), **settings)
            count, last = count + len(own), own[-1] if len(own) else last
        about, _, tail, _ = pyogrio.raw.read(draft, skip_features=max(count - 1, 0))
        lacks_index = driver == "GPKG" and not pyogrio.read_info(draft)["capabilities"]["fast_spatial_filter"]
        if len(tail) != min(count, 1) or (last and tail[0] is None) or (crs and not about["crs"]) or lacks_index:
            raise DataSourceError("it was cut short")
    if driver == "ESRI Shapefile":
        for suffix in _SHAPEFILE_EXTRAS:
            Path(path).with_suffix(suffix).unlink(missing_ok=True)


def _write(target: Any, shapes: np.ndarray, columns: Mapping[str, np.ndarray], **settings: Any) -> None:
    import pyogrio.raw
    import shapely

    values = [np.ma.getdata(column) for column in columns.values()]
    as_text = partial(_as_text, for_spreadsheet=settings["driver"] == "CSV")
    values = [np.array(list(map(as_text, own)), object) if own.dtype == object else own for own in values]
    if settings["driver"] == "GPKG" and "geom" in map(str.lower, columns):
        settings["layer_options"] = settings["layer_options"] | {"GEOMETRY_NAME": "gpkg_geom"}
    ids = next((own for name, own in columns.items() if name.lower() == "fid"), np.empty(0, int))
    if settings["driver"] == "GPKG" and (ids.dtype.kind != "i" or len(np.unique(ids)) < len(ids)):
        settings["layer_options"] = settings["layer_options"] | {"FID": "gpkg_fid"}  # Else fid would be the key.
    masks = [np.ma.getmaskarray(column) for column in columns.values()]
    is_multi = settings["geometry_type"].startswith("Multi")
    pyogrio.raw.write(
        target, shapely.to_wkb(shapes), values, list(columns), masks, promote_to_multi=is_multi, **settings
    )


def _as_text(cell: Any, for_spreadsheet: bool) -> Any:
    """pyogrio writes no lists and no bytes."""
    if isinstance(cell, tuple):
        cell = json.dumps(cell, ensure_ascii=False, default=str)
    elif isinstance(cell, bytes):
        cell = cell.hex()
    return as_spreadsheet_text(cell) if for_spreadsheet and isinstance(cell, str) else cell


@contextmanager
def _reporting(path: PathLike) -> Iterator[None]:
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (DataSourceError, DataLayerError) as error:
        raise DataError(f"cannot write {path} ({error}); check the space left on its disk") from error
