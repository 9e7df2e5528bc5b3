"""Smoothing of the class probabilities, before the class is chosen."""

from dataclasses import dataclass, replace

import numpy as np

from classwise.kernels.windows import smooth
from classwise.recipe.stages.block import Block
from classwise.recipe.stages.windows import odd_size


@dataclass(frozen=True)
class Smooth:
    """Gives each pixel the mean probabilities of the square around it, and the most probable class."""

    size: int

    def __post_init__(self) -> None:
        odd_size(self.size)

    @property
    def halo(self) -> int:
        return self.size // 2

    def __call__(self, block: Block) -> Block:
        assert block.codes is not None and block.probabilities is not None
        rows, columns, classes = block.probabilities.shape
        before = np.ascontiguousarray(block.probabilities).reshape(rows, -1)
        codes, after = np.array(block.codes, np.int32, order="C"), np.empty_like(before)
        smooth(before, self.size, np.empty((2, (columns + self.size) * classes)), codes, after)
        return replace(block, codes=codes, probabilities=after.reshape(rows, columns, classes))
