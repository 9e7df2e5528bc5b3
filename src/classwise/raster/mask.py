"""Which pixels to leave out: those beyond some polygons, or those that rasters flag."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from rasterio.windows import Window

from classwise.core.errors import DataError
from classwise.raster.geometry import burn, simple_parts, window_box
from classwise.raster.grid import Grid
from classwise.raster.opening import Raster
from classwise.raster.overlay import Overlay
from classwise.raster.quality import ABSENT, CLEAR, CLOUD, Scheme
from classwise.raster.vectors import VectorLayer


class Mask(Protocol):
    def read(self, window: Window) -> np.ndarray:
        """CLEAR, CLOUD or ABSENT for each pixel."""

    def close(self) -> None: ...


class Flags(NamedTuple):
    """A band that says which pixels to leave out."""

    raster: Raster
    band: int
    scheme: Scheme


class RasterMask:
    """Leaves out what any of its tiles flags, and what none covers."""

    def __init__(self, tiles: Sequence[Flags], grid: Grid, keeps_open: bool = True) -> None:
        self.tiles = [(tile, self._overlay(tile, grid, keeps_open)) for tile in tiles]

    def read(self, window: Window) -> np.ndarray:
        states = None
        for tile, overlay in self.tiles:
            planes, absent = overlay.read_bands(window)
            for flag in tile.scheme.absent:
                absent |= flag.is_raised(planes[flag.band])
            clouds = np.zeros(absent.shape, bool)
            for flag in tile.scheme.clouds:
                clouds |= flag.is_raised(planes[flag.band])
            own = np.maximum(absent.view(np.uint8) * np.uint8(ABSENT), clouds.view(np.uint8) * np.uint8(CLOUD))
            states = own if states is None else np.where((states == ABSENT) | (own == CLOUD), own, states)
        assert states is not None
        return states

    def close(self) -> None:
        for _, overlay in self.tiles:
            overlay.close()

    @staticmethod
    def _overlay(tile: Flags, grid: Grid, keeps_open: bool) -> Overlay:
        with tile.raster.opened() as dataset:
            if dataset.count < tile.band - 1 + tile.scheme.bands:
                raise DataError(
                    f"{tile.raster.name} is named like a {tile.scheme.name} file, but has too few bands; "
                    "give it as --mask, and say with --mask-values what to leave out"
                )
        return Overlay(tile.raster, grid, range(tile.band, tile.band + tile.scheme.bands), keeps_open)


class PolygonMask:
    def __init__(self, layer: VectorLayer) -> None:
        import shapely

        self.tree: Any = shapely.STRtree(simple_parts(layer.shapes)[0])

    def read(self, window: Window) -> np.ndarray:
        import shapely

        box = window_box(window)
        near = shapely.clip_by_rect(self.tree.geometries[self.tree.query(box)], *box.bounds)
        painted = burn([(shape, 1) for shape in near if not shape.is_empty], window)
        return np.where(painted < 0, np.uint8(ABSENT), np.uint8(CLEAR))

    def close(self) -> None:
        pass
