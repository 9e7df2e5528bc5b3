"""The SVM method: its options, its scaling, and the choice between training on rows and on moments."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np

from classwise.core.errors import DataError
from classwise.core.options import number, one_of, option
from classwise.core.threads import run_all, slices
from classwise.kernels import triangular
from classwise.kernels.margins import MACHINES
from classwise.kernels.sparse import Sparse
from classwise.methods.method import Fit, MomentMethod, Summary
from classwise.methods.moments import Moments
from classwise.methods.options import (
    PerClass,
    class_weight_option,
    class_weights,
    row_weights,
    scale_option,
    seed_option,
)
from classwise.methods.scaling import Scaling
from classwise.methods.score_rule import ScoreRule
from classwise.methods.svm.ensemble import Solve, Task, one_versus_one, one_versus_rest
from classwise.methods.svm.ridge import Ridge, is_ample, left_out
from classwise.methods.svm.solver import DIRECT_FEATURES, NEWTON_STEPS, Solution, Solver
from classwise.methods.tuning import held_out_loss
from classwise.samples import Matrix, Samples, dense, is_sparse
from classwise.samples.labels import rows_by_class
from classwise.samples.splits import tuning_splits

_MOMENT_FEATURES = 1024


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
            if samples.width <= DIRECT_FEATURES:
                X = dense(X)
            else:
                scaling = scaling.for_sparse_rows()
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

        def solve(task: Task) -> Solution:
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
            scatter = scatters[classes[0]].copy()
            for k in classes[1:]:
                scatter += scatters[k]
            for step in steps:
                triangular.add_outer(scatter, step, 1.0, scatter)
            return Ridge.of(weights[classes].sum(), mean, scatter, penalty)

        def pull(ridge: Ridge, classes: list[int], rows: np.ndarray) -> Any:
            if is_ample(sizes[classes].sum(), reserve.width):
                return (reserve.width + 1) / sizes[classes].sum()
            return ridge.leverages(dense(X[rows]) - centre) * own[rows] * factors[reserve.codes[rows]]

        everyone = list(range(len(weights)))
        shared = ridge_of(everyone) if self.ensemble == "1vr" else None
        shared_pull: Any = shared and pull(shared, everyone, np.arange(len(reserve)))
        products = Solver(X, own, penalty, hinge=False)

        def solve(task: Task) -> Solution:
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
        solve: Solve,
    ) -> Fit:
        if len(samples.classes) < 2:
            raise DataError("an SVM needs two classes or more, but the data has only one class")
        failures = []

        def solved(task: Task) -> Solution:
            solution = solve(task)
            if not solution.converged:
                failures.append(task.first)
            return solution

        def scorer(planes: np.ndarray) -> ScoreRule:
            mean, deviation = moments.overall()
            weights = planes[:, :-1] / scaling.spread
            return ScoreRule.linear(mean, weights, planes[:, -1] + weights @ (mean - scaling.centre), deviation)

        if self.ensemble == "1vr":
            rule = one_versus_rest(samples, costs, sizes, solved, scorer)
        else:
            rule = one_versus_one(samples, costs, sizes, solved, scorer, scaling)
        remedy = "scale the features with --scale max-abs, or raise --regularization"
        note = f"{len(failures)} of the SVMs did not converge in {NEWTON_STEPS} Newton steps; {remedy}"
        return Fit(rule, (note,) if failures else ())

    def _best_penalty(self, samples: Samples) -> float:
        """Walk from 1 by factors of ten while the held-out Brier score improves."""
        folds = [
            (samples.take(train), samples.take(held)) for train, held in tuning_splits(samples, 5, 5000, self.seed)
        ]

        @cache
        def loss(power: int) -> float:
            method = replace(self, regularization=10.0**power)
            return held_out_loss(method, folds, self.class_weight)

        best = 0
        for step in (1, -1):
            while abs(best + step) <= 6 and loss(best + step) < 0.999 * loss(best):
                best += step
        return 10.0**best


def _compact(X: Matrix, scaling: Scaling) -> Matrix:
    """Mostly zero rows as sparse ones, on which every pass is shorter."""
    if is_sparse(X) or X.shape[1] < 100 or scaling.centre.any() or np.mean(X[:: len(X) // 200 + 1] != 0) > 0.3:
        return X
    return Sparse.of_dense(X).to_scipy(X.shape[1])
