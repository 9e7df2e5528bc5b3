"""Pandore's `.pan` objects: collections, images, region maps, points and dimensions, in either byte order.

A collection is a dict. Its entries are NumPy arrays (`Array:T`), 0-d arrays (a single `T`) and Nested objects.
"""

import math
import mmap
import os
import stat
import struct
import time
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np

from classwise.core import limits
from classwise.core.errors import DataError

ITEM_TYPES: dict[str, Any] = dict(
    zip(
        ["Char", "Uchar", "Short", "Ushort", "Long", "Ulong", "Float", "Double", "Llong", "Ullong"],
        map(np.dtype, ["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8"]),
        strict=True,
    )
)
PIXEL_TYPES: dict[str, Any] = {"uc": np.dtype("u1"), "sl": np.dtype("i4"), "sf": np.dtype("f4")}
_IMAGE_IDS = {
    "Img1d": (2, 3, 4),
    "Img2d": (5, 6, 7),
    "Img3d": (8, 9, 10),
    "Imc2d": (16, 17, 18),
    "Imc3d": (19, 20, 21),
    "Imx1d": (22, 23, 25),
    "Imx2d": (26, 27, 29),
    "Imx3d": (30, 31, 33),
}
_IDS = {
    "Collection": 1,
    **{family + pixel: ids[at] for family, ids in _IMAGE_IDS.items() for at, pixel in enumerate(PIXEL_TYPES)},
    **{
        f"{family}{rank}d": first + rank
        for family, first in (("Reg", 10), ("Point", 33), ("Dimension", 36))
        for rank in (1, 2, 3)
    },
}
_KINDS = {number: kind for kind, number in _IDS.items()}
_PIPE_BYTES = 2**24

type Collection = dict[str, Any]


class Image(NamedTuple):
    """An image or a region map, as (bands, [planes,] [rows,] columns)."""

    kind: str  # Such as "Imc2duc" or "Reg2d".
    values: np.ndarray
    extra: int = 0  # A colour image's colour space, or a region map's top label.


class Coordinates(NamedTuple):
    kind: str  # Such as "Point2d" or "Dimension3d".
    values: np.ndarray


class Nested(NamedTuple):
    """Objects inside a collection."""

    type: str  # "Pobject:KIND" or "PArray:KIND"
    objects: list[Any]
    size: int  # Meaningless for a single object, but kept so that a file writes back as it was.


def kind_of(value: Any) -> str:
    return "Collection" if isinstance(value, dict) else value.kind


def read_object(file: IO[bytes], source: str) -> Any:
    """Read exactly one object, leaving the file at the next. A regular file is mapped, not copied."""
    return _Reader(file, source).read()


class _Reader:
    def __init__(self, file: IO[bytes], source: str) -> None:
        self.file, self.source, self.order = file, source, "<"
        status = os.fstat(file.fileno())
        self.mapped = None
        if stat.S_ISREG(status.st_mode) and status.st_size and os.name == "posix":
            self.mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    def read(self) -> Any:
        header = bytes(self._take(36, "its header"))
        if header[:9] not in (b"PANDORE04", b"PANDORE05"):
            raise DataError(f"{self.source} is not a Pandore file of version 4 or 5")
        self.order = "<" if int.from_bytes(header[12:16], "little") < 256 else ">"
        (number,) = struct.unpack(f"{self.order}I", header[12:16])
        if number not in _KINDS:
            what = "a graph" if number in (14, 15) else f"an object of type {number}"
            raise DataError(
                f"{self.source} holds {what}, which is not supported; only collections, images and region maps are"
            )
        return self._object(_KINDS[number], 0)

    def _take(self, size: int, what: str) -> Any:
        if self.mapped is not None:
            data: Any = self.mapped[self.file.tell() :][:size]
            self.file.seek(len(data), os.SEEK_CUR)
        else:  # Only what really arrives is ever allocated.
            data = bytearray()
            while len(data) < size and (part := self.file.read(min(size - len(data), _PIPE_BYTES))):
                data += part
        if len(data) < size:
            raise DataError(f"{self.source} is cut short: {what} needs {size:,} bytes, and only {len(data):,} are left")
        return data

    def _array(self, dtype: Any, count: int, what: str) -> np.ndarray:
        return np.frombuffer(self._take(count * dtype.itemsize, what), dtype.newbyteorder(self.order)).astype(
            dtype, copy=False
        )

    def _words(self, count: int) -> list[int]:
        return self._array(np.dtype("u4"), count, "an attribute").tolist()

    def _object(self, kind: str, depth: int) -> Any:
        if kind == "Collection":
            if depth > limits.NESTING:
                raise DataError(
                    f"{self.source} nests collections more than {limits.NESTING} deep, which is past the limit"
                )
            return dict(self._entry(depth, at == 0) for at in range(self._words(1)[0]))
        rank = int(kind[kind.rindex("d") - 1])
        if kind.startswith(("Point", "Dimension")):
            return Coordinates(kind, self._array(np.dtype("i4"), rank, kind))
        shape = self._words(rank + 1)
        if shape[1] == 0:
            raise self._long64()
        extra = self._words(1)[0] if kind.startswith(("Imc", "Reg")) else 0
        if 0 in shape or shape[0] != {"Imc": 3, "Imx": shape[0]}.get(kind[:3], 1):
            raise DataError(f"{self.source} is damaged: a {kind} cannot have the size {shape}")
        dtype = _label_type(extra) if kind.startswith("Reg") else PIXEL_TYPES[kind[-2:]]
        return Image(kind, self._array(dtype, math.prod(shape), f"a {kind} of {shape}").reshape(shape), extra)

    def _entry(self, depth: int, is_first: bool) -> tuple[str, Any]:
        size, type_length, name_length = self._words(3)
        if is_first and size == 0 and name_length == 0:
            raise self._long64()
        type_name, name = (
            bytes(self._take(length, "a name")).decode(errors="surrogateescape")
            for length in (type_length, name_length)
        )
        form, _, item = type_name.rpartition(":")
        if form in ("Pobject", "PArray") and item in _IDS:
            return name, Nested(
                type_name, [self._object(item, depth + 1) for _ in range(size // 4 if form == "PArray" else 1)], size
            )
        if form not in ("", "Array") or item not in ITEM_TYPES or size % ITEM_TYPES[item].itemsize:
            raise DataError(
                f"{self.source}: the entry {name[:40]!r} of type {type_name[:40]!r} and size {size} is not supported"
            )
        values = self._array(
            ITEM_TYPES[item], size // ITEM_TYPES[item].itemsize if form else 1, f"the entry {name[:40]!r}"
        )
        return name, values if form else values.reshape(())

    def _long64(self) -> DataError:
        return DataError(
            f"{self.source} has a size of 0 where none can be, as files do from a Pandore built with a 64-bit long; "
            "write it again with one whose Long is 32 bits"
        )


def _label_type(top: int) -> np.dtype:
    return np.min_scalar_type(top)


def write_object(file: IO[bytes], value: Any, order: str = "<") -> None:
    today = time.localtime()
    date = f"{today.tm_year - 2000:03}/{today.tm_mon:02}/{today.tm_mday:02}".encode()
    file.write(struct.pack(f"{order}12sI9s11s", b"PANDORE04", _IDS[kind_of(value)], b"classwis", date))
    file.writelines(_encoded(value, order))


def _encoded(value: Any, order: str) -> Iterator[Any]:
    def raw(values: Any, dtype: Any) -> Any:
        return np.ascontiguousarray(values, np.dtype(dtype).newbyteorder(order)).reshape(-1).view(np.uint8).data

    if isinstance(value, Coordinates):
        yield raw(value.values, "i4")
    elif isinstance(value, Image):
        extras = [value.extra] if value.kind.startswith(("Imc", "Reg")) else []
        yield raw([*value.values.shape, *extras], "u4")
        yield raw(
            value.values, _label_type(value.extra) if value.kind.startswith("Reg") else PIXEL_TYPES[value.kind[-2:]]
        )
    else:
        yield raw([len(value)], "u4")
        for name, entry in sorted((name.encode(errors="surrogateescape"), entry) for name, entry in value.items()):
            if isinstance(entry, Nested):
                type_name, size, payload = (
                    entry.type,
                    entry.size,
                    [part for item in entry.objects for part in _encoded(item, order)],
                )
            else:
                item = next(item for item, dtype in ITEM_TYPES.items() if dtype == entry.dtype)
                type_name = f"Array:{item}" if entry.ndim else item
                size, payload = entry.nbytes, [raw(entry, entry.dtype)]
            if size >= 2**32:
                raise DataError(
                    f"the entry {name!r} would take over 4 GB, which a Pandore file cannot hold; split the data"
                )
            yield from (raw([size, len(type_name), len(name)], "u4"), type_name.encode(), name, *payload)
