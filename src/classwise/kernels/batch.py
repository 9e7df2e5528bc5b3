"""Rows of features as they are stored, and their way into vector lanes."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from classwise.kernels.runtime import Strided, helper, kernel
from classwise.kernels.runtime.simd import Vector, bits, column, convert, fill, fma, get, put, store, where

# Outcomes other than a class, in an array of class codes.
MISSING, REJECTED, UNSURE = -1, -2, -3

NATIVE_DTYPES = frozenset(np.dtype(name) for name in ("uint8", "int16", "uint16", "float32", "float64"))
_NO_WORDS = np.empty((0, 0), np.uint32)


class Frame(NamedTuple):
    """Stored values and the way to a kernel's coordinates: (stored - a) * b + c, or a gap if stored == d."""

    stored: Strided
    words: Strided  # Rows of narrow integers seen as uint32 from each column on, so that one load fetches several.
    terms: np.ndarray  # (features, 4): a, b, c and d


class Batch(NamedTuple):
    """Rows by features in any layout. A stored value stands for value * scale + offset, unless it is nodata."""

    stored: Strided
    coding: np.ndarray  # (features, 3): scale, offset and nodata

    @staticmethod
    def of(values: np.ndarray, coding: np.ndarray | None = None) -> Batch:
        if values.dtype not in NATIVE_DTYPES:
            values = values.astype(np.float64)
        return Batch(Strided(values), _plain_coding(values.shape[1]) if coding is None else coding)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.array.shape

    def rows(self, which: Any) -> Batch:
        return Batch(Strided(self.stored.array[which]), self.coding)

    def framed(self, centre: np.ndarray, gain: np.ndarray | float = 1.0, single: bool = False) -> Frame:
        """For (features - centre) * gain. If `single`, in float32 where that holds the stored values exactly."""
        dtype = np.float32 if single and self.stored.array.itemsize <= 4 else np.float64
        terms = np.empty((len(centre), 4), dtype)
        _frame_terms(self.coding, centre, gain * np.ones(len(centre)), terms)
        stored, words = self.stored.array, _NO_WORDS
        if stored.itemsize < 4 <= stored.shape[1] * stored.itemsize and stored.flags.c_contiguous and len(stored) > 64:
            shape = len(stored), stored.shape[1] + 1 - 4 // stored.itemsize
            words = np.ndarray(shape, np.uint32, stored.data, 0, stored.strides)
        return Frame(self.stored, Strided(words), terms)

    def decoded(self) -> np.ndarray:
        """The values as contiguous float64, with NaN for nodata."""
        values = np.empty(self.shape)
        _decode(self, values)
        return values


@lru_cache(maxsize=8)
def _plain_coding(features: int) -> np.ndarray:
    return np.tile([1.0, 0.0, np.nan], (features, 1))


@kernel
def _frame_terms(coding: np.ndarray, centre: np.ndarray, gain: np.ndarray, terms: np.ndarray) -> None:
    """The centre is split into a rounded part and the rest, so the error is a few ulps of the result, however small."""
    for j in range(len(terms)):
        origin, factor = (centre[j] - coding[j, 1]) / coding[j, 0], coding[j, 0] * gain[j]
        terms[j, 0], terms[j, 1], terms[j, 3] = origin, factor, coding[j, 2]
        terms[j, 2] = (terms[j, 0] - origin) * factor
        if terms[j, 3] != coding[j, 2]:
            terms[j, 3] = np.nan


@kernel
def _decode(batch: Batch, values: np.ndarray) -> None:
    stored, coding = batch.stored.array, batch.coding
    for row in range(values.shape[0]):
        for j in range(values.shape[1]):
            raw = np.float64(stored[row, j])
            values[row, j] = np.nan if raw == coding[j, 2] else raw * coding[j, 0] + coding[j, 1]


@helper
def feature(batch: Batch, start: int, j: int, like: Vector) -> Vector:
    """Feature j of the rows from `start` on, decoded to float64."""
    raw = convert(column(batch.stored.array, start, j, like), np.float64)
    return where(raw == batch.coding[j, 2], np.nan, raw * batch.coding[j, 0] + batch.coding[j, 1])


@helper
def _masked(raw: Vector, terms: np.ndarray) -> Vector:
    value = convert(raw, terms.dtype)
    return where(value == terms[3], np.nan, value)


@helper
def _place(raw: Vector, frame: Frame, j: int, block: np.ndarray, norm: Vector) -> Vector:
    terms = frame.terms[j]
    value = convert(fma(_masked(raw, terms) - terms[0], terms[1], terms[2]), block.dtype)
    put(block, j, value)
    return fma(value, value, norm)


@helper
def gather(frame: Frame, start: int, block: np.ndarray) -> tuple[Vector, Vector]:
    """Set block[j] to feature j of the rows from `start` on.

    Returns their squared norms, and NaN for rows with a gap.
    """
    stored, words = frame.stored.array, frame.words.array
    norm = gaps = fill(get(block, 0), 0)
    if stored.itemsize < 4 and len(words):
        done = 0
        while done < len(block):
            first = min(done, words.shape[1] - 1)
            word = column(words, start, first, norm)
            for j in range(done, first + 4 // stored.itemsize):
                norm = _place(convert(word >> 8 * stored.itemsize * (j - first), stored.dtype), frame, j, block, norm)
            done = first + 4 // stored.itemsize
    else:
        for j in range(len(block)):
            norm = _place(column(stored, start, j, norm), frame, j, block, norm)
    if bits(norm - norm != 0):  # A gap or an overflow: only a second look tells which.
        for j in range(len(block)):
            gaps += convert(_masked(column(stored, start, j, norm), frame.terms[j]) * 0, block.dtype)
    return norm, gaps


@helper
def store_within(out: np.ndarray, start: int, vector: Vector, spare: np.ndarray) -> None:
    """Store a vector in a 1-D array, leaving out the lanes past its end. `spare` is one vector of scratch."""
    if start + len(spare) <= len(out):
        store(out, start, vector)
    else:
        store(spare, 0, vector)
        for lane in range(len(out) - start):
            out[start + lane] = spare[lane]
