"""The results of the jobs that come after a first map."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from classwise.core.errors import counted
from classwise.core.records import keyword_record
from classwise.report.parts.cover import cover_data, cover_table
from classwise.report.report import Report
from classwise.report.sections import (
    AREA,
    COUNT,
    SHARE,
    TEXT,
    Column,
    Detail,
    Explorer,
    Heading,
    Headline,
    Remark,
    Section,
    Table,
)

if TYPE_CHECKING:
    from classwise.raster.class_map import ClassAreas


@keyword_record
class CleaningReport(Report):
    """Of `clean`."""

    title: str = "Cleaned map"
    cover: ClassAreas
    pixels_before: np.ndarray  # Of each class, once merged.
    steps: str

    def _body(self, detail: Detail) -> Iterator[Section]:
        if self.steps:
            yield Remark(f"Applied {self.steps}. Any accuracy of the earlier map is not that of this one.")
        yield Explorer(cover=self.cover)
        yield cover_table(self.cover, [("Pixels before", COUNT, [*self.pixels_before, self.cover.pixels[-2]])])

    def _data(self) -> dict[str, Any]:
        return cover_data(self.cover) | {"pixels_before": self.pixels_before}


@keyword_record
class ChangeReport(Report):
    """Of `change`. `pixels` and `hectares` have a row for each class before, and a column for each after."""

    title: str = "Change"
    cover: ClassAreas
    classes: Sequence[str]
    pixels: np.ndarray
    hectares: np.ndarray | None
    not_compared: float  # Of the earlier map's area, in hectares or else pixels: where either has no class.

    @property
    def _areas(self) -> np.ndarray:
        return self.pixels if self.hectares is None else self.hectares

    def _headline(self) -> Headline:
        caveat = (
            "The errors of two maps add up to false change, which often exceeds the true. For areas with intervals, "
            "give this map to classwise sample, and then to assess."
        )
        changed = max(1 - np.trace(self._areas) / self._areas.sum(), 0)
        return Headline(f"{changed:.1%}", "of the area differs between the maps", "by counting pixels", caveat)

    def _body(self, detail: Detail) -> Iterator[Section]:
        areas, (unit, form) = self._areas, ("Pixels", COUNT) if self.hectares is None else ("Hectares", AREA)
        before, after, stable = areas.sum(axis=1), areas.sum(axis=0), np.diag(areas)
        yield Explorer(cover=self.cover)
        yield Heading("Transitions")
        columns: list[Column] = [(name, form, areas[:, at]) for at, name in enumerate(self.classes)]
        columns.insert(0, ("Before \\ after", TEXT, self.classes))
        left_out = f"{unit} left out, where either map has no class: {self.not_compared:,.0f}."
        notes = [left_out] if self.not_compared >= 0.5 else []
        yield Table.of(f"{unit} in {self.cover.path}", columns, notes, is_matrix=True)
        totals = {
            "Before": before,
            "Lost": before - stable,
            "Gained": after - stable,
            "After": after,
            "Net": after - before,
        }
        yield Table.of(
            f"{unit} of each class",
            [("Class", TEXT, self.classes), *((name, form, own) for name, own in totals.items())],
        )

    def _data(self) -> dict[str, Any]:
        transitions = dict(zip(self.cover.legend.classes.tolist(), self.cover.legend.values, strict=True))
        areas = {"pixels": self.pixels, "hectares": self.hectares, "not_compared": self.not_compared}
        return {"map": self.cover.path, "classes": self.classes, **areas, "pixel_values": transitions}


@keyword_record
class PolygonsReport(Report):
    """Of `convert` on a map."""

    title: str = "Polygons"
    cover: ClassAreas
    output: str
    count: int

    def _body(self, detail: Detail) -> Iterator[Section]:
        yield Remark(f"Wrote {counted(self.count, 'polygon')} to {self.output}.")
        yield Explorer(cover=self.cover)
        yield cover_table(self.cover)

    def _data(self) -> dict[str, Any]:
        return cover_data(self.cover) | {"polygons": self.count}


@keyword_record
class ZonesReport(Report):
    """Of `inspect` with zones. `areas` has a row for each zone: its classes, and then what has none."""

    title: str = "Areas by zone"
    cover: ClassAreas
    zones: Sequence[str]
    areas: np.ndarray

    def _body(self, detail: Detail) -> Iterator[Section]:
        unit, form = ("Pixels", ",.0f") if self.cover.hectares is None else ("Hectares", AREA)
        names = [*map(str, self.cover.legend.classes), "No class"]
        columns: list[Column] = [(name, form, own) for name, own in zip(names, self.areas.T, strict=True)]
        if not self.areas[:, -1].any():
            columns.pop()
        notes = ["A pixel counts in each zone that holds its centre. The map's errors bias these areas."]
        yield Table.of(
            f"{unit} in each zone", [("Zone", TEXT, self.zones), *columns, ("All", form, self.areas.sum(axis=1))], notes
        )
        yield Explorer(cover=self.cover)

    def _data(self) -> dict[str, Any]:
        unit = "pixels" if self.cover.hectares is None else "hectares"
        return cover_data(self.cover) | {"zones": self.zones, unit: self.areas[:, :-1], "no_class": self.areas[:, -1]}


@keyword_record
class ObjectsReport(Report):
    """Of `predict` with objects. `counts` are the polygons of each class, and `empty` those without a usable pixel."""

    title: str = "Classified polygons"
    output: str
    classes: np.ndarray
    counts: np.ndarray
    empty: int
    outside_training: float | None

    def _body(self, detail: Detail) -> Iterator[Section]:
        columns: list[Column] = [("Class", TEXT, self.classes), ("Polygons", COUNT, self.counts)]
        yield Table.of(f"{counted(int(self.counts.sum()) + self.empty, 'polygon')} in {self.output}", columns)

    def _data(self) -> dict[str, Any]:
        return {
            "classes": self.classes,
            "polygons": self.counts,
            "empty": self.empty,
            "outside_training": self.outside_training,
        }


@keyword_record
class SuggestionReport(Report):
    """Of `suggest`. `points` has the columns of the file."""

    title: str = "Where to draw next"
    output: str
    points: dict[str, np.ndarray]

    def _body(self, detail: Detail) -> Iterator[Section]:
        points = self.points
        columns: list[Column] = [
            ("x", ".8g", points["x"]),
            ("y", ".8g", points["y"]),
            ("Why", TEXT, points["reason"]),
            ("Predicted", TEXT, points["predicted"]),
            ("Confidence", SHARE, points["confidence"]),
        ]
        notes = ["Draw a training area at each, or fill in its field 'class' and give the file as further --labels."]
        yield Table.of(f"{counted(len(points['x']), 'point')} in {self.output}", columns, notes)

    def _data(self) -> dict[str, Any]:
        return {name: values for name, values in self.points.items() if name != "class"}
