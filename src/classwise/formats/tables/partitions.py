"""Pieces of a table that separate workers can read."""

from pathlib import Path
from typing import Any, NamedTuple

from classwise.formats.streams import Stream, open_input
from classwise.formats.tables.text import Text
from classwise.options.reading import TableOptions

PARTITION_BYTES = 2**26


class Partition(NamedTuple):
    source: Any  # A path, or a table in memory.
    number: int  # Of its file among those given.
    piece: tuple[int, int] | None = None  # This is piece[0] of piece[1] equal ones. None is the whole file.


def partitions_of(path: str, number: int, options: TableOptions) -> list[Partition]:
    """Parquet splits by rows and plain text by bytes. Other files are one piece."""
    with open_input(path) as source:
        splits = source.is_plain_file and (source.head.startswith(b"PAR1") or _has_a_row_a_line(source, options))
    count = -(-Path(path).stat().st_size // PARTITION_BYTES) if splits else 1
    return [Partition(str(Path(path).absolute()), number, (at, count) if count > 1 else None) for at in range(count)]


def _has_a_row_a_line(source: Stream, options: TableOptions) -> bool:
    if b"\0" in source.head or b"\n" not in source.head or b"@attribute" in source.head.lower():
        return False
    return not any(line.count('"') % 2 for line in Text(source, options.encoding).lines)
