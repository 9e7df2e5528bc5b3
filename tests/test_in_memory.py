"""Objects in memory give what their files give."""

import geopandas
import numpy as np
import pandas as pd
import polars as pl
import pytest
import rasterio
import xarray as xr

import classwise as cw
from tests.support import CRS, EAST, G_MAP, NORTH, T_X, T_Y, G, blobs, read_raster


def data_array(path):
    centres = 10 * np.arange(600) + 5
    coordinates = {"y": NORTH + centres[::-1], "x": EAST + centres}
    return xr.DataArray(read_raster(path), coordinates, ("band", "y", "x"), attrs={"crs": CRS})


@pytest.mark.parametrize(
    "opened",
    [rasterio.open, data_array, lambda path: data_array(path).chunk(x=250), lambda path: data_array(path).T],
    ids=["rasterio", "xarray", "dask", "transposed"],
)
def test_an_image_and_a_geodataframe(fields, tmp_path, out, opened):
    expected = cw.map_scene(*fields[:2], tmp_path / "files.tif", majority=3)
    report = cw.map_scene(opened(fields[0]), geopandas.read_file(fields[1]).to_crs(4326), out, majority=3)
    assert np.array_equal(read_raster(out), read_raster(tmp_path / "files.tif"))
    assert report.to_dict()["mapped_ha"] == pytest.approx(expected.to_dict()["mapped_ha"])


def test_plain_arrays_as_the_image_and_its_labels(fields, out):
    cw.map_scene(read_raster(fields[0]), fields[2], out)
    assert np.mean(read_raster(out) == fields[2]) > 0.9


@pytest.mark.parametrize("kind", ["pandas", "polars", "samples"])
def test_a_table(tmp_path, kind):
    X, y = blobs(200, 3)
    columns = dict(zip("abc", X.T, strict=True)) | {"class": y}
    pl.DataFrame(columns).write_parquet(tmp_path / "t.parquet")
    tables = {
        "pandas": pd.DataFrame(columns),
        "polars": pl.DataFrame(columns),
        "samples": cw.Samples.of(X, y, feature_names=("a", "b", "c")),
    }
    expected, found = (cw.train(table, folds=3) for table in (tmp_path / "t.parquet", tables[kind]))
    assert found.to_dict()["validation"] == expected.to_dict()["validation"]
    assert cw.evaluate(expected.model, tables[kind]).scores.basis == "training fit"


@pytest.mark.parametrize("thing", [{"a": 1}, np.zeros(5), xr.DataArray(np.zeros(5))], ids=["dict", "array", "xarray"])
def test_what_is_no_image_is_named(thing, halves, out):
    with pytest.raises(cw.DataError, match="image"):
        cw.map_scene(thing, halves, out)


@pytest.mark.parametrize("chunks", [None, {"x": 130, "y": 77}])
def test_files_xarray_and_dask_share_the_recipe(fields, tmp_path, out, chunks):
    features = ["ratio=band_1/band_2"]
    cw.map_scene(*fields[:2], out, features=features, majority=5, save_model=tmp_path / "m.cw")
    scene = data_array(fields[0]).chunk(chunks) if chunks else data_array(fields[0])
    assert np.array_equal(cw.classify_xarray(tmp_path / "m.cw", scene), read_raster(out))


def test_bands_of_different_types_keep_their_values_when_warped(halves):
    centres = {"y": NORTH + 35 - 10.0 * np.arange(4), "x": EAST + 5 + 10.0 * np.arange(4)}
    bands = {"a": (("y", "x"), G_MAP.astype(np.uint8)), "b": (("y", "x"), G_MAP * np.float32(500.25))}
    samples = cw.read_samples(xr.Dataset(bands, centres, {"crs": CRS}), halves, resolution=20)
    assert np.unique(samples.X[:, 1]).tolist() == [500.25, 1000.5]


def test_one_row_of_an_xarray_is_mapped_where_it_lies(out):
    stored = xr.DataArray(0, attrs={"GeoTransform": f"{EAST} 10 0 {NORTH + 40} 0 -10", "crs": CRS})
    centres = {"y": NORTH + 35 - 10.0 * np.arange(4), "x": EAST + 5 + 10.0 * np.arange(4), "spatial_ref": stored}
    row = xr.DataArray(G, centres, ("band", "y", "x")).isel(y=slice(2, 3))
    cw.classify_raster(cw.EuclideanClassifier().fit(T_X, T_Y), row, out, as_is=True)
    with rasterio.open(out) as dataset:
        assert dataset.bounds == (EAST, NORTH + 10, EAST + 40, NORTH + 20)


def test_an_empty_selection_of_an_xarray_is_refused(grid, halves):
    model = cw.train(grid, labels=halves, folds=0).model
    scene = xr.DataArray(read_raster(grid).reshape(model.n_features, -1, 2), dims=("band", "y", "x"))
    with pytest.raises(cw.DataError, match="empty along y"):
        cw.classify_xarray(model, scene.isel(y=[]))
