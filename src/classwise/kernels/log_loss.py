"""The softmax log loss and its shape along two directions. Arrays are (classes, rows), with rows across the lanes."""

import numpy as np

from classwise.kernels.posterior import exp
from classwise.kernels.runtime import kernel
from classwise.kernels.runtime.simd import DOUBLE_LANES, fill, fma, get, maximum, put, total, where


@kernel
def step_along(
    scores: np.ndarray,
    directions: np.ndarray,
    lengths: np.ndarray,
    codes: np.ndarray,
    probabilities: np.ndarray,
    of_truth: np.ndarray,
) -> None:
    """Set `probabilities` to softmax(scores + lengths . directions), and `of_truth` to that of each row's class."""
    for b in range(len(codes) // DOUBLE_LANES):
        highest = fill(get(codes, b), -np.inf)
        whole = own = fill(highest, 0)
        for k in range(len(scores)):
            score = fma(
                get(directions[0, k], b), lengths[0], fma(get(directions[1, k], b), lengths[1], get(scores[k], b))
            )
            put(probabilities[k], b, score)
            highest = maximum(score, highest)
        for k in range(len(scores)):
            share = exp(get(probabilities[k], b) - highest)
            put(probabilities[k], b, share)
            whole, own = whole + share, where(get(codes, b) == k, share, own)
        whole = 1 / whole
        for k in range(len(scores)):
            put(probabilities[k], b, get(probabilities[k], b) * whole)
        put(of_truth, b, maximum(own * whole, 1e-100))


@kernel
def shape_along(
    probabilities: np.ndarray, directions: np.ndarray, codes: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Set out to the weighted loss's gradient (2) and Hessian (2 x 2) in the lengths of the two directions."""
    zero = slope_a = slope_b = curve_a = curve_ab = curve_b = fill(get(codes, 0), 0)
    for block in range(len(codes) // DOUBLE_LANES):
        mean_a = mean_b = true_a = true_b = aa = ab = bb = zero
        for k in range(len(probabilities)):
            p, a, b, is_true = (
                get(probabilities[k], block),
                get(directions[0, k], block),
                get(directions[1, k], block),
                get(codes, block) == k,
            )
            mean_a, mean_b, true_a, true_b = (
                fma(p, a, mean_a),
                fma(p, b, mean_b),
                where(is_true, a, true_a),
                where(is_true, b, true_b),
            )
            aa, ab, bb = fma(p * a, a, aa), fma(p * a, b, ab), fma(p * b, b, bb)
        weight = get(weights, block)
        slope_a, slope_b = fma(weight, mean_a - true_a, slope_a), fma(weight, mean_b - true_b, slope_b)
        curve_a, curve_b = fma(weight, aa - mean_a * mean_a, curve_a), fma(weight, bb - mean_b * mean_b, curve_b)
        curve_ab = fma(weight, ab - mean_a * mean_b, curve_ab)
    out[0, 0], out[0, 1] = total(slope_a), total(slope_b)
    out[1, 0], out[1, 1], out[2, 0], out[2, 1] = total(curve_a), total(curve_ab), total(curve_ab), total(curve_b)
