"""One binary SVM, by Keerthi and DeCoste's (2005) finite Newton method.

Each step is a least-squares SVM on the rows inside the margin, followed by an exact line search. It ends when those
rows no longer change. The least-squares loss is the first step, on all rows. The step suits the shape:

    more rows than features   Cholesky on the features' scatter
    more features than rows   Cholesky on the rows' Gram matrix
    many of both              conjugate gradients on the Gram matrix, never formed, to ITERATIVE_TOLERANCE
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from classwise.kernels import margins, triangular
from classwise.kernels.margins import Problem
from classwise.kernels.sparse import Sparse
from classwise.methods.moments import NO_WEIGHTS, deviations, kernel_matrix, row_scatter, row_sums
from classwise.methods.svm.ridge import Ridge, cholesky, is_ample, left_out
from classwise.samples import Matrix, is_sparse
from classwise.splits import shuffle_keys
from classwise.threads import stop_if_abandoned

DIRECT_FEATURES = 2048
NEWTON_STEPS = 100
GRADIENT_STEPS = 1000
ITERATIVE_TOLERANCE = 1e-3  # In units of the margin.
_DIRECT_SPARSE_ROWS = 256
_DESCENT_FEATURES = 64  # With fewer, Newton steps are too cheap to need a good start.


class Solution(NamedTuple):
    w: np.ndarray
    shares: np.ndarray  # Past DIRECT_FEATURES, w is the sum of share * (x, 1) over the problem's rows.
    outputs: np.ndarray
    held_out: np.ndarray  # An estimate of each row's output, had it been left out.
    converged: bool


class _Step(NamedTuple):
    w: np.ndarray
    shares: np.ndarray
    leverages: Callable[[], np.ndarray | float]
    error: float = 0.0


class Solver:
    """Solves binary problems on subsets of the rows of a scaled matrix."""

    def __init__(self, X: Matrix, costs: np.ndarray, penalty: float, hinge: bool) -> None:
        self.width, self.sparse = X.shape[1], is_sparse(X) and X.nnz > 0
        self.costs, self.penalty, self.hinge = costs, penalty, hinge
        if self.sparse:
            self.matrix = self.flat = Sparse.of(X)
            self.norms = 1 + type(X)((X.data**2, X.indices, X.indptr), X.shape) @ np.ones(self.width)
        else:
            X = X.toarray() if is_sparse(X) else X
            starts = np.arange(len(X) + 1, dtype=np.uint64) * np.uint64(self.width)
            self.matrix, self.flat = kernel_matrix(X), Sparse(X.reshape(-1), np.empty(0, np.uint32), starts)  # type: ignore[assignment]
            self.norms = 1 + np.einsum("ij,ij->i", X, X)

    def solve(self, rows: np.ndarray, signs: np.ndarray) -> Solution:
        problem = Problem(self.flat, rows, signs, self.penalty / self.costs[rows], self.norms[rows])
        w, shares, outputs = np.zeros(self.width + 1), np.zeros(len(rows)), np.zeros(len(rows))
        if self.hinge and self.width >= _DESCENT_FEATURES and len(rows) > _DIRECT_SPARSE_ROWS:
            margins.descend(problem, np.arange(len(rows)), 12 * len(rows), ITERATIVE_TOLERANCE, shares, w)
            outputs = self.outputs(problem.rows, w)

        for _ in range(NEWTON_STEPS):
            stop_if_abandoned()
            inside = signs * outputs < 1
            active = np.flatnonzero(inside)
            step = self._least_squares(problem.take(active), shares[active])
            reached = self.outputs(problem.rows, step.w)
            shares = np.zeros(len(rows))
            shares[active] = step.shares
            misplaced = (signs * reached - 1) * (2 * inside - 1)
            settled = not self.hinge or misplaced.max() <= (ITERATIVE_TOLERANCE if step.error else 1e-10)
            if settled:
                w, outputs = step.w, reached
                break
            direction, changes = step.w - w, reached - outputs
            t = margins.line_search(problem, outputs, changes, w @ direction, direction @ direction)
            w, outputs = w + t * direction, outputs + t * changes

        held_out = outputs.copy()
        kept = np.maximum(1 - step.leverages(), 0)
        # With the hinge, other rows enter the margin to replace one left out, which undoes about half of its pull.
        held_out[active] = left_out(reached[active], signs[active], 1 - (np.sqrt(kept) if self.hinge else kept))
        return Solution(w, shares, outputs, held_out, bool(settled and step.error <= ITERATIVE_TOLERANCE))

    def _least_squares(self, problem: Problem, start: np.ndarray) -> _Step:
        count = len(problem.rows)
        if not count:
            return _Step(np.zeros(self.width + 1), start, lambda: 0.0)
        if self.width <= DIRECT_FEATURES:
            return self._by_features(problem) if count > 0.8 * self.width else self._by_rows(problem)
        if count <= (_DIRECT_SPARSE_ROWS if self.sparse else DIRECT_FEATURES):
            return self._by_rows(problem)
        return self._iteratively(problem, start)

    def _by_features(self, problem: Problem) -> _Step:
        rows = problem.rows
        weight, (mean, _, peaks) = row_sums(self.matrix, self.width, rows, self.costs)
        used = np.flatnonzero(peaks)
        ridge = Ridge.of(weight, mean[used], row_scatter(self.matrix, rows, self.costs, mean, used), self.penalty)
        positive = self._combined(problem.take(problem.signs > 0), self.costs[rows[problem.signs > 0]])
        w = np.zeros(self.width + 1)
        w[np.append(used, -1)] = ridge.solve(positive[-1], positive[used] / (positive[-1] or 1))

        def leverages() -> np.ndarray | float:
            if is_ample(len(rows), len(used)):
                return (len(used) + 1) / len(rows)
            return self.costs[rows] * ridge.leverages(self._dense(rows, used))

        return _Step(w, np.zeros(len(rows)), leverages)

    def _by_rows(self, problem: Problem) -> _Step:
        if self.sparse and self.width > DIRECT_FEATURES:
            products = np.zeros((len(problem.rows),) * 2)
            margins.gram(problem, np.zeros(self.width + 1), products)
        else:
            block = self._dense(problem.rows, np.arange(self.width))
            products = block @ block.T + 1
        factor, shares = cholesky(products, problem.ridges), problem.signs.copy()
        triangular.solve_in_place(factor, shares)
        return _Step(self._combined(problem, shares), shares, lambda: 1 - problem.ridges * (triangular.inverse(factor) ** 2).sum(axis=0))

    def _iteratively(self, problem: Problem, shares: np.ndarray) -> _Step:
        w = self._combined(problem, shares)
        residual = problem.signs - self.outputs(problem.rows, w) - problem.ridges * shares
        work = np.zeros((2, len(shares)))
        error = margins.conjugate_gradients(problem, GRADIENT_STEPS, ITERATIVE_TOLERANCE, shares, residual, work, w)

        def leverages() -> np.ndarray:
            """Those of orthogonal rows, scaled to the true mean as one random probe estimates it (Hutchinson 1989)."""
            probe = np.where(shuffle_keys(problem.rows) & np.uint64(1), 1.0, -1.0)
            answer = np.zeros(len(probe))
            margins.conjugate_gradients(problem, GRADIENT_STEPS, 0.3, answer, probe.copy(), work, w)
            own = problem.ridges / (problem.norms - 1 + problem.ridges)
            return 1 - np.clip(own * (probe @ (problem.ridges * answer)) / own.sum(), own, 1)

        return _Step(self._combined(problem, shares), shares, leverages, max(error, 1e-300))

    def _dense(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return deviations(self.matrix, rows, NO_WEIGHTS, np.zeros(self.width), columns)

    def outputs(self, rows: np.ndarray, w: np.ndarray) -> np.ndarray:
        out = np.empty(len(rows))
        margins.outputs_of(self.flat, rows, w, out)
        return out

    def _combined(self, problem: Problem, shares: np.ndarray) -> np.ndarray:
        w = np.zeros(self.width + 1)
        margins.combine(problem, shares, w)
        return w
