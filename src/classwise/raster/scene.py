"""A model's inputs on one grid, read a window at a time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np
from rasterio.windows import Window

from classwise.core.errors import DataError, listing
from classwise.core.records import record
from classwise.raster.bands import Band
from classwise.raster.grid import Grid
from classwise.raster.opening import bounded_cache
from classwise.raster.stack import Mosaic, Stack
from classwise.recipe import Input
from classwise.recipe.stages.block import Block
from classwise.recipe.stages.preparation import Preparation
from classwise.recipe.timeline import Timeline

_TILE, _FEWEST_ROWS = 256, 16  # Of an output.
_CODE_BYTES = 8
_ENOUGH_WINDOWS = 32
_WINDOW_BYTES = 24 * 2**20
_SERIES_BYTES = 96 * 2**20  # A smaller window would decode each block of each date many times.
_REFLECTANCE_OFFSETS = (-0.1, -0.2, -1000, -2000)  # Sentinel-2's and Landsat's, in reflectance and in counts.


@record
class Scene:
    name: str
    inputs: tuple[Input, ...]
    bands: tuple[Band, ...]  # For each input, the first that it is made from.
    grid: Grid
    reader: Stack | Mosaic
    preparation: Preparation | None = None
    timeline: Timeline | None = None
    files: tuple[str, ...] = ()  # Everything that is read, none of which an output may replace.
    doubts_offsets: bool = True  # Not where the user gave them.
    summary: str = ""  # What the inputs were taken for, as in "68 dates of 1 band".

    @property
    def band_names(self) -> tuple[str, ...]:
        return tuple(item.name for item in self.inputs)

    @property
    def dtype(self) -> np.dtype:
        return self.reader.dtype

    @cached_property
    def coding(self) -> np.ndarray:
        """Each input's scale, offset and nodata, as a Batch takes them."""
        return self.preparation.coding(self.reader.coding) if self.preparation else self.reader.coding

    def window_shape(self, output_bytes: int = 0) -> tuple[int, int]:
        """Rows and columns of a window that holds whole blocks of the input, and whole tiles of an output."""
        rows, columns = min(self.bands, key=lambda band: round(band.grid.step / self.grid.step, 3)).block
        work_bytes, read_bytes = output_bytes + _CODE_BYTES, self.reader.pixel_bytes
        if self.preparation:
            read_bytes += len(self.inputs) * self.dtype.itemsize
        if columns >= self.grid.width and rows <= 2 * _TILE:  # It is stored in strips.
            pixel_bytes, room = work_bytes + read_bytes, _WINDOW_BYTES
            tiles = (_SERIES_BYTES if self.preparation else room) // (_FEWEST_ROWS * _TILE * pixel_bytes)
            rows, columns = _TILE, min(self.grid.width, max(tiles, 1) * _TILE)
        else:
            pixel_bytes, room = (
                (work_bytes + read_bytes, _SERIES_BYTES) if self.preparation else (work_bytes, _WINDOW_BYTES)
            )
            least = 2 * _TILE if read_bytes <= 64 else _TILE
            rows, columns = (math.ceil(max(extent, least) / _TILE) * _TILE for extent in (rows, columns))
            while self._is_worth_widening(rows * columns, work_bytes + read_bytes):
                columns *= 2
        while rows % (2 * _FEWEST_ROWS) == 0 and rows * columns * pixel_bytes > room:
            rows //= 2
        return rows, columns

    def _is_worth_widening(self, pixels: int, pixel_bytes: int) -> bool:
        """Each window has a cost of its own, which shows where pixels are light and windows many."""
        is_one_of_many = self.grid.width * self.grid.height > 2 * _ENOUGH_WINDOWS * pixels
        return is_one_of_many and 2 * pixels * pixel_bytes <= _WINDOW_BYTES / 2

    def windows(self, output_bytes: int = 0) -> list[Window]:
        return self.grid.windows(*self.window_shape(output_bytes))

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Close, on leaving, the handles that `read` opens."""
        is_resampled = any(grid != self.grid for grid in {band.grid for band in self.bands})
        try:
            with bounded_cache(256 if is_resampled else 32):
                yield
        finally:
            self.reader.close()

    def read(self, window: Window) -> Block:
        block = self.reader.read(window)
        return self.preparation(block) if self.preparation else block

    def check_offsets(self, values: np.ndarray) -> None:
        """Refuse an offset that leaves most of a band's reflectances clearly negative. `values` are some pixels."""
        offsets = self.coding[:, 1]
        is_doubted = np.isclose(offsets[:, None], _REFLECTANCE_OFFSETS).any(axis=1) & self.doubts_offsets
        if is_doubted.any() and len(values):
            is_turned = is_doubted & (np.median(values[:, : len(offsets)], axis=0) < 0.1 * offsets)
            if is_turned.any():
                raise DataError(
                    f"{self.name}: the declared offset turns most values of "
                    f"{listing(np.array(self.band_names)[is_turned])} negative; pass --band-offset=0 if it was "
                    f"already applied, or --band-offset={offsets[is_turned][0]:g} if it is right"
                )
