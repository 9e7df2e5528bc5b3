"""Cross-validation. Everything that a method fits, its scaling and tuning included, is fitted inside each fold."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from classwise.accuracy.measures import Scores
from classwise.core.blas import serial_blas
from classwise.core.progress import phase
from classwise.core.threads import side_by_side
from classwise.kernels.batch import MISSING
from classwise.methods.knn.neighbors import find_neighbors
from classwise.methods.method import RESERVE_ROWS, Method, MomentMethod, Summary
from classwise.methods.model import Model, Prediction
from classwise.methods.moments import Moments
from classwise.samples import Samples
from classwise.samples.labels import Labels, rows_by_class
from classwise.samples.splits import ALWAYS_TRAINS, assign_folds, capped_rows, fold_rows, shuffle_keys
from classwise.samples.training_set import TrainingSet

CHOSEN_APART = ", each with what the others chose"
_FEWEST_SIDE_BY_SIDE, _MOST_SIDE_BY_SIDE = 2000, 50_000  # Rows. Past that, each fold fills the cores, and the memory.


class Tested(NamedTuple):
    """What one fold's model made of some held-out rows."""

    rows: np.ndarray
    codes: np.ndarray  # Among the classes of all the samples.
    scores: Scores


class Validation(NamedTuple):
    scores: Scores
    predicted: np.ndarray  # Each row's held-out class code; MISSING for rows that were not scored.
    folds: Sequence[Tested] = ()


class Folds:
    """Stratified folds that keep the samples' groups whole."""

    def __init__(self, data: TrainingSet, count: int, seed: int = 0) -> None:
        self.data, self.labels = data, data.samples.known_labels
        self.fold = assign_folds(self.labels, data.samples.groups, count, seed)
        splits = [(train, held, data.scored_rows(held)) for train, held in fold_rows(self.fold)]
        self.splits = [
            (data.training_rows(data.apart_from(train, held)), scored) for train, held, scored in splits if len(scored)
        ]
        self.basis = f"held-out {data.unit}, {len(self.splits)} folds" if self.splits else f"held-out {data.unit}"

    def each[Result](
        self, method: Method, function: Callable[[Model, np.ndarray], Result], samples: Samples | None = None
    ) -> list[Result]:
        """function(model, held-out rows) for each fold. `samples` may give the same rows other features."""
        phase(f"Validating {method.name}")
        samples = samples or self.data.samples
        with serial_blas():
            train = self._trainer(method, samples)

            def run(split: tuple[np.ndarray, np.ndarray]) -> Result:
                return function(train(*split), split[1])

            if _FEWEST_SIDE_BY_SIDE <= len(samples) <= _MOST_SIDE_BY_SIDE and samples.nbytes < 2**25:
                return side_by_side(run, self.splits)
            return list(map(run, self.splits))

    def tested(self, model: Model, rows: np.ndarray, prediction: Prediction) -> Tested:
        places = Labels.one_each(model.classes).among(self.labels.classes, exact=True).codes
        codes = np.where(prediction.codes >= 0, places[np.maximum(prediction.codes, 0)], prediction.codes)
        scores = Scores.of(self.basis, model.classes, self.labels.take(rows), prediction)
        return Tested(rows, codes, Scores.empty(self.basis, self.labels.classes) + scores)

    def pixel_by_pixel(self, model: Model, rows: np.ndarray, samples: Samples | None = None) -> Tested:
        return self.tested(model, rows, model.classify((samples or self.data.samples).X[rows], probabilities=True))

    def joined(self, folds: Sequence[Tested], remark: str = "") -> Validation:
        predicted = np.full(len(self.fold), MISSING, np.int32)
        for rows, codes, _ in folds:
            predicted[rows] = codes
        empty = Scores.empty(self.basis + remark, self.labels.classes)
        scores = replace(
            reduce(operator.add, (own.scores for own in folds), empty),
            unassessable=tuple(np.unique(self.labels.codes[self.fold == ALWAYS_TRAINS]).tolist()),
            fold_accuracies=tuple(own.scores.accuracy for own in folds if own.scores.n),
        )
        return Validation(scores, predicted, folds)

    def _trainer(self, method: Method, samples: Samples) -> Callable[[np.ndarray, np.ndarray], Model]:
        """From a fold's training rows and its held-out ones to its model."""
        takes_the_rest = not (self.data.cap or self.data.halo)
        if not (takes_the_rest and isinstance(method, MomentMethod) and method.trains_on_moments(samples.width)):
            trainer = method.trainer(samples)
            return lambda train, _: trainer(train)

        def reserve(train: np.ndarray) -> Samples:
            keys = shuffle_keys(np.arange(len(train)))
            return samples.take(train[capped_rows(samples.known_labels.take(train), RESERVE_ROWS, keys)])

        classes = len(samples.classes)
        by_fold = Moments.of(samples, method.needs_covariances, (self.fold + 1) * classes + samples.codes)
        fold_of_set, class_of_set = np.divmod(np.arange(len(by_fold.counts)), classes)

        def from_moments(train: np.ndarray, held: np.ndarray) -> Model:
            moments = by_fold.regrouped(np.where(fold_of_set == self.fold[held[0]] + 1, -1, class_of_set), classes)
            fit = method.parsed().from_summary(Summary(moments, samples.classes, partial(reserve, train)))
            return method.model(fit, samples, moments.counts.astype(np.int64))

        return from_moments


def cross_validate(method: Method, data: TrainingSet, folds: int, seed: int = 0) -> Validation:
    plan = Folds(data, folds, seed)
    return plan.joined(plan.each(method, plan.pixel_by_pixel))


def leave_each_out(model: Model, samples: Samples, unit: str) -> Validation:
    """Score a k-NN model on its own library in one search, leaving out each group, or else each row, in turn.

    A class of one row can never be found, and counts as an error. One whose many rows form one group is not assessable.
    """
    labels, prediction = samples.known_labels, find_neighbors(model, None, groups=samples.groups).prediction
    groups = np.arange(len(samples)) if samples.groups is None else samples.groups
    members = rows_by_class(labels.codes, len(labels.classes))
    unassessable = tuple(
        code for code, rows in enumerate(members) if len(rows) > 1 and (groups[rows] == groups[rows[0]]).all()
    )
    scored = ~np.isin(labels.codes, unassessable)
    tuned = [
        name for name, is_tuned in (("k", model.chosen), ("scaling", model.options["scale"] != "none")) if is_tuned
    ]
    basis = f"held-out {unit}, one at a time"
    if tuned:
        basis += f"; {' and '.join(tuned)} fitted on all"
    if model.recipe.has_context:
        basis += f"; before {model.recipe.context_words}"
    scores = Scores.of(basis, labels.classes, labels.take(scored), Prediction(*(part[scored] for part in prediction)))
    return Validation(replace(scores, unassessable=unassessable), np.where(scored, prediction.codes, MISSING))
