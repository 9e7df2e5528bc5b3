"""A seeded sample of a scene's usable pixels."""

from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from classwise.core.errors import DataError
from classwise.core.progress import phase
from classwise.core.threads import run_all
from classwise.pipeline.driver import Driver
from classwise.raster.scene import Scene
from classwise.recipe import Recipe
from classwise.samples.labels import rows_by_class

_MOST_VALUES = 2**23


class Scattered(NamedTuple):
    features: np.ndarray
    rows: np.ndarray
    columns: np.ndarray


def scattered_pixels(scene: Scene, recipe: Recipe, count: int, seed: int) -> Scattered:
    """Those of so many places that are usable, in reading order."""
    grid, (height, width) = scene.grid, scene.window_shape(6 * recipe.n_features)
    count = min(count, grid.width * grid.height, _MOST_VALUES // recipe.n_features)
    places = np.sort(np.random.default_rng(seed).choice(grid.width * grid.height, count, replace=False))
    rows, columns = np.divmod(places, grid.width)
    windows, driver = grid.windows(height, width), Driver(scene, recipe.feature_stages, (height, width))
    members = rows_by_class(rows // height * -(-grid.width // width) + columns // width, len(windows))
    features = np.empty((count, recipe.n_features))

    def read(item: tuple[Window, np.ndarray]) -> None:
        window, own = item
        block, place = driver(window), (rows[own] - window.row_off, columns[own] - window.col_off)
        features[own] = block.decoded_at(*place)
        if block.hidden is not None:
            features[own[block.hidden[place]]] = np.nan

    phase("Sampling pixels")
    with scene.opened():
        run_all(read, [item for item in zip(windows, members, strict=True) if len(item[1])])
    usable = np.isfinite(features).all(axis=1)
    if not usable.any():
        raise DataError(f"nearly every pixel of {scene.name} is nodata or masked; with a small mask, pass --crop")
    return Scattered(features[usable], rows[usable], columns[usable])
