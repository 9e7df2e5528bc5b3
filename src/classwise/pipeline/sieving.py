"""Sieves a whole layer of class codes, by way of temporary files."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import rasterio
from rasterio.features import sieve
from rasterio.windows import Window

from classwise.core.progress import phase
from classwise.core.threads import interruptibly
from classwise.kernels.batch import REJECTED
from classwise.raster.grid import Grid
from classwise.raster.writer import Draft


def sieved(
    tiles: Iterable[tuple[Window, np.ndarray]], grid: Grid, pixels: int, classes: int
) -> Callable[[Window], np.ndarray]:
    """Returns a function that reads the result, which takes a byte or two a pixel. Negative codes do not change."""
    dtype = "uint8" if classes < 255 else "uint16"
    profile = {"driver": "GTiff", "width": grid.width, "height": grid.height, "count": 1, "tiled": True}
    with tempfile.TemporaryDirectory(prefix="classwise-", ignore_cleanup_errors=True) as folder:
        paths = Path(folder, "codes.tif"), Path(folder, "mask.tif")
        codes, mask = (
            Draft(paths[0], paths[0], dtype=dtype, **profile),
            Draft(paths[1], paths[1], dtype="uint8", **profile),
        )
        with codes.dataset, mask.dataset:
            for window, values in tiles:
                codes.write((values - REJECTED).astype(dtype), window)
                mask.write((values >= 0).view(np.uint8), window)
            codes.finish()
            mask.finish()
        phase("Sieving")
        with rasterio.open(paths[0]) as layer, rasterio.open(paths[1]) as valid:
            size = max(min(pixels, grid.width * grid.height - 1), 1)
            result = interruptibly(lambda: sieve(rasterio.band(layer, 1), size, mask=rasterio.band(valid, 1)))
    return lambda window: result[window.toslices()].astype(np.int32) + REJECTED
