"""The mean and the standard deviation of each band over the square around a pixel."""

from collections.abc import Sequence

import numpy as np

from classwise.core import limits
from classwise.core.errors import OptionError
from classwise.kernels.windows import Moments, Runs, fill_weights, window_moments
from classwise.recipe.inputs import Input
from classwise.recipe.stages.feature import Canvas, Feature


class WindowMoment(Feature):
    def __init__(self, kind: str, size: str, bands: Sequence[Input], _: Sequence[Input]) -> None:
        if not size.isdecimal() or int(size) not in range(3, limits.WINDOW_SIDE + 1, 2):
            raise OptionError(f"{kind} takes an odd window size from 3 to {limits.WINDOW_SIDE}, as in {kind}:5")
        self.kind, self.size, self.halo = kind, int(size), int(size) // 2
        self.places = [at for at, item in enumerate(bands) if item.category is None]
        self.outputs = [bands[at].derived(f"{kind}{self.size}_{bands[at].band.name}") for at in self.places]

    def compute(self, canvas: Canvas, out: np.ndarray) -> None:
        if self in canvas.done:
            return
        block, none = canvas.block, out[0, :0]
        twins = [own for own in canvas.places if isinstance(own, WindowMoment) and own.size == self.size]
        planes = {own.kind: canvas.places[own] for own in twins}
        canvas.done.update(twins)
        runs, weights = Runs.of(block.shape[1], self.size), np.empty(block.shape)
        fill_weights(canvas.hidden.view(np.uint8), self.size, np.empty((2, block.shape[1] + self.size)), weights)
        for at, place in enumerate(self.places):
            moments = Moments(*(planes[kind][at] if kind in planes else none for kind in ("mean", "std")))
            window_moments(block.values[place], weights, self.size, block.coding[place], runs, moments)
