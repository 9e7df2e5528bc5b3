"""The stage that applies a model's rule, and the whole list of a model's stages."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from classwise.core.records import record
from classwise.kernels.batch import MISSING
from classwise.methods.model import Model
from classwise.raster.grid import Grid
from classwise.raster.hectares import PixelAreas
from classwise.recipe import Recipe
from classwise.recipe.stages.block import Block, Stage
from classwise.recipe.stages.sieve import Sieve, least_pixels


@record
class Classify:
    halo: ClassVar[int] = 0
    model: Model
    with_probabilities: bool

    def __call__(self, block: Block) -> Block:
        count = len(self.model.classes)
        if block.hidden is not None and block.hidden.all():
            codes = np.empty(block.shape, np.int32)
            probabilities = np.empty((codes.size if self.with_probabilities else 0, count))
        else:
            codes, probabilities = self.model.classify(block.pixels, self.with_probabilities, block.coding)
        return with_classes(block, codes, probabilities if self.with_probabilities else None)


def with_classes(block: Block, codes: np.ndarray, probabilities: np.ndarray | None) -> Block:
    """From a row for each pixel. Those that are hidden have no class."""
    codes = codes.reshape(block.shape)
    if block.hidden is not None:
        codes[block.hidden] = MISSING
    if probabilities is not None:
        probabilities = probabilities.reshape(*block.shape, -1)
        probabilities[codes == MISSING] = np.nan
    return replace(block, codes=codes, probabilities=probabilities)


def sieve_of(recipe: Recipe, grid: Grid) -> tuple[Sieve, ...]:
    """One, or none."""
    areas = PixelAreas.of(grid) if recipe.min_area else None
    pixels = least_pixels(recipe.min_area, areas.typical if areas else None)
    return (Sieve(pixels),) if pixels > 1 else ()


def stages_of(model: Model, with_probabilities: bool) -> tuple[Stage, ...]:
    """From a block of the model's inputs to its classes, but for the sieve."""
    with_probabilities = with_probabilities or "smooth" in dict(model.recipe.context)
    return (*model.recipe.feature_stages, Classify(model, with_probabilities), *model.recipe.context_stages)
