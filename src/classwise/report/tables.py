"""A report as titled tables, which text, LaTeX, CSV and HTML all show."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from classwise.accuracy.comparison import Comparison
from classwise.accuracy.measures import Scores, defined_mean, ratio
from classwise.errors import counted, listing
from classwise.methods.model import Model
from classwise.report.content import Report

if TYPE_CHECKING:
    from classwise.raster.pipeline import Cover

TEXT, COUNT, SHARE, REAL, AREA = "", ",d", ".1%", ".4f", ",.2f"
MATRIX_CLASSES = 30  # Past this, a matrix is too wide to read, and a list of its largest errors stands in.

_BY_CLASS = {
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


@dataclass(frozen=True)
class Cell:
    value: Any
    form: str = TEXT

    def __str__(self) -> str:
        if isinstance(self.value, str):
            return self.value
        return "undefined" if math.isnan(self.value) else format(self.value, self.form)


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    header: Sequence[str]
    rows: list[list[Cell]]
    notes: Sequence[str] = ()

    @staticmethod
    def of(key: str, title: str, columns: list[tuple[str, str, Any]], notes: Sequence[str] = ()) -> "Table":
        """From (heading, format, values) for each column."""
        cells = [[Cell(str(value) if form == TEXT else value, form) for value in values] for _, form, values in columns]
        return Table(key, title, [name for name, *_ in columns], [list(row) for row in zip(*cells, strict=True)], notes)

    @property
    def numeric(self) -> list[bool]:
        return [any(row[at].form != TEXT for row in self.rows) for at in range(len(self.header))]


def tables(report: Report, whole: bool = False) -> Iterator[Table]:
    """The tables for a reader or, if `whole`, with every matrix at any size."""
    if report.comparison:
        yield _comparison(report.comparison)
    if report.model:
        yield _training(report.model)
    for scores in filter(None, (report.validation, report.scores)):
        yield from _accuracy(scores, whole)
    if report.cover:
        yield _cover(report.cover)
    if report.predicted:
        yield Table.of(
            "predicted", "Predicted", [("Class", TEXT, report.predicted), ("Rows", COUNT, report.predicted.values())]
        )


def _comparison(comparison: Comparison) -> Table:
    trials, scores = comparison.trials, comparison.trials[0].scores
    columns = [
        ("Method", TEXT, [trial.model.method for trial in trials]),
        ("Samples", COUNT, [trial.predicted_rows for trial in trials]),
        ("Fit (s)", ".3f", [trial.fit_seconds for trial in trials]),
        ("Predict (s)", REAL, [trial.predict_seconds for trial in trials]),
        ("Training fit", SHARE, [trial.training_accuracy for trial in trials]),
        ("Held out", SHARE, [trial.scores.accuracy for trial in trials]),
        ("SD of folds" if scores.fold_accuracies else "Std. error", SHARE, map(comparison.spread, trials)),
        (
            "Against the best",
            TEXT,
            ["best", *("behind" if comparison.is_behind(trial) else "within noise" for trial in trials[1:])],
        ),
    ]
    notes = [f"Skipped {name}: {reason}." for name, reason in comparison.skipped.items()]
    if scores.unassessable:
        notes.append(f"Not assessable: {listing(scores.classes[list(scores.unassessable)])}.")
    return Table.of("comparison", f"Methods, scored on {scores.n:,} samples ({scores.basis})", columns, notes)


def _training(model: Model) -> Table:
    title = (
        f"Training: {model.method}, "
        f"{counted(int(model.counts.sum()), 'sample')} of {counted(model.n_features, 'feature')}"
    )
    notes = [f"Chosen from the data: {name} {value}." for name, value in model.chosen.items()]
    return Table.of("training", title, [("Class", TEXT, model.classes), ("Samples", COUNT, model.counts)], notes)


def _accuracy(scores: Scores, whole: bool) -> Iterator[Table]:
    notes = []
    if scores.unassessable:
        names = listing(scores.classes[list(scores.unassessable)])
        notes.append(
            f"Not assessable: {names}. A class needs two or more separate areas or rows for one to be held out."
        )
    if scores.skipped:
        notes.append(f"{counted(scores.skipped, 'row')} with a missing value or no label could not be scored.")
    if not scores.n:
        yield Table("overall", f"No accuracy could be measured ({scores.basis})", [], [], notes)
        return
    if whole or len(scores.classes) <= MATRIX_CLASSES:
        yield matrix("confusion", f"Confusion matrix, counts ({scores.basis})", scores.classes, scores.cells, COUNT)
        yield matrix(
            "shares",
            f"Confusion matrix, shares of each row ({scores.basis})",
            scores.classes,
            scores.agreement.row_shares,
            SHARE,
        )
    else:
        yield _largest_errors(scores)

    has_probabilities = np.isfinite(scores.probability_sums).all()
    columns = [("Class", TEXT, [*scores.classes, "Mean"]), ("Samples", COUNT, [*scores.cells.sum(axis=1), ""])]
    for key, values in list(scores.by_class().items())[: None if has_probabilities else 4]:
        shown = [
            "not assessable" if at in scores.unassessable and key == "users_accuracy" else value
            for at, value in enumerate(values)
        ]
        columns.append((*_BY_CLASS[key], [*shown, defined_mean(values)]))
    yield Table.of("by_class", f"Accuracy by class ({scores.basis})", columns, notes)

    measures = list(scores.overall().items())[: None if has_probabilities else 6]
    rows = [[Cell(OVERALL[key][0]), Cell(value, OVERALL[key][1])] for key, value in measures]
    if len(scores.fold_accuracies) > 1:
        rows.insert(1, [Cell("Its standard deviation between folds"), Cell(scores.fold_spread, ".2%")])
    yield Table("overall", f"{scores.correct:,} of {scores.n:,} correct ({scores.basis})", ["Measure", "Value"], rows)


def matrix(key: str, title: str, classes: np.ndarray, cells: np.ndarray, form: str) -> Table:
    predicted = [*map(str, classes), *["(rejected)"] * bool(np.nansum(cells[:, -1]))]
    columns = [(name, form, cells[:, at]) for at, name in enumerate(predicted)]
    return Table.of(key, title, [("Reference \\ predicted", TEXT, classes), *columns])


def _largest_errors(scores: Scores) -> Table:
    errors = scores.cells.copy()
    np.fill_diagonal(errors, 0)
    true, predicted = np.unravel_index(
        np.argsort(-errors, axis=None, kind="stable")[: min(10, np.count_nonzero(errors))], errors.shape
    )
    columns = [
        ("Reference", TEXT, scores.classes[true]),
        ("Predicted", TEXT, np.array([*map(str, scores.classes), "(rejected)"])[predicted]),
        ("Samples", COUNT, errors[true, predicted]),
        ("Share of the reference", SHARE, scores.agreement.row_shares[true, predicted]),
    ]
    note = f"The whole matrix of {len(scores.classes)} classes is in --json, and in a --report named .csv."
    return Table.of("errors", f"Most common confusions ({scores.basis})", columns, [note])


def _cover(cover: "Cover") -> Table:
    values, names, _ = zip(*cover.legend.entries(), strict=True)
    pixels = cover.pixels[: len(names)]
    columns = [("Class", TEXT, names), ("Value", "d", values), ("Pixels", COUNT, pixels)]
    if cover.hectares is not None:
        columns.append(("Hectares", AREA, cover.hectares[: len(names)]))
    columns.append(("Share", SHARE, ratio(pixels, pixels.sum())))
    notes = [f"{counted(int(cover.pixels[-1]), 'pixel')} of nodata (value {cover.legend.nodata})."] * bool(
        cover.pixels[-1]
    )
    if cover.hectares is None:
        notes.append("The image has no coordinate system, so areas are in pixels.")
    return Table.of("cover", f"Mapped in {cover.path}", columns, notes)
