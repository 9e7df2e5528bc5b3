"""Writes a model's map of a scene."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from classwise.core.blas import serial_blas
from classwise.core.errors import DataError, OptionError, listing
from classwise.core.outputs import PathLike
from classwise.methods.model import Model
from classwise.options.outputs import MapFileOptions, MapOptions
from classwise.pipeline.classify import sieve_of, stages_of
from classwise.pipeline.driver import Driver
from classwise.pipeline.observations import Observations
from classwise.pipeline.painting import Painter, Progress, paint
from classwise.raster.class_map import ClassAreas, trained_areas_tag
from classwise.raster.hectares import PixelAreas
from classwise.raster.legend import Legend
from classwise.raster.opening import Raster
from classwise.raster.scene import Scene
from classwise.raster.writer import Writer
from classwise.recipe.drift import check_scene
from classwise.recipe.stages.block import Block
from classwise.recipe.stages.layers import LAYERS

_FIGURES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")


def map_files(output: PathLike, options: MapFileOptions) -> list[PathLike]:
    """Those that a job will write."""
    paths = [output, *getattr(options, "layers", {}).values()]
    for path in paths:
        if str(path) == "-" or Path(path).suffix.lower() not in (".tif", ".tiff", ".gtif", ".gtiff", ""):
            raise OptionError(f"{path}: maps are written as GeoTIFF, so give a name that ends in .tif")
    if options.figure and Path(options.figure).suffix.lower() not in _FIGURES:
        raise OptionError(f"{options.figure}: the name of a figure must end in one of {listing(_FIGURES)}")
    return [*paths, options.figure] if options.figure else paths


class WrittenMap(NamedTuple):
    cover: ClassAreas
    seen: Observations


def window_shape(model: Model, scene: Scene, with_probabilities: bool) -> tuple[int, int]:
    """Of the tiles in which a model is applied."""
    pixel_bytes, probability_bytes = 0, 12 * len(model.classes)  # In float64, and in float32 to be written.
    if with_probabilities:
        pixel_bytes += probability_bytes
    if "smooth" in dict(model.recipe.context):
        pixel_bytes += 2 * probability_bytes
    if model.recipe.features:
        pixel_bytes += 6 * model.n_features
    return scene.window_shape(pixel_bytes)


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
    if "applicability" in options.layers:
        if model.domain is None:
            raise DataError("--applicability needs a model that this release trained on an image; train it again")
        model.domain.prepare()
    with_probabilities = any(LAYERS[name].needs_probabilities for name in options.layers)
    shape, seen = window_shape(model, scene, with_probabilities), Observations()
    painter = Painter(
        Driver(scene, stages_of(model, with_probabilities), shape),
        legend.table,
        PixelAreas.of(scene.grid),
        [partial(_layer, name, model) for name in options.layers],
        partial(Observations.of, scene.grid.width * scene.grid.height),
    )
    sieves = sieve_of(model.recipe, scene.grid)
    with scene.opened(), serial_blas(), Writer(scene.grid, shape[0], options.cog) as writer:
        tags, names = dict(tags or {}), [name for _, name, _ in legend.entries()][: len(model.classes)]
        trained = trained_areas_tag(model.trained_areas)
        drafts = [writer.map(output, legend, tags | trained)]
        drafts += [writer.floats(path, LAYERS[name].band_names(names), tags) for name, path in options.layers.items()]
        pixels, hectares = paint(painter, scene.grid, shape, drafts, sieves, progress, seen.add)
        if checks_units:
            check_units(model, scene, seen.features[:, : len(scene.inputs)])
        writer.finish()
    seen.explain(scene, model)
    return WrittenMap(ClassAreas(Raster(str(output)), legend, pixels, hectares), seen)


def _layer(name: str, model: Any, block: Block) -> np.ndarray:
    return np.ascontiguousarray(LAYERS[name].values(block, model), np.float32)


def check_units(model: Model, scene: Scene, values: np.ndarray) -> None:
    """`values` are the bands of some valid pixels."""
    scene.check_offsets(values)
    check_scene(scene.name, scene.band_names, values, scene.coding, model.profile)
