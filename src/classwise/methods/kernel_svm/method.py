"""The kernel SVM's options, its pairs of classes, and its search for a cost and a gamma."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from typing import ClassVar

import numpy as np

from classwise.core.errors import DataError
from classwise.core.options import number, option
from classwise.core.threads import run_all
from classwise.kernels.batch import Batch
from classwise.methods.kernel_svm.rule import PairKernels, tiled
from classwise.methods.kernel_svm.solver import solve
from classwise.methods.method import Fit, Method
from classwise.methods.moments import Moments
from classwise.methods.options import PerClass, class_weight_option, row_weights, scale_option, seed_option
from classwise.methods.scaling import Scaling
from classwise.methods.svm.calibration import platt
from classwise.methods.svm.ensemble import rows_of_pair
from classwise.methods.tuning import held_out_loss
from classwise.samples import Samples, dense
from classwise.samples.labels import rows_by_class
from classwise.samples.splits import capped, tuning_splits

MOST_ROWS = 100_000
MOST_FEATURES = 10_000
MOST_CLASSES = 300
_COST = 10.0
_SEARCHED_ROWS = 10_000
_SEARCH_STEP = 4.0
_GREATEST_EXPONENT = 1e4  # Of most points. Kernel values come from differences of those, in float32.


@dataclass(eq=False, repr=False)
class KernelSVM(Method):
    """A machine for each pair of classes, with the kernel exp(-gamma |a - b|^2) on scaled features."""

    name: ClassVar[str] = "kernel-svm"
    cost: float | str = option(
        _COST, number(0, 1e6, also=("auto",)), "C", "The cost of a sample inside the margin; auto cross-validates it."
    )
    gamma: float | str | None = option(
        None,
        number(0, 1e6, also=("auto", None)),
        "GAMMA",
        "How narrow the kernel is; by default 1 / features, and auto cross-validates it.",
    )
    scale: str | None = scale_option("standard")
    class_weight: PerClass = class_weight_option()
    seed: int = seed_option()

    def learn(self, samples: Samples) -> Fit:
        _check_size(samples)
        if "auto" in (self.cost, self.gamma):
            best = self._search(samples)
            return replace(self, **best).learn(samples)._replace(chosen=best)  # type: ignore[arg-type]
        scaling = Scaling.of(str(self.scale), Moments.of(samples, full=False))
        gain = np.sqrt(2 * float(self.gamma or 1 / samples.width)) / scaling.spread
        X = dense(samples.X)
        centre = np.asarray(X.mean(axis=0, dtype=np.float64))  # No distance depends on it, but float32 does.
        points = tiled(Batch.of(X), centre, gain)[0].transpose(0, 2, 1).reshape(-1, samples.width + 1)
        exponents = -points[: len(samples), -1]
        if not (exponents.max() < 1e30 and np.quantile(exponents, 0.9) < _GREATEST_EXPONENT):
            raise DataError(
                "the features are too spread out for a kernel SVM; use --scale standard, or a lower --gamma"
            )
        return self._pairs(samples, points, centre, gain)

    def _pairs(self, samples: Samples, points: np.ndarray, centre: np.ndarray, gain: np.ndarray) -> Fit:
        weights, sizes = row_weights(samples, self.class_weight), samples.known_labels.counts()
        members, places = rows_by_class(samples.codes, len(sizes)), samples.known_labels.places_by_appearance()
        pairs = list(combinations(range(len(sizes)), 2))
        sigmoids, intercepts = np.empty((2, len(pairs))), np.empty(len(pairs))
        terms, failures = {}, []

        def train(index: int) -> None:
            first, second = pairs[index]
            rows, positive = rows_of_pair(members[first], members[second], samples.codes)
            sign = 1.0 if places[first] < places[second] else -1.0  # So that no step depends on the classes' names.
            machine = solve(points[rows], np.where(positive, sign, -sign), float(self.cost) * weights[rows])
            outputs = sign * machine.outputs, sign * machine.held_out
            sigmoids[:, index] = platt(*outputs, positive, weights[rows], sizes[[first, second]])
            supports = np.flatnonzero(machine.coefficients)
            terms[index] = rows[supports], np.full(len(supports), index), sign * machine.coefficients[supports]
            intercepts[index] = sign * machine.intercept
            if not machine.converged:
                failures.append(index)

        largest_first = sorted(range(len(pairs)), key=lambda index: -sizes[list(pairs[index])].prod())
        run_all(train, largest_first, 1000.0 * len(samples))
        rows, term_pairs, coefficients = map(np.concatenate, zip(*map(terms.get, range(len(pairs))), strict=True))
        # Sorted by class, a block of supports adds to few pairs.
        keys, term_points = np.unique(places[samples.codes[rows]] * len(samples) + rows, return_inverse=True)
        numbers = term_points.astype(np.uint32), term_pairs.astype(np.uint32)
        supports = points[keys % len(samples)]
        rule = PairKernels(sigmoids[0], sigmoids[1], centre, gain, supports, *numbers, coefficients, intercepts)
        return Fit(rule, (f"{len(failures)} of the SVMs did not converge; lower --cost",) if failures else ())

    def _search(self, samples: Samples) -> dict[str, float]:
        """Walk from the defaults by factors of 4, in each option that is auto, while the held-out Brier score falls."""
        samples = capped(samples, _SEARCHED_ROWS // len(samples.classes))
        splits = tuning_splits(samples, 5, 2000, self.seed)
        folds = [(samples.take(train), samples.take(held)) for train, held in splits]
        defaults = {"cost": _COST, "gamma": 1 / samples.width}
        names = [name for name in defaults if getattr(self, name) == "auto"]

        def settings(powers: tuple[int, ...]) -> dict[str, float]:
            return {name: defaults[name] * _SEARCH_STEP**power for name, power in zip(names, powers, strict=True)}

        @cache
        def loss(powers: tuple[int, ...]) -> float:
            method = replace(self, **settings(powers))  # type: ignore[arg-type]
            return held_out_loss(method, folds, self.class_weight)

        best = (0,) * len(names)
        moves = np.concatenate([np.eye(len(names), dtype=int), -np.eye(len(names), dtype=int)])
        while True:
            near = [tuple(powers) for powers in (best + moves).tolist() if max(map(abs, powers)) <= 4]
            if not loss(rival := min(near, key=loss)) < 0.995 * loss(best):
                return settings(best)
            best = rival


def _check_size(samples: Samples) -> None:
    if len(samples.classes) < 2:
        raise DataError("an SVM needs two classes or more, but the data has only one class")
    cap = f"pass --max-per-class {MOST_ROWS // len(samples.classes) // 5}"
    for count, most, what, remedy in (
        (len(samples), MOST_ROWS, "samples", cap),
        (samples.width, MOST_FEATURES, "features", "use --method svm"),
        (len(samples.classes), MOST_CLASSES, "classes", "use --method forest"),
    ):
        if count > most:
            raise DataError(f"a kernel SVM suits at most {most:,} {what}, not {count:,}; {remedy}")
