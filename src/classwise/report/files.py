"""A report written in the form that its name asks for."""

import csv
import io
import json
from pathlib import Path
from typing import Any

from classwise.core.errors import OptionError, listing
from classwise.core.outputs import PathLike, check_outputs, write_text
from classwise.formats.spreadsheet import as_spreadsheet_text
from classwise.report.latex import as_latex
from classwise.report.privacy import sections_without_folders
from classwise.report.report import Report
from classwise.report.sections import Detail, Table
from classwise.report.text import as_sentence

_SUFFIXES = (".html", ".htm", ".tex", ".csv", ".json")


def report_form(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in _SUFFIXES:
        raise OptionError(f"{path}: the name of a report must end in one of {listing(_SUFFIXES)}")
    return suffix


def write_report(report: Report, path: PathLike, command: str | None = None) -> None:
    """Write a job's result to a file, as `--report` does.

    Parameters
    ----------
    report : Report
    path : path
        Its ending picks the form: .html, .tex, .csv or .json.
    command : str, optional
        What the page shows as the way to reproduce the result.

    Examples
    --------
    >>> cw.write_report(cw.train("train.csv", folds=5), "report.html")
    """
    form = report_form(path)
    check_outputs([path], report.files)
    if form == ".json":
        text = json.dumps(report.to_dict(), indent=1) + "\n"
    elif form == ".tex":
        text = as_latex(sections_without_folders(report, Detail.BRIEF))
    elif form == ".csv":
        text = _as_csv(report)
    else:
        from classwise.report.html import as_html

        text = as_html(report, command)
    write_text(path, text)


def _as_csv(report: Report) -> str:
    """Each table under its title, with every digit."""
    rows: list[Any] = []
    for section in sections_without_folders(report, Detail.EVERYTHING):
        if isinstance(section, Table):
            rows += [[section.title], [*section.header]]
            rows += [[cell.value if cell.value == cell.value else str(cell) for cell in row] for row in section.rows]
            rows += [*([note] for note in section.notes), []]
        elif sentence := as_sentence(section):
            rows += [[sentence], []]
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(
        [as_spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return out.getvalue()
