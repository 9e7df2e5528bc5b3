"""What comes after a first map: clean-up, polygons, zones, change and parcels."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio.raw
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.features import geometry_mask, shapes, sieve
from scipy import ndimage
from sklearn.cluster import KMeans

import classwise as cw
from classwise.pipeline import polygons
from classwise.raster.scene import Scene
from tests.support import (
    CRS,
    G_MAP,
    HALVES,
    G,
    box,
    point,
    read_raster,
    run_json,
    write_raster,
    write_shapes,
)

NAMES = {10: "forest", 20: "maize", 30: "wheat", 40: "water"}


def patches(seed, shape=(150, 130)):
    random = np.random.default_rng(seed)
    values = 10 + 10 * ndimage.gaussian_filter(random.normal(size=(4, *shape)), (0, 1.5, 1.5)).argmax(axis=0)
    values[40:50, 20:70] = 0
    return values.astype("u1")


def write_map(path, values, names=NAMES, **profile):
    with rasterio.open(write_raster(path, values, "uint8", nodata=0, **profile), "r+") as dataset:
        dataset.update_tags(**{f"CLASS_{value}": name for value, name in names.items()})
        dataset.write_colormap(1, {value: (value, 100, 50, 255) for value in names})
    return path


@pytest.fixture
def first(tmp_path, monkeypatch):
    monkeypatch.setattr(Scene, "window_shape", lambda *_: (32, 48))
    return write_map(tmp_path / "first.tif", patches(0))


def blobs(count, side, seed=0):
    random = np.random.default_rng(seed)
    centres = random.uniform(-50, side + 50, (count, 2))
    return [
        point(*centre).buffer(radius).difference(point(*centre).buffer(radius / 3))
        for centre, radius in zip(centres, random.uniform(20, side / 4, count), strict=True)
    ]


def inside(shape, path):
    with rasterio.open(path) as dataset:
        return geometry_mask([shape], dataset.shape, dataset.transform, invert=True)


def test_clean_merges_filters_and_sieves(first, out):
    merged = np.where(patches(0) == 30, 20, patches(0))
    votes = np.array(
        [ndimage.correlate((merged == value) * 1, np.ones((3, 3)), mode="constant") for value in (10, 20, 40)]
    )
    is_clear = (votes == votes.max(axis=0)).sum(axis=0) == 1
    filtered = np.where(is_clear & (merged > 0), np.take([10, 20, 40], votes.argmax(axis=0)), merged).astype("u1")
    report = cw.clean(first, out, merge="crops=Maize+30,lake=water", majority=3, min_area="0.2ha")
    assert (read_raster(out) == sieve(filtered, 20, mask=filtered > 0)).all()
    assert report.cover.legend.entries() == [
        (10, "forest", "#0a6432"),
        (20, "crops", "#146432"),
        (40, "lake", "#286432"),
    ]
    assert cw.inspect(out).to_dict()["classes"] == ["forest", "crops", "lake"]
    with pytest.raises(cw.OptionError, match="'rice' is no class"):
        cw.clean(first, out, merge="crops=rice")


@pytest.mark.parametrize(("dtype", "nodata"), [("float32", np.nan), ("int16", -1), ("uint8", None)])
def test_a_map_from_another_tool_keeps_its_values(tmp_path, out, dtype, nodata):
    values = np.where(patches(0) == 0, nodata or 0, patches(0) // 10 - 1.0)
    cw.clean(write_raster(tmp_path / "other.tif", values, dtype, nodata=nodata), out)
    written = read_raster(out, masked=True)
    assert (written.mask == ((patches(0) == 0) & (nodata is not None))).all() and (written == values).all()


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "fgb"])
def test_polygons_are_gdals_for_the_whole_map(first, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(polygons, "_STRIP_PIXELS", 1)
    cw.convert(first, tmp_path / f"p.{suffix}")
    found = gpd.read_file(tmp_path / f"p.{suffix}")
    with rasterio.open(first) as dataset:
        expected = [
            (NAMES[value], shapely.geometry.shape(shape))
            for shape, value in shapes(patches(0), patches(0) > 0, transform=dataset.transform)
        ]

    def described(pairs):
        return sorted((name, shape.bounds, shape.area, shape.length) for name, shape in pairs)

    assert described(zip(found["class"], found.geometry, strict=True)) == described(expected)
    assert found.is_valid.all() and np.allclose(found["hectares"], found.area / 1e4)


def test_a_geopackage_with_other_layers_is_not_replaced(first, tmp_path):
    with pytest.raises(cw.DataError, match="roads, which would be lost"):
        cw.convert(first, write_shapes(tmp_path / "project.gpkg", layer="roads"))


@pytest.mark.kernels
def test_zones_count_the_pixels_that_gdal_puts_in_them(first, tmp_path):
    zones = [*blobs(12, 1300), shapely.MultiPolygon([box(0, 0, 203, 101), box(502, 507, 701, 903)])]
    path = write_shapes(tmp_path / "zones.gpkg", zones, None, name=[f"zone {at}" for at in range(13)])
    found = run_json("inspect", first, "--zones", path)
    counts = np.array([np.bincount(patches(0)[inside(zone, first)] // 10, minlength=5) for zone in zones])
    np.testing.assert_allclose(np.column_stack([found["no_class"], found["hectares"]]), counts / 100)
    assert found["zones"][3] == "zone 3" and found["classes"] == list(NAMES.values())
    assert cw.inspect(path).to_dict()["fields"] == [{"name": "name", "values": 13, "empty": 0}]


@pytest.mark.kernels
def test_change_pairs_classes_by_name_across_codes_and_grids(first, out, tmp_path):
    names = {1: "Water", 2: "wheat", 3: "town", 4: "forest"}
    later = patches(1) // 10
    second = write_map(tmp_path / "second.tif", np.kron(later, np.ones((2, 2)))[:, 20:], names, size=5, left=500_100)
    report = cw.change(first, second, out)
    later[:, :10] = 0
    expected = pd.crosstab(pd.Series(patches(0).ravel()).map(NAMES), pd.Series(later.ravel()).map(names).str.lower())
    assert report.classes == [*NAMES.values(), "town"]
    np.testing.assert_allclose(
        report.hectares, expected.reindex(report.classes, columns=report.classes, fill_value=0) / 100
    )
    values = report.to_dict()["pixel_values"]
    assert ((read_raster(out) == values["maize to town"]) == ((patches(0) == 20) & (later == 3))).all()
    assert "stable maize" not in cw.inspect(out).to_dict()["classes"] and "false change" in str(report)


@pytest.mark.kernels
def test_each_parcel_takes_the_mean_of_its_pixels_probabilities(fields, out, tmp_path):
    model = cw.map_scene(*fields[:2], out, folds=0, probabilities=tmp_path / "p.tif").model
    parcels = [*blobs(8, 5900), box(-900, -900, -800, -800), None]
    own = gpd.GeoDataFrame(
        {"owner": list("abcdefghij"), "year": pd.array([2020] * 9 + [None], "Int64")}, geometry=parcels, crs=CRS
    )
    own.to_crs(4326).to_file(tmp_path / "parcels.gpkg")
    cw.predict(model, fields[0], tmp_path / "out.gpkg", objects=tmp_path / "parcels.gpkg")
    found, probabilities = gpd.read_file(tmp_path / "out.gpkg"), read_raster(tmp_path / "p.tif")
    means = np.array([probabilities[:, inside(parcel, out)].mean(axis=1) for parcel in parcels[:8]])
    assert found["predicted"][:8].tolist() == model.classes[means.argmax(axis=1)].tolist()
    np.testing.assert_allclose(found["confidence"][:8], means.max(axis=1), atol=1e-4)
    assert found["pixels"].tolist() == [*(inside(parcel, out).sum() for parcel in parcels[:8]), 0, 0]
    assert found["predicted"][8:].isna().all() and found.crs == 4326
    assert found["owner"].tolist() == own["owner"].tolist() and found["year"].isna().sum() == 1


def test_clusters_are_as_tight_as_scikit_learns(fields, out):
    cw.cluster(fields[0], out, clusters=5)
    X, found = read_raster(fields[0]).reshape(4, -1).T[::7].astype(float), read_raster(out).ravel()[::7]
    scatter = sum(((X[found == k] - X[found == k].mean(axis=0)) ** 2).sum() for k in range(1, 6))
    assert scatter < 1.02 * KMeans(5, n_init=3, random_state=0).fit(X).inertia_


def test_zones_are_within_their_edge_pixels_of_exactextracts(first):
    exactextract = pytest.importorskip("exactextract", reason="exactextract is not installed")
    zones = gpd.GeoDataFrame(geometry=[point(600, 700).buffer(500), box(703, 104, 1207, 1302)], crs=CRS)
    exact = exactextract.exact_extract(str(first), zones, ["unique", "frac", "count"], output="pandas")
    with rasterio.open(first) as dataset:
        hectares = np.prod(dataset.res) / 1e4
    for ours, theirs in zip(cw.inspect(first, zones=zones).areas, exact.to_dict("records"), strict=True):
        expected = theirs["frac"][np.argsort(theirs["unique"])] * theirs["count"] * hectares
        assert ours[:4] == pytest.approx(expected, rel=0.02)


def test_polygons_and_shares_in_degrees_have_ground_areas(tmp_path, monkeypatch):
    monkeypatch.setattr(polygons, "_STRIP_PIXELS", 1)
    values = np.ones((160, 40))
    values[10:70, 5:35] = 2
    path = write_raster(tmp_path / "m.tif", values, "uint8", crs="EPSG:4326", transform=Affine(0.5, 0, 0, 0, -0.5, 80))
    report = cw.convert(path, tmp_path / "p.gpkg")
    found = gpd.read_file(tmp_path / "p.gpkg").sort_values("class")
    true = found.to_crs("EPSG:6933").area.to_numpy() / 1e4  # An equal-area projection in which meridians stay straight.
    assert found["hectares"].to_numpy() == pytest.approx(true, rel=1e-4)
    assert f"{true[1] / true.sum():.1%}" in str(report)


def test_overlapping_features_of_one_zone_count_once_and_zones_off_the_map_are_named(first):
    shapes = [box(0, 0, 300, 300), box(100, 0, 400, 300), box(1000, 0, 2000, 300)]
    zones = gpd.GeoDataFrame({"name": ["A", "A", "B"]}, geometry=shapes, crs=CRS)
    with pytest.warns(cw.ClasswiseWarning, match="zone B reaches beyond"):
        found = cw.inspect(first, zones=zones).areas
    assert found[0] == pytest.approx(cw.inspect(first, zones=box(0, 0, 400, 300)).areas[0])


def test_change_says_what_it_could_not_compare_and_keeps_the_training_areas(fields, out, tmp_path):
    cw.map_scene(*fields[:2], earlier := tmp_path / "a.tif")
    cw.clean(earlier, later := tmp_path / "b.tif", mask=box(0, 0, 3000, 6000))
    with pytest.warns(cw.ClasswiseWarning, match="50% of"):
        report = cw.change(earlier, later, out)
    assert report.not_compared == pytest.approx(report.hectares.sum())
    areas = gpd.read_file(fields[1])
    areas["class"] = areas["class"] + " to " + areas["class"]
    with pytest.warns(cw.ClasswiseWarning, match="trained on"):
        assert cw.assess(out, areas).scores.accuracy > 0.8


def test_a_map_renumbered_by_clean_pairs_by_its_new_numbers(tmp_path, out):
    write_raster(tmp_path / "a.tif", patches(0) // 10, "uint8", nodata=0)
    write_raster(tmp_path / "b.tif", patches(0), "uint8", nodata=0)
    cw.clean(tmp_path / "b.tif", tmp_path / "c.tif", merge="1=10,2=20,3=30,4=40")
    pixels = cw.change(tmp_path / "a.tif", tmp_path / "c.tif", out).pixels
    assert np.trace(pixels) == pixels.sum()


def test_parcels_keep_their_ids_and_heights_and_a_field_called_fid(fields, tmp_path):
    model, output = cw.train(fields[0], labels=fields[1], folds=0).model, tmp_path / "out.gpkg"
    shapes = shapely.force_3d([box(0, 0, 90, 90), box(200, 0, 290, 90)], 7)
    gpd.GeoDataFrame({"fid": [10, 30]}, geometry=shapes, crs=CRS).to_file(tmp_path / "in.gpkg")
    cw.predict(model, fields[0], output, objects=tmp_path / "in.gpkg")
    found = gpd.read_file(output, fid_as_index=True)
    assert found.index.tolist() == [10, 30] and found.has_z.all()
    cw.predict(model, fields[0], output, objects=gpd.GeoDataFrame({"fid": [4, 4]}, geometry=shapes, crs=CRS))
    assert gpd.read_file(output)["fid"].tolist() == [4, 4]


@pytest.mark.parametrize("suffix", [".tex", ".csv", ".html"])
def test_no_report_names_a_local_folder(first, out, tmp_path, suffix):
    cw.write_report(cw.clean(first, out, majority=3), path := tmp_path / f"report{suffix}")
    assert tmp_path.parent.name not in path.read_text("utf-8")


def test_a_geopackage_with_a_table_or_a_raster_is_not_replaced(tmp_path):
    source = write_raster(tmp_path / "m.tif", G_MAP, "uint8")
    pyogrio.raw.write(tmp_path / "notes.gpkg", None, [np.arange(3)], ["visit"], layer="visits")
    write_raster(tmp_path / "ortho.gpkg", G_MAP, "uint8", driver="GPKG")
    for name in ("notes.gpkg", "ortho.gpkg"):
        with pytest.raises(cw.DataError, match="would be lost"):
            cw.convert(source, tmp_path / name)


def test_parcels_keep_long_ids_beside_a_gap_and_may_be_rejected(tmp_path, grid, halves):
    parcels, ids = tmp_path / "parcels.gpkg", np.array([2**53 + 1, 0])
    pyogrio.raw.write(parcels, shapely.to_wkb(HALVES), [ids], ["number"], [ids == 0], geometry_type="Polygon", crs=CRS)
    model = cw.train(grid, labels=halves, folds=0, reject=0.01).model
    cw.predict(
        model,
        write_raster(tmp_path / "far.tif", G + 30 * (G_MAP == 2)),
        tmp_path / "o.gpkg",
        objects=parcels,
        as_is=True,
    )
    with closing(sqlite3.connect(tmp_path / "o.gpkg")) as database:
        assert database.execute("SELECT number, predicted FROM o").fetchall() == [(2**53 + 1, 1), (None, -1)]


def test_a_sample_with_an_analysts_own_fields_is_not_replaced(tmp_path):
    points = write_shapes(tmp_path / "p.geojson", [point(5, 5)], None, reference=[""], Year_seen=[2020])
    with pytest.raises(cw.DataError, match="would be lost"):
        cw.sample_map(write_raster(tmp_path / "m.tif", G_MAP, "uint8"), points, count=4)


def test_zones_may_have_lists_among_their_fields(tmp_path):
    features = [
        {"type": "Feature", "properties": {"name": name, "tags": ["x", "y"]}, "geometry": shape.__geo_interface__}
        for name, shape in zip("ab", HALVES, strict=True)
    ]
    zones, system = tmp_path / "z.geojson", {"type": "name", "properties": {"name": CRS}}
    zones.write_text(json.dumps({"type": "FeatureCollection", "crs": system, "features": features}))
    source = write_raster(tmp_path / "m.tif", G_MAP, "uint8")
    assert cw.inspect(source, zones=zones).zones == ["a", "b"]
    assert [own["kind"] for own in cw.inspect([zones, source]).summary["files"]] == ["shapes", "image"]


def test_parcels_keep_their_time_zones_lists_and_ids(tmp_path, grid, halves):
    fields = [
        {"seen": when, "crops": ["soy", "maize"], "geom": "x"}
        for when in ("2020-03-01T10:00:00+05:45", "2020-03-01T10:00:00Z")
    ]
    features = [
        {"type": "Feature", "id": 501 + at, "properties": own, "geometry": HALVES[at].__geo_interface__}
        for at, own in enumerate(fields)
    ]
    parcels, system = tmp_path / "p.geojson", {"type": "name", "properties": {"name": CRS}}
    parcels.write_text(json.dumps({"type": "FeatureCollection", "crs": system, "features": features}))
    cw.predict(cw.train(grid, labels=halves, folds=0).model, grid, tmp_path / "o.gpkg", objects=parcels)
    with closing(sqlite3.connect(tmp_path / "o.gpkg")) as database:
        rows = database.execute("SELECT id, seen, crops, geom FROM o").fetchall()
    for at, (number, seen, crops, geom) in enumerate(rows):
        assert datetime.fromisoformat(seen) == datetime.fromisoformat(fields[at]["seen"])
        assert (number, json.loads(crops), geom) == (501 + at, ["soy", "maize"], "x")


def test_change_refuses_values_that_pair_other_classes_and_names_lone_ones(tmp_path, out):
    plain = write_raster(tmp_path / "plain.tif", G_MAP, "uint8")
    cw.clean(write_raster(tmp_path / "swapped.tif", 3 - G_MAP, "uint8"), tmp_path / "a.tif", merge="water=1,land=2")
    with pytest.raises(cw.DataError, match="number their classes differently"):
        cw.change(tmp_path / "a.tif", plain, out)
    cw.clean(tmp_path / "a.tif", tmp_path / "b.tif", merge="lake=water")
    with pytest.warns(cw.ClasswiseWarning, match="has no class (lake|water)"):
        cw.change(tmp_path / "a.tif", tmp_path / "b.tif", out)
