"""Statistics of each band of a series, and of each feature that was derived date by date before them."""

from collections.abc import Sequence

import numpy as np

from classwise.core.errors import OptionError, listing
from classwise.kernels.series import median, summaries
from classwise.recipe.inputs import Input
from classwise.recipe.stages.feature import Canvas, Feature

STATISTICS = ("min", "max", "mean", "std", "median", "range")


class OverTime(Feature):
    def __init__(self, statistic: str, bands: Sequence[Input], earlier: Sequence[Input]) -> None:
        if statistic and statistic.lower() not in STATISTICS:
            raise OptionError(f"time takes one of {listing(STATISTICS)}, as in time:max, or nothing for all")
        self.statistics = [statistic.lower()] if statistic else STATISTICS
        self.series: dict[str, list[int]] = {}
        for at, item in enumerate([*bands, *earlier]):
            if item.date:
                self.series.setdefault(item.band.name, []).append(at)
        if not self.series:
            raise OptionError("the feature time needs a series: the same bands on several dates, with no composite")
        self.outputs = [Input(f"{name}_{own}") for name in self.series for own in self.statistics]

    def compute(self, canvas: Canvas, out: np.ndarray) -> None:
        by_series = out.reshape(len(self.series), len(self.statistics), -1)
        for places, planes in zip(map(np.array, self.series.values()), by_series, strict=True):
            scale, offset, _ = canvas.block.coding[places[0]]
            low, high, mean, deviation = summaries(canvas.planes, places)
            if scale < 0:
                low, high = high, low
            middle = np.empty(len(mean))
            if "median" in self.statistics:
                median(canvas.planes, places, middle)
            levels = {"min": low, "max": high, "mean": mean, "median": middle}
            for statistic, plane in zip(self.statistics, planes, strict=True):
                if statistic in levels:
                    plane[:] = (levels[statistic] * scale + offset).astype(np.float32)
                else:
                    plane[:] = abs((deviation if statistic == "std" else high - low) * scale).astype(np.float32)
