"""Small pictures of a scene and of its maps, for figures."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from rasterio.windows import Window

from classwise.core.names import find_name
from classwise.core.outputs import PathLike
from classwise.core.threads import run_all
from classwise.kernels.batch import Batch
from classwise.methods.model import Model
from classwise.raster.grid import Grid
from classwise.raster.scene import Scene
from classwise.raster.source import bounded_cache, open_raster

_SIDE = 900


def _step(grid: Grid) -> int:
    return -(-max(grid.width, grid.height) // _SIDE)


def _thinned(scene: Scene, channels: int, value_of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """A picture of value_of(rows of stored values) for every few pixels, with NaN where a mask hides them."""
    step = _step(scene.grid)
    picture = np.full((-(-scene.grid.height // step), -(-scene.grid.width // step), channels), np.nan)

    def fill(window: Window) -> None:
        tile, thin = scene.read(window), np.s_[-window.row_off % step :: step, -window.col_off % step :: step]
        stored = tile.values.transpose(1, 2, 0)[thin]
        part = picture[-(-window.row_off // step) :, -(-window.col_off // step) :][: stored.shape[0], : stored.shape[1]]
        if part.size:
            part[:] = value_of(np.ascontiguousarray(stored).reshape(-1, len(scene.bands))).reshape(part.shape)
            part[False if tile.hidden is None else tile.hidden[thin]] = np.nan

    with scene.opened():
        run_all(fill, scene.windows())
    return picture


def confidence_picture(scene: Scene, model: Model) -> np.ndarray:
    return _thinned(scene, 1, lambda rows: model.classify(rows, True, scene.coding).probabilities.max(axis=1))[:, :, 0]


def scene_picture(scene: Scene) -> tuple[np.ndarray, str]:
    """A stretched RGBA composite, transparent where there is no data, and the names of its bands."""
    shown = replace(scene, bands=tuple(scene.bands[at] for at in _composite(scene)))
    picture = _thinned(shown, 3, lambda rows: Batch.of(rows, shown.coding).decoded())
    valid = np.isfinite(picture).all(axis=2)
    low, high = np.percentile(picture[valid], [1, 99], axis=0) if valid.any() else (0, 1)
    stretched = np.clip(np.nan_to_num(picture - low) / np.where(high > low, high - low, 1), 0, 1) ** 0.8
    return np.dstack([stretched, valid]), ", ".join(name.split(" (")[0] for name in shown.band_names)


def _composite(scene: Scene) -> list[int]:
    """True colour where names or tags say which bands those are, else three from across the spectrum."""
    count, tagged = len(scene.bands), [band.colour for band in scene.bands]
    is_sentinel = find_name("B8A", scene.band_names) is not None
    for wanted, names in (
        (("red", "green", "blue"), scene.band_names),
        (("B4", "B3", "B2") if is_sentinel else ("",), scene.band_names),
        (("red", "green", "blue"), tagged),
    ):
        found = [at for name in wanted if (at := find_name(name, names)) is not None]
        if len(found) == 3:
            return found
    if count > 20:
        return [int(count * share) for share in (0.6, 0.25, 0.12)]
    return [4, 3, 2] if count > 4 else [min(at, count - 1) for at in (2, 1, 0)]


def band_picture(path: PathLike) -> np.ndarray:
    """The first band of a raster, thinned like `scene_picture`."""
    with bounded_cache(32), open_raster(path) as dataset:
        step = _step(Grid.of(dataset))
        return dataset.read(1, out_shape=(-(-dataset.height // step), -(-dataset.width // step)))
