"""Writes a map: workers read and classify windows while the caller writes the finished ones, in order."""

from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from classwise.core.errors import OptionError
from classwise.core.outputs import PathLike
from classwise.core.records import record
from classwise.core.threads import distribute, serial_blas
from classwise.kernels.batch import MISSING
from classwise.kernels.maps import look_up
from classwise.methods.model import Model
from classwise.options.outputs import MapOptions
from classwise.pipeline.classify import stages_of
from classwise.pipeline.driver import Driver
from classwise.pipeline.observations import Observations
from classwise.raster.class_map import TRAINED_AREAS_TAG, ClassAreas
from classwise.raster.hectares import PixelAreas, measured
from classwise.raster.legend import Legend
from classwise.raster.scene import Scene
from classwise.raster.source import Raster
from classwise.raster.writer import Writer
from classwise.recipe.drift import check_scene
from classwise.recipe.stages.layers import LAYERS

Progress = Callable[[int, int], None]

_TASK_BYTES = 2**23  # Of the results of a task on a cluster.


def map_files(output: PathLike, options: MapOptions) -> list[PathLike]:
    """The GeoTIFFs that a job will write."""
    paths = [output, *options.layers.values()]
    for path in paths:
        if str(path) == "-" or Path(path).suffix.lower() not in (".tif", ".tiff", ".gtif", ".gtiff", ""):
            raise OptionError(f"{path}: maps are written as GeoTIFF, so give a name that ends in .tif")
    return paths


class _MapTile(NamedTuple):
    window: Window
    values: list[np.ndarray]  # For the map, and then each layer.
    pixels: np.ndarray
    hectares: np.ndarray
    seen: Observations


class WrittenMap(NamedTuple):
    cover: ClassAreas
    seen: Observations


@record
class _Painter:
    """All that a worker needs to make any tile of the outputs."""

    driver: Driver
    table: np.ndarray  # Pixel values by class code.
    layers: tuple[str, ...]
    pixel_areas: PixelAreas | None

    def __call__(self, window: Window) -> _MapTile:
        block, scene = self.driver(window), self.driver.scene
        assert block.codes is not None
        codes = np.ascontiguousarray(block.codes)
        values = [np.empty(codes.shape, self.table.dtype)]
        look_up(codes.reshape(-1), self.table, values[0].reshape(-1))
        if block.probabilities is not None:
            probabilities = np.ascontiguousarray(block.probabilities.transpose(2, 0, 1), np.float32)
            values += [LAYERS[name].values(probabilities, codes) for name in self.layers]
        pixels, hectares = measured(codes, len(self.table), self.pixel_areas, window)
        return _MapTile(window, values, pixels, hectares, Observations.of(block, codes != MISSING, scene))


def write_map(
    model: Model,
    scene: Scene,
    output: PathLike,
    options: MapOptions,
    *,
    checks_units: bool,
    tags: Mapping[str, str] | None = None,
    progress: Progress | None = None,
) -> WrittenMap:
    """`scene` has the model's inputs, in its order."""
    legend = Legend.of(model.classes, model.rule.rejects, options.colors, model.recipe.legend)
    model.rule.prepare(scene.grid.width * scene.grid.height)
    layer_bytes = 12 * len(model.classes) if options.layers else 0
    shape = scene.window_shape(layer_bytes + (12 * model.n_features if model.recipe.features else 0))
    driver = Driver(scene, stages_of(model, bool(options.layers)), shape)
    painter = _Painter(driver, legend.table, tuple(options.layers), PixelAreas.of(scene.grid))
    windows = scene.grid.windows(*shape)
    together = max(_TASK_BYTES // (shape[0] * shape[1] * (1 + layer_bytes)), 1)
    pixels, hectares = np.zeros(len(legend.table), np.int64), np.zeros(len(legend.table))
    seen = Observations()

    with (
        scene.opened(),
        serial_blas(),
        Writer(scene.grid, shape[0], options.cog) as writer,
        closing(distribute(painter, windows, together)) as tiles,
    ):
        tags, names = dict(tags or {}), [str(name) for name in model.classes]
        trained = {TRAINED_AREAS_TAG: model.trained_areas.as_text()} if model.trained_areas.rows else {}
        drafts = [writer.map(output, legend, tags | trained)]
        drafts += [writer.floats(path, LAYERS[name].band_names(names), tags) for name, path in options.layers.items()]
        for done, tile in enumerate(tiles, 1):
            for draft, values in zip(drafts, tile.values, strict=True):
                draft.write(values, tile.window)
            pixels += tile.pixels
            hectares += tile.hectares
            seen.add(tile.seen)
            if progress:
                progress(done, len(windows))
        if checks_units:
            check_units(model, scene, seen.features[:, : len(scene.inputs)])
        writer.finish()

    seen.explain(scene)
    return WrittenMap(ClassAreas(Raster(str(output)), legend, pixels, hectares if painter.pixel_areas else None), seen)


def check_units(model: Model, scene: Scene, values: np.ndarray) -> None:
    """`values` are the bands of some valid pixels."""
    scene.check_offsets(values)
    check_scene(scene.name, scene.band_names, values, scene.coding, model.profile)
