"""A stack of bands on one grid, read a window at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from rasterio.windows import Window

from classwise.core.errors import DataError, listing
from classwise.core.records import record
from classwise.kernels.batch import NATIVE_DTYPES
from classwise.raster.bands import Band
from classwise.raster.fill import is_zero_border, probe_windows, without_fill
from classwise.raster.grid import Grid
from classwise.raster.mask import Mask
from classwise.raster.source import Raster, Source, bounded_cache
from classwise.recipe import Input
from classwise.recipe.stages.block import Block

_WINDOW_BYTES = 24 * 2**20
_REFLECTANCE_OFFSETS = (-0.1, -0.2, -1000, -2000)  # Sentinel-2's and Landsat's, in reflectance and in counts.


@record
class Scene:
    name: str
    bands: tuple[Band, ...]
    grid: Grid
    masks: tuple[Mask, ...] = ()
    files: tuple[str, ...] = ()  # Everything that is read, none of which an output may replace.
    hides_fill: bool = True
    doubts_offsets: bool = True  # Not where the user gave them.

    @property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(band.input for band in self.bands)

    @property
    def band_names(self) -> tuple[str, ...]:
        return tuple(band.name for band in self.bands)

    @cached_property
    def dtype(self) -> np.dtype:
        """The narrowest type that the kernels take and that holds every band exactly."""
        dtypes = [band.dtype for band in self.bands]
        fitting = [dtype for dtype in NATIVE_DTYPES if all(np.can_cast(other, dtype) for other in dtypes)]
        return min(fitting, key=lambda dtype: (dtype.itemsize, dtype.kind != "u"), default=np.dtype(np.float64))

    @cached_property
    def coding(self) -> np.ndarray:
        """Each band's scale, offset and nodata, as a Batch takes them."""
        return np.array(
            [[band.scale, band.offset, stored_nodata(band.nodata, band.dtype)] for band in self.bands], float
        )

    def window_shape(self, output_bytes: int = 0) -> tuple[int, int]:
        """Rows and columns of a window that holds whole blocks of the input, and whole tiles of an output."""
        rows, columns = min(self.bands, key=lambda band: round(band.grid.step / self.grid.step, 3)).block
        pixel_bytes = output_bytes + 8
        if columns >= self.grid.width and rows <= 512:
            pixel_bytes += len(self.bands) * self.dtype.itemsize
            rows, columns = 256, min(self.grid.width, max(_WINDOW_BYTES // (16 * 256 * pixel_bytes), 1) * 256)
        else:
            least = 512 if len(self.bands) * self.dtype.itemsize <= 64 else 256
            rows, columns = (-(-max(extent, least) // 256) * 256 for extent in (rows, columns))
        while rows % 32 == 0 and rows * columns * pixel_bytes > _WINDOW_BYTES:
            rows //= 2
        return rows, columns

    def windows(self, output_bytes: int = 0) -> list[Window]:
        return self.grid.windows(*self.window_shape(output_bytes))

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Close, on leaving, the handles that `read` opens."""
        resampled = any(source.offset != (0, 0) for source in self._sources.values())
        try:
            with bounded_cache(256 if resampled else 32):
                yield
        finally:
            for source in self._sources.values():
                source.close()
            for mask in self.masks:
                mask.close()

    def read(self, window: Window) -> Block:
        hidden = None
        for mask in self.masks:
            hidden = _either(hidden, mask.hidden(window))
        if hidden is not None and hidden.all():
            return Block(np.zeros((len(self.bands), window.height, window.width), self.dtype), self.coding, hidden)
        for raster, index in {(band.raster, band.mask_index) for band in self.bands if band.mask_index is not None}:
            valid = np.empty((1, window.height, window.width), np.uint8)
            self._sources[raster].read([index], window, valid)
            hidden = _either(hidden, valid[0] == 0)
        block = Block(self._values(window), self.coding, hidden)
        return without_fill(block, lambda: self._has_zero_border) if self.hides_fill else block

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

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_sources": self._sources}

    def _values(self, window: Window) -> np.ndarray:
        values, at = np.empty((len(self.bands), window.height, window.width), self.dtype), 0
        for (raster, _), run in groupby(self.bands, key=lambda band: (band.raster, band.dtype)):
            indexes = [band.index for band in run]
            self._sources[raster].read(indexes, window, values[at : at + len(indexes)])
            at += len(indexes)
        return values

    @cached_property
    def _has_zero_border(self) -> bool:
        shape = self.grid.height, self.grid.width
        return is_zero_border(*shape, [self._values(window) for window in probe_windows(*shape)])

    @cached_property
    def _sources(self) -> dict[Raster, Source]:
        grids = {band.raster: band.grid for band in self.bands}
        return {raster: Source(raster, own, self.grid) for raster, own in grids.items()}


def _either(hidden: np.ndarray | None, more: np.ndarray) -> np.ndarray:
    return more if hidden is None else hidden | more


def stored_nodata(nodata: float | None, dtype: Any) -> float:
    """Nodata is declared as a double, but a float32 band holds the nearest float32."""
    if nodata is None:
        return np.nan
    with np.errstate(over="ignore"):
        return float(np.float32(nodata)) if np.dtype(dtype) == np.float32 else float(nodata)
