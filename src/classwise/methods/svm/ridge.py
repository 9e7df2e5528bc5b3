"""A least-squares SVM from moments alone. The intercept is a constant feature of 1, penalised like the rest."""

from typing import NamedTuple

import numpy as np

from classwise.kernels import triangular


def cholesky(matrix: np.ndarray, ridge: float | np.ndarray) -> np.ndarray:
    """The factor of matrix + diag(ridge), in its lower triangle. Huge unscaled features swallow a plain ridge."""
    diagonal = np.einsum("ii->i", matrix)
    diagonal += np.maximum(ridge, 1e-13 * diagonal)
    triangular.factorise(matrix)
    return matrix


class Ridge(NamedTuple):
    """The normal equations of some rows, with the intercept eliminated so that large means do not cancel."""

    weight: float
    mean: np.ndarray
    penalty: float
    factor: np.ndarray

    @staticmethod
    def of(weight: float, mean: np.ndarray, scatter: np.ndarray, penalty: float) -> Ridge:
        """From the rows' total weight, their mean and their scatter about it, which is overwritten."""
        triangular.add_outer(scatter, mean, weight * penalty / (weight + penalty), scatter)
        return Ridge(weight, mean, penalty, cholesky(scatter, penalty))

    def solve(self, positive_weight: float, positive_mean: np.ndarray) -> np.ndarray:
        """The weights, intercept last, for target 1 on a part of the rows and -1 on the rest."""
        balance, damping = 2 * positive_weight - self.weight, self.penalty / (self.weight + self.penalty)
        w = 2 * positive_weight * (positive_mean - self.mean) + damping * balance * self.mean
        triangular.solve_in_place(self.factor, w)
        return np.append(w, (balance - self.weight * (self.mean @ w)) / (self.weight + self.penalty))

    def leverages(self, X: np.ndarray) -> np.ndarray:
        """How far each row of unit weight pulls its own output toward its target."""
        whitened = triangular.whitened(self.factor, X - self.mean * (self.weight / (self.weight + self.penalty)))
        return np.einsum("ij,ij->i", whitened, whitened) + 1 / (self.weight + self.penalty)


def is_ample(rows: float, features: int) -> bool:
    """Whether leverages are small enough for their mean, (features + 1) / rows, to stand for each."""
    return rows > 10 * (features + 1)


def left_out(outputs: np.ndarray, signs: np.ndarray, leverages: np.ndarray | float) -> np.ndarray:
    """The output that each row would get from a least-squares fit without it.

    Errors are cut off past the far margin, so that a few wild rows cannot flatten a sigmoid.
    """
    return signs * np.maximum(1 - (1 - signs * outputs) / np.maximum(1 - leverages, 1e-9), -1.5)
