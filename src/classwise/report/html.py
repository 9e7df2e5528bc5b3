"""A report as one self-contained page."""

import base64
import io
import platform
import warnings
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from classwise.core.errors import counted
from classwise.report import figures
from classwise.report.content import Report
from classwise.report.table import Cell, Table
from classwise.report.tables import tables

_LIBRARIES = ("classwise", "numpy", "numba", "rasterio", "scikit-learn")


class _Section(NamedTuple):
    title: str
    plots: list[tuple[Callable[[Report], Any], str]]
    tables: list[str]
    folded: tuple[str, ...] = ()  # Tables that open on a click.


_SECTIONS = [
    _Section("Map", [(figures.plot_map, "")], ["cover", "predicted"]),
    _Section(
        "Areas",
        [(figures.plot_areas, "Counting pixels is biased by the map's errors. The estimates correct for them.")],
        ["areas"],
    ),
    _Section(
        "Methods", [(figures.plot_comparison, "Bars show the spread. A lead within it may be chance.")], ["comparison"]
    ),
    _Section(
        "Accuracy",
        [(figures.plot_confusion, "Each row is a true class, shaded by the share of it that went to each column.")],
        ["estimate", "estimate_by_class", "by_class", "errors", "overall"],
        ("area_shares", "confusion", "shares"),
    ),
    _Section(
        "Confidence",
        [
            (figures.plot_confidence, "The model's probability of the class that it chose."),
            (figures.plot_reliability, "Points below the diagonal mean that the model is surer than it should be."),
        ],
        [],
    ),
    _Section(
        "Training data",
        [(figures.plot_signatures, "Each class's mean, and one standard deviation either side.")],
        ["audit_classes", "training"],
        ("audit_parts", "separability"),
    ),
    _Section("Details", [], ["facts"]),
]


def as_html(report: Report, command: str | None) -> str:
    report = replace(report, audit=report.audit and replace(report.audit, full=True))
    everything = list(tables(report))

    def chosen(keys: Any) -> list[Table]:
        return [table for key in keys for table in everything if table.key == key]

    sections = []
    for title, plots, shown, folded in _SECTIONS:
        pictures = [
            (_embedded(figure), figure.get_figwidth(), caption) for plot, caption in plots if (figure := plot(report))
        ]
        if pictures or chosen([*shown, *folded]):
            sections.append({"title": title, "pictures": pictures, "tables": chosen(shown), "folded": chosen(folded)})
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("classwise.report", ""), autoescape=True, trim_blocks=True
    )
    return environment.get_template("page.html").render(
        report=report,
        source=Path(report.scene.name if report.scene else report.cover.path if report.cover else "").name,
        headline=_headline(report),
        notes=[*(report.model.notes if report.model else ()), *report.remarks],
        sections=sections,
        command=command,
        today=date.today().isoformat(),
        versions=[*(f"{name} {version(name)}" for name in _LIBRARIES), f"Python {platform.python_version()}"],
    )


def _headline(report: Report) -> dict[str, str] | None:
    if estimate := report.estimate:
        figure = f"{estimate.overall.value:.1%} ± {Cell(float(estimate.overall.half_width), '.1%')}"
        return {
            "figure": figure,
            "what": "area-adjusted accuracy, with its 95% interval",
            "how": f"{estimate.basis}; {counted(report.scores.n if report.scores else 0, 'point')}",
        }
    if not (scores := report.main_scores):
        return None
    best = f"{report.comparison.trials[0].model.method} is best: " if report.comparison else ""
    caveat = (
        "This scores the model on the labelled areas. Only a random sample of the map gives the map's own accuracy."
    )
    how = f"{scores.correct:,} of {scores.n:,} correct; {scores.basis}"
    return {
        "figure": str(Cell(scores.accuracy, ".1%")),
        "what": f"{best}overall accuracy",
        "how": how,
        "caveat": caveat if report.scene else "",
    }


def _embedded(figure: Any) -> str:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A glyph that the font lacks.
        figure.savefig(picture := io.BytesIO(), format="png", dpi=160, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
