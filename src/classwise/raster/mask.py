"""The user's mask: polygons to keep, or a raster that says which pixels to leave out."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from rasterio.windows import Window

from classwise.core.errors import OptionError
from classwise.core.outputs import PathLike
from classwise.raster.features import burn, read_features, simple_parts, window_box
from classwise.raster.grid import Grid
from classwise.raster.source import Overlay, is_raster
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
    """Hides what it does not cover, and the listed values or, without a list, its zeros and its nodata."""

    def __init__(self, path: PathLike, values: Sequence[float] | None, grid: Grid) -> None:
        self.overlay = Overlay(path, grid, "a mask")
        self.values = values or [0, self.overlay.nodata or 0]

    def hidden(self, window: Window) -> np.ndarray:
        band, hidden = self.overlay.read(window)
        for value in self.values:
            hidden |= band == value
        return hidden

    def close(self) -> None:
        self.overlay.close()


class _PolygonMask:
    def __init__(self, path: PathLike, grid: Grid) -> None:
        import shapely

        self.tree: Any = shapely.STRtree(
            simple_parts(read_features(path, None, grid, "export the one to use as the mask").shapes)[0]
        )

    def hidden(self, window: Window) -> np.ndarray:
        import shapely

        box = window_box(window)
        near = shapely.clip_by_rect(self.tree.geometries[self.tree.query(box)], *box.bounds)
        return burn([(shape, 1) for shape in near if not shape.is_empty], window) < 0

    def close(self) -> None:
        pass
