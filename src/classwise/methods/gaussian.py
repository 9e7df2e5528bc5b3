"""The Gaussian family: each class is a normal distribution, and the methods differ in the covariances they allow."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from classwise.methods.covariance import class_covariances, pooled_variances
from classwise.methods.method import Fit, MomentMethod, Summary
from classwise.methods.options import (
    PerClass,
    prior_penalties,
    priors_option,
    reject_option,
    rejection_limit,
    shrinkage_option,
)
from classwise.methods.score_rule import ScoreRule


@dataclass(eq=False, repr=False)
class _Family(MomentMethod):
    priors: PerClass = priors_option()
    reject: float | None = reject_option()

    def from_summary(self, summary: Summary) -> Fit:
        means = summary.moments.means
        penalties = prior_penalties(self.priors, summary.classes, summary.moments.counts)
        covariances, notes = self._covariances(summary, penalties)
        if covariances.ndim == 3 and len(covariances) == 1 and self.reject is None:
            return Fit(_linear_rule(means, covariances[0], penalties), notes)
        return Fit(
            ScoreRule.gaussian(means, covariances, penalties, rejection_limit(self.reject, means.shape[1])), notes
        )

    def _covariances(self, summary: Summary, penalties: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
        raise NotImplementedError


@dataclass(eq=False, repr=False)
class _Shrinking(_Family):
    shares_covariance: ClassVar[bool] = False
    shrinkage: float | str = shrinkage_option()

    def _covariances(self, summary: Summary, penalties: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
        return class_covariances(summary, penalties, self.shares_covariance, self.shrinkage)


@dataclass(eq=False, repr=False)
class Gaussian(_Shrinking):
    """Maximum likelihood: the class that minimises ln det A + (x - m)' inv(A) (x - m) - 2 ln P."""

    name: ClassVar[str] = "gaussian"
    needs_covariances: ClassVar[bool] = True


@dataclass(eq=False, repr=False)
class NaiveBayes(_Shrinking):
    """Maximum likelihood with features that are independent within each class."""

    name: ClassVar[str] = "naive-bayes"


@dataclass(eq=False, repr=False)
class Mahalanobis(_Shrinking):
    """The nearest class mean under one covariance pooled over the classes."""

    name: ClassVar[str] = "mahalanobis"
    needs_covariances: ClassVar[bool] = True
    shares_covariance: ClassVar[bool] = True


@dataclass(eq=False, repr=False)
class Euclidean(_Family):
    """The nearest class mean. Probabilities treat the classes as spheres of the pooled variance."""

    name: ClassVar[str] = "euclidean"

    def _covariances(self, summary: Summary, penalties: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
        moments = summary.moments
        variance = moments.squares.mean(axis=1).sum() / max(moments.counts.sum() - len(moments.counts), 1)
        return np.full((1, moments.means.shape[1]), variance or pooled_variances(moments).mean()), ()


def _linear_rule(means: np.ndarray, covariance: np.ndarray, penalties: np.ndarray) -> ScoreRule:
    """With one covariance the quadratic term is common to all classes, and drops out."""
    centre = means.mean(axis=0)
    deviations = np.sqrt(np.diag(covariance))
    directions = np.linalg.solve(covariance / np.outer(deviations, deviations), ((means - centre) / deviations).T).T
    directions /= deviations
    offsets = (directions * (means - centre)).sum(axis=1) + penalties
    return ScoreRule.linear(centre, -2 * directions, offsets, np.hypot(deviations, means.std(axis=0)))
