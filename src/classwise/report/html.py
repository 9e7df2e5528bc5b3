"""A report as one self-contained page."""

import base64
import hashlib
import io
import platform
import warnings
from datetime import date
from importlib.metadata import version
from itertools import groupby
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup

from classwise.report import figures
from classwise.report.privacy import without_folders
from classwise.report.report import Report
from classwise.report.sections import Caution, Detail, Explorer, Headline, Picture, Remark
from classwise.report.text import texts_of

_LIBRARIES = ("classwise", "numpy", "numba", "rasterio", "scikit-learn")
_FIRST_SCREEN = (Headline, Caution)


def as_html(report: Report, command: str | None) -> str:
    loader = jinja2.PackageLoader("classwise.report", "page")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, finalize=without_folders(report, command)
    )
    script, styles = (loader.get_source(environment, name)[0] for name in ("map.js", "page.css"))
    sections, view = report.sections(Detail.PAGE), None
    top = max((at for at, own in enumerate(sections) if isinstance(own, Explorer)), default=0)
    is_first = [
        isinstance(own, _FIRST_SCREEN) or (at < top and isinstance(own, Remark)) for at, own in enumerate(sections)
    ]
    if sections and isinstance(shown := sections[top], Explorer):
        from classwise.report.explorer import view_of

        view = view_of(shown)
    rest = [own for own, first in zip(sections, is_first, strict=True) if not (first or isinstance(own, Explorer))]
    return environment.get_template("page.html").render(
        report=report,
        verdict=[(type(own).__name__, own) for own, first in zip(sections, is_first, strict=True) if first],
        view=view,
        runs=[(kind.__name__, list(run)) for kind, run in groupby(rest, type)],
        embedded=_embedded,
        texts_of=texts_of,
        command=command,
        today=date.today().isoformat(),
        versions=[*(f"{name} {version(name)}" for name in _LIBRARIES), f"Python {platform.python_version()}"],
        styles=Markup(styles),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _embedded(picture: Picture) -> dict[str, Any]:
    """Its text stays text, so the reader's own fonts draw any script."""
    figure = picture.draw(figures)
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "classwise"}
    with warnings.catch_warnings(action="ignore", category=UserWarning), matplotlib.rc_context(settings):
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return {"data": base64.b64encode(svg.getvalue()).decode(), "pixels": int(100 * figure.get_figwidth())}
