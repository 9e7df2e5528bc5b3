"""How SVM ensembles predict."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from classwise.kernels.batch import MISSING, Batch
from classwise.kernels.coupling import couple
from classwise.kernels.posterior import from_blocks, to_blocks
from classwise.kernels.runtime.simd import blocks
from classwise.kernels.scores import LINEAR
from classwise.kernels.sparse import Sparse
from classwise.methods.model import Model, Rule, has_shape, require_complete, rows_for
from classwise.methods.score_rule import ScoreRule
from classwise.samples import Matrix


@dataclass(frozen=True, eq=False, repr=False)
class Machines(Rule):
    """An ensemble of binary machines."""

    def outputs(self, rows: Batch | Sparse, count: int) -> np.ndarray:
        """Each machine's output for `count` rows, before calibration."""
        raise NotImplementedError

    def hyperplanes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each linear machine's weights and intercept, for unscaled features."""
        raise NotImplementedError

    def decision_values(self, rows: Batch | Sparse, count: int) -> np.ndarray:
        """A score for each class, which is highest for the label."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class OneVersusRest(Machines, kind="one-versus-rest"):
    scorer: ScoreRule  # Its scores are -2 * slope * output.
    slope: float

    def decide(self, rows: Any, codes: np.ndarray, probabilities: np.ndarray) -> None:
        self.scorer.decide(rows, codes, probabilities)

    def outputs(self, rows: Batch | Sparse, count: int) -> np.ndarray:
        return (from_blocks(self.scorer.scores(rows), count) + self.scorer.offsets) / (-2 * self.slope)

    def hyperplanes(self) -> tuple[np.ndarray, np.ndarray]:
        weights, intercepts = _hyperplanes(self.scorer)
        return weights / (-2 * self.slope), intercepts / (-2 * self.slope)

    def decision_values(self, rows: Batch | Sparse, count: int) -> np.ndarray:
        return self.outputs(rows, count)

    @property
    def takes_sparse(self) -> bool:
        return self.scorer.takes_sparse

    @property
    def chunk_rows(self) -> int:
        return self.scorer.chunk_rows

    def is_sound(self, features: int, classes: int) -> bool:
        return self.scorer.form == LINEAR and self.scorer.is_sound(features, classes) and self.slope > 0


@dataclass(frozen=True, eq=False, repr=False)
class Pairwise(Machines):
    """A machine for each pair of classes, in the order (0, 1), (0, 2), ..., (1, 2), ..., positive for the first."""

    slopes: np.ndarray
    shifts: np.ndarray

    def _products(self, rows: Batch | Sparse) -> tuple[np.ndarray, np.ndarray]:
        """The outputs less their intercepts, in blocks; and the intercepts."""
        raise NotImplementedError

    def decide(self, rows: Any, codes: np.ndarray, probabilities: np.ndarray) -> None:
        products, intercepts = self._products(rows)
        scratch = blocks(len(self.slopes) + self._class_count), blocks(self._class_count)
        couple(products, self.slopes, self.shifts + self.slopes * intercepts, *scratch, codes, probabilities)

    def outputs(self, rows: Batch | Sparse, count: int) -> np.ndarray:
        products, intercepts = self._products(rows)
        return from_blocks(products, count) + intercepts

    def decision_values(self, rows: Batch | Sparse, count: int) -> np.ndarray:
        """A lone machine's output, from where its sigmoid crosses a half. For more classes, their log probabilities."""
        if len(self.slopes) == 1:
            return (self.outputs(rows, count) + self.shifts / self.slopes) * [1, -1]
        probabilities = np.empty((count, self._class_count))
        self.decide(rows, np.empty(count, np.int32), probabilities)
        return np.log(np.maximum(probabilities, 1e-300))

    @property
    def _class_count(self) -> int:
        return int(np.sqrt(2 * len(self.slopes))) + 1

    def is_sound(self, features: int, classes: int) -> bool:
        pairs = classes * (classes - 1) // 2
        return pairs > 0 and has_shape(self.slopes, np.float64, pairs) and has_shape(self.shifts, np.float64, pairs)


@dataclass(frozen=True, eq=False, repr=False)
class PairWeights(Pairwise, kind="pair-weights"):
    scorer: ScoreRule  # Its scores are the outputs.

    def _products(self, rows: Batch | Sparse) -> tuple[np.ndarray, np.ndarray]:
        return self.scorer.scores(rows), self.scorer.offsets

    def hyperplanes(self) -> tuple[np.ndarray, np.ndarray]:
        return _hyperplanes(self.scorer)

    @property
    def takes_sparse(self) -> bool:
        return self.scorer.takes_sparse

    @property
    def chunk_rows(self) -> int:
        return rows_for(self.scorer.operations + 100 * len(self.slopes), 32 * len(self.slopes))

    def is_sound(self, features: int, classes: int) -> bool:
        return (
            super().is_sound(features, classes)
            and self.scorer.form == LINEAR
            and self.scorer.is_sound(features, len(self.slopes))
        )


@dataclass(frozen=True, eq=False, repr=False)
class PairSupports(Pairwise, kind="pair-supports"):
    """Wide sparse data, where the weights of all pairs would be far larger than the training rows that they sum."""

    values: np.ndarray  # With `columns` and `starts`: the sparse training rows, sorted by class and transposed.
    columns: np.ndarray
    starts: np.ndarray
    class_starts: np.ndarray  # Where each class's rows start.
    coefficients: np.ndarray  # (rows, classes): a row's part in the machine of its own class against each other.
    intercepts: np.ndarray

    @property
    def _supports(self) -> Sparse:
        return Sparse(self.values, self.columns, self.starts)

    def _products(self, rows: Batch | Sparse) -> tuple[np.ndarray, np.ndarray]:
        rows = rows if isinstance(rows, Sparse) else Sparse.of_dense(rows.decoded())
        inner = rows.times_sparse(self._supports, len(self.coefficients))
        return to_blocks(self._by_pair(inner)), self.intercepts

    def _by_pair(self, inner: np.ndarray) -> np.ndarray:
        spans = [slice(*ends) for ends in zip(self.class_starts[:-1], self.class_starts[1:], strict=True)]
        parts = np.stack([inner[:, span] @ self.coefficients[span] for span in spans], axis=1)
        first, second = np.triu_indices(len(spans), 1)
        return parts[:, first, second] + parts[:, second, first]

    def hyperplanes(self) -> tuple[np.ndarray, np.ndarray]:
        return self._by_pair(self._supports.densified(len(self.coefficients))).T, self.intercepts

    @property
    def takes_sparse(self) -> bool:
        return True

    @property
    def chunk_rows(self) -> int:
        return 64

    def is_sound(self, features: int, classes: int) -> bool:
        return (
            super().is_sound(features, classes)
            and has_shape(self.intercepts, np.float64, len(self.slopes))
            and has_shape(self.class_starts, np.int64, classes + 1)
            and has_shape(self.coefficients, np.float64, self.class_starts[-1], classes)
            and self._supports.is_sound(features, len(self.coefficients))
        )


def decision_values(model: Model, X: Matrix) -> np.ndarray:
    rule = model.rule
    assert isinstance(rule, Machines)
    values = np.concatenate(model.each_chunk(X, lambda span, rows: rule.decision_values(rows, span.stop - span.start)))
    require_complete(np.where(np.isnan(values[:, 0]), MISSING, 0))
    return values


def _hyperplanes(scorer: ScoreRule) -> tuple[np.ndarray, np.ndarray]:
    return scorer.weights, scorer.offsets - scorer.weights @ scorer.means[0]
