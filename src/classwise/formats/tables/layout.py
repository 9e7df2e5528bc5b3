"""Where the header and the data of a delimited file are, judged from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import compress, pairwise
from typing import NamedTuple

from classwise.core.errors import DataError, OptionError, counted, note
from classwise.core.names import is_label_name
from classwise.formats.tables.numbers import MISSING, decimal_mark, is_number, plain_value
from classwise.options.reading import TableOptions

_SEPARATORS = "\t;|, "  # Where several would do, the first: a comma may be a decimal mark, and a space part of a name.
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_LINES_JUDGED = 300


@dataclass(frozen=True)
class Layout:
    separator: str  # A space stands for any run of blanks.
    names: list[str]
    named: bool  # If not, the names only number the columns.
    numeric: list[bool]
    first_line: int  # How many lines come before the data.
    decimal: str = "."
    quote: str = '"'

    def cells(self, line: str) -> list[str]:
        return split(line, self.separator, self.quote)

    def is_comment(self, line: str) -> bool:
        """A line as wide as the table is a row, even if it starts as #N/A does."""
        return line.startswith("#") and (self.separator == " " or len(self.cells(line)) != len(self.names))


def split(line: str, separator: str, quote: str = '"') -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    if quote not in line:
        return [cell.strip() for cell in line.split(None if separator == " " else separator)]
    return [
        cell.strip() for cell in next(csv.reader([line], delimiter=separator, quotechar=quote, skipinitialspace=True))
    ]


class _Row(NamedTuple):
    line: int
    cells: list[str]
    is_remark: bool  # It starts with "# ", as comments and NumPy's headers do.


class _Body(NamedTuple):
    """The later rows, which are surely data, and so show what data looks like."""

    rows: list[list[str]]
    numeric: list[bool]

    @staticmethod
    def of(rows: list[_Row]) -> _Body:
        plain = [row.cells for row in rows if not row.is_remark] or [rows[-1].cells]
        later = plain[len(plain) // 2 :]
        width = Counter(map(len, later)).most_common(1)[0][0]
        later = [cells for cells in later if len(cells) == width]
        columns = zip(*later, strict=True)
        return _Body(
            later, [2 * sum(map(is_number, cells)) >= sum(cell not in MISSING for cell in cells) for cells in columns]
        )

    @property
    def width(self) -> int:
        return len(self.numeric)

    def is_data(self, row: _Row) -> bool:
        """Mostly numbers where the later rows have them. A title fills too few cells."""
        if row.is_remark or len(row.cells) < min(2, self.width):
            return False
        filled = [cell for cell, wanted in zip(row.cells, self.numeric, strict=False) if wanted and cell not in MISSING]
        if not filled:
            return (
                len(row.cells) == self.width
                and all(cell in MISSING[1:] for cell in compress(row.cells, self.numeric))
                and any(self.numeric)
            )
        numbers = sum(map(is_number, filled))
        return numbers == len(filled) or (2 * numbers >= len(filled) and 2 * sum(map(bool, row.cells)) >= self.width)

    def could_be_units(self, row: _Row) -> bool:
        """Words, and no numbers, where the later rows have numbers; and none of their words."""
        over_numbers = [cell for cell in compress(row.cells, self.numeric) if cell not in MISSING]
        words = {cell for cells in self.rows for cell in cells} - {*MISSING}
        return (
            any(cell.strip("-\u2013.") for cell in over_numbers)  # A dash may as well stand for a missing number.
            and not row.cells[0].startswith("#")
            and not any(is_number(cell) or cell in words for cell in row.cells)
        )

    def could_be_header(self, row: _Row) -> bool:
        if row.is_remark:
            return len(row.cells) == self.width and any(map(is_label_name, row.cells))
        used = sum(map(any, zip(*self.rows, strict=True)))
        return len(row.cells) in (self.width, self.width - 1) and 2 * sum(map(bool, row.cells)) > used


def find_layout(lines: list[str], options: TableOptions, source: str) -> Layout:
    start = options.skip_rows or 0
    numbered = [
        (at, line)
        for at, line in enumerate(lines[start : start + _LINES_JUDGED], start)
        if line.strip(_SEPARATORS + '"\x1a\0')
    ]
    if not numbered:
        raise DataError(f"{source} has no rows of data")
    separator = _separator([line for _, line in numbered if not line.startswith("# ")], options.separator)
    rows = [_Row(at, split(line.removeprefix("# "), separator), line.startswith("# ")) for at, line in numbered]
    body = _Body.of(rows)
    header, first = _header_and_first_row(rows, body, options, source)
    last_above = first - 1
    if header is not None and first < len(rows) and body.could_be_units(rows[first]):
        note(f"{source}: line {rows[first].line + 1} is taken for units, and skipped")
        last_above, first = first, first + 1
    if first >= len(rows):
        raise DataError(f"{source} has no rows of data")
    if titles := sum(not row.is_remark for row in rows[: first if header is None else header]):
        note(f"{source}: {counted(titles, 'line')} above the table skipped")
    names = [f"column_{at + 1}" for at in range(body.width)] if header is None else _names(rows[header], body, source)
    cells = [cell for row in rows[first:] for cell in compress(row.cells, body.numeric)]
    decimal = options.decimal or decimal_mark(cells, separator, source)
    return Layout(
        separator,
        names,
        header is not None,
        body.numeric,
        rows[first].line if header is None else rows[last_above].line + 1,
        decimal,
    )


def _separator(lines: list[str], given: str | None) -> str:
    if given is not None:
        if len(separator := _SEPARATOR_NAMES.get(given.lower(), given)) != 1 or not separator.isascii():
            raise OptionError(f"--separator takes one character, or tab or space, not {given!r}")
        return separator
    # The median of the later lines is a row of data, whatever titles and stray lines surround it.
    bare = sorted((re.sub(r'"[^"]*"', "x", line).strip(" ") for line in lines[len(lines) // 2 :] or [""]), key=len)
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(bare[len(bare) // 2][:4000].replace("'", ""), _SEPARATORS).delimiter
    except csv.Error:  # A single column.
        return ","


def _header_and_first_row(rows: list[_Row], body: _Body, options: TableOptions, source: str) -> tuple[int | None, int]:
    first = next((at for at, row in enumerate(rows) if body.is_data(row)), 1)
    if options.skip_rows is not None:
        first = min(first, int(options.header is not False))
    if options.header is False:
        return None, first
    candidates = [at for at in range(first) if body.could_be_header(rows[at]) or options.skip_rows is not None]
    if candidates:
        # Of adjacent full rows the first is the header. Units below it are then not taken for names.
        header = candidates[-1]
        while (
            header - 1 in candidates
            and rows[header - 1].line + 1 == rows[header].line
            and not rows[header - 1].is_remark
        ):
            header -= 1
        return header, header + 1
    if first < len(rows) and (options.header or _is_numeric_header(rows[first].cells, body, source)):
        return first, first + 1
    return None, first


def _is_numeric_header(cells: list[str], body: _Body, source: str) -> bool:
    """Whether a first row of mostly numbers names the columns, as column numbers and wavelengths do."""
    if any(
        is_label_name(cell) and all(row[at] != cell for row in body.rows) for at, cell in enumerate(cells[: body.width])
    ):
        return True
    numbers = [value for cell in cells if (value := plain_value(cell)) is not None]
    if len(numbers) < 3:
        return False
    has_word = any(not is_number(cell) and cell not in MISSING[1:] for cell in compress(cells, body.numeric))
    counts_up = numbers[0] in (0, 1) and all(b == a + 1 for a, b in pairwise(numbers))
    if not counts_up and not (has_word and all(a < b for a, b in pairwise(numbers))):
        return False
    all_whole = all(cell.lstrip("-").isdigit() for row in body.rows for cell in row)
    if len(numbers) < 5 and not has_word and (all_whole or numbers[0] == 1):
        raise DataError(
            f"{source}: the first row ({', '.join(cells)}) could be data or column numbers; "
            "pass --header or --no-header"
        )
    note(f"{source}: the first row is taken as a header that numbers the columns; if it is data, pass --no-header")
    return True


def _names(header: _Row, body: _Body, source: str) -> list[str]:
    names = header.cells
    if len(names) == body.width - 1:  # R leaves its row names without a heading; others end each row in a separator.
        return ["", *names] if any(cells[-1] for cells in body.rows) else [*names, ""]
    if len(names) != body.width:
        raise DataError(
            f"{source}, line {header.line + 1}: the header has {len(names)} names for {body.width} columns; "
            "check --separator"
        )
    return names
