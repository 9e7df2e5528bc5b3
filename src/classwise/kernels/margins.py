"""The inner loops of one linear SVM: minimise penalty / 2 |w|^2 + 1/2 sum of cost * loss(1 - sign * w . (x, 1)).

The last entry of w is the intercept. Dense rows are a Sparse without columns, so that each loop is written once.
"""

from typing import NamedTuple

import numpy as np

from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import fill, fma, load, total
from classwise.kernels.sparse import Sparse

_LANES = 8


class Problem(NamedTuple):
    matrix: Sparse
    rows: np.ndarray
    signs: np.ndarray
    ridges: np.ndarray  # penalty / cost
    norms: np.ndarray  # |(x, 1)|^2

    def take(self, which: np.ndarray) -> "Problem":
        return Problem(self.matrix, self.rows[which], self.signs[which], self.ridges[which], self.norms[which])


@helper
def _dot(matrix: Sparse, row: int, w: np.ndarray) -> float:
    values, columns = matrix.values, matrix.columns
    at, end = matrix.starts[row], matrix.starts[row + 1]
    one, result, other = np.uint64(1), w[len(w) - 1], 0.0
    if len(columns):
        while at + one < end:
            result += values[at] * w[columns[at]]
            other += values[at + one] * w[columns[at + one]]
            at += one + one
        return result + other + (values[at] * w[columns[at]] if at < end else 0.0)
    count = np.int64(end - at)
    if count >= _LANES:
        sums = fill(load(w, 0, _LANES), 0)
        for block in range(count // _LANES):
            sums = fma(load(values, np.int64(at) + block * _LANES, _LANES), load(w, block * _LANES, _LANES), sums)
        other = total(sums)
    for j in range(np.uint64(count - count % _LANES), end - at):
        result += values[at + j] * w[j]
    return result + other


@helper
def _add(matrix: Sparse, row: int, factor: float, w: np.ndarray) -> None:
    values, columns, start, end = matrix.values, matrix.columns, matrix.starts[row], matrix.starts[row + 1]
    w[len(w) - 1] += factor
    if len(columns):
        for at in range(start, end):
            w[columns[at]] += factor * values[at]
    else:
        for j in range(end - start):
            w[j] += factor * values[start + j]


@kernel
def outputs_of(matrix: Sparse, rows: np.ndarray, w: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = _dot(matrix, rows[i], w)


@kernel
def combine(problem: Problem, shares: np.ndarray, w: np.ndarray) -> None:
    """w += the sum of share * (x, 1)."""
    for i in range(len(shares)):
        _add(problem.matrix, problem.rows[i], shares[i], w)


@kernel
def gram(problem: Problem, zeros: np.ndarray, out: np.ndarray) -> None:
    """The lower triangle of the rows' inner products."""
    for i in range(len(out)):
        _add(problem.matrix, problem.rows[i], 1.0, zeros)
        for j in range(i + 1):
            out[i, j] = _dot(problem.matrix, problem.rows[j], zeros)
        _add(problem.matrix, problem.rows[i], -1.0, zeros)


@kernel
def descend(problem: Problem, order: np.ndarray, visits: int, tolerance: float, shares: np.ndarray, w: np.ndarray) -> None:
    """Dual coordinate descent for the squared hinge (Hsieh et al. 2008), from shares = 0 and w = 0.

    Rows that are clearly outside the margin are set aside for good, so this gives a start and not the solution.
    It stops after about `visits` rows, or once no margin in a pass is off by `tolerance`.
    """
    count, aside, state = len(order), np.inf, np.uint64(1)
    while visits > 0:
        worst, kept = 0.0, 0
        visits -= count + 1
        for at in range(count):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            pick = at + np.int64(((state >> np.uint64(32)) * np.uint64(count - at)) >> np.uint64(32))
            i, order[pick] = order[pick], order[at]
            sign, row = problem.signs[i], problem.rows[i]
            weight = sign * shares[i]
            slope = sign * _dot(problem.matrix, row, w) - 1 + problem.ridges[i] * weight
            if weight > 0 or slope < 0:
                worst = max(worst, abs(slope))
                change = max(weight - slope / (problem.norms[i] + problem.ridges[i]), 0.0) - weight
                shares[i] += sign * change
                _add(problem.matrix, row, sign * change, w)
            elif slope > aside:
                continue
            order[kept] = i
            kept += 1
        if worst < tolerance:
            break
        count, aside = kept, worst / 4 + 0.02


@kernel
def conjugate_gradients(
    problem: Problem, steps: int, tolerance: float, shares: np.ndarray, residual: np.ndarray, work: np.ndarray, w: np.ndarray
) -> float:
    """Improve `shares` toward (Gram + ridges) shares = signs, given their residual. Returns its largest entry."""
    direction, image = work[0], work[1]
    previous = worst = np.inf
    for step in range(steps + 1):
        product = worst = 0.0
        for i in range(len(shares)):
            product += residual[i] ** 2 / (problem.norms[i] + problem.ridges[i])
            worst = max(worst, abs(residual[i]))
        if worst <= tolerance or step == steps:
            break
        for j in range(len(w)):
            w[j] = 0.0
        for i in range(len(shares)):
            direction[i] = residual[i] / (problem.norms[i] + problem.ridges[i]) + product / previous * direction[i]
            _add(problem.matrix, problem.rows[i], direction[i], w)
        curvature = 0.0
        for i in range(len(shares)):
            image[i] = _dot(problem.matrix, problem.rows[i], w) + problem.ridges[i] * direction[i]
            curvature += direction[i] * image[i]
        for i in range(len(shares)):
            shares[i] += product / curvature * direction[i]
            residual[i] -= product / curvature * image[i]
        previous = product
    return worst


@kernel
def line_search(problem: Problem, outputs: np.ndarray, changes: np.ndarray, along: float, length: float) -> float:
    """The t that minimises the squared-hinge objective at w + t d, where along = w . d and length = d . d.

    The derivative is piecewise linear, so Newton's method, kept inside a bracket, ends on its exact root.
    """
    t, low, high = 1.0, 0.0, np.inf
    for _ in range(50):
        slope, curvature = along + t * length, length
        for i in range(len(outputs)):
            error = outputs[i] + t * changes[i] - problem.signs[i]
            weight = changes[i] / problem.ridges[i] * (error * problem.signs[i] < 0)
            slope += weight * error
            curvature += weight * changes[i]
        if abs(slope) <= 1e-10 * t * curvature:
            break
        low, high = (t, high) if slope < 0 else (low, t)
        t -= slope / curvature
        if not low < t < high:
            t = (low + high) / 2
    return t
