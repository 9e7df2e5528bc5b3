"""Figures that people publish: validation, intervals, and what counts as a test."""

import re

import numpy as np
import pandas as pd
import pytest

import classwise as cw
from classwise.accuracy.areas import Design, estimate
from tests.support import (
    SCENES,
    blobs,
    needs_shared,
    point,
    read_raster,
    run,
    run_json,
    saved,
    write_raster,
    write_shapes,
)


def wall_to_wall(folder, side=120):
    """One vast patch of forest around some clearings and ponds."""
    random = np.random.default_rng(0)
    labels = np.ones((side, side), int)
    for at, (row, column) in enumerate(random.integers(0, side - 8, (30, 2))):
        labels[row : row + 8, column : column + 8] = 2 + at % 2
    image = labels * 10 + random.normal(50, 2, (3, side, side))
    return write_raster(folder / "i.tif", image), write_raster(folder / "l.tif", labels, "uint8")


def test_wall_to_wall_labels_are_held_out_in_true_blocks(tmp_path):
    image, labels = wall_to_wall(tmp_path)
    scores = cw.train(image, labels=labels, method="forest", trees=5).validation
    assert scores.n == 120 * 120
    assert scores.accuracy > 0.99
    cw.convert(image, tmp_path / "t.npz", labels=labels, block_size=10)
    assert set(np.unique(cw.read_table(tmp_path / "t.npz").groups, return_counts=True)[1]) == {100}


@needs_shared
@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    ("image", "labels"),
    [
        ("slovenia_s2/bands_2015-08-30.tif", "slovenia_s2/lulc.tif"),
        ("dubai_dense/tile2/image_part_005.jpg", "dubai_dense/tile2/labels_part_005.tif"),
    ],
)
def test_validation_agrees_with_scikit_learn_on_plain_squares(image, labels):
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import GroupKFold, cross_val_predict

    truth, bands = read_raster(SCENES / labels), read_raster(SCENES / image)
    rows, columns = np.nonzero(truth)
    report = cw.train(SCENES / image, labels=SCENES / labels, method="forest", trees=10)
    side = int(re.search(r"blocks of (\d+) pixels", report.validation.basis)[1])
    X, y, squares = bands[:, rows, columns].T, truth[rows, columns], rows // side * 1000 + columns // side
    predicted = cross_val_predict(RandomForestClassifier(10, random_state=0), X, y, groups=squares, cv=GroupKFold())
    assert report.validation.accuracy == pytest.approx(np.mean(predicted == y), abs=0.015)


@needs_shared
def test_separate_fields_stay_whole_and_the_headline_counts_the_untested():
    folder = SCENES / "indian_pines"
    image, labels = (next(folder.glob(pattern)) for pattern in ("*corrected*", "*gt*"))
    report = cw.train(image, labels=labels, method="euclidean")
    assert "7 of 16" in str(report).splitlines()[0]


@pytest.mark.parametrize("hidden", [0.001, 0.005, 0.02])
def test_intervals_hold_the_true_area_of_every_class(hidden):
    areas, sizes = np.array([900_000.0, 90_000, 10_000]), [150, 60, 50]
    truth = np.array([[0.97 - hidden, 0.03, hidden], [0.1, 0.88, 0.02], [0.1, 0.05, 0.85]])
    random, mapped, held = np.random.default_rng(0), np.repeat(np.arange(3), sizes), []
    for _ in range(300):
        true = np.concatenate([random.choice(3, size, p=row) for size, row in zip(sizes, truth, strict=True)])
        found = estimate("", np.arange(3), Design(mapped, areas), mapped, true, areas, "ha").areas
        held.append((found.low <= areas @ truth) & (areas @ truth <= found.high))
    assert np.mean(held, axis=0).min() >= 0.9


def test_a_two_class_map_whose_nodata_is_0(tmp_path):
    mapped = write_raster(tmp_path / "m.tif", [[0] * 8 + [1] * 8], "uint8", nodata=0)
    truth = [0] * 6 + [1] * 2 + [1] * 7 + [0]
    points = write_shapes(tmp_path / "p.gpkg", [point(10 * at + 5, 5) for at in range(16)], truth)
    assert "--nodata" in run("classwise", "assess", mapped, "--labels", points, status=1).stderr
    assert cw.assess(mapped, points, nodata="none").scores.accuracy == 13 / 16


def test_the_training_table_is_no_test(table, tmp_path):
    train, shuffled = saved(table[:200], tmp_path / "a.csv"), saved(table[:200].sample(frac=1), tmp_path / "b.csv")
    report = cw.train(train, tmp_path / "m.cw", verify=shuffled)
    assert report.scores.basis == cw.evaluate(tmp_path / "m.cw", shuffled).scores.basis == "training fit"
    assert "training" in cw.evaluate(tmp_path / "m.cw", saved(table[100:], tmp_path / "c.csv")).scores.basis
    assert "training" not in cw.evaluate(tmp_path / "m.cw", saved(table[200:], tmp_path / "d.csv")).scores.basis


def test_the_training_points_are_no_test(fields, tmp_path, out):
    places = np.random.default_rng(0).choice(600, (90, 2))
    points = [point(10 * column + 5, 6000 - 10 * row - 5) for row, column in places]
    labels = write_shapes(tmp_path / "p.gpkg", points, fields[2][places[:, 0], places[:, 1]])
    cw.map_scene(fields[0], labels, out)
    assert "training" in cw.assess(out, labels).scores.basis


def test_a_class_that_is_never_predicted_raises_no_summary(tmp_path):
    y = np.arange(100) % 5
    model = cw.EuclideanClassifier().fit(y[:, None] * 10.0, y)
    scores = cw.evaluate(model, saved(pd.DataFrame({"x": 0.1 * y, "class": y}), tmp_path / "t.csv")).to_dict()
    means = {key: value for key, value in scores.items() if key.startswith("mean") or key == "balanced_accuracy"}
    assert means
    assert max(means.values()) <= 0.2 + 1e-12


def test_leave_one_out_counts_a_class_of_one_row_as_an_error(tmp_path):
    rows = pd.DataFrame({"x": [0.1, 0.2, 0.3, 5.1, 5.2, 5.3, 9.5], "class": list("aaabbbc")})
    report = cw.train(saved(rows, tmp_path / "t.csv"), method="knn", k=1, leave_one_out=True)
    assert report.validation.accuracy == 6 / 7


@pytest.mark.parametrize(
    "extra",
    [
        {"class_id": lambda frame: (frame["class"] == "water") + 1},
        {"code": lambda frame: frame["class"].map({"forest": 310, "water": 512})},
        {"code2": lambda frame: frame["class"].map({"forest": 0.5, "water": 1.5})},
        {"class_water": np.repeat([0, 1], 100), "class_forest": np.repeat([1, 0], 100)},
        {"class_code": np.repeat([10, 11, 20, 21], 50)},
        {"Unnamed: 0": np.arange(200)},
        {"OBJECTID": np.arange(200) + 1, "geometry": "POINT (1 2)"},
        {"system:index": np.arange(200), ".geo": '{"type":"Point","coordinates":[1,2]}'},
    ],
    ids=lambda extra: next(iter(extra)),
)
def test_columns_that_give_the_answer_away_are_left_out(tmp_path, extra):
    noise = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["u", "v"])
    path = saved(noise.assign(**{"class": np.repeat(["forest", "water"], 100)}).assign(**extra), tmp_path / "t.csv")
    done = run("classwise", "train", path, "--field", "class", "-o", tmp_path / "m.cw")
    assert next(iter(extra)) in done.stderr
    assert cw.load(tmp_path / "m.cw").model_.feature_names == ("u", "v")


def test_hectares_are_true_where_pixel_area_varies_along_rows(tmp_path):
    from affine import Affine
    from pyproj import Geod, Transformer

    # A strip that runs from near the pole, where the projection's scale differs from one end to the other.
    place = Affine(10_000, 0, 0, 0, -10_000, 50_000)
    values = np.repeat([[1, 2]], 200, axis=1).repeat(10, axis=0)
    path = write_raster(
        tmp_path / "m.tif",
        values,
        "uint8",
        crs="EPSG:3413",
        transform=place,
    )
    to_degrees, expected = Transformer.from_crs(3413, 4326, always_xy=True), []
    for left in (0, 2e6):
        x = np.concatenate([np.linspace(left, left + 2e6, 500), np.linspace(left + 2e6, left, 500)])
        outline = to_degrees.transform(x, np.repeat([-50_000, 50_000], 500))
        expected.append(abs(Geod(ellps="WGS84").polygon_area_perimeter(*outline)[0]) / 1e4)
    points = write_shapes(tmp_path / "p.gpkg", [point(5e5 - 5e5, -4e6), point(3e6 - 5e5, -4e6)], [1, 2], "EPSG:3413")
    assert run_json("assess", path, "--labels", points)["mapped_ha"] == pytest.approx(expected, rel=1e-3)


def test_strata_that_cover_part_of_the_map_stop_the_job(tmp_path):
    mapped = write_raster(tmp_path / "m.tif", np.repeat([[1, 2, 3]], 40, axis=1), "uint8")
    strata = {"stratum": np.repeat([1, 2], 40), "stratum_size": np.full(80, 40)}
    places = [point(10 * at + 5, 5) for at in range(80)]
    points = write_shapes(tmp_path / "p.gpkg", places, None, reference=np.repeat([1, 2], 40), **strata)
    with pytest.raises(cw.DataError, match="--mask"):
        cw.assess(mapped, points)


def test_without_shrinkage_the_model_is_the_textbooks():
    from scipy.stats import multivariate_normal

    X, y = blobs(1500, 5)
    kept = (y != 2) | (np.cumsum(y == 2) <= 46)
    X, y, queries = X[kept], y[kept], blobs(2000, 5, seed=1)[0]
    densities = [multivariate_normal(X[y == k].mean(axis=0), np.cov(X[y == k].T)).logpdf(queries) for k in range(3)]
    for groups in (None, np.arange(len(y)) // 20):
        model = cw.GaussianClassifier(shrinkage=0).fit(X, y, groups=groups)
        assert np.array_equal(model.predict(queries), np.argmax(densities, axis=0))
