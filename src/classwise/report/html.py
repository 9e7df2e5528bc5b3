"""A report as one self-contained page."""

import base64
import hashlib
import io
import platform
import re
import warnings
from collections.abc import Callable
from datetime import date
from importlib.metadata import version
from itertools import groupby
from pathlib import PurePath
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup

from classwise.report import figures
from classwise.report.report import Report
from classwise.report.sections import Caution, Detail, Explorer, Headline, Picture, Remark
from classwise.report.text import texts_of

_LIBRARIES = ("classwise", "numpy", "numba", "rasterio", "scikit-learn")
_FIRST_SCREEN = (Headline, Caution)


def as_html(report: Report, command: str | None) -> str:
    loader = jinja2.PackageLoader("classwise.report", "page")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, finalize=_without_folders(report, command)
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


def _without_folders(report: Report, command: str | None) -> Callable[[Any], Any]:
    """A page is handed to others, who have no business with local folders, or with the keys in an address."""
    named = [*report.files, *report.written, *(item for _, text in report.call for item in text.split(", "))]
    words = [
        re.sub(r"^--[\w-]+=", "", quoted or bare) for quoted, bare in re.findall(r"'([^']*)'|(\S+)", command or "")
    ]
    paths = {
        path
        for path in named + words
        if re.search(r"^[/~]|[/\\].*(\.\w{2,8}|\*)[/\\]?$|://", path)
        and "=" not in PurePath(path).name.partition("?")[0]
    }
    paths |= {path for path in (*report.files, *report.written) if re.search(r"[/\\]", path)}
    paths |= {path.partition("?")[0] for path in paths}
    known = re.compile("|".join(map(re.escape, sorted(paths, key=len, reverse=True))) or "$^")

    def shorten(value: Any) -> Any:
        if type(value) is not str or value.startswith("data:"):
            return value
        return known.sub(lambda path: PurePath(path[0].partition("?")[0]).name, value)

    return shorten


def _embedded(picture: Picture) -> dict[str, Any]:
    """Its text stays text, so the reader's own fonts draw any script."""
    figure = picture.draw(figures)
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "classwise"}
    with warnings.catch_warnings(action="ignore", category=UserWarning), matplotlib.rc_context(settings):
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return {"data": base64.b64encode(svg.getvalue()).decode(), "pixels": int(100 * figure.get_figwidth())}
