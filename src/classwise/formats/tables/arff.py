"""Weka's ARFF, which is a header of attributes over delimited or sparse rows."""

import re
from collections.abc import Iterator
from itertools import chain

from classwise.core import limits
from classwise.core.errors import DataError
from classwise.core.threads import slices
from classwise.formats.tables.delimited import BLOCK_BYTES
from classwise.formats.tables.frames import Frames, frames_of
from classwise.formats.tables.layout import Layout, split
from classwise.formats.tables.text import Text
from classwise.reading import Reading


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
    opening = re.search(
        r"""(?m)(?:^|[{,])\s*(['"])""",
        "\n".join([*(kind for _, kind in attributes), header[mark.end() :].decode(errors="replace")]),
    )
    quote = opening[1] if opening else "'"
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
        for block in chain([b"\n" * declared.count("\n") + header[mark.end() :]], blocks):
            block = re.sub(rb"""('[^'\n]*'|"[^"\n]*")|%.*""", rb"\1", block) if b"%" in block else block
            lines = block.splitlines(keepends=True) if b"{" in block else [block]
            for span in slices(len(lines), max(BLOCK_BYTES // (2 * len(defaults)), len(attributes) + 1000)):
                yield re.sub(rb"(?m)^[ \t]*\{([^}\n]*)\}", expanded, b"".join(lines[span]))

    names = [name[1:-1].replace("\\'", "'") if name[0] in "'\"" else name for name, _ in attributes]
    layout = Layout(",", names, True, numeric, declared.count("\n"), quote=quote)
    return frames_of(dense_blocks(), layout, text.name, reading, len(names) - 1 if choices[-1] else None)
