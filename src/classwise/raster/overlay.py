"""Labels and masks, read onto the grid of a scene."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from rasterio.enums import MaskFlags
from rasterio.windows import Window

from classwise.core.errors import DataError
from classwise.raster.grid import Grid
from classwise.raster.opening import Raster
from classwise.raster.source import MASK_BAND, Source


class Overlay:
    """Bands of labels or of a mask, read onto a scene's grid by nearest neighbour."""

    def __init__(self, raster: Raster, grid: Grid, indexes: Sequence[int] = (1,), keeps_open: bool = True) -> None:
        with raster.opened() as dataset:
            own, self.dtype, self.nodata = Grid.of(dataset), dataset.dtypes[indexes[0] - 1], dataset.nodata
            self._is_masked = _has_alpha(dataset) or dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
        self._indexes = list(indexes)
        self._source = Source(
            raster, own.placed_like(grid, f"{raster.name} and the image"), grid, keeps_open=keeps_open
        )

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        values, absent = self.read_bands(window)
        return values[0], absent

    def read_bands(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The values, and where the file has none: outside it, under its own mask, or NaN."""
        values = np.zeros((len(self._indexes), window.height, window.width), self.dtype)
        outside = self._source.read(self._indexes, window, values)
        absent = np.isnan(values[0]) if outside is None else outside | np.isnan(values[0])
        if self._is_masked:
            self._source.read([MASK_BAND], window, valid := np.zeros((1, *absent.shape), np.uint8))
            absent |= valid[0] == 0
        return values, absent

    def close(self) -> None:
        self._source.close()


def require_one_band(raster: Raster, role: str) -> None:
    with raster.opened() as dataset:
        if dataset.count != 1 + _has_alpha(dataset):
            raise DataError(f"{raster.name} has {dataset.count} bands, but {role} has one")


def _has_alpha(dataset: Any) -> bool:
    return dataset.count == 2 and dataset.colorinterp[1].name == "alpha"
