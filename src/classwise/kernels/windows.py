"""Sums over the square around each pixel, at a cost that does not depend on its size.

Pixels that are not usable, and those past the edges, add nothing.
"""

from typing import NamedTuple

import numpy as np

from classwise.kernels.runtime import helper, kernel

_FLAT = 1e-12  # A variance below this share of the mean square is rounding.


class Moments(NamedTuple):
    """Either may be empty."""

    means: np.ndarray
    deviations: np.ndarray


class Runs(NamedTuple):
    """Sums of values and of their squares, as (..., 2, columns), with half a square of zeros on both sides.

    Rows and columns are cut into runs as long as a square's side, so a square has the tail of one and the head of the
    next (van Herk 1992). A running sum would have to subtract, and one vast value would spoil all that follow it.
    """

    tails: np.ndarray  # From each row of a run to its end, and last zeros.
    head: np.ndarray
    columns: np.ndarray  # Of one row's squares.
    tails_along: np.ndarray
    heads_along: np.ndarray

    @staticmethod
    def of(width: int, size: int) -> Runs:
        sums = np.zeros((size + 5, 2, (width // size + 2) * size))
        return Runs(sums[4:], sums[0], sums[1], sums[2], sums[3])


@kernel
def fill_weights(hidden: np.ndarray, size: int, scratch: np.ndarray, weights: np.ndarray) -> None:
    """One over the number of usable pixels around each, or NaN at a hidden one. Counts are exact, so they may run."""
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
    values: np.ndarray, weights: np.ndarray, size: int, coding: np.ndarray, runs: Runs, out: Moments
) -> None:
    """The mean and the standard deviation of values * scale + offset, rounded to float32."""
    height, width, half = values.shape[0], values.shape[1], size // 2
    scale, offset, zeros = coding[0], coding[1], runs.tails[size]
    for row in range(height):
        if row % size:
            _add_row(values, weights, row + half, half, runs.head)
        else:
            _sum(zeros, zeros, runs.head)
            for at in range(size - 1, -1, -1):
                _sum(runs.tails[at + 1], zeros, runs.tails[at])
                _add_row(values, weights, row + at - half, half, runs.tails[at])
        _sum(runs.tails[row % size], runs.head, runs.columns)
        _sum_along(runs, size)
        tails, tail_squares = runs.tails_along[0], runs.tails_along[1]
        heads, head_squares, weight = runs.heads_along[0, size:], runs.heads_along[1, size:], weights[row]
        if len(out.means):
            line = out.means[row]
            for i in range(width):
                line[i] = np.float32((tails[i] + heads[i]) * weight[i] * scale + offset)
        if len(out.deviations):
            line = out.deviations[row]
            for i in range(width):
                mean, square = (tails[i] + heads[i]) * weight[i], (tail_squares[i] + head_squares[i]) * weight[i]
                variance = square - mean * mean
                line[i] = np.sqrt(np.float32((0 if variance < _FLAT * square else variance) * scale * scale))


@helper
def _sum(one: np.ndarray, other: np.ndarray, target: np.ndarray) -> None:
    for moment in range(2):
        a, b, out = one[moment], other[moment], target[moment]
        for i in range(len(out)):
            out[i] = a[i] + b[i]


@helper
def _add_row(values: np.ndarray, weights: np.ndarray, row: int, margin: int, out: np.ndarray) -> None:
    if 0 <= row < len(values):
        line, weight, sums, squares = values[row], weights[row], out[0, margin:], out[1, margin:]
        for i in range(len(line)):
            value = np.float64(line[i])
            value = value if weight[i] == weight[i] else 0.0
            sums[i] += value
            squares[i] += value * value


@helper
def _sum_along(runs: Runs, size: int) -> None:
    """A column is in its own tail, and not in its own head."""
    sums, squares, tails, heads = runs.columns[0], runs.columns[1], runs.tails_along, runs.heads_along
    for first in range(0, len(sums), size):
        head = head_square = tail = tail_square = 0.0
        for step in range(size):
            left, right = np.uint64(first + step), np.uint64(first + size - 1 - step)
            heads[0, left], heads[1, left] = head, head_square
            head, head_square = head + sums[left], head_square + squares[left]
            tail, tail_square = tail + sums[right], tail_square + squares[right]
            tails[0, right], tails[1, right] = tail, tail_square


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
