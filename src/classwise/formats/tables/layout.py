"""Where the header and the data of a delimited file are, judged from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from classwise.errors import DataError, OptionError, counted, note
from classwise.names import is_label_name
from classwise.reading import Reading

MISSING = ["", "NA", "N/A", "#N/A", "n/a", "na", "NaN", "nan", "NAN", "NULL", "null", "None", "?"]
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|[-+]?(?i:inf(inity)?)")
_SEPARATORS = "\t;|, "  # Where several would do, the first: a comma may be a decimal mark, and a space part of a name.
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Layout:
    separator: str  # A space stands for any run of blanks.
    names: list[str]
    named: bool  # If not, the names only number the columns.
    numeric: list[bool]
    first_line: int  # How many lines come before the data.
    decimal: str = "."
    quote: str = '"'
    comment: str | None = None

    def cells(self, line: str) -> list[str]:
        return split(line, self.separator, self.quote)


def split(line: str, separator: str, quote: str = '"') -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    if quote not in line:
        return [cell.strip() for cell in line.split(None if separator == " " else separator)]
    return [
        cell.strip() for cell in next(csv.reader([line], delimiter=separator, quotechar=quote, skipinitialspace=True))
    ]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def find_layout(lines: list[str], reading: Reading, source: str) -> Layout:
    start = reading.skip_rows or 0
    numbered = [
        (at, line)
        for at, line in enumerate(lines[: start + 300])
        if at >= start and line.strip(_SEPARATORS + '"\x1a\0')
    ]
    if not numbered:
        raise DataError(f"{source} has no rows of data")
    separator = _separator([line for _, line in numbered if not line.startswith("#")][-30:], reading.separator)
    rows = [(at, split(line.removeprefix("#"), separator), line.startswith("#")) for at, line in numbered]
    plain = [cells for _, cells, commented in rows if not commented] or [rows[-1][1]]
    later = plain[len(plain) // 2 :]
    width = Counter(map(len, later)).most_common(1)[0][0]
    body = [cells for cells in later if len(cells) == width]
    numeric = [
        2 * sum(map(is_number, column)) >= sum(cell not in MISSING for cell in column)
        for column in zip(*body, strict=True)
    ]

    def is_data(cells: list[str]) -> bool:
        """Mostly numbers where the later rows have them. A title fills too few cells."""
        filled = [cell for cell, wanted in zip(cells, numeric, strict=False) if wanted and cell not in MISSING]
        numbers = sum(map(is_number, filled))
        return (
            numbers > 0
            and 2 * numbers >= len(filled)
            and (2 * sum(map(bool, cells)) >= width or numbers == len(filled))
        )

    first = next(
        (
            row
            for row, (_, cells, commented) in enumerate(rows)
            if not commented and is_data(cells) and len(cells) > min(1, width - 1)
        ),
        None,
    )
    if first is None or reading.skip_rows is not None:
        first = int(first != 0)
    # The header is the last full row before the data that follows a gap, a title or the top; units may come after it.
    full = [
        row
        for row in range(first)
        if len(rows[row][1]) in (width, width - 1)
        and 2 * sum(map(bool, rows[row][1])) > min(width, sum(map(any, zip(*body, strict=True))))
    ]
    header = full[-1] if full else None
    while (
        header is not None
        and header - 1 in full
        and rows[header - 1][0] + 1 == rows[header][0]
        and not rows[header - 1][2]
    ):
        header -= 1
    if header is not None and rows[header][2] and (separator == " " or len(rows[header][1]) != width):
        header = header if any(map(is_label_name, rows[header][1])) and len(rows[header][1]) == width else None
    if (
        header is None
        and first < len(rows)
        and (reading.header or (reading.header is None and _is_header(rows[first][1], numeric, body, source)))
    ):
        header = first
    if reading.header is False:
        header, first = None, 0 if reading.skip_rows is not None else first

    if (skipped := first if header is None else header) and not all(commented for *_, commented in rows[:skipped]):
        note(f"{source}: {counted(skipped, 'line')} above the table skipped")
    if (first if header is None else header + 1) >= len(rows):
        raise DataError(f"{source} has no rows of data")
    names = [f"column_{at + 1}" for at in range(width)] if header is None else rows[header][1]
    if len(names) == width - 1:  # R leaves its row names without a heading; other programs end each row in a separator.
        names = [*names, ""] if not any(cells[-1] for cells in body) else ["", *names]
    if len(names) != width:
        raise DataError(
            f"{source}, line {rows[header or 0][0] + 1}: "
            f"the header has {len(names)} names for {width} columns; check --separator"
        )
    data_row = first if header is None else header + 1
    cells = [cell for _, row, _ in rows[data_row:] for cell, wanted in zip(row, numeric, strict=False) if wanted]
    comment = "#" if numeric[0] else None
    return Layout(
        separator,
        names,
        header is not None,
        numeric,
        rows[data_row][0],
        reading.decimal or _decimal_mark(cells, separator, source),
        comment=comment,
    )


def _separator(lines: list[str], given: str | None) -> str:
    if given is not None:
        if len(separator := _SEPARATOR_NAMES.get(given.lower(), given)) != 1 or not separator.isascii():
            raise OptionError(f"--separator takes one character, or tab or space, not {given!r}")
        return separator
    # The median line is a row of data, whatever titles and stray lines surround it.
    bare = sorted((re.sub(r'"[^"]*"', "x", line).strip(" ") for line in lines[len(lines) // 2 :] or [""]), key=len)
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(bare[len(bare) // 2][:4000].replace("'", ""), _SEPARATORS).delimiter
    except csv.Error:  # A single column.
        return ","


def _is_header(cells: list[str], numeric: list[bool], body: list[list[str]], source: str) -> bool:
    """Whether a first row of mostly numbers names the columns, as column numbers and wavelengths do."""
    if any(
        is_label_name(cell) and all(row[at] != cell for row in body) for at, cell in enumerate(cells[: len(numeric)])
    ):
        return True
    numbers = [float(cell.replace(",", ".")) for cell in cells if is_number(cell)]
    has_word = any(
        wanted and not is_number(cell) and cell not in MISSING[1:] for cell, wanted in zip(cells, numeric, strict=False)
    )
    counts_up = numbers == list(range(int(numbers[0] == 1), len(numbers) + int(numbers[0] == 1))) if numbers else False
    if len(numbers) < 3 or not (counts_up or (has_word and all(a < b for a, b in pairwise(numbers)))):
        return False
    if len(numbers) < 5 and not has_word and all(cell.lstrip("-").isdigit() for row in body for cell in row):
        raise DataError(
            f"{source}: the first row ({', '.join(cells)}) could be data or column numbers; "
            "pass --header or --no-header"
        )
    note(f"{source}: the first row is taken as a header that numbers the columns; if it is data, pass --no-header")
    return True


def _decimal_mark(cells: list[str], separator: str, source: str) -> str:
    commas, points = ([cell for cell in cells if mark in cell and is_number(cell)] for mark in ",.")
    if not commas or len(points) > len(commas):
        return "," if separator == ";" and not points else "."
    if separator != ";" and all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in commas):
        raise DataError(
            f"{source}: in {commas[0]!r} the comma could mark decimals or thousands; pass --decimal , "
            "or save without thousands marks"
        )
    return ","
