"""The VisionX V4 container: a magic line, then elements of a type, a size and a payload."""

import struct
import sys
import time
from collections.abc import Iterable, Iterator
from enum import IntEnum
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from classwise.core import limits
from classwise.core.errors import DataError

MAGIC = {b"#vIsX\n": "<", b"#VisX\n": ">"}


class Code(IntEnum):
    FRAME = 0x1A
    END_FRAME = 0x2A
    HISTORY = 0x20
    FILE_NAME = 0x30
    COMMAND = 0x40
    MACHINE = 0x50
    USER = 0x3A
    TIME = 0x4A
    ID = 0x5A
    CLASS = 0xCA
    NAMES = 0xD0
    TEXT = 0xC0
    FEATURES = 0x73
    FLOATS = 0xC3
    INTEGERS = 0xC7
    DISTANCES = 0xD3
    IDS = 0x57


# A code's lowest four bits give the kind of its payload.
_TEXT, _PACKED, _FLAG, _SCALAR = 0, 8, 9, 0xA
_DTYPES = {2: "i2", 3: "f4", 4: "f8", 5: "i1", 7: "i4"}  # Any other kind is bytes.
PREAMBLE = (Code.FILE_NAME, Code.COMMAND, Code.MACHINE, Code.USER, Code.TIME, Code.HISTORY)


class Element(NamedTuple):
    code: int
    value: Any  # An int for scalars and flags, a str for text, else an array.


def read_elements(content: bytes, source: str) -> Iterator[Element]:
    """Every element in order, with packed ones expanded."""
    order, at, view = MAGIC.get(content[:6]), 6, memoryview(content)
    if order is None:
        raise DataError(f"{source} is not a VisionX V4 file")
    header = struct.Struct(f"{order}ii")
    while at < len(content):
        if at + 8 > len(content):
            raise _damaged(source, at, "it ends inside an element")
        code, size = header.unpack_from(content, at)
        at += 8
        yield from _element(code, size, view, at, order, source, 0)
        at += 0 if code & 15 in (_FLAG, _SCALAR) else size


def _element(code: int, size: int, data: memoryview, at: int, order: str, source: str, depth: int) -> Iterable[Element]:
    kind = code & 15
    if kind in (_FLAG, _SCALAR):
        return (Element(code, size),)
    dtype = np.dtype(order + _DTYPES.get(kind, "u1"))
    if size < 0 or not 0 <= at <= len(data) - size or size % dtype.itemsize:
        raise _damaged(source, at, f"an element of type {code:#x} claims {size:,} bytes")
    payload = data[at : at + size]
    if kind == _PACKED:
        return _unpacked(payload, order, source, depth + 1)
    if kind == _TEXT:
        return (Element(code, bytes(payload).decode(errors="replace").removesuffix("\0")),)
    return (Element(code, np.frombuffer(payload, dtype)),)


def _unpacked(payload: memoryview, order: str, source: str, depth: int) -> Iterator[Element]:
    at, room = 0, len(payload)
    while payload:
        if at + 20 > len(payload) or depth > limits.NESTING:
            raise _damaged(source, at, "packed elements overrun their container, or nest too deep")
        code, size, following, _, start = struct.unpack_from(f"{order}5i", payload, at)
        room -= 20 + (0 if code & 15 in (_FLAG, _SCALAR) else max(size, 0))
        if room < 0 or (following and following <= at):
            raise _damaged(source, at, "packed elements overlap")
        yield from _element(code, size, payload, start, order, source, depth)
        if not following:
            return
        at = following


def _damaged(source: str, at: int, cause: str) -> DataError:
    return DataError(f"{source} is damaged near byte {at:,}: {cause}; get a fresh copy")


def encoded(element: Element, order: str = "<") -> bytes:
    code, value = element
    if code & 15 in (_FLAG, _SCALAR):
        return struct.pack(f"{order}ii", code, value)
    payload = (
        f"{value}\0".encode(errors="replace")
        if code & 15 == _TEXT
        else np.asarray(value, order + _DTYPES.get(code & 15, "u1")).tobytes()
    )
    return struct.pack(f"{order}ii", code, len(payload)) + payload


def write_elements(file: IO[bytes], elements: Iterable[Element], order: str = "<") -> None:
    file.write(next(magic for magic, its_order in MAGIC.items() if its_order == order))
    file.writelines(encoded(element, order) for element in elements)


def preamble(name: str, history: str = "") -> list[Element]:
    """What every file starts with. VisionX's Python module sees no data in a file without a history."""
    command = " ".join([Path(sys.argv[0]).stem, *sys.argv[1:], "\n"])
    values = "stdout" if name == "-" else name, command, "linux", 0, int(time.time()) % 2**31, history or "classwise\n"
    return [Element(code, value) for code, value in zip(PREAMBLE, values, strict=True)]
