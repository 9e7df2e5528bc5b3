"""The user's mask: polygons to keep, or a raster that says which pixels to leave out."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from rasterio.windows import Window

from classwise.raster.grid import Grid
from classwise.raster.source import Overlay, Raster
from classwise.raster.vectors import VectorLayer, burn, simple_parts, window_box


class Mask(Protocol):
    def hidden(self, window: Window) -> np.ndarray: ...

    def close(self) -> None: ...


class RasterMask:
    """Hides what it does not cover, and the listed values or, without a list, its zeros and its nodata."""

    def __init__(self, raster: Raster, values: Sequence[float] | None, grid: Grid) -> None:
        self.overlay = Overlay(raster, grid, "a mask")
        self.values = values or [0, self.overlay.nodata or 0]

    def hidden(self, window: Window) -> np.ndarray:
        band, hidden = self.overlay.read(window)
        for value in self.values:
            hidden |= band == value
        return hidden

    def close(self) -> None:
        self.overlay.close()


class PolygonMask:
    def __init__(self, layer: VectorLayer) -> None:
        import shapely

        self.tree: Any = shapely.STRtree(simple_parts(layer.shapes)[0])

    def hidden(self, window: Window) -> np.ndarray:
        import shapely

        box = window_box(window)
        near = shapely.clip_by_rect(self.tree.geometries[self.tree.query(box)], *box.bounds)
        return burn([(shape, 1) for shape in near if not shape.is_empty], window) < 0

    def close(self) -> None:
        pass
