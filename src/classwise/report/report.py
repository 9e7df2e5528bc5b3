"""What every job's result has."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from classwise.core.records import keyword_record
from classwise.report.sections import Caution, Detail, Headline, Remark, Section
from classwise.report.text import as_text


@keyword_record
class Report:
    """The result of a job. Printing it shows what the command prints.

    Each job returns a subclass with the parts that it has, such as `model`, `validation`, `scores` or `cover`.
    """

    title: str
    source: str = ""  # The name of the main input.
    files: tuple[str, ...] = ()  # All that was read, which no report may replace.
    remarks: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    written: tuple[str, ...] = ()
    call: tuple[tuple[str, str], ...] = ()  # The job's inputs, and its options that are not at their defaults.

    def sections(self, detail: Detail = Detail.BRIEF) -> list[Section]:
        headline = self._headline()
        return [
            *([headline] if headline else []),
            *map(Caution, self.warnings),
            *map(Remark, self.remarks),
            *self._body(detail),
        ]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. An undefined measure is None."""
        remarks = {"remarks": self.remarks} if self.remarks else {}
        return _plain(self._data() | remarks | {"warnings": self.warnings})

    def __str__(self) -> str:
        return self.as_text()

    def as_text(self, verbose: bool = False) -> str:
        """What the command prints, with or without `--verbose`."""
        return as_text(self.sections() if verbose else self._summary())

    def __repr__(self) -> str:
        return str(self)  # What a notebook shows.

    def _summary(self) -> list[Section]:
        return self.sections()

    def _headline(self) -> Headline | None:
        return None

    def _body(self, detail: Detail) -> Iterator[Section]:
        return iter(())

    def _data(self) -> dict[str, Any]:
        return {}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
