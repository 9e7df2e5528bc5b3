"""LIBSVM text: `label index:value ...`, with SVMlight's comments and `qid`, and indices from 0 or 1."""

import re
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from classwise.core import limits
from classwise.core.errors import DataError, counted, warn
from classwise.core.threads import slices, stream
from classwise.formats.tables.request import Request
from classwise.formats.tables.text import Text
from classwise.kernels.decimal import PADDING, powers_of_five
from classwise.kernels.libsvm import Scan, count_marks, scan_lines
from classwise.kernels.sparse import Sparse
from classwise.samples import Matrix, Samples, is_sparse
from classwise.samples.labels import Labels

SUFFIXES = (".libsvm", ".svm", ".svmlight")
_BLOCK_BYTES = 2**21
_DENSE_SHARE = 0.5  # With more of its entries set, a table is smaller and faster as a dense array.


def looks_like_libsvm(lines: list[str]) -> bool:
    rows = [tokens for line in lines[:500] if (tokens := line.partition("#")[0].split(None, 3))]
    rows = [tokens for tokens in rows if len(tokens) > 1 or ":" in tokens[0]]
    paired = [any(re.fullmatch(r"[-+]?\w+:[^:;]*", token) for token in tokens[:2]) for tokens in rows]
    return bool(rows) and sum(paired) >= len(rows) / 2


class _Fault(Exception):
    """A line's number within its block, from 0, and what is wrong with it."""


class _Block(NamedTuple):
    labels: np.ndarray
    X: Matrix
    base: int
    lines: int
    ignored: int  # Entries beyond the model's features.


def read_libsvm(text: Text, request: Request) -> Iterator[Samples]:
    """Without a model, each batch is as wide as its own rows need, and zero-based if it uses index 0."""
    base, width = request.options.index_base, None
    if request.model:
        width = request.model.recipe.n_inputs
        base = request.model.recipe.index_base if base is None else base
    lines = ignored = 0
    try:
        for block in stream(lambda data: _parse(data, base, width), text.blocks(_BLOCK_BYTES)):
            lines, ignored = lines + block.lines, ignored + block.ignored
            labels = Labels.read(block.labels, text.name)
            if block.X.shape[0]:
                yield Samples(block.X, labels if len(labels.classes) else None, index_base=block.base)
    except _Fault as fault:
        raise DataError(f"{text.name}, line {lines + fault.args[0] + 1}: {fault.args[1]}") from None
    if ignored:
        warn(
            f"{text.name}: ignored {counted(ignored, 'value')} of features beyond the {width:,} that the "
            "model was trained on"
        )


def _parse(data: bytes, base: int | None, width: int | None) -> _Block:
    text, counts = np.frombuffer(data + bytes(PADDING), np.uint8), np.zeros(2, np.int64)
    count_marks(text, counts)
    scan = Scan.empty(*counts.tolist())
    scan_lines(text, len(data), limits.FEATURES, powers_of_five(), scan)
    rows, irregular, lines = scan.totals.tolist()
    starts = scan.starts[: rows + 1]
    indices, values = scan.indices[: starts[-1]], scan.values[: starts[-1]]

    def fault(row: int, cause: str) -> _Fault:
        return _Fault(data.count(b"\n", 0, scan.offsets[row]), cause)

    for row in scan.irregular[:irregular]:
        try:
            scan.labels[row], pairs = _parse_line(data[scan.offsets[row] : data.index(b"\n", scan.offsets[row])])
        except ValueError as error:
            raise fault(row, str(error)) from None
        span = slice(starts[row], starts[row + 1])
        indices[span], values[span] = sorted(pairs), [pairs[index] for index in sorted(pairs)]

    least = int(indices.min(initial=1))
    if base == 1 and least == 0:
        row = int(np.searchsorted(starts, indices.argmin(), "right")) - 1
        raise fault(
            row, "it has index 0, but the training file counted from 1; if this file counts from 0, pass --index-base 0"
        )
    base = least if base is None else base
    indices -= base
    needed, ignored = int(indices.max(initial=-1)) + 1, 0
    if width is not None and needed > width:
        kept = indices < width
        ignored, starts = int(np.count_nonzero(values[~kept])), np.append(0, kept.cumsum())[starts]
        indices, values = indices[kept], values[kept]
    return _Block(
        scan.labels[:rows],
        _matrix(values, indices, starts, needed if width is None else width),
        base,
        lines,
        int(ignored),
    )


def _matrix(values: np.ndarray, indices: np.ndarray, starts: np.ndarray, width: int) -> Matrix:
    rows = len(starts) - 1
    if len(values) == rows * width:
        return values.reshape(rows, width)
    if len(values) > _DENSE_SHARE * rows * width:
        return Sparse(values, indices.view(np.uint32), starts.view(np.uint64)).densified(width)
    from scipy import sparse

    return sparse.csr_matrix((values, indices, starts.astype(np.int32)), (rows, width))


def _parse_line(line: bytes) -> tuple[float, dict[int, float]]:
    """The plain reading of one line, for whatever the kernel leaves: its label, and its values by index."""
    tokens = [token.decode(errors="replace") for token in re.findall(rb"[^ \t\r]+", line.partition(b"#")[0])]
    label, pairs = np.nan, {}
    if ":" not in tokens[0]:
        token = tokens.pop(0)
        label = _number(token, f"the label {token[:40]!r} is not a number; give each row one whole number as its class")
        if not label.is_integer() or abs(label) >= 2**53:
            raise ValueError(
                f"the label {token[:40]!r} is a continuous value, not a class; labels must be whole numbers"
            )
    if tokens and re.fullmatch("qid:[0-9]+", tokens[0]):
        tokens = tokens[1:]
    for token in tokens:
        index, colon, value = token.partition(":")
        if not colon or not re.fullmatch("[0-9]{1,30}", index):
            raise ValueError(
                f"{token[:40]!r} is not index:value with a whole index; mend the line, or start a comment with #"
            )
        if int(index) > limits.FEATURES:
            raise ValueError(
                f"the index in {token[:40]!r} is past the limit of {limits.FEATURES:,} features; renumber or hash them"
            )
        if int(index) in pairs:
            raise ValueError(f"{token[:40]!r} repeats the index {int(index)}; keep one of its values")
        pairs[int(index)] = _number(value, f"the value in {token[:40]!r} is not a number; write a missing value as nan")
    return label, pairs


def _number(text: str, complaint: str) -> float:
    try:
        return float(text if text.isascii() and text.isprintable() and "_" not in text else "")
    except ValueError:
        raise ValueError(complaint) from None


def write_libsvm(samples: Samples, file: IO[bytes]) -> None:
    import polars as pl

    labels = samples.labels_or_blanks
    if samples.groups is not None:
        warn("LIBSVM files have no place for groups, so validation on this one cannot keep them whole")
    labels = labels.numbered("LIBSVM")
    prefixes = pl.Series([*map(str, labels.classes), ""])
    for span in slices(len(samples), max(1, 2**20 * len(samples) // max(samples.X.size, 1))):
        X = samples.X[span]
        values, columns, starts = Sparse.of(X) if is_sparse(X) else Sparse.of_dense(X)
        entries = pl.DataFrame({"index": columns + samples.index_base, "value": values})
        tokens = (
            entries.select(pl.format(" {}:{}", "index", pl.col("value").cast(pl.String).str.strip_suffix(".0")))
            .to_series()
            .to_list()
        )
        # A row of zeros without a label needs one entry, or it would be a blank line.
        lines = (
            prefix + "".join(tokens[start:end]) or f"{samples.index_base}:0"
            for prefix, start, end in zip(
                prefixes.gather(labels.codes[span]), starts[:-1].tolist(), starts[1:].tolist(), strict=True
            )
        )
        file.write("".join(f"{line.lstrip()}\n" for line in lines).encode())
