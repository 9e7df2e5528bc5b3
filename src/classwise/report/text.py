"""A report as aligned plain text."""

import unicodedata
from collections.abc import Iterable

from classwise.report.sections import Caution, Headline, Remark, Section, Table

_WIDEST = 120


def as_text(sections: Iterable[Section]) -> str:
    lines = []
    for section in sections:
        if isinstance(section, Table):
            lines.append(f"\n{table_text(section)}\n")
        elif line := as_sentence(section):
            lines.append(printable(line))
            if isinstance(section, Headline) and section.caveat:
                lines.append(section.caveat)
    return "\n".join(lines).replace("\n\n\n", "\n\n").strip("\n")


def as_sentence(section: Section) -> str:
    """Nothing for a section that is not made of words."""
    if isinstance(section, Headline):
        return f"{section.figure} {section.what} ({section.how})"
    if isinstance(section, Caution):
        return f"Warning: {section.text}"
    return section.text if isinstance(section, Remark) else ""


def table_text(table: Table) -> str:
    rows = texts_of(table)
    widths = [max(map(text_width, column)) for column in zip(*rows, strict=True)]
    numeric = table.numeric
    rows.insert(1, ["-" * width for width in widths])

    def line(row: list[str]) -> str:
        gaps = [" " * (width - text_width(text)) for text, width in zip(row, widths, strict=True)]
        cells = [gap + text if right else text + gap for text, gap, right in zip(row, gaps, numeric, strict=True)]
        return ("  " + "  ".join(cells)).rstrip()

    return "\n".join(
        [
            printable(table.title),
            *map(line, rows if table.rows else []),
            *(f"  {printable(note)}" for note in table.notes),
        ]
    )


def texts_of(table: Table) -> list[list[str]]:
    """The header and the rows. A matrix that would be too wide has numbers over its columns."""
    rows = [[printable(str(cell)) for cell in row] for row in (table.header, *table.rows)]
    is_too_wide = table.is_matrix and sum(max(text_width(name), 6) + 2 for name in rows[0]) > _WIDEST
    return _with_numbered_classes(rows) if is_too_wide else rows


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


def text_width(text: str) -> int:
    if text.isascii():
        return len(text)
    shown = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in shown)
