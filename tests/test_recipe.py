"""A model's recipe: which inputs it takes, and what it derives from them."""

import numpy as np
import pandas as pd
import pytest

import classwise as cw
from tests.support import G, blobs, read_raster, write_raster


def test_derived_features_are_their_formulas(halves, tmp_path):
    image = write_raster(tmp_path / "i.tif", G + [[[1]], [[3]]], names=["red", "nir"])
    samples = cw.read_samples(image, halves, features=["ndvi", "mix=red**0.5*2-nir"])
    red, nir, ndvi, mix = samples.X.T
    assert np.allclose([ndvi, mix], [(nir - red) / (nir + red), np.sqrt(red) * 2 - nir])


@pytest.mark.parametrize("formula", ["x=__import__('os')", "x=red.real", "x=blue+1", "x=red+", "nosuchindex"])
def test_a_bad_formula_is_refused(halves, tmp_path, formula):
    with pytest.raises(cw.ClasswiseError):
        cw.read_samples(write_raster(tmp_path / "i.tif", names=["red", "nir"]), halves, features=[formula])


def test_a_saved_model_derives_its_features_from_a_frame_in_any_order(tmp_path):
    X, y = blobs(200, 2)
    frame = pd.DataFrame(X + 9, columns=["red", "nir"])
    cw.train(frame.assign(**{"class": y}), tmp_path / "m.cw", features="ndvi")
    estimator = cw.load(tmp_path / "m.cw")
    whole = frame.assign(ndvi=(frame.nir - frame.red) / (frame.nir + frame.red))
    assert np.array_equal(
        estimator.predict(frame[["nir", "red"]]), cw.GaussianClassifier().fit(whole, y).predict(whole)
    )
    with pytest.raises(cw.DataError, match="expecting 2"):
        estimator.predict(whole.to_numpy())


def test_numbered_columns_are_not_shifted_by_position():
    X, y = blobs(200, 2)
    model = cw.train(pd.DataFrame({"band_1": X[:, 0], "band_2": X[:, 1], "class": y})).model
    with pytest.raises(cw.DataError, match="band_2"):
        cw.evaluate(model, pd.DataFrame({"band_2": X[:, 1], "band_3": X[:, 0], "class": y}))


def test_confidence_is_that_of_the_class_in_the_filtered_map(fields, tmp_path, out):
    layers = {name: tmp_path / f"{name}.tif" for name in ("probabilities", "confidence")}
    report = cw.map_scene(*fields[:2], out, majority=5, **layers)
    chosen = np.take_along_axis(read_raster(layers["probabilities"]), read_raster(out)[None] - 1, axis=0)[0]
    assert np.array_equal(read_raster(layers["confidence"]), chosen)
    assert "majority filter" in report.validation.basis
