"""A report as plain data, for JSON."""

import math
from typing import Any

import numpy as np

from classwise.accuracy.areas import Estimate
from classwise.accuracy.measures import Scores, ratio
from classwise.report.audit import audit_data
from classwise.report.content import Report


def as_data(report: Report) -> dict[str, Any]:
    data = dict(report.summary)
    if model := report.model:
        data |= {"method": model.method, "options": model.options, "classes": model.classes}
        data |= {"training_samples": model.counts, "n_features": model.n_features, "features": model.feature_names}
        data |= {"chosen": model.chosen, "notes": model.notes}
    if comparison := report.comparison:
        data["skipped_methods"] = comparison.skipped
        data["methods"] = [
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
    if report.validation:
        data["validation"] = _scores(report.validation)
    if report.audit:
        data["audit"] = audit_data(report.audit)
    if report.scores:
        data |= {"verification": _scores(report.scores)} if report.model else _scores(report.scores)
    if cover := report.cover:
        count = len(cover.legend.classes)
        data.setdefault("classes", cover.legend.classes)
        data |= {"map": cover.path, "pixel_values": cover.legend.values}
        data |= {
            "mapped_pixels": cover.pixels[:count],
            "rejected_pixels": cover.pixels[-2],
            "nodata_pixels": cover.pixels[-1],
        }
        data["mapped_ha"] = None if cover.hectares is None else cover.hectares[:count]
        if (
            report.scores and not report.model
        ):  # An assessment. Without a probability sample there are only the map's areas.
            data |= {"area_ha": data["mapped_ha"], "area_ha_95": None}
    if report.estimate and report.scores:
        data = {key: value for key, value in data.items() if key not in ("by_class", *report.scores.overall())}
        data |= _estimate(report.estimate) | {"sample": _scores(report.scores)}
    if report.predicted is not None:
        data["predicted"] = report.predicted
    if report.remarks:
        data["remarks"] = report.remarks
    return plain(data)


def _scores(scores: Scores) -> dict[str, Any]:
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


def _estimate(estimate: Estimate) -> dict[str, Any]:
    agreement = estimate.agreement
    data = {
        "basis": estimate.basis,
        "area_confusion": agreement.cells[:, :-1],
        "f_score": agreement.f_scores,
        "area_ha": None,
    }
    data |= {key: getattr(agreement, key) for key in ("kappa", "quantity_disagreement", "allocation_disagreement")}
    measures = {
        "accuracy": estimate.overall,
        "users_accuracy": estimate.users,
        "producers_accuracy": estimate.producers,
    }
    for key, measure in (measures | {"area_share": estimate.shares, f"area_{estimate.unit}": estimate.areas}).items():
        data |= {key: measure.value, f"{key}_95": measure.half_width}
    return data


def plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
