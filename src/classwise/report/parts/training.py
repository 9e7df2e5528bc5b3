"""A trained model, and a comparison of methods."""

from collections.abc import Iterator
from typing import Any

from classwise.accuracy.comparison import Comparison
from classwise.core.errors import counted, listing
from classwise.methods.model import Model
from classwise.report.sections import COUNT, REAL, SHARE, TEXT, Column, Heading, Picture, Section, Table


def model_table(model: Model) -> Table:
    samples, features = counted(int(model.counts.sum()), "sample"), counted(model.n_features, "feature")
    notes = [f"Chosen from the data: {name} {value}." for name, value in model.chosen.items()]
    columns: list[Column] = [("Class", TEXT, model.classes), ("Samples", COUNT, model.counts)]
    return Table.of(f"Training: {model.method}, {samples} of {features}", columns, notes)


def model_data(model: Model) -> dict[str, Any]:
    return {
        "method": model.method,
        "options": model.options,
        "classes": model.classes,
        "training_samples": model.counts,
        "n_features": model.n_features,
        "features": model.feature_names,
        "derived_features": model.recipe.features,
        "context": dict(model.recipe.context) | ({"min_area": model.recipe.min_area} if model.recipe.min_area else {}),
        "chosen": model.chosen,
        "notes": model.notes,
    }


def comparison_sections(comparison: Comparison) -> Iterator[Section]:
    trials, scores = comparison.trials, comparison.trials[0].scores
    names, spreads = [trial.model.method for trial in trials], [comparison.spread(trial) for trial in trials]
    held_out, fits = [trial.scores.accuracy for trial in trials], [trial.training_accuracy for trial in trials]
    verdicts = ["behind" if comparison.is_behind(trial) else "within noise" for trial in trials[1:]]
    columns: list[Column] = [
        ("Method", TEXT, names),
        ("Samples", COUNT, [trial.predicted_rows for trial in trials]),
        ("Fit (s)", ".3f", [trial.fit_seconds for trial in trials]),
        ("Predict (s)", REAL, [trial.predict_seconds for trial in trials]),
        ("Training fit", SHARE, fits),
        ("Held out", SHARE, held_out),
        ("SD of folds" if scores.fold_accuracies else "Std. error", SHARE, spreads),
        ("Against the best", TEXT, ["best", *verdicts]),
    ]
    notes = [f"Skipped {name}: {reason}." for name, reason in comparison.skipped.items()]
    if scores.unassessable:
        notes.append(f"Not assessable: {listing(scores.classes[list(scores.unassessable)])}.")
    yield Heading("Methods")
    caption = "Bars show the spread. A lead within it may be chance."
    yield Picture("comparison", caption, lambda figures: figures.comparison(names, held_out, spreads, fits))
    yield Table.of(f"Methods, scored on {scores.n:,} samples ({scores.basis})", columns, notes)


def comparison_data(comparison: Comparison) -> dict[str, Any]:
    methods = [
        {
            "method": trial.model.method,
            "samples": trial.predicted_rows,
            "fit_seconds": trial.fit_seconds,
            "predict_seconds": trial.predict_seconds,
            "training_accuracy": trial.training_accuracy,
            "accuracy": trial.scores.accuracy,
            "spread": comparison.spread(trial),
            "behind_best": comparison.is_behind(trial),
            "basis": trial.scores.basis,
            "fold_accuracies": trial.scores.fold_accuracies,
        }
        for trial in comparison.trials
    ]
    return {"skipped_methods": comparison.skipped, "methods": methods}
