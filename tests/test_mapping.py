import json
import sys

import numpy as np
import pytest
import rasterio
from sklearn.linear_model import LogisticRegression

import classwise as cw
from classwise.accuracy.validation import cross_validate
from classwise.methods.registry import method_named
from classwise.samples.splits import assign_folds, fold_rows
from classwise.samples.training_set import TrainingSet
from tests.support import SCENES, blobs, box, needs_shared, read_raster, run, run_json, write_raster, write_shapes

LANDSAT = SCENES / "landsat5_amazon"


@needs_shared
@pytest.mark.parametrize(
    ("method", "pixels"), [("gaussian", [15292, 6678, 54249, 12751]), ("euclidean", [10620, 10342, 52517, 15491])]
)
def test_landsat_map_equals_spectral_python(method, pixels, out):
    bands = sorted(LANDSAT.glob("*_B[123457].TIF"))
    result = run_json("map", *bands, "--labels", LANDSAT / "training_polygons.gpkg", "-o", out, "--method", method)
    assert result["classes"] == ["cleared", "fallen_dry", "forest", "water"]
    assert result["training_samples"] == [1124, 220, 2271, 795]
    assert np.bincount(read_raster(out).ravel()).tolist() == [0, *pixels] == [0, *result["mapped_pixels"]]
    assert result["mapped_ha"] == pytest.approx(np.array(pixels) * 0.09)


@needs_shared
@pytest.mark.parametrize(
    ("image", "labels", "field", "pixels"),
    [
        ("sentinel2_amazon/sen2.tif", "training_polygons.geojson", None, 2370),
        ("landsat7_chiapas/LE70220491999322EDC01_stack.gtif", "training_data.shp", None, 718),
        ("landsat7_chiapas/LE70220492002106EDC00_stack.gtif", "training_data.gtif", None, 718),
        ("enmap_berlin/EnMAP_BerlinUrbanGradient.bsq", "LandCov_BerlinUrbanGradient.shp", "Level_1", 832),
        (
            "enmap_berlin/HighResolution_BerlinUrbanGradient.bsq",
            "LandCov_BerlinUrbanGradient.shp",
            "Level_1",
            57069 - 31,
        ),
        ("indian_pines/indian_pines_corrected.tif", "indian_pines_gt.tif", None, 10249),
        ("landsat5_amazon/LT52240631988227CUB02_MTL.txt", "training_polygons.gpkg", None, 4410),
    ],
)
def test_every_shared_scene_maps(image, labels, field, pixels, out):
    report = cw.map_scene(SCENES / image, (SCENES / image).with_name(labels), out, field=field, folds=2)
    assert report.model.counts.sum() == pixels
    assert set(np.unique(read_raster(out))) == set(report.cover.legend.values)


def test_map_is_a_tiled_geotiff_with_names_and_colours(fields, out, tmp_path):
    image, areas, truth = fields
    shares, confidence = tmp_path / "p.tif", tmp_path / "c.tif"
    text = run(
        "classwise",
        "map",
        image,
        "--labels",
        areas,
        "-o",
        out,
        "--probabilities",
        shares,
        "--confidence",
        confidence,
        "--verbose",
    ).stdout
    assert all(
        words in text for words in ("Reference \\ predicted", "held-out polygons", "User's", "Producer's", "Hectares")
    )
    with rasterio.open(out) as written, rasterio.open(image) as source:
        assert (written.crs, written.transform, written.shape) == (source.crs, source.transform, source.shape)
        assert (written.dtypes, written.nodata, written.profile["tiled"], written.profile["compress"]) == (
            ("uint8",),
            0,
            True,
            "deflate",
        )
        assert written.tags()["CLASS_3"] == "water" and written.colormap(1)[3] == (0x2B, 0x6C, 0xB0, 255)
    assert "<Category>forest</Category>" in (tmp_path / "map.tif.aux.xml").read_text("utf-8")
    assert np.mean(read_raster(out) == truth) > 0.85
    assert np.array_equal(read_raster(shares).argmax(axis=0) + 1, read_raster(out))
    assert np.array_equal(read_raster(shares).max(axis=0), read_raster(confidence))


def test_train_predict_and_evaluate_equal_map(fields, out, tmp_path):
    image, areas, _ = fields
    model, second = tmp_path / "m.cw", tmp_path / "second.tif"
    mapped = run_json("map", image, "--labels", areas, "-o", out, "--reject", "0.01")
    assert (
        run_json("train", image, "--labels", areas, "-o", model, "--reject", "0.01")["validation"]
        == mapped["validation"]
    )
    run("classwise", "predict", model, image, "-o", second, "--threads", "3")
    assert np.array_equal(read_raster(out), read_raster(second))
    assert np.mean(read_raster(out) == 255) == pytest.approx(0.01, abs=0.004)
    scores = run_json("evaluate", model, image, "--labels", areas)
    assert scores["n"] == 18 * 400 == np.sum(scores["confusion"]) + np.sum(scores["rejected"])
    assert scores["correct"] == np.trace(scores["confusion"])


def test_any_scikit_learn_classifier_maps(fields, out):
    samples = cw.read_samples(*fields[:2])
    assert samples.X.dtype == np.uint16 and len(set(samples.groups)) == 18
    foreign = LogisticRegression(max_iter=500).fit(samples.X, samples.y)
    cw.classify_raster(foreign, fields[0], out)
    assert np.array_equal(
        foreign.classes_[read_raster(out).ravel() - 1], foreign.predict(read_raster(fields[0]).reshape(4, -1).T)
    )


def test_a_class_with_one_polygon_trains_but_is_not_assessable(fields, tmp_path):
    shapes = [
        box(50, 5750, 250, 5950),
        box(950, 5750, 1150, 5950),
        box(350, 5750, 550, 5950),
        box(1250, 5750, 1450, 5950),
    ]
    areas = write_shapes(tmp_path / "a.gpkg", [*shapes, box(650, 5750, 850, 5950)], ["a", "a", "b", "b", "c"])
    report = cw.train(fields[0], labels=areas)
    validation = json.loads(json.dumps(report.to_dict(), allow_nan=False))["validation"]
    assert (validation["n"], validation["not_assessable"]) == (1600, ["c"])
    assert validation["by_class"]["producers_accuracy"][2] is None and "not assessable" in str(report)


def test_folds_from_merged_moments_equal_refitting():
    X, y = blobs(900)
    samples = cw.Samples.of(X, y, groups=y * 100 + np.arange(900) % 7)
    expected = np.empty(900, int)
    for train, held in fold_rows(assign_folds(samples.labels, samples.groups, 5)):
        assert not set(samples.groups[train]) & set(samples.groups[held])
        expected[held] = cw.GaussianClassifier().fit(X[train], y[train]).predict(X[held])
    assert np.array_equal(
        cross_validate(method_named("gaussian"), TrainingSet.of_table(samples), 5).predicted, expected
    )


def test_label_raster_patches_are_those_of_scipy(tmp_path):
    from scipy import ndimage

    painted = np.random.default_rng(0).choice(3, (40, 50), p=[0.5, 0.3, 0.2])
    samples = cw.read_samples(
        write_raster(tmp_path / "i.tif", painted), write_raster(tmp_path / "l.tif", painted, "uint8")
    )
    expected = sum(ndimage.label(painted == k, np.ones((3, 3)))[0] * 1000**k for k in (1, 2))[painted > 0]
    assert len(set(zip(samples.groups, expected, strict=True))) == len(set(expected)) == len(set(samples.groups))


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--field", "kind"], 1, "no column 'kind'; give --field one of class"),
        (["--priors", "1,2,3"], 2, "a number for each of the 2 classes"),
        (["--reject", "5"], 2, "reject must be a number above 0 and below 1"),
        (["--method", "spectral-angle", "--reject", "0.1"], 2, "does not apply to spectral-angle"),
        (["--confidence", "nowhere/c.tif"], 1, "does not exist"),
        (["--confidence", "g.tif"], 1, "is an input"),
        (["absent.tif"], 1, "absent.tif does not exist"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(grid, halves, tmp_path, flags, status, words):
    errors = run(
        "classwise", "map", grid, "--labels", halves, "-o", "map.tif", *flags, status=status, cwd=tmp_path
    ).stderr
    assert errors.splitlines()[-1].startswith("error: ") and words in errors.splitlines()[-1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["g.tif", "halves.gpkg"]


def test_demo(tmp_path):
    text = run("classwise", "demo", tmp_path).stdout
    assert all(word in text for word in ("simulated", "euclidean", "gaussian"))
    assert len(np.unique(read_raster(tmp_path / "simulated_gaussian.tif"))) == 8
    assert (tmp_path / "simulated_maps.png").read_bytes().startswith(b"\x89PNG")


def test_a_warm_job_loads_neither_numba_nor_scikit_learn(grid, halves, out):
    script = "import classwise, sys; classwise.map_scene(*sys.argv[1:]); print(*sys.modules)"
    for _ in range(2):
        loaded = run(sys.executable, "-c", script, grid, halves, out).stdout.split()
    assert not {"numba", "sklearn", "scipy", "matplotlib"} & set(loaded)
