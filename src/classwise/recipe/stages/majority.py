"""The majority filter."""

from dataclasses import replace

import numpy as np

from classwise.kernels.batch import MISSING
from classwise.kernels.maps import majority
from classwise.kernels.runtime.simd import blocks
from classwise.recipe.stages.block import Block
from classwise.recipe.stages.square_filter import SquareFilter


class Majority(SquareFilter):
    """Gives each pixel the commonest class in the square around it. A tie leaves it as it is."""

    def __call__(self, block: Block) -> Block:
        assert block.codes is not None
        spare = blocks(1, np.int16)[0]
        margins = (self.halo, self.halo), (self.halo, self.halo + len(spare))
        padded = np.pad(block.codes.astype(np.int16), margins, constant_values=MISSING)
        classes = max(int(padded.max()) + 1, 0)
        codes = np.empty(block.shape, np.int16)
        majority(padded, classes, np.zeros((classes, padded.shape[1]), np.int16), spare, codes)
        return replace(block, codes=codes)
