"""Takes an array, or one chunk of a lazy one, through the same stages as a window of a file."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from classwise.core.records import record
from classwise.kernels.batch import Batch
from classwise.methods.model import Model
from classwise.pipeline.observations import checked_share_outside
from classwise.raster.fill import count_fill, is_zero_border, note_fill, without_fill
from classwise.recipe.drift import check_scene
from classwise.recipe.stages.block import Block, Stage, run_stages, with_spacing
from classwise.recipe.stages.preparation import Preparation

NAME = "the scene"


class Examined(NamedTuple):
    has_border: bool  # Of zeros.
    outside_training: float | None


@record
class ArrayTask:
    model: Model
    stages: tuple[Stage, ...]
    coding: np.ndarray
    preparation: Preparation | None
    table: np.ndarray | None  # Pixel values by class code, or None for probabilities.
    hides_fill: bool
    as_is: bool
    spacing: np.ndarray  # At the middle of the scene.

    def examine(self, shape: tuple[int, int], probes: list[np.ndarray]) -> Examined:
        """Check the scene in a few small windows."""
        has_border = is_zero_border(*shape, probes)
        if not self.as_is:
            blocks = [self._block(probe, has_border) for probe in probes]
            values = np.concatenate([block.decoded_at(block.usable()) for block in blocks])
            names = self.model.feature_names or [f"band {at + 1}" for at in range(len(self.coding))]
            coding = blocks[0].coding
            check_scene(NAME, names[: len(coding)], values, coding, self.model.profile)
        return Examined(has_border, checked_share_outside(self.model, self._features(probes, has_border), NAME))

    def run(self, values: np.ndarray, examined: Examined, spacing: np.ndarray | None = None) -> np.ndarray:
        """From (bands, ..., rows, columns) to (layers, ..., rows, columns). `spacing` is laid out likewise."""
        layers = len(self.model.classes) if self.table is None else 1
        out = np.empty((layers, *values.shape[1:]), np.float32 if self.table is None else self.table.dtype)
        for image in np.ndindex(values.shape[1:-2]):
            block = self._block(values[:, *image], examined.has_border)
            if spacing is not None:
                block = replace(block, spacing=spacing[:, *image].transpose(1, 2, 0))
            block = run_stages(self.stages, block)
            note_fill(NAME, count_fill(block.fill))
            assert block.codes is not None
            if self.table is not None:
                out[0, *image] = self.table[block.codes]
            elif block.probabilities is not None:
                out[:, *image] = block.probabilities.transpose(2, 0, 1)
        return out

    def _features(self, probes: list[np.ndarray], has_border: bool) -> np.ndarray:
        found = []
        for probe in probes if self.model.domain else ():
            block = with_spacing(self._block(probe, has_border), np.tile(self.spacing, (probe.shape[1], 1)))
            block = run_stages(self.model.recipe.feature_stages, block)
            found.append(block.decoded_at(block.usable()))
        return np.concatenate(found) if found else np.empty((0, 0))

    def _block(self, values: np.ndarray, has_border: bool) -> Block:
        if self.preparation:
            planes = np.full(values.shape, np.nan, np.result_type(values, np.float32))
            for at, plane in enumerate(planes):
                own = self._without_fill(Block(values[at : at + 1], self.coding[at : at + 1]), has_border=False)
                own = replace(own, values=Batch.of(own.values[0]).stored.array[None])
                own.lay_into(0, plane, self.coding[at])
            return self.preparation(Block(planes, self.coding * [1, 1, np.nan]))
        return self._without_fill(Block(values, self.coding), has_border)

    def _without_fill(self, block: Block, has_border: bool) -> Block:
        return without_fill(block, lambda: has_border) if self.hides_fill and block.values.size else block
