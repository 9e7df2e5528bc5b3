"""Platt's sigmoids, and the coupling of pairwise probabilities (Wu, Lin and Weng 2004, second method)."""

import numpy as np

from classwise.kernels.batch import MISSING, store_within
from classwise.kernels.posterior import emit, exp
from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import DOUBLE_LANES, Vector, fill, fma, get, maximum, minimum, put, total, where

_LOGIT_LIMIT = float(np.log(1e7 - 1))  # Keeps pairwise probabilities 1e-7 from 0 and 1, as LIBSVM does.


@helper
def _sigmoid(logit: Vector, limit: float) -> Vector:
    return 1 / (1 + exp(minimum(maximum(0 - logit, -limit), limit)))


@helper
def _derivatives(points: np.ndarray, slope: float, shift: float) -> tuple[float, float, float, float, float]:
    """The gradient and the Hessian of the cross-entropy."""
    g_slope = g_shift = h_slope = h_both = h_shift = fill(get(points, 0), 0)
    for b in range(points.shape[1] // DOUBLE_LANES):
        output, target, weight = get(points[0], b), get(points[1], b), get(points[2], b)
        p = _sigmoid(fma(output, slope, shift), 200.0)
        error, curve = weight * (p - target), weight * p * (1 - p)
        g_slope, g_shift = fma(error, output, g_slope), g_shift + error
        h_slope, h_both, h_shift = fma(curve * output, output, h_slope), fma(curve, output, h_both), h_shift + curve
    return total(g_slope), total(g_shift), total(h_slope) + 1e-12, total(h_both), total(h_shift) + 1e-12


@kernel
def fit_sigmoid(points: np.ndarray, result: np.ndarray) -> None:
    """Improve result = (slope, shift) by damped Newton steps. The rows of `points` are outputs, targets and weights.

    The weights sum to 1, and are 0 in the padding up to whole vectors.
    """
    g_slope, g_shift, h_slope, h_both, h_shift = _derivatives(points, result[0], result[1])
    for _ in range(100):
        determinant = h_slope * h_shift - h_both * h_both
        d_slope = (h_both * g_shift - h_shift * g_slope) / determinant
        d_shift = (h_both * g_slope - h_slope * g_shift) / determinant
        descent = -(g_slope * d_slope + g_shift * d_shift)
        if not 1e-18 < descent < np.inf:
            break
        for _ in range(60):
            g_slope, g_shift, h_slope, h_both, h_shift = _derivatives(points, result[0] + d_slope, result[1] + d_shift)
            if g_slope * d_slope + g_shift * d_shift <= 0.1 * descent:  # Not far past the minimum along the step.
                break
            d_slope, d_shift, descent = d_slope / 2, d_shift / 2, descent / 2
        result[0] += d_slope
        result[1] += d_shift


@kernel
def couple(
    outputs: np.ndarray,
    slopes: np.ndarray,
    shifts: np.ndarray,
    triangle: np.ndarray,
    odds: np.ndarray,
    codes: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """Minimise p'Qp subject to sum(p) = 1 exactly, with one row in each lane.

    With r[i, j] = P(i | i or j), Q[i, i] = sum of r[j, i]^2 and Q[i, j] = -r[i, j] r[j, i]. The minimum is proportional
    to inv(Q + 11') 1, and that matrix is positive definite, so it is factored as L D L' in a packed `triangle`.
    """
    classes = len(odds)
    for b in range(len(outputs)):
        block = outputs[b]
        one = fill(get(block, 0), 1)
        for i in range(classes):
            put(odds, i, one)
        pair = 0
        for i in range(classes):
            for j in range(i + 1, classes):
                r = _sigmoid(fma(get(block, pair), slopes[pair], shifts[pair]), _LOGIT_LIMIT)
                put(triangle, (j * (j + 1) >> 1) + i, fma(r, r - 1, one))
                put(odds, i, fma(1 - r, 1 - r, get(odds, i)))
                put(odds, j, fma(r, r, get(odds, j)))
                pair += 1
        for i in range(classes):
            row = i * (i + 1) >> 1
            for j in range(i):  # Row i of L D, then of L. The diagonal holds 1 / D.
                entry, above = get(triangle, row + j), j * (j + 1) >> 1
                for k in range(j):
                    entry = fma(get(triangle, row + k), get(triangle, above + k), entry)
                put(triangle, row + j, entry)
            pivot, solution = get(odds, i), one
            for j in range(i):
                entry = get(triangle, row + j)
                negated = 0 - entry * get(triangle, (j * (j + 3)) >> 1)
                put(triangle, row + j, negated)
                pivot, solution = fma(entry, negated, pivot), fma(negated, get(odds, j), solution)
            put(triangle, row + i, 1 / pivot)
            put(odds, i, solution)
        for i in range(classes):
            put(odds, i, get(odds, i) * get(triangle, (i * (i + 3)) >> 1))
        best = winner = fill(one, 0)
        for i in range(classes - 1, -1, -1):
            weight = get(odds, i)
            for j in range(i):
                put(odds, j, fma(get(triangle, (i * (i + 1) >> 1) + j), weight, get(odds, j)))
            winner, best = where(weight >= best, i, winner), maximum(weight, best)
            put(odds, i, where(get(block, 0) == get(block, 0), maximum(weight, 0), np.nan))
        if len(probabilities):
            emit(odds, winner, b * DOUBLE_LANES, len(codes), probabilities)
        store_within(codes, b * DOUBLE_LANES, where(get(block, 0) == get(block, 0), winner, MISSING), odds[0])
