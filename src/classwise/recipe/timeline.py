"""The dates at which a model sees a series, and how they are laid over another year."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from classwise.core.errors import DataError

_EPOCH = datetime(1970, 1, 1)
_LEAST_COVER = 0.7  # Of a model's timeline, that other dates must span.


def period(value: object) -> str:
    text = str(value).strip().lower()
    if text in ("month", "monthly", "1m"):
        return "month"
    if not (days := re.fullmatch(r"([1-9]\d{0,2}) ?d(ays?)?", text)):
        raise ValueError("a number of days, as in 16d, or month")
    return f"{days[1]}d"


def label_of(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H%M%S").removesuffix("T000000")


def moment_of(label: str) -> datetime:
    moment = datetime.strptime(label, "%Y-%m-%dT%H%M%S" if "T" in label else "%Y-%m-%d")
    if not 1900 <= moment.year < 2200:
        raise ValueError(label)
    return moment


def days_of(moments: Sequence[datetime]) -> np.ndarray:
    return np.array([(moment - _EPOCH) / timedelta(1) for moment in moments], float)


class Timeline(NamedTuple):
    """The rules for a series. Its dates are those of a recipe's inputs."""

    gaps: str = "interpolate"
    period: str | None = None
    composite: str | None = None

    @staticmethod
    def checked(gaps: str, every: str | None, composite: str | None) -> Timeline:
        if gaps not in ("interpolate", "nodata") or composite not in (None, "median"):
            raise ValueError
        return Timeline(gaps, None if every is None else period(every), composite)

    def steps(self, first: datetime, last: datetime) -> list[datetime]:
        """The regular dates of a span: every few days from its first, or the middle of each month."""
        if self.period == "month":
            months = range(12 * first.year + first.month - 1, 12 * last.year + last.month)
            return [datetime(month // 12, month % 12 + 1, 15) for month in months]
        start, stride = datetime(first.year, first.month, first.day), self._stride
        return [start + count * stride for count in range((last - start) // stride + 1)]

    def span_of(self, step: datetime) -> tuple[datetime, datetime]:
        """From when to just before when a step's composite reaches."""
        if self.period == "month":
            return step.replace(day=1), (step.replace(day=1) + timedelta(32)).replace(day=1)
        return step, step + self._stride

    @property
    def _stride(self) -> timedelta:
        return timedelta(int(str(self.period).removesuffix("d")))


def in_year_of(steps: Sequence[datetime], seen: Sequence[datetime], source: str) -> list[datetime]:
    """A model's dates, moved by the whole years that lay them best over those of a series."""
    first, last = min(steps), max(steps)
    slack = max((last - first) / max(len(set(steps)) - 1, 1) / 2, timedelta(16))
    slack = min(slack, timedelta(45))

    def cover(years: int) -> float:
        start, end = _moved(first, years) - timedelta(1), _moved(last, years) + timedelta(1)
        return (min(end, max(seen) + slack) - max(start, min(seen) - slack)) / (end - start)

    years = max(sorted(range(min(seen).year - last.year - 1, max(seen).year - first.year + 2), key=abs), key=cover)
    if cover(years) < _LEAST_COVER:
        raise DataError(
            f"the model takes a series from {first:%d %B %Y} to {last:%d %B %Y}, or the same season of another year, "
            f"but {source} runs from {min(seen):%d %B %Y} to {max(seen):%d %B %Y}; add the dates that are missing, "
            "or pass --by-position to pair the dates in order"
        )
    return [_moved(step, years) for step in steps]


def _moved(moment: datetime, years: int) -> datetime:
    if years and (moment.month, moment.day) == (2, 29):
        moment = moment.replace(day=28)
    return moment.replace(year=moment.year + years)
