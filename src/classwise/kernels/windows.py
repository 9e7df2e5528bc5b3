"""Sums over the square around each pixel, at a cost that does not depend on its size.

Each keeps a running sum down the columns, and takes differences of its cumulative sum along a row. Pixels that are not
usable, and those past the edges, add nothing.
"""

from typing import NamedTuple

import numpy as np

from classwise.kernels.runtime import helper, kernel

_FLAT = 1e-12  # A variance below this share of the mean square is rounding.


class Moments(NamedTuple):
    """Either may be empty."""

    means: np.ndarray
    deviations: np.ndarray


def window_scratch(width: int, size: int) -> np.ndarray:
    return np.empty((4, width + size))


@kernel
def fill_weights(hidden: np.ndarray, size: int, scratch: np.ndarray, weights: np.ndarray) -> None:
    """One over the number of usable pixels around each, or NaN at a hidden one."""
    height, width, half = hidden.shape[0], hidden.shape[1], size // 2
    counts, reached = scratch[0], scratch[1]
    for i in range(len(counts)):
        counts[i] = 0
    inner = counts[half + 1 :]
    for row in range(height + half):
        entering, leaving = hidden[min(row, height - 1)], hidden[max(row - size, 0)]
        for i in range(width):
            inner[i] += np.int32((entering[i] == 0) & (row < height)) - np.int32((leaving[i] == 0) & (row >= size))
        if row >= half:
            total = 0
            for i in range(len(counts)):
                total += np.int64(counts[i])
                reached[i] = total
            ends, own, out = reached[size:], hidden[row - half], weights[row - half]
            for i in range(width):
                out[i] = 1 / (ends[i] - reached[i]) if own[i] == 0 else np.nan


@kernel
def window_moments(
    values: np.ndarray, weights: np.ndarray, size: int, coding: np.ndarray, scratch: np.ndarray, out: Moments
) -> None:
    """The mean and the standard deviation of values * scale + offset, rounded to float32."""
    height, width, half = values.shape[0], values.shape[1], size // 2
    sums, squares, reached, reached_squares = scratch[0], scratch[1], scratch[2], scratch[3]
    scale, offset = coding[0], coding[1]
    for i in range(len(sums)):
        sums[i] = squares[i] = 0
    for row in range(height + half):
        if row < height:
            _add_row(values[row], weights[row], 1.0, sums[half + 1 :], squares[half + 1 :])
        if row >= size:
            _add_row(values[row - size], weights[row - size], -1.0, sums[half + 1 :], squares[half + 1 :])
        if row < half:
            continue
        total = total_square = 0.0
        for i in range(len(sums)):
            total, total_square = total + sums[i], total_square + squares[i]
            reached[i], reached_squares[i] = total, total_square
        ends, end_squares, weight = reached[size:], reached_squares[size:], weights[row - half]
        if len(out.means):
            line = out.means[row - half]
            for i in range(width):
                line[i] = np.float32((ends[i] - reached[i]) * weight[i] * scale + offset)
        if len(out.deviations):
            line = out.deviations[row - half]
            for i in range(width):
                mean, square = (ends[i] - reached[i]) * weight[i], (end_squares[i] - reached_squares[i]) * weight[i]
                variance = square - mean * mean
                line[i] = np.sqrt(np.float32((0 if variance < _FLAT * square else variance) * scale * scale))


@helper
def _add_row(values: np.ndarray, weights: np.ndarray, sign: float, sums: np.ndarray, squares: np.ndarray) -> None:
    for i in range(len(values)):
        value = np.float64(values[i])
        value = value if weights[i] == weights[i] else 0.0
        sums[i] += sign * value
        squares[i] += sign * value * value


@kernel
def gradients(padded: np.ndarray, across: np.ndarray, down: np.ndarray) -> None:
    """The rise from column to column and from row to row, by Horn's weights (1981). `padded` has a margin of NaN.

    A missing neighbour continues the line from the opposite one.
    """
    for row in range(len(across)):
        above, level, below = padded[row], padded[row + 1], padded[row + 2]
        for i in range(across.shape[1]):
            centre = level[i + 1]
            falling, rising = _rise(above[i], centre, below[i + 2]), _rise(below[i], centre, above[i + 2])
            across[row, i] = (falling + rising + 2 * _rise(level[i], centre, level[i + 2])) / 8
            down[row, i] = (falling - rising + 2 * _rise(above[i + 1], centre, below[i + 1])) / 8


@helper
def _rise(before: float, centre: float, after: float) -> float:
    both, first, second = after - before, 2 * (centre - before), 2 * (after - centre)
    either = first if first == first else second
    return both if both == both else (either if either == either else centre * 0)
