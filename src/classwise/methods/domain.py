"""Where a model applies: near its training samples, in standardised features that are weighted by importance.

After Meyer and Pebesma (2021).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from classwise.core.blas import serial_blas
from classwise.core.threads import slices
from classwise.kernels.neighbors.nearest import NO_GROUPS, Nearest
from classwise.samples import Samples
from classwise.samples.splits import ALWAYS_TRAINS, assign_folds, capped_rows, shuffle_keys

_MOST_POINTS = 2000
_MOST_VALUES = 2**17
_JUDGED_ROWS = 500


@dataclass(frozen=True, eq=False)
class Domain:
    """Distances are between (features - centre) * gain, and that of 1 is the limit."""

    centre: np.ndarray
    gain: np.ndarray
    points: np.ndarray  # Of some training samples.
    usual: float  # The share of the training samples that is past the limit, when each is held out.

    @staticmethod
    def of(samples: Samples, importance: np.ndarray | None, seed: int = 0) -> Domain:
        """The limit is Q3 + 1.5 IQR, or the maximum if less, of the samples' distances from those of other folds."""
        most = max(min(_MOST_POINTS, _MOST_VALUES // samples.width) // len(samples.classes), 10)
        samples = samples.take(capped_rows(samples.known_labels, most, shuffle_keys(np.arange(len(samples)), seed)))
        X = samples.X.astype(np.float64)
        # Features that repeat each other all look unimportant, so none goes without weight.
        weights = np.zeros(samples.width) if importance is None else np.maximum(importance, 0)
        weights = weights + (weights.mean() or 1)
        centre, spread = X.mean(axis=0), X.std(axis=0)
        gain = weights / np.where(spread > 1e-9 * abs(centre), spread, np.inf)
        points, fold = (X - centre) * gain, assign_folds(samples.known_labels, samples.groups, 5, seed)
        if (fold == ALWAYS_TRAINS).all():
            fold = np.arange(len(X))
        judged = np.flatnonzero(fold != ALWAYS_TRAINS)
        judged = judged[:: len(judged) // _JUDGED_ROWS + 1]
        distances = _distances(_plain_index(points), points[judged], fold.astype(np.int64), judged)
        lower, upper = np.percentile(distances, [25, 75])
        limit = min(upper + 1.5 * (upper - lower), distances.max()) or distances.max() or 1.0
        return Domain(centre, gain / limit, (points / limit).astype(np.float32), float(np.mean(distances > limit)))

    def prepare(self) -> None:
        """For very many rows."""
        from classwise.methods.knn.duplicates import index_without_copies

        with serial_blas():
            self.__dict__["index"] = index_without_copies(self._library, np.zeros(len(self.points), np.int32), 1)

    def dissimilarity(self, X: np.ndarray) -> np.ndarray:
        """Of finite rows of features. Past 1, a row is unlike anything in training."""
        index = self.__dict__.get("index") or _plain_index(self._library)
        return _distances(index, (X - self.centre) * self.gain)

    def share_outside(self, X: np.ndarray) -> float | None:
        judged = X[np.argsort(shuffle_keys(np.arange(len(X))))[: 2 * _JUDGED_ROWS]]
        return float(np.mean(self.dissimilarity(judged) > 1)) if len(X) else None

    def is_sound(self, features: int) -> bool:
        shapes = self.centre.shape, self.gain.shape, self.points.shape[1:]
        return set(shapes) == {(features,)} and len(self.points) > 0 and 0 <= self.usual <= 1

    @property
    def _library(self) -> np.ndarray:
        return self.points.astype(np.float64)

    def __getstate__(self) -> dict[str, Any]:
        return {"centre": self.centre, "gain": self.gain, "points": self.points, "usual": self.usual}


def _plain_index(points: np.ndarray) -> Any:
    from classwise.methods.knn.index import PlainIndex

    return PlainIndex(points, chunk_rows=1024)


def _distances(index: Any, queries: np.ndarray, groups: np.ndarray = NO_GROUPS, own: Any = None) -> np.ndarray:
    """To the nearest point. Queries that are the points `own` have no neighbour in their group."""
    distances = np.empty(len(queries))
    for span in slices(len(queries), index.chunk_rows):
        nearest = Nearest.empty(span.stop - span.start, 1, groups, NO_GROUPS if own is None else groups[own[span]])
        index.search(np.ascontiguousarray(queries[span]), nearest)
        distances[span] = np.sqrt(nearest.squares[:, 0])
    return distances
