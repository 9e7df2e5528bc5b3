"""From what was observed to a model's inputs: series go onto its timeline, and categories become 0 or 1."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import ClassVar, NamedTuple

import numpy as np

from classwise.core.errors import DataError, counted
from classwise.core.records import record
from classwise.kernels.series import Dated, count_gaps, interpolate, median
from classwise.recipe.inputs import Input
from classwise.recipe.stages.block import Block
from classwise.recipe.timeline import Timeline, days_of, in_year_of, label_of, moment_of


class Observed(NamedTuple):
    """One band of a source."""

    input: Input
    dates: tuple[datetime, ...] = ()  # Rising. Empty unless it is a series.
    categories: tuple[tuple[int, str], ...] = ()  # The value and name of each.

    @property
    def planes(self) -> int:
        return len(self.dates) or 1


def inputs_of(bands: Sequence[Observed], timeline: Timeline) -> list[Input]:
    """For a model that is trained on these bands."""
    every_date = [date for band in bands for date in band.dates]
    inputs = []
    for band in bands:
        if band.categories:
            inputs += [band.input.being(value, name) for value, name in band.categories]
        elif not band.dates or (timeline.composite and not timeline.period):
            inputs.append(band.input)
        else:
            steps = timeline.steps(min(every_date), max(every_date)) if timeline.period else band.dates
            inputs += [band.input.on(label_of(step)) for step in steps]
    return inputs


class _Series(NamedTuple):
    seen: Dated
    wanted: Dated
    composites: list[np.ndarray]  # The planes whose median each step is, or nothing.


@record
class Preparation:
    """Takes a block of floats with NaN for gaps, which has the planes of each band in turn."""

    halo: ClassVar[int] = 0
    origins: np.ndarray  # For each input, the first plane of its band.
    copies: list[int]
    indicators: dict[int, float]  # The value that each stands for.
    series: list[_Series]
    interpolates: bool

    @staticmethod
    def of(
        bands: Sequence[Observed],
        inputs: Sequence[Input],
        owners: Sequence[int],
        timeline: Timeline,
        source: str,
        by_position: bool = False,
    ) -> Preparation:
        """Input i comes from bands[owners[i]]."""
        starts = np.cumsum([0, *(band.planes for band in bands)])
        steps = _steps(bands, inputs, owners, source, by_position)
        copies, indicators, members = [], {}, dict[int, list[int]]()
        for at, (item, owner) in enumerate(zip(inputs, owners, strict=True)):
            if item.category is not None:
                indicators[at] = _value_of(item, bands[owner], source)
            elif bands[owner].dates:
                members.setdefault(owner, []).append(at)
            else:
                copies.append(at)
        series = [
            _series(bands[owner], starts[owner], {at: steps.get(at) for at in own}, timeline, source)
            for owner, own in members.items()
        ]
        return Preparation(starts[list(owners)], copies, indicators, series, timeline.gaps == "interpolate")

    @property
    def observations(self) -> int:
        return sum(len(series.seen.planes) for series in self.series)

    def coding(self, observed: np.ndarray) -> np.ndarray:
        coding = observed[self.origins]
        coding[list(self.indicators), :2] = 1, 0
        return coding

    def __call__(self, block: Block) -> Block:
        values = np.ascontiguousarray(block.values).reshape(len(block.values), -1)
        out = np.empty((len(self.origins), values.shape[1]), values.dtype)
        for at in self.copies:
            out[at] = values[self.origins[at]]
        for at, value in self.indicators.items():
            stored = values[self.origins[at]]
            out[at] = np.where(np.isnan(stored), np.nan, stored == value)
        gaps = np.zeros(values.shape[1], np.int32)
        for series in self.series:
            count_gaps(values, series.seen.planes, gaps)
            self._resample(values, series, out)
        block = replace(block, values=out.reshape(-1, *block.shape), coding=self.coding(block.coding))
        return replace(block, gaps=gaps.reshape(block.shape)) if self.series else block

    def _resample(self, values: np.ndarray, series: _Series, out: np.ndarray) -> None:
        seen, wanted, composites = series
        if composites:
            for plane, members in zip(wanted.planes, composites, strict=True):
                out[plane] = np.nan
                if len(members):
                    median(values, members, out[plane])
            if self.interpolates:
                order = np.argsort(wanted.days)
                interpolate(out, Dated(wanted.planes[order], wanted.days[order]), out, wanted)
        elif self.interpolates:
            interpolate(values, seen, out, wanted)
        else:
            out[wanted.planes] = values[seen.planes[abs(wanted.days[:, None] - seen.days).argmin(axis=1)]]


def _steps(
    bands: Sequence[Observed], inputs: Sequence[Input], owners: Sequence[int], source: str, by_position: bool
) -> dict[int, datetime]:
    """The date at which each input of a series is taken."""
    steps = {at: moment_of(item.date) for at, item in enumerate(inputs) if item.date}
    for at in steps:
        if not bands[owners[at]].dates:
            raise DataError(
                f"the model takes a series of {inputs[at].band}, but {source} has it on one date only; "
                "give the other dates too, with --dates if the files carry none"
            )
    if not steps:
        return steps
    if not by_position:
        seen = [date for owner in {owners[at] for at in steps} for date in bands[owner].dates]
        return dict(zip(steps, in_year_of(list(steps.values()), seen, source), strict=True))
    for owner in {owners[at] for at in steps}:
        own, dates = [at for at in steps if owners[at] == owner], bands[owner].dates
        if len(own) != len(dates):
            raise DataError(
                f"the model takes {counted(len(own), 'date')}, but {source} has {len(dates)}, so they cannot be paired "
                "in order; leave out --by-position"
            )
        steps |= dict(zip(own, dates, strict=True))
    return steps


def _series(band: Observed, start: int, steps: dict[int, datetime | None], timeline: Timeline, source: str) -> _Series:
    seen, planes = Dated(start + np.arange(band.planes), days_of(band.dates)), np.array(list(steps))
    dates = [step for step in steps.values() if step]
    if not dates:
        if not timeline.composite:
            raise DataError(
                f"the model takes {band.input} on one date, but {source} has it on {len(band.dates)}; "
                "pass --composite median, or --each for a map of each date"
            )
        return _Series(seen, Dated(planes, np.zeros(len(planes))), [seen.planes] * len(planes))
    spans = [days_of(timeline.span_of(step)) for step in dates] if timeline.composite and timeline.period else []
    composites = [seen.planes[(start <= seen.days) & (seen.days < end)] for start, end in spans]
    return _Series(seen, Dated(planes, days_of(dates)), composites)


def _value_of(item: Input, band: Observed, source: str) -> float:
    """A category is known by its name where both sides have names, and else by its value."""
    if band.dates:
        raise DataError(f"{source} has {band.input} on several dates, but categories cannot form a series; give one")
    name = item.name.partition("=")[2]
    values = {own.casefold(): value for value, own in band.categories if own != str(value)}
    if values and name != str(item.category):
        return values.get(name.casefold(), np.nan)
    return float(item.category or 0)
