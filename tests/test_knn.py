import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import classwise as cw
from classwise.methods.knn import index
from tests.support import blobs, run, run_json


def brute_force(library, queries, k, groups=None):
    squares = np.array([((library.astype(float) - query) ** 2).sum(axis=1) for query in queries.astype(float)])
    if groups is not None:
        squares[groups[:, None] == groups] = np.inf
    rows = len(library) - 1 - np.argsort(squares[:, ::-1], axis=1, kind="stable")[:, :k]
    return np.sqrt(np.take_along_axis(squares, rows, axis=1)), rows


def plain_vote(classes):
    return [max(row, key=row.count) for row in classes.tolist()]


DATA = {
    "normal": lambda random, shape: random.standard_normal(shape),
    "ties and duplicates": lambda random, shape: (random.random((40, shape[1])) < 3 / shape[1])[
        random.integers(0, 40, shape[0])
    ].astype(np.uint8),
    "near 10,000": lambda random, shape: (10_000 + random.integers(0, 3, shape)).astype(np.float32),
    "far clusters": lambda random, shape: random.integers(0, 2, shape) + 1e7 * random.integers(0, 3, (shape[0], 1)),
    "tiny units": lambda random, shape: random.standard_normal(shape) * 1e-40,
    "outliers": lambda random, shape: (
        random.standard_normal(shape) * np.where(random.random((shape[0], 1)) < 0.02, 1e8, 1)
    ),
}


def forced(path):
    def build(library, classes):
        centre, gain = library.mean(axis=0, dtype=float), 1 / float(abs(library).max())
        axes = np.linalg.qr(np.random.default_rng(0).standard_normal((library.shape[1],) * 2))[0]
        return {
            "plain": lambda: index.PlainIndex(library),
            "tree": lambda: index.TreeIndex(library, classes, index.Embedding(centre, gain, axes)),
            "scan": lambda: index.ScanIndex(library, index.Embedding(centre, gain, None)),
            "pruned": lambda: index.PrunedIndex(library, index.Embedding(centre, gain, axes[:, :33].copy())),
        }[path]()

    return build


@pytest.mark.kernels
@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize(
    ("path", "features"),
    [("plain", 19), ("tree", 1), ("tree", 6), ("scan", 3), ("scan", 37), ("pruned", 40), ("sparse", 20)],
)
def test_every_search_equals_brute_force(monkeypatch, data, path, features):
    random = np.random.default_rng(features)
    library, queries = np.split(DATA[data](random, (1400, features)), [1201])
    y, groups = random.integers(0, 4, 1201), random.integers(0, 9, 1201)
    monkeypatch.setattr("classwise.methods.knn.duplicates.index_for", forced(path))
    monkeypatch.setattr("classwise.methods.knn.method._DENSE_FEATURES", 0)
    form = sparse.csr_matrix if path == "sparse" else np.asarray
    for k in (1, 4, 50):
        estimator = cw.KNNClassifier(k).fit(form(library), y)
        distances, rows = estimator.kneighbors(form(queries))
        expected = brute_force(library, queries, k)
        assert np.array_equal(rows, expected[1]) and np.allclose(distances, expected[0], rtol=1e-14, atol=0)
        assert estimator.predict(form(queries)).tolist() == plain_vote(y[rows])
    assert np.array_equal(estimator.kneighbors()[1], brute_force(library, library, 50, np.arange(1201))[1])
    assert estimator.leave_one_out(groups).tolist() == plain_vote(y[brute_force(library, library, 50, groups)[1]])


@pytest.mark.parametrize(
    ("rows", "features", "rank", "kind"),
    [(40_000, 4, 4, index.TreeIndex), (3000, 30, 30, index.ScanIndex), (3000, 200, 10, index.PrunedIndex)],
)
def test_the_search_suits_the_data(rows, features, rank, kind):
    random = np.random.default_rng(0)
    X = random.standard_normal((rows + 60, rank)) @ random.standard_normal((rank, features)) + random.normal(
        0, 0.01, (rows + 60, features)
    )
    assert isinstance(index.index_for(X[:rows], np.zeros(rows, np.int32)), kind)
    X[-1], X[-2] = 1e100, X[:rows].mean(axis=0)
    found = cw.KNNClassifier().fit(X[:rows], np.arange(rows) % 3).kneighbors(X[rows:])
    assert np.array_equal(found[1], brute_force(X[:rows], X[rows:], 5)[1])


@pytest.mark.parametrize("k", [1, 5, 40])
def test_votes_equal_brute_force_where_most_neighbourhoods_are_of_one_class(k):
    X, y = blobs(4000, 3, 4, spread=6)
    library, queries = np.split((X * 5).round(), [3000])
    shares = cw.KNNClassifier(k).fit(library, y[:3000]).predict_proba(queries)
    assert np.allclose(shares, np.eye(4)[y[brute_force(library, queries, k)[1]]].mean(axis=1))


def test_a_tied_winner_is_raised_by_one_ulp():
    assert cw.KNNClassifier(2).fit([[3], [0]], [0, 1]).predict_proba([[1]]).tolist() == [[0.5, np.nextafter(0.5, 1)]]


def test_standardising_from_the_library_or_from_statistics():
    X, y = blobs()
    X = np.column_stack([X * [1, 10, 100, 1000, 0.1], np.ones(len(X))])
    deviations = X.std(axis=0)
    expected = brute_force(X[:, :5] / deviations[:5], X[:50, :5] / deviations[:5], 5)[1]
    for options in ({"scale": "standard"}, {"statistics": (X.mean(axis=0), deviations)}):
        assert np.array_equal(cw.KNNClassifier(**options).fit(X, y).kneighbors(X[:50])[1], expected)


def test_auto_k_is_the_best_by_leave_one_out():
    X, y = blobs(400)
    rows = brute_force(X, X, 31, np.arange(400))[1]
    correct = [np.sum(plain_vote(y[rows[:, :k]]) == y) for k in range(1, 32)]
    assert cw.KNNClassifier("auto").fit(X, y).model_.chosen == {"k": np.argmax(correct) + 1}


def test_leave_one_out_and_neighbours_from_the_command_line(tmp_path):
    X, y = blobs(90, 2)
    ids, groups = np.array([f"plot {row}" for row in range(90)]), np.arange(90) % 10
    pd.DataFrame({"id": ids, "group": groups, "a": X[:, 0], "b": X[:, 1], "class": y}).to_csv(
        tmp_path / "t.csv", index=False
    )
    result = run_json("train", "t.csv", "--method", "knn", "--k", "3", "--leave-one-out", "-o", "m.cw", cwd=tmp_path)
    assert result["validation"]["correct"] == np.sum(plain_vote(y[brute_force(X, X, 3, groups)[1]]) == y)
    run("classwise", "predict", "m.cw", "t.csv", "-o", "p.csv", "--neighbors", cwd=tmp_path)
    found, (distances, rows) = pd.read_csv(tmp_path / "p.csv"), brute_force(X, X, 3)
    assert (
        found.neighbor_3_id.tolist() == ids[rows[:, 2]].tolist()
        and found.neighbor_2_class.tolist() == y[rows[:, 1]].tolist()
    )
    assert np.allclose(found.neighbor_2_distance, distances[:, 1])


def test_one_vast_value_is_refused_before_it_reaches_a_model_file():
    X, y = blobs(600)
    X[301, 2] = 1e200
    with pytest.raises(cw.DataError, match="rescale"):
        cw.KNNClassifier().fit(X, y)


def test_the_tree_is_exact_among_values_that_it_clips():
    random = np.random.default_rng(0)
    X = random.standard_normal((3300, 3)) * 10.0 ** random.choice([0, 14, 20], (3300, 1), p=[0.97, 0.02, 0.01])
    library, queries, y = X[:3000], np.vstack([X[3000:], X[3000:] * 1e15]), random.integers(0, 2, 3000)
    estimator, rows = cw.KNNClassifier(40).fit(library, y), brute_force(library, queries, 40)[1]
    assert np.array_equal(estimator.kneighbors(queries)[1], rows)
    assert estimator.predict(queries).tolist() == plain_vote(y[rows])


@pytest.mark.kernels
@pytest.mark.parametrize("k", [1, 32, 33, 700])
def test_the_tree_is_exact_where_every_leaf_is_about_as_near(monkeypatch, k):
    random = np.random.default_rng(k)
    library, y = random.standard_normal((9000, 3)), (random.random(9000) < 0.01).astype(int)
    library /= np.linalg.norm(library, axis=1, keepdims=True)
    queries = random.standard_normal((40, 3)) * np.logspace(-9, 0, 40)[:, None]
    monkeypatch.setattr("classwise.methods.knn.duplicates.index_for", forced("tree"))
    estimator, rows = cw.KNNClassifier(k).fit(library, y), brute_force(library, queries, k)[1]
    assert np.array_equal(estimator.kneighbors(queries)[1], rows)
    assert np.allclose(estimator.predict_proba(queries)[:, 1], y[rows].mean(axis=1))
