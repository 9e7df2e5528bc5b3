"""Splits a multiclass problem into binary SVMs, and calibrates them on outputs that leave each row out."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from classwise.core import limits
from classwise.core.errors import DataError
from classwise.core.threads import run_all
from classwise.kernels.sparse import Sparse
from classwise.methods.scaling import Scaling
from classwise.methods.score_rule import ScoreRule
from classwise.methods.svm.calibration import platt, softmax_slope
from classwise.methods.svm.rules import Machines, OneVersusRest, PairSupports, PairWeights
from classwise.methods.svm.solver import DIRECT_FEATURES, Solution
from classwise.samples import Matrix, Samples, is_sparse
from classwise.samples.labels import rows_by_class
from classwise.samples.splits import capped_rows, shuffle_keys

PAIRED_CLASSES = 1000


class Task(NamedTuple):
    """Class `first` against class `second`, or against the rest if that is None."""

    first: int
    second: int | None
    rows: np.ndarray
    signs: np.ndarray


type Solve = Callable[[Task], Solution]
type Scorer = Callable[[np.ndarray], ScoreRule]  # From hyperplanes on scaled features, with the intercept last.


def rows_of_pair(first: np.ndarray, second: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of two classes in their own order, and which are of the first."""
    rows = np.sort(np.concatenate([first, second]), kind="stable")
    return rows, codes[rows] == codes[first[0]]


def _pair_operations(X: Matrix, classes: int) -> float:
    """Roughly the work of one Newton step on the rows of two classes."""
    return 2 * X.size / classes * min(X.shape[1], 100)


def one_versus_rest(samples: Samples, costs: np.ndarray, sizes: np.ndarray, solve: Solve, scorer: Scorer) -> Machines:
    codes, count, everyone = samples.codes, len(sizes), np.arange(len(samples))
    limits.require_memory(24.0 * count * samples.width, f"the weights of {count:,} machines", "use fewer features")
    kept = capped_rows(samples.known_labels, max(20, 100_000 // count**2), shuffle_keys(everyone))

    planes, outputs = np.empty((count, samples.width + 1)), np.empty((2, count, len(kept)))

    def train(k: int) -> None:
        solution = solve(Task(k, None, everyone, np.where(codes == k, 1.0, -1.0)))
        planes[k], outputs[:, k] = solution.w, (solution.outputs[kept], solution.held_out[kept])

    run_all(train, range(count), _pair_operations(samples.X, 2))
    weights = costs[kept] * (np.bincount(codes, costs) / np.bincount(codes[kept], costs[kept]))[codes[kept]]
    slope = softmax_slope(outputs[0].T, outputs[1].T, codes[kept], weights, sizes)
    planes *= -2 * slope
    return OneVersusRest(scorer(planes), slope)


def one_versus_one(
    samples: Samples, costs: np.ndarray, sizes: np.ndarray, solve: Solve, scorer: Scorer, scaling: Scaling
) -> Machines:
    X, count = samples.X, len(sizes)
    if count > PAIRED_CLASSES:
        raise DataError(f"one-versus-one suits at most {PAIRED_CLASSES:,} classes, not {count:,}; use --ensemble 1vr")
    members, pairs = rows_by_class(samples.codes, count), list(combinations(range(count), 2))
    as_supports = (
        is_sparse(X)
        and not scaling.centre.any()
        and samples.width > DIRECT_FEATURES
        and len(pairs) * samples.width > 4 * (X.nnz + len(samples) * count)
    )
    if not as_supports:
        limits.require_memory(
            24.0 * len(pairs) * samples.width, f"the weights of {len(pairs):,} pairs", "use --ensemble 1vr"
        )
    planes = np.empty((len(pairs), 1 if as_supports else samples.width + 1))
    coefficients, sigmoids = np.zeros((len(samples) if as_supports else 0, count)), np.empty((2, len(pairs)))

    def train(index: int) -> None:
        first, second = pairs[index]
        rows, positive = rows_of_pair(members[first], members[second], samples.codes)
        solution = solve(Task(first, second, rows, np.where(positive, 1.0, -1.0)))
        sigmoids[:, index] = platt(solution.outputs, solution.held_out, positive, costs[rows], sizes[[first, second]])
        planes[index] = solution.w[-planes.shape[1] :]
        if as_supports:
            coefficients[rows, np.where(positive, second, first)] = solution.coefficients

    run_all(train, range(len(pairs)), _pair_operations(X, count))
    if not as_supports:
        return PairWeights(sigmoids[0], sigmoids[1], scorer(planes))
    order = np.concatenate(members)
    supports = Sparse.of(scaling.applied(X[order]).T.tocsr())  # Scaled again, to stand for scaling the rows to predict.
    return PairSupports(
        sigmoids[0], sigmoids[1], *supports, np.cumsum([0, *map(len, members)]), coefficients[order], planes[:, 0]
    )
