"""Images and labels as users have them."""

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from rasterio.crs import CRS
from scipy import ndimage

import classwise as cw
from tests.support import EAST, G_MAP, HALVES, NORTH, G, box, read_raster, run, write_raster, write_shapes


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("striped.tif", {"interleave": "band"}),
        ("one_strip.tif", {"blockysize": 600, "compress": "lzw"}),
        ("odd_tiles.tif", {"tiled": True, "blockxsize": 48, "blockysize": 320}),
        ("scene.jp2", {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}),
        ("scene.vrt", {"driver": "VRT"}),
        ("scene.bil", {"driver": "ENVI", "interleave": "bil"}),
    ],
)
def test_any_layout_gives_the_same_map(fields, tmp_path, out, name, options):
    rasterio.shutil.copy(fields[0], tmp_path / name, **{"driver": "GTiff"} | options)
    cw.map_scene(*fields[:2], out)
    cw.map_scene(tmp_path / name, fields[1], tmp_path / "other.tif")
    assert np.array_equal(read_raster(out), read_raster(tmp_path / "other.tif"))


def test_bands_of_other_extents_dtypes_and_spellings_share_one_grid(halves, tmp_path, out):
    spelled = CRS.from_proj4("+proj=tmerc +lon_0=15 +k=0.9996 +x_0=500000 +ellps=WGS84 +units=m")
    first = write_raster(tmp_path / "a.tif", np.pad(G[0], ((2, 0), (1, 0))), "uint8", left=EAST - 10, nodata=255)
    second = write_raster(tmp_path / "b.tif", np.pad(G[1] - 7, ((0, 0), (0, 3))), "int16", crs=spelled, nodata=-7)
    assert len(cw.map_scene([first, second], halves, out).model.classes) == 2
    with rasterio.open(out) as written:
        assert written.bounds == (EAST, NORTH, EAST + 40, NORTH + 40) and np.array_equal(
            written.read(1), G_MAP * (G[1] != 0)
        )
    with pytest.raises(cw.DataError, match="do not overlap"):
        cw.read_samples([first, write_raster(tmp_path / "c.tif", left=EAST + 900)], halves)
    with pytest.raises(cw.DataError, match="do not overlap"):
        cw.read_samples([first, write_raster(tmp_path / "d.tif", crs="EPSG:32634")], halves)


def test_alpha_and_mask_bands_are_masks_unless_they_hold_measurements(halves, tmp_path):
    valid = np.where(np.eye(4), 0, 255)
    rgba = write_raster(tmp_path / "rgba.tif", [*G, G[0], valid], "uint8", photometric="RGB", alpha="YES")
    assert cw.read_samples(rgba, halves).X.shape == (12, 3)
    assert cw.read_samples(
        write_raster(tmp_path / "nir.tif", [*G, *G], "uint8", photometric="RGB", alpha="YES"), halves
    ).X.shape == (16, 4)
    with rasterio.open(write_raster(tmp_path / "masked.tif"), "r+") as dataset:
        dataset.write_mask(valid.astype(np.uint8))
    assert cw.read_samples(tmp_path / "masked.tif", halves).X.shape == (12, 2)


def test_bands_picks_a_subset_by_name_or_number(halves, tmp_path):
    image = write_raster(tmp_path / "i.tif", [*G, G[0] + 50], names=["red", "nir", "swir"])
    samples = cw.read_samples(image, halves, bands=["SWIR", 1])
    assert samples.feature_names == ("swir", "red") and samples.X[0].tolist() == [50, 0]


@pytest.mark.parametrize(
    ("values", "advice"), [(lambda x: x + 1000, "offset of -1000"), (lambda x: x / 10_000, "scale of 10000")]
)
def test_predict_refuses_a_scene_in_other_units(fields, tmp_path, out, recwarn, values, advice):
    model = cw.train(fields[0], labels=fields[1]).model
    cw.classify_raster(model, fields[0], out)
    assert not [warning for warning in recwarn if "unlike" in str(warning.message)]
    with pytest.raises(cw.DataError, match=rf"unlike the training data.*band_\d has median.*{advice}"):
        cw.classify_raster(model, write_raster(tmp_path / "shifted.tif", values(read_raster(fields[0]))), out)


def test_several_scenes_train_one_model_and_keep_their_groups(fields, tmp_path):
    for name in ("a.parquet", "b.csv"):
        cw.convert(fields[0], tmp_path / name, labels=fields[1])
    assert len(set(cw.read_table([tmp_path / "a.parquet", tmp_path / "b.csv"]).groups)) == 36
    report = cw.train([tmp_path / "a.parquet", tmp_path / "b.csv"], folds=3, max_per_class=500, seed=4)
    assert report.model.counts.tolist() == [500] * 3 and "groups" in report.validation.basis
    assert (
        np.mean(read_raster(cw.classify_raster(report.model, fields[0], tmp_path / "m.tif").cover.path) == fields[2])
        > 0.85
    )


def test_labels_that_differ_in_case_or_spaces_are_one_class(grid, tmp_path):
    shapes = [box(0, 0, 10, 40), box(10, 0, 20, 20), box(10, 20, 20, 40), HALVES[1]]
    with pytest.warns(cw.ClasswiseWarning, match="'Лес', 'лес' are taken as one class"):
        samples = cw.read_samples(grid, write_shapes(tmp_path / "a.gpkg", shapes, ["Лес", "Лес ", "лес", "水"]))
    assert (samples.classes.tolist(), samples.labels.counts().tolist()) == (["Лес", "水"], [8, 8])


def test_invalid_polygons_keep_their_area(tmp_path):
    image = write_raster(tmp_path / "i.tif", np.ones((40, 40)), size=1)
    bow_tie = shapely.Polygon(np.array([(0, 0), (40, 40.5), (40, 0), (0, 40.5)]) + [EAST, NORTH])
    twice_round = shapely.Polygon(
        np.array([(0, 0), (30, 0), (30, 30), (10, 30), (10, 10), (40, 10), (40, 40), (0, 40)]) + [EAST, NORTH]
    )
    counts = [
        len(cw.read_samples(image, write_shapes(tmp_path / f"{at}.gpkg", [shape], [1])))
        for at, shape in enumerate((bow_tie, twice_round))
    ]
    assert counts == pytest.approx([810, 1500], abs=12)


def test_nothing_depends_on_the_order_of_the_features(fields, tmp_path):
    shapes = [box(100 * at, 5000 + 70 * (at % 3), 100 * at + 150, 5400) for at in range(20)]
    labels, results = np.arange(20) // 2 % 3, []
    for order in (np.arange(20), np.random.default_rng(0).permutation(20)):
        areas = write_shapes(tmp_path / f"{order[0]}.gpkg", [shapes[at] for at in order], labels[order])
        results.append(cw.train(fields[0], labels=areas, method="forest", trees=5).to_dict()["validation"])
    assert results[0] == results[1]


def test_layers_and_fields_are_listed_when_ambiguous(grid, tmp_path):
    areas = write_shapes(
        tmp_path / "a.gpkg", labels=None, layer="one", coarse=[1, 2], fine=["a", "b"], id=[7, 8], area=[0.5, 0.7]
    )
    with pytest.raises(cw.DataError, match="could hold the classes: coarse, fine;"):
        cw.read_samples(grid, areas)
    write_shapes(areas, layer="two")
    with pytest.raises(cw.DataError, match=r"\(one, two\); name one with --layer"):
        cw.read_samples(grid, areas)
    assert cw.read_samples(grid, areas, layer="one", field="FINE").classes.tolist() == ["a", "b"]


def test_masks_limit_training_and_mapping(grid, halves, tmp_path, out):
    clouds = write_raster(tmp_path / "scl.tif", [[4, 9], [3, 5]], "uint8", size=20)
    assert cw.map_scene(grid, halves, out, mask=clouds, mask_values=[3, 8, 9]).model.counts.tolist() == [4, 4]
    assert np.array_equal(read_raster(out), G_MAP * np.kron(np.eye(2), np.ones((2, 2))))
    top = shapely.box(14.9, 36.1449, 15.1, 36.2)
    degrees = write_raster(
        tmp_path / "m.tif", [[1]], "uint8", crs="EPSG:4326", transform=Affine(0.2, 0, 14.9, 0, -0.0551, 36.2)
    )
    for mask in (write_shapes(tmp_path / "m.gpkg", [top], None, "EPSG:4326"), degrees):
        cw.map_scene(grid, halves, out, mask=mask)
        assert np.array_equal(read_raster(out), G_MAP * [[1], [1], [0], [0]])


@pytest.mark.parametrize(("size", "window_bytes"), [(3, 2**25), (5, 1), (41, 1)])
def test_majority_filter_has_no_seams(tmp_path, out, monkeypatch, size, window_bytes):
    values = np.random.default_rng(size).integers(0, 4, (70, 2200))
    monkeypatch.setattr("classwise.raster.scene._WINDOW_BYTES", window_bytes)
    model = cw.EuclideanClassifier().fit([[1], [2], [3]], [1, 2, 3])
    report = cw.classify_raster(model, write_raster(tmp_path / "i.tif", values, "uint8", nodata=0), out, majority=size)
    votes = np.array(
        [ndimage.uniform_filter(1.0 * (values == k), size, mode="constant") * size**2 for k in (1, 2, 3)]
    ).round()
    expected = np.where(
        (values == 0) | ((votes == votes.max(axis=0)).sum(axis=0) > 1), values, votes.argmax(axis=0) + 1
    )
    assert (
        np.array_equal(read_raster(out), expected)
        and report.cover.pixels[:3].tolist() == np.bincount(expected.ravel())[1:].tolist()
    )


def test_own_colours_and_a_fresh_sidecar(grid, tmp_path, out):
    (tmp_path / "map.tif.ovr").write_text("stale")
    for labels in (["old", "older"], ["a", "b"]):
        areas = write_shapes(tmp_path / f"{labels[0]}.gpkg", labels=labels)
        run(
            "classwise",
            "map",
            grid,
            "--labels",
            areas,
            "-o",
            out,
            "--colors",
            f"{labels[0].upper()}=#010203,{labels[1]}=navy",
        )
    with rasterio.open(out) as written:
        assert [written.colormap(1)[value] for value in (1, 2)] == [(1, 2, 3, 255), (0, 0, 128, 255)]
    assert "old" not in (tmp_path / "map.tif.aux.xml").read_text("utf-8") and not (tmp_path / "map.tif.ovr").exists()


def test_a_model_remembers_which_unnamed_bands_it_took(fields, tmp_path, out):
    model = cw.map_scene(*fields[:2], out, bands=[4, 2, 1]).model
    assert np.array_equal(
        read_raster(cw.classify_raster(model, fields[0], tmp_path / "b.tif").cover.path), read_raster(out)
    )


def test_no_part_of_an_input_is_overwritten(grid, tmp_path):
    painted = write_raster(tmp_path / "l.tif", G_MAP, "uint8")
    rasterio.shutil.copy(painted, tmp_path / "l.vrt", driver="VRT")
    with pytest.raises(cw.DataError, match="is an input"):
        cw.map_scene(grid, tmp_path / "l.vrt", painted)
    with pytest.raises(cw.DataError, match="is an input"):
        cw.train(grid, tmp_path / "a.dbf", labels=write_shapes(tmp_path / "a.shp"))


def test_a_map_serves_as_labels_with_its_names_and_its_mask(grid, tmp_path, out):
    cw.map_scene(grid, write_shapes(tmp_path / "a.gpkg", labels=["west", "east"]), out)
    with rasterio.open(out, "r+") as dataset:
        dataset.write_mask(np.arange(16).reshape(4, 4) < 4)
    assert cw.read_samples(grid, out).y.tolist() == ["west", "west", "east", "east"]


def test_training_pixels_are_never_passed_off_as_a_test(grid, halves):
    assert cw.evaluate(cw.train(grid, labels=halves).model, grid, labels=halves).scores.basis == "training fit"
    with pytest.warns(cw.ClasswiseWarning, match="also in the training areas"):
        assert cw.train(grid, labels=halves, verify=halves).scores.basis == "training fit"


def test_longitudes_wrap_to_the_image(tmp_path):
    image = write_raster(tmp_path / "i.tif", crs="EPSG:4326", transform=Affine(1, 0, 178, 0, -1, 4))
    (tmp_path / "p.csv").write_text("lon,lat,class\n178.5,3.5,a\n-179.5,3.5,b\n")
    assert cw.read_samples(image, tmp_path / "p.csv").X.tolist() == [[0, 0], [10, 10]]


@pytest.mark.parametrize(
    ("old", "new", "words"), [('"Feature"', '"feature"', "only 1 can be read"), ("500020.0", "Infinity", "infinite")]
)
def test_a_mistyped_geojson_feature_is_not_lost_silently(grid, tmp_path, old, new, words):
    path = write_shapes(tmp_path / "a.geojson")
    path.write_text(path.read_text("utf-8").replace(old, new, 1))
    with pytest.raises(cw.DataError, match=words):
        cw.read_samples(grid, path)
