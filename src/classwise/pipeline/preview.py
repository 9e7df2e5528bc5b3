"""Pictures of a scene and of its maps, from every few of their pixels."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from rasterio.windows import Window

from classwise.core.blas import serial_blas
from classwise.core.threads import run_all
from classwise.methods.model import Model
from classwise.pipeline.classify import Classify, stages_of
from classwise.pipeline.driver import Driver
from classwise.raster.areas import Areas
from classwise.raster.class_map import ClassAreas
from classwise.raster.colours import rgb
from classwise.raster.grid import Grid
from classwise.raster.opening import bounded_cache
from classwise.raster.overlay import Overlay
from classwise.raster.scene import Scene
from classwise.recipe.inputs import Catalogue, Input
from classwise.recipe.stages.block import Block, Stage
from classwise.recipe.stages.layers import LAYERS

SIDE = 900
_TRUE_COLOUR = {"red": 660, "green": 560, "blue": 480}


def step_for(grid: Grid, side: int) -> int:
    return -(-max(grid.width, grid.height) // side)


def _thinned(
    grid: Grid,
    windows: Sequence[Window],
    step: int,
    blank: np.ndarray,
    read: Callable[[Window, tuple[slice, slice]], np.ndarray],
) -> np.ndarray:
    """read(window, part) gives some of a window's pixels. Those of no window are `blank`."""
    picture = np.full((-(-grid.height // step), -(-grid.width // step), *blank.shape), blank)

    def fill(window: Window) -> None:
        part = np.s_[-window.row_off % step :: step, -window.col_off % step :: step]
        if part[0].start < window.height and part[1].start < window.width:
            values = read(window, part)
            top, left = math.ceil(window.row_off / step), math.ceil(window.col_off / step)
            picture[top : top + len(values), left : left + values.shape[1]] = values

    run_all(fill, windows)
    return picture


def _of_scene(
    scene: Scene, stages: Sequence[Stage], side: int, channels: int, value_of: Callable[[Block], np.ndarray]
) -> np.ndarray:
    shape = scene.window_shape(64 * len(stages))
    driver, blank = Driver(scene, stages, shape), np.full(channels, np.nan, np.float32)
    with scene.opened(), serial_blas():
        return _thinned(
            scene.grid,
            scene.grid.windows(*shape),
            step_for(scene.grid, side),
            blank,
            lambda window, part: value_of(driver(window)[part]),
        )


def trust_pictures(scene: Scene, model: Model) -> np.ndarray:
    """Confidence and, if the model knows its domain, dissimilarity. A large scene's is from before any smoothing."""
    is_small, names = step_for(scene.grid, SIDE) == 1, ["confidence"]
    if model.domain:
        names.append("applicability")
        model.domain.prepare()

    def layers(block: Block) -> np.ndarray:
        block = block if is_small else Classify(model, with_probabilities=True)(block)
        return np.dstack([LAYERS[name].values(block, model)[0] for name in names])

    return _of_scene(
        scene, stages_of(model, True) if is_small else model.recipe.feature_stages, SIDE, len(names), layers
    )


def scene_picture(scene: Scene, side: int = SIDE) -> tuple[np.ndarray, str]:
    """A stretched RGBA composite in bytes, transparent where there is no data, and the names of its bands."""
    shown = _composite(scene)
    picture = _of_scene(scene, (), side, 3, lambda block: np.dstack([block.band(at) for at in shown]))
    valid = np.isfinite(picture).all(axis=2)
    step = max(valid.size // 250_000, 1) | 1
    some = picture.reshape(-1, 3)[::step][valid.ravel()[::step]]
    low, high = np.percentile(some, [1, 99], axis=0) if len(some) else (np.zeros(3), np.ones(3))
    out = np.full((*valid.shape, 4), 255 * valid[..., None], np.uint8)
    for at in range(3):
        stretched = np.nan_to_num((picture[..., at] - np.float32(low[at])) / np.float32(high[at] - low[at] or 1))
        out[..., at] = 255 * stretched.clip(0, 1) ** 0.8
    return out, ", ".join(scene.band_names[at].split(" (")[0] for at in shown)


def _composite(scene: Scene) -> list[int]:
    """True colour where roles or tags say which bands those are, else three from across the spectrum or the dates."""
    dates = sorted({item.date for item in scene.inputs if item.date})
    places = [at for at, item in enumerate(scene.inputs) if item.date in (None, *dates[len(dates) // 2 :][:1])]
    for inputs in ([scene.inputs[at].band for at in places], [Input(scene.bands[at].colour) for at in places]):
        catalogue = Catalogue(inputs)
        found = [catalogue.find(Input.called(name)._replace(wavelength=at)) for name, at in _TRUE_COLOUR.items()]
        if None not in found:
            return [places[at] for at in found if at is not None]
    count = len(scene.inputs)
    if count > 20 or dates:
        return [int(count * share) for share in (0.6, 0.25, 0.12)]
    return [4, 3, 2] if count > 4 else [min(at, count - 1) for at in (2, 1, 0)]


def map_picture(cover: ClassAreas, side: int = SIDE) -> tuple[np.ndarray, Grid]:
    """Each pixel's place among the entries of the legend, or -1; and the map's grid."""
    with cover.raster.opened() as dataset:
        grid = Grid.of(dataset)
    overlay = Overlay(cover.raster, grid)

    def read(window: Window, part: tuple[slice, slice]) -> np.ndarray:
        band, absent = (own[part] for own in overlay.read(window))
        return np.where(absent, -1, cover.legend.entries_of(band))

    try:
        with bounded_cache(32):
            return _thinned(grid, grid.windows(512, 2048), step_for(grid, side), np.array(-1, np.int16), read), grid
    finally:
        overlay.close()


def label_picture(areas: Areas, side: int) -> np.ndarray:
    """Each pixel's class code, or -1."""
    codes = np.append(areas.parts.labels.codes, -1)
    try:
        windows, step = areas.touched(areas.grid.windows(512, 2048)), step_for(areas.grid, side)
        return _thinned(
            areas.grid,
            windows,
            step,
            np.array(-1, np.int16),
            lambda window, part: codes[areas.read(window).parts[part]],
        )
    finally:
        areas.close()


def painted(places: np.ndarray, colours: Sequence[str]) -> np.ndarray:
    """RGBA, transparent at -1."""
    return np.array([[*rgb(colour), 255] for colour in colours] + [[0] * 4], np.uint8)[places]
