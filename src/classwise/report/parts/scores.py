"""Scores on labelled samples."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from classwise.accuracy.measures import Scores, ratio
from classwise.core.errors import counted, listing
from classwise.report.sections import COUNT, REAL, SHARE, TEXT, Cell, Column, Detail, Headline, Picture, Table

MATRIX_CLASSES = 30  # Past this, a matrix is too wide to read, and a list of its largest errors stands in.

BY_CLASS = {
    "users_accuracy": ("User's (precision)", SHARE),
    "producers_accuracy": ("Producer's (recall)", SHARE),
    "average_accuracy": ("Average", SHARE),
    "f_score": ("F score", REAL),
    "true_class_probability": ("P(true)", REAL),
    "rms_probability_error": ("RMS error", REAL),
}
OVERALL = {
    "accuracy": ("Overall accuracy", ".2%"),
    "mean_average_accuracy": ("Mean of user's and producer's", ".2%"),
    "mean_f_score": ("Mean F score", REAL),
    "kappa": ("Kappa", REAL),
    "quantity_disagreement": ("Quantity disagreement", ".2%"),
    "allocation_disagreement": ("Allocation disagreement", ".2%"),
    "true_class_probability": ("Mean probability of the true class", REAL),
    "rms_probability_error": ("RMS probability error", REAL),
    "log_loss": ("Log loss", REAL),
    "calibration_error": ("Calibration error", ".2%"),
}
_OF_PROBABILITIES = ("true_class_probability", "rms_probability_error", "log_loss", "calibration_error")
_MODEL_NOT_MAP = (
    "This holds for places like the labelled ones. Only a random sample of the map gives the map's own accuracy."
)


def scores_headline(scores: Scores, of_image: bool, what: str = "overall accuracy") -> Headline:
    how = f"{scores.correct:,} of {scores.n:,} correct; {scores.basis}"
    if len(scores.untested):
        how += f"; {len(scores.untested)} of {len(scores.classes)} classes could not be tested"
    return Headline(str(Cell(scores.accuracy, SHARE)), what, how, _MODEL_NOT_MAP if of_image else "")


def scores_pictures(scores: Scores) -> Iterator[Picture]:
    if scores.n:
        caption = "Each row is a true class, shaded by the share of it that went to each column."
        yield Picture("confusion", caption, lambda figures: figures.confusion(scores.classes, scores.cells))
    if scores.calibration_sums.any():
        caption = "Points below the diagonal mean that the model is surer than it should be."
        yield Picture("reliability", caption, lambda figures: figures.reliability(scores.calibration_sums))


def scores_tables(scores: Scores, detail: Detail) -> Iterator[Table]:
    notes = []
    if scores.unassessable:
        names = listing(scores.classes[list(scores.unassessable)])
        notes.append(
            f"Not assessable: {names}. A class needs two or more separate areas or rows for one to be held out."
        )
    if scores.skipped:
        notes.append(f"{counted(scores.skipped, 'row')} with a missing value or no label could not be scored.")
    if not scores.n:
        yield Table(f"No accuracy could be measured ({scores.basis})", [], [], notes)
        return
    hidden = () if np.isfinite(scores.probability_sums).all() else _OF_PROBABILITIES

    columns: list[Column] = [
        ("Class", TEXT, [*scores.classes, "Mean"]),
        ("Samples", COUNT, [*scores.cells.sum(axis=1), ""]),
    ]
    for key, values in scores.by_class().items():
        shown: list[Any] = [*values, scores.class_mean(values)]
        for at in scores.unassessable if key == "users_accuracy" else ():
            shown[at] = "not assessable"
        if key not in hidden:
            columns.append((*BY_CLASS[key], shown))
    yield Table.of(f"Accuracy by class ({scores.basis})", columns, notes)

    rows = [measure_row(key, value) for key, value in scores.overall().items() if key not in hidden]
    if len(scores.fold_accuracies) > 1:
        rows.insert(1, [Cell("Its standard deviation between folds"), Cell(scores.fold_spread, ".2%")])
    yield Table(f"{scores.correct:,} of {scores.n:,} correct ({scores.basis})", ["Measure", "Value"], rows)

    if detail is Detail.EVERYTHING or len(scores.classes) <= MATRIX_CLASSES:
        yield Table.matrix(f"Confusion matrix, counts ({scores.basis})", scores.classes, scores.cells, COUNT)
        shares = scores.agreement.row_shares
        yield Table.matrix(f"Confusion matrix, shares of each row ({scores.basis})", scores.classes, shares, SHARE)
    else:
        yield _largest_errors(scores)


def measure_row(key: str, value: float) -> list[Cell]:
    name, form = OVERALL[key]
    return [Cell(name), Cell(value, form)]


def _largest_errors(scores: Scores) -> Table:
    errors = scores.cells.copy()
    np.fill_diagonal(errors, 0)
    largest = np.argsort(-errors, axis=None, kind="stable")[: min(10, np.count_nonzero(errors))]
    true, predicted = np.unravel_index(largest, errors.shape)
    columns: list[Column] = [
        ("Reference", TEXT, scores.classes[true]),
        ("Predicted", TEXT, np.array([*map(str, scores.classes), "(unclassified)"])[predicted]),
        ("Samples", COUNT, errors[true, predicted]),
        ("Share of the reference", SHARE, scores.agreement.row_shares[true, predicted]),
    ]
    note = f"The whole matrix of {len(scores.classes)} classes is in --json, and in a --report named .csv."
    return Table.of(f"Most common confusions ({scores.basis})", columns, [note])


def scores_data(scores: Scores) -> dict[str, Any]:
    rows, confidence, correct = scores.calibration_sums
    return {
        "basis": scores.basis,
        "n": scores.n,
        "correct": scores.correct,
        **scores.overall(),
        "classes": scores.classes,
        "confusion": scores.cells[:, :-1],
        "confusion_shares": scores.agreement.row_shares[:, :-1],
        "rejected": scores.cells[:, -1],
        "skipped": scores.skipped,
        "by_class": scores.by_class(),
        "calibration": {"n": rows.astype(int), "confidence": ratio(confidence, rows), "accuracy": ratio(correct, rows)},
        "not_assessable": scores.classes[list(scores.unassessable)],
        "fold_accuracies": scores.fold_accuracies,
    }
