import numpy as np
import pytest
from scipy import sparse, special, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NearestCentroid

import classwise as cw
from classwise.methods.moments import Moments
from tests.support import blobs


def reference_scores(estimator, X, y, queries):
    """The textbook scores, in plain float64."""
    X, queries = X.astype(float), queries.astype(float)
    groups = [X[y == label] for label in np.unique(y)]
    means = [group.mean(axis=0) for group in groups]
    covariances = [np.atleast_2d(np.cov(group.T)) for group in groups]
    pooled = sum((len(group) - 1) * own for group, own in zip(groups, covariances, strict=True)) / (
        len(X) - len(groups)
    )
    if estimator.name == "spectral-angle":
        return np.stack([-queries @ mean / np.linalg.norm(mean) for mean in means], axis=1)
    covariances = {
        "gaussian": covariances,
        "naive-bayes": [np.diag(np.diag(own)) for own in covariances],
        "mahalanobis": [pooled] * len(groups),
        "euclidean": [np.eye(len(pooled)) * np.diag(pooled).mean()] * len(groups),
    }[estimator.name]
    densities = [stats.multivariate_normal(mean, own) for mean, own in zip(means, covariances, strict=True)]
    return np.stack([-2 * density.logpdf(queries) for density in densities], axis=1)


FAMILY = [cw.EuclideanClassifier, cw.MahalanobisClassifier, cw.GaussianClassifier, cw.NaiveBayesClassifier]
FIVE = [*FAMILY, cw.SpectralAngleClassifier]


@pytest.mark.parametrize("kind", FIVE)
@pytest.mark.parametrize("features", [2, 3, 6, 7, 12, 33, 120])
def test_labels_equal_float64_in_every_dtype_and_layout(kind, features):
    X, y = blobs(max(1201, 45 * features), features, 4, seed=features)
    X = (X * 20 + 120).round().clip(0, 255)
    estimator = kind().fit(X, y)
    expected = reference_scores(estimator, X, y, X).argmin(axis=1)
    for dtype in ("uint8", "int16", "uint16", "float32", "float64", "int64"):
        for queries in (X.astype(dtype), np.asfortranarray(X.astype(dtype))):
            assert np.array_equal(estimator.predict(queries), expected)
    assert np.array_equal(estimator.predict(X[::-3]), expected[::-3])


@pytest.mark.parametrize("kind", FIVE)
def test_close_calls_are_settled_in_float64(kind):
    X, y = blobs(900, 6, 2)
    X = X + 10_000 * (kind is not cw.SpectralAngleClassifier)
    estimator = kind().fit(X, y)
    sides = reference_scores(estimator, X, y, X).argmin(axis=1)
    low, high = X[sides == 0][:200], X[sides == 1][:200]
    for _ in range(27):  # Bisect to within 1e-8 of the boundary, far below float32's precision.
        middle = (low + high) / 2
        first = reference_scores(estimator, X, y, middle).argmin(axis=1)[:, None] == 0
        low, high = np.where(first, middle, low), np.where(first, high, middle)
    width = high - low
    assert not estimator.predict(low - width).any()
    assert estimator.predict(high + width).all()


@pytest.mark.parametrize("kind", FAMILY)
@pytest.mark.parametrize("priors", ["equal", "sample", [0.7, 0.2, 0.1], {2: 1, 0: 7, 1: 2}])
def test_probabilities_follow_bayes_rule(kind, priors):
    X, y = blobs(900, 1 + 3 * (priors != "equal"))
    X, y = X[(y > 0) | (np.arange(900) < 400)], y[(y > 0) | (np.arange(900) < 400)]
    estimator = kind(priors=priors).fit(X, y)
    shares = np.ones(3) if priors == "equal" else np.bincount(y) if priors == "sample" else [7, 2, 1]
    expected = special.softmax(np.log(shares) - reference_scores(estimator, X, y, X) / 2, axis=1)
    assert np.allclose(estimator.predict_proba(X), expected, rtol=1e-9, atol=1e-13)


def test_agrees_with_scikit_learn():
    X, y = blobs()
    assert np.array_equal(cw.EuclideanClassifier().fit(X, y).predict(X), NearestCentroid().fit(X, y).predict(X))
    assert np.array_equal(
        cw.MahalanobisClassifier().fit(X, y).predict(X), LinearDiscriminantAnalysis().fit(X, y).predict(X)
    )


@pytest.mark.parametrize("kind", FAMILY)
def test_rejection_leaves_out_the_stated_share(kind):
    random = np.random.default_rng(1)
    y = np.arange(40_000) % 2
    X = random.standard_normal((len(y), 4)) + 30 * y[:, None]
    labels = kind(reject=0.05).fit(X, y).predict(X)
    assert np.mean(labels == -1) == pytest.approx(0.05, abs=0.004)
    assert np.array_equal(labels[labels >= 0], y[labels >= 0])
    assert kind(reject=0.01).fit(X, np.array(["a", "b"])[y]).predict([[15, 15, 15, 15]]) == ["unclassified"]


def test_rejection_threshold_is_chi_square():
    X, y = blobs(3000)
    labels, plain = (cw.GaussianClassifier(reject=share).fit(X, y).predict(X) for share in (0.1, None))
    distances = np.empty(len(X))
    for k in range(3):
        steps = X[plain == k] - X[y == k].mean(axis=0)
        distances[plain == k] = (steps @ np.linalg.inv(np.cov(X[y == k].T)) * steps).sum(axis=1)
    assert np.array_equal(labels, np.where(distances > stats.chi2.isf(0.1, 5), -1, plain))


def test_thin_hyperspectral_classes_are_shrunk_and_kept():
    X, y = blobs(1080, 150, 4, spread=7)
    with pytest.warns(cw.ClasswiseWarning, match=r"classes 0, 1, 2, 3 have at most \d+ samples.*shrunk"):
        estimator = cw.GaussianClassifier().fit(X[:80], y[:80])
    assert estimator.score(X[80:], y[80:]) > 0.97


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_moments_merge_to_the_plain_ones(full, form):
    X, y = blobs(70_000, 4, 2)
    X = np.where(X > 0, X, 0) + [0, 1e6, 0, 0]
    halves = Moments.of(cw.Samples.of(form(X), y), full, y + 2 * (np.arange(len(y)) % 7 == 0))
    merged = halves.regrouped([0, 1, 0, 1], 2)
    for k in range(2):
        covariance = np.cov(X[y == k].T)
        assert np.allclose(merged.means[k], X[y == k].mean(axis=0), rtol=1e-12)
        assert np.allclose(
            merged.scatters[k] / (merged.counts[k] - 1), covariance if full else np.diag(covariance), rtol=1e-7
        )
