"""A titled table of values and their formats, which text, LaTeX, CSV and HTML all show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

TEXT, COUNT, SHARE, REAL, AREA = "", ",d", ".1%", ".4f", ",.2f"


@dataclass(frozen=True)
class Cell:
    value: Any
    form: str = TEXT

    def __str__(self) -> str:
        if isinstance(self.value, str):
            return self.value
        return "undefined" if math.isnan(self.value) else format(self.value, self.form)


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    header: Sequence[str]
    rows: list[list[Cell]]
    notes: Sequence[str] = ()
    is_matrix: bool = False

    @staticmethod
    def of(key: str, title: str, columns: list[tuple[str, str, Any]], notes: Sequence[str] = ()) -> "Table":
        """From (heading, format, values) for each column."""
        cells = [[Cell(str(value) if form == TEXT else value, form) for value in values] for _, form, values in columns]
        return Table(key, title, [name for name, *_ in columns], [list(row) for row in zip(*cells, strict=True)], notes)

    @staticmethod
    def matrix(key: str, title: str, classes: np.ndarray, cells: np.ndarray, form: str) -> "Table":
        predicted = [*map(str, classes), *["(unclassified)"] * bool(np.nansum(cells[:, -1]))]
        rows = [
            [Cell(str(name)), *(Cell(value, form) for value in row[: len(predicted)])]
            for name, row in zip(classes, cells.tolist(), strict=True)
        ]
        return Table(key, title, ["Reference \\ predicted", *predicted], rows, is_matrix=True)

    @property
    def numeric(self) -> list[bool]:
        return [any(row[at].form != TEXT for row in self.rows) for at in range(len(self.header))]
