"""Accuracy and class areas from a probability sample."""

from collections.abc import Iterator
from typing import Any

from classwise.accuracy.areas import Estimate, Estimated
from classwise.core.errors import counted
from classwise.report.parts.scores import BY_CLASS, MATRIX_CLASSES, measure_row
from classwise.report.sections import (
    AREA,
    REAL,
    SHARE,
    TEXT,
    Cell,
    Column,
    Detail,
    Heading,
    Headline,
    Picture,
    Section,
    Table,
)

_OF_AGREEMENT = ("kappa", "quantity_disagreement", "allocation_disagreement")


def estimate_headline(estimate: Estimate, points: int) -> Headline:
    value, _, low, high = (Cell(float(part), SHARE) for part in estimate.overall)
    what = f"area-adjusted accuracy, with a 95% interval of {low} to {high}"
    return Headline(str(value), what, f"{estimate.basis}; {counted(points, 'point')}")


def estimate_sections(estimate: Estimate, detail: Detail) -> Iterator[Section]:
    classes, agreement, basis = estimate.classes, estimate.agreement, f"area-adjusted; {estimate.basis}"
    form = ",.0f" if estimate.total > 1e4 else AREA
    yield Heading("Areas")
    caption = "Counting pixels is biased by the map's errors. The estimates correct for them."
    yield Picture(
        "areas", caption, lambda figures: figures.areas(classes, estimate.areas, estimate.mapped, estimate.unit)
    )
    columns: list[Column] = [
        ("Class", TEXT, classes),
        *_with_interval("Estimated", form, estimate.areas),
        ("Share", SHARE, estimate.shares.value),
        ("On the map", form, estimate.mapped),
        ("Textbook ±", form, estimate.areas.half_width),
    ]
    note = (
        "Quote the interval. The textbook's 1.96 standard errors are too few where the sample may have missed a class."
    )
    yield Table.of(f"Class areas in {estimate.unit} ({estimate.basis})", columns, [note])

    yield Heading("Accuracy")
    rows = [measure_row(key, getattr(agreement, key)) for key in _OF_AGREEMENT]
    bounds = [
        [Cell(name), Cell(float(value), ".2%")]
        for name, value in zip(
            ("Its 95% interval, from", "Its 95% interval, to", "Its textbook interval, ±"),
            (estimate.overall.low, estimate.overall.high, estimate.overall.half_width),
            strict=True,
        )
    ]
    rows = [measure_row("accuracy", agreement.overall), *bounds, *rows]
    yield Table(f"Accuracy of the map ({basis})", ["Measure", "Value"], rows)
    columns = [
        ("Class", TEXT, classes),
        *_with_interval(*BY_CLASS["users_accuracy"], estimate.users),
        *_with_interval(*BY_CLASS["producers_accuracy"], estimate.producers),
        ("Average", SHARE, agreement.averages),
        ("F score", REAL, agreement.f_scores),
    ]
    yield Table.of(f"Accuracy by class ({basis})", columns)
    caption = "Shares of the whole area. Each row is a true class, shaded by the share of it that went to each column."
    yield Picture("confusion", caption, lambda figures: figures.confusion(classes, agreement.cells))
    if detail is Detail.EVERYTHING or len(classes) <= MATRIX_CLASSES:
        yield Table.matrix(f"Confusion matrix, shares of the area ({basis})", classes, agreement.cells, ".2%")


def _with_interval(heading: str, form: str, measure: Estimated) -> list[Column]:
    return [(heading, form, measure.value), ("95% from", form, measure.low), ("to", form, measure.high)]


def estimate_data(estimate: Estimate) -> dict[str, Any]:
    agreement = estimate.agreement
    data: dict[str, Any] = {
        "basis": estimate.basis,
        "area_confusion": agreement.cells[:, :-1],
        "f_score": agreement.f_scores,
    }
    data |= {key: getattr(agreement, key) for key in _OF_AGREEMENT}
    data |= dict.fromkeys(("area_ha", "area_ha_95", "area_ha_low", "area_ha_high"))  # A map may have no hectares.
    measures = {
        "accuracy": estimate.overall,
        "users_accuracy": estimate.users,
        "producers_accuracy": estimate.producers,
        "area_share": estimate.shares,
        f"area_{estimate.unit}": estimate.areas,
    }
    for key, measure in measures.items():
        data |= {
            key: measure.value,
            f"{key}_95": measure.half_width,
            f"{key}_low": measure.low,
            f"{key}_high": measure.high,
        }
    return data
