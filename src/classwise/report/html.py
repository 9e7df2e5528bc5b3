"""A report as one self-contained page."""

import base64
import io
import platform
import warnings
from datetime import date
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2

from classwise.report import figures
from classwise.report.report import Report
from classwise.report.sections import Detail, Picture

_LIBRARIES = ("classwise", "numpy", "numba", "rasterio", "scikit-learn")


def as_html(report: Report, command: str | None) -> str:
    loader = jinja2.PackageLoader("classwise.report", "")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    return environment.get_template("page.html").render(
        title=report.title,
        source=Path(report.source).name,
        runs=[(kind.__name__, list(run)) for kind, run in groupby(report.sections(Detail.PAGE), type)],
        embedded=_embedded,
        command=command,
        today=date.today().isoformat(),
        versions=[*(f"{name} {version(name)}" for name in _LIBRARIES), f"Python {platform.python_version()}"],
    )


def _embedded(picture: Picture) -> dict[str, Any]:
    figure = picture.draw(figures)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A glyph that the font lacks.
        figure.savefig(png := io.BytesIO(), format="png", dpi=160, metadata={"Software": None})
    return {"data": base64.b64encode(png.getvalue()).decode(), "pixels": int(100 * figure.get_figwidth())}
