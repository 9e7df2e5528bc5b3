"""Cholesky factors, which NumPy is slow to find, and substitution with them, which SciPy is slow to import for."""

import numpy as np

from classwise.kernels.posterior import from_blocks, to_blocks
from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import DOUBLE_LANES, aligned, bits, fill, fma, get, load, put, store

_PANEL_ROWS = DOUBLE_LANES // 2  # With four columns, eight registers of sums.


def factorise(matrix: np.ndarray) -> None:
    """Turn the lower triangle of a positive definite matrix into its Cholesky factor. The rest is left as it is."""
    _factorise(matrix, aligned((len(matrix) + 3, _PANEL_ROWS), np.float64))
    if not (matrix.diagonal() > 0).all():
        raise np.linalg.LinAlgError("the matrix is not positive definite")


@kernel
def _factorise(matrix: np.ndarray, panel: np.ndarray) -> None:
    """A panel of rows at a time, one in each lane. `panel[j]` is their column j of the factor."""
    for top in range(0, len(matrix), _PANEL_ROWS):
        last = min(top + _PANEL_ROWS, len(matrix)) - 1
        for first in range(0, last + 1, 4):
            p, q = matrix[first], matrix[min(first + 1, last)]
            r, s = matrix[min(first + 2, last)], matrix[min(first + 3, last)]
            a = b = c = d = fill(load(panel, 0, _PANEL_ROWS), 0)
            for k in range(first):
                x = load(panel, k * _PANEL_ROWS, _PANEL_ROWS)
                a, b, c, d = fma(x, p[k], a), fma(x, q[k], b), fma(x, r[k], c), fma(x, s[k], d)
            for at, sums in enumerate((a, b, c, d)):
                store(panel, (first + at) * _PANEL_ROWS, sums)
            for j in range(first, min(first + 3, last) + 1):
                _finish_column(matrix, top, first, j, panel)


@helper
def _finish_column(matrix: np.ndarray, top: int, first: int, j: int, panel: np.ndarray) -> None:
    """`panel[j]` comes with the products of the columns before `first`."""
    sums = load(panel, j * _PANEL_ROWS, _PANEL_ROWS)
    for k in range(first, j):
        sums = fma(load(panel, k * _PANEL_ROWS, _PANEL_ROWS), matrix[j, k], sums)
    own, lanes = panel[j], range(max(j - top, 0), min(_PANEL_ROWS, len(matrix) - top))
    store(own, 0, sums)
    for lane in lanes:
        own[lane] = matrix[top + lane, j] - own[lane]
    pivot = matrix[j, j] if j < top else np.sqrt(own[j - top])
    store(own, 0, load(own, 0, _PANEL_ROWS) / pivot)
    for lane in lanes:
        matrix[top + lane, j] = own[lane]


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
