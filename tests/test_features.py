"""Derived features and spatial context against SciPy, NumPy and GDAL."""

import shutil
import subprocess

import numpy as np
import pytest
import rasterio
import xarray as xr
from affine import Affine
from rasterio.features import sieve
from scipy import ndimage

import classwise as cw
from classwise.accuracy.validation import Folds
from classwise.raster.scene import Scene
from classwise.recipe import Input, Recipe
from classwise.recipe.stages.block import Block
from classwise.samples.training_set import TrainingSet
from tests.support import SCENES, needs_shared, read_raster, run, write_raster

SLOVENIA = SCENES / "slovenia_s2"


@pytest.fixture(params=[(16, 256), (32, 48), (512, 512)])
def tiles(request, monkeypatch):
    monkeypatch.setattr(Scene, "window_shape", lambda *_: request.param)


@pytest.fixture(params=["simulated", pytest.param("real", marks=needs_shared)])
def scene(request, tmp_path):
    """An image with holes, its values, and labels for every pixel."""
    random = np.random.default_rng(0)
    if request.param == "real":
        values, labels = read_raster(SLOVENIA / "bands_2015-08-30.tif")[[3, 7]], read_raster(SLOVENIA / "lulc.tif") % 3
    else:
        labels = ndimage.gaussian_filter(random.normal(size=(3, 70, 90)), (0, 4, 4)).argmax(axis=0)
        values = (np.array([labels, labels % 2]) + random.normal(3, 0.7, (2, 70, 90))).astype("f4")
    values[0, random.random(labels.shape) < 0.03] = values[1, 20:30, 40:55] = np.nan
    image = write_raster(tmp_path / "image.tif", values, names=("red", "nir"))
    return image, values.astype(float), write_raster(tmp_path / "labels.tif", labels + 1, "uint8")


def window_mean(values, usable, size):
    sums, counts = (
        ndimage.uniform_filter(own, size, mode="constant") for own in (np.where(usable, values, 0), 1.0 * usable)
    )
    return sums / np.where(usable, counts, np.nan)


@pytest.mark.kernels
def test_features_equal_scipy_and_numpy_for_any_tiles(scene, tiles):
    image, values, labels = scene
    usable, (red, nir) = np.isfinite(values).all(axis=0), values
    expected = [(nir - red) / (nir + red), np.minimum(abs(red), nir) ** -1.5 - np.sqrt(nir) * 2]
    expected += [window_mean(band, usable, 5) for band in values]
    expected += [np.sqrt(window_mean(band**2, usable, 21) - window_mean(band, usable, 21) ** 2) for band in values]
    samples = cw.read_samples(image, labels, features="ndvi,x=min(abs(red), nir)^-1.5 - sqrt(nir)*2,mean:5,std:21")
    assert samples.feature_names[2:] == ("ndvi", "x", "mean5_red", "mean5_nir", "std21_red", "std21_nir")
    np.testing.assert_allclose(samples.X[:, 2:], np.array(expected)[:, usable].T, rtol=1e-6)


def test_flat_ground_has_no_deviation_and_darkness_makes_no_hole(tmp_path):
    values = np.full((2, 9, 9), 0.1234)
    values[:, 4, 4] = 0
    labels = write_raster(tmp_path / "l.tif", 1 + np.eye(9), "uint8")
    X = cw.read_samples(write_raster(tmp_path / "i.tif", values, names=("red", "nir")), labels, features="ndvi,std:3").X
    assert len(X) == 81 and np.count_nonzero(X[:, 2:], axis=0).tolist() == [0, 9, 9]


@pytest.mark.kernels
@pytest.mark.parametrize(("crs", "size", "metres"), [("EPSG:32633", 10, (10, 10)), ("EPSG:4326", 1e-4, (5.58, 11.141))])
def test_slope_and_aspect_are_in_ground_units(tmp_path, tiles, crs, size, metres):
    rows, columns = np.indices((40, 60))
    heights = 500 + 0.3 * metres[0] * columns + 0.4 * metres[1] * rows  # Rising to the east and the south.
    heights[10, 10] = np.nan
    place = {"crs": crs, "transform": Affine(size, 0, 500_000 if size > 1 else 15, 0, -size, 4e6 if size > 1 else 60)}
    dem, labels = write_raster(tmp_path / "d.tif", heights, "float64", names=["dem"], **place), tmp_path / "l.tif"
    X = cw.read_samples(dem, write_raster(labels, 1 + rows % 2, "uint8", **place), features="slope:dem,aspect:1").X
    inner = np.delete((rows > 0) | (columns > 0), 610) & np.delete((rows % 39 > 0) | (columns % 59 > 0), 610)
    np.testing.assert_allclose(
        X[inner, 1:], [np.degrees([np.arctan(0.5), 2 * np.pi - np.arctan(0.75)])] * inner.sum(), atol=0.02
    )


@needs_shared
@pytest.mark.skipif(not shutil.which("gdaldem"), reason="GDAL's commands are not installed")
@pytest.mark.parametrize("kind", ["slope", "aspect"])
def test_terrain_equals_gdaldem(tmp_path, tiles, kind):
    dem = write_raster(tmp_path / "dem.tif", read_raster(SLOVENIA / "dem.tif"))
    subprocess.run(["gdaldem", kind, "-q", dem, tmp_path / "gdal.tif"], check=True)
    expected = read_raster(tmp_path / "gdal.tif", masked=True).ravel()
    X = cw.read_samples(dem, write_raster(tmp_path / "l.tif", 1 + np.eye(101, 100), "uint8"), features=f"{kind}:1").X
    assert abs((X[:, 1] - expected + 180) % 360 - 180).max() < 0.01


@pytest.mark.kernels
def test_a_series_has_indices_by_date_and_statistics_over_time(tmp_path):
    values = np.random.default_rng(0).integers(1000, 9000, (5, 2, 6, 6))
    names = {"names": ("red", "nir"), "scale": 1e-4, "offset": -0.05}
    files = [write_raster(tmp_path / f"2020-0{at + 1}-01.tif", own, "uint16", **names) for at, own in enumerate(values)]
    samples = cw.read_samples(files, write_raster(tmp_path / "l.tif", 1 + np.eye(6), "uint8"), features="ndvi,time")
    red, nir = (values * 1e-4 - 0.05).reshape(5, 2, -1).transpose(1, 0, 2)
    found = dict(zip(samples.feature_names, samples.X.T, strict=True))
    for name, series in {"red": red, "ndvi": (nir - red) / (nir + red)}.items():
        np.testing.assert_allclose(found[f"{name}_2020-02-01"], series[1], atol=1e-6)
        for statistic in ("min", "max", "mean", "std", "median", "range"):
            expected = getattr(np, statistic.replace("range", "ptp"))(series, axis=0)
            np.testing.assert_allclose(found[f"{name}_{statistic}"], expected, atol=1e-6)


@pytest.mark.kernels
def test_smoothing_and_the_sieve_equal_scipy_and_gdal_for_any_tiles(scene, tiles, out, tmp_path):
    image, _, labels = scene
    model = cw.map_scene(image, labels, out, folds=0, probabilities=tmp_path / "p.tif").model
    plain = read_raster(tmp_path / "p.tif").astype(float)
    usable = np.isfinite(plain[0])
    smooth = np.array([window_mean(band, usable, 7) for band in plain])
    cw.predict(model, image, out, smooth=7, probabilities=tmp_path / "p.tif")
    np.testing.assert_allclose(read_raster(tmp_path / "p.tif"), smooth, atol=1e-6)
    assert (read_raster(out) == usable * (1 + smooth.argmax(axis=0))).all()

    expected = sieve((usable * (1 + plain.argmax(axis=0))).astype("u1"), 12, mask=usable)
    cw.predict(model, image, out, min_area="0.12ha", confidence=tmp_path / "c.tif")
    assert (read_raster(out) == expected).all() and (expected != usable * (1 + plain.argmax(axis=0))).any()
    np.testing.assert_allclose(
        read_raster(tmp_path / "c.tif"), np.take_along_axis(plain, np.maximum(expected, 1)[None] - 1, 0)[0]
    )


def test_a_model_keeps_its_features_and_context_for_files_xarray_and_dask(scene, out, tmp_path):
    image, values, labels = scene
    flags = "--features", "ndvi,std:5,slope:nir", "--smooth", "3", "--majority", "3", "--min-area", "9px"
    run("classwise", "map", image, "--labels", labels, *flags, "-o", out, "--save-model", tmp_path / "m.cw")
    cw.predict(tmp_path / "m.cw", image, tmp_path / "again.tif")
    assert (read_raster(tmp_path / "again.tif") == read_raster(out)).all()
    with rasterio.open(image) as dataset:
        x, y = dataset.xy(0, np.arange(dataset.width))[0], dataset.xy(np.arange(dataset.height), 0)[1]
    array = xr.DataArray(values.astype("f4"), {"band": ["red", "nir"], "y": y, "x": x}, attrs={"crs": "EPSG:32633"})
    for source in (array, array.chunk({"y": 25, "x": 32})):
        assert (cw.classify_xarray(tmp_path / "m.cw", source).values == read_raster(out)).all()
    with pytest.raises(cw.DataError, match="lacks nir"):
        cw.predict(tmp_path / "m.cw", image, out, bands="red")


def test_scores_are_those_of_the_map_that_is_written(scene, out):
    image, _, labels = scene
    report = cw.map_scene(image, labels, out, smooth=5, majority=3)
    written, truth = read_raster(out), read_raster(labels)
    assert cw.evaluate(report.model, image, labels=labels).scores.correct == (written == truth).sum()
    assert report.validation.n == report.without_context.n == (written > 0).sum()
    assert report.validation.accuracy == pytest.approx((written == truth)[written > 0].mean(), abs=0.04)
    assert abs(report.validation.accuracy - report.without_context.accuracy) > 0.002
    assert "after smoothing over 5 x 5 and a majority filter of 3 x 3" in str(report)


@pytest.mark.parametrize("room", [1_000_000, 200_000], ids=["whole", "in windows"])
def test_scores_include_a_minimum_area_that_removes_whole_islands(tmp_path, out, monkeypatch, room):
    monkeypatch.setattr("classwise.pipeline.surroundings._MOST_PIXELS", room)
    within = np.indices((480, 480)) % 160
    is_island = ((within >= 60) & (within < 140)).all(axis=0)
    is_labelled = (abs(within - 100) < 4).all(axis=0) | (abs(within - 20) < 4).all(axis=0)
    image = write_raster(tmp_path / "i.tif", np.random.default_rng(0).normal(10 + 20 * is_island[None]))
    report = cw.map_scene(image, (1 + is_island) * is_labelled, out, min_area="8000px")
    assert (read_raster(out) == 1).all()
    assert (report.validation.accuracy, report.without_context.accuracy) == (0.5, 1)


def test_a_minimum_area_too_large_to_validate_is_told(fields, out, monkeypatch):
    monkeypatch.setattr("classwise.pipeline.surroundings._MOST_PIXELS", 1000)
    with pytest.warns(cw.ClasswiseWarning, match="sees too little of the map"):
        cw.map_scene(*fields[:2], out, min_area="10001px")


def test_no_sample_trains_within_a_halo_of_a_held_out_one():
    pixels = np.argwhere(np.random.default_rng(0).random((80, 80)) < 0.3)
    samples = cw.Samples.of(pixels, pixels.sum(axis=1) % 2, groups=pixels // 20 @ [4, 1])
    folds = Folds(TrainingSet(samples, "blocks", pixels=pixels, halo=3), 5)
    for train, held in folds.splits:
        distances = abs(pixels[:, None] - pixels[held]).max(axis=2).min(axis=1)
        assert np.array_equal(train, np.flatnonzero(distances > 3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "mean:4"}, "odd window size"),
        ({"features": "slope:dem"}, "needs the band dem"),
        ({"features": "time"}, "needs a series"),
        ({"features": "x=band_1**band_2"}, "cannot use"),
        ({"features": "x=__import__('os')"}, "cannot use"),
        ({"features": "auto,ndvi"}, "stands alone"),
        ({"smooth": 101}, "odd size"),
        ({"min_area": 5}, "with its unit"),
        ({"auto": True, "folds": 0}, "needs --folds"),
    ],
)
def test_what_cannot_be_done_is_named(grid, halves, out, options, message):
    with pytest.raises(cw.ClasswiseError, match=message):
        cw.map_scene(grid, halves, out, **options)


def test_a_vast_value_spoils_only_the_windows_that_hold_it():
    band = np.random.default_rng(0).normal(0.2, 0.01, (1, 60, 70)).astype(np.float32)
    stage, coding = Recipe(1, (Input("x"),), ("mean:5", "std:5")).feature_stages[0], np.array([[1, 0, np.nan]])
    before = stage(Block(band, coding)).values
    band[0, 10, 10] = 1e15
    changed = (stage(Block(band, coding)).values != before).any(axis=0)
    assert changed.sum() == 25 and changed[8:13, 8:13].all()
