"""Small pictures of a scene and of its maps, for figures."""

from collections.abc import Callable, Sequence

import numpy as np
from rasterio.windows import Window

from classwise.core.threads import run_all
from classwise.methods.model import Model
from classwise.pipeline.classify import Classify
from classwise.pipeline.driver import Driver
from classwise.raster.grid import Grid
from classwise.raster.scene import Scene
from classwise.raster.source import Raster, bounded_cache
from classwise.recipe.inputs import Catalogue, Input
from classwise.recipe.stages.block import Block, Stage

_SIDE = 900


def _step(grid: Grid) -> int:
    return -(-max(grid.width, grid.height) // _SIDE)


def _thinned(
    scene: Scene, stages: Sequence[Stage], channels: int, value_of: Callable[[Block], np.ndarray]
) -> np.ndarray:
    """A picture of value_of(block) for every few pixels."""
    step, driver = _step(scene.grid), Driver(scene, stages)
    picture = np.full((-(-scene.grid.height // step), -(-scene.grid.width // step), channels), np.nan)

    def fill(window: Window) -> None:
        block = driver(window)[-window.row_off % step :: step, -window.col_off % step :: step]
        part = picture[-(-window.row_off // step) :, -(-window.col_off // step) :][: block.shape[0], : block.shape[1]]
        if part.size:
            part[:] = value_of(block).reshape(part.shape)

    with scene.opened():
        run_all(fill, scene.windows())
    return picture


def confidence_picture(scene: Scene, model: Model) -> np.ndarray:
    def confidence(block: Block) -> np.ndarray:
        probabilities = Classify(model, with_probabilities=True)(block).probabilities
        assert probabilities is not None
        return probabilities.max(axis=2)

    return _thinned(scene, model.recipe.feature_stages, 1, confidence)[:, :, 0]


def scene_picture(scene: Scene) -> tuple[np.ndarray, str]:
    """A stretched RGBA composite, transparent where there is no data, and the names of its bands."""
    shown = _composite(scene)
    picture = _thinned(scene, (), 3, lambda block: np.dstack([block.band(at) for at in shown]))
    valid = np.isfinite(picture).all(axis=2)
    low, high = np.percentile(picture[valid], [1, 99], axis=0) if valid.any() else (0, 1)
    stretched = np.clip(np.nan_to_num(picture - low) / np.where(high > low, high - low, 1), 0, 1) ** 0.8
    return np.dstack([stretched, valid]), ", ".join(scene.band_names[at].split(" (")[0] for at in shown)


def _composite(scene: Scene) -> list[int]:
    """True colour where roles, names or tags say which bands those are, else three from across the spectrum."""
    count, bands = len(scene.bands), Catalogue(scene.inputs)
    choices = [(("red", "green", "blue"), bands)]
    if bands.find(Input("B8A")) is not None:  # Sentinel-2.
        choices.append((("B4", "B3", "B2"), bands))
    choices.append((("red", "green", "blue"), Catalogue([Input(band.colour) for band in scene.bands])))
    for names, catalogue in choices:
        found = [at for name in names if (at := catalogue.find(Input.called(name))) is not None]
        if len(found) == 3:
            return found
    if count > 20:
        return [int(count * share) for share in (0.6, 0.25, 0.12)]
    return [4, 3, 2] if count > 4 else [min(at, count - 1) for at in (2, 1, 0)]


def band_picture(raster: Raster) -> np.ndarray:
    """The first band of a raster, thinned like `scene_picture`."""
    with bounded_cache(32), raster.opened() as dataset:
        step = _step(Grid.of(dataset))
        if dataset.driver == "memory":
            return np.asarray(dataset.bands[0][::step, ::step])
        return dataset.read(1, out_shape=(-(-dataset.height // step), -(-dataset.width // step)))
