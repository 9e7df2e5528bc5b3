"""From SVM outputs to probabilities. Targets are smoothed as Platt (1999) does, so separated classes stay finite."""

import numpy as np

from classwise.kernels.coupling import fit_sigmoid
from classwise.kernels.runtime.simd import DOUBLE_LANES

# Leaving one row out of a smaller class changes the problem so much that it can even invert the outputs.
FEWEST_TO_LEAVE_OUT = 8
_LEAST_SLOPE = 1e-3


def platt(
    outputs: np.ndarray, held_out: np.ndarray, positive: np.ndarray, weights: np.ndarray, sizes: np.ndarray
) -> tuple[float, float]:
    """The slope, always positive, and the shift of P(positive) = sigmoid(slope * output + shift).

    `sizes` counts the training rows of the two classes.
    """
    points = np.zeros((3, -(-len(outputs) // DOUBLE_LANES) * DOUBLE_LANES))
    points[1, : len(outputs)] = np.where(positive, (sizes[0] + 1) / (sizes[0] + 2), 1 / (sizes[1] + 2))
    points[2, : len(outputs)] = weights / weights.sum()
    prior = points[1] @ points[2]
    for candidate in (held_out, outputs) if min(sizes) >= FEWEST_TO_LEAVE_OUT else (outputs,):
        points[0, : len(outputs)] = candidate
        result = np.array([0.0, np.log(prior / (1 - prior))])
        fit_sigmoid(points, result)
        if result[0] > 0:
            return result[0], result[1]
        if min(sizes) >= 10 * FEWEST_TO_LEAVE_OUT:  # Enough rows to believe that the outputs say nothing.
            break
    return _LEAST_SLOPE, np.log(prior / (1 - prior))


def softmax_slope(
    outputs: np.ndarray, held_out: np.ndarray, codes: np.ndarray, weights: np.ndarray, sizes: np.ndarray
) -> float:
    """The slope of P = softmax(slope * outputs). One for all classes keeps the highest output the most probable."""
    outputs = np.where(sizes >= FEWEST_TO_LEAVE_OUT, held_out, outputs)
    outputs -= outputs.max(axis=1, keepdims=True)
    doubt = 2 / (sizes.sum() + 2 * len(sizes))
    expected = (1 - doubt * len(sizes)) * outputs[np.arange(len(codes)), codes] + doubt * outputs.sum(axis=1)
    slope, low, high = 4.0, _LEAST_SLOPE, np.inf
    for _ in range(50):
        odds = np.exp(slope * outputs)
        whole = odds.sum(axis=1)
        odds *= outputs
        mean = odds.sum(axis=1) / whole
        gradient = weights @ (mean - expected)
        curvature = weights @ (np.einsum("ij,ij->i", odds, outputs) / whole - mean**2)
        if abs(gradient) <= 1e-5 * slope * curvature:
            break
        low, high = (slope, high) if gradient < 0 else (low, slope)
        newton = slope - gradient / max(curvature, 1e-300)
        slope = newton if low < newton < min(high, 10 * slope) else np.sqrt(low * min(high, 100 * slope))
    return float(slope)
