"""Boosted naive Bayes.

In each round, each class gets a Gaussian naive Bayes learner that tells its own rows, weighted by how far their
probability falls short, from the other rows, weighted by the probability that they wrongly give it. A Newton step on
the log loss sets how much of the learners' log odds, and of the last round's, to add. Each learner is a quadratic in
each feature, so the whole ensemble is one too, and predicts as fast as plain naive Bayes.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from classwise.core.threads import Team, run_all, slices
from classwise.kernels.log_loss import shape_along, step_along
from classwise.kernels.runtime.simd import DOUBLE_LANES
from classwise.kernels.scores import DIAGONAL
from classwise.methods.boosting import boost, rounds_option
from classwise.methods.method import Fit, Method
from classwise.methods.moments import Moments
from classwise.methods.options import PerClass, class_weight_option, row_weights, seed_option
from classwise.methods.scaling import Scaling
from classwise.methods.score_rule import ScoreRule
from classwise.samples import Matrix, Samples, is_sparse

_CHUNK_ROWS = 2048
_VARIANCE_FLOOR = 0.5  # In units of the feature's own variance. It keeps the learners weak.


@dataclass(eq=False, repr=False)
class BoostedBayes(Method):
    """Boosting of weighted naive Bayes learners on the log loss, which calibrates its probabilities."""

    name: ClassVar[str] = "boosted-bayes"
    rounds: int | str = rounds_option()
    class_weight: PerClass = class_weight_option()
    seed: int = seed_option()

    def learn(self, samples: Samples) -> Fit:
        moments = Moments.of(samples, full=False)
        centre, deviation = moments.overall()
        # A feature that is nearly always 0 has a tiny deviation, and its rare values would swamp the rest.
        reach = np.minimum(moments.peaks.max(axis=0), np.ptp(moments.means, axis=0) + 1e3 * deviation)
        spread = np.where(abs(centre) < deviation, np.maximum(deviation, reach / 4), deviation)
        scaling = Scaling(centre, np.where(deviation > 0, spread, np.inf))
        if is_sparse(samples.X):
            scaling = scaling.for_sparse_rows()
        places, weights = samples.known_labels.places_by_appearance(), row_weights(samples, self.class_weight)
        with Team() as team:
            booster = _Booster(samples.X, scaling, places[samples.codes], weights / weights.mean(), team)
            chosen = boost(booster, samples, self.rounds, self.seed)
        return Fit(_as_rule(booster.terms[places], scaling), chosen=chosen)


def _as_rule(terms: np.ndarray, scaling: Scaling) -> ScoreRule:
    """Log odds of a z^2 + b z + c as squared distances. A z^2 term common to all classes makes each positive."""
    a, b = np.split(-2 * terms[:, :-1], 2, axis=1)
    a += np.maximum(np.ptp(a, axis=0), abs(b).max(axis=0)) - a.min(axis=0)
    means = -b / np.where(a > 0, 2 * a, 1)
    spread, offsets = (
        np.where(scaling.spread < np.inf, scaling.spread, 0),
        -2 * terms[:, -1] - (a * means**2).sum(axis=1),
    )
    return ScoreRule(
        DIAGONAL, scaling.centre + means * spread, np.sqrt(a) / scaling.spread, offsets, np.arange(len(a) + 1), spread
    )


class _Chunk:
    """Some rows as (z^2, z, 1), padded to whole vectors with rows of weight 0, and the ensemble's state on them."""

    def __init__(self, Z: Matrix, codes: np.ndarray, classes: int) -> None:
        self.count, padding = len(codes), -len(codes) % DOUBLE_LANES
        if is_sparse(Z):
            from scipy import sparse

            self.powers = sparse.hstack([Z.power(2), Z, np.ones((self.count, 1))], format="csr")
            self.powers.resize(self.count + padding, self.powers.shape[1])
        else:
            self.powers = np.pad(np.column_stack([Z**2, Z, np.ones(self.count)]), ((0, padding), (0, 0)))
        self.codes = np.pad(codes.astype(np.float64), (0, padding))
        self.scores, self.probabilities = np.zeros((2, classes, len(self.codes)))
        self.directions = np.zeros((2, *self.scores.shape))
        self.weights, self.held, self.of_truth = np.zeros((3, len(self.codes)))

    def weighted_sums(self) -> np.ndarray:
        """The sums of powers over each class's own rows, then over the other rows."""
        is_own = self.codes == np.arange(len(self.probabilities))[:, None]
        return (
            np.concatenate([is_own * ((1 - self.of_truth) * self.weights), ~is_own * self.probabilities * self.weights])
            @ self.powers
        )

    def shape(self, learners: np.ndarray) -> np.ndarray:
        self.directions[0], out = learners @ self.powers.T, np.empty((3, 2))
        shape_along(self.probabilities, self.directions, self.codes, self.weights, out)
        return out

    def losses(self, lengths: np.ndarray) -> np.ndarray:
        step_along(self.scores, self.directions, lengths, self.codes, self.probabilities, self.of_truth)
        return np.array([self.weights, self.held]) @ -np.log(self.of_truth)

    def accept(self, lengths: np.ndarray) -> None:
        self.directions[1] = np.tensordot(lengths, self.directions, 1)
        self.scores += self.directions[1]


class _Booster:
    def __init__(self, X: Matrix, scaling: Scaling, codes: np.ndarray, weights: np.ndarray, team: Team) -> None:
        self.weights, self.team, self.spans = (
            weights,
            team,
            slices(len(codes), _CHUNK_ROWS * (8 if is_sparse(X) else 1)),
        )
        priors = np.log(np.bincount(codes, weights))
        self.chunks = run_all(lambda span: _Chunk(scaling.applied(X[span]), codes[span], len(priors)), self.spans)
        self.terms = np.pad(priors[:, None], ((0, 0), (2 * X.shape[1], 0)))
        self.rounds, self.best = 0, (np.inf, self.terms)

    def _summed(self, task: Any, *arguments: Any) -> Any:
        return sum(self.team.run(lambda at: task(self.chunks[at], *arguments), len(self.chunks)))

    def hold_out(self, rows: np.ndarray) -> None:
        held = np.isin(np.arange(len(self.weights)), rows)
        for chunk, span in zip(self.chunks, self.spans, strict=True):
            chunk.weights[: chunk.count], chunk.held[: chunk.count] = self.weights[span] * [~held[span], held[span]]
            chunk.scores[:], chunk.directions[:] = self.terms @ chunk.powers.T, 0
        self.last, self.loss = np.zeros_like(self.terms), self._summed(_Chunk.losses, np.zeros(2))

    def rewind(self, rounds: int) -> None:
        """To the round of least held-out loss, the only one kept."""
        self.terms = self.best[1]

    def advance(self) -> float:
        learners = _log_odds(*np.split(self._summed(_Chunk.weighted_sums), 2))
        shape = self._summed(_Chunk.shape, learners)
        lengths = np.linalg.lstsq(shape[1:], -shape[0], rcond=1e-10)[0]
        for _ in range(30):
            if (loss := self._summed(_Chunk.losses, lengths))[0] <= self.loss[0]:
                break
            lengths /= 2
        self.team.run(lambda at: self.chunks[at].accept(lengths), len(self.chunks))
        self.last = lengths[0] * learners + lengths[1] * self.last
        self.terms, self.loss = self.terms + self.last, loss
        self.best = min(self.best, (loss[1], self.terms), key=lambda pair: pair[0])
        return loss[1]


def _log_odds(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The terms of each class's learner, from weighted sums of (z^2, z, 1).

    Each side also gets one row's worth of both, so a class with little weight left gets a learner near 0.
    """
    both = own + others
    both /= np.maximum(both[:, -1:], 1e-300)
    terms = []
    for sums in (own + both, others + both):
        weight = np.maximum(sums[:, -1:], 1e-300)
        squares, means = np.split(sums[:, :-1] / weight, 2, axis=1)
        variances = np.maximum(squares - means**2, 0) + _VARIANCE_FLOOR
        constant = np.log(weight[:, 0]) - (np.log(variances) + means**2 / variances).sum(axis=1) / 2
        terms.append(np.column_stack([-0.5 / variances, means / variances, constant]))
    return terms[0] - terms[1]
