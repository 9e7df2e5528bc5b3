"""The features of a training set, ranked once for every tree."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np

from classwise.core.threads import run_all, slices
from classwise.kernels.trees.nodes import Ranks
from classwise.kernels.trees.ranking import fill_keys, rank_features
from classwise.methods.method import Fit, Method
from classwise.methods.model import Model
from classwise.samples import Matrix, Samples, dense, is_sparse

_PART_VALUES = 2**17
_DENSE_SHARE = 0.05  # Rows with more of their values stored than this are ranked as dense ones.


class Ranking(NamedTuple):
    """The ranks are those of float32((feature - centre) * gain), and so are their edges."""

    ranks: Ranks
    centre: np.ndarray
    gain: np.ndarray

    def columns(self, features: np.ndarray, rows: int) -> np.ndarray:
        """The ranks of some features, a row for each."""
        values, starts, stored_rows = self.ranks[:3]
        if not len(stored_rows):
            return values.reshape(-1, rows)[features]
        columns = np.empty((len(features), rows + 1), np.int16)
        for column, j in zip(columns, features, strict=True):
            column[:] = values[starts[j + 1] - 1]
            column[stored_rows[starts[j] : starts[j + 1]]] = values[starts[j] : starts[j + 1]]
        return columns[:, :rows]

    def of_rows(self, rows: np.ndarray) -> Ranking:
        """Of dense samples."""
        values = self.ranks.values.reshape(len(self.centre), -1).take(rows, axis=1)
        starts = np.arange(len(values) + 1) * len(rows)
        return self._replace(ranks=self.ranks._replace(values=values.ravel(), starts=starts))


@dataclass(eq=False, repr=False)
class RankedMethod(Method):
    """A method that sees only the ranks of the features, which the folds of a validation can share."""

    most_ranks: ClassVar[int]

    def from_ranks(self, ranking: Ranking, samples: Samples) -> Fit:
        raise NotImplementedError

    def check_size(self, samples: Samples) -> None:
        """Refuse too many samples or features, before they are ranked."""

    def learn(self, samples: Samples) -> Fit:
        self.check_size(samples)
        return self.from_ranks(ranked(samples, self.most_ranks), samples)

    def trainer(self, samples: Samples) -> Callable[[np.ndarray], Model]:
        if is_sparse(samples.X) or samples.weights is not None:
            return super().trainer(samples)
        self.check_size(samples)
        method, ranking = self.parsed(), ranked(samples, self.most_ranks)

        def train(rows: np.ndarray) -> Model:
            part = replace(samples.take(rows), labels=samples.known_labels.take(rows).compacted())
            return method.model(method.from_ranks(ranking.of_rows(rows), part), part, part.known_labels.counts())

        return train


def ranked(samples: Samples, most: int) -> Ranking:
    """In at most so many ranks a feature."""
    X, weights = samples.X, _emphasis(samples)
    if is_sparse(X) and X.nnz > _DENSE_SHARE * len(samples) * samples.width:
        X = dense(X)
    centre, gain = _units(X)
    if is_sparse(X):
        stored, starts, rows = _by_feature(X)
        weights = np.append(weights, 0)
    else:
        starts, rows = np.arange(samples.width + 1) * len(samples), np.empty(0, np.uint32)
    ranks = np.empty(starts[-1], np.int16)

    def part(span: slice) -> tuple[np.ndarray, np.ndarray]:
        entries = slice(starts[span.start], starts[span.stop])
        own_starts = starts[span.start : span.stop + 1] - entries.start
        if is_sparse(X):
            sizes = np.diff(own_starts)
            values = (stored[entries] - centre[span].repeat(sizes)) * gain[span].repeat(sizes)
            return _rank(values.astype(np.float32), own_starts, weights[rows[entries]], most, ranks[entries])
        values = X[:, span].T
        if centre[span].any() or (gain[span] != 1).any():
            values = (values - centre[span, None]) * gain[span, None]
        return _rank(values.astype(np.float32, "C").ravel(), own_starts, weights, most, ranks[entries])

    parts = run_all(part, slices(samples.width, _PART_VALUES * samples.width // starts[-1] + 1))
    edges, sizes = map(np.concatenate, zip(*parts, strict=True))
    return Ranking(Ranks(ranks, starts, rows, edges, np.append(0, sizes.cumsum())), centre, gain)


def _rank(
    values: np.ndarray, starts: np.ndarray, weights: np.ndarray, most: int, ranks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fill `ranks`, and return the features' edges and how many each has."""
    keys = np.empty(len(values), np.uint64)
    fill_keys(values, starts, keys)
    for start, stop in pairwise(starts.tolist()):
        keys[start:stop].sort()
    edges, offsets = np.empty(len(values), np.float32), np.zeros(len(starts), np.int64)
    rank_features(values, starts, keys, weights, most, np.empty((3, np.diff(starts).max())), ranks, edges, offsets)
    return edges[: offsets[-1]].copy(), np.diff(offsets)


def _emphasis(samples: Samples) -> np.ndarray:
    """A quarter of the weight goes to the classes equally, so that quantiles cannot bury a rare one in a long tail."""
    counts = samples.known_labels.counts()
    return (3 + len(samples) / len(counts) / counts)[samples.codes]


def _units(X: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """A centre for features far from zero and a gain for vast or tiny ones, which float32 would otherwise blur."""
    extremes = [X.min(axis=0), X.max(axis=0)]
    low, high = (np.ravel(own.toarray() if is_sparse(X) else own).astype(np.float64) for own in extremes)
    centre = np.where(high - low < np.minimum(abs(low), abs(high)) / 256, low, 0)
    exponent = np.frexp(np.maximum(abs(low - centre), abs(high - centre)))[1]
    is_extreme = (exponent < -60) | (exponent > 120)
    return centre, np.ldexp(1.0, np.where(is_extreme, np.minimum(100 - exponent, 1000), 0))


def _by_feature(X: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each feature's stored values and their rows, and then a zero in the row past the last."""
    columns = X.tocsc()
    ends = columns.indptr[1:]
    values = np.insert(columns.data.astype(np.float64), ends, 0)
    rows = np.insert(columns.indices.astype(np.uint32), ends, X.shape[0])
    return values, columns.indptr + np.arange(X.shape[1] + 1, dtype=np.int64), rows
