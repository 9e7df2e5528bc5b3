"""The formats that have columns: delimited text, workbooks and Parquet."""

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from classwise.core import limits
from classwise.core.errors import DataError, note
from classwise.core.names import chosen_column
from classwise.formats.spreadsheet import from_spreadsheet
from classwise.formats.streams import Stream
from classwise.formats.tables.cells import Heading, Locate
from classwise.formats.tables.columns import identifier_columns
from classwise.formats.tables.delimited import BLOCK_BYTES, read_frames
from classwise.formats.tables.layout import Layout, find_layout
from classwise.formats.tables.text import Text
from classwise.options.reading import TableOptions

type Frames = tuple[Heading, Iterator[tuple[pl.DataFrame, Locate]]]


def delimited_frames(text: Text, options: TableOptions, at_top: bool = True) -> Frames:
    layout = find_layout(text.lines, options, text.name)
    return frames_of(
        text.blocks(BLOCK_BYTES, b'"'), layout if at_top else replace(layout, first_line=0), text.name, options
    )


def frames_of(blocks: Iterable[bytes], layout: Layout, source: str, options: TableOptions) -> Frames:
    names = [from_spreadsheet(name) for name in layout.names]
    heading = Heading(source, names, layout.named, layout.numeric, layout.decimal)
    return heading, read_frames(blocks, layout, source, identifier_columns(heading, options))


def memory_frames(table: Any, source: str) -> Frames:
    """A pandas or Polars frame."""
    names = [str(name) for name in table.columns]
    if isinstance(table, pl.DataFrame):
        series = table.get_columns()
    else:
        series = [_from_pandas(table.iloc[:, at]) for at in range(len(names))]
    frame = pl.DataFrame([column.alias(str(at)) for at, column in enumerate(series)])
    is_named = all(isinstance(name, str) for name in table.columns)
    return Heading(source, names, is_named, _are_numeric(frame.dtypes)), iter([(frame, lambda *_: source)])


def _from_pandas(column: Any) -> pl.Series:
    """Polars' own conversion needs PyArrow."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        return pl.Series(column.to_numpy())
    values = column.astype(object).where(column.notna(), None).tolist()
    if all(isinstance(value, int | float | None) for value in values):
        return pl.Series(values, strict=False)
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)


def _are_numeric(kinds: Iterable[Any]) -> list[bool]:
    return [kind.is_numeric() or kind == pl.Boolean for kind in kinds]


def workbook_frames(content: bytes, source: str, options: TableOptions) -> Frames:
    """A sheet is read as the CSV that it would save as, with every digit kept."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names
        wanted = [names[chosen_column(names, options.layer, source, "--layer", "sheet")]] if options.layer else names
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted)
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise DataError(f"{source} is not a workbook that can be read ({error}); save it as .xlsx or CSV") from error
    if len(names) > 1 and not options.layer:
        note(f"{source}: reading the largest sheet, {sheet.name!r}; --layer picks another")
    out = io.StringIO()
    csv.writer(out, delimiter=";", lineterminator="\n").writerows([_cell(value) for value in row] for row in rows)
    layout = find_layout(out.getvalue().split("\n"), replace(options, separator=";", decimal="."), source)
    return frames_of([out.getvalue().encode()], layout, source, options)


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


def parquet_frames(source: Stream, piece: int = 0, pieces: int = 1) -> Frames:
    def damaged(error: BaseException) -> DataError:
        return DataError(f"{source.name} is damaged or cut short ({str(error).splitlines()[0]}); get a fresh copy")

    is_scannable = source.is_plain_file and str(source.path).isprintable()  # Polars takes only UTF-8 names.
    try:
        table = pl.scan_parquet(source.path if is_scannable else source.read_all(), glob=False)  # type: ignore[arg-type]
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

    return Heading(source.name, schema.names(), True, _are_numeric(schema.dtypes())), batches()
