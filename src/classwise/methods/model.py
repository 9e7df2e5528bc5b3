"""A trained classifier: the one value that tables, rasters, validation, files and clusters all use."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from classwise.core.blas import serial_blas
from classwise.core.errors import DataError
from classwise.core.threads import run_all, slices, thread_count
from classwise.kernels.batch import MISSING, Batch
from classwise.kernels.maps import look_up
from classwise.kernels.posterior import NO_PROBABILITIES
from classwise.kernels.sparse import Sparse
from classwise.methods.domain import Domain
from classwise.recipe import Recipe
from classwise.samples import Matrix, checked_matrix, is_sparse
from classwise.samples.footprint import Footprint


@dataclass(frozen=True, eq=False)
class Rule:
    """How rows become classes. A subclass's fields are arrays and numbers, and are what a model file stores."""

    kinds: ClassVar[dict[str, type[Rule]]] = {}
    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str = "") -> None:
        if kind:
            cls.kind = kind
            Rule.kinds[kind] = cls

    def decide(self, rows: Any, codes: np.ndarray, probabilities: np.ndarray) -> None:
        """Write each row's class code, or MISSING or REJECTED, and fill `probabilities` unless it is empty."""
        raise NotImplementedError

    def prepare(self, rows: int) -> None:
        """Get ready for so many rows, before their chunks are shared out among threads."""

    def is_sound(self, features: int, classes: int) -> bool:
        """Whether the fields fit together. Kernels check no bounds, so a loaded rule must pass this."""
        raise NotImplementedError

    @property
    def takes_sparse(self) -> bool:
        """Whether `decide` also takes Sparse rows. If not, they are made dense a chunk at a time."""
        return False

    @property
    def chunk_rows(self) -> int:
        """How many rows to decide at once: enough to hide the cost of a call, few enough to share out and to cache."""
        raise NotImplementedError

    @property
    def least_chunk_rows(self) -> int:
        """How small a chunk may be made so that no thread is idle."""
        return self.chunk_rows

    def __getstate__(self) -> dict[str, Any]:
        """Only the fields. Whatever is worked out from them may be laid out for this processor's vectors."""
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @property
    def rejects(self) -> bool:
        return False


def rows_for(operations: float, scratch_bytes: float = 0) -> int:
    """A chunk size for rows that each take so many arithmetic operations and so much scratch memory."""
    return int(np.clip(min(2**25 / (operations + 1), 2**23 / (scratch_bytes + 1)) // 64, 1, 4096)) * 64


def has_shape(array: Any, dtype: Any, *shape: int) -> bool:
    return isinstance(array, np.ndarray) and array.dtype == dtype and array.shape == shape


class Prediction(NamedTuple):
    codes: np.ndarray  # Positions in the model's classes, or MISSING or REJECTED.
    probabilities: np.ndarray  # Empty unless asked for; NaN in rows with a missing value.


@dataclass(frozen=True, eq=False)
class Model:
    """A rule with its classes, and the recipe by which data becomes its features."""

    method: str
    options: dict[str, Any]
    classes: np.ndarray
    counts: np.ndarray  # Training rows in each class.
    rule: Rule
    recipe: Recipe
    chosen: dict[str, Any] = field(default_factory=dict)  # The settings that the fit chose from the data.
    notes: tuple[str, ...] = ()  # What the user should know about the fit.
    # Each feature's minimum, maximum, mean and standard deviation in training.
    profile: np.ndarray = field(default_factory=lambda: np.empty((4, 0)))
    trained_rows: Footprint = Footprint()
    trained_areas: Footprint = Footprint()
    domain: Domain | None = None  # If it was trained on an image.

    @property
    def n_features(self) -> int:
        return self.recipe.n_features

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self.recipe.feature_names

    def with_context(self, min_area: str | None = None, **sizes: int | None) -> Model:
        """As `Recipe.with_context`."""
        recipe = self.recipe.with_context(min_area, **sizes)
        return self if recipe == self.recipe else replace(self, recipe=recipe)

    def classify(self, X: Matrix, probabilities: bool = False, coding: np.ndarray | None = None) -> Prediction:
        """The class codes of rows of features, and their probabilities if asked for. `coding` is that of a Batch."""
        X = self._checked(X)
        codes = np.empty(X.shape[0], np.int32)
        table = np.empty((len(codes), len(self.classes))) if probabilities else NO_PROBABILITIES
        self._each_chunk(X, coding, lambda span, rows: self.rule.decide(rows, codes[span], table[span]))
        return Prediction(codes, table)

    def predict(self, X: Matrix) -> np.ndarray:
        """Each row's label, or `rejected_label`. Rows with a missing value are an error; `classify` allows them."""
        X = self._checked(X)
        labels = np.empty(X.shape[0], self.classes.dtype)

        def label(span: slice, rows: Any) -> np.ndarray:
            codes = np.empty(span.stop - span.start, np.int32)
            self.rule.decide(rows, codes, NO_PROBABILITIES)
            if codes.min() >= 0 and labels.dtype.kind in "iuf" and labels.itemsize in (1, 2, 4, 8):
                look_up(codes, self.classes.view(f"u{labels.itemsize}"), labels[span].view(f"u{labels.itemsize}"))
                return np.empty(0, np.intp)
            self.classes.take(codes, out=labels[span], mode="clip")
            require_complete(codes, span.start)
            return span.start + np.flatnonzero(codes < 0)

        rejected = np.concatenate([np.empty(0, np.intp), *self._each_chunk(X, None, label)])
        if len(rejected):
            labels = labels.astype(self.label_dtype)
            labels[rejected] = self.rejected_label
        return labels

    @property
    def label_dtype(self) -> np.dtype:
        """One that holds every label that `predict` may give."""
        return (
            np.result_type(self.classes, np.asarray(self.rejected_label)) if self.rule.rejects else self.classes.dtype
        )

    @property
    def rejected_label(self) -> Any:
        """A label that no class has: -1 or lower for numbers, and "unclassified" for text."""
        names = self.classes.tolist()
        if not isinstance(names[0], str):
            return min(int(min(names)), 0) - 1
        return "(unclassified)" if "unclassified" in names else "unclassified"

    def each_chunk(self, X: Matrix, task: Callable[[slice, Any], Any]) -> list[Any]:
        """Run task(span, rows) on the thread pool for each chunk of X, in the form that the rule takes."""
        return self._each_chunk(self._checked(X), None, task)

    def _checked(self, X: Matrix) -> Matrix:
        X = checked_matrix(X)
        if X.ndim != 2 or X.shape[1] != self.n_features:
            raise DataError(f"the model takes rows of {self.n_features} features, but the data has shape {X.shape}")
        return X

    def _each_chunk(self, X: Matrix, coding: np.ndarray | None, task: Callable[[slice, Any], Any]) -> list[Any]:
        if coding is not None:
            coding = np.ascontiguousarray(coding, np.float64)
            if coding.shape != (self.n_features, 3) or is_sparse(X):
                raise DataError(
                    f"coding needs dense rows, and a scale, offset and nodata for {self.n_features} features"
                )
        sparse = Sparse.of(X) if is_sparse(X) else None
        self.rule.prepare(X.shape[0])
        size = self.rule.chunk_rows
        if X.shape[0] > (least := self.rule.least_chunk_rows):
            size = min(size, least * math.ceil(X.shape[0] / thread_count() / least))
        if sparse and not self.rule.takes_sparse:
            size = min(size, rows_for(0, 8 * self.n_features))

        if X.shape[0] > size and not size % 64:  # Even chunks, so that no thread is left waiting for the last.
            size = math.ceil(X.shape[0] / math.ceil(X.shape[0] / size) / 64) * 64

        def run(span: slice) -> Any:
            if sparse is None:
                return task(span, Batch.of(X[span], coding))
            rows = sparse.rows(span)
            return task(span, rows if self.rule.takes_sparse else Batch.of(rows.densified(self.n_features)))

        with serial_blas() if X.shape[0] > size else nullcontext():
            return run_all(run, slices(X.shape[0], size))


def require_complete(codes: np.ndarray, first_row: int = 0) -> None:
    if codes.min(initial=0) < 0 and len(gaps := np.flatnonzero(codes == MISSING)):
        raise DataError(f"Input X contains NaN or infinity, first in row {first_row + gaps[0]}; leave such rows out")
