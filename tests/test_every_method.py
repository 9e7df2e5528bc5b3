"""The promises that every method keeps."""

import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

import classwise as cw
from classwise.estimators import Classifier
from classwise.methods.registry import METHODS
from tests.support import T_X, T_Y, blobs, read_raster, write_raster

X, Y = blobs(600, 5, 3, spread=3)
QUERIES = blobs(3000, 5, 3, seed=1)[0]


@pytest.fixture(params=METHODS)
def kind(request):
    return Classifier.for_method(request.param)


def excused(estimator):
    """What scikit-learn excuses LinearSVC, AdaBoost and its forests from too."""
    reason = "a weight is not a repetition once rows are sampled or held out"
    return {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}


@parametrize_with_checks([Classifier.for_method(name)() for name in METHODS], expected_failed_checks=excused)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_label_is_the_most_probable_class_even_far_away(kind):
    estimator = kind().fit(X, Y)
    queries = np.concatenate([QUERIES, QUERIES[:100] * 1e6, QUERIES[:100] * 1e30, np.zeros((1, 5))])
    probabilities = estimator.predict_proba(queries)
    assert np.allclose(probabilities.sum(axis=1), 1, atol=1e-12) and probabilities.min() >= 0
    assert np.array_equal(probabilities.argmax(axis=1), estimator.predict(queries))


def test_threads_and_batches_change_nothing(kind):
    one, four = kind(n_jobs=1).fit(X, Y), kind(n_jobs=4).fit(X, Y)
    many = np.tile(QUERIES, (100, 1))
    assert np.array_equal(one.predict_proba(QUERIES), four.predict_proba(QUERIES))
    assert np.array_equal(four.predict(many), np.tile(one.predict(QUERIES), 100))
    assert np.array_equal(np.concatenate([one.predict(row[None]) for row in QUERIES[:40]]), one.predict(QUERIES[:40]))


@pytest.mark.parametrize("factor", [2.0**-13, 10_000])
def test_units_change_nothing(kind, factor):
    assert np.array_equal(kind().fit(X * factor, Y).predict(QUERIES * factor), kind().fit(X, Y).predict(QUERIES))


def test_class_names_change_nothing(kind):
    names = np.array(["水", "forêt", "a"])
    assert np.array_equal(kind().fit(X, names[Y]).predict(QUERIES), names[kind().fit(X, Y).predict(QUERIES)])


def test_sparse_rows_equal_dense_ones(kind):
    holed, queries = np.where(X > 0, X, 0), np.where(QUERIES > 0, QUERIES, 0)[:500]
    expected = kind().fit(holed, Y).predict_proba(queries)
    assert np.allclose(
        kind().fit(sparse.csr_matrix(holed), Y).predict_proba(sparse.csr_matrix(queries)), expected, atol=1e-6
    )


def test_constant_and_repeated_features_are_not_fatal(kind):
    padded = np.column_stack([X, X[:, 0], np.full(len(X), 3.0)])
    assert kind().fit(padded, Y).score(padded, Y) > kind().fit(X, Y).score(X, Y) - 0.1


def test_saved_and_pickled_models_predict_the_same(kind, tmp_path):
    frame = pd.DataFrame(X, columns=list("abcde"))
    estimator = kind().fit(frame, np.array(["x", "y", "z"])[Y])
    cw.save(estimator, tmp_path / "m.cw")
    loaded = cw.load(tmp_path / "m.cw")
    assert type(loaded) is kind and loaded.get_params() == estimator.get_params()
    for copy, rows in ((loaded, frame[list("edcba")]), (loaded, X), (pickle.loads(pickle.dumps(estimator)), frame)):
        assert np.array_equal(copy.predict_proba(rows), estimator.predict_proba(frame))
        assert np.array_equal(copy.predict(rows), estimator.predict(frame))


def test_a_scaled_raster_with_holes_equals_its_rows(kind, tmp_path):
    counts = (QUERIES * 100 + 2000).round().astype(np.int16)
    counts[7, 3] = -9999
    image = write_raster(tmp_path / "i.tif", counts.T.reshape(5, 50, 60), "int16", nodata=-9999, scale=0.01, offset=-20)
    estimator = kind().fit(X, Y + 1)
    expected = estimator.predict_proba(counts * 0.01 - 20)
    expected[7] = np.nan
    cw.classify_raster(estimator, image, tmp_path / "a.tif", probabilities=tmp_path / "p.tif")
    cw.classify_raster(estimator, image, tmp_path / "b.tif")
    assert np.allclose(read_raster(tmp_path / "p.tif").reshape(3, -1).T, expected, atol=1e-6, equal_nan=True)
    for name in ("a.tif", "b.tif"):
        assert np.array_equal(
            read_raster(tmp_path / name).ravel(), (expected.argmax(axis=1) + 1) * (np.arange(3000) != 7)
        )


def test_a_tiny_table_is_learnt(kind):
    rows = T_X + [0, 5] * (T_Y == 1)[:, None] * 4  # Apart in angle too.
    assert np.array_equal(kind().fit(rows, T_Y).predict(rows), T_Y)


def _fit_and_predict(kind):
    return kind(n_jobs=2).fit(X, Y).predict(np.tile(QUERIES, (90, 1)))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_safe_from_threads_and_in_child_processes(kind):
    expected = _fit_and_predict(kind)
    with ThreadPoolExecutor(3) as pool:
        assert all(np.array_equal(labels, expected) for labels in pool.map(_fit_and_predict, [kind] * 3))
    with multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(_fit_and_predict, [kind]).get(120), expected)
