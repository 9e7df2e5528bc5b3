"""Files, standard input and output, and compression."""

import io
import lzma
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from classwise.core import limits
from classwise.core.errors import DataError
from classwise.core.outputs import PathLike, is_stream, open_stream, whole_file

HEAD_BYTES = 2**20
_MAGIC = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\x00": "lzma"}
_SUFFIXES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_LEVELS = {"gzip": {"compresslevel": 6}}  # The default, 9, is several times slower for a per cent less.


def plain_suffix(path: PathLike) -> str:
    """The lower-case extension under any compression's."""
    path = Path(path)
    return Path(path.stem if path.suffix.lower() in _SUFFIXES else path).suffix.lower()


def display_name(path: PathLike) -> str:
    return "standard input" if path == "-" else str(path)


class _Counted(io.RawIOBase):
    """A stream with its first bytes put back, which counts what is taken from it."""

    def __init__(self, first: bytes, file: Any) -> None:
        self.first, self.file, self.count = memoryview(first), file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if size := min(len(self.first), len(buffer)):
            buffer[:size], self.first = self.first[:size], self.first[size:]
        else:
            size = self.file.readinto(buffer)
        self.count += size
        return size


class Stream:
    """The decompressed bytes of a file. `head` shows the first of them without using them up."""

    def __init__(self, path: PathLike, file: IO[bytes]) -> None:
        self.path, self.name = path, display_name(path)
        magic = file.read(6)
        self._stored = _Counted(magic, file)
        codec = next((name for start, name in _MAGIC.items() if magic.startswith(start)), None)
        self.is_plain_file = not codec and path != "-" and Path(path).is_file()
        self._file: Any = io.BufferedReader(self._stored)
        if codec:
            self._file = import_module(codec).open(self._file)
        self._count, self._unread, self._left, self._raw = 0, b"", sys.maxsize, file
        self.head = self._unread = self.read(HEAD_BYTES)

    def select(self, piece: int, pieces: int) -> None:
        """From now on, give only the lines of a plain file that start in one of its equal pieces."""
        size, ends = self._raw.seek(0, os.SEEK_END), []
        for number in (piece + 1, piece):
            self._raw.seek(size * number // pieces)
            ends.append(self._raw.tell() + len(self._raw.readline(limits.LINE_BYTES if number else 0)))
        self._file, self._unread, self._left, self._count = self._raw, b"", ends[0] - ends[1], -size

    def read(self, size: int) -> bytes:
        first, self._unread = self._unread[:size], self._unread[size:]
        try:
            rest = self._file.read(min(size - len(first), self._left))
        except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
            raise DataError(f"{self.name} is damaged or cut short ({error}); get a fresh copy") from error
        self._count, self._left = self._count + len(rest), self._left - len(rest)
        if self._count > 2**28 and self._count > limits.DECOMPRESSION_RATIO * self._stored.count:
            raise DataError(
                f"{self.name} unpacks to over {limits.DECOMPRESSION_RATIO:,} times its size, which is past the limit; "
                "if it is real data, unpack it first"
            )
        return first + rest

    def read_all(self) -> bytes:
        parts = []
        while part := self.read(2**24):
            parts.append(part)
            limits.require_memory(2.0 * self._count, f"the content of {self.name}", "split it, or use CSV or LIBSVM")
        return b"".join(parts)


@contextmanager
def open_input(path: PathLike) -> Iterator[Stream]:
    """Open a file, or "-" for standard input. Compression is recognised by content."""
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        except FileNotFoundError as error:
            raise DataError(f"{path} does not exist; check the name") from error
        except OSError as error:
            raise DataError(f"cannot read {os.fspath(path)}: {error.strerror}") from error
        yield Stream(path, file)


@contextmanager
def open_output(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that appears whole or not at all, compressed if its name says so; or "-" for standard output."""
    codec = _SUFFIXES.get(Path(path).suffix.lower())
    with ExitStack() as stack:
        if is_stream(path):
            file = stack.enter_context(open_stream(path))
        else:
            file = stack.enter_context(stack.enter_context(whole_file(path)).open("wb"))
        if codec:
            file = stack.enter_context(import_module(codec).open(file, "wb", **_LEVELS.get(codec, {})))
        yield file
