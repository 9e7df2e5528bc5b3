"""VisionX's `vxltovf`: tables to feature files and back."""

import csv
import io
import sys
from typing import TYPE_CHECKING, Any

from classwise.cli.classic.visionx import parse
from classwise.cli.process import run
from classwise.core.errors import DataError
from classwise.core.outputs import check_outputs

if TYPE_CHECKING:
    from classwise.formats.streams import Stream
    from classwise.formats.tables.vectors import Frame

_HELP = """usage: vxltovf [if=INPUT] [of=OUTPUT] [-f] [-i] [-t] [-v]

Turn a table into a VisionX feature file. The columns id, class and description are special; the rest are features.
  -f  add frame markers
  -i  the inverse: turn a feature file, or the results of vclasf, into CSV
  -t  with -i, separate by tabs

Example: vxltovf if=known.csv of=known.vx"""


def main() -> None:
    run(_convert)


def _convert() -> None:
    files, flags = parse(_HELP, ["if", "of"], "fitv")
    path, output = files.get("if", "-"), files.get("of", "-")
    check_outputs([output], [path])
    from classwise.formats.streams import open_input, open_output
    from classwise.formats.tables.vectors import write_vectors

    with open_input(path) as source, open_output(output) as file:
        if "i" in flags:
            text, count = _as_text(source, "\t" if "t" in flags else ",")
            file.write(text.encode())
        else:
            samples = _read_table(source)
            write_vectors(samples, file, output, 1 if "f" in flags else None)
            count = len(samples)
    if "v" in flags:
        print(f"vxltovf: {count} vectors", file=sys.stderr)


def _read_table(source: Stream) -> Any:
    from classwise.formats.tables.reading import batches_of
    from classwise.formats.tables.request import Need, Request
    from classwise.samples import Samples

    return Samples.joined(list(batches_of(source, Request(labels=Need.IF_NAMED))))


def _as_text(source: Stream, separator: str) -> tuple[str, int]:
    from classwise.formats.spreadsheet import as_spreadsheet_text
    from classwise.formats.tables.vectors import read_frames

    frames = [_columns(frame, source.name) for frame in read_frames(source.read_all(), source.name)[0]]
    if any(list(columns) != list(frames[0]) for columns in frames):
        raise DataError(f"the frames of {source.name} have different columns, so they do not make one table")
    rows = [row for columns in frames for row in zip(*columns.values(), strict=True)]
    out = io.StringIO()
    cells = (
        [as_spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row]
        for row in [list(frames[0]), *rows]
    )
    csv.writer(out, delimiter=separator, lineterminator="\n").writerows(cells)
    return out.getvalue(), len(rows)


def _columns(frame: Frame, source: str) -> dict[str, Any]:
    import numpy as np

    values: dict[str, Any] = {}
    if frame.results:
        if len({len(row) for rows in frame.results.values() for row in rows}) != 1:
            raise DataError(f"{source} holds result vectors of different lengths, so they do not make one table")
        for key, first, each in (
            ("classes", "predicted", "class"),
            ("distances", "distance", "distance"),
            ("ids", "nearest_id", "id"),
        ):
            for at, column in enumerate(np.array(frame.results.get(key, [])).T):
                values[f"{each}_{at}" if at else first] = column
    else:
        samples = frame.samples(source)
        values = dict(zip(samples.column_names, samples.X.T, strict=True))
    columns = {"id": frame.ids, "class": frame.classes, **values, "description": frame.descriptions}
    return {name: column for name, column in columns.items() if any(value is not None for value in column)}
