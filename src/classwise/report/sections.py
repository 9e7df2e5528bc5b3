"""What a result is made of. A renderer draws these without knowing the job."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

TEXT, COUNT, SHARE, REAL, AREA = "", ",d", ".1%", ".4f", ",.2f"

type Column = tuple[str, str, Iterable[Any]]  # Its heading, format and values.


class Detail(Enum):
    """How much a renderer has room for."""

    BRIEF = auto()
    PAGE = auto()
    EVERYTHING = auto()


class Headline(NamedTuple):
    figure: str
    what: str
    how: str
    caveat: str = ""


class Heading(NamedTuple):
    title: str


class Caution(NamedTuple):
    """A warning."""

    text: str


class Remark(NamedTuple):
    text: str


class Picture(NamedTuple):
    name: str
    caption: str
    draw: Callable[[Any], Any]  # Takes the module `figures`, which is slow to import, and gives a Matplotlib figure.


class Explorer(NamedTuple):
    """A map to pan and zoom, with whichever of these there are."""

    scene: Any = None
    cover: Any = None
    model: Any = None
    audit: Any = None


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
    title: str
    header: Sequence[str]
    rows: list[list[Cell]]
    notes: Sequence[str] = ()
    is_matrix: bool = False
    is_folded: bool = False  # On a page, it opens on a click.
    boxes: Sequence[str] = ()  # For each row, where it is on the map: its left, top, right and bottom in pixels.

    @staticmethod
    def of(
        title: str,
        columns: Sequence[Column],
        notes: Sequence[str] = (),
        is_folded: bool = False,
        is_matrix: bool = False,
    ) -> Table:
        cells = [[Cell(str(value) if form == TEXT else value, form) for value in values] for _, form, values in columns]
        rows = [list(row) for row in zip(*cells, strict=True)]
        return Table(title, [heading for heading, _, _ in columns], rows, notes, is_matrix, is_folded)

    @staticmethod
    def matrix(title: str, classes: np.ndarray, cells: np.ndarray, form: str) -> Table:
        predicted = [str(name) for name in classes]
        if np.nansum(cells[:, -1]):
            predicted.append("(unclassified)")
        rows = [
            [Cell(str(name)), *(Cell(value, form) for value in row[: len(predicted)])]
            for name, row in zip(classes, cells.tolist(), strict=True)
        ]
        return Table(title, ["Reference \\ predicted", *predicted], rows, is_matrix=True, is_folded=True)

    @property
    def numeric(self) -> list[bool]:
        return [any(row[at].form != TEXT for row in self.rows) for at in range(len(self.header))]


type Section = Headline | Heading | Caution | Remark | Picture | Explorer | Table
