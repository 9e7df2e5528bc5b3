"""Every measure of agreement, written once. An undefined measure is NaN."""

from dataclasses import replace
from typing import Any

import numpy as np

from classwise.core.records import record
from classwise.kernels.batch import MISSING
from classwise.methods.model import Prediction
from classwise.samples.labels import Labels

CALIBRATION_BINS = 10
_LEAST_PROBABILITY = 1e-15  # Keeps the log loss finite.


def ratio(numerator: Any, denominator: Any) -> Any:
    return np.divide(numerator, np.where(np.asarray(denominator) > 0, denominator, np.nan))


@record
class Agreement:
    """A matrix of counts or area shares. Rows are true classes; columns are predicted classes, then "rejected"."""

    cells: np.ndarray

    @property
    def _correct(self) -> np.ndarray:
        return np.diag(self.cells)

    @property
    def _true(self) -> np.ndarray:
        return self.cells.sum(axis=1)

    @property
    def _predicted(self) -> np.ndarray:
        return self.cells[:, :-1].sum(axis=0)

    @property
    def row_shares(self) -> np.ndarray:
        return ratio(self.cells, self._true[:, None])

    @property
    def overall(self) -> float:
        return float(ratio(self._correct.sum(), self.cells.sum()))

    @property
    def producers(self) -> np.ndarray:
        """Recall: the share of each true class that was found."""
        return ratio(self._correct, self._true)

    @property
    def users(self) -> np.ndarray:
        """Precision: the share of each predicted class that is right."""
        return ratio(self._correct, self._predicted)

    @property
    def averages(self) -> np.ndarray:
        """The mean of user's and producer's accuracy. A class that is never predicted gets 0."""
        return (np.nan_to_num(self.users) + self.producers) / 2

    @property
    def f_scores(self) -> np.ndarray:
        return ratio(2 * self._correct, self._true + self._predicted)

    @property
    def kappa(self) -> float:
        chance = (ratio(self._true, self.cells.sum()) * ratio(self._predicted, self.cells.sum())).sum()
        return float(ratio(self.overall - chance, 1 - chance))

    @property
    def allocation_disagreement(self) -> float:
        """Pontius and Millones (2011): errors that swapping places would mend."""
        return float(ratio((np.minimum(self._true, self._predicted) - self._correct).sum(), self.cells.sum()))

    @property
    def quantity_disagreement(self) -> float:
        """Errors that come from wrong class totals."""
        return float(ratio(np.maximum(self._true - self._predicted, 0).sum(), self.cells.sum()))


@record
class Scores:
    """The outcome of a test, as sums that add up over batches and folds."""

    basis: str  # How the figures were got, such as "held-out polygons, 5 folds".
    classes: np.ndarray
    cells: np.ndarray  # Counts, laid out as in Agreement.
    probability_sums: np.ndarray  # Over each true class: P(true class), (1 - P)^2 and -ln P. NaN without probabilities.
    calibration_sums: np.ndarray  # Over each bin of confidence: rows, confidence and correct rows.
    skipped: int = 0  # Rows without a label, or with a missing value.
    unassessable: tuple[int, ...] = ()  # Classes that could not be held out.
    fold_accuracies: tuple[float, ...] = ()

    @staticmethod
    def of(basis: str, classes: np.ndarray, truth: Labels, prediction: Prediction) -> Scores:
        """Score a prediction among `classes`. True classes beyond those get rows of their own."""
        classes, true = truth.among(classes)
        codes, probabilities = prediction
        if not (usable := (true >= 0) & (codes != MISSING)).all():
            true, codes = true[usable], codes[usable]
            probabilities = probabilities[usable] if len(probabilities) else probabilities
        count = len(classes)
        cells = np.bincount(true * (count + 1) + np.where(codes < 0, count, codes), minlength=count * (count + 1))
        sums, calibration = np.full((3, count), np.nan if len(true) else 0.0), np.zeros((3, CALIBRATION_BINS))
        if len(probabilities):
            of_truth = true_class_probabilities(true, probabilities)
            terms = of_truth, (1 - of_truth) ** 2, -np.log(np.maximum(of_truth, _LEAST_PROBABILITY))
            sums = np.array([np.bincount(true, term, count) for term in terms])
            winners = np.where(codes < 0, probabilities.argmax(axis=1), codes) if codes.min() < 0 else codes
            confidence = probabilities[np.arange(len(codes)), winners]
            bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
            calibration = np.array(
                [np.bincount(bins, term, CALIBRATION_BINS) for term in (None, confidence, winners == true)]
            )
        return Scores(basis, classes, cells.reshape(count, count + 1), sums, calibration, len(usable) - len(true))

    @staticmethod
    def empty(basis: str, classes: np.ndarray) -> Scores:
        count = len(classes)
        return Scores(
            basis, classes, np.zeros((count, count + 1), int), np.zeros((3, count)), np.zeros((3, CALIBRATION_BINS))
        )

    def __add__(self, other: Scores) -> Scores:
        classes, places = Labels.one_each(other.classes).among(self.classes)
        grown = len(classes) - len(self.classes)
        cells = np.pad(np.insert(self.cells, [-1] * grown, 0, axis=1), ((0, grown), (0, 0)))
        np.add.at(cells, np.ix_(places, np.append(places, -1)), other.cells)
        sums = np.pad(self.probability_sums, ((0, 0), (0, grown)))
        np.add.at(sums.T, places, other.probability_sums.T)
        calibration, skipped = self.calibration_sums + other.calibration_sums, self.skipped + other.skipped
        return replace(
            self, classes=classes, cells=cells, probability_sums=sums, calibration_sums=calibration, skipped=skipped
        )

    @property
    def agreement(self) -> Agreement:
        return Agreement(self.cells)

    @property
    def n(self) -> int:
        return int(self.cells.sum())

    @property
    def correct(self) -> int:
        return int(np.trace(self.cells))

    @property
    def accuracy(self) -> float:
        return self.agreement.overall

    @property
    def fold_spread(self) -> float:
        """The standard deviation of the accuracy between folds."""
        return float(np.std(self.fold_accuracies, ddof=1)) if len(self.fold_accuracies) > 1 else np.nan

    def by_class(self) -> dict[str, np.ndarray]:
        agreement, totals = self.agreement, self.cells.sum(axis=1)
        measures = {
            "users_accuracy": agreement.users,
            "producers_accuracy": agreement.producers,
            "average_accuracy": agreement.averages,
            "f_score": agreement.f_scores,
            "true_class_probability": ratio(self.probability_sums[0], totals),
            "rms_probability_error": np.sqrt(ratio(self.probability_sums[1], totals)),
        }
        for values in measures.values():
            values[list(self.unassessable)] = np.nan
        return measures

    def class_mean(self, values: np.ndarray) -> float:
        """Of a measure by class. Every class that was tested counts, so none can raise the mean by being missed."""
        counted = np.isfinite(values) | (self.cells.sum(axis=1) > 0)
        return float(ratio(np.nansum(values), counted.sum()))

    @property
    def untested(self) -> np.ndarray:
        """The classes without a scored sample."""
        return self.classes[self.cells.sum(axis=1) == 0]

    def overall(self) -> dict[str, float]:
        agreement, by_class = self.agreement, self.by_class()
        of_truth, squared, log_loss = ratio(self.probability_sums.sum(axis=1), self.n)
        rows, confidence, correct = self.calibration_sums
        return {
            "accuracy": agreement.overall,
            "mean_average_accuracy": self.class_mean(by_class["average_accuracy"]),
            "mean_f_score": self.class_mean(by_class["f_score"]),
            "kappa": agreement.kappa,
            "quantity_disagreement": agreement.quantity_disagreement,
            "allocation_disagreement": agreement.allocation_disagreement,
            "true_class_probability": float(of_truth),
            "rms_probability_error": float(np.sqrt(squared)),
            "log_loss": float(log_loss),
            "calibration_error": float(ratio(abs(confidence - correct).sum(), rows.sum())),
        }


def true_class_probabilities(true: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each row's probability of its true class, which is 0 for a class that the model lacks."""
    known = (true >= 0) & (true < probabilities.shape[1])
    return np.where(known, probabilities[np.arange(len(true)), np.where(known, true, 0)], 0.0)
