"""Models as users hold them: a file, one of our estimators, or any fitted scikit-learn classifier."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from classwise.core.errors import DataError
from classwise.core.outputs import PathLike
from classwise.formats.model_file import read_model, write_model
from classwise.kernels.batch import MISSING, Batch
from classwise.methods.forest import Trees
from classwise.methods.model import Model, Rule


def save(model: Any, path: PathLike) -> None:
    """Write a fitted classwise estimator, or a Model, to a model file."""
    write_model(as_model(model), path)


def load(path: PathLike) -> Any:
    """The fitted estimator that a model file holds."""
    from classwise.estimators import Classifier

    return Classifier.of(read_model(path))


def model_file(model: Any) -> PathLike | None:
    return model if isinstance(model, str | os.PathLike) else None


def as_model(model: Any) -> Model:
    if path := model_file(model):
        return read_model(path)
    if isinstance(own := getattr(model, "model_", model), Model):
        return own
    if not hasattr(model, "classes_") or not hasattr(model, "n_features_in_"):
        raise DataError(f"the {type(model).__name__} is not a fitted classifier; call its fit method first")
    if getattr(model, "n_outputs_", 1) != 1:
        raise DataError(f"the {type(model).__name__} predicts several outputs, but a map has one class for each pixel")
    kind = type(model)
    is_forest = kind.__module__.startswith("sklearn.") and kind.__name__ in (
        "RandomForestClassifier",
        "ExtraTreesClassifier",
    )
    method, rule = ("forest", Trees.of(model)) if is_forest else (kind.__name__, _ForeignRule(model))
    classes = np.asarray(model.classes_)
    names = tuple(model.feature_names_in_) if hasattr(model, "feature_names_in_") else None
    return Model(method, {}, classes, np.zeros(len(classes), int), rule, model.n_features_in_, names)


@dataclass(frozen=True, eq=False)
class _ForeignRule(Rule):
    estimator: Any

    def decide(self, rows: Batch, codes: np.ndarray, probabilities: np.ndarray) -> None:
        X: Any = rows.decoded()
        complete = np.isfinite(X).all(axis=1)
        codes[:], probabilities[:], X = MISSING, np.nan, X[complete]
        if not complete.any():
            return
        if hasattr(self.estimator, "feature_names_in_"):
            import polars

            X = polars.from_numpy(X, schema=list(self.estimator.feature_names_in_), orient="row")
        order = np.argsort(self.estimator.classes_)
        codes[complete] = order[
            np.searchsorted(self.estimator.classes_, np.ravel(self.estimator.predict(X)), sorter=order)
        ]
        if len(probabilities):
            if not hasattr(self.estimator, "predict_proba"):
                raise DataError(f"the {type(self.estimator).__name__} gives no probabilities; ask for labels only")
            probabilities[complete] = self.estimator.predict_proba(X)

    @property
    def chunk_rows(self) -> int:
        return 2**15
