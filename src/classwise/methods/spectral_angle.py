"""The spectral angle mapper, which ignores brightness."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from classwise.kernels.scores import COSINE
from classwise.methods.method import Fit, MomentMethod, Summary
from classwise.methods.options import PerClass, prior_penalties, priors_option
from classwise.methods.score_rule import ScoreRule
from classwise.samples import is_sparse


@dataclass(eq=False, repr=False)
class SpectralAngle(MomentMethod):
    """The class whose mean makes the smallest angle with the sample.

    Probabilities are those of von Mises-Fisher distributions with one concentration, fitted to the training angles.
    """

    name: ClassVar[str] = "spectral-angle"
    priors: PerClass = priors_option()

    def from_summary(self, summary: Summary) -> Fit:
        means = summary.moments.means
        lengths = np.linalg.norm(means, axis=1, keepdims=True)
        directions = means / np.where(lengths > 0, lengths, 1)
        reserve = summary.reserve()
        X = reserve.X.astype(np.float64, copy=False)
        norms = np.sqrt(np.asarray(X.power(2).sum(axis=1)).ravel() if is_sparse(X) else np.einsum("ij,ij->i", X, X))
        cosines = (X @ directions.T)[np.arange(len(reserve)), reserve.codes] / np.where(norms > 0, norms, 1)
        concentration = max(reserve.width - 1, 1) / (2 * max(1 - cosines.mean(), 1e-9))
        penalties = prior_penalties(self.priors, summary.classes, summary.moments.counts)
        origin, spread = np.zeros((1, reserve.width)), np.full(reserve.width, lengths.max())
        return Fit(
            ScoreRule(COSINE, origin, -2 * concentration * directions, penalties, np.arange(len(means) + 1), spread)
        )
