"""The tables of a report."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from classwise.accuracy.areas import Estimate
from classwise.accuracy.comparison import Comparison
from classwise.accuracy.measures import Scores, defined_mean, ratio
from classwise.core.errors import counted, listing
from classwise.methods.model import Model
from classwise.report.audit import audit_tables
from classwise.report.content import Report
from classwise.report.table import AREA, COUNT, REAL, SHARE, TEXT, Cell, Table

if TYPE_CHECKING:
    from classwise.raster.pipeline import Cover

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


def tables(report: Report, whole: bool = False) -> Iterator[Table]:
    """The tables for a reader or, if `whole`, with every matrix at any size."""
    for title, columns in report.facts.items():
        yield Table.of(
            "facts",
            title,
            [(name, COUNT if isinstance(values[0], int) else TEXT, values) for name, values in columns.items()],
        )
    if report.comparison:
        yield _comparison(report.comparison)
    if report.model:
        yield _training(report.model)
    if report.audit:
        yield from audit_tables(report.audit, whole)
    for scores in filter(None, (report.validation, report.scores)):
        yield from _accuracy(scores, whole)
    if report.estimate:
        yield from _estimates(report.estimate, whole)
    elif report.cover:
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
        yield Table.matrix(
            "confusion", f"Confusion matrix, counts ({scores.basis})", scores.classes, scores.cells, COUNT
        )
        yield Table.matrix(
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


def _largest_errors(scores: Scores) -> Table:
    errors = scores.cells.copy()
    np.fill_diagonal(errors, 0)
    true, predicted = np.unravel_index(
        np.argsort(-errors, axis=None, kind="stable")[: min(10, np.count_nonzero(errors))], errors.shape
    )
    columns = [
        ("Reference", TEXT, scores.classes[true]),
        ("Predicted", TEXT, np.array([*map(str, scores.classes), "(unclassified)"])[predicted]),
        ("Samples", COUNT, errors[true, predicted]),
        ("Share of the reference", SHARE, scores.agreement.row_shares[true, predicted]),
    ]
    note = f"The whole matrix of {len(scores.classes)} classes is in --json, and in a --report named .csv."
    return Table.of("errors", f"Most common confusions ({scores.basis})", columns, [note])


def _estimates(estimate: Estimate, whole: bool) -> Iterator[Table]:
    classes, agreement, basis = estimate.classes, estimate.agreement, f"area-adjusted; {estimate.basis}"
    if whole or len(classes) <= MATRIX_CLASSES:
        yield Table.matrix(
            "area_shares", f"Confusion matrix, shares of the area ({basis})", classes, agreement.cells, ".2%"
        )
    columns = [("Class", TEXT, classes)]
    for key, measure in (("users_accuracy", estimate.users), ("producers_accuracy", estimate.producers)):
        columns += [(*_BY_CLASS[key], measure.value), ("± 95%", SHARE, measure.half_width)]
    columns += [
        ("Average", SHARE, (estimate.users.value + estimate.producers.value) / 2),
        ("F score", REAL, agreement.f_scores),
    ]
    yield Table.of("estimate_by_class", f"Accuracy by class ({basis})", columns)

    measures = {"accuracy": agreement.overall} | {
        key: getattr(agreement, key) for key in ("kappa", "quantity_disagreement", "allocation_disagreement")
    }
    rows = [[Cell(OVERALL[key][0]), Cell(value, OVERALL[key][1])] for key, value in measures.items()]
    rows.insert(1, [Cell("Its 95% interval, ±"), Cell(float(estimate.overall.half_width), ".2%")])
    yield Table("estimate", f"Accuracy of the map ({basis})", ["Measure", "Value"], rows)

    areas = {"On the map": estimate.mapped, "Estimated": estimate.areas.value, "± 95%": estimate.areas.half_width}
    columns = [
        ("Class", TEXT, classes),
        *((name, ",.0f" if estimate.total > 1e4 else AREA, values) for name, values in areas.items()),
    ]
    yield Table.of(
        "areas",
        f"Class areas in {estimate.unit} ({estimate.basis})",
        [*columns, ("Share", SHARE, estimate.shares.value)],
    )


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
