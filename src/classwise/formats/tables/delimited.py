"""CSV and its relatives, parsed by Polars a block at a time."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from classwise.errors import DataError
from classwise.formats.tables.layout import MISSING, Layout

BLOCK_BYTES = 2**23


def read_frames(
    blocks: Iterable[bytes], layout: Layout, source: str, keep_text: set[int]
) -> Iterator[tuple[pl.DataFrame, "Locator"]]:
    """Frames whose columns are named by position. A column is Float64 where all of a block's cells allow, else text."""
    line, skip = 0, layout.first_line
    for block in blocks:
        if skip:
            *skipped, block = block.split(b"\n", skip)
            line, skip = line + len(skipped), skip - len(skipped)
        locator = Locator(block, line, layout, source)
        if block.strip():
            yield _parse(block, layout, keep_text, locator), locator
        line += block.count(b"\n")


class Locator:
    """Finds the line that a fault is in. It is slow, and only runs once there is one."""

    def __init__(self, block: bytes, first_line: int, layout: Layout, source: str) -> None:
        self.block, self.first_line, self.layout, self.source = block, first_line, layout, source

    def rows(self) -> Iterator[tuple[str, list[str]]]:
        pending = ""
        for number, raw in enumerate(self.block.split(b"\n"), self.first_line + 1):
            place = f"{self.source}, line {number}"
            try:
                pending += raw.decode().rstrip("\r")
            except UnicodeDecodeError:
                raise DataError(f"{place} is not UTF-8 text; name the file's encoding with --encoding") from None
            if pending.count(self.layout.quote) % 2 == 0:
                line, pending = pending, ""
                if not line.startswith(self.layout.comment or "\n") and any(cells := self.layout.cells(line)):
                    yield place, cells

    def check_widths(self) -> None:
        width = len(self.layout.names)
        for place, cells in self.rows():
            if any(cells[width:]) or any(self.layout.names[len(cells) :]):
                remedy = "for LIBSVM write index:value" if self.layout.separator == " " else "check --separator"
                raise DataError(
                    f"{place} has {len(cells)} values, but the table has {width} columns; mend it, or {remedy}"
                )

    def __call__(self, column: int, cell: str) -> str:
        return next((place for place, cells in self.rows() if cells[column : column + 1] == [cell]), self.source)


def _parse(block: bytes, layout: Layout, keep_text: set[int], locator: Locator) -> pl.DataFrame:
    separator = layout.separator
    if separator == " ":
        block = re.sub(rb"(?m)^ | \r?$", b"", re.sub(rb"[ \t]{2,}|\t", b" ", block))
    elif layout.quote.encode() in block:  # Polars takes a quote for one only at the very start of a cell.
        block = re.sub(rb"(?<=%b) +(?=%b)" % (re.escape(separator.encode()), layout.quote.encode()), b"", block)
    width = len(layout.names)

    def parsed(numeric: list[bool]) -> pl.DataFrame:
        # One column more than the table has, to see rows that overflow; and a first row to fix that width.
        schema = {str(at): pl.Float64 if wanted else pl.String for at, wanted in enumerate([*numeric, False])}
        return pl.read_csv(
            separator.encode() * width + b"\n" + block.rstrip(b"\x1a\0\n") + b"\n",
            has_header=False,
            schema=schema,
            separator=separator,
            quote_char=layout.quote,
            comment_prefix=layout.comment,
            decimal_comma=layout.decimal == "," and any(numeric),
        )[1:]

    try:
        typed = not (layout.decimal == "," and b"." in block)  # Polars would take either mark.
        frame = parsed([wanted and typed and at not in keep_text for at, wanted in enumerate(layout.numeric)])
    except pl.exceptions.PolarsError:
        try:
            frame = parsed([False] * width)
        except pl.exceptions.PolarsError as error:
            locator.check_widths()
            raise DataError(
                f"{locator.source} cannot be parsed ({str(error).splitlines()[0]}); check its quotes"
            ) from error
    text = pl.col(pl.String).str.strip_chars()
    frame = frame.with_columns(pl.when(text != "").then(text))
    if all(frame.null_count().row(0)):
        frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    last = max((at for at, name in enumerate(layout.names) if name), default=0)
    if frame[str(width)].count() or frame[str(last)].null_count():
        locator.check_widths()
    text = pl.col(pl.String)
    return frame.drop(str(width)).with_columns(pl.when(~text.is_in(MISSING)).then(text))
