"""From a table's columns to the arrays of samples."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from classwise.core.errors import DataError, counted, listing, warn
from classwise.formats.spreadsheet import from_spreadsheet
from classwise.formats.tables.numbers import MISSING, TRUTHS, as_numbers
from classwise.samples import Samples
from classwise.samples.labels import Labels

type Locate = Callable[[int, str], str]  # From a column and a cell's text to its place in the file.
WEIGHTS = "weights"  # A frame's column beyond those of the heading.


@dataclass(frozen=True)
class Heading:
    """What a file says about its columns."""

    source: str
    names: Sequence[str]
    named: bool  # If not, the names only number the columns.
    numeric: Sequence[bool]
    decimal: str = "."
    label: int | None = None  # The format's own choice of label column.
    declared: Sequence[str] = ()  # Words that it lists as values, so that none of them means a gap.


@dataclass(frozen=True)
class Columns:
    """The position of the column with each role."""

    heading: Heading
    features: list[int]
    label: int | None
    id: int | None
    group: int | None
    description: int | None
    keeps_blank_rows: bool  # Among rows to classify, one of empty cells is a row of missing values, and not a gap.
    known_classes: Sequence[object] = ()

    def samples(self, frame: pl.DataFrame, locate: Locate) -> Samples:
        if not self.keeps_blank_rows and all(frame.null_count().row(0)):
            frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
        names, series = self.heading.names, frame.get_columns()
        if self.group is not None and (gaps := series[self.group].null_count()):
            raise DataError(f"{self.heading.source}: {counted(gaps, 'row')} without a group; fill them in")
        return Samples(
            pl.DataFrame([self._numbers(series[at], at, locate) for at in self.features]).to_numpy(order="c"),
            None
            if self.label is None
            else self._labels(series[self.label], f"{self.heading.source}, column {names[self.label]!r},"),
            tuple(names[at] for at in self.features) if self.heading.named else None,
            groups=None if self.group is None else self._identifiers(series, self.group),
            ids=None if self.id is None else self._identifiers(series, self.id),
            weights=frame[WEIGHTS].to_numpy() if WEIGHTS in frame.columns else None,
            descriptions=None if self.description is None else self._identifiers(series, self.description).astype(str),
            label_name=None if self.label is None else names[self.label],
        )

    def _numbers(self, column: pl.Series, at: int, locate: Locate) -> pl.Series:
        if column.dtype != pl.String:
            return column if column.dtype.is_integer() or column.dtype.is_float() else column.cast(pl.Float64)
        numbers = as_numbers(column.replace(TRUTHS), self.heading.decimal)
        if len(faults := column.filter(numbers.is_null() & ~column.is_in(MISSING))):
            raise DataError(
                f"{locate(at, faults[0])}: "
                f"{faults[0][:40]!r} in the column {self.heading.names[at]!r} is not a number; "
                "correct it, leave it empty if it is missing, or --drop the column"
            )
        return numbers

    def _labels(self, column: pl.Series, source: str) -> Labels:
        if column.dtype.is_numeric() and not column.null_count():
            return Labels.read(column.to_numpy(), source)
        column = column.cast(pl.String)
        distinct = column.drop_nulls().unique(maintain_order=True)
        codes = column.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        written = distinct.filter(~distinct.is_in(MISSING))
        declared = distinct.filter(distinct.is_in(list(self.heading.declared)))
        numbers = as_numbers(declared, ".")
        would_change = numbers.drop_nulls().n_unique() < numbers.count() or (numbers % 1 != 0).any()
        if len(declared) and (would_change or not len(written)):
            # Nominal values stay as they are written, where reading them would merge 01 and 1, or lose them all.
            return Labels(distinct.to_numpy(), codes).renamed([name if name in declared else None for name in distinct])
        if not as_numbers(written, self.heading.decimal).null_count():
            is_whole = written.cast(pl.Int64, strict=False).null_count() == 0  # Exact beyond 2^53.
            if is_whole:
                names: Any = ["" if name in MISSING else name for name in distinct]
            else:
                names = as_numbers(distinct, self.heading.decimal)
            return Labels(np.array(names), codes).tidied(source)
        # Among words, None is one too, and so is NA among codes such as EU.
        words = {
            "None",
            *self.known_classes,
            *self.heading.declared,
            *(["NA"] if all(re.fullmatch("[A-Z]{2}", name) for name in written) else []),
        }
        if blanks := [name for name in distinct if name in MISSING and name not in words]:
            warn(f"{source} has {listing(map(repr, blanks))}, which is taken for no label; if it is a class, rename it")
        return Labels(
            np.array(["" if name in blanks else from_spreadsheet(name) for name in distinct], str), codes
        ).tidied(source)

    def _identifiers(self, series: list[pl.Series], at: int) -> np.ndarray:
        """Integers where that loses nothing, else text."""
        column = series[at].bin.encode("hex") if series[at].dtype == pl.Binary else series[at]
        if column.dtype.is_nested():
            raise DataError(f"{self.heading.source}: the column {self.heading.names[at]!r} holds lists; --drop it")
        text = column.cast(pl.String).fill_null("").str.strip_suffix(".0" if column.dtype.is_float() else "")
        whole = text.cast(pl.Int64, strict=False)
        if whole.cast(pl.String).equals(text):
            return whole.to_numpy()
        return np.array([from_spreadsheet(name) for name in text], str)
