"""Sums over the pixels of each polygon."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from rasterio.windows import Window

from classwise.core.blas import serial_blas
from classwise.core.progress import phase
from classwise.core.threads import distribute
from classwise.kernels.maps import sum_spans, tally_spans
from classwise.kernels.runtime import Strided
from classwise.methods.model import Model
from classwise.pipeline.classify import stages_of
from classwise.pipeline.driver import Driver
from classwise.pipeline.mapping import window_shape
from classwise.pipeline.observations import Observations
from classwise.raster.class_map import ClassMap
from classwise.raster.hectares import PixelAreas
from classwise.raster.scene import Scene
from classwise.raster.spans import Polygons

type Sums = tuple[np.ndarray, np.ndarray, Any]  # Some polygons, a row for each, and what else was seen.


def class_areas(class_map: ClassMap, zones: Polygons) -> np.ndarray:
    """Of each zone by class code, with rejected and then nodata pixels last: in hectares, or else in pixels."""
    width, driver = len(class_map.cover.pixels), Driver(class_map.scene, [class_map.reader()])
    task = partial(_areas_in, driver, zones, width, class_map.pixel_areas)
    return _summed(task, class_map.scene, zones.touched(class_map.windows), (zones.count, width))


class ParcelSums(NamedTuple):
    probabilities: np.ndarray  # (parcels, classes)
    pixels: np.ndarray  # That are usable.
    rejected: np.ndarray


def summed_probabilities(model: Model, scene: Scene, parcels: Polygons) -> tuple[ParcelSums, Observations]:
    shape, seen = window_shape(model, scene, with_probabilities=True), Observations()
    windows = parcels.touched(scene.grid.windows(*shape))
    model.rule.prepare(len(windows) * shape[0] * shape[1])
    pixels = sum(window.width * window.height for window in windows)
    task = partial(_probabilities_in, Driver(scene, stages_of(model, True), shape), parcels, pixels)
    with serial_blas():
        sums = _summed(task, scene, windows, (parcels.count, len(model.classes) + 2), seen.add)
    return ParcelSums(sums[:, :-2], *sums[:, -2:].T.astype(np.int64)), seen


def _summed(
    task: Callable[[Window], Sums],
    scene: Scene,
    windows: list[Window],
    shape: tuple[int, int],
    collect: Callable[[Any], None] | None = None,
) -> np.ndarray:
    phase("Summing over polygons")
    totals = np.zeros(shape)
    with scene.opened(), closing(distribute(task, windows)) as results:
        for owners, sums, seen in results:
            totals[owners] += sums
            if collect:
                collect(seen)
    return totals


def _areas_in(driver: Driver, zones: Polygons, width: int, areas: PixelAreas | None, window: Window) -> Sums:
    (owners, spans), block = zones.spans(window), driver(window)
    weights = np.broadcast_to(areas.of_window(window) if areas else 1.0, block.shape)
    sums = np.zeros((len(owners), width))
    tally_spans(spans, block.codes, Strided(weights), sums)
    return owners, sums, None


def _probabilities_in(driver: Driver, parcels: Polygons, pixels: int, window: Window) -> Sums:
    (owners, spans), block = parcels.spans(window), driver(window)
    assert block.probabilities is not None and block.codes is not None
    sums = np.zeros((len(owners), block.probabilities.shape[2] + 2))
    sum_spans(spans, np.ascontiguousarray(block.probabilities), np.ascontiguousarray(block.codes), sums)
    return owners, sums, Observations.of(pixels, block)
