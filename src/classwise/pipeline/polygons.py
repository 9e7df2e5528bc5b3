"""A class map as polygons. GDAL outlines a strip at a time, and the pieces of a patch are joined once it has ended."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely
from affine import Affine
from rasterio.features import shapes
from rasterio.windows import Window

from classwise.core.progress import phase
from classwise.core.threads import stream
from classwise.kernels.batch import MISSING
from classwise.pipeline.driver import Driver
from classwise.raster.class_map import ClassMap
from classwise.raster.geometry import burn
from classwise.raster.hectares import PixelAreas
from classwise.raster.vector_files import Features

_STRIP_PIXELS = 2**21


class _Strip(NamedTuple):
    polygons: np.ndarray  # In pixels.
    codes: np.ndarray
    areas: np.ndarray  # In hectares, or else in pixels.
    top: np.ndarray  # The polygon of each pixel of its first row, or -1.
    bottom: np.ndarray


def polygon_batches(class_map: ClassMap) -> Iterator[Features]:
    """Pixels of a patch touch by their edges."""
    grid, driver = class_map.scene.grid, Driver(class_map.scene, [class_map.reader()])
    windows = grid.windows(max(_STRIP_PIXELS // grid.width // 64 * 64, 64), grid.width)
    above, codes_above = np.full(grid.width, -1), np.full(grid.width, MISSING)
    patches: dict[int, tuple[int, list]] = {}  # Of each that is still open: its code, and pieces with their areas.
    phase("Outlining patches")
    with class_map.scene.opened():
        strips = stream(partial(_outlined, driver, class_map.pixel_areas), windows)
        for done, strip in enumerate(strips, 1):
            first = max(patches, default=-1) + 1
            on_edge = np.setdiff1d(np.concatenate([strip.top, strip.bottom]), [-1])
            for at in on_edge.tolist():
                patches[first + at] = int(strip.codes[at]), [(strip.polygons[at], strip.areas[at])]
            meets = (above >= 0) & (np.append(strip.codes, MISSING)[strip.top] == codes_above)
            roots = _joined(patches, np.unique(np.column_stack([above, first + strip.top])[meets], axis=0))
            above = np.array([roots.get(first + at, first + at) if at >= 0 else -1 for at in strip.bottom.tolist()])
            codes_above = np.append(strip.codes, MISSING)[strip.bottom]
            still_open = set(above.tolist()) if done < len(windows) else set()
            ended = [patches.pop(number) for number in sorted(patches.keys() - still_open)]
            inner = np.delete(np.arange(len(strip.codes)), on_edge)
            polygons = np.array([*strip.polygons[inner], *(_whole(pieces) for _, pieces in ended)], object)
            codes = np.array([*strip.codes[inner], *(code for code, _ in ended)], int)
            areas = np.array([*strip.areas[inner], *(sum(area for _, area in pieces) for _, pieces in ended)])
            yield _features(class_map, polygons, codes, areas)


def _outlined(driver: Driver, pixel_areas: PixelAreas | None, window: Window) -> _Strip:
    codes = driver(window).codes
    assert codes is not None
    outlines = list(shapes(codes, codes != MISSING, transform=Affine.translation(0, window.row_off)))
    rings = [ring for outline, _ in outlines for ring in outline["coordinates"]]
    polygons = np.empty(0, object)
    if rings:
        points = np.array([point for ring in rings for point in ring])
        closed = shapely.linearrings(points, indices=np.arange(len(rings)).repeat([*map(len, rings)]))
        sizes = [len(outline["coordinates"]) for outline, _ in outlines]
        polygons = shapely.polygons(closed, indices=np.arange(len(outlines)).repeat(sizes))
    bounds, edges = shapely.bounds(polygons).reshape(-1, 4), []
    for row in (window.row_off, window.row_off + window.height - 1):
        reaching = np.flatnonzero((bounds[:, 1] <= row) & (bounds[:, 3] > row)).tolist()
        edges.append(burn([(outlines[at][0], at) for at in reaching], Window(0, row, window.width, 1))[0])
    weights = pixel_areas.of_window(window) if pixel_areas else np.ones(1)
    if weights.size == 1:
        areas = shapely.area(polygons) * weights.item()
    else:
        owners = burn([(outline, at) for at, (outline, _) in enumerate(outlines)], window) + 1
        areas = np.bincount(owners.ravel(), np.broadcast_to(weights, owners.shape).ravel(), len(outlines) + 1)[1:]
    return _Strip(polygons, np.array([code for _, code in outlines], int), areas, edges[0], edges[1])


def _joined(patches: dict[int, tuple[int, list]], pairs: np.ndarray) -> dict[int, int]:
    """Merge each pair of patches. Returns, for those that are gone, the one that took them in."""
    parents: dict[int, int] = {}

    def root(number: int) -> int:
        while number in parents:
            number = parents[number]
        return number

    for pair in pairs.tolist():
        one, other = sorted(map(root, pair), key=lambda number: (-len(patches[number][1]), number))
        if one != other:
            parents[other] = one
            patches[one][1].extend(patches.pop(other)[1])
    return {number: root(number) for number in parents}


def _whole(pieces: list) -> shapely.Geometry:
    polygons = [polygon for polygon, _ in pieces]
    return polygons[0] if len(polygons) == 1 else shapely.union_all(polygons)


def _features(class_map: ClassMap, polygons: np.ndarray, codes: np.ndarray, areas: np.ndarray) -> Features:
    grid, legend = class_map.scene.grid, class_map.cover.legend
    strata = np.where(codes < 0, len(legend.classes), codes)
    columns = {"class": np.array(class_map.names, object)[strata], "value": np.array(class_map.values)[strata]}
    if legend.classes.dtype.kind != "U" and legend.rejected is None:
        columns = {"class": columns["value"]}
    if class_map.pixel_areas:
        columns["hectares"] = areas
    else:
        columns["pixels"] = areas.astype(np.int64)
    return shapely.transform(polygons, lambda points: np.column_stack(grid.coordinates(*points.T))), columns
