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

from classwise.core.threads import stop_if_abandoned
from classwise.kernels import margins, triangular
from classwise.kernels.margins import Problem
from classwise.kernels.runtime.simd import aligned
from classwise.kernels.sparse import Sparse
from classwise.methods.moments import NO_WEIGHTS, deviations, kernel_matrix, row_scatter, row_sums
from classwise.methods.svm.ridge import Ridge, cholesky, is_ample, left_out
from classwise.samples import Matrix, is_sparse
from classwise.samples.splits import shuffle_keys

DIRECT_FEATURES = 2048
NEWTON_STEPS = 100
GRADIENT_STEPS = 1000
ITERATIVE_TOLERANCE = 1e-2  # In units of the margin.
_STALLED = 0.1  # The share of a Newton step that the line search takes.
_DIRECT_SPARSE_ROWS = 256
_PROBED_ROWS = 64
_DESCENT_VISITS = (2, 6)  # For each round, as a multiple of the rows.
_DESCENT_FEATURES = 64  # With fewer, Newton steps are too cheap to need a good start.


class Solution(NamedTuple):
    w: np.ndarray
    coefficients: np.ndarray  # Past DIRECT_FEATURES, w is the sum of coefficient * (x, 1) over the problem's rows.
    outputs: np.ndarray
    held_out: np.ndarray  # An estimate of each row's output, had it been left out.
    converged: bool


class _Step(NamedTuple):
    w: np.ndarray
    coefficients: np.ndarray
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

    def starts_against_rest(self, codes: np.ndarray, classes: range) -> list[np.ndarray | None]:
        """Near solutions for up to MACHINES classes against the rest, found together where that is faster."""
        if not (self.hinge and self.sparse and self.width > DIRECT_FEATURES and len(codes) > _DIRECT_SPARSE_ROWS):
            return [None] * len(classes)
        problem = self._problem(np.arange(len(codes)), (codes - classes.start).astype(np.float64))
        coefficients, w = (aligned((count, margins.MACHINES), np.float32) for count in (len(codes), self.width + 1))
        margins.descend_together(problem, np.arange(len(codes)), 30, ITERATIVE_TOLERANCE / 2, coefficients, w)
        return list(np.nan_to_num(coefficients.T[: len(classes)], posinf=0, neginf=0).astype(np.float64, order="C"))

    def _problem(self, rows: np.ndarray, signs: np.ndarray) -> Problem:
        return Problem(self.flat, rows, signs, self.penalty / self.costs[rows], self.norms[rows])

    def solve(self, rows: np.ndarray, signs: np.ndarray, start: np.ndarray | None = None) -> Solution:
        problem, scatter = self._problem(rows, signs), _RunningScatter(self)
        w, coefficients, outputs = np.zeros(self.width + 1), np.zeros(len(rows)), np.zeros(len(rows))
        if start is not None:
            coefficients, w = start, self._combined(problem.take(start != 0), start[start != 0])
            outputs = self.outputs(rows, w)
            if (
                abs(np.maximum(1 - signs * outputs, 0) - problem.ridges * abs(coefficients)).max()
                <= ITERATIVE_TOLERANCE
            ):
                active = np.flatnonzero(signs * outputs < 1)
                return Solution(
                    w,
                    coefficients,
                    outputs,
                    _held_out(outputs, signs, active, self._estimated_leverages(problem.take(active))),
                    True,
                )
        elif self.hinge and self.width >= _DESCENT_FEATURES and len(rows) > _DIRECT_SPARSE_ROWS:
            for visits in _DESCENT_VISITS:  # The second round takes back rows that the first set aside too soon.
                near = np.flatnonzero((signs * outputs < 1.1) | (coefficients != 0))
                margins.descend(problem, near, visits * len(rows), ITERATIVE_TOLERANCE / 2, coefficients, w)
                outputs = self.outputs(rows, w)

        tolerance = ITERATIVE_TOLERANCE
        for _ in range(NEWTON_STEPS):
            stop_if_abandoned()
            inside = signs * outputs < 1
            active = np.flatnonzero(inside)
            step = self._least_squares(problem.take(active), coefficients[active], scatter, tolerance)
            reached = self.outputs(rows, step.w)
            coefficients = np.zeros(len(rows))
            coefficients[active] = step.coefficients
            misplaced = (signs * reached - 1) * (2 * inside - 1)
            settled = not self.hinge or misplaced.max() <= (ITERATIVE_TOLERANCE if step.error else 1e-10)
            if settled:
                w, outputs = step.w, reached
                break
            direction, changes = step.w - w, reached - outputs
            t = margins.line_search(problem, outputs, changes, w @ direction, direction @ direction)
            w, outputs = w + t * direction, outputs + t * changes
            if t < _STALLED:  # A step solved too loosely need not lead downhill.
                tolerance = max(tolerance / 4, 1e-8)

        leverages = step.leverages()
        if (
            self.hinge and not step.error
        ):  # Other rows enter the margin to replace one left out, undoing about half its pull.
            leverages = 1 - np.sqrt(np.maximum(1 - leverages, 0))
        return Solution(
            w,
            coefficients,
            outputs,
            _held_out(outputs, signs, active, leverages),
            bool(settled and step.error <= ITERATIVE_TOLERANCE),
        )

    def _least_squares(self, problem: Problem, start: np.ndarray, scatter: _RunningScatter, tolerance: float) -> _Step:
        count = len(problem.rows)
        if not count:
            return _Step(np.zeros(self.width + 1), start, lambda: 0.0)
        if self.width <= DIRECT_FEATURES:
            return self._by_features(problem, scatter) if count > 0.7 * self.width else self._by_rows(problem)
        if count <= (_DIRECT_SPARSE_ROWS if self.sparse else DIRECT_FEATURES):
            return self._by_rows(problem)
        return self._iteratively(problem, start, tolerance)

    def _by_features(self, problem: Problem, scatter: _RunningScatter) -> _Step:
        rows = problem.rows
        weight, (mean, _, peaks) = row_sums(self.matrix, self.width, rows, self.costs)
        used, spread = scatter.of(rows, weight, mean, peaks > 0)
        ridge = Ridge.of(weight, mean[used], spread, self.penalty)
        positive = self._combined(problem.take(problem.signs > 0), self.costs[rows[problem.signs > 0]])
        w = np.zeros(self.width + 1)
        w[np.append(used, -1)] = ridge.solve(positive[-1], positive[used] / (positive[-1] or 1))

        def leverages() -> np.ndarray | float:
            if is_ample(len(rows), len(used)):
                return (len(used) + 1) / len(rows)
            probed = rows[self._probed(rows)]
            return _each_or_mean(self.costs[probed] * ridge.leverages(self._dense(probed, used)), len(rows))

        return _Step(w, np.zeros(len(rows)), leverages)

    def _by_rows(self, problem: Problem) -> _Step:
        if self.sparse and self.width > DIRECT_FEATURES:
            products = np.zeros((len(problem.rows),) * 2)
            margins.gram(problem, np.zeros(self.width + 1), products)
        else:
            block = self._dense(
                problem.rows, np.flatnonzero(row_sums(self.matrix, self.width, problem.rows, NO_WEIGHTS)[1][2])
            )
            products = block @ block.T + 1
        factor, coefficients = cholesky(products, problem.ridges), problem.signs.copy()
        triangular.solve_in_place(factor, coefficients)

        def leverages() -> np.ndarray | float:
            probed = self._probed(problem.rows)
            inverse = triangular.whitened(factor, np.arange(len(factor)) == probed[:, None])
            return _each_or_mean(1 - problem.ridges[probed] * (inverse**2).sum(axis=1), len(factor))

        return _Step(self._combined(problem, coefficients), coefficients, leverages)

    def _probed(self, rows: np.ndarray) -> np.ndarray:
        """Whose leverages to work out. For the hinge they give only an estimate anyway, so a sample's mean will do."""
        return np.sort(np.argsort(shuffle_keys(rows))[: _PROBED_ROWS if self.hinge else None])

    def _iteratively(self, problem: Problem, coefficients: np.ndarray, tolerance: float) -> _Step:
        w = self._combined(problem, coefficients)
        residual = problem.signs - self.outputs(problem.rows, w) - problem.ridges * coefficients
        work = np.zeros((2, len(coefficients)))
        error = margins.conjugate_gradients(problem, GRADIENT_STEPS, tolerance, coefficients, residual, work, w)
        return _Step(
            self._combined(problem, coefficients),
            coefficients,
            lambda: self._estimated_leverages(problem),
            max(error, 1e-300),
        )

    def _estimated_leverages(self, problem: Problem) -> np.ndarray:
        """Those of orthogonal rows. If they are large, one random probe (Hutchinson 1989) corrects their mean."""
        kept = problem.ridges / (problem.norms - 1 + problem.ridges)
        if kept.sum() < 0.25 * len(kept):
            probe = np.where(shuffle_keys(problem.rows) & np.uint64(1), 1.0, -1.0)
            answer, scratch = np.zeros(len(probe)), (np.zeros((2, len(probe))), np.empty(self.width + 1))
            margins.conjugate_gradients(problem, GRADIENT_STEPS, 0.3, answer, probe.copy(), *scratch)
            kept = np.clip(kept * (probe @ (problem.ridges * answer)) / kept.sum(), kept, 1)
        return np.minimum(1 - kept, self.width / max(len(kept), 1))

    def _dense(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return deviations(self.matrix, rows, NO_WEIGHTS, np.zeros(self.width), columns)

    def outputs(self, rows: np.ndarray, w: np.ndarray) -> np.ndarray:
        out = np.empty(len(rows))
        margins.outputs_of(self.flat, rows, w, out)
        return out

    def _combined(self, problem: Problem, coefficients: np.ndarray) -> np.ndarray:
        w = np.zeros(self.width + 1)
        margins.combine(problem, coefficients, w)
        return w


class _RunningScatter:
    """The scatter of the rows inside the margin. Late steps change few of them, so it is updated and not redone."""

    def __init__(self, solver: Solver) -> None:
        self.solver, self.rows = solver, np.empty(0, int)
        self.columns, self.origin, self.sums = np.empty(0, int), np.empty(0), np.empty((0, 0))

    def of(self, rows: np.ndarray, weight: float, mean: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Columns that include the `used` ones, and in those the scatter of `rows` about their mean."""
        matrix, costs = self.solver.matrix, self.solver.costs
        changed = np.setxor1d(rows, self.rows, assume_unique=True) if len(self.columns) >= _DESCENT_FEATURES else rows
        if len(changed) > min(len(rows) // 3, 4096):
            self.columns, self.origin = np.flatnonzero(used), mean
            self.sums = row_scatter(matrix, rows, costs, mean, self.columns)
        else:
            if len(fresh := np.setdiff1d(np.flatnonzero(used), self.columns)):  # They were 0 in every row so far.
                self.columns, self.sums = np.append(self.columns, fresh), np.pad(self.sums, (0, len(fresh)))
            block = deviations(matrix, changed, costs, self.origin, self.columns)
            self.sums += (block.T * np.where(np.isin(changed, rows), 1, -1)) @ block
        self.rows, shift = rows, (mean - self.origin)[self.columns]
        scatter = np.empty_like(self.sums)
        triangular.add_outer(self.sums, shift, -weight, scatter)
        return self.columns, scatter


def _each_or_mean(leverages: np.ndarray, rows: int) -> np.ndarray | float:
    return leverages if len(leverages) == rows else float(leverages.mean())


def _held_out(outputs: np.ndarray, signs: np.ndarray, active: np.ndarray, leverages: np.ndarray | float) -> np.ndarray:
    held_out = outputs.copy()
    held_out[active] = left_out(outputs[active], signs[active], leverages)
    return held_out
