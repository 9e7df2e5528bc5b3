"""Forty faults that users of other tools have reported, each with its right result."""

import numpy as np
import pytest
import rasterio
import shapely

import classwise as cw
from classwise.samples import dense
from tests.products import landsat_product, sentinel_product
from tests.stored_models import FOLDER, queries
from tests.support import (
    CRS,
    EAST,
    G_MAP,
    HALVES,
    NORTH,
    T_X,
    T_Y,
    G,
    box,
    point,
    read_raster,
    run,
    run_json,
    write_raster,
    write_shapes,
)
from tests.test_accuracy import olofsson_2014


def holed(value, values=G, bands=slice(None)):
    values = values.copy()
    values[bands, 1, 1] = value
    return values


G_HOLED = np.where(np.arange(16).reshape(4, 4) == 5, 0, G_MAP)


def libsvm(tmp_path, content, **options):
    (tmp_path / "data").write_text(content, encoding="utf-8")
    return cw.read_table(tmp_path / "data", **options)


def test_areas_in_another_coordinate_system(grid, tmp_path):
    areas = write_shapes(tmp_path / "a.gpkg", [shapely.box(15.0, 36.144718, 15.000222, 36.145079)], [1], "EPSG:4326")
    assert cw.read_samples(grid, areas).X.tolist() == G[:, :, :2].reshape(2, -1).T.tolist()


def test_a_null_label_is_named(grid, tmp_path):
    with pytest.raises(cw.DataError, match="feature 2 has no value in the column 'class'") as error:
        cw.read_samples(grid, write_shapes(tmp_path / "a.gpkg", labels=["a", None]))
    assert "coordinate" not in str(error.value)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_no_coordinate_system(tmp_path, out):
    report = cw.map_scene(write_raster(tmp_path / "g.tif", crs=None), write_shapes(tmp_path / "a.gpkg", crs=None), out)
    assert (
        np.array_equal(read_raster(out), G_MAP)
        and report.to_dict()["mapped_ha"] is None
        and "areas are in pixels" in report.as_text(verbose=True)
    )


def test_a_gap_in_one_band_is_nodata_in_every_output(halves, tmp_path, out):
    extra = {"probabilities": tmp_path / "p.tif", "confidence": tmp_path / "c.tif"}
    cw.map_scene(write_raster(tmp_path / "g.tif", holed(np.nan, bands=1)), halves, out, **extra)
    assert all((read_raster(path, masked=True).mask == (G_HOLED == 0)).all() for path in (out, *extra.values()))


def test_undeclared_nodata(halves, tmp_path, out):
    image = write_raster(tmp_path / "g.tif", holed(-9999))
    assert cw.read_samples(image, halves).X.min() == 0
    assert run_json("map", image, "--labels", halves, "-o", out, "--nodata", "-9999")["training_samples"] == [7, 8]
    assert np.array_equal(read_raster(out), G_HOLED)


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("uint16", 0), ("int16", -9999), ("float32", np.nan), ("float32", -3.4e38), ("int32", -1)]
)
def test_any_nodata_value_gives_the_same_map(halves, tmp_path, out, dtype, nodata):
    cw.map_scene(write_raster(tmp_path / "g.tif", holed(nodata, G + 1), dtype, nodata=nodata), halves, out)
    assert np.array_equal(read_raster(out), G_HOLED)


def test_empty_and_far_pixels(tmp_path, out):
    image = write_raster(tmp_path / "i.tif", [[[np.nan, 1e6]]] * 2)
    cw.classify_raster(cw.GaussianClassifier().fit(T_X, T_Y), image, out, probabilities=tmp_path / "p.tif")
    assert read_raster(out).tolist() == [[0, 2]] and read_raster(tmp_path / "p.tif")[:, 0, 1].tolist() == [0, 1]


def test_areas_over_nodata(tmp_path):
    image = write_raster(tmp_path / "g.tif", np.where(np.arange(4) == 0, -1, G), nodata=-1)
    with pytest.warns(cw.ClasswiseWarning, match="4 pixels dropped as nodata"):
        assert len(cw.read_samples(image, write_shapes(tmp_path / "a.gpkg", HALVES[:1], [1]))) == 4


def test_a_declared_offset_is_honoured(halves, tmp_path, out):
    old = write_raster(tmp_path / "old.tif", G * 100 + 300, "uint16", scale=1e-4)
    new = write_raster(tmp_path / "new.tif", np.full((2, 1, 1), 1400), "uint16", scale=1e-4, offset=-0.1)
    cw.classify_raster(cw.train(old, labels=halves).model, new, out)
    assert read_raster(out).item() == 1


def test_an_offset_that_was_already_applied(halves, tmp_path):
    image = write_raster(tmp_path / "g.tif", G + 400, "uint16", scale=1e-4, offset=-0.1)
    with pytest.raises(cw.DataError, match=r"most values .* negative.*--band-offset=0"):
        cw.read_samples(image, halves)
    assert cw.read_samples(image, halves, band_offset=0).X.min() == pytest.approx(0.04)


@pytest.mark.parametrize(("offset", "reflectance"), [(-1000, 0.04), (None, 0.14)])
def test_the_offset_comes_from_the_products_metadata(halves, tmp_path, offset, reflectance):
    assert np.allclose(cw.read_samples(sentinel_product(tmp_path, offset), halves).X, reflectance)


def test_landsat_is_masked_before_scaling_and_not_clipped(halves, tmp_path):
    samples = cw.read_samples(landsat_product(tmp_path, np.tile([0, 1, 18639, 18639], (4, 1))), halves)
    assert len(samples) == 12 and samples.X[:2, 0] == pytest.approx([-0.1999725, 0.3125725])


def test_bands_of_different_resolutions(grid, halves, tmp_path, out):
    coarse = write_raster(tmp_path / "coarse.tif", [[1, 2], [3, 4]], "uint8", size=20)
    assert (
        "resampled by nearest neighbour" in run("classwise", "map", coarse, grid, "--labels", halves, "-o", out).stderr
    )
    assert np.array_equal(read_raster(out), G_MAP)
    assert np.array_equal(
        cw.read_samples([grid, coarse], halves).X[:, 2].reshape(4, 4), np.kron([[1, 2], [3, 4]], np.ones((2, 2)))
    )


def test_bands_match_by_name(halves, tmp_path, out):
    bands = {"B08": G[0], "B8A": 12 - G[1], "B11": G[0] * 3, "B12": 90 - G[1] * 5}
    paths = [write_raster(tmp_path / f"T33_20200101_{name}_20m.tif", values) for name, values in bands.items()]
    cw.classify_raster(cw.train(paths, labels=halves, method="euclidean").model, sorted(paths), out)
    assert np.array_equal(read_raster(out), G_MAP)


def test_bands_are_selected_by_name_or_both_sets_are_listed(halves, tmp_path, out):
    model = cw.train(write_raster(tmp_path / "a.tif", G[0], names=["ndvi"]), labels=halves).model
    cw.classify_raster(model, write_raster(tmp_path / "b.tif", [12 - G[0], G[0]], names=["evi", "NDVI"]), out)
    assert np.array_equal(read_raster(out), G_MAP)
    with pytest.raises(cw.DataError, match="takes ndvi, and the data has evi, savi"):
        cw.classify_raster(model, write_raster(tmp_path / "c.tif", names=["evi", "savi"]), out)
    with pytest.raises(cw.DataError, match=r"1 band \(ndvi\), but .* has 2 \(band_1, band_2\)"):
        cw.classify_raster(model, write_raster(tmp_path / "d.tif"), out)


def test_text_labels(grid, tmp_path, out):
    assert "forêt" in str(cw.map_scene(grid, write_shapes(tmp_path / "a.gpkg", labels=["water", "forêt"]), out))
    with rasterio.open(out) as written:
        assert np.array_equal(written.read(1), 3 - G_MAP) and written.tags()["CLASS_1"] == "forêt"


def test_class_0_is_not_nodata(tmp_path, out):
    cw.map_scene(write_raster(tmp_path / "g.tif", holed(np.nan)), write_shapes(tmp_path / "a.gpkg", labels=[0, 1]), out)
    assert np.array_equal(read_raster(out, masked=True).astype(int).filled(-1), G_HOLED - 1)


@pytest.mark.parametrize(
    ("labels", "dtype"),
    [
        ([10, 20, 30], "uint8"),
        ([0, 255, 7], "uint8"),
        ([-1, 0, 1], "int8"),
        ([311.0, 512.0, 2.0], "uint16"),
        ([-500, 0, 70_000], "int32"),
    ],
)
def test_ids_are_kept_in_the_smallest_dtype(tmp_path, out, labels, dtype):
    image = write_raster(tmp_path / "g.tif", np.dstack([G, G[:, :, 2:] + 10]))
    cw.map_scene(image, write_shapes(tmp_path / "a.gpkg", [*HALVES, box(40, 0, 60, 40)], labels), out)
    written = read_raster(out, masked=True)
    assert written[0, ::2].tolist() == labels and written.dtype == dtype


def test_a_polygon_smaller_than_a_pixel(grid, tmp_path):
    areas = write_shapes(tmp_path / "a.gpkg", [box(1, 1, 4, 4), HALVES[1]])
    with pytest.warns(cw.ClasswiseWarning, match=r"feature 1\) with no pixel centre.*--all-touched"):
        cw.read_samples(grid, areas)
    assert np.sum(cw.read_samples(grid, areas, all_touched=True).y == 1) == 1


@pytest.mark.parametrize("order", [1, -1])
def test_overlapping_classes(grid, tmp_path, order):
    areas = write_shapes(tmp_path / "a.gpkg", [box(0, 0, 30, 40), HALVES[1]][::order], [1, 2][::order])
    with pytest.warns(cw.ClasswiseWarning, match="4 pixels left out as in conflict"):
        assert cw.read_samples(grid, areas).labels.counts().tolist() == [8, 4]


def test_training_on_polygons_and_scoring_on_points(grid, halves, tmp_path):
    points = write_shapes(tmp_path / "p.gpkg", [point(5, 5), point(15, 35), point(25, 5), point(35, 15)], [1, 1, 2, 1])
    assert cw.evaluate(cw.train(grid, labels=halves).model, grid, labels=points).to_dict()["confusion"] == [
        [2, 1],
        [0, 1],
    ]


def test_a_band_constant_within_a_class():
    with pytest.warns(cw.ClasswiseWarning, match="feature 2 is constant in class 1"):
        estimator = cw.GaussianClassifier().fit([[0, 5], [1, 5], [2, 5], [3, 5], *T_X[4:]], T_Y)
    assert estimator.predict([[1.5, 5]]) == [1]


@pytest.mark.parametrize("thin", [[[5, 5], [6, 6]], [[5, 5]]])
def test_a_thin_class_is_kept(thin):
    with pytest.warns(cw.ClasswiseWarning, match="classes 1, 2, 3 have at most 4 samples"):
        estimator = cw.GaussianClassifier().fit([*T_X, *thin], [*T_Y, *[3] * len(thin)])
    assert estimator.predict([[1, 1], [11, 11], *thin]).tolist() == [1, 2, *[3] * len(thin)]


def test_a_repeated_band():
    X = T_X[:, [0, 1, 0]]
    with pytest.warns(cw.ClasswiseWarning, match="feature 3 is redundant"):
        assert np.array_equal(cw.GaussianClassifier().fit(X, T_Y).predict(X), T_Y)


def test_any_units():
    assert np.array_equal(cw.GaussianClassifier().fit(T_X * 1e-4, T_Y).predict(T_X * 1e-4), T_Y)
    y = np.arange(500) % 2
    X = np.random.default_rng(0).normal(0.1 + 0.003 * y[:, None], 0.005, (500, 6))
    assert np.array_equal(
        cw.GaussianClassifier().fit(X, y).predict(X), cw.GaussianClassifier().fit(X * 1e4, y).predict(X * 1e4)
    )


def virtual_scene(folder, side):
    """Ten bands of zeros, with G in two opposite corners."""
    write_raster(folder / "g.tif", G + 1, "uint16")
    source = '<SimpleSource><SourceFilename relativeToVRT="1">g.tif</SourceFilename><SourceBand>{}</SourceBand>'
    source += '<SrcRect xOff="0" yOff="0" xSize="4" ySize="4"/>'
    source += '<DstRect xOff="{}" yOff="{}" xSize="4" ySize="4"/></SimpleSource>'
    corners = [
        source.format(band % 2 + 1, 0, side - 4) + source.format(band % 2 + 1, side - 4, 0) for band in range(10)
    ]
    bands = "".join(f'<VRTRasterBand dataType="UInt16">{sources}</VRTRasterBand>' for sources in corners)
    place = f"<SRS>{CRS}</SRS><GeoTransform>{EAST},10,0,{NORTH + 10 * side},0,-10</GeoTransform>"
    (folder / "v.vrt").write_text(f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{place}{bands}</VRTDataset>')
    far = [shapely.transform(half, lambda points: points + 10 * (side - 4)) for half in HALVES]
    return folder / "v.vrt", write_shapes(folder / "a.gpkg", [*HALVES, *far], [1, 2, 1, 2])


def test_any_window_size_gives_the_same_map(fields, tmp_path, out, monkeypatch):
    cw.map_scene(*fields[:2], out)
    monkeypatch.setattr("classwise.raster.scene._WINDOW_BYTES", 1)
    cw.map_scene(*fields[:2], tmp_path / "small.tif")
    assert np.array_equal(read_raster(out), read_raster(tmp_path / "small.tif"))


@pytest.mark.parametrize(("side", "method"), [(10_980, "gaussian"), (3000, "svm")])
def test_sampling_and_output_go_by_window(tmp_path, out, monkeypatch, side, method):
    from classwise.raster.scene import Scene

    image, areas = virtual_scene(tmp_path, side)
    sizes, read = [], Scene.read
    monkeypatch.setattr(
        Scene, "read", lambda scene, window: sizes.append(window.width * window.height) or read(scene, window)
    )
    model = cw.train(image, labels=areas, method=method, nodata="none").model
    assert sum(sizes) == 32
    probabilities = tmp_path / "p.tif" if method == "svm" else None
    report = cw.classify_raster(model, image, out, probabilities=probabilities, nodata="none")
    assert max(sizes) * 20 < 2**25 and report.cover.pixels[:2].tolist() == [side**2 - 16, 16]


def test_index_0(tmp_path):
    samples = libsvm(tmp_path, "1 0:4 1:5\n")
    assert (samples.X.tolist(), samples.index_base) == ([[4, 5]], 0)


def test_unsorted_and_repeated_indices(tmp_path):
    assert libsvm(tmp_path, "1 2:3 1:1\n").X.tolist() == [[1, 3]]
    with pytest.raises(cw.DataError, match="line 2: '1:2' repeats the index 1"):
        libsvm(tmp_path, "1 2:1 1:1\n1 1:1 1:2\n")


def test_svmlight_extensions(tmp_path):
    samples = libsvm(tmp_path, "\ufeff1 qid:3 1:2 # note\r\n\r\n+1\t1:3\r\n2\r\n")
    assert (dense(samples.X).tolist(), samples.y.tolist()) == ([[2], [3], [0]], [1, 1, 2])


def test_a_dot_as_a_value(tmp_path):
    with pytest.raises(cw.DataError, match=r"line 1: the value in '1:\.'"):
        libsvm(tmp_path, "1 1:. 2:3\n")


def test_narrower_and_wider_test_files(tmp_path):
    model = cw.EuclideanClassifier().fit(np.eye(3), [1, 2, 3])
    with pytest.warns(cw.ClasswiseWarning, match="ignored 1 value of features beyond the 3"):
        assert dense(libsvm(tmp_path, "1 1:1\n1 1:1 5:1\n", model=model).X).tolist() == [[1, 0, 0]] * 2


def test_tiny_classes_do_not_invert_the_sigmoid():
    X = [[-1, -1], [1, 1]]
    estimator = cw.SVMClassifier().fit(X, [0, 1])
    assert estimator.predict(X).tolist() == [0, 1] and np.diag(estimator.predict_proba(X)).min() > 0.6


@pytest.mark.parametrize("labels", [[0, 1], [1, 0]])
def test_ties_do_not_depend_on_class_names(labels):
    assert cw.KNNClassifier(2).fit([[0], [3]], labels).predict([[1]]) == labels[:1]
    assert cw.KNNClassifier(1).fit([[-1], [1]], labels).predict([[0]]) == labels[1:]


@pytest.mark.parametrize("copies", [1, 1000, 50_000])
def test_exact_distances_near_10000(copies):
    library = np.array([[10001, 10000, 10000, 10000], [10000] * 4], np.float32)
    distances, rows = cw.KNNClassifier(2).fit(library, [0, 1]).kneighbors(np.tile(library[1], (copies, 1)))
    assert (distances == [0, 1]).all() and (rows == [1, 0]).all()


@pytest.mark.parametrize("scale", ["max-abs", "none"])
def test_large_values_do_not_stall_the_svm(scale):
    estimator = cw.SVMClassifier(scale=scale).fit(T_X * [10_000, 1], T_Y)
    assert np.array_equal(estimator.predict(T_X * [10_000, 1]), T_Y) and not estimator.model_.notes


def test_polygons_are_held_out_whole(tmp_path):
    values = 10 * np.arange(20)[:, None] + 0.01 * np.arange(25)
    image = write_raster(tmp_path / "i.tif", values[::-1])
    areas = write_shapes(
        tmp_path / "a.gpkg", [box(0, 10 * at, 250, 10 * at + 10) for at in range(20)], np.arange(20) % 2
    )
    samples = cw.read_samples(image, areas)
    estimator = cw.KNNClassifier(1).fit(samples.X, samples.y)
    assert (
        np.mean(estimator.leave_one_out() == samples.y),
        np.mean(estimator.leave_one_out(samples.groups) == samples.y),
    ) == (1, 0)
    assert cw.train(image, labels=areas, method="knn", k=1, leave_one_out=True).validation.accuracy == 0
    assert cw.train(image, labels=areas, method="knn", k=1).validation.accuracy < 0.25


def test_plain_and_area_weighted_accuracy_are_both_labelled(tmp_path):
    text = cw.assess(*olofsson_2014(tmp_path)).as_text(verbose=True)
    adjusted, plain = text.split("587 of 640 correct (sample counts, not weighted by area)")
    assert "91.72%" in plain
    assert "Accuracy of the map (area-adjusted" in adjusted and "94.65%" in adjusted


def test_users_and_producers_accuracy_are_not_interchanged(tmp_path):
    mapped = write_raster(tmp_path / "m.tif", [[1] * 10 + [2] * 10], "uint8")
    points = write_shapes(tmp_path / "p.gpkg", [point(10 * at + 5, 5) for at in range(20)], [1] * 8 + [2] * 12)
    result = cw.assess(mapped, points).to_dict()
    assert result["users_accuracy"] == pytest.approx([0.8, 1]) and result["producers_accuracy"] == pytest.approx(
        [1, 10 / 12]
    )
    assert result["confusion"] == [[8, 0], [2, 10]]


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.cw")), ids=lambda path: path.stem)
def test_stored_models_keep_their_predictions(path):
    model, expected = cw.load(path).model_, np.loadtxt(path.with_suffix(".txt"))
    assert np.allclose(
        np.column_stack(model.classify(queries(model.n_features), probabilities=True)), expected, atol=1e-9
    )
