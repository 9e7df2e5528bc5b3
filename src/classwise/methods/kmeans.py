"""k-means (Lloyd 1982) from the starts of k-means++ (Arthur and Vassilvitskii 2007), by the Euclidean classifier."""

import numpy as np

from classwise.core.errors import DataError
from classwise.methods.gaussian import Euclidean
from classwise.methods.model import Model
from classwise.samples import Samples

_STARTS, _START_ROWS = 4, 5000
_MOST_ROUNDS = 100
_SETTLED = 1e-3  # The share of the rows that may still move.


def k_means(X: np.ndarray, count: int, seed: int) -> Model:
    """Its classes are numbered from 1, the darkest first. The best of a few starts on some rows goes on to all."""
    random = np.random.default_rng(seed)
    some = X[random.permutation(len(X))[: max(_START_ROWS, 50 * count)]]
    tries = [_settled(some, _starts(some, count, random)) for _ in range(_STARTS)]
    centres = _settled(X, min(tries, key=lambda own: own[1])[0])[0]
    return _nearest(centres[np.argsort(centres.sum(axis=1))])


def _starts(X: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    centres, squares = [X[0]], ((X - X[0]) ** 2).sum(axis=1)
    while len(centres) < count:
        if not squares.any():
            raise DataError(f"the image has too few different pixels for {count} clusters; ask for fewer")
        centres.append(X[random.choice(len(X), p=squares / squares.sum())])
        squares = np.minimum(squares, ((X - centres[-1]) ** 2).sum(axis=1))
    return np.array(centres)


def _settled(X: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, float]:
    """The centres, and the rows' squared distances from them. One that loses all its rows stays where it is."""
    codes, columns = np.full(len(X), -1), np.ascontiguousarray(X.T)
    for _ in range(_MOST_ROUNDS):
        codes, before = _nearest(centres).classify(X).codes, codes
        sizes = np.bincount(codes, minlength=len(centres))[:, None]
        sums = np.column_stack([np.bincount(codes, column, len(centres)) for column in columns])
        centres = np.where(sizes > 0, sums / np.maximum(sizes, 1), centres)
        if np.mean(codes != before) < _SETTLED:
            break
    return centres, float(((X - centres[codes]) ** 2).sum())


def _nearest(centres: np.ndarray) -> Model:
    method, samples = Euclidean().parsed(), Samples.of(centres, np.arange(1, len(centres) + 1))
    return method.model(method.learn(samples), samples, np.ones(len(centres), np.int64))
