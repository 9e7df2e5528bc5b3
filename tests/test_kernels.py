"""Every family of kernels against a plain reference, on inputs large enough for its screens, indexes and chunks."""

import numpy as np
import pytest
from scipy import ndimage, sparse, spatial, stats
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import classwise as cw
from classwise.kernels.triangular import factorise
from classwise.methods.knn import index
from classwise.methods.registry import METHODS, method_named
from classwise.samples import dense
from tests.support import blobs, read_raster, write_raster

pytestmark = pytest.mark.kernels


@pytest.fixture(autouse=True)
def three_threads():
    with cw.use_threads(3):
        yield


def counts(rows, features, dtype="float64", seed=0):
    """Overlapping classes as whole numbers, which any type holds and which often tie."""
    X, y = blobs(rows, features, 5, seed)
    return (X * 12 + 100).round().clip(0, 255).astype(dtype), y


def several_chunks(model, X):
    """The rows, repeated to fill three chunks and part of a vector; and which row each is."""
    model.rule.prepare(10**6)
    which = np.arange(max(3 * model.rule.chunk_rows, len(X)) + 13) % len(X)
    return X[which], which


@pytest.mark.parametrize(("dtype", "order"), [("uint8", "C"), ("int16", "C"), ("uint16", "F"), ("float32", "F")])
def test_the_float32_screen_gives_the_labels_of_scipy(dtype, order):
    X, y = counts(4001, 7, dtype)
    model = cw.GaussianClassifier().fit(X, y).model_
    densities = [stats.multivariate_normal(X[y == k].mean(0, float), np.cov(X[y == k].T)).logpdf(X) for k in range(5)]
    rows, which = several_chunks(model, X)
    assert np.array_equal(model.predict(np.asarray(rows, order=order)), np.argmax(densities, axis=0)[which])


def test_the_screen_leaves_close_calls_to_float64():
    model = cw.EuclideanClassifier().fit([[0, 0], [0, 2], [2, 0], [2, 2]], [0, 0, 1, 1]).model_
    steps = np.random.default_rng(0).choice([-1e-9, 1e-9, -1, 1], 5000)
    rows, which = several_chunks(model, np.column_stack([1 + steps, steps]))
    assert np.array_equal(model.predict(rows), (steps > 0)[which])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix], ids=["dense", "sparse"])
@pytest.mark.parametrize("name", METHODS)
def test_chunks_on_threads_equal_a_few_rows_alone(name, form):
    X, y = counts(9001, 6)
    X = form(np.maximum(X - 90, 0))
    model = method_named(name).train(cw.Samples.of(X, y))
    alone = model.classify(X[:37], probabilities=True)
    rows, which = several_chunks(model, dense(X[:3001]))
    many, known = model.classify(form(rows), probabilities=True), which < 37
    assert np.allclose(many.probabilities[known], alone.probabilities[which[known]], atol=1e-12)
    assert np.array_equal(model.classify(form(rows)).codes, many.probabilities.argmax(axis=1))
    assert np.mean(many.codes == y[which]) > 0.4


@pytest.mark.parametrize(
    ("kind", "rows", "features", "rank"),
    [(index.TreeIndex, 40_003, 4, 4), (index.ScanIndex, 5003, 45, 45), (index.PrunedIndex, 2503, 150, 8)],
)
def test_the_index_that_suits_the_data_finds_the_neighbours_of_scipy(kind, rows, features, rank):
    random = np.random.default_rng(0)
    X = random.standard_normal((rows + 9001, rank)) @ random.standard_normal((rank, features))
    X += random.normal(0, 0.01, X.shape)
    estimator = cw.KNNClassifier(3).fit(X[:rows], X[:rows, 0] > 0)
    queries = X[rows:][: 2 * index.index_for(X[:rows], np.zeros(rows, np.int32)).chunk_rows + 5]
    expected = spatial.KDTree(X[:rows]).query(queries, 3)[1]
    assert np.array_equal(estimator.kneighbors(queries)[1], expected)
    assert np.array_equal(estimator.predict(queries), (X[expected, 0] > 0).sum(axis=1) > 1)
    assert isinstance(estimator.model_.rule._index, kind)


@pytest.mark.parametrize(("features", "ensemble"), [(70, "1v1"), (2500, "1v1"), (2500, "1vr")])
def test_the_svm_solvers_reach_the_minimum(features, ensemble):
    random = np.random.default_rng(0)
    X = sparse.csr_matrix(random.random((1501, features)) * (random.random((1501, features)) < 20 / features))
    y = (X @ random.standard_normal((features, 3))).argmax(axis=1)
    estimator = cw.SVMClassifier(ensemble=ensemble, scale="none").fit(X, y)
    w, b, used = estimator.coef_[0], estimator.intercept_[0], (y < 2) | (ensemble == "1vr")
    signs = np.where(y[used] == 0, 1, -1)
    pulls = signs * np.maximum(1 - signs * (X[used] @ w + b), 0)
    assert np.linalg.norm(0.5 * w - X[used].T @ pulls) < 0.05 * np.linalg.norm(w)


def test_libsvm_text_of_several_blocks_equals_scikit_learn(tmp_path):
    X, y = blobs(9001, 30)
    dump_svmlight_file(X * (X > 0), y, path := str(tmp_path / "data"), zero_based=False)
    ours, theirs = cw.read_table(path), load_svmlight_file(path)
    assert np.array_equal(dense(ours.X), theirs[0].toarray()) and np.array_equal(ours.y, theirs[1])


def test_a_smoothed_map_of_several_tiles_equals_scipy(tmp_path):
    truth = np.random.default_rng(0).integers(1, 4, (701, 1103))
    image = write_raster(tmp_path / "i.tif", truth, "uint8", tiled=True)
    model = cw.EuclideanClassifier().fit([[1], [2], [3]], [1, 2, 3])
    report = cw.classify_raster(model, image, tmp_path / "m.tif", majority=5)
    votes = np.array([ndimage.convolve(1 * (truth == k), np.ones((5, 5), int), mode="constant") for k in (1, 2, 3)])
    expected = np.where((votes == votes.max(axis=0)).sum(axis=0) > 1, truth, votes.argmax(axis=0) + 1)
    assert np.array_equal(read_raster(tmp_path / "m.tif"), expected)
    assert report.to_dict()["mapped_pixels"] == np.bincount(expected.ravel())[1:].tolist()


@pytest.mark.parametrize("size", [0, 1, 3, 4, 17, 70])
def test_cholesky_factors_equal_lapacks_and_leave_the_upper_triangle(size):
    rows = np.random.default_rng(size).random((size + 5, size))
    matrix = rows.T @ rows
    factor = np.where(np.tri(size, dtype=bool), matrix, np.nan)
    factorise(factor)
    assert np.allclose(np.tril(factor), np.linalg.cholesky(matrix), rtol=0, atol=1e-11)
    assert np.isnan(factor[np.triu_indices(size, 1)]).all()


def test_a_matrix_that_is_not_positive_definite_has_no_cholesky_factor():
    with pytest.raises(np.linalg.LinAlgError):
        factorise(np.array([[1.0, 2.0], [2.0, 1.0]]))
