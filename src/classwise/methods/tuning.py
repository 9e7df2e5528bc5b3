"""Choosing a setting on held-out rows."""

from typing import Any

import numpy as np

from classwise.core.threads import run_all, slices
from classwise.kernels.batch import Batch
from classwise.kernels.sparse import Sparse
from classwise.methods.method import Method
from classwise.methods.model import Rule
from classwise.methods.options import row_weights
from classwise.samples import Samples, dense, is_sparse


def brier_losses(rule: Rule, held: Samples) -> np.ndarray:
    """Each row's squared distance between its probabilities and the truth: a smooth stand-in for the error rate."""
    misfit = np.empty((len(held), len(held.classes)))

    def decide(span: slice) -> None:
        X = held.X[span]
        rows = Sparse.of(X) if is_sparse(X) and rule.takes_sparse else Batch.of(dense(X))
        rule.decide(rows, np.empty(X.shape[0], np.int32), misfit[span])

    run_all(decide, slices(len(held), max(rule.chunk_rows, 512)))
    misfit[np.arange(len(held)), held.codes] -= 1
    return (misfit**2).sum(axis=1)


def held_out_loss(method: Method, folds: list[tuple[Samples, Samples]], class_weight: Any) -> float:
    """The weighted Brier score over pairs of training and held-out samples."""
    return sum(brier_losses(method.learn(train).rule, held) @ row_weights(held, class_weight) for train, held in folds)
