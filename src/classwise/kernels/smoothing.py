"""The mean of class probabilities over the square around each pixel, by running sums down columns and along rows."""

from typing import NamedTuple

import numpy as np

from classwise.kernels.batch import store_within
from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import DOUBLE_LANES, column, convert, fill, get, load, maximum, put, store, where

_ROUNDER = 2.0**14  # Adding it leaves multiples of 2^-38, of which a window's sum is exact in any order.
CLASS_LANES = 4


class Row(NamedTuple):
    """Scratch for one row of pixels. Lanes past a pixel's last class hold nothing of use."""

    columns: np.ndarray  # Each column's sum for each class, with half a square of zeros on both sides.
    squares: np.ndarray  # (pixels, classes in whole vectors): the sums over each square.
    factors: np.ndarray  # One over their total.
    spare: np.ndarray

    @staticmethod
    def of(width: int, classes: int, size: int) -> Row:
        return Row(
            np.zeros((width + size) * classes + CLASS_LANES),
            np.empty((width, classes + -classes % CLASS_LANES)),
            np.empty(width + DOUBLE_LANES),
            np.empty(DOUBLE_LANES),
        )


@kernel
def smooth(probabilities: np.ndarray, size: int, row: Row, codes: np.ndarray, out: np.ndarray) -> None:
    """Average (rows, columns * classes) probabilities, and set each code to the most probable class.

    NaN marks a pixel without any. A code stays if it is negative or ties for the most; other ties go to the first.
    `out` is flat, and has CLASS_LANES to spare.
    """
    height, half = len(codes), size // 2
    classes = probabilities.shape[1] // codes.shape[1]
    for entering in range(height + half):
        if entering < height:
            _add(probabilities[entering], 1.0, row.columns[half * classes :])
        if entering >= size:
            _add(probabilities[entering - size], -1.0, row.columns[half * classes :])
        if entering >= half:
            _sum_along(row, size, classes)
            _choose(row, classes, codes, entering - half)
            _normalise(row, classes, probabilities[entering - half], out[(entering - half) * probabilities.shape[1] :])


@helper
def _add(line: np.ndarray, sign: float, sums: np.ndarray) -> None:
    for i in range(len(line)):
        rounded = line[i] + _ROUNDER - _ROUNDER
        sums[i] += sign * rounded if rounded == rounded else 0.0


@helper
def _sum_along(row: Row, size: int, classes: int) -> None:
    """Each pixel's square is that of the one before, with a column more and a column less."""
    width, stride = row.squares.shape
    for first in range(0, classes, CLASS_LANES):
        sums = load(row.columns, first, CLASS_LANES)
        for i in range(1, size):
            sums += load(row.columns, i * classes + first, CLASS_LANES)
        for i in range(width):
            store(row.squares, i * stride + first, sums)
            leaving = i * classes + first
            sums += load(row.columns, leaving + size * classes, CLASS_LANES) - load(row.columns, leaving, CLASS_LANES)


@helper
def _choose(row: Row, classes: int, codes: np.ndarray, at: int) -> None:
    zero = fill(get(row.spare, 0), 0)
    for block in range((codes.shape[1] + DOUBLE_LANES - 1) // DOUBLE_LANES):
        start = block * DOUBLE_LANES
        before = convert(column(codes.T, start, at, zero), np.float64)
        winner = best = of_before = whole = zero
        for k in range(classes):
            own = column(row.squares, start, k, zero)
            winner, best = where(own > best, k, winner), maximum(own, best)
            of_before, whole = where(before == k, own, of_before), whole + own
        put(row.factors, block, 1 / whole)
        store_within(codes[at], start, where((before < 0) | (of_before == best), before, winner), row.spare)


@helper
def _normalise(row: Row, classes: int, before: np.ndarray, out: np.ndarray) -> None:
    width, stride = row.squares.shape
    for i in range(width):
        row.factors[i] += before[np.uint64(i * classes)] * 0  # Carries over a NaN.
    for part in range(stride // CLASS_LANES - 1, -1, -1):  # The last runs into the next pixel, so it goes first.
        first = part * CLASS_LANES
        for i in range(width):
            store(out, i * classes + first, load(row.squares, i * stride + first, CLASS_LANES) * row.factors[i])
