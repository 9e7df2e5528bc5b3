import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special, stats
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

import classwise as cw
from classwise.inputs.models import as_model
from classwise.methods.registry import METHODS
from tests.support import blobs, run, run_json


def plain_stumps(X, y, rounds, rate=0.5):
    """Newton boosting by exhaustive search."""
    classes = y.max() + 1
    scores = np.tile(np.log(np.bincount(y)), (len(y), 1))
    sides = np.array([X[:, j] <= value for j in range(X.shape[1]) for value in np.unique(X[:, j])[:-1]])
    for _ in range(rounds):
        p = special.softmax(scores, axis=1)
        for k in range(classes):
            g, h = p[:, k] - (y == k), p[:, k] * (1 - p[:, k])
            left = sides[np.argmax(sum((side @ g) ** 2 / (side @ h + 1) for side in (sides, ~sides)))]
            for side in (left, ~left):
                scores[side, k] += rate * (classes - 1) / classes * np.clip(-g[side].sum() / (h[side].sum() + 1), -2, 2)
    return special.softmax(scores, axis=1)


@pytest.mark.parametrize(("rows", "classes"), [(500, 3), (9000, 11)])
def test_stumps_equal_plain_newton_boosting(rows, classes):
    X, y = blobs(rows, 4, classes)
    X = (X * 3).round()
    assert np.allclose(cw.BoostedStumpsClassifier(8).fit(X, y).predict_proba(X), plain_stumps(X, y, 8), atol=1e-4)


def test_stumps_stay_stable_with_very_rare_classes():
    random = np.random.default_rng(0)
    sizes = [34_000, 6700, 2600, 140, 40, 14, 6]
    y = random.permutation(np.repeat(np.arange(7), sizes))
    X = random.normal(0, 1, (len(y), 9)) + 7 * np.eye(9)[y]
    fresh = random.normal(0, 1, X.shape) + 7 * np.eye(9)[y]
    for rounds in ("auto", 200):
        labels = cw.BoostedStumpsClassifier(rounds).fit(X, y).predict(fresh)
        assert np.mean(labels == y) > 0.999 and np.mean(labels[y == 6] == 6) >= 0.5


@pytest.mark.parametrize("kind", [cw.BoostedStumpsClassifier, cw.BoostedBayesClassifier])
def test_boosting_stops_early_on_noise_and_is_calibrated(kind):
    random = np.random.default_rng(0)
    X = random.standard_normal((6000, 5))
    truth = special.expit(2 * X[:, 0])
    estimator = kind().fit(X, random.random(6000) < truth)
    assert estimator.model_.chosen["rounds"] < 400
    assert abs(estimator.predict_proba(X)[:, 1] - truth).mean() < 0.04


def test_mixture_finds_sub_classes_and_rejects_between_them():
    random = np.random.default_rng(0)
    centres = np.array([[-8, 0], [8, 0], [0, 0.0]])
    part = random.integers(0, 3, 6000)
    X, y = centres[part] + random.standard_normal((6000, 2)) * [1, 0.5], part // 2
    X[y == 1] *= [6, 1]
    estimator = cw.MixtureClassifier(reject=0.001).fit(X, y)
    densities = [
        stats.multivariate_normal(centre, np.diag([spread, 0.25])).pdf(X)
        for centre, spread in zip(centres, (1, 1, 36), strict=True)
    ]
    assert abs(estimator.predict_proba(X)[:, 1] - densities[2] / (densities[2] + sum(densities[:2]) / 2)).mean() < 0.1
    assert min(estimator.model_.chosen["components"]) > 1
    assert estimator.predict([[8, 0], [0, 0], [0, 9]]).tolist() == [0, 1, -1]
    assert np.allclose(
        cw.MixtureClassifier(1).fit(X, y).predict_proba(X), cw.GaussianClassifier().fit(X, y).predict_proba(X)
    )


@pytest.mark.parametrize(
    "forest",
    [
        RandomForestClassifier(30),
        ExtraTreesClassifier(9),
        RandomForestClassifier(16, max_depth=4, class_weight="balanced"),
    ],
)
@pytest.mark.parametrize("rows", [700, 30_000])  # Few rows walk the trees, and many repay slicing them.
def test_forest_kernels_equal_scikit_learn(forest, rows):
    X, y = blobs(500, 4, 4)
    queries = blobs(rows, 4, seed=1)[0].round(2)
    forest.set_params(random_state=0).fit(X.round(1), y)
    model = as_model(forest)
    assert np.array_equal(model.predict(queries), forest.predict(queries))
    assert np.allclose(
        model.classify(queries, probabilities=True).probabilities, forest.predict_proba(queries), atol=1e-14
    )
    assert bool(model.rule.__dict__.get("sliced")) == (rows > 20_000)


@pytest.fixture
def table(tmp_path):
    X, y = blobs(450, 3, spread=3)
    pd.DataFrame(X, columns=list("abc")).assign(**{"class": y}).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_compare_ranks_every_method_and_auto_trains_the_winner(table, tmp_path):
    rows = run_json("compare", table)["methods"]
    assert sorted(row["method"] for row in rows) == sorted(METHODS)
    assert [row["accuracy"] for row in rows] == sorted((row["accuracy"] for row in rows), reverse=True)
    assert (
        rows[-1]["behind_best"] and not rows[0]["behind_best"] and all(len(row["fold_accuracies"]) == 5 for row in rows)
    )
    trained = cw.train(table, tmp_path / "m.cw", method="auto")
    assert trained.model.method == rows[0]["method"]
    assert rows[0]["accuracy"] - 0.03 < trained.validation.accuracy < rows[0]["accuracy"]  # The winner's is flattered.
    text = run("classwise", "compare", table, "--test", table, "--methods", "knn,gaussian", "--k", "1").stdout
    assert "training fit" in text and text.index("knn") < text.index("gaussian")


def test_compare_skips_what_cannot_suit(tmp_path):
    X = sparse.random(40, 55_000, 0.001, "csr", random_state=0)
    np.savez(tmp_path / "t.npz", data=X.data, indices=X.indices, indptr=X.indptr, shape=X.shape, y=np.arange(40) % 2)
    assert "Skipped gaussian: full covariances" in str(
        cw.compare(tmp_path / "t.npz", methods=["gaussian", "euclidean"])
    )


@pytest.mark.parametrize(("unit", "stray"), [(1, 2**31), (1, -3e38), (1e-9, 0)])
def test_a_forest_copes_with_a_stray_value_and_with_tiny_units(unit, stray):
    X, y = blobs(600, spread=4)
    assert cw.ForestClassifier(20).fit(np.vstack([X * unit, [stray] * 5]), [*y, 0]).score(X * unit, y) > 0.95


def test_stumps_take_sparse_rows_as_dense_ones_and_see_gaps_in_unused_features():
    X, y = blobs(400, 30)
    X[abs(X) < 1], X[:, 7] = 0, 0
    model = cw.BoostedStumpsClassifier(rounds=5).fit(X, y).model_
    X[3, 7] = np.nan
    ours, plain = model.classify(sparse.csr_matrix(X), True), model.classify(X, True)
    assert ours.codes[3] < 0 and np.array_equal(ours.probabilities, plain.probabilities, equal_nan=True)
