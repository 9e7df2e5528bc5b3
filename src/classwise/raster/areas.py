"""Labelled areas, drawn as shapes or painted in a raster, as labelled pixels of a grid."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from rasterio.windows import Window

from classwise.core.errors import DataError, listing, warn
from classwise.core.outputs import PathLike
from classwise.core.threads import run_all
from classwise.kernels.maps import number_patches
from classwise.raster.features import burn, read_features, simple_parts, window_box
from classwise.raster.grid import Grid
from classwise.raster.legend import tagged_names
from classwise.raster.radiometry import FILL_VALUES
from classwise.raster.source import Overlay, is_raster, open_raster
from classwise.reading import Reading
from classwise.samples.labels import Labels


@dataclass(frozen=True, eq=False)
class Parts:
    """One entry for each polygon part, point or patch. A sample's group is its position here."""

    labels: Labels
    features: np.ndarray  # The id of the feature that it belongs to; patches are numbered from 1.
    repaired: np.ndarray
    outside: np.ndarray
    conflicts: np.ndarray  # Pixels that it lost because another class claims them too.


class Areas(NamedTuple):
    """The labelled pixels, in reading order."""

    path: str
    noun: str  # What a part is: "polygon", "point" or "patch".
    field: str | None
    rows: np.ndarray
    columns: np.ndarray
    groups: np.ndarray
    parts: Parts
    conflicts: int


def read_areas(path: PathLike, reading: Reading, grid: Grid) -> Areas:
    return _painted(str(path), grid) if is_raster(path) else _drawn(str(path), reading, grid)


def _drawn(path: str, reading: Reading, grid: Grid) -> Areas:
    import shapely

    features = read_features(path, reading.layer, grid)
    field = features.label_column(reading.field)
    labels = Labels.read(features.columns[field], f"{path}, column {field!r},")
    shapes, owners, repaired = simple_parts(features.shapes)
    if len(blank := np.unique(owners[labels.codes[owners] < 0])):
        raise DataError(
            f"{path}: feature {listing(features.ids[blank])} has no value in the column {field!r}; label or delete it"
        )
    # Ordered by place and size, so that nothing depends on the order of the file.
    order = np.lexsort((shapely.area(shapes), *shapely.bounds(shapes).T))
    shapes, owners, repaired = shapes[order], owners[order], repaired[order]
    codes, tree = labels.codes[owners], shapely.STRtree(shapes)
    outside = ~shapely.intersects(shapes, window_box(Window(0, 0, grid.width, grid.height))) & ~shapely.is_empty(shapes)

    def paint(window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        near = tree.query(window_box(window))
        near = near[np.lexsort((near, codes[near]))]
        left, top, right, bottom = shapely.total_bounds(shapes[near])
        window = window.intersection(Window(int(left) - 1, int(top) - 1, int(right - left) + 4, int(bottom - top) + 4))
        pairs = [(shapes[at].__geo_interface__, at) for at in near]
        last = burn(pairs, window, reading.all_touched)
        # Painted in class order and then in reverse, a pixel ends in two classes exactly if two claim it.
        first = burn(pairs[::-1], window, reading.all_touched) if codes[near[0]] != codes[near[-1]] else last
        rows, columns = np.nonzero(last >= 0)
        return (
            (rows + window.row_off) * grid.width + columns + window.col_off,
            last[rows, columns],
            first[rows, columns],
        )

    windows = grid.windows(1024, 1024)
    touched = np.unique(tree.query([window_box(window) for window in windows])[0])
    places, last, first = _sorted_by_place([paint(windows[at]) for at in touched], 3)
    clash = codes[last] != codes[first]
    conflicts = np.bincount(np.concatenate([last[clash], first[clash]]), minlength=len(shapes))
    parts = Parts(labels.take(owners), features.ids[owners], repaired, outside, conflicts)
    noun = "point" if (shapely.get_dimensions(shapes) == 0).all() else "polygon"
    rows, columns = np.divmod(places[~clash], grid.width)
    return Areas(path, noun, field, rows, columns, last[~clash], parts, int(clash.sum()))


def _painted(path: str, grid: Grid) -> Areas:
    source = Overlay(path, grid, "a label raster")
    with open_raster(path) as dataset:
        names, rejected = tagged_names(dataset.tags())

    def labelled(window: Window) -> tuple[np.ndarray, np.ndarray]:
        band, absent = source.read(window)
        for unlabelled in (source.nodata or 0, rejected):
            absent |= False if unlabelled is None else band == unlabelled
        rows, columns = np.nonzero(~absent)
        return (rows + window.row_off) * grid.width + columns + window.col_off, band[rows, columns]

    try:
        places, values = _sorted_by_place(run_all(labelled, grid.windows(512, 8192)), 2)
    finally:
        source.close()
    labels = Labels.read(values, path)
    if names:  # One of our own maps.
        labels = Labels(
            np.array([names.get(value, str(value)) for value in labels.classes.tolist()]), labels.codes
        ).tidied(path)
    elif len(values) and (commonest := labels.classes[labels.counts().argmax()]) in (0, 255, *FILL_VALUES):
        warn(
            f"{path}: the commonest label, {commonest}, is taken as a class; if it is the background, "
            "declare it as the file's nodata"
        )
    groups = np.empty(len(places), np.int64)
    number_patches(places, labels.codes, grid.width, groups)
    firsts = np.unique(groups, return_index=True)[1]
    none = np.zeros(len(firsts), bool)
    parts = Parts(labels.take(firsts), np.arange(1, len(firsts) + 1), none, none, none.astype(int))
    return Areas(path, "patch", None, places // grid.width, places % grid.width, groups, parts, 0)


def _sorted_by_place(pieces: list[Any], width: int) -> list[np.ndarray]:
    columns = [np.concatenate(column) for column in zip(*pieces, strict=True)] or [np.empty(0, int)] * width
    order = np.argsort(columns[0], kind="stable")
    return [column[order] for column in columns]
