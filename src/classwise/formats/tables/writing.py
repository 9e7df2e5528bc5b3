"""Tables of columns, written by Polars."""

import re
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import polars as pl

from classwise.core.errors import warn
from classwise.core.names import distinct_names, is_label_name
from classwise.core.threads import slices
from classwise.formats.spreadsheet import as_spreadsheet_text
from classwise.methods.knn.neighbors import Neighborhoods
from classwise.samples import Samples, dense
from classwise.samples.labels import Labels


def label_series(name: str, labels: Labels, for_spreadsheet: bool = True) -> pl.Series:
    """Null where the code is negative."""
    names = [
        as_spreadsheet_text(item) if for_spreadsheet and isinstance(item, str) else item
        for item in labels.classes.tolist()
    ]
    return pl.Series(name, [*names, None], strict=False).gather(np.maximum(labels.codes, -1))


def identifier_series(name: str, values: np.ndarray, for_spreadsheet: bool = True) -> pl.Series:
    return (
        label_series(name, Labels.of(values), for_spreadsheet) if values.dtype.kind == "U" else pl.Series(name, values)
    )


def neighbor_series(found: Neighborhoods) -> Iterator[pl.Series]:
    """Each neighbour's class, distance, and id or else its row of the library from 1."""
    for at in range(found.rows.shape[1]):
        names = ("row", found.rows + 1) if found.ids is None else ("id", found.ids)
        for kind, values in (("class", found.classes), ("distance", found.distances), names):
            yield identifier_series(f"neighbor_{at + 1}_{kind}", values[:, at]).scatter(
                np.flatnonzero(found.rows[:, at] < 0), None
            )


class DelimitedWriter:
    """Writes frames one after the other, under one header."""

    def __init__(self, file: IO[bytes], suffix: str) -> None:
        self.file, self.separator, self.started = file, "\t" if suffix == ".tsv" else ",", False

    def write(self, frame: pl.DataFrame) -> None:
        frame = frame.rename(as_spreadsheet_text).with_columns(pl.col(pl.Float32, pl.Float64).fill_nan(None))
        # A lone empty cell is quoted, or readers would skip it as a blank line.
        text = frame.write_csv(
            separator=self.separator, include_header=not self.started, null_value='""' if frame.width == 1 else ""
        )
        self.file.write(text.encode())
        self.started = True


def _frames(samples: Samples, for_spreadsheet: bool) -> Iterator[pl.DataFrame]:
    names = distinct_names(samples.column_names)
    for span in slices(len(samples), max(2**21 // samples.width, 1)):
        part = samples.take(span)
        known = [
            identifier_series(name, values, for_spreadsheet)
            for name, values in (("id", part.ids), ("group", part.groups))
            if values is not None
        ]
        values: Any = dense(part.X)
        if for_spreadsheet and values.dtype == np.float32:  # Its shortest digits would read back as another double.
            values = values.astype(np.float64)
        labels = [label_series(_label_name(samples), part.labels, for_spreadsheet)] if part.labels else []
        if part.descriptions is not None:
            known.append(identifier_series("description", part.descriptions, for_spreadsheet))
        known_names = distinct_names([*names, *(column.name for column in known)])[len(names) :]
        known = [column.alias(name) for column, name in zip(known, known_names, strict=True)]
        yield pl.DataFrame([*known, *pl.from_numpy(values, names, orient="row"), *labels])


def _label_name(samples: Samples) -> str:
    """A name by which the label column will be found again."""
    if rivals := [name for name in samples.feature_names or () if is_label_name(name)]:
        name = samples.label_name or "true class"
        warn(f"the feature {rivals[0]!r} is named like a label, so read this table with --field {name!r}")
        return name
    return samples.label_name if samples.label_name and is_label_name(samples.label_name) else "class"


def write_delimited(samples: Samples, file: IO[bytes], suffix: str) -> None:
    writer = DelimitedWriter(file, suffix)
    for frame in _frames(samples, for_spreadsheet=True):
        writer.write(frame)


def write_parquet(samples: Samples, file: IO[bytes]) -> None:
    pl.concat(_frames(samples, for_spreadsheet=False)).write_parquet(file)


def write_arff(samples: Samples, file: IO[bytes]) -> None:
    def quoted(text: Any) -> str:
        return '"' + re.sub(r'(["\\])', r"\\\1", " ".join(str(text).split())) + '"'

    done = 0
    for frame in _frames(samples, for_spreadsheet=False):
        if not done:
            kinds = ["numeric" if kind.is_numeric() else "string" for kind in frame.dtypes]
            if samples.labels:
                kinds[-1] = "{" + ",".join(map(quoted, samples.classes)) + "}"
            lines = [f"@attribute {quoted(name)} {kind}\n" for name, kind in zip(frame.columns, kinds, strict=True)]
            file.write("".join(["@relation classwise\n", *lines, "@data\n"]).encode())
        columns = [
            column.replace({text: quoted(text) for text in column.drop_nulls().unique()})
            if column.dtype == pl.String
            else column
            for column in frame.with_columns(pl.col(pl.Float32, pl.Float64).cast(pl.Float64).fill_nan(None))
        ]
        if samples.weights is not None:
            weights = samples.weights[done : done + frame.height].tolist()
            columns.append(pl.Series("{weight}", [f"{{{weight}}}" for weight in weights]))
        file.write(pl.DataFrame(columns).write_csv(include_header=False, null_value="?", quote_style="never").encode())
        done += frame.height
