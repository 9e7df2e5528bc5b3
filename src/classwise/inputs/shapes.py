"""From vector files, folders of them, GeoDataFrames and tables of points to shapes on a grid."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.crs import CRS

from classwise.core.errors import DataError, OptionError, counted, listing, note
from classwise.core.names import find_name, is_label_name
from classwise.inputs.sources import is_frame, is_path, is_pattern, library_of, matches_of, name_of, paths_among
from classwise.raster.bands import stem_of
from classwise.raster.grid import Grid
from classwise.raster.opening import files_of, is_raster
from classwise.raster.vectors import VectorLayer, hashable, layers_of, read_layer

_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")
_VECTORS = r".*\.(shp|gpkg|geojson|kml|gml|fgb|tab)"


def is_shapes(source: Any) -> bool:
    """As against a raster. A GeoPackage may hold both, and then its shapes are meant."""
    if not is_path(source):
        return is_frame(source) or bool(library_of(source) & {"geopandas", "shapely"})
    if not is_raster(source):
        return True
    return str(source).lower().endswith(".gpkg") and _has_shapes(source)


def _has_shapes(path: Any) -> bool:
    try:
        return bool(layers_of(path))
    except DataError:
        return False


def open_shapes(source: Any, layer: str | None, grid: Grid, remedy: str = "name one with --layer") -> VectorLayer:
    found, crs = read_shapes(source, layer, remedy)
    return found.on(grid, grid.crs if "shapely" in library_of(source) else crs)


def read_shapes(
    source: Any, layer: str | None, remedy: str = "name one with --layer"
) -> tuple[VectorLayer, CRS | None]:
    """In their own coordinates, and the system of those."""
    if is_path(source) and not str(source).lower().endswith(_TABLES):
        files = _files_in(str(source))
        if len(files) > 1:
            named = [file for file in files if layer and stem_of(file).casefold() == layer.casefold()]
            if len(named) != 1:
                raise DataError(
                    f"{source} has {len(files)} layers of shapes ({listing(map(stem_of, files))}); {remedy}"
                )
            return read_layer(named[0], None, remedy)
        return read_layer(files[0], layer, remedy)
    name, libraries = name_of(source), library_of(source)
    if layer is not None and not is_path(source):
        raise OptionError(f"--layer has no effect here, as {name} has no layers; leave it out")
    if "shapely" in libraries:
        return VectorLayer(name, np.zeros(1, int), np.array([source]), {}), None
    from classwise.inputs.points import shapes_in, table_columns

    columns = (
        table_columns(source, layer) if is_path(source) else {str(key): _values(source[key]) for key in source.columns}
    )
    if "geopandas" in libraries:
        shapes, crs = np.array(source.geometry.values, object), source.crs and CRS.from_wkt(source.crs.to_wkt())
        columns.pop(source.geometry.name, None)
    else:
        shapes, crs = shapes_in(columns, name)
    if not len(shapes):
        raise DataError(f"{name} holds no shapes")
    ids = np.asarray(source.index) if "pandas" in libraries else np.empty(0, str)
    if ids.dtype.kind not in "iu":
        ids = np.arange(len(shapes)) + (1 if is_path(source) else 0)
    return VectorLayer(name, ids, shapes, columns), crs


def open_labels(
    sources: list[Any], layer: str | None, field: str | None, grid: Grid
) -> tuple[VectorLayer, tuple[str, ...]]:
    """Several files or layers are joined. Those without a class column are each a class. Also returns their files."""
    paths = [path for source in sources if is_path(source) for path in matches_of(source)]
    inner = [file for path in paths for file in _files_in(path)]
    files = tuple(file for path in {*paths, *inner} if not path.startswith("/vsi") for file in files_of(path))
    parts = [(source, layer) for source in sources if not is_path(source)]
    if layer is not None and len(paths) == 1:
        parts.append((paths[0], layer))
    else:
        for file in inner:
            names = [layer] if layer is not None or file.lower().endswith(_TABLES) else layers_of(file)
            parts += [(file, name) for name in names] if len(names) > 1 else [(file, layer)]
    if len(parts) == 1:
        return _without_blank_suggestions(open_shapes(*parts[0], grid), field), files

    layers = [_without_blank_suggestions(open_shapes(*part, grid), field) for part in parts]
    name = name_of(sources)
    columns = [_class_column(own, field) for own in layers]
    if any(columns) and len(sources) == 1 and not is_pattern(sources[0]):
        titles = [own or stem_of(file) for file, own in parts]
        raise DataError(f"{name} has {len(parts)} layers of shapes ({listing(titles)}); name one with --layer")
    if any(columns) or field is not None:
        labels = [own.columns[own.label_column(column or field)] for own, column in zip(layers, columns, strict=True)]
    else:
        classes = _class_names(parts, layer)
        note(f"{name}: each layer is taken for a class ({listing(classes)})")
        labels = [np.full(len(own.ids), label, object) for own, label in zip(layers, classes, strict=True)]
    shapes = np.concatenate([own.shapes for own in layers])
    titles = [title or Path(own.name).name for own, (_, title) in zip(layers, parts, strict=True)]
    ids = np.array([f"{number} of {title}" for own, title in zip(layers, titles, strict=True) for number in own.ids])
    return VectorLayer(name, ids, shapes, {field or "class": np.concatenate(labels)}), files


def _without_blank_suggestions(layer: VectorLayer, field: str | None) -> VectorLayer:
    """Of the points from `suggest`, an analyst labels those that are clear."""
    if field not in (None, "class") or not {"class", "reason", "predicted"} <= set(layer.columns):
        return layer
    kept = np.array([_is_filled(cell) for cell in layer.columns["class"]])
    if not kept.all():
        note(f"{layer.name}: {counted(int((~kept).sum()), 'suggested point')} without a class left out")
    return VectorLayer(layer.name, layer.ids[kept], layer.shapes[kept], {"class": layer.columns["class"][kept]})


def files_among(sources: Any) -> list[str]:
    """Every file of those that are paths, with a shapefile's companions."""
    return [file for path in paths_among(sources) for file in files_of(path)]


def _is_filled(cell: Any) -> bool:
    return cell not in (None, "") and cell == cell


def refuse_to_lose_labels(path: Any, field: str, ours: Sequence[str]) -> None:
    """Points that are written to be labelled replace only an earlier set in which nothing was filled in."""
    if Path(path).is_file() and Path(path).stat().st_size:
        columns = read_shapes(path, None, "choose another name")[0].columns
        written = {*ours, *(name[:10] for name in ours), "X", "Y"}  # A shapefile cuts names short.
        theirs = [values for name, values in columns.items() if name not in written]
        if field not in columns or any(_is_filled(cell) for own in theirs for cell in own):
            raise DataError(
                f"{path} exists and is not an unlabelled sample, so its content would be lost; choose another name"
            )


def _files_in(path: str) -> list[str]:
    """The vector files of a folder or an archive. Any other path stands for itself."""
    if not (Path(path).is_dir() or path.lower().endswith(".zip")) or path.lower().rstrip("/\\").endswith(".gdb"):
        return [path]
    from classwise.raster.products.folders import opened_folder

    folder = opened_folder(path)
    return [str(folder.address(name)) for name in folder.find(_VECTORS)] or [path]


def _class_column(layer: VectorLayer, field: str | None) -> str | None:
    names = list(layer.columns)
    if field is not None:
        return field if find_name(field, names) is not None else None
    return next(filter(is_label_name, names), None)


def _class_names(parts: list[tuple[Any, str | None]], given_layer: str | None) -> list[str]:
    """The layers' names, or the files', or, where those are all the same, their folders'."""
    if not all(is_path(source) for source, _ in parts):
        raise DataError("of several data frames, each needs a column of classes; name it with --field")
    names = [layer if layer and layer != given_layer else stem_of(file) for file, layer in parts]
    return names if len(set(names)) == len(names) else [Path(file).parent.name for file, _ in parts]


def _values(column: Any) -> np.ndarray:
    """With None for a gap in text, as a file's columns have."""
    values = np.array(column.to_numpy())
    if values.dtype == object and hasattr(column, "isna"):
        values[column.isna().to_numpy()] = None
    return hashable(values)
