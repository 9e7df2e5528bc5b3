"""A stack of bands on one grid, read a window at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from rasterio.windows import Window

from classwise.core.errors import DataError, OptionError, counted, listing, note
from classwise.core.names import band_order, chosen_column, find_name
from classwise.core.outputs import Paths, as_paths
from classwise.kernels.batch import NATIVE_DTYPES
from classwise.raster.bands import Band, bands_of
from classwise.raster.grid import Grid, common_grid
from classwise.raster.mask import Mask, open_mask
from classwise.raster.products import product_bands
from classwise.raster.source import Source, bounded_cache, files_of
from classwise.reading import Reading

_WINDOW_BYTES = 24 * 2**20


class Tile(NamedTuple):
    values: np.ndarray  # (bands, rows, columns), as stored.
    hidden: np.ndarray | None  # Pixels that a mask leaves out.

    @property
    def pixels(self) -> np.ndarray:
        return self.values.reshape(len(self.values), -1).T


@dataclass(frozen=True, eq=False)
class Scene:
    name: str
    bands: tuple[Band, ...]
    grid: Grid
    mask: Mask | None
    files: tuple[str, ...]  # Everything that is read, none of which an output may replace.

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
        return np.array([[band.scale, band.offset, _stored_nodata(band)] for band in self.bands], np.float64)

    @property
    def is_scaled(self) -> bool:
        return bool((self.coding[:, :2] != [1, 0]).any())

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
            if self.mask:
                self.mask.close()

    def read(self, window: Window) -> Tile:
        values = np.empty((len(self.bands), window.height, window.width), self.dtype)
        hidden = self.mask.hidden(window) if self.mask else None
        if hidden is not None and hidden.all():
            values[:] = 0
            return Tile(values, hidden)
        at = 0
        for (path, _), run in groupby(self.bands, key=lambda band: (band.path, band.dtype)):
            indexes = [band.index for band in run]
            self._sources[path].read(indexes, window, values[at : at + len(indexes)])
            at += len(indexes)
        for path, index in {(band.path, band.mask_index) for band in self.bands if band.mask_index is not None}:
            valid = np.empty((1, window.height, window.width), np.uint8)
            self._sources[path].read([index], window, valid)
            hidden = valid[0] == 0 if hidden is None else hidden | (valid[0] == 0)
        return Tile(values, hidden)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_sources": self._sources}

    @cached_property
    def _sources(self) -> dict[str, Source]:
        return {
            path: Source(path, own, self.grid) for path, own in {band.path: band.grid for band in self.bands}.items()
        }


def open_scene(paths: Paths, reading: Reading, wanted: Sequence[str] | int | None = None) -> Scene:
    """Stack the files' bands in the order given. `wanted` is a model's feature names, or else its feature count."""
    paths = as_paths(paths)
    name = paths[0] if len(paths) == 1 else f"{paths[0]} and {counted(len(paths) - 1, 'more file')}"
    found = [product_bands(path) or bands_of(path) for path in paths]
    bands = [band for part, _ in found for band in part]
    bands = [replace(band, name=band.name or f"band_{at + 1}") for at, band in enumerate(bands)]
    if reading.bands:
        names = [band.name for band in bands]
        bands = [bands[chosen_column(names, str(choice), name, "--bands", "band")] for choice in reading.bands]
    else:
        asked = [] if isinstance(wanted, int | None) else wanted
        bands = [band for band in bands if not band.optional or find_name(band.name, asked) is not None]
    bands = _overridden(bands, reading)
    if wanted is not None:
        bands = [bands[at] for at in band_order([band.name for band in bands], wanted, name, reading.by_position)]

    placed = next((band for band in bands if not band.grid.transform.is_identity), bands[0])
    bands = [replace(band, grid=band.grid.placed_like(placed.grid, f"{band.path} and {placed.path}")) for band in bands]
    grids = {band.path: band.grid for band in bands}
    grid = common_grid(list(grids.values()), list(grids))
    if moved := [band.name for band in bands if band.grid.offset_in(grid) is None]:
        note(
            f"{listing(moved)}: resampled by nearest neighbour to the finest grid, over the area that all bands cover "
            f"({grid.width:,} x {grid.height:,} pixels of {grid.step:.6g})"
        )
    files = [*paths, *(file for _, part in found for file in part), *(files_of(reading.mask) if reading.mask else ())]
    return Scene(name, tuple(bands), grid, open_mask(reading, grid), tuple(map(str, files)))


def _overridden(bands: list[Band], reading: Reading) -> list[Band]:
    given: dict[str, Any] = {"nodata": reading.nodata, "scale": reading.band_scale, "offset": reading.band_offset}
    for key, values in given.items():
        if values is None:
            continue
        if np.size(values) not in (1, len(bands)):
            raise OptionError(f"--band-{key} takes one number, or one for each of the {len(bands)} bands")
        spread = np.broadcast_to(values, len(bands)).tolist()
        bands = [replace(band, **{key: value}) for band, value in zip(bands, spread, strict=True)]
    for band in bands:
        if not (np.isfinite([band.scale, band.offset]).all() and band.scale):
            raise DataError(
                f"{band.path}: band {band.index} has scale {band.scale} and offset {band.offset}; set --band-scale"
            )
    return bands


def _stored_nodata(band: Band) -> float:
    """Nodata is declared as a double, but a float32 band holds the nearest float32."""
    if band.nodata is None:
        return np.nan
    with np.errstate(over="ignore"):
        return float(np.float32(band.nodata)) if band.dtype == "float32" else band.nodata
