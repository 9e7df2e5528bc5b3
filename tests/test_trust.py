"""Where a map can be trusted: importance, applicability and suggestions."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from scipy.spatial.distance import cdist, pdist
from sklearn.inspection import permutation_importance

import classwise as cw
from tests.support import SCENES, needs_shared, point, read_raster, write_raster


def test_importance_is_scikit_learns(tmp_path):
    random = np.random.default_rng(0)
    truth = random.integers(1, 3, (60, 60))
    values = truth * np.array([2, 1, 0])[:, None, None] + random.normal(size=(3, 60, 60))
    image = write_raster(tmp_path / "i.tif", values, names=("a", "b", "noise"))
    found = cw.train(image, labels=write_raster(tmp_path / "l.tif", truth, "uint8")).to_dict()["importance"]
    X, y = values.reshape(3, -1).T, truth.ravel()
    expected = permutation_importance(cw.GaussianClassifier().fit(X, y), X, y, random_state=0).importances_mean
    np.testing.assert_allclose([found[name] for name in ("a", "b", "noise")], expected, atol=0.025)


def test_applicability_is_the_distance_to_the_nearest_sample_and_is_said_first(fields, out, tmp_path):
    cw.train(fields[0], tmp_path / "m.cw", labels=fields[1])
    domain, values = cw.load(tmp_path / "m.cw").model_.domain, read_raster(fields[0])[:, :60, :60]
    assert cw.predict(tmp_path / "m.cw", fields[0], out).to_dict()["outside_training"] < 0.1
    values[:, :40] = values[::-1, :40] * np.array([0.6, 1.4, 0.6, 1.4])[:, None, None]
    odd = write_raster(tmp_path / "odd.tif", values)
    report = cw.predict(tmp_path / "m.cw", odd, out, applicability=tmp_path / "a.tif", as_is=True)
    expected = cdist((values.reshape(4, -1).T - domain.centre) * domain.gain, domain.points).min(axis=1)
    np.testing.assert_allclose(read_raster(tmp_path / "a.tif").ravel(), expected, rtol=1e-6)
    assert report.to_dict()["outside_training"] == pytest.approx(np.mean(expected > 1), abs=0.05)
    assert "unlike anything in training" in str(report).splitlines()[0]

    cw.suggest(tmp_path / "m.cw", odd, tmp_path / "next.gpkg", count=10, as_is=True)
    points = gpd.read_file(tmp_path / "next.gpkg")
    assert len(points) == 10 and pdist(shapely.get_coordinates(points.geometry)).min() > 90
    is_unsure = points["reason"] == "the model is unsure"
    assert (points["confidence"][is_unsure] < 0.6).all() and (points["unlike"][~is_unsure] > 1).sum() == 5
    points.assign(**{"class": "water"}).to_file(tmp_path / "next.gpkg")
    with pytest.raises(cw.DataError, match="would be lost"):
        cw.suggest(tmp_path / "m.cw", odd, tmp_path / "next.gpkg")


@needs_shared
def test_a_model_of_chiapas_in_1999_says_that_2002_is_beyond_it(out):
    folder = SCENES / "landsat7_chiapas"
    earlier, later = sorted(folder.glob("*stack.gtif"))
    report = cw.map_scene(earlier, folder / "training_data.shp", out, bands="1-6")
    assert report.to_dict()["outside_training"] < 0.02
    assert "unlike anything" in str(cw.predict(report.model, later, out, bands="1-6")).splitlines()[0]


def test_suggested_points_train_once_some_are_labelled(fields, tmp_path):
    before = cw.train(fields[0], labels=fields[1], folds=0).model
    cw.suggest(before, fields[0], path := tmp_path / "next.gpkg", count=6)
    points = gpd.read_file(path)
    points.loc[:1, "class"] = points["predicted"][:2]
    points.loc[:1, "geometry"] = [point(5, 5), point(15, 5)]  # Outside the areas.
    points.to_file(path)
    assert cw.train(fields[0], labels=[fields[1], path], folds=0).model.counts.sum() == before.counts.sum() + 2
