"""Bands that are read together onto a grid: side by side as they are stored, or laid over each other as floats."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from rasterio.windows import Window

from classwise.core.threads import thread_count
from classwise.kernels.batch import NATIVE_DTYPES
from classwise.raster.bands import Band
from classwise.raster.fill import is_zero_border, probe_windows, without_fill
from classwise.raster.grid import Grid
from classwise.raster.mask import Mask
from classwise.raster.quality import CLOUD
from classwise.raster.source import Source
from classwise.recipe.stages.block import Block

_MOST_OPEN_FILES = 200  # A process may have as few as 256.

type States = dict[Mask, np.ndarray]  # What the masks that have been read say of one window.


def may_stay_open(bands: Sequence[Band]) -> bool:
    """Whether their files, and a mask for each input, are few enough."""
    files = len({band.raster for band in bands}) + len({band.origin for band in bands})
    return files * thread_count() <= _MOST_OPEN_FILES


def coding_of(bands: Sequence[Band]) -> np.ndarray:
    """Each band's scale, offset and nodata, as a Batch takes them."""
    return np.array([[band.scale, band.offset, stored_nodata(band.nodata, band.dtype)] for band in bands], float)


def stored_nodata(nodata: float | None, dtype: Any) -> float:
    """Nodata is declared as a double, but a float32 band holds the nearest float32."""
    if nodata is None:
        return np.nan
    with np.errstate(over="ignore"):
        return float(np.float32(nodata)) if np.dtype(dtype) == np.float32 else float(nodata)


class Stack:
    """A pixel that the mask of any band leaves out, or that any file lacks, is hidden."""

    def __init__(
        self, bands: Sequence[Band], grid: Grid, masks: Sequence[Mask], hides_fill: bool, keeps_open: bool = True
    ) -> None:
        self.bands, self.grid, self.hides_fill, self.coding = bands, grid, hides_fill, coding_of(bands)
        self.masks = list(dict.fromkeys([*masks, *(mask for band in bands for mask in band.masks)]))
        # The narrowest type that the kernels take and that holds every band exactly.
        fitting = [dtype for dtype in NATIVE_DTYPES if all(np.can_cast(band.dtype, dtype) for band in bands)]
        self.dtype = min(fitting, key=lambda dtype: (dtype.itemsize, dtype.kind != "u"), default=np.dtype(np.float64))
        self._sources = {
            key: Source(band.raster, band.grid, grid, band.resampling, _left_out(band), keeps_open)
            for key, band in {_file_of(band): band for band in bands}.items()
        }

    @property
    def pixel_bytes(self) -> int:
        return len(self.bands) * self.dtype.itemsize

    def close(self) -> None:
        for source in self._sources.values():
            source.close()
        for mask in self.masks:
            mask.close()

    def read(self, window: Window, states: States | None = None) -> Block:
        state = _combined(self.masks, window, {} if states is None else states)
        hidden, clouds = (None, None) if state is None else (state != 0, state == CLOUD)
        if hidden is not None and hidden.all():
            values = np.zeros((len(self.bands), window.height, window.width), self.dtype)
            return Block(values, self.coding, hidden, clouds=clouds)
        for key, index in {(_file_of(band), band.mask_index) for band in self.bands if band.mask_index is not None}:
            valid = np.empty((1, window.height, window.width), np.uint8)
            self._sources[key].read([index], window, valid)
            hidden = _either(hidden, valid[0] == 0)
        values, outside = self._values(window)
        block = Block(values, self.coding, _either(hidden, outside), clouds=clouds)
        return without_fill(block, lambda: self._has_zero_border) if self.hides_fill else block

    def _values(self, window: Window) -> tuple[np.ndarray, np.ndarray | None]:
        values, outside, at = np.empty((len(self.bands), window.height, window.width), self.dtype), None, 0
        for (key, _), run in groupby(self.bands, key=lambda band: (_file_of(band), band.dtype)):
            indexes = [band.index for band in run]
            outside = _either(outside, self._sources[key].read(indexes, window, values[at : at + len(indexes)]))
            at += len(indexes)
        return values, outside

    @cached_property
    def _has_zero_border(self) -> bool:
        """On the file's own grid, since the scene's may hold only a part of it."""
        own = Stack([replace(band, resampling="nearest") for band in self.bands], self.bands[0].grid, (), False)
        shape = own.grid.height, own.grid.width
        try:
            return is_zero_border(*shape, [own._values(window)[0] for window in probe_windows(*shape)])
        finally:
            for source in own._sources.values():
                source.close()


class Mosaic:
    """Each plane has, from the first of its bands that is usable there, a value in the units of `coding`; or NaN."""

    def __init__(
        self, planes: Sequence[Sequence[Band]], coding: np.ndarray, grid: Grid, masks: Sequence[Mask], hides_fill: bool
    ) -> None:
        self.coding, self.masks = coding, masks
        granules: dict[Any, list[tuple[int, Band]]] = {}
        for at, plane in enumerate(planes):
            for band in plane:
                granules.setdefault((band.origin, band.date), []).append((at, band))
        bands = [band for plane in planes for band in plane]
        keeps_open = may_stay_open(bands)
        self.dtype = np.result_type(np.float32, *{band.dtype for band in bands})
        self.pixel_bytes = len(planes) * self.dtype.itemsize
        self._parts = []
        for _, members in sorted(granules.items(), key=lambda item: item[0][0]):
            stack = Stack([band for _, band in members], grid, (), hides_fill, keeps_open)
            self._parts.append(([at for at, _ in members], stack, stack.bands[0].grid.bounds_in(grid)))

    def close(self) -> None:
        for _, stack, _ in self._parts:
            stack.close()
        for mask in self.masks:
            mask.close()

    def read(self, window: Window) -> Block:
        states: States = {}
        shape, state = (window.height, window.width), _combined(self.masks, window, states)
        values = np.full((len(self.coding), *shape), np.nan, self.dtype)
        hidden, clouds = (None, None) if state is None else (state != 0, state == CLOUD)
        if hidden is not None and hidden.all():
            return Block(values, self.coding, hidden, clouds=clouds)
        (top, bottom), (left, right) = window.toranges()
        fill = None
        for planes, stack, bounds in self._parts:
            if bounds[0] < right + 1 and bounds[2] > left - 1 and bounds[1] < bottom + 1 and bounds[3] > top - 1:
                block = stack.read(window, states)
                clouds = _either(clouds, block.clouds)
                if block.fill is not None:
                    fill = block.fill if fill is None else np.fmin(fill, block.fill)
                for position, plane in enumerate(planes):
                    block.lay_into(position, values[plane], self.coding[plane])
        return Block(values, self.coding, hidden, fill, clouds)


def _file_of(band: Band) -> tuple[Any, ...]:
    return band.raster, band.resampling, str(_left_out(band))  # As text, since NaN equals nothing.


def _left_out(band: Band) -> float | None:
    return None if band.resampling == "nearest" else band.nodata


def _combined(masks: Sequence[Mask], window: Window, states: States) -> np.ndarray | None:
    combined = None
    for mask in masks:
        if mask not in states:
            states[mask] = mask.read(window)
        combined = states[mask] if combined is None else np.maximum(combined, states[mask])
    return combined


def _either(hidden: np.ndarray | None, more: np.ndarray | None) -> np.ndarray | None:
    if hidden is None or more is None:
        return more if hidden is None else hidden
    return hidden | more
