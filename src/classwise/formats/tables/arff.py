"""Weka's ARFF: a header of attributes over dense or sparse rows, each with a weight if it ends in one in braces."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain
from typing import NamedTuple

import polars as pl

from classwise.core import limits
from classwise.core.errors import DataError
from classwise.core.names import is_label_name
from classwise.core.threads import slices
from classwise.formats.tables.cells import WEIGHTS, Heading
from classwise.formats.tables.columns import Parts, identifier_columns
from classwise.formats.tables.delimited import BLOCK_BYTES, read_frames
from classwise.formats.tables.frames import Frames
from classwise.formats.tables.layout import Layout
from classwise.formats.tables.text import Text
from classwise.options.reading import TableOptions

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_TOKEN = re.compile(rf"{_QUOTED}|[{{}}]|%.*|[^\s,{{}}%]+")
# Java's date patterns, and Python's.
_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"} | {
    "HH": "%H", "H": "%H", "hh": "%I", "mm": "%M", "ss": "%S",
    "SSS": "%f", "a": "%p", "EEE": "%a", "Z": "%z", "XXX": "%z"
}  # fmt: skip


class _Attribute(NamedTuple):
    name: str
    values: list[str]  # Of a nominal one.
    date_format: str | None
    is_numeric: bool  # Weka keeps a date as a number too: the milliseconds since 1970.


def arff_frames(text: Text, options: TableOptions) -> Frames:
    blocks, header = text.blocks(BLOCK_BYTES), b""
    while not (mark := re.search(rb"(?im)^\s*@data\b.*\n", header)):
        if len(header) > limits.LINE_BYTES or not (block := next(blocks, b"")):
            raise DataError(f"{text.name} has no @data line; check that the file is whole")
        header += block
    declared = header[: mark.end()].decode(errors="replace")
    attributes = [_attribute(line, text.name) for line in re.findall(r"(?im)^\s*@attribute\s+(.*\S)", declared)]
    if not attributes:
        raise DataError(f"{text.name} declares no @attribute; check that the file is whole")
    heading = Heading(
        text.name,
        [attribute.name for attribute in attributes],
        True,
        [attribute.is_numeric for attribute in attributes],
        label=_label(attributes),
        declared=[value for attribute in attributes for value in attribute.values if value != "?"],
    )
    rows = _Rows(attributes, heading, identifier_columns(heading, options))
    return heading, rows.frames(chain([header[mark.end() :]], blocks), declared.count("\n"))


def _attribute(line: str, source: str) -> _Attribute:
    name, kind, *rest = *_tokens(line), ""
    if kind == "{":
        values = _values(line[line.index("{", len(name)) + 1 : line.rfind("}")])
        return _Attribute(_unquoted(name), values, None, all(re.fullmatch(r"0|[1-9]\d*", value) for value in values))
    if kind.lower() == "date":
        pattern = _unquoted(rest[0]) or "yyyy-MM-dd'T'HH:mm:ss"
        form = re.sub(r"'([^']*)'|([a-zA-Z])\2*", lambda part: part[1] or _DATE_FIELDS.get(part[0], part[0]), pattern)
        return _Attribute(_unquoted(name), [], form, True)
    if kind.lower() not in ("numeric", "real", "integer", "string"):
        raise DataError(f"{source}: cannot read the attribute {line[:60]!r}; use numeric, nominal, string or date ones")
    return _Attribute(_unquoted(name), [], None, kind.lower() != "string")


def _label(attributes: list[_Attribute]) -> int | None:
    """The attribute called class, or else by custom the last, unless its name says less than another's."""
    names = [attribute.name for attribute in attributes]
    if called := [at for at, name in enumerate(names) if name.lower() == "class"]:
        return called[0]
    has_rival = any(is_label_name(attribute.name) and attribute.values for attribute in attributes[:-1])
    if attributes[-1].values and (is_label_name(names[-1]) or not has_rival):
        return len(names) - 1
    return None


def _tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if not token.startswith("%")]


def _values(line: str) -> list[str]:
    """Commas, tabs and spaces all separate. Many writers leave spaces unquoted, though, between commas."""
    if "," in line and not re.search(r"""['"\t%]""", line):
        return [cell.strip() for cell in line.split(",")]
    return [_unquoted(token) for token in _tokens(line)]


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda escape: " " if escape[1] in "ntr" else escape[1], token[1:-1])


class _Rows:
    """Hands the rows to the reader of delimited text, first rewriting the blocks that it would misread."""

    def __init__(self, attributes: list[_Attribute], heading: Heading, keep_text: set[int]) -> None:
        self.heading, self.keep_text = heading, keep_text
        self.defaults = [attribute.values[0] if attribute.values else "0" for attribute in attributes]
        self.date_formats = {at: item.date_format for at, item in enumerate(attributes) if item.date_format}

    def frames(self, blocks: Iterable[bytes], line: int) -> Parts:
        for block in blocks:
            quotes = [quote for quote in "'\"" if quote.encode() in block]
            is_plain = len(quotes) < 2 and b"," in block and not re.search(rb"[\\{%\t#]|['\"] +[^,\s]", block)
            if is_plain and not self.date_formats:
                yield from self._parsed(block, quotes[0] if quotes else '"', line)
            else:
                yield from self._rewritten(block.decode(errors="replace").split("\n"), line)
            line += block.count(b"\n")

    def _parsed(self, block: bytes, quote: str, line: int) -> Parts:
        layout = Layout(",", list(self.heading.names), True, list(self.heading.numeric), 0, quote=quote)
        return read_frames([block], layout, self.heading.source, self.keep_text, line)

    def _rewritten(self, lines: list[str], line: int) -> Parts:
        for span in slices(len(lines), max(BLOCK_BYTES // (4 * len(self.defaults)), 1000)):
            rows = list(self._rows(lines[span], line + span.start))
            text = "".join(",".join(map(_as_csv, cells)) + "\n" for cells, _ in rows)
            weights = [weight for cells, weight in rows if cells]
            for frame, locate in self._parsed(text.encode(), '"', line + span.start):
                yield (frame.with_columns(pl.Series(WEIGHTS, weights)) if set(weights) != {1} else frame), locate

    def _rows(self, lines: list[str], first: int) -> Iterator[tuple[list[str], float]]:
        """The cells and the weight of each line. A comment has no cells."""
        for number, line in enumerate(lines, first + 1):
            try:
                yield self._row(line)
            except (ValueError, IndexError) as error:
                raise DataError(
                    f"{self.heading.source}, line {number}: cannot read the row ({error}); mend it"
                ) from None

    def _row(self, line: str) -> tuple[list[str], float]:
        tokens, weight = _tokens(line), 1.0
        if not tokens:
            return [], weight
        if len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}"):
            weight, tokens = float(tokens[-2]), tokens[:-3]
        if tokens[0] == "{":
            cells = self.defaults.copy()
            for index, value in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
                if not 0 <= int(index) < len(cells):
                    raise ValueError(f"the index {index} is past the last attribute")
                cells[int(index)] = _unquoted(value)
        elif len(tokens) == len(self.defaults):
            cells = [_unquoted(token) for token in tokens]
        else:
            cells = _values(line)
        for at, form in self.date_formats.items():
            if cells[at] not in ("?", "0"):
                moment = datetime.strptime(cells[at], form)
                cells[at] = str(round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000))
        return cells, weight


def _as_csv(cell: str) -> str:
    if cell == "":
        return "?"
    return '"' + cell.replace('"', '""') + '"' if re.search('[",#]', cell) else cell
