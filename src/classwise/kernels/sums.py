"""Weighted means and scatters of chosen rows, in float64. Empty `weights` stand for ones."""

import numpy as np

from classwise.kernels.runtime import Strided, helper, kernel
from classwise.kernels.sparse import Sparse


@helper
def _weight(weights: np.ndarray, row: int) -> float:
    return weights[row] if len(weights) else 1.0


@kernel
def dense_sums(matrix: Strided, rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> float:
    """Set the rows of `out`, given as zeros, to the means, centred squares and largest magnitudes. Returns the weight.

    Sums are taken about the first row, so a constant feature gives exactly 0 and large values do not cancel.
    """
    mean, squares, peaks = out[0], out[1], out[2]
    origin, whole = matrix.array[rows[0]], 0.0
    for row in rows:
        values, weight = matrix.array[row], _weight(weights, row)
        whole += weight
        for j in range(len(mean)):
            step = np.float64(values[j]) - origin[j]
            mean[j] += weight * step
            squares[j] += weight * step * step
            peaks[j] = max(peaks[j], abs(np.float64(values[j])))
    for j in range(len(mean)):
        squares[j] = max(squares[j] - mean[j] * mean[j] / whole, 0.0)
        mean[j] = origin[j] + mean[j] / whole
    return whole


@kernel
def sparse_sums(matrix: Sparse, rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> float:
    """As `dense_sums`, in two passes."""
    mean, squares, peaks, whole = out[0], out[1], out[2], 0.0  # A full column's weights add up just as `whole` does.
    for row in rows:
        weight = _weight(weights, row)
        whole += weight
        for at in range(matrix.starts[row], matrix.starts[row + 1]):
            mean[matrix.columns[at]] += weight * matrix.values[at]
            squares[matrix.columns[at]] += weight
            peaks[matrix.columns[at]] = max(peaks[matrix.columns[at]], abs(matrix.values[at]))
    for j in range(len(mean)):
        mean[j] /= whole
        squares[j] = (whole - squares[j]) * mean[j] ** 2  # What the zeros add.
    for row in rows:
        weight = _weight(weights, row)
        for at in range(matrix.starts[row], matrix.starts[row + 1]):
            squares[matrix.columns[at]] += weight * (matrix.values[at] - mean[matrix.columns[at]]) ** 2
    for j in range(len(mean)):
        if squares[j] < 1e-22 * whole * mean[j] ** 2:  # Only the rounding of a constant's mean.
            squares[j] = 0.0
    return whole


@kernel
def dense_deviations(
    matrix: Strided, rows: np.ndarray, weights: np.ndarray, columns: np.ndarray, mean: np.ndarray, out: np.ndarray
) -> None:
    """out = sqrt(weight) * (matrix[rows][:, columns] - mean)."""
    for i in range(len(rows)):
        values, root, target = matrix.array[rows[i]], np.sqrt(_weight(weights, rows[i])), out[i]
        for j in range(len(columns)):
            target[j] = root * (values[columns[j]] - mean[j])


@kernel
def sparse_deviations(
    matrix: Sparse, rows: np.ndarray, weights: np.ndarray, places: np.ndarray, mean: np.ndarray, out: np.ndarray
) -> None:
    """As `dense_deviations`, where column c goes to places[c], or nowhere if that is negative."""
    for i in range(len(rows)):
        root, target = np.sqrt(_weight(weights, rows[i])), out[i]
        for j in range(len(mean)):
            target[j] = -root * mean[j]
        for at in range(matrix.starts[rows[i]], matrix.starts[rows[i] + 1]):
            place = places[matrix.columns[at]]
            if place >= 0:
                target[place] = root * (matrix.values[at] - mean[place])
