"""The rule of every method that picks the lowest of a few linear or quadratic scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from classwise.core.threads import run_all, slices
from classwise.kernels import triangular
from classwise.kernels.batch import UNSURE, Batch
from classwise.kernels.posterior import NO_PROBABILITIES, score_blocks, softmax, to_blocks
from classwise.kernels.runtime.simd import blocks
from classwise.kernels.scores import (
    COSINE,
    DIAGONAL,
    FULL,
    LINEAR,
    Scorer,
    Slack,
    biases_of,
    pack_triangles,
    score_rows,
    screen_rows,
)
from classwise.kernels.sparse import Sparse
from classwise.methods.model import Rule, has_shape, rows_for

# Twice float32's unit roundoff, which covers the second-order terms that the bounds below leave out.
_ROUNDING = 2.0**-23
_GREATEST_TERM = 1e6
_GREATEST_WEIGHT = 1e18  # Below it, no linear score overflows float32 unless the squared norm does.


@dataclass(frozen=True, eq=False, repr=False)
class ScoreRule(Rule, kind="scores"):
    """P(class) is proportional to the sum of exp(-score / 2) over its scores; `kernels.scores` gives the forms."""

    form: int
    means: np.ndarray  # (scores, features) for quadratic forms. Linear forms have one row, taken from the features.
    weights: np.ndarray
    offsets: np.ndarray
    starts: np.ndarray  # Class k has the scores starts[k] to starts[k + 1].
    spread: np.ndarray  # Each feature's typical deviation, which brings any units into float32's range.
    limit: float = np.inf  # A row is rejected if its squared distance from its class passes this.

    @staticmethod
    def linear(centre: np.ndarray, weights: np.ndarray, offsets: np.ndarray, spread: np.ndarray) -> ScoreRule:
        return ScoreRule(
            LINEAR, centre[None], np.ascontiguousarray(weights), offsets, np.arange(len(offsets) + 1), spread
        )

    @staticmethod
    def gaussian(means: np.ndarray, covariances: np.ndarray, penalties: np.ndarray, limit: float = np.inf) -> ScoreRule:
        """ln det A + (x - m)' inv(A) (x - m) + penalty, for full or diagonal covariances A: one, or one a class."""
        if covariances.ndim == 2:
            form, weights, log_determinants = DIAGONAL, covariances**-0.5, np.log(covariances).sum(axis=1)
        else:
            together = max(1, 2**14 // covariances[0].size)
            parts = run_all(
                lambda span: _whiteners(covariances[span]),
                slices(len(covariances), together),
                together * means.shape[1] ** 3,
            )
            form, (weights, log_determinants) = FULL, map(np.concatenate, zip(*parts, strict=True))
        variances = covariances if form == DIAGONAL else np.einsum("kii->ki", covariances)
        spread = np.sqrt(variances.mean(axis=0) + means.var(axis=0))
        if len(weights) < len(means):
            weights = np.repeat(weights, len(means), axis=0)
        return ScoreRule(form, means, weights, log_determinants + penalties, np.arange(len(means) + 1), spread, limit)

    @staticmethod
    def of_inverses(means: np.ndarray, inverses: np.ndarray, offsets: np.ndarray) -> ScoreRule:
        """offset + (x - m)' B (x - m), for symmetric positive definite B."""
        triangles = np.linalg.cholesky(inverses[:, ::-1, ::-1])[:, ::-1, ::-1].transpose(0, 2, 1)
        spread = np.sqrt((1 / np.einsum("kii->ki", inverses)).mean(axis=0) + means.var(axis=0))
        return ScoreRule(FULL, means, pack_triangles(triangles), offsets, np.arange(len(means) + 1), spread)

    def decide(self, rows: Batch | Sparse, codes: np.ndarray, probabilities: np.ndarray) -> None:
        if isinstance(rows, Sparse) or len(probabilities) or len(codes) < 64 or len(self.offsets) >= len(self.starts):
            return self._settle(rows, codes, probabilities)
        scratch = blocks(len(self.spread), np.float32), blocks(len(self.offsets), np.float32)
        centre, gain, scorer, slack = self._screen
        if screen_rows(rows.framed(centre, gain, single=True), scorer, slack, self.limit, *scratch, codes) == UNSURE:
            unsure = np.flatnonzero(codes == UNSURE)
            settled = np.empty(len(unsure), np.int32)
            self._settle(rows.rows(unsure), settled, NO_PROBABILITIES)
            codes[unsure] = settled
        return None

    def scores(self, rows: Batch | Sparse) -> np.ndarray:
        """Float64 scores less their offsets, in blocks."""
        if isinstance(rows, Sparse):
            return to_blocks(self._sparse_scores(rows))
        features = len(self.spread)
        out = score_blocks(rows.shape[0], len(self.offsets))
        frame = rows.framed(self.means[0] if self.form == LINEAR else np.zeros(features))
        score_rows(
            frame,
            Scorer(self.form, self.means, self.weights, self.offsets, np.empty((len(self.offsets), 0))),
            blocks(features),
            blocks(features if self.form == FULL else 0),
            out,
        )
        return out

    def _settle(self, rows: Batch | Sparse, codes: np.ndarray, probabilities: np.ndarray) -> None:
        odds = blocks(len(self.starts))
        softmax(self.scores(rows), self.offsets, self.starts, self.limit, odds, codes, probabilities)

    def _sparse_scores(self, rows: Sparse) -> np.ndarray:
        on_squares, on_values, constant = self._expansion
        squared = rows._replace(values=rows.values**2)
        scores = rows.times(on_values) + constant
        if self.form == COSINE:
            return scores / np.sqrt(np.maximum(squared.times(on_squares), 1e-300))
        return scores + squared.times(on_squares) if self.form == DIAGONAL else scores

    @cached_property
    def _expansion(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scores as x^2 @ a + x @ b + c, in which zeros cost nothing."""
        if self.form != DIAGONAL:
            return np.ones((len(self.spread), 1)), np.ascontiguousarray(self.weights.T), -self.weights @ self.means[0]
        precisions = self.weights**2
        on_values = -2 * precisions * self.means
        return (
            np.ascontiguousarray(precisions.T),
            np.ascontiguousarray(on_values.T),
            (on_values * self.means).sum(1) / -2,
        )

    @cached_property
    def _screen(self) -> tuple[np.ndarray, np.ndarray, Scorer, Slack]:
        """The centre and gain that give features unit spread, the float32 scorer on those, and a bound on its error."""
        features = len(self.spread)
        spread = np.where(self.spread > 0, self.spread, self.spread.max() or 1)
        centre = self.means.mean(axis=0)
        means, offsets = (self.means - centre) / spread, self.offsets - self.offsets.min()
        form, weights = self.form, self.weights
        if self.form != COSINE:
            weights = weights * (pack_triangles(np.tile(spread, (1, features, 1))) if self.form == FULL else spread)
        if form == DIAGONAL and not self.rejects and (weights == weights[0]).all():  # The squares of x cancel.
            form, offsets, weights = LINEAR, offsets + ((weights * means) ** 2).sum(axis=1), -2 * weights**2 * means
        summing = (features + 8) * _ROUNDING
        size = np.linalg.norm(weights, axis=1)
        if self.form == COSINE:
            slack = Slack(_ROUNDING, 0.0, 2 * summing * size.max())
        elif form == LINEAR:
            # The error is at most summing |w| |x|, and |x| <= (|x|^2 / r + r) / 2 for any r.
            error, r = summing * size.max(), np.sqrt(features)
            slack = Slack(_ROUNDING, error / (2 * r), error * r / 2 + _ROUNDING * offsets.max())
        else:
            # z = W x - W m is off by at most e = gain (|x| + |m|).
            # So |z|^2 is off by 2 |z| e + e^2 <= t |z|^2 + (1 + 1/t) e^2.
            gain = summing * size if self.form == FULL else 4 * _ROUNDING * abs(weights).max(axis=1)
            reach = (gain * np.linalg.norm(means, axis=1)).max()
            t = np.clip(gain.max() + reach / np.sqrt(features), _ROUNDING, 0.25)
            slack = Slack(t + summing, 2 * (1 + 1 / t) * gain.max() ** 2, 2 * (1 + 1 / t) * reach**2)
        if not size.max() < _GREATEST_WEIGHT:
            slack = slack._replace(constant=np.inf)
        with np.errstate(over="ignore"):  # What overflows makes every row unsure, which is still right.
            biases = biases_of(weights, means) if form == FULL else np.empty((len(offsets), 0))
            single = [array.astype(np.float32) for array in (means, weights, offsets, biases)]
        return centre, 1 / spread, Scorer(form, *single), slack._replace(constant=slack.constant + 1e-30)

    @cached_property
    def takes_sparse(self) -> bool:
        """Sparse rows are scored without centring, so large terms would cancel where a feature lies far from 0."""
        if self.form == FULL:
            return False
        terms = abs(self.weights * self.means)
        return bool((terms**2 if self.form == DIAGONAL else terms).max() < _GREATEST_TERM)

    @property
    def operations(self) -> int:
        """For each row. Very wide rows are nearly always sparse."""
        return self.weights.size if self.form == FULL else min(self.weights.size, 2048 * len(self.offsets))

    @cached_property
    def chunk_rows(self) -> int:
        return rows_for(self.operations, 8 * len(self.offsets))

    @property
    def rejects(self) -> bool:
        return self.limit < np.inf

    def is_sound(self, features: int, classes: int) -> bool:
        count = len(self.offsets)
        pairs = (features + 1) // 2
        width = 2 * pairs * (pairs + 1) - 2 * (features % 2) if self.form == FULL else features
        return (
            self.form in (FULL, DIAGONAL, LINEAR, COSINE)
            and has_shape(self.means, np.float64, count if self.form in (FULL, DIAGONAL) else 1, features)
            and has_shape(self.weights, np.float64, count, width)
            and has_shape(self.offsets, np.float64, count)
            and has_shape(self.spread, np.float64, features)
            and has_shape(self.starts, np.int64, classes + 1)
            and (self.starts[0], self.starts[-1]) == (0, count)
            and bool((self.starts[1:] > self.starts[:-1]).all())
        )


def _whiteners(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The packed inverse Cholesky factors, and the log determinants."""
    factors = np.linalg.cholesky(covariances)
    inverses = np.stack([triangular.inverse(factor) for factor in factors])
    return pack_triangles(inverses), 2 * np.log(np.einsum("kii->ki", factors)).sum(axis=1)
