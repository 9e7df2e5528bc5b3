"""Cross-validation. Everything that a method fits, its scaling and tuning included, is fitted inside each fold."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from classwise.accuracy.measures import Scores
from classwise.core.threads import serial_blas, side_by_side
from classwise.kernels.batch import MISSING
from classwise.methods.knn.neighbors import find_neighbors
from classwise.methods.method import RESERVE_ROWS, Method, MomentMethod, Summary
from classwise.methods.model import Model, Prediction
from classwise.methods.moments import Moments
from classwise.samples import Samples
from classwise.samples.labels import Labels, rows_by_class
from classwise.samples.splits import ALWAYS_TRAINS, assign_folds, capped_rows, fold_rows, shuffle_keys
from classwise.samples.training_set import TrainingSet

_FEWEST_SIDE_BY_SIDE, _MOST_SIDE_BY_SIDE = 2000, 50_000  # Rows. Past that, each fold fills the cores, and the memory.


class Validation(NamedTuple):
    scores: Scores
    predicted: np.ndarray  # Each row's held-out class code; MISSING for rows that always train.


def cross_validate(method: Method, data: TrainingSet, folds: int, seed: int = 0) -> Validation:
    """Hold out each of `folds` stratified folds in turn, keeping the samples' groups whole."""
    samples, labels = data.samples, data.samples.known_labels
    fold = assign_folds(labels, samples.groups, folds, seed)
    splits = [(data.training_rows(train), data.scored_rows(held)) for train, held in fold_rows(fold)]
    splits = [(train, held) for train, held in splits if len(held)]
    basis = f"held-out {data.unit}, {len(splits)} folds" if splits else f"held-out {data.unit}"
    predicted, parts = np.full(len(samples), MISSING, np.int32), []
    train = _fold_trainer(method, data, fold)

    def tested(split: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, Prediction]:
        model = train(*split)
        return model.classes, model.classify(samples.X[split[1]], probabilities=True)

    with serial_blas():
        if _FEWEST_SIDE_BY_SIDE <= len(samples) <= _MOST_SIDE_BY_SIDE and samples.nbytes < 2**25:
            results = side_by_side(tested, splits)
        else:
            results = list(map(tested, splits))
    for (_, held), (classes, prediction) in zip(splits, results, strict=True):
        codes = Labels(classes, np.arange(len(classes))).among(labels.classes, exact=True).codes
        predicted[held] = np.where(prediction.codes >= 0, codes[np.maximum(prediction.codes, 0)], prediction.codes)
        parts.append(Scores.of(basis, classes, labels.take(held), prediction))
    scores = reduce(operator.add, parts, Scores.empty(basis, labels.classes))
    unassessable = tuple(np.unique(labels.codes[fold == ALWAYS_TRAINS]).tolist())
    return Validation(
        replace(scores, unassessable=unassessable, fold_accuracies=tuple(part.accuracy for part in parts)), predicted
    )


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
    scores = Scores.of(basis, labels.classes, labels.take(scored), Prediction(*(part[scored] for part in prediction)))
    return Validation(replace(scores, unassessable=unassessable), np.where(scored, prediction.codes, MISSING))


def _fold_trainer(method: Method, data: TrainingSet, fold: np.ndarray) -> Callable[[np.ndarray, np.ndarray], Model]:
    """From a fold's training rows and its held-out ones to its model."""
    samples = data.samples
    if data.cap or not (isinstance(method, MomentMethod) and method.trains_on_moments(samples.width)):
        trainer = method.trainer(samples)
        return lambda train, _: trainer(train)

    def reserve(train: np.ndarray) -> Samples:
        keys = shuffle_keys(np.arange(len(train)))
        return samples.take(train[capped_rows(samples.known_labels.take(train), RESERVE_ROWS, keys)])

    classes = len(samples.classes)
    with serial_blas():
        by_fold = Moments.of(samples, method.needs_covariances, (fold + 1) * classes + samples.codes)
    fold_of_set, class_of_set = np.divmod(np.arange(len(by_fold.counts)), classes)

    def from_moments(train: np.ndarray, held: np.ndarray) -> Model:
        moments = by_fold.regrouped(np.where(fold_of_set == fold[held[0]] + 1, -1, class_of_set), classes)
        fit = method.parsed().from_summary(Summary(moments, samples.classes, partial(reserve, train)))
        return method.model(fit, samples, moments.counts.astype(np.int64))

    return from_moments
