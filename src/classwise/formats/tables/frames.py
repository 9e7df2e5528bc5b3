"""The formats that have columns: delimited text, ARFF, workbooks and Parquet."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import polars as pl

from classwise import limits
from classwise.errors import DataError, note
from classwise.formats.spreadsheet import from_spreadsheet
from classwise.formats.streams import Input
from classwise.formats.tables.columns import Heading, Locate, identifier_columns
from classwise.formats.tables.delimited import BLOCK_BYTES, read_frames
from classwise.formats.tables.layout import Layout, find_layout, split
from classwise.formats.tables.text import Text
from classwise.names import chosen_column
from classwise.reading import Reading
from classwise.threads import slices

Frames = tuple[Heading, Iterator[tuple[pl.DataFrame, Locate]]]


def delimited_frames(text: Text, reading: Reading, at_top: bool = True) -> Frames:
    layout = find_layout(text.lines, reading, text.name)
    return _frames(
        text.blocks(BLOCK_BYTES, b'"'), layout if at_top else replace(layout, first_line=0), text.name, reading
    )


def _frames(blocks: Iterable[bytes], layout: Layout, source: str, reading: Reading, label: int | None = None) -> Frames:
    heading = Heading(
        source, [from_spreadsheet(name) for name in layout.names], layout.named, layout.numeric, layout.decimal, label
    )
    return heading, read_frames(blocks, layout, source, identifier_columns(heading, reading))


def workbook_frames(content: bytes, source: str, reading: Reading) -> Frames:
    """A sheet is read as the CSV that it would save as, with every digit kept."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names
        sheets = (
            [book.get_sheet_by_name(names[chosen_column(names, reading.layer, source, "--layer", "sheet")])]
            if reading.layer
            else map(book.get_sheet_by_name, names)
        )
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise DataError(f"{source} is not a workbook that can be read ({error}); save it as .xlsx or CSV") from error
    if len(names) > 1 and not reading.layer:
        note(f"{source}: reading the largest sheet, {sheet.name!r}; --layer picks another")
    out = io.StringIO()
    csv.writer(out, delimiter=";", lineterminator="\n").writerows([_cell(value) for value in row] for row in rows)
    layout = find_layout(out.getvalue().split("\n"), replace(reading, separator=";", decimal="."), source)
    return _frames([out.getvalue().encode()], layout, source, reading)


def _cell(value: Any) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else " ".join(str(value).splitlines())


def checked_archive(content: bytes, source: str) -> list[str]:
    """The names in a zip archive, which must unpack within the limits."""
    try:
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    except zipfile.BadZipFile as error:
        raise DataError(f"{source} is damaged or cut short ({error}); get a fresh copy") from error
    limits.require_memory(
        sum(member.file_size for member in members), f"the content of {source}", "split it, or use Parquet"
    )
    return [member.filename for member in members]


def parquet_frames(source: Input, piece: int = 0, pieces: int = 1) -> Frames:
    def damaged(error: BaseException) -> DataError:
        return DataError(f"{source.name} is damaged or cut short ({str(error).splitlines()[0]}); get a fresh copy")

    try:
        table = pl.scan_parquet(source.path if source.is_plain_file else source.read_all(), glob=False)  # type: ignore[arg-type]
        schema, height = table.collect_schema(), table.select(pl.len()).collect().item()
    except (pl.exceptions.PolarsError, OSError) as error:
        raise damaged(error) from error

    def batches() -> Iterator[tuple[pl.DataFrame, Locate]]:
        size = max(2**22 // len(schema), 1000)
        stop = height * (piece + 1) // pieces
        for start in range(height * piece // pieces, stop, size):
            try:
                yield table.slice(start, min(size, stop - start)).collect(), lambda *_: source.name
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
                raise damaged(error) from error

    return Heading(
        source.name, schema.names(), True, [kind.is_numeric() or kind == pl.Boolean for kind in schema.dtypes()]
    ), batches()


def looks_like_arff(lines: list[str]) -> bool:
    first = next((line for line in map(str.strip, lines) if line and not line.startswith("%")), "")
    return first.lower().startswith(("@relation", "@attribute"))


def arff_frames(text: Text, reading: Reading) -> Frames:
    """Weka's format. Its label is by custom the last attribute."""
    blocks, header = text.blocks(BLOCK_BYTES), b""
    while not (mark := re.search(rb"(?im)^\s*@data\b.*\n", header)):
        if len(header) > limits.LINE_BYTES or not (block := next(blocks, b"")):
            raise DataError(f"{text.name} has no @data line; check that the file is whole")
        header += block
    declared = header[: mark.end()].decode(errors="replace")
    attributes = re.findall(r"""(?im)^\s*@attribute\s+('(?:\\.|[^'])*'|"[^"]*"|[^\s{]+)\s*(.*?)\s*$""", declared)
    if not attributes:
        raise DataError(f"{text.name} declares no @attribute; check that the file is whole")
    quote = (
        '"'
        if '"' in "".join(kind for _, kind in attributes) and "'" not in "".join(kind for _, kind in attributes)
        else "'"
    )
    choices = [split(kind[1 : kind.rfind("}")], ",", quote) if kind.startswith("{") else [] for _, kind in attributes]
    numeric = [
        all(value.isdigit() for value in values) if values else kind.lower().startswith(("numeric", "real", "integer"))
        for (_, kind), values in zip(attributes, choices, strict=True)
    ]
    defaults = [f"{quote}{values[0]}{quote}".encode() if values else b"0" for values in choices]

    def expanded(row: re.Match[bytes]) -> bytes:
        cells = defaults.copy()
        for index, value in re.findall(rb"""(\d+)\s+('[^']*'|"[^"]*"|[^\s,]+)""", row[1]):
            if int(index) >= len(cells):
                raise DataError(
                    f"{text.name}: the row {row[0][:40].decode(errors='replace')} has an index past the last attribute"
                )
            cells[int(index)] = value
        return b",".join(cells)

    def dense_blocks() -> Iterator[bytes]:
        for block in chain([header], blocks):
            lines = block.splitlines(keepends=True) if b"{" in block[mark.end() * (block is header) :] else [block]
            for span in slices(len(lines), max(BLOCK_BYTES // (2 * len(defaults)), len(attributes) + 1000)):
                yield re.sub(rb"(?m)^[ \t]*\{([^}\n]*)\}", expanded, b"".join(lines[span]))

    names = [name[1:-1].replace("\\'", "'") if name[0] in "'\"" else name for name, _ in attributes]
    layout = Layout(",", names, True, numeric, declared.count("\n"), quote=quote, comment="%")
    return _frames(dense_blocks(), layout, text.name, reading, len(names) - 1 if choices[-1] else None)
