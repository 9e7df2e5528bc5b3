"""CSV and its relatives, parsed by Polars a block at a time."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from classwise.core.errors import DataError
from classwise.formats.tables.layout import Layout

BLOCK_BYTES = 2**23


def read_frames(
    blocks: Iterable[bytes], layout: Layout, source: str, keep_text: set[int], line: int = 0
) -> Iterator[tuple[pl.DataFrame, Locator]]:
    """Frames whose columns are named by position. A column is Float64 where all of a block's cells allow, else text.

    Empty lines are dropped, and so are rows of empty cells at the end. Such rows elsewhere are all null.
    `line` is how many lines come before the blocks.
    """
    skip, tail = layout.first_line, b""
    for block in blocks:
        if skip:
            *skipped, block = block.split(b"\n", skip)
            line, skip = line + len(skipped), skip - len(skipped)
        block = tail + block
        filled = len(block.rstrip(layout.separator.encode() + b" \t\r\n\x1a\0"))
        end = block.index(b"\n", filled) + 1 if filled else 0
        block, tail = block[:end], block[end:]
        if block:
            locator = Locator(block, line, layout, source)
            yield _parse(_tidied(block, layout), layout, keep_text, locator), locator
        line += block.count(b"\n")


class Locator:
    """Finds the line that a fault is in. It is slow, and only runs once there may be one."""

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
                if not self.layout.is_comment(line) and any(cells := self.layout.cells(line)):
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


def _tidied(block: bytes, layout: Layout) -> bytes:
    """Without what Polars would misread: comments, runs of blanks, and blanks around a quoted cell."""
    if b"#" in block:
        block = re.sub(
            rb"(?m)^#.*", lambda line: b"" if layout.is_comment(line[0].decode(errors="replace")) else line[0], block
        )
    if layout.separator == " ":
        return re.sub(rb"(?m)^ | \r?$", b"", re.sub(rb"[ \t]{2,}|\t", b" ", block))
    separator, quote = re.escape(layout.separator.encode()), layout.quote.encode()
    if b" " + quote in block or quote + b" " in block:
        quoted = b"(?:%b[^%b]*%b)+" % (quote, quote, quote)
        return re.sub(rb"(?m)(?:^|(?<=%b)) *(%b) *" % (separator, quoted), rb"\1", block)
    return block


def _parse(block: bytes, layout: Layout, keep_text: set[int], locator: Locator) -> pl.DataFrame:
    width = len(layout.names)

    def parsed(numeric: list[bool]) -> pl.DataFrame:
        # One column more than the table has, to see rows that overflow; and a first row to fix that width.
        return pl.read_csv(
            layout.separator.encode() * width + b"\n" + block,
            has_header=False,
            schema={str(at): pl.Float64 if wanted else pl.String for at, wanted in enumerate([*numeric, False])},
            separator=layout.separator,
            quote_char=layout.quote,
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
    if all(frame.null_count().row(0)) and len(solid := re.sub(rb"(?m)^[ \r]*\n", b"", block)) < len(block):
        return _parse(solid, layout, keep_text, locator)
    last = max((at for at, name in enumerate(layout.names) if name), default=0)
    if frame[str(width)].count() or frame[str(last)].null_count():
        locator.check_widths()
    return frame.drop(str(width))
