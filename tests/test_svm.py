from itertools import combinations

import numpy as np
import pytest
from scipy import optimize, sparse, special
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

import classwise as cw
from classwise.methods.svm import solver
from classwise.methods.svm.calibration import platt
from tests.support import blobs


def wide_sparse(rows, classes, features=3000, seed=0):
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    X = sparse.random(rows, features, 0.01, "csr", random_state=random) + sparse.csr_matrix(
        (random.random(rows), (np.arange(rows), y)), (rows, features)
    )
    return X / 3, y


def independent_plane(X, signs, weights, loss, penalty=0.5):
    if loss == "least-squares":
        ones = (
            sparse.hstack([X, np.ones((X.shape[0], 1))]).toarray()
            if sparse.issparse(X)
            else np.column_stack([X, np.ones(len(X))])
        )
        return Ridge(penalty, fit_intercept=False).fit(ones, signs, weights).coef_
    machine = LinearSVC(C=1 / (2 * penalty), dual=False, tol=1e-13, max_iter=10_000).fit(X, signs, weights)
    return np.append(machine.coef_, machine.intercept_)


SHAPES = {
    "many rows": (lambda: blobs(900, 6), 1e-5),
    "rows and features": (lambda: blobs(1500, 90), 1e-5),
    "many features": (lambda: blobs(60, 200), 1e-5),
    "sparse": (lambda: wide_sparse(150, 3), 1e-5),
    "many of both": (lambda: wide_sparse(1200, 3), 2e-2),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("ensemble", ["1v1", "1vr"])
@pytest.mark.parametrize("loss", ["least-squares", "squared-hinge"])
def test_weights_agree_with_an_independent_solver(shape, ensemble, loss):
    make, tolerance = SHAPES[shape]
    X, y = make()
    own = np.random.default_rng(0).uniform(0.5, 2, len(y))
    estimator = cw.SVMClassifier(loss=loss, ensemble=ensemble, scale="none", class_weight={0: 2}).fit(
        X, y, sample_weight=own
    )
    problems = (
        [(a, np.isin(y, (a, b))) for a, b in combinations(range(3), 2)]
        if ensemble == "1v1"
        else [(k, y >= 0) for k in range(3)]
    )
    for (positive, rows), *plane in zip(problems, estimator.coef_, estimator.intercept_, strict=True):
        expected = independent_plane(X[rows], np.where(y[rows] == positive, 1, -1), (own * (1 + (y == 0)))[rows], loss)
        assert np.linalg.norm(np.append(*plane) - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("loss", ["least-squares", "squared-hinge"])
@pytest.mark.parametrize("scale", ["max-abs", "standard"])
def test_scaling_is_kept_in_the_model(loss, scale):
    X, y = blobs()
    X = X * [1, 10, 100, 1e4, 1e-3] + 7
    scaled = X / abs(X).max(axis=0) if scale == "max-abs" else (X - X.mean(axis=0)) / X.std(axis=0)
    expected = cw.SVMClassifier(loss=loss, scale="none").fit(scaled, y).predict_proba(scaled)
    assert np.allclose(cw.SVMClassifier(loss=loss, scale=scale).fit(X, y).predict_proba(X), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("make", "kind"), [(lambda: blobs(700, 8, 7), "pair-weights"), (lambda: wide_sparse(200, 20), "pair-supports")]
)
def test_coupling_equals_a_direct_solve(make, kind):
    X, y = make()
    estimator, classes = cw.SVMClassifier().fit(X, y), y.max() + 1
    rule = estimator.model_.rule
    assert rule.kind == kind
    pairwise = special.expit((X @ estimator.coef_.T + estimator.intercept_) * rule.slopes + rule.shifts).clip(
        1e-7, 1 - 1e-7
    )
    for upper, probabilities in zip(pairwise, estimator.predict_proba(X), strict=True):
        r = np.zeros((classes, classes))
        r[np.triu_indices(classes, 1)] = upper
        r += np.tril(1 - r.T, -1)
        system = np.pad(np.diag((r**2).sum(axis=0)) - r * r.T, (0, 1), constant_values=1)
        system[-1, -1] = 0
        assert np.allclose(probabilities, np.linalg.solve(system, np.eye(classes + 1)[-1])[:-1], atol=1e-11)


def test_sigmoid_minimises_platts_cross_entropy():
    random = np.random.default_rng(0)
    positive = random.random(301) < 0.3
    outputs, sizes = random.normal(2 * positive - 1, 1), np.array([positive.sum(), (~positive).sum()])
    targets = np.where(positive, (sizes[0] + 1) / (sizes[0] + 2), 1 / (sizes[1] + 2))
    best = optimize.minimize(
        lambda p: np.sum(np.logaddexp(0, p[0] * outputs + p[1]) - targets * (p[0] * outputs + p[1])), [1, 0]
    )
    assert np.allclose(platt(outputs, outputs, positive, np.ones(301), sizes), best.x, atol=1e-5)


@pytest.mark.parametrize("ensemble", ["1v1", "1vr"])
@pytest.mark.parametrize("loss", ["least-squares", "squared-hinge"])
@pytest.mark.parametrize("size", [1, 2, 9, 100])
def test_tiny_and_separated_classes_get_sound_probabilities(ensemble, loss, size):
    y = np.repeat([0, 1], size)
    X = (2 * y[:, None] - 1) + np.random.default_rng(0).normal(0, 0.01, (2 * size, 2))
    of_truth = cw.SVMClassifier(loss=loss, ensemble=ensemble).fit(X, y).predict_proba(X)[np.arange(2 * size), y]
    assert np.allclose(of_truth, (size + 1) / (size + 2), atol=0.02)


def test_auto_regularization_suits_the_data():
    X, y = blobs(3000, 4)
    X = X / 300
    chosen = cw.SVMClassifier(scale="none", regularization="auto").fit(X, y)
    assert chosen.model_.chosen["regularization"] < 0.1
    assert chosen.score(X, y) >= cw.SVMClassifier(scale="none").fit(X, y).score(X, y)


def test_says_if_it_did_not_converge(monkeypatch):
    monkeypatch.setattr(solver, "NEWTON_STEPS", 1)
    with pytest.warns(cw.ClasswiseWarning, match="did not converge"):
        cw.SVMClassifier().fit(*blobs())


def test_loosely_solved_steps_do_not_stall_on_word_counts():
    random, y = np.random.default_rng(0), np.arange(8000) % 6
    topical = random.random((8000, 60)) < 0.3
    columns = (random.zipf(1.2, topical.shape) + topical * 997 * (y[:, None] + 1)) % 20_000
    X = sparse.csr_matrix((np.ones(columns.size), (np.repeat(np.arange(8000), 60), columns.ravel())))
    assert cw.SVMClassifier().fit(X[:4000], y[:4000]).model_.notes == ()
