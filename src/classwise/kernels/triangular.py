"""Substitution with a Cholesky factor, which NumPy lacks and SciPy is slow to import for."""

import numpy as np

from classwise.kernels.posterior import from_blocks, to_blocks
from classwise.kernels.runtime import kernel
from classwise.kernels.runtime.simd import bits, fill, fma, get, put


def whitened(factor: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """inv(factor) @ row for each row, with a lower triangular factor."""
    blocked = to_blocks(rows.astype(np.float64, copy=False))
    _substitute(factor, blocked)
    return from_blocks(blocked, len(rows))


def inverse(factor: np.ndarray) -> np.ndarray:
    return whitened(factor, np.eye(len(factor))).T


@kernel
def _substitute(factor: np.ndarray, blocked: np.ndarray) -> None:
    size = len(factor)
    for b in range(len(blocked)):
        block, first = blocked[b], 0
        while first < size and not bits(get(block, first) != 0):
            first += 1
        for i in range(first, size):
            even = odd = fill(get(block, 0), 0)
            row = factor[i]
            for pair in range((i - first) >> 1):
                j = np.uint64(first + 2 * pair)
                even, odd = (
                    fma(get(block, j), row[j], even),
                    fma(get(block, j + np.uint64(1)), row[j + np.uint64(1)], odd),
                )
            if (i - first) & 1:
                even = fma(get(block, i - 1), row[i - 1], even)
            put(block, i, (get(block, i) - (even + odd)) / row[i])


@kernel
def solve_in_place(factor: np.ndarray, x: np.ndarray) -> None:
    """x = inv(factor @ factor.T) @ x."""
    for i in range(len(x)):
        row, rest = factor[i], x[i]
        for j in range(i):
            rest -= row[j] * x[j]
        x[i] = rest / row[i]
    for i in range(len(x) - 1, -1, -1):
        row = factor[i]
        x[i] = known = x[i] / row[i]
        for j in range(i):
            x[j] -= row[j] * known


@kernel
def add_outer(matrix: np.ndarray, vector: np.ndarray, factor: float, out: np.ndarray) -> None:
    """out = matrix + factor * vector vector', in the lower triangle only, which is all that Cholesky reads."""
    for i in range(len(vector)):
        row, target, scaled = matrix[i], out[i], factor * vector[i]
        for j in range(i + 1):
            target[j] = row[j] + scaled * vector[j]
