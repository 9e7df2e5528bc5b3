"""Models as users hold them: a file, one of our estimators, or any fitted scikit-learn classifier."""

import sys
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from classwise.core.errors import DataError
from classwise.formats.model_file import read_model
from classwise.inputs.sources import is_path
from classwise.kernels.batch import MISSING, Batch
from classwise.methods.model import Model, Rule
from classwise.methods.trees.forest import imported_forest
from classwise.recipe import Recipe
from classwise.recipe.inputs import Input


def as_model(model: Any) -> Model:
    if is_path(model):
        return read_model(model)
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
    method, rule = (
        ("forest", imported_forest(model)) if is_forest else (kind.__name__, _ForeignRule(model, _frame_library(model)))
    )
    classes = np.asarray(model.classes_)
    recipe = Recipe(model.n_features_in_, tuple(map(Input.called, getattr(model, "feature_names_in_", ()))))
    return Model(method, {}, classes, np.zeros(len(classes), int), rule, recipe)


def _frame_library(estimator: Any) -> str | None:
    """The kind of frame that an estimator was fitted on. It keeps no record, and its steps may take only that kind."""
    if not hasattr(estimator, "feature_names_in_"):
        return None
    if "pandas" not in sys.modules or "polars" not in sys.modules:
        return "pandas" if "pandas" in sys.modules else "polars"
    try:
        estimator.predict(_frame("pandas", np.ones((2, estimator.n_features_in_)), estimator.feature_names_in_))
    except TypeError, AttributeError, KeyError:
        return "polars"
    except ValueError:  # It takes the frame, though not these values.
        pass
    return "pandas"


def _frame(library: str, X: np.ndarray, names: Any) -> Any:
    return import_module(library).DataFrame(dict(zip(names, X.T, strict=True)))


@dataclass(frozen=True, eq=False)
class _ForeignRule(Rule):
    estimator: Any
    frame_library: str | None

    def decide(self, rows: Batch, codes: np.ndarray, probabilities: np.ndarray) -> None:
        X: Any = rows.decoded()
        complete = np.isfinite(X).all(axis=1)
        codes[:], probabilities[:], X = MISSING, np.nan, X[complete]
        if not complete.any():
            return
        if self.frame_library:
            X = _frame(self.frame_library, X, self.estimator.feature_names_in_)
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
