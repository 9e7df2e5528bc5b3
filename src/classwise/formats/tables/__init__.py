"""Tables in any format, told apart by their content. Polars is imported only for the formats that need it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from classwise.core.errors import DataError, OptionError
from classwise.core.names import columns_by_name
from classwise.core.outputs import PathLike
from classwise.formats.streams import Input, open_input, open_output, plain_suffix
from classwise.formats.tables import libsvm, vectors
from classwise.formats.tables.partitions import Partition
from classwise.formats.tables.text import Text
from classwise.formats.visionx import MAGIC
from classwise.methods.model import Model
from classwise.reading import Reading
from classwise.samples import Samples

_DELIMITED = (".csv", ".tsv")
_SUFFIXES = (*_DELIMITED, *libsvm.SUFFIXES, *vectors.SUFFIXES, ".parquet", ".arff", ".npz", ".xlsx", ".xls", ".ods")


def is_surely_table(path: PathLike) -> bool:
    """Whether a file is a table, as far as can be told without loading GDAL to ask."""
    if path == "-" or plain_suffix(path) in _SUFFIXES or Path(path).is_fifo():
        return True
    if not Path(path).is_file():
        return False
    with open_input(path) as source:
        return source.head[:6] in MAGIC or (
            b"\0" not in source.head and libsvm.looks_like_libsvm(source.head.decode("latin-1").splitlines())
        )


def read_batches(partition: Partition, reading: Reading, model: Model | None, needs_labels: bool) -> Iterator[Samples]:
    """The rows of a table a batch at a time, with the features of `model` in its order if one is given."""
    with open_input(partition.path) as source:
        if partition.share:
            yield from filter(len, _batches(source, reading, model, needs_labels, partition.share))
        else:
            yield from batches_of(source, reading, model, needs_labels)


def batches_of(source: Input, reading: Reading, model: Model | None, needs_labels: bool) -> Iterator[Samples]:
    empty = True
    for batch in filter(len, _batches(source, reading, model, needs_labels)):
        empty = False
        yield batch
    if empty:
        raise DataError(f"{source.name} has no rows of data")


def _batches(
    source: Input, reading: Reading, model: Model | None, needs_labels: bool, share: tuple[int, int] | None = None
) -> Iterator[Samples]:
    suffix, text = plain_suffix(source.path), None
    if source.head[:6] in MAGIC:
        frames_of_vectors, _ = vectors.read_frames(source.read_all(), source.name)
        whole = [frame.samples(source.name) for frame in frames_of_vectors]
        yield from (_matched(part, source.name, reading, model, whole[0].width) for part in whole)
        return
    if not source.head.startswith((b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        text = Text(source, reading.encoding)
        if suffix in libsvm.SUFFIXES or (
            suffix not in _DELIMITED and not reading.separator and libsvm.looks_like_libsvm(text.lines)
        ):
            _refuse_column_options(source.name, reading)
            if share:
                source.select(*share)
            yield from libsvm.read_libsvm(text, reading, model)
            return

    from classwise.formats.tables import arff, columns, frames, npz

    if text:
        heading, parts = (arff.arff_frames if arff.looks_like_arff(text.lines) else frames.delimited_frames)(
            text, reading
        )
    elif source.head.startswith(b"PAR1"):
        heading, parts = frames.parquet_frames(source)
    else:
        content = source.read_all()
        if content.startswith(b"PK") and any(
            name.endswith(".npy") for name in frames.checked_archive(content, source.name)
        ):
            samples = npz.read_npz(content, source.name, reading)
            yield _matched(samples, source.name, reading, model, samples.width)
            return
        heading, parts = frames.workbook_frames(content, source.name, reading)
    if not (first := next((part for part in parts if part[0].height), None)):
        return
    plan, parts = columns.plan_columns(heading, first[0], reading, model, needs_labels), chain([first], parts)
    if share and text:  # Every piece goes by the plan of the first rows.
        source.select(*share)
        parts = frames.delimited_frames(text, reading, at_top=not share[0])[1]
    elif share:
        parts = frames.parquet_frames(source, *share)[1]
    yield from (plan.samples(frame, locate) for frame, locate in parts if frame.height)


def _matched(samples: Samples, source: str, reading: Reading, model: Model | None, width: int) -> Samples:
    """For formats that hold a whole matrix: its columns in the model's order."""
    _refuse_column_options(source, reading)
    if (
        model
        and samples.feature_names
        and not reading.by_position
        and (order := columns_by_name(model.feature_names, samples.feature_names, source))
    ):
        return replace(samples, X=samples.X[:, order], feature_names=model.feature_names)
    if samples.width != (expected := model.n_features if model else width):
        raise DataError(
            f"{source} has rows of {samples.width} features where {expected} are needed; supply the same ones"
        )
    return samples


def _refuse_column_options(source: str, reading: Reading) -> None:
    if reading.drop or reading.group:
        raise OptionError(
            f"--drop and --group need a format with columns, which {source} is not; convert it to Parquet first"
        )


def table_writer(path: PathLike) -> Any:
    """The function that writes samples in the format that a name asks for."""
    from classwise.formats.tables import npz, writing

    suffix = ".csv" if path == "-" else plain_suffix(path)
    writers: dict[str, Any] = {
        **dict.fromkeys(_DELIMITED, partial(writing.write_delimited, suffix=suffix)),
        **dict.fromkeys((*libsvm.SUFFIXES, ".txt"), libsvm.write_libsvm),
        **dict.fromkeys(vectors.SUFFIXES, partial(vectors.write_vectors, name=str(path))),
        ".parquet": writing.write_parquet,
        ".arff": writing.write_arff,
        ".npz": npz.write_npz,
    }
    if suffix not in writers:
        raise OptionError(f"{path}: the name must say the format; end it in one of {', '.join(writers)}")

    def write(samples: Samples) -> None:
        with open_output(path) as file:
            writers[suffix](samples, file)

    return write
