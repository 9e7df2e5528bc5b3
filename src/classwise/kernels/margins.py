"""The inner loops of one linear SVM: minimise penalty / 2 |w|^2 + 1/2 sum of cost * loss(1 - sign * w . (x, 1)).

The last entry of w is the intercept. Dense rows are a Sparse without columns, so that each loop is written once.
"""

from typing import NamedTuple

import numpy as np

from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import bits, fill, fma, load, maximum, prefetch, store, total, where
from classwise.kernels.sparse import Sparse

MACHINES = 16
_MACHINE_NUMBERS = np.arange(MACHINES, dtype=np.float32)
_LANES = 8


class Problem(NamedTuple):
    matrix: Sparse
    rows: np.ndarray
    signs: np.ndarray
    ridges: np.ndarray  # penalty / cost
    norms: np.ndarray  # |(x, 1)|^2

    def take(self, which: np.ndarray) -> Problem:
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
def combine(problem: Problem, coefficients: np.ndarray, w: np.ndarray) -> None:
    """w += the sum of coefficient * (x, 1)."""
    for i in range(len(coefficients)):
        _add(problem.matrix, problem.rows[i], coefficients[i], w)


@kernel
def gram(problem: Problem, zeros: np.ndarray, out: np.ndarray) -> None:
    """The lower triangle of the rows' inner products."""
    for i in range(len(out)):
        _add(problem.matrix, problem.rows[i], 1.0, zeros)
        for j in range(i + 1):
            out[i, j] = _dot(problem.matrix, problem.rows[j], zeros)
        _add(problem.matrix, problem.rows[i], -1.0, zeros)


@helper
def _shuffle(order: np.ndarray, count: int, state: np.uint64) -> np.uint64:
    for at in range(count):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        pick = at + np.int64(((state >> np.uint64(32)) * np.uint64(count - at)) >> np.uint64(32))
        order[at], order[pick] = order[pick], order[at]
    return state


@helper
def _fetch(matrix: Sparse, row: int) -> None:
    """Rows come in random order, so the processor must be told which is next."""
    start = np.int64(matrix.starts[row])
    for line in range(min((np.int64(matrix.starts[row + 1]) - start + 15) >> 4, 16)):
        prefetch(matrix.values, start + 16 * line)
        prefetch(matrix.values, start + 16 * line + 8)
        prefetch(matrix.columns, start + 16 * line)


@kernel
def descend(
    problem: Problem, order: np.ndarray, visits: int, tolerance: float, coefficients: np.ndarray, w: np.ndarray
) -> None:
    """Dual coordinate descent for the squared hinge (Hsieh et al. 2008) on the rows in `order`.

    Rows that are clearly outside the margin are set aside for good, so this gives a start and not the solution.
    It stops after about `visits` rows, or once no margin in a pass is off by `tolerance`.
    """
    count, aside, state = len(order), np.inf, np.uint64(1)
    while visits > 0:
        worst, moved, moves, kept = 0.0, 0.0, 1, 0
        visits -= count + 1
        state = _shuffle(order, count, state)
        for at in range(count):
            _fetch(problem.matrix, problem.rows[order[min(at + 1, count - 1)]])
            i = order[at]
            sign, row = problem.signs[i], problem.rows[i]
            weight = sign * coefficients[i]
            slope = sign * _dot(problem.matrix, row, w) - 1 + problem.ridges[i] * weight
            if weight > 0 or slope < 0:
                worst, moved, moves = max(worst, abs(slope)), moved + abs(slope), moves + 1
                change = max(weight - slope / (problem.norms[i] + problem.ridges[i]), 0.0) - weight
                coefficients[i] += sign * change
                _add(problem.matrix, row, sign * change, w)
            elif slope > aside:
                continue
            order[kept] = i
            kept += 1
        if worst < tolerance:
            break
        count, aside = kept, 1.5 * moved / moves + 0.05


@kernel
def descend_together(
    problem: Problem, order: np.ndarray, passes: int, tolerance: float, coefficients: np.ndarray, w: np.ndarray
) -> None:
    """`descend` in float32 for MACHINES problems on the same sparse rows, one in each lane.

    Here `problem.signs` gives the lane in which each row is positive. One load of w serves every machine.
    """
    matrix, state, bias = problem.matrix, np.uint64(1), (len(w) - 1) * MACHINES
    for _ in range(passes):
        state = _shuffle(order, len(order), state)
        unsettled = 0
        for at in range(len(order)):
            _fetch(matrix, problem.rows[order[min(at + 1, len(order) - 1)]])
            i = order[at]
            start, end = matrix.starts[problem.rows[i]], matrix.starts[problem.rows[i] + 1]
            even = load(w, bias, MACHINES)
            odd = fill(even, 0)
            for pair in range((end - start) >> np.uint64(1)):
                first = start + pair + pair
                second = first + np.uint64(1)
                even = fma(load(w, matrix.columns[first] * MACHINES, MACHINES), matrix.values[first], even)
                odd = fma(load(w, matrix.columns[second] * MACHINES, MACHINES), matrix.values[second], odd)
            if (end - start) & np.uint64(1):
                last = end - np.uint64(1)
                even = fma(load(w, matrix.columns[last] * MACHINES, MACHINES), matrix.values[last], even)
            sign = where(load(_MACHINE_NUMBERS, 0, MACHINES) == problem.signs[i], fill(even, 1), -1)
            weight = sign * load(coefficients, i * MACHINES, MACHINES)
            slope = sign * (even + odd) - 1 + weight * problem.ridges[i]
            change = sign * (maximum(weight - slope / (problem.norms[i] + problem.ridges[i]), 0) - weight)
            miss = abs(change) * (problem.norms[i] + problem.ridges[i])
            unsettled |= bits(miss > tolerance)
            if bits(miss > tolerance / 4):
                store(coefficients, i * MACHINES, load(coefficients, i * MACHINES, MACHINES) + change)
                store(w, bias, load(w, bias, MACHINES) + change)
                for entry in range(start, end):
                    place = matrix.columns[entry] * MACHINES
                    store(w, place, fma(change, matrix.values[entry], load(w, place, MACHINES)))
        if not unsettled:
            break


@kernel
def conjugate_gradients(
    problem: Problem,
    steps: int,
    tolerance: float,
    coefficients: np.ndarray,
    residual: np.ndarray,
    work: np.ndarray,
    w: np.ndarray,
) -> float:
    """Move toward (Gram + ridges) coefficients = signs, given the residual. Returns its largest entry."""
    direction, image = work[0], work[1]
    previous = worst = np.inf
    for step in range(steps + 1):
        product = worst = 0.0
        for i in range(len(coefficients)):
            product += residual[i] ** 2 / (problem.norms[i] + problem.ridges[i])
            worst = max(worst, abs(residual[i]))
        if worst <= tolerance or step == steps:
            break
        for j in range(len(w)):
            w[j] = 0.0
        for i in range(len(coefficients)):
            direction[i] = residual[i] / (problem.norms[i] + problem.ridges[i]) + product / previous * direction[i]
            _add(problem.matrix, problem.rows[i], direction[i], w)
        curvature = 0.0
        for i in range(len(coefficients)):
            image[i] = _dot(problem.matrix, problem.rows[i], w) + problem.ridges[i] * direction[i]
            curvature += direction[i] * image[i]
        for i in range(len(coefficients)):
            coefficients[i] += product / curvature * direction[i]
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
