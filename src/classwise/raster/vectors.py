"""Vector files: their shapes, in the pixel coordinates of a grid, and their attribute columns."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import field, replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from rasterio.crs import CRS

from classwise.core.errors import DataError, counted, listing, note, warn
from classwise.core.names import chosen_column, guessed_label_column, is_class_name, is_code_name, is_label_name
from classwise.core.outputs import PathLike
from classwise.core.records import record
from classwise.raster.grid import Grid, reprojected
from classwise.raster.opening import is_raster, shown
from classwise.samples.labels import Labels, label_key


@record
class VectorLayer:
    name: str
    ids: np.ndarray  # As QGIS and ogrinfo show them.
    shapes: np.ndarray  # Shapely geometries, or None.
    columns: dict[str, np.ndarray]
    with_gaps: dict[str, np.ndarray] = field(
        default_factory=dict
    )  # Masked whole numbers, which `columns` has as floats.
    time_zones: dict[str, np.ndarray] = field(default_factory=dict)  # GDAL's code for that of each time in a column.

    def stored_columns(self) -> dict[str, np.ndarray]:
        """As they were in their file."""
        return self.columns | self.with_gaps

    def label_column(self, field: str | None) -> str:
        names = list(self.columns)
        if field is not None:
            return names[chosen_column(names, field, self.name)]
        plausible = [at for at, values in enumerate(self.columns.values()) if _could_be_labels(values)]
        for text in [names[at] for at in plausible if self.columns[names[at]].dtype == object]:
            code = self._twin(text)  # Of a code and a name, the name is the class.
            if code and len(plausible) > 1 and (is_label_name(text) or not is_label_name(code)):
                plausible = [at for at in plausible if names[at] != code]
        return names[guessed_label_column(names, plausible, self.name)]

    def legend(self, field: str, labels: Labels) -> tuple[tuple[int, str], ...]:
        """Each class's code and name, if another column has what `field` lacks."""
        if not (twin := self._twin(field)):
            return ()
        codes, firsts = np.unique(labels.codes, return_index=True)
        pairs = zip(labels.classes[codes[codes >= 0]].tolist(), self.columns[twin][firsts[codes >= 0]], strict=True)
        if labels.classes.dtype.kind in "iuf":
            return tuple(
                (int(code), str(name).strip()) for code, name in pairs if name and self.columns[twin].dtype == object
            )
        return tuple((int(code), str(name)) for name, code in pairs)

    def _twin(self, field: str) -> str | None:
        """The one column of whole numbers that goes with this column of text, one to one, or the reverse."""
        own = self.columns[field]
        twins = []
        for name, values in self.columns.items():
            if (values.dtype == object) == (own.dtype == object) or not _could_be_labels(values):
                continue
            (code, numbers), (text, names) = sorted(
                [(field, own), (name, values)], key=lambda pair: pair[1].dtype == object
            )
            pairs = set(zip(numbers.tolist(), (label_key(item or "") for item in names), strict=True))
            is_paired = len(pairs) == len({pair[0] for pair in pairs}) == len({pair[1] for pair in pairs}) > 1
            # With one feature for each class, any id and any remark would pass.
            is_meant = len(pairs) < len(own) or (is_code_name(code) and (text == field or is_class_name(text)))
            if is_paired and is_meant and numbers.dtype.kind != "b" and not np.isnan(numbers).any():
                twins.append(name)
        return twins[0] if len(twins) == 1 else None

    def on(self, grid: Grid, crs: CRS | None) -> VectorLayer:
        """With its shapes, which are in `crs`, in the pixel coordinates of a grid."""
        import shapely

        points, owners = shapely.get_coordinates(self.shapes, return_index=True)
        if len(endless := owners[np.isinf(points).any(axis=1)]):
            raise DataError(
                f"{self.name}: feature {self.ids[endless[0]]} has an infinite coordinate; redraw or remove it"
            )
        if missing := int(shapely.is_missing(self.shapes).sum()):
            warn(f"{self.name}: {counted(missing, 'feature')} without a shape left out")
        if grid.crs and not crs and _are_degrees(points, grid):
            crs = CRS.from_epsg(4326)
        elif grid.crs and not crs:
            warn(f"{self.name} has no coordinate system, so it is taken to share the image's")
        try:
            return replace(self, shapes=_in_pixels(self.shapes, points[:1], crs, grid))
        except DataError as error:
            raise DataError(f"{self.name}: {error}; assign the right one, as with ogr2ogr -a_srs") from error


def layers_of(path: PathLike) -> list[str]:
    """Those with shapes."""
    import pyogrio

    with _reading(path):
        return [name for name, kind in pyogrio.list_layers(path) if kind]


def read_layer(path: PathLike, layer: str | None, remedy: str) -> tuple[VectorLayer, CRS | None]:
    """In its own coordinates, and their system."""
    import pyogrio
    import shapely

    chosen = _layer(layers_of(path), layer, path, remedy)
    with _reading(path):
        about, ids, geometries, columns = pyogrio.raw.read(path, layer=chosen, return_fids=True)
    if geometries is None or not len(ids):
        raise DataError(f"{path} holds no shapes; draw polygons or points in it, or give another file")
    if (listed := _geojson_count(path)) > len(ids):
        raise DataError(
            f"{path} lists {listed:,} features, but only {len(ids):,} can be read; "
            'check that each has "type": "Feature", spelt just so'
        )
    shapes = shapely.from_wkb(geometries, on_invalid="fix")
    by_name = dict(zip(about["fields"], map(hashable, columns), strict=True))
    with_gaps = {
        name: _whole_numbers(path, chosen, name, by_name[name], dtype)
        for name, dtype in zip(about["fields"], map(str, about["dtypes"]), strict=True)
        if by_name[name].dtype.kind == "f" and dtype.startswith(("int", "bool"))
    }
    times = [name for name, values in by_name.items() if values.dtype.kind == "M" and values.dtype != "datetime64[D]"]
    time_zones = {name: _time_zones(path, chosen, name) for name in times}
    crs = CRS.from_user_input(about["crs"]) if about["crs"] else None
    return VectorLayer(shown(path), ids, shapes, by_name, with_gaps, time_zones), crs


def _time_zones(path: PathLike, layer: str, name: str) -> np.ndarray:
    """0 for none, or else 100 and the quarters of an hour east of Greenwich. NumPy's times have none."""
    import pyogrio

    with _reading(path):
        texts = pyogrio.raw.read(path, layer, columns=[name], read_geometry=False, datetime_as_string=True)[3][0]
    offsets = [datetime.fromisoformat(text).utcoffset() if text else None for text in texts]
    return np.array([0 if own is None else 100 + own // timedelta(minutes=15) for own in offsets], np.int16)


def hashable(column: np.ndarray) -> np.ndarray:
    """With a tuple for each cell that is a list."""
    if column.dtype == object:
        for at, cell in enumerate(column):
            if isinstance(cell, list | np.ndarray):
                column[at] = tuple(np.ravel(np.array(cell, object)).tolist())
    return column


def _whole_numbers(path: PathLike, layer: str, name: str, floats: np.ndarray, dtype: str) -> np.ndarray:
    """Of a column that was read as floats because it has gaps."""
    import pyogrio

    is_gap, values = np.isnan(floats), np.zeros(len(floats), dtype)
    known = floats[~is_gap]
    if (abs(known) >= 2**53).any():  # They were rounded, so those rows are read again by themselves.
        quoted = '"' + name.replace('"', '""') + '"'
        with _reading(path):
            known = pyogrio.raw.read(path, layer, columns=[name], read_geometry=False, where=f"{quoted} IS NOT NULL")[
                3
            ][0]
    values[~is_gap] = known
    return np.ma.array(values, mask=is_gap)


@contextmanager
def _reading(path: PathLike) -> Iterator[None]:
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # GDAL's remarks on what it repairs.
            yield
    except (DataSourceError, DataLayerError) as error:
        if not str(path).startswith("/vsi") and not Path(path).exists():
            raise DataError(f"{path} does not exist; check the name") from error
        if is_raster(path):
            raise DataError(f"{shown(path)} is a raster; give a vector file here") from error
        raise DataError(f"{shown(path)} is neither a vector file nor a raster that GDAL can open ({error})") from error


def _are_degrees(points: np.ndarray, grid: Grid) -> bool:
    """Whether coordinates without a system fall on a projected grid only as longitudes and latitudes."""

    def lie_on_it(x: np.ndarray, y: np.ndarray) -> bool:
        columns, rows = grid.pixels(x, y)
        return bool(((columns >= 0) & (columns <= grid.width) & (rows >= 0) & (rows <= grid.height)).any())

    points = points[:: len(points) // 100 + 1]
    if not len(points) or not (abs(points) <= [180, 90]).all() or lie_on_it(*points.T):
        return False
    with suppress(DataError):
        return lie_on_it(*reprojected("EPSG:4326", grid.crs, *points.T))
    return False


def _geojson_count(path: PathLike) -> int:
    """How many features a GeoJSON file lists, or else 0. GDAL skips a mistyped one without a word."""
    if Path(path).suffix.lower() in (".geojson", ".json"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            return len(json.loads(Path(path).read_bytes())["features"])
    return 0


def _layer(layers: list[str], wanted: str | None, path: PathLike, remedy: str) -> str:
    if wanted is not None:
        return layers[chosen_column(layers, wanted, path, "--layer", "layer")]
    if len(layers) != 1:
        raise DataError(f"{path} has {len(layers)} layers of shapes ({listing(layers)}); {remedy}")
    return layers[0]


def _in_pixels(shapes: np.ndarray, corner: np.ndarray, crs: CRS | None, grid: Grid) -> np.ndarray:
    import shapely

    if grid.control and len(corner) and (crs or not grid.control.crs) and (crs or grid.control.points):
        return shapely.transform(shapes, lambda points: np.column_stack(grid.control.pixels(crs, *points.T)))
    moves = len(corner) > 0 and grid.needs_reprojection(crs, *corner[0])
    if moves and crs:
        note(f"shapes are reprojected from {crs.to_string()[:40]} to the image's coordinate system")
        # A long straight edge curves in another system.
        long = shapely.length(shapes) > (step := 0.01 if crs.is_geographic else 1000)
        shapes = shapes.copy()
        shapes[long] = shapely.segmentize(shapes[long], step) if shapely.is_valid(shapes[long]).all() else shapes[long]

    def move(points: np.ndarray) -> np.ndarray:
        x, y = reprojected(crs, grid.crs, *points.T) if moves else points.T
        if grid.crs and grid.crs.is_geographic and grid.width * grid.step < 180:  # It may cross the antimeridian.
            turns = np.round((grid.coordinates(grid.width / 2, grid.height / 2)[0] - x) / 360)
            x = np.where(abs(x) <= 360, x + 360 * turns, x)
        return np.column_stack(grid.pixels(x, y))

    return shapely.transform(shapes, move)


def _could_be_labels(values: np.ndarray) -> bool:
    if values.dtype.kind == "f":
        known = values[~np.isnan(values)]
        return len(known) > 0 and bool((known == np.floor(known)).all())
    return values.dtype.kind in "iub" or (values.dtype.kind == "O" and any(isinstance(value, str) for value in values))
