"""The audit of training areas."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from classwise.accuracy.audit import MISLABELLED, POORLY_SEPARATED, TOO_SMALL, UNLIKE, Audit
from classwise.core.errors import counted
from classwise.report.sections import COUNT, TEXT, Column, Detail, Picture, Table

_MOST_ROWS = {Detail.BRIEF: 8, Detail.PAGE: 100, Detail.EVERYTHING: None}


def signatures_picture(audit: Audit, colours: Sequence[str] | None) -> Picture:
    caption = "Each class's mean and, with few classes, one standard deviation either side."
    return Picture(
        "signatures",
        caption,
        lambda figures: figures.signatures(audit.image.recipe.inputs, audit.samples.classes, audit.moments, colours),
    )


def audit_tables(audit: Audit, detail: Detail) -> Iterator[Table]:
    """In brief, only the parts and the pairs of classes that have a problem."""
    if detail is not Detail.BRIEF:
        yield _by_class(audit)
    if audit.image.areas.noun != "class":
        yield from _by_part(audit, detail)
    yield from _separability(audit, detail)


def _by_class(audit: Audit) -> Table:
    areas = audit.image.areas
    labels = areas.parts.labels
    totals = {"Areas": None, "Pixels": audit.image.counts.usable}
    totals |= {name.capitalize(): has for name, has in audit.problems().items()}
    totals = {name: has for name, has in totals.items() if has is None or has.any()}
    columns: list[Column] = [("Class", TEXT, labels.classes)]
    for name, values in totals.items():
        columns.append((name, COUNT, np.bincount(labels.codes, values, len(labels.classes)).astype(int)))
    return Table.of(f"Audit of {areas.name}", columns)


def _by_part(audit: Audit, detail: Detail) -> Iterator[Table]:
    noun, most, parts = audit.image.areas.noun, _MOST_ROWS[detail], _parts(audit)
    rank = {suspect.part: at for at, suspect in enumerate(audit.suspects)}
    gravest = np.argmax([*audit.problems().values(), np.ones(len(parts), bool)], axis=0)
    order = sorted(range(len(parts)), key=lambda at: (gravest[at], rank.get(at, 0), parts[at]["feature"]))
    troubled = [at for at in order if parts[at]["problems"]]
    lists = [(f"{counted(len(troubled), noun)} to look at", troubled, False), (f"Each {noun}", order, True)]
    for title, listed, is_folded in lists[: 1 if detail is Detail.BRIEF else 2]:
        if shown := [parts[at] for at in listed[:most]]:
            columns: list[Column] = [
                ("Patch" if noun == "patch" else "Feature", "d", [part["feature"] for part in shown]),
                ("Class", TEXT, [part["class"] for part in shown]),
                ("Pixels", COUNT, [part["pixels"] for part in shown]),
                *((axis, ".7g", [part[axis] for part in shown]) for axis in "xy"),
                ("Problem", TEXT, ["; ".join(part["problems"]) for part in shown]),
            ]
            boxes = [" ".join(f"{side:.1f}" for side in box) for box in audit.boxes[listed[:most]]]
            yield replace(Table.of(title, columns, _rest(len(listed), most), is_folded), boxes=boxes)


def _separability(audit: Audit, detail: Detail) -> Iterator[Table]:
    most, classes = _MOST_ROWS[detail], audit.samples.classes
    pairs = [pair for pair in audit.separability if detail is not Detail.BRIEF or pair[2] < POORLY_SEPARATED]
    if pairs:
        first, second, distances = map(list, zip(*pairs[:most], strict=True))
        columns: list[Column] = [
            ("Class", TEXT, classes[first]),
            ("Other class", TEXT, classes[second]),
            ("Distance", ".3f", distances),
        ]
        note = f"2 is fully apart; below {POORLY_SEPARATED} the classes overlap. Many bands and few pixels flatter it."
        title = "Jeffries-Matusita separability, the lowest first"
        yield Table.of(title, columns, [note, *_rest(len(pairs), most)], is_folded=True)


def _rest(count: int, most: int | None) -> list[str]:
    return [f"And {count - most:,} more; --json lists them all."] if most and count > most else []


def audit_data(audit: Audit) -> dict[str, Any]:
    image, classes = audit.image, audit.samples.classes
    labels = image.areas.parts.labels.among(classes)
    return {
        "unit": image.areas.noun,
        "classes": classes,
        "pixels": np.bincount(labels.codes, image.counts.usable)[: len(classes)].astype(int),
        "nodata_pixels": image.counts.unusable.sum(),
        "conflicting_pixels": image.counts.conflicting_pixels,
        **{name.replace(" ", "_"): has.sum() for name, has in audit.problems().items()},
        "parts": _parts(audit),
        "separability": [
            {"classes": classes[[a, b]], "jeffries_matusita": distance} for a, b, distance in audit.separability
        ],
    }


def _parts(audit: Audit) -> list[dict[str, Any]]:
    parts, counts = audit.image.areas.parts, audit.image.counts
    centres = audit.image.scene.grid.coordinates(*((audit.boxes[:, :2] + audit.boxes[:, 2:]) / 2).T)
    columns = parts.features, parts.labels.classes[parts.labels.codes], counts.usable, *centres
    described = [
        {"feature": feature, "class": name, "pixels": pixels, "x": x, "y": y, "problems": []}
        for feature, name, pixels, x, y in zip(*(column.tolist() for column in columns), strict=True)
    ]
    suspicions = {
        part: f"{share:.0%} held out as {audit.samples.classes[code]}"
        for part, _, code, share in audit.suspects
        if code >= 0
    }
    details: dict[str, Callable[[int], str | None]] = {
        **dict.fromkeys((MISLABELLED, UNLIKE, TOO_SMALL), suspicions.get),
        "in conflict": lambda at: counted(int(counts.conflicts[at]), "pixel"),
        "on nodata": lambda at: counted(int(counts.unusable[at]), "pixel"),
    }
    for name, has in audit.problems().items():
        for at in np.flatnonzero(has).tolist():
            detail = details[name](at) if name in details else None
            described[at]["problems"].append(f"{name}: {detail}" if detail else name)
    return described
