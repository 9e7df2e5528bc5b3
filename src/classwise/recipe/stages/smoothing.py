"""Smoothing of the class probabilities, before the class is chosen."""

from dataclasses import replace

import numpy as np

from classwise.kernels.smoothing import CLASS_LANES, Row, smooth
from classwise.recipe.stages.block import Block
from classwise.recipe.stages.square_filter import SquareFilter


class Smooth(SquareFilter):
    """Gives each pixel the mean probabilities of the square around it, and the most probable class."""

    def __call__(self, block: Block) -> Block:
        assert block.codes is not None and block.probabilities is not None
        rows, columns, classes = block.probabilities.shape
        before = np.ascontiguousarray(block.probabilities).reshape(rows, -1)
        codes, after = np.array(block.codes, np.int32, order="C"), np.empty(before.size + CLASS_LANES, before.dtype)
        smooth(before, self.size, Row.of(columns, classes, self.size), codes, after)
        return replace(block, codes=codes, probabilities=after[: before.size].reshape(rows, columns, classes))
