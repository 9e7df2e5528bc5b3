"""Gaussian sub-classes within each class, by expectation-maximisation from repeated splitting."""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from classwise.core.errors import OptionError
from classwise.core.options import number, option
from classwise.core.threads import run_all, stop_if_abandoned
from classwise.kernels.batch import Batch
from classwise.methods.covariance import Shrinkage, choose_shrinkage, class_covariances, shrunk
from classwise.methods.method import RESERVE_ROWS, Fit, Method, Summary
from classwise.methods.moments import Moments
from classwise.methods.options import (
    PerClass,
    class_weight_option,
    class_weights,
    prior_penalties,
    priors_option,
    reject_option,
    rejection_limit,
    shrinkage_option,
)
from classwise.methods.score_rule import ScoreRule
from classwise.methods.tuning import brier_losses
from classwise.samples import Samples, dense
from classwise.samples.labels import rows_by_class
from classwise.samples.splits import capped, tuning_splits

_MOST_COMPONENTS = 16
_FITTED_ROWS = 20_000  # Of each class.
_EM_STEPS = 25


class _Components(NamedTuple):
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray


@dataclass(eq=False, repr=False)
class Mixture(Method):
    """Maximum likelihood with several Gaussians a class, each drawn toward its class's covariance."""

    name: ClassVar[str] = "mixture"
    components: int | str = option(
        "auto",
        number(1, 256, whole=True, also=("auto",)),
        "N",
        "Sub-classes in each class; auto doubles them while held-out data gains.",
    )
    priors: PerClass = priors_option()
    reject: float | None = reject_option()
    class_weight: PerClass = class_weight_option()
    shrinkage: float | str = shrinkage_option()

    def learn(self, samples: Samples) -> Fit:
        moments = Moments.of(samples, full=True)
        penalties = prior_penalties(self.priors, samples.classes, moments.counts)
        if self.class_weight not in (None, "none"):
            if self.priors != "equal":
                raise OptionError("class weights set the priors, to each class's weighted share; give one or the other")
            penalties = -2 * np.log(moments.counts * class_weights(self.class_weight, samples.classes, moments.counts))
        counts = np.minimum(
            samples.known_labels.counts(), _MOST_COMPONENTS if self.components == "auto" else int(self.components)
        )
        if self.components == "auto":
            needed = max(10, 2 * samples.width, samples.width**2 // 25)  # Rows for a sub-class to be worth trying.
            counts = np.clip(samples.known_labels.counts() // needed, 1, counts)
        reserve, samples = capped(samples, RESERVE_ROWS), capped(samples, _FITTED_ROWS)
        if counts.max() == 1:
            covariances, notes = class_covariances(
                Summary(moments, samples.classes, lambda: reserve), penalties, False, self.shrinkage
            )
            mixtures = _single(moments, covariances)
        else:
            shrinkage, notes = self._shrinkage(Summary(moments, samples.classes, lambda: reserve), penalties), ()
            if self.components == "auto":
                counts = np.minimum(counts, _best_count(samples, counts, shrinkage, penalties))
            mixtures = _Growth(samples, shrinkage).to(counts)
        rule = replace(_rule(mixtures, penalties), limit=rejection_limit(self.reject, samples.width))
        return Fit(rule, notes, {"components": counts.tolist()} if self.components == "auto" else None)

    def _shrinkage(self, summary: Summary, penalties: np.ndarray) -> Shrinkage:
        if self.shrinkage == "auto":
            return choose_shrinkage(summary.reserve(), True, penalties, shared=False)
        class_covariances(summary, penalties, False, self.shrinkage)  # Refuses a singular class.
        return Shrinkage("pooled", float(self.shrinkage))


def _single(moments: Moments, covariances: np.ndarray) -> list[_Components]:
    return [
        _Components(np.ones(1), mean[None], own[None]) for mean, own in zip(moments.means, covariances, strict=True)
    ]


def _rule(mixtures: list[_Components], penalties: np.ndarray) -> ScoreRule:
    weights, means, covariances = map(np.concatenate, zip(*mixtures, strict=True))
    sizes = [len(mixture.weights) for mixture in mixtures]
    rule = ScoreRule.gaussian(means, covariances, np.repeat(penalties, sizes) - 2 * np.log(weights))
    return replace(rule, starts=np.cumsum([0, *sizes]))


def _best_count(samples: Samples, room: np.ndarray, shrinkage: Shrinkage, penalties: np.ndarray) -> int:
    folds = [
        (_Growth(samples.take(train), shrinkage), samples.take(held)) for train, held in tuning_splits(samples, 5, 2500)
    ]
    best, least, count = 1, np.inf, 1
    while count <= min(2 * room.max() - 1, 4 * best):
        loss = sum(
            brier_losses(_rule(growth.to(np.minimum(room, count)), penalties), held).sum() for growth, held in folds
        )
        if loss < 0.995 * least - 0.1:
            best, least = count, loss
        count *= 2
    return best


class _Growth:
    """A mixture for each class, which starts as one Gaussian and is split on demand."""

    def __init__(self, samples: Samples, shrinkage: Shrinkage) -> None:
        moments = Moments.of(samples, full=True)
        self.X, self.members = samples.X, rows_by_class(samples.codes, len(samples.classes))
        self.amount, self.target = shrinkage.amount, shrunk(moments, shrinkage._replace(amount=1))[0]
        self.covariances = shrunk(moments, shrinkage)
        self.mixtures = _single(moments, self.covariances)

    def to(self, counts: np.ndarray) -> list[_Components]:
        def grow(k: int) -> None:
            while len(self.mixtures[k].weights) < counts[k]:
                self.mixtures[k] = self._fitted(k, _split(self.mixtures[k], counts[k]))

        run_all(grow, range(len(counts)), 10 * self.X.size * self.X.shape[1] / len(counts))
        return self.mixtures

    def _fitted(self, k: int, mixture: _Components) -> _Components:
        """Each covariance is shrunk as the class's was, and counts that as a few more rows, so none can collapse."""
        X = dense(self.X[self.members[k]]).astype(np.float64)
        codes, before = np.empty(len(X), np.int32), np.zeros((len(X), len(mixture.weights)))
        for _ in range(_EM_STEPS):
            stop_if_abandoned()
            parts = np.empty_like(before)
            ScoreRule.gaussian(mixture.means, mixture.covariances, -2 * np.log(mixture.weights)).decide(
                Batch.of(X), codes, parts
            )
            if abs(parts - before).sum() < 0.02 * len(X):
                break
            moments, before = Moments.of_responsibilities(X, parts), parts
            counts = moments.counts[:, None, None] + 1e-9
            borrowed = X.shape[1] / 2 + 1 + 0.02 * counts
            own = (1 - self.amount) * moments.scatters + self.amount * counts * self.target
            means = np.where(moments.counts[:, None] > 0, moments.means, mixture.means)
            mixture = _Components(
                counts.ravel() / counts.sum(), means, (own + borrowed * self.covariances[k]) / (counts + borrowed)
            )
        return mixture


def _split(mixture: _Components, count: int) -> _Components:
    """Halve the largest components along their main axes, to reach at most `count`."""
    weights, means, covariances = (part.copy() for part in mixture)
    chosen = np.argsort(-weights, kind="stable")[: count - len(weights)]
    variances, axes = np.linalg.eigh(covariances[chosen])
    steps = axes[:, :, -1] * np.sqrt(variances[:, -1:] * 2 / np.pi)
    weights[chosen] /= 2
    means[chosen] -= steps
    covariances[chosen] -= steps[:, :, None] * steps[:, None, :]
    return _Components(
        *map(
            np.concatenate,
            zip(
                (weights, means, covariances),
                (weights[chosen], means[chosen] + 2 * steps, covariances[chosen]),
                strict=True,
            ),
        )
    )
