"""A report is handed to others, who have no business with local folders, or with the keys in an address."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from classwise.report.report import Report
from classwise.report.sections import Detail, Section, Table


def without_folders(report: Report, command: str | None) -> Callable[[Any], Any]:
    """A function that cuts each of the job's paths in a text down to its last name."""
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


def sections_without_folders(report: Report, detail: Detail) -> Iterator[Section]:
    shorten = without_folders(report, None)
    for section in report.sections(detail):
        if isinstance(section, Table):
            yield replace(section, title=shorten(section.title), notes=[*map(shorten, section.notes)])
        else:
            yield type(section)(*map(shorten, section))
