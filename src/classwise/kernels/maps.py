"""Work on tiles of class codes. A negative code counts from the end of a table."""

import numpy as np

from classwise.kernels.batch import MISSING, REJECTED, store_within
from classwise.kernels.runtime import Strided, kernel
from classwise.kernels.runtime.simd import fill, load, maximum, where


@kernel
def look_up(codes: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(codes)):
        out[i] = table[codes[i]]


def tally(codes: np.ndarray, row_weights: np.ndarray, size: int) -> np.ndarray:
    """The total weight of each of `size` codes in a tile."""
    sums = np.zeros((4, size), row_weights.dtype)
    _tally(codes, row_weights, sums)
    return sums.sum(axis=0)


@kernel
def _tally(codes: np.ndarray, row_weights: np.ndarray, sums: np.ndarray) -> None:
    # Neighbours often share a code, so four sums take turns, and no addition waits for the last.
    for row in range(len(codes)):
        line, weight = codes[row], row_weights[row]
        for i in range(len(line)):
            sums[i & 3, line[i]] += weight


@kernel
def majority(padded: np.ndarray, classes: int, sums: np.ndarray, counts: np.ndarray, out: np.ndarray) -> None:
    """Give each pixel the commonest class in the square around it. A tie leaves it as it is.

    Negative codes neither vote nor change. `padded` is `out` with half a square of margin, and a vector's more on the
    right. `sums` (classes, its width) is zeroed scratch, and `counts` one vector of it; all are int16.
    """
    size, width, lanes = len(padded) - len(out) + 1, padded.shape[1], len(counts)
    for row in range(len(padded)):
        for k in range(classes):
            entering, leaving, column_sums = padded[row], padded[max(row - size, 0)], sums[k]
            for i in range(width):
                column_sums[i] += np.int16(entering[i] == k) - np.int16(row >= size and leaving[i] == k)
        if row < size - 1:
            continue
        for block in range((out.shape[1] + lanes - 1) // lanes):
            own = load(padded, (row - size // 2) * width + size // 2 + block * lanes)
            winner, most = own, fill(own, 0)
            for k in range(classes):
                votes = fill(own, 0)
                for step in range(size):
                    votes += load(sums, k * width + block * lanes + step)
                winner = where(votes > most, k, where(votes == most, own, winner))
                most = maximum(votes, most)
            store_within(out[row - size + 1], block * lanes, where(own < 0, own, winner), counts)


@kernel
def pair_codes(before: np.ndarray, after: np.ndarray, classes: int) -> None:
    """Turn `before` into before * classes + after, or -1 where either is negative."""
    for i in range(len(before)):
        before[i] = before[i] * classes + after[i] if min(before[i], after[i]) >= 0 else -1


@kernel
def tally_spans(spans: np.ndarray, codes: np.ndarray, weights: Strided, sums: np.ndarray) -> None:
    """Add each pixel's weight to sums[owner, code]. A span is an owner, a row, and its first column and its end."""
    for at in range(len(spans)):
        own, line, weight = sums[spans[at, 0]], codes[spans[at, 1]], weights.array[spans[at, 1]]
        column, end = spans[at, 2], spans[at, 3]
        while column < end:
            code, total = line[column], 0.0
            while column < end and line[np.uint64(column)] == code:  # Runs are long, and their sum stays in a register.
                total += weight[np.uint64(column)]
                column += 1
            own[code] += total


@kernel
def sum_spans(spans: np.ndarray, probabilities: np.ndarray, codes: np.ndarray, sums: np.ndarray) -> None:
    """Add each classified pixel's probabilities to sums[owner]. Two more columns count those, and the rejected."""
    classes = probabilities.shape[2]
    for at in range(len(spans)):
        own, row = sums[spans[at, 0]], spans[at, 1]
        for column in range(spans[at, 2], spans[at, 3]):
            if codes[row, column] != MISSING:
                for k in range(classes):
                    own[k] += probabilities[row, column, k]
                own[classes] += 1
                own[classes + 1] += codes[row, column] == REJECTED
