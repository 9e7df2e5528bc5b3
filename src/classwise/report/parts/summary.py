"""A map and its training in a screenful."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from classwise.accuracy.audit import POORLY_SEPARATED, TOO_SMALL, Audit
from classwise.accuracy.measures import Scores, ratio
from classwise.core.errors import counted, listing
from classwise.methods.model import Model
from classwise.report.sections import AREA, COUNT, SHARE, TEXT, Caution, Column, Remark, Section, Table

if TYPE_CHECKING:
    from classwise.raster.class_map import ClassAreas

_MOST_CLASSES = 18
_MOST_WARNINGS = 4


def class_table(model: Model, scores: Scores | None, cover: ClassAreas | None) -> Table:
    """With many classes, those of the most area."""
    count = len(model.classes)
    sizes = cover.pixels[:count] if cover else model.counts
    rows = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
    names = [name for _, name, _ in cover.legend.entries()] if cover else model.classes.tolist()
    columns: list[Column] = [("Class", TEXT, [names[at] for at in rows]), ("Samples", COUNT, model.counts[rows])]
    if scores and scores.n:
        measures, places = (
            scores.by_class(),
            [scores.classes.tolist().index(own) for own in model.classes[rows].tolist()],
        )
        for heading, key in (("User's", "users_accuracy"), ("Producer's", "producers_accuracy")):
            values = ["not assessable" if at in scores.unassessable else measures[key][at] for at in places]
            columns.append((heading, SHARE, values))
    notes = [f"And {count - len(rows):,} smaller classes."] if count > len(rows) else []
    if cover:
        columns.insert(1, ("Value", "d", [cover.legend.values[at] for at in rows]))
        columns.append(
            ("Pixels", COUNT, sizes[rows]) if cover.hectares is None else ("Hectares", AREA, cover.hectares[rows])
        )
        columns.append(("Share", SHARE, ratio(cover.areas, cover.areas.sum())[rows]))
        if cover.pixels[-2]:
            notes.append(f"{counted(int(cover.pixels[-2]), 'pixel')} unclassified.")
        notes.append("Areas count pixels, so the map's errors bias them. classwise sample and assess correct for that.")
    return Table.of(
        f"{model.method}, on {counted(model.n_features, 'feature')}", columns, [" ".join(notes)] if notes else []
    )


def worries(warnings: Sequence[str], audit: Audit | None) -> Iterator[Section]:
    yield from map(Caution, warnings[:_MOST_WARNINGS])
    if len(warnings) > _MOST_WARNINGS:
        yield Remark(f"And {counted(len(warnings) - _MOST_WARNINGS, 'more warning')}.")
    if audit is None:
        return
    features, classes = audit.image.areas.parts.features, audit.samples.classes
    if doubts := [f"{features[own.part]} ({own.verdict})" for own in audit.suspects if own.verdict != TOO_SMALL]:
        yield Remark(f"Look at {audit.image.areas.noun} {listing(doubts, 3)}.")
    if pairs := [f"{classes[a]} from {classes[b]}" for a, b, apart in audit.separability if apart < POORLY_SEPARATED]:
        yield Remark(f"Hard to tell apart: {listing(pairs, 3)}.")
