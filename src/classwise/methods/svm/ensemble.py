"""Splits a multiclass problem into binary SVMs, and calibrates them on outputs that leave each row out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations
from typing import Any, ClassVar, NamedTuple

import numpy as np

from classwise import limits
from classwise.errors import DataError
from classwise.kernels.margins import MACHINES
from classwise.kernels.sparse import Sparse
from classwise.labels import rows_by_class
from classwise.methods.method import Fit, MomentMethod, Summary
from classwise.methods.moments import Moments
from classwise.methods.options import (
    PerClass,
    class_weight_option,
    class_weights,
    number,
    one_of,
    option,
    row_weights,
    scale_option,
    seed_option,
)
from classwise.methods.scaling import Scaling
from classwise.methods.score_rule import ScoreRule
from classwise.methods.svm.calibration import platt, softmax_slope
from classwise.methods.svm.ridge import Ridge, is_ample, left_out
from classwise.methods.svm.rules import Machines, OneVersusRest, PairSupports, PairWeights
from classwise.methods.svm.solver import DIRECT_FEATURES, NEWTON_STEPS, Solution, Solver
from classwise.methods.tuning import brier_losses
from classwise.samples import Matrix, Samples, dense, is_sparse
from classwise.splits import capped_rows, shuffle_keys, tuning_splits
from classwise.threads import run_all, slices

PAIRED_CLASSES = 1000
_MOMENT_FEATURES = 1024


class _Task(NamedTuple):
    """Class `first` against class `second`, or against the rest if that is None."""

    first: int
    second: int | None
    rows: np.ndarray
    signs: np.ndarray


@dataclass(eq=False, repr=False)
class SVM(MomentMethod):
    """Linear SVMs that minimise regularization / 2 |(w, b)|^2 + 1/2 sum of weight * loss(y (w . x + b))."""

    name: ClassVar[str] = "svm"
    needs_covariances: ClassVar[bool] = True
    loss: str = option(
        "squared-hinge", one_of("squared-hinge", "least-squares"), "LOSS", "squared-hinge or least-squares."
    )
    ensemble: str = option(
        "1v1",
        one_of("1v1", "1vr"),
        "KIND",
        "A machine for each pair of classes (1v1), or for each class against the rest (1vr).",
    )
    scale: str | None = scale_option("max-abs")
    regularization: float | str = option(
        0.5,
        number(0, also=("auto",)),
        "LAMBDA",
        "The penalty on the weights, 1 / (2 C) in LIBLINEAR's terms; auto cross-validates it.",
    )
    class_weight: PerClass = class_weight_option()
    seed: int = seed_option()

    def trains_on_moments(self, features: int) -> bool:
        return self.loss == "least-squares" and self.regularization != "auto" and features <= _MOMENT_FEATURES

    def learn(self, samples: Samples) -> Fit:
        if self.regularization == "auto":
            best = self._best_penalty(samples)
            return replace(self, regularization=best).learn(samples)._replace(chosen={"regularization": best})
        if self.trains_on_moments(samples.width):
            return super().learn(samples)

        moments = Moments.of(samples, full=False)
        scaling, X = Scaling.of(str(self.scale), moments), samples.X
        if is_sparse(X) and self.scale == "standard":
            X, scaling = (
                (dense(X), scaling)
                if samples.width <= DIRECT_FEATURES
                else (X, scaling._replace(centre=0 * scaling.centre))
            )
        # Each class's rows side by side in memory, in an order that does not depend on its name.
        order = np.concatenate(
            rows_by_class(samples.known_labels.places_by_appearance()[samples.codes], len(samples.classes))
        )
        samples = replace(samples, X=_compact(X, scaling)).take(order)
        scaled, costs = replace(samples, X=scaling.applied(samples.X)), row_weights(samples, self.class_weight)
        solver = Solver(scaled.X, costs, float(self.regularization), self.loss == "squared-hinge")
        starts: list[np.ndarray | None] = []
        if self.ensemble == "1vr":
            batches = [range(span.start, span.stop) for span in slices(len(samples.classes), MACHINES)]
            starts = [
                start
                for batch in run_all(partial(solver.starts_against_rest, samples.codes), batches)
                for start in batch
            ]

        def solve(task: _Task) -> Solution:
            return solver.solve(task.rows, task.signs, starts[task.first] if starts else None)

        return self._assemble(scaled, costs, samples.known_labels.counts(), moments, scaling, solve)

    def from_summary(self, summary: Summary) -> Fit:
        """Every machine from the classes' moments. Only their calibration looks at rows, those of the reserve."""
        moments, reserve, penalty = summary.moments, summary.reserve(), float(self.regularization)
        scaling = Scaling.of(str(self.scale), moments)
        factors = class_weights(self.class_weight, summary.classes, moments.counts)
        weights, means = moments.counts * factors, (moments.means - scaling.centre) / scaling.spread
        units = np.outer(scaling.spread, scaling.spread)
        scatters = run_all(lambda k: moments.scatters[k] * factors[k] / units, range(len(weights)), units.size)
        X = Scaling(0 * scaling.centre, scaling.spread).applied(reserve.X)
        centre = scaling.centre / scaling.spread
        own = np.ones(len(reserve)) if reserve.weights is None else reserve.weights
        represented = moments.counts / np.bincount(reserve.codes, own)
        sizes = np.rint(reserve.known_labels.counts() * represented)

        def ridge_of(classes: list[int]) -> Ridge:
            mean = np.average(means[classes], axis=0, weights=weights[classes])
            steps = (means[classes] - mean) * np.sqrt(weights[classes, None])
            scatter = steps.T @ steps
            for k in classes:
                scatter += scatters[k]
            return Ridge.of(weights[classes].sum(), mean, scatter, penalty)

        def pull(ridge: Ridge, classes: list[int], rows: np.ndarray) -> Any:
            if is_ample(sizes[classes].sum(), reserve.width):
                return (reserve.width + 1) / sizes[classes].sum()
            return ridge.leverages(dense(X[rows]) - centre) * own[rows] * factors[reserve.codes[rows]]

        everyone = list(range(len(weights)))
        shared = ridge_of(everyone) if self.ensemble == "1vr" else None
        shared_pull: Any = shared and pull(shared, everyone, np.arange(len(reserve)))
        products = Solver(X, own, penalty, hinge=False)

        def solve(task: _Task) -> Solution:
            pair = [task.first, task.second or 0]
            ridge = shared or ridge_of(pair)
            w = ridge.solve(weights[task.first], means[task.first])
            outputs = products.outputs(task.rows, w) - centre @ w[:-1]
            leverages = shared_pull if shared else pull(ridge, pair, task.rows)
            return Solution(w, np.empty(0), outputs, left_out(outputs, task.signs, leverages), True)

        return self._assemble(reserve, own * (factors * represented)[reserve.codes], sizes, moments, scaling, solve)

    def _assemble(
        self,
        samples: Samples,
        costs: np.ndarray,
        sizes: np.ndarray,
        moments: Moments,
        scaling: Scaling,
        solve: Callable[[_Task], Solution],
    ) -> Fit:
        if len(samples.classes) < 2:
            raise DataError("an SVM needs two classes or more, but the data has only one class")
        failures = []

        def solved(task: _Task) -> Solution:
            solution = solve(task)
            if not solution.converged:
                failures.append(task.first)
            return solution

        def scorer(planes: np.ndarray) -> ScoreRule:
            mean, deviation = moments.overall()
            weights = planes[:, :-1] / scaling.spread
            return ScoreRule.linear(mean, weights, planes[:, -1] + weights @ (mean - scaling.centre), deviation)

        if self.ensemble == "1vr":
            rule = _one_versus_rest(samples, costs, sizes, solved, scorer)
        else:
            rule = _one_versus_one(samples, costs, sizes, solved, scorer, scaling)
        remedy = "scale the features with --scale max-abs, or raise --regularization"
        return Fit(
            rule,
            (f"{len(failures)} of the SVMs did not converge in {NEWTON_STEPS} Newton steps; {remedy}",)
            * bool(failures),
        )

    def _best_penalty(self, samples: Samples) -> float:
        """Walk from 1 by factors of ten while the held-out Brier score improves."""
        folds = [
            (samples.take(train), samples.take(held)) for train, held in tuning_splits(samples, 5, 5000, self.seed)
        ]

        @cache
        def loss(power: int) -> float:
            method = replace(self, regularization=10.0**power)
            return sum(
                brier_losses(method.learn(train).rule, held) @ row_weights(held, self.class_weight)
                for train, held in folds
            )

        best = 0
        for step in (1, -1):
            while abs(best + step) <= 6 and loss(best + step) < 0.999 * loss(best):
                best += step
        return 10.0**best


def _compact(X: Matrix, scaling: Scaling) -> Matrix:
    """Mostly zero rows as sparse ones, on which every pass is shorter."""
    if is_sparse(X) or X.shape[1] < 100 or scaling.centre.any() or np.mean(X[:: len(X) // 200 + 1] != 0) > 0.3:
        return X
    from scipy import sparse

    values, columns, starts = Sparse.of_dense(X)
    return sparse.csr_matrix((values, columns.view(np.int32), starts.astype(np.int64)), X.shape)


def _pair_operations(X: Matrix, classes: int) -> float:
    """Roughly the work of one Newton step on the rows of two classes."""
    return 2 * X.size / classes * min(X.shape[1], 100)


def _one_versus_rest(samples: Samples, costs: np.ndarray, sizes: np.ndarray, solve: Any, scorer: Any) -> Machines:
    codes, count, everyone = samples.codes, len(sizes), np.arange(len(samples))
    limits.require_memory(24.0 * count * samples.width, f"the weights of {count:,} machines", "use fewer features")
    kept = capped_rows(samples.known_labels, max(20, 100_000 // count**2), shuffle_keys(everyone))

    planes, outputs = np.empty((count, samples.width + 1)), np.empty((2, count, len(kept)))

    def train(k: int) -> None:
        solution = solve(_Task(k, None, everyone, np.where(codes == k, 1.0, -1.0)))
        planes[k], outputs[:, k] = solution.w, (solution.outputs[kept], solution.held_out[kept])

    run_all(train, range(count), _pair_operations(samples.X, 2))
    weights = costs[kept] * (np.bincount(codes, costs) / np.bincount(codes[kept], costs[kept]))[codes[kept]]
    slope = softmax_slope(outputs[0].T, outputs[1].T, codes[kept], weights, sizes)
    planes *= -2 * slope
    return OneVersusRest(scorer(planes), slope)


def _one_versus_one(
    samples: Samples, costs: np.ndarray, sizes: np.ndarray, solve: Any, scorer: Any, scaling: Scaling
) -> Machines:
    X, count = samples.X, len(sizes)
    if count > PAIRED_CLASSES:
        raise DataError(f"one-versus-one suits at most {PAIRED_CLASSES:,} classes, not {count:,}; use --ensemble 1vr")
    members, pairs = rows_by_class(samples.codes, count), list(combinations(range(count), 2))
    as_supports = (
        is_sparse(X)
        and samples.width > DIRECT_FEATURES
        and len(pairs) * samples.width > 4 * (X.nnz + len(samples) * count)
    )
    if not as_supports:
        limits.require_memory(
            24.0 * len(pairs) * samples.width, f"the weights of {len(pairs):,} pairs", "use --ensemble 1vr"
        )
    planes = np.empty((len(pairs), 1 if as_supports else samples.width + 1))
    shares, sigmoids = np.zeros((len(samples) * as_supports, count)), np.empty((2, len(pairs)))

    def train(index: int) -> None:
        first, second = pairs[index]
        rows = np.sort(np.concatenate([members[first], members[second]]), kind="stable")
        positive = samples.codes[rows] == first
        solution = solve(_Task(first, second, rows, np.where(positive, 1.0, -1.0)))
        sigmoids[:, index] = platt(solution.outputs, solution.held_out, positive, costs[rows], sizes[[first, second]])
        planes[index] = solution.w[-planes.shape[1] :]
        if as_supports:
            shares[rows, np.where(positive, second, first)] = solution.shares

    run_all(train, range(len(pairs)), _pair_operations(X, count))
    if not as_supports:
        return PairWeights(sigmoids[0], sigmoids[1], scorer(planes))
    order = np.concatenate(members)
    supports = Sparse.of(scaling.applied(X[order]).T.tocsr())  # Scaled again, to stand for scaling the rows to predict.
    return PairSupports(
        sigmoids[0], sigmoids[1], *supports, np.cumsum([0, *map(len, members)]), shares[order], planes[:, 0]
    )
