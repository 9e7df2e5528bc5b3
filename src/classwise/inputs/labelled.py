"""From an image and labelled areas to samples, in memory that follows the samples kept and not the labels."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from classwise.core import limits
from classwise.core.errors import OptionError, note
from classwise.inputs.granules import as_raster
from classwise.inputs.images import open_image
from classwise.inputs.shapes import is_shapes, open_labels
from classwise.inputs.sources import Data, is_path, is_plainly_table, name_of, sources_of
from classwise.options.reading import AreaOptions, ImageOptions
from classwise.options.training import SamplingOptions
from classwise.pipeline.sampling import LabelledImage
from classwise.raster.areas import Areas
from classwise.raster.grid import Grid
from classwise.recipe import Recipe
from classwise.samples import Samples
from classwise.samples.reservoir import Reservoir
from classwise.samples.training_set import TrainingSet

_HELD_PIXELS = 500_000
_HELD_VALUES = 2**25
_RARE_CLASS_PIXELS = 2000


def open_areas(labels: Any, options: AreaOptions, grid: Grid, is_second: bool = False) -> Areas:
    """Options that a second set of areas has no use for are meant for the first."""
    sources = sources_of(labels)
    labels = sources[0]
    if len(sources) > 1 or is_shapes(labels):
        from classwise.raster.drawn import DrawnAreas

        if not is_second:
            options.refuse(f"{name_of(labels)} holds shapes", only=["unlabelled"])
        layer_name = options.layer if is_path(labels) or not is_second else None
        layer, files = open_labels(sources, layer_name, options.field, grid)
        return DrawnAreas(layer, grid, options.field, options.all_touched, files)
    from classwise.raster.label_raster import LabelRaster

    if not is_second:
        options.refuse(f"{name_of(labels)} is a label raster", but=["unlabelled"])
    return LabelRaster(as_raster(labels), grid, options.unlabelled)


def open_labelled(
    image: Data,
    labels: Any,
    image_options: ImageOptions,
    area_options: AreaOptions,
    recipe: Recipe | None = None,
    by_position: bool = False,
    features: tuple[str, ...] = (),
) -> LabelledImage:
    """The image as the inputs of `recipe` or, without one, with a recipe of its own bands and these `features`."""
    if is_plainly_table(image):
        raise OptionError(
            f"{name_of(image)} is a table, which holds its own labels; name their column with --field, not --labels"
        )
    scene = open_image(image, image_options, recipe, by_position)
    areas = open_areas(labels, area_options, scene.grid)
    if image_options.crop and areas.parts.outside.any():
        note("--crop also leaves out the labels beyond the mask; to use them all, train first and then predict --crop")
    if recipe is None:
        recipe = Recipe(
            len(scene.inputs),
            scene.inputs,
            features,
            label_name=areas.field,
            timeline=scene.timeline,
            legend=areas.legend,
        )
    return LabelledImage(scene, areas, recipe)


class Pixels(NamedTuple):
    """Labelled pixels in reading order, grouped by part, and their places in the scene."""

    samples: Samples
    places: np.ndarray

    def units(self, areas: Areas, block_size: int | None = None, halo: int = 0) -> TrainingSet:
        assert self.samples.groups is not None
        groups, unit = areas.units(self.places, self.samples.groups, block_size, halo)
        pixels = np.column_stack(np.divmod(self.places, areas.grid.width))
        return TrainingSet(replace(self.samples, groups=groups), unit, pixels=pixels, halo=halo)


def read_pixels(image: LabelledImage, options: SamplingOptions) -> Pixels:
    """All of them, or so many of each class."""
    if options.max_per_class:
        return sampled_pixels(image, Reservoir(options.max_per_class, options.seed))
    batches, size = [], 0
    for batch in image.batches():
        batches.append(batch)
        size += batch[0].nbytes + 16 * len(batch[0])
        limits.require_memory(3 * size, f"the pixels under {image.areas.name}", "pass --max-per-class")
    image.explain()
    places = np.concatenate([places for _, places in batches])
    order = np.argsort(places, kind="stable")
    return _checked(image, Pixels(Samples.joined([samples for samples, _ in batches]).take(order), places[order]))


def training_reservoir(image: LabelledImage, options: SamplingOptions) -> Reservoir:
    """Without a cap: a sample in the classes' own proportions, with more of the rare ones."""
    width = image.recipe.n_features
    if options.max_per_class:
        return TrainingSet.capping_reservoir(options.max_per_class, options.seed, width)
    overall = min(_HELD_PIXELS, max(_HELD_VALUES // width, 50_000))
    return Reservoir(
        min(_RARE_CLASS_PIXELS, overall // max(len(image.areas.parts.labels.classes), 1)), options.seed, overall
    )


def sampled_pixels(image: LabelledImage, reservoir: Reservoir) -> Pixels:
    for samples, places in image.batches(reservoir):
        reservoir.add(samples, places)
    image.explain()
    return _checked(image, Pixels(*reservoir.contents()))


def _checked(image: LabelledImage, pixels: Pixels) -> Pixels:
    image.scene.check_offsets(pixels.samples.X[:: len(pixels.places) // 10_000 + 1])
    return pixels._replace(samples=replace(pixels.samples, exact_labels=False))
