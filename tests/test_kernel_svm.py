"""The kernel SVM, against LIBSVM as scikit-learn carries it."""

import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import classwise as cw
from classwise.kernels.batch import Batch
from tests.support import blobs

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize(("rows", "classes"), [(600, 4), (5000, 2)])  # One working set, and many.
@pytest.mark.parametrize("is_weighted", [False, True])
def test_decision_values_equal_libsvms(rows, classes, is_weighted):
    X, y = blobs(rows + 300, 5, classes, spread=3)
    X, y, queries = X[:rows], y[:rows], X[rows:]
    weights = np.random.default_rng(0).uniform(0.2, 2, rows) if is_weighted else None
    X, queries = map(StandardScaler().fit(X).transform, (X, queries))
    ours = cw.KernelSVMClassifier(scale="none").fit(X, y, weights).model_.rule.outputs(Batch.of(queries), 300)
    peer = SVC(C=10, gamma=0.2, decision_function_shape="ovo", tol=1e-5).fit(X, y, weights)
    theirs = peer.decision_function(queries).reshape(300, -1) * (-1 if classes == 2 else 1)
    assert abs(ours - theirs).max() < 0.02


def test_probabilities_are_calibrated_on_rows_that_were_not_seen():
    random = np.random.default_rng(0)
    X = random.standard_normal((6000, 10))
    y = random.random(6000) < 1 / (1 + np.exp(-2 * X[:, 0]))
    probabilities = cw.KernelSVMClassifier().fit(X[:1000], y[:1000]).predict_proba(X[1000:])
    assert probabilities.max(axis=1).mean() == pytest.approx(
        np.mean(probabilities.argmax(axis=1) == y[1000:]), abs=0.04
    )


def test_the_search_finds_a_narrow_kernel_for_a_chequerboard():
    X = np.random.default_rng(0).uniform(0, 6, (3000, 2))
    y = X.astype(int).sum(axis=1) % 2
    searched = cw.KernelSVMClassifier(cost="auto", gamma="auto").fit(X[:1500], y[:1500])
    assert searched.model_.chosen["gamma"] > 1
    assert searched.score(X[1500:], y[1500:]) > 0.9 > cw.KernelSVMClassifier().fit(X[:1500], y[:1500]).score(X, y)


def test_too_many_rows_are_refused_at_once():
    with pytest.raises(cw.DataError, match="--max-per-class"):
        cw.KernelSVMClassifier().fit(*blobs(100_001, 2))


def test_points_too_far_apart_for_float32_are_refused():
    X, y = blobs()
    X[::2] += 1000
    with pytest.raises(cw.DataError, match="--scale standard"):
        cw.KernelSVMClassifier(scale="none").fit(X, y)
