"""The formats that have columns: delimited text, workbooks and Parquet."""

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from classwise.core import limits
from classwise.core.errors import DataError, note
from classwise.core.names import chosen_column
from classwise.formats.spreadsheet import from_spreadsheet
from classwise.formats.streams import Input
from classwise.formats.tables.cells import Heading, Locate
from classwise.formats.tables.columns import identifier_columns
from classwise.formats.tables.delimited import BLOCK_BYTES, read_frames
from classwise.formats.tables.layout import Layout, find_layout
from classwise.formats.tables.text import Text
from classwise.reading import Reading

Frames = tuple[Heading, Iterator[tuple[pl.DataFrame, Locate]]]


def delimited_frames(text: Text, reading: Reading, at_top: bool = True) -> Frames:
    layout = find_layout(text.lines, reading, text.name)
    return frames_of(
        text.blocks(BLOCK_BYTES, b'"'), layout if at_top else replace(layout, first_line=0), text.name, reading
    )


def frames_of(
    blocks: Iterable[bytes], layout: Layout, source: str, reading: Reading, label: int | None = None
) -> Frames:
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
    return frames_of([out.getvalue().encode()], layout, source, reading)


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
                frame = table.slice(start, min(size, stop - start)).collect()
                frame.columns = [str(at) for at in range(frame.width)]  # Polars would take some names for patterns.
                yield frame, lambda *_: source.name
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
                raise damaged(error) from error

    return Heading(
        source.name, schema.names(), True, [kind.is_numeric() or kind == pl.Boolean for kind in schema.dtypes()]
    ), batches()
