"""A report as aligned plain text."""

import unicodedata
from collections.abc import Iterable

from classwise.report.sections import Caution, Headline, Remark, Section, Table

_WIDEST = 120


def as_text(sections: Iterable[Section]) -> str:
    paragraphs = []
    for section in sections:
        if isinstance(section, Table):
            paragraphs.append(table_text(section))
        elif line := as_sentence(section):
            paragraphs.append(printable(line))
    return "\n\n".join(paragraphs)


def as_sentence(section: Section) -> str:
    """Nothing for a section that is not made of words."""
    if isinstance(section, Headline):
        return f"{section.figure} {section.what} ({section.how})" + (f". {section.caveat}" if section.caveat else "")
    if isinstance(section, Caution):
        return f"Warning: {section.text}"
    return section.text if isinstance(section, Remark) else ""


def table_text(table: Table) -> str:
    rows = [
        [printable(text) for text in row]
        for row in (table.header, *([str(cell) for cell in row] for row in table.rows))
    ]
    if table.is_matrix and sum(max(_width(name), 6) + 2 for name in rows[0]) > _WIDEST:
        rows = _with_numbered_classes(rows)
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    numeric = table.numeric
    rows.insert(1, ["-" * width for width in widths])

    def line(row: list[str]) -> str:
        gaps = [" " * (width - _width(text)) for text, width in zip(row, widths, strict=True)]
        cells = [gap + text if right else text + gap for text, gap, right in zip(row, gaps, numeric, strict=True)]
        return ("  " + "  ".join(cells)).rstrip()

    return "\n".join(
        [
            printable(table.title),
            *map(line, rows if table.rows else []),
            *(f"  {printable(note)}" for note in table.notes),
        ]
    )


def printable(text: str) -> str:
    """Without control characters, with which a class name could drive the terminal."""
    if text.isprintable():
        return text
    return "".join(" " if unicodedata.category(char) == "Cc" else char for char in text)


def _with_numbered_classes(rows: list[list[str]]) -> list[list[str]]:
    if max(map(len, rows[0][1:])) <= 6:
        return rows
    header = [rows[0][0], *(f"[{at}]" for at in range(1, len(rows))), *rows[0][len(rows) :]]
    return [header, *([f"[{at}] {row[0]}", *row[1:]] for at, row in enumerate(rows[1:], 1))]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF") for char in text)
