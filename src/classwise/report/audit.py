"""The audit of training areas, as tables and as data."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from classwise.accuracy.audit import POORLY_SEPARATED, Audit
from classwise.core.errors import counted
from classwise.report.table import COUNT, TEXT, Table

_SHORT_ROWS, _FULL_ROWS = 8, 100


def audit_tables(audit: Audit, whole: bool) -> Iterator[Table]:
    survey, problems = audit.survey, audit.problems()
    noun, labels, pixels = survey.areas.noun, survey.areas.parts.labels, survey.part_pixels()
    columns: list[tuple[str, str, Any]]
    most = None if whole else _FULL_ROWS if audit.full else _SHORT_ROWS
    if audit.full or whole:
        by_class = {"Areas": None, "Pixels": pixels, **{name.capitalize(): has for name, has in problems.items()}}
        columns = [
            (name, COUNT, np.bincount(labels.codes, values, len(labels.classes)).astype(int))
            for name, values in by_class.items()
        ]
        yield Table.of("audit_classes", f"Audit of {survey.areas.path}", [("Class", TEXT, labels.classes), *columns])

    parts = _parts(audit)
    rank = {suspect.part: at for at, suspect in enumerate(audit.suspects)}
    kind = np.argmax([*problems.values(), np.ones(len(parts), bool)], axis=0)
    order = sorted(range(len(parts)), key=lambda at: (kind[at], rank.get(at, 0), parts[at]["feature"]))
    listed = [parts[at] for at in order if audit.full or whole or parts[at]["problems"]]
    if listed:
        columns = [
            ("Patch" if noun == "patch" else "Feature", "d", [part["feature"] for part in listed[:most]]),
            ("Class", TEXT, [part["class"] for part in listed[:most]]),
            ("Pixels", COUNT, [part["pixels"] for part in listed[:most]]),
            ("Problem", TEXT, ["; ".join(part["problems"]) for part in listed[:most]]),
        ]
        rest = [f"And {len(listed) - most:,} more; --json lists them all."] if most and len(listed) > most else []
        yield Table.of(
            "audit_parts",
            f"Each {noun}" if audit.full or whole else f"{counted(len(listed), noun)} to look at",
            columns,
            rest,
        )

    pairs = [pair for pair in audit.separability if audit.full or whole or pair[2] < POORLY_SEPARATED]
    if pairs:
        first, second, distances = map(list, zip(*pairs[:most], strict=True))
        classes = survey.samples.classes
        columns = [
            ("Class", TEXT, classes[first]),
            ("Other class", TEXT, classes[second]),
            ("Distance", ".3f", distances),
        ]
        notes = [
            f"2 is fully apart; below {POORLY_SEPARATED} the classes overlap. Many bands and few pixels flatter it."
        ]
        notes += [f"And {len(pairs) - most:,} more pairs."] if most and len(pairs) > most else []
        yield Table.of("separability", "Jeffries-Matusita separability, the lowest first", columns, notes)


def audit_data(audit: Audit) -> dict[str, Any]:
    survey, classes = audit.survey, audit.survey.samples.classes
    return {
        "unit": survey.areas.noun,
        "classes": classes,
        "pixels": survey.samples.known_labels.counts(),
        "nodata_pixels": (~survey.usable).sum(),
        "conflicting_pixels": survey.areas.conflicts,
        **{name.replace(" ", "_"): has.sum() for name, has in audit.problems().items()},
        "parts": _parts(audit),
        "separability": [
            {"classes": classes[[a, b]], "jeffries_matusita": distance} for a, b, distance in audit.separability
        ],
    }


def _parts(audit: Audit) -> list[dict[str, Any]]:
    survey, parts = audit.survey, audit.survey.areas.parts
    columns = parts.features, parts.labels.classes[parts.labels.codes], survey.part_pixels()
    described = [
        {"feature": feature, "class": name, "pixels": pixels, "problems": []}
        for feature, name, pixels in zip(*(column.tolist() for column in columns), strict=True)
    ]
    details = {
        "likely mislabelled": {
            part: f": {share:.0%} held out as {survey.samples.classes[code]}" for part, code, share in audit.suspects
        },
        "in conflict": {
            at: f": {counted(count, 'pixel')}" for at, count in enumerate(parts.conflicts.tolist()) if count
        },
        "on nodata": {
            at: f": {counted(count, 'pixel')}"
            for at, count in enumerate(survey.part_pixels(usable=False).tolist())
            if count
        },
    }
    for name, has in audit.problems().items():
        for at in np.flatnonzero(has).tolist():
            described[at]["problems"].append(name + details.get(name, {}).get(at, ""))
    return described
