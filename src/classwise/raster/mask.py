"""The user's mask: polygons to keep, or a raster that says which pixels to leave out."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from rasterio.windows import Window

from classwise.errors import OptionError
from classwise.outputs import PathLike
from classwise.raster.features import burn, read_features, simple_parts, window_box
from classwise.raster.grid import Grid
from classwise.raster.source import Source, is_raster, open_raster
from classwise.reading import Reading


class Mask(Protocol):
    def hidden(self, window: Window) -> np.ndarray: ...

    def close(self) -> None: ...


def open_mask(reading: Reading, grid: Grid) -> Mask | None:
    if reading.mask is not None and is_raster(reading.mask):
        return _RasterMask(reading.mask, reading.mask_values, grid)
    if reading.mask_values:
        raise OptionError("--mask-values needs a raster as --mask")
    return None if reading.mask is None else _PolygonMask(reading.mask, grid)


class _RasterMask:
    """Hides the listed values or, without a list, zeros; and always its own nodata and what it does not cover."""

    def __init__(self, path: PathLike, values: Sequence[float] | None, grid: Grid) -> None:
        with open_raster(path) as dataset:
            self.dtype, self.source = dataset.dtypes[0], Source(path, Grid.of(dataset), grid)
            self.values = [*(values or [0]), *([] if dataset.nodata is None else [dataset.nodata])]

    def hidden(self, window: Window) -> np.ndarray:
        band, outside = self.source.band(window, self.dtype)
        hidden = np.isnan(band) if outside is None else outside | np.isnan(band)
        for value in self.values:
            hidden |= band == value
        return hidden

    def close(self) -> None:
        self.source.close()


class _PolygonMask:
    def __init__(self, path: PathLike, grid: Grid) -> None:
        import shapely

        self.tree: Any = shapely.STRtree(simple_parts(read_features(path, None, grid).shapes)[0])

    def hidden(self, window: Window) -> np.ndarray:
        import shapely

        box = window_box(window)
        near = shapely.clip_by_rect(self.tree.geometries[self.tree.query(box)], *box.bounds)
        return burn([(shape, 1) for shape in near if not shape.is_empty], window) < 0

    def close(self) -> None:
        pass
