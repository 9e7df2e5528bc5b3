"""Tables in any format, told apart by their content. Polars is imported only for the formats that need it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from classwise.core.errors import DataError
from classwise.core.outputs import PathLike
from classwise.formats.streams import Stream, open_input, plain_suffix
from classwise.formats.tables import libsvm, vectors
from classwise.formats.tables.partitions import Partition
from classwise.formats.tables.request import Request
from classwise.formats.tables.text import Text
from classwise.formats.visionx import MAGIC
from classwise.recipe import bind
from classwise.recipe.inputs import columns_called
from classwise.samples import Samples

DELIMITED = (".csv", ".tsv")
_SUFFIXES = (*DELIMITED, *libsvm.SUFFIXES, *vectors.SUFFIXES, ".parquet", ".arff", ".npz", ".xlsx", ".xls", ".ods")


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


def read_batches(partition: Partition, request: Request) -> Iterator[Samples]:
    """The rows of a table a batch at a time."""
    with open_input(partition.source) as source:
        if partition.piece:
            yield from filter(len, _batches(source, request, partition.piece))
        else:
            yield from batches_of(source, request)


def batches_of(source: Stream, request: Request) -> Iterator[Samples]:
    empty = True
    for batch in filter(len, _batches(source, request)):
        empty = False
        yield batch
    if empty:
        raise DataError(f"{source.name} has no rows of data")


def _batches(source: Stream, request: Request, piece: tuple[int, int] | None = None) -> Iterator[Samples]:
    if source.head[:6] in MAGIC:
        request.check_options(source.name, "a VisionX file")
        frames = [frame.samples(source.name) for frame in vectors.read_frames(source.read_all(), source.name)[0]]
        if len({frame.width for frame in frames}) > 1:
            raise DataError(f"the frames of {source.name} differ in their number of features; give one at a time")
        return (matched(frame, source.name, request) for frame in frames)
    if source.head.startswith(b"PAR1"):
        return _parquet_batches(source, request, piece)
    if source.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _archive_batches(source, request)
    text = Text(source, request.options.encoding)
    if _is_libsvm(text, request):
        request.check_options(source.name, "LIBSVM text")
        if piece:
            source.select(*piece)
        return libsvm.read_libsvm(text, request)
    return _text_batches(text, request, piece)


def _is_libsvm(text: Text, request: Request) -> bool:
    suffix = plain_suffix(text.source.path)
    if suffix in libsvm.SUFFIXES:
        return True
    if suffix in DELIMITED or request.options.separator or _looks_like_arff(text.lines):
        return False
    return libsvm.looks_like_libsvm(text.lines)


def _looks_like_arff(lines: list[str]) -> bool:
    first = next((line for line in map(str.strip, lines) if line and not line.startswith("%")), "")
    return first.lower().startswith(("@relation", "@attribute"))


def _parquet_batches(source: Stream, request: Request, piece: tuple[int, int] | None) -> Iterator[Samples]:
    from classwise.formats.tables import columns, frames

    request.check_options(source.name, "Parquet")
    heading, parts = frames.parquet_frames(source)
    return columns.planned_batches(
        heading, parts, request, piece and (lambda: frames.parquet_frames(source, *piece)[1])
    )


def _archive_batches(source: Stream, request: Request) -> Iterator[Samples]:
    from classwise.formats.tables import columns, frames, npz

    content = source.read_all()
    members = frames.checked_archive(content, source.name) if content.startswith(b"PK") else []
    if any(name.endswith(".npy") for name in members):
        request.check_options(source.name, "a NumPy archive")
        return iter([matched(npz.read_npz(content, source.name, request.options), source.name, request)])
    request.check_options(source.name, "a workbook")
    return columns.planned_batches(*frames.workbook_frames(content, source.name, request.options), request)


def _text_batches(text: Text, request: Request, piece: tuple[int, int] | None) -> Iterator[Samples]:
    from classwise.formats.tables import arff, columns, frames

    if _looks_like_arff(text.lines):
        request.check_options(text.name, "ARFF")
        return columns.planned_batches(*arff.arff_frames(text, request.options), request)

    def own_piece() -> Any:
        assert piece
        text.source.select(*piece)
        return frames.delimited_frames(text, request.options, at_top=not piece[0])[1]

    request.check_options(text.name, "delimited text")
    return columns.planned_batches(*frames.delimited_frames(text, request.options), request, piece and own_piece)


def matched(samples: Samples, source: str, request: Request) -> Samples:
    """For a whole matrix: its columns as the model's inputs."""
    if not request.model:
        return samples
    recipe = request.model.recipe
    if not samples.feature_names:
        if samples.width != recipe.n_inputs:
            raise DataError(
                f"{source} has rows of {samples.width} features where {recipe.n_inputs} are needed; "
                "supply the same ones"
            )
        return samples
    order = bind(recipe, columns_called(samples.feature_names), source, request.by_position, "feature")
    return replace(samples, X=samples.X[:, order], feature_names=tuple(samples.feature_names[at] for at in order))
