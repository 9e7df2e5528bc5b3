"""A model's inputs on one grid, read a window at a time."""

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
        pixel_bytes, read_bytes, room = output_bytes + 8, self.reader.pixel_bytes, _WINDOW_BYTES
        is_striped = columns >= self.grid.width and rows <= 512
        if self.preparation:
            read_bytes, room = read_bytes + len(self.inputs) * self.dtype.itemsize, _SERIES_BYTES
        if is_striped or self.preparation:
            pixel_bytes += read_bytes
        if is_striped:
            rows, columns = 256, min(self.grid.width, max(room // (16 * 256 * pixel_bytes), 1) * 256)
        else:
            least = 512 if read_bytes <= 64 else 256
            rows, columns = (-(-max(extent, least) // 256) * 256 for extent in (rows, columns))
        while rows % 32 == 0 and rows * columns * pixel_bytes > (_WINDOW_BYTES if is_striped else room):
            rows //= 2
        return rows, columns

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
