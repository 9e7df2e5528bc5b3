"""A text file as blocks of whole UTF-8 lines."""

import codecs
import re
from collections.abc import Iterator
from functools import cached_property

from classwise.core import limits
from classwise.core.errors import DataError, OptionError, note
from classwise.formats.streams import HEAD_BYTES, Stream

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


class Text:
    def __init__(self, source: Stream, encoding: str | None) -> None:
        self.source, self.name, self.encoding = source, source.name, encoding or _encoding(source)
        try:
            self.head = codecs.getincrementaldecoder(self.encoding)("replace").decode(source.head).lstrip("\ufeff")
        except LookupError:
            raise OptionError(
                f"there is no encoding {encoding!r}; use a name such as utf-8, utf-16 or cp1252"
            ) from None
        self._bare_returns = "\r" in self.head and re.search(r"\r[^\r\n]", self.head) is not None

    @cached_property
    def lines(self) -> list[str]:
        """The head's whole lines."""
        lines = re.sub(r"\r(\r*\n)?", "\n", self.head).split("\n")
        return lines[:-1] if len(self.source.head) == HEAD_BYTES and len(lines) > 1 else lines

    def blocks(self, size: int, quote: bytes | None = None) -> Iterator[bytes]:
        """Each block ends in a newline, outside any quotes."""
        pending = b""
        for chunk in self._chunks(size):
            pending += chunk
            end = pending.rfind(b"\n") + 1
            if end and not (
                quote and quote in pending and pending.count(quote, 0, end) % 2 and len(pending) < 4 * size
            ):
                yield pending[:end]
                pending = pending[end:]
            elif len(pending) > limits.LINE_BYTES:
                raise DataError(
                    f"{self.name} has a line of over {limits.LINE_BYTES:,} bytes, past the limit; is it a table?"
                )
        if pending:
            yield pending + b"\n"

    def _chunks(self, size: int) -> Iterator[bytes]:
        decoder = (
            None if codecs.lookup(self.encoding).name == "utf-8" else codecs.getincrementaldecoder(self.encoding)()
        )
        first = True
        while chunk := self.source.read(size):
            try:
                chunk = decoder.decode(chunk).encode() if decoder else chunk
            except UnicodeError as error:
                raise DataError(
                    f"{self.name} is not {self.encoding} text; name its encoding with --encoding"
                ) from error
            if self._bare_returns:
                chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            yield chunk.removeprefix(codecs.BOM_UTF8) if first else chunk
            first = False


def _encoding(source: Stream) -> str:
    head = source.head
    if head.isascii() and b"\0" not in head:
        return "utf-8"
    from charset_normalizer import from_bytes

    whole_lines = head if len(head) < HEAD_BYTES or b"\0" in head else head[: head.rfind(b"\n") + 1]
    matches = from_bytes(
        whole_lines, cp_isolation=_ENCODINGS, threshold=1, language_threshold=1, preemptive_behaviour=False
    )
    # Other text is next to never valid UTF-8, whatever language it looks like.
    match = next((own for own in matches if own.encoding == "utf_8"), matches.best())
    if match is None or "\0" in str(match).rstrip("\0"):
        raise DataError(
            f"{source.name} is not a table in any format that classwise reads; if it is text, give its --encoding"
        )
    if match.encoding == "cp1252":
        note(f"{source.name} is read as Western European text; if names look wrong, give its --encoding")
    return match.encoding
