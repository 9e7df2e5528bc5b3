"""Scans LIBSVM text. Whatever is rare or wrong is marked and left to Python, so the loop stays short."""

from typing import NamedTuple

import numpy as np

from classwise.kernels.decimal import U, read_digits, read_number
from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import read_word

_NEWLINE, _SPACE, _TAB, _RETURN, _HASH, _COLON = b"\n \t\r#:"
_QID = int.from_bytes(b"qid:", "little")


class Scan(NamedTuple):
    labels: np.ndarray  # NaN for a row without one.
    offsets: np.ndarray  # Where each row's line starts.
    starts: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    irregular: np.ndarray  # Rows to read again.
    totals: np.ndarray  # Rows, irregular rows and lines.

    @staticmethod
    def empty(lines: int, colons: int) -> Scan:
        offsets, starts, irregular = np.zeros((3, lines + 1), np.int64)
        return Scan(
            np.empty(lines),
            offsets,
            starts,
            np.empty(colons, np.int32),
            np.empty(colons),
            irregular,
            np.empty(3, np.int64),
        )


@helper
def _skip_blanks(text: np.ndarray, at: int) -> int:
    while text[U(at)] in (_SPACE, _TAB, _RETURN):
        at += 1
    return at


@helper
def _ends_token(byte: int) -> bool:
    return byte in (_SPACE, _NEWLINE, _TAB, _RETURN, _HASH)


@kernel
def scan_lines(text: np.ndarray, length: int, greatest_index: int, powers: np.ndarray, out: Scan) -> None:
    """`text` holds `length` bytes of whole lines and then padding. Every colon before a comment gets an entry."""
    at = rows = entries = irregular = lines = 0
    while at < length:
        line = at
        at = _skip_blanks(text, at)
        if text[U(at)] != _NEWLINE and text[U(at)] != _HASH:
            end, label = read_number(text, at, powers)
            regular = True
            if text[U(end)] == _COLON:
                label = np.nan
            else:
                regular = _ends_token(text[U(end)]) and label == np.floor(label) and abs(label) < 2.0**53
                at = _skip_blanks(text, end)
            if read_word(text, at) & U(0xFFFFFFFF) == _QID:
                end = read_digits(text, at + 4, U(0))[0]
                regular = regular and end > at + 4 and _ends_token(text[U(end)])
                at = _skip_blanks(text, end)
            previous = -1
            while regular and text[U(at)] != _NEWLINE and text[U(at)] != _HASH:
                end, index = read_digits(text, at, U(0))
                if text[U(end)] != _COLON or not (0 < end - at < 11 and previous < np.int64(index) <= greatest_index):
                    regular = False
                    break
                previous = np.int64(index)
                at, value = read_number(text, end + 1, powers)
                out.indices[U(entries)], out.values[U(entries)] = previous, value
                entries += 1
                regular = value == value and _ends_token(text[U(at)])
                at = _skip_blanks(text, at)
            if not regular:
                out.irregular[irregular] = rows
                irregular += 1
                while text[U(at)] != _NEWLINE and text[U(at)] != _HASH:
                    entries += text[U(at)] == _COLON
                    at += 1
            out.labels[rows], out.offsets[rows], out.starts[rows + 1] = label, line, entries
            rows += 1
        while text[U(at)] != _NEWLINE:
            at += 1
        at += 1
        lines += 1
    out.totals[0], out.totals[1], out.totals[2] = rows, irregular, lines


@kernel
def count_marks(text: np.ndarray, counts: np.ndarray) -> None:
    """The newlines and the colons, which bound the rows and the entries."""
    for start in range((len(text) + 4095) // 4096):
        part, newlines, colons = text[start * 4096 : (start + 1) * 4096], np.uint16(0), np.uint16(0)
        for i in range(len(part)):
            newlines = np.uint16(newlines + np.uint16(part[i] == _NEWLINE))
            colons = np.uint16(colons + np.uint16(part[i] == _COLON))
        counts[0] += newlines
        counts[1] += colons
