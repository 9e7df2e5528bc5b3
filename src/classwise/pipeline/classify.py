"""The stage that applies a model's rule, and the whole list of a model's stages."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from classwise.core.records import record
from classwise.kernels.batch import MISSING
from classwise.methods.model import Model
from classwise.recipe.stages.block import Block, Stage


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
        codes = codes.reshape(block.shape)
        if block.hidden is not None:
            codes[block.hidden] = MISSING
        if not self.with_probabilities:
            return replace(block, codes=codes)
        probabilities = probabilities.reshape(*block.shape, count)
        probabilities[codes == MISSING] = np.nan
        return replace(block, codes=codes, probabilities=probabilities)


def stages_of(model: Model, with_probabilities: bool) -> tuple[Stage, ...]:
    """From a block of the model's inputs to its classes."""
    return (*model.recipe.feature_stages, Classify(model, with_probabilities), *model.recipe.context_stages)
