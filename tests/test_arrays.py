"""Arrays that kernels must not trust, extreme values, and scikit-learn's conventions."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import classwise as cw
from classwise.estimators import Classifier
from classwise.methods.registry import METHODS
from tests.support import ENVIRONMENT, blobs, read_raster, write_raster

X, Y = blobs(300, 4)


def test_a_pickled_estimator_answers_the_same_on_another_processor(tmp_path):
    rows, labels = blobs(4000, 66)
    estimator = cw.KNNClassifier().fit(rows, labels)
    (tmp_path / "p").write_bytes(pickle.dumps((estimator, rows, estimator.predict(rows))))
    script = "import pickle, sys; e, X, y = pickle.load(open(sys.argv[1], 'rb')); print((e.predict(X) == y).mean())"
    command = [sys.executable, "-c", script, tmp_path / "p"]
    done = subprocess.run(command, env=ENVIRONMENT | {"NUMBA_CPU_NAME": "generic"}, capture_output=True, text=True)
    assert done.stdout.strip() == "1.0"


@pytest.mark.parametrize("method", METHODS)
def test_predicting_adds_nothing_to_a_pickle(method):
    estimator = Classifier.for_method(method)().fit(X, Y)
    estimator.predict(X[:1])
    before = pickle.dumps(estimator)
    estimator.predict_proba(np.tile(X, (70, 1)))
    assert len(pickle.dumps(estimator)) == len(before) < len(pickle.dumps(type(estimator)().fit(X, Y))) + 100


def test_a_model_takes_any_sparse_format():
    model = cw.SVMClassifier().fit(X, Y).model_
    assert np.array_equal(model.predict(sparse.csc_matrix(X[:4])), model.predict(X[:4]))


def test_indices_and_codings_out_of_bounds_are_refused():
    model, rows = cw.SVMClassifier().fit(X, Y).model_, sparse.csr_matrix(X)
    rows.indices[-1] = 4
    with pytest.raises(cw.DataError):
        model.predict(rows)
    with pytest.raises(cw.DataError, match="coding"):
        model.classify(X, coding=np.array([[1, 0, np.nan]]))


def test_knn_keeps_its_own_copy():
    rows = X.copy()
    estimator = cw.KNNClassifier(k=1, scale="none").fit(rows, Y)
    rows[:] = 0
    assert np.array_equal(estimator.predict(X), Y)


def test_a_masked_value_is_missing():
    with pytest.raises(ValueError, match="NaN"):
        cw.GaussianClassifier().fit(X, Y).predict(np.ma.masked_greater(X, 2))


def test_estimators_keep_the_stated_limits():
    with pytest.raises(cw.DataError, match="classes"):
        cw.EuclideanClassifier().fit(np.arange(140_000.0)[:, None], np.arange(140_000) // 2)


@pytest.mark.parametrize("method", METHODS)
def test_sparse_rows_with_a_large_offset_get_the_labels_of_dense_ones(method):
    rows = np.pad(X + np.array([1e8, 0, 0, 0]), ((0, 0), (0, 2100 * (method in ("svm", "knn", "euclidean")))))
    estimator = Classifier.for_method(method)().fit(rows, Y)
    assert np.array_equal(estimator.predict(sparse.csr_matrix(rows)), estimator.predict(rows))


@pytest.mark.parametrize("factor", [1e60, 1e-60])
def test_a_forest_works_in_any_units(factor):
    queries = blobs(300, 4, seed=1)[0]
    scaled = cw.ForestClassifier(trees=20).fit(X * factor, Y).predict(queries * factor)
    assert np.mean(scaled == cw.ForestClassifier(trees=20).fit(X, Y).predict(queries)) > 0.99


def test_a_pipeline_gets_the_frames_that_it_was_fitted_on(tmp_path, out):
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    names = list("abcd")
    steps = FunctionTransformer(lambda frame: frame.assign(e=frame.a * frame.b)), LogisticRegression()
    frame = pd.DataFrame(X, columns=names)
    pipeline = make_pipeline(*steps).fit(frame, Y + 1)
    cw.classify_raster(pipeline, write_raster(tmp_path / "i.tif", X.T.reshape(4, 15, 20), "float64", names=names), out)
    assert np.array_equal(read_raster(out).ravel(), pipeline.predict(frame))


def test_feature_names_follow_the_fit_and_the_file(tmp_path):
    estimator = cw.GaussianClassifier().fit(pd.DataFrame(X, columns=list("abcd")), Y)
    cw.save(estimator, tmp_path / "m.cw")
    assert cw.load(tmp_path / "m.cw").feature_names_in_.tolist() == list("abcd")
    assert not hasattr(estimator.fit(X, Y), "feature_names_in_")


@pytest.mark.parametrize("ensemble", ["1v1", "1vr"])
def test_the_svm_has_a_decision_function(ensemble):
    estimator = cw.SVMClassifier(ensemble=ensemble)
    assert np.array_equal(estimator.fit(X, Y).decision_function(X).argmax(axis=1), estimator.predict(X))
    assert np.array_equal(estimator.fit(X, Y > 0).decision_function(X) > 0, estimator.predict(X))
