"""Tiles, other grids, categories and georeferencing."""

import zipfile

import numpy as np
import pytest
import rasterio
import shapely
import xarray as xr
from affine import Affine
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.warp import Resampling, reproject, transform

import classwise as cw
from tests.layers import in_degrees, rows_of
from tests.support import CRS, EAST, G_MAP, NORTH, G, box, read_raster, write_raster, write_shapes
from tests.test_series import H_MAP, H


@pytest.mark.parametrize("shared", [0, 1])
@pytest.mark.parametrize("form", ["stacks", "named stacks", "band files", "dated stacks"])
def test_tiles_are_mosaicked(image, areas, out, tmp_path, shared, form):
    files = []
    for tile, span in enumerate([(4 - shared, 8), (0, 4 + shared)]):
        if form == "band files":
            files += [rows_of(tmp_path / f"t{tile}_{name}.tif", H[at], *span) for at, name in enumerate(("vv", "vh"))]
        else:
            name = f"t_2020-01-0{tile + 1}" if form == "dated stacks" else f"t{tile}"
            files.append(rows_of(tmp_path / f"{name}.tif", H, *span, names=("a", "b") if "named" in form else None))
    assert "2 bands, in 2 tiles" in str(cw.map_scene(files, areas, out))
    assert (read_raster(out) == H_MAP).all()
    assert (cw.read_samples(files, areas).X == cw.read_samples(image, areas).X).all()


def test_a_tile_fills_what_another_has_under_cloud_or_stores_otherwise(areas, tmp_path):
    counts, cloud = H.round(), np.where(np.arange(8)[:, None] == 4, 9, np.full((8, 8), 4))
    north = rows_of(tmp_path / "north.tif", np.where(cloud == 9, 999, counts), 0, 5)
    south = rows_of(tmp_path / "south.tif", 2 * counts + 100, 3, 8, scale=0.5, offset=-50)
    mask = rows_of(tmp_path / "north_SCL.tif", cloud, 0, 5, dtype="uint8")
    assert (cw.read_samples([north, south], areas, mask=mask).X == counts.reshape(2, -1).T).all()


def test_tiles_of_two_utm_zones_are_mosaicked(tmp_path, out):
    tiles = []
    for zone, longitude in ((33, 17.975), (34, 17.998)):
        crs = f"EPSG:326{zone}"
        (x,), (y,) = transform("EPSG:4326", crs, [longitude], [36.02])
        place = Affine(30, 0, round(x), 0, -30, round(y))
        centres = rasterio.transform.xy(place, *np.indices((80, 80)).reshape(2, -1))
        latitudes = np.reshape(transform(crs, "EPSG:4326", *centres)[1], (80, 80))
        tiles.append(write_raster(tmp_path / f"{zone}.tif", [latitudes] * 2, "float64", crs=crs, transform=place))
    model = cw.EuclideanClassifier().fit([[36.0, 36.0], [36.02, 36.02]], [1, 2])
    cw.classify_raster(model, tiles, out)
    with rasterio.open(out) as mosaic:
        classes, centres = mosaic.read(1).ravel(), mosaic.xy(*np.indices(mosaic.shape).reshape(2, -1))
        latitudes = np.array(transform(mosaic.crs, "EPSG:4326", *centres)[1])
    assert (classes > 0).sum() > 1.8 * 80 * 80
    assert (classes == 1 + (latitudes > 36.01))[(classes > 0) & (abs(latitudes - 36.01) > 3e-4)].all()


def test_a_dem_in_degrees_is_warped_bilinearly(image, areas, tmp_path):
    west, north = in_degrees(-100, 200)
    heights = np.random.default_rng(0).integers(0, 500, (12, 14))
    place = {"crs": "EPSG:4326", "transform": Affine(3e-4, 0, west, 0, -3e-4, north)}
    dem = write_raster(tmp_path / "dem.tif", heights, "int16", **place)
    expected = np.empty((8, 8))
    with rasterio.open(image) as scene:
        target = {"dst_crs": CRS, "dst_transform": scene.transform, "resampling": Resampling.bilinear}
    reproject(heights.astype(float), expected, place["transform"], src_crs=place["crs"], **target)
    np.testing.assert_allclose(cw.read_samples([dem, image], areas).X[:, 0], expected.ravel(), atol=0.05)


def test_a_grid_a_resolution_and_a_crop_set_the_map(image, areas, out, tmp_path):
    coarse = H.reshape(2, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(2, -1).T
    grid = write_raster(tmp_path / "grid.tif", np.zeros((4, 4)), size=20)
    for options in ({"resolution": 20}, {"grid": grid}):
        np.testing.assert_allclose(cw.read_samples(image, areas, **options).X, coarse, 1e-6)
    cw.map_scene(image, areas, out, mask=write_shapes(tmp_path / "aoi.gpkg", [box(20, 10, 70, 40)], [1]), crop=True)
    with rasterio.open(out) as cropped:
        assert cropped.bounds == (EAST + 20, NORTH + 10, EAST + 70, NORTH + 40)
        assert (cropped.read(1) == H_MAP[4:7, 2:7]).all()
    with pytest.raises(cw.OptionError, match="--mask"):
        cw.map_scene(image, areas, out, crop=True)


@pytest.mark.parametrize("method", ["euclidean", "gaussian", "forest"])
def test_the_numbers_of_categories_change_nothing(out, tmp_path, method):
    kinds = np.tile(np.arange(4).repeat(2), (8, 1))
    labels = write_raster(tmp_path / "labels.tif", 1 + kinds % 2, "uint8")
    noise = write_raster(tmp_path / "noise.tif", np.random.default_rng(0).normal(0, 0.1, (8, 8)))
    soils, maps = [], []
    for at, numbers in enumerate(([1, 2, 3, 4], [1, 3, 2, 4])):
        (tmp_path / str(at)).mkdir()
        soils.append(write_raster(tmp_path / f"{at}/soil.tif", np.take(numbers, kinds), "uint8"))
        names = "".join(f"<Category>{name}</Category>" for name in ["", *np.take(list("abcd"), np.argsort(numbers))])
        sidecar = (
            f'<PAMDataset><PAMRasterBand band="1"><CategoryNames>{names}</CategoryNames></PAMRasterBand></PAMDataset>'
        )
        (tmp_path / f"{at}/soil.tif.aux.xml").write_text(sidecar)
        cw.map_scene([noise, soils[-1]], labels, out, method=method, folds=0, save_model=tmp_path / f"{at}.cw")
        maps.append(read_raster(out))
    cw.predict(tmp_path / "0.cw", [noise, soils[1]], out)
    assert (np.array([*maps, read_raster(out)]) == 1 + kinds % 2).all()
    plain = write_raster(tmp_path / "plain.tif", kinds, "uint8")
    assert cw.read_samples([noise, plain], labels, categorical="plain").feature_names[1:3] == ("plain=0", "plain=1")


@pytest.mark.parametrize("placed_by", ["points", "points without a system", "sensor model"])
def test_control_points_and_sensor_models_place_the_areas(out, tmp_path, placed_by):
    corners = [
        GroundControlPoint(row, column, 15 + column / 1e3, 36 - row / 1e3) for row in (0, 8) for column in (0, 8)
    ]
    place = {"gcps": corners, "crs": "EPSG:4326" if placed_by == "points" else rasterio.CRS()}
    if placed_by == "sensor model":
        one, across, down = np.eye(20)[:3].tolist()
        place = {"crs": None, "rpcs": RPC(0, 1, 35.996, -0.004, one, down, 3.5, 4, 15.004, 0.004, one, across, 3.5, 4)}
    image = write_raster(tmp_path / "raw.tif", H, transform=None, **place)
    halves = [shapely.box(west, 35.992, west + 0.004, 36) for west in (15, 15.004)]
    report = cw.map_scene(image, write_shapes(tmp_path / "a.gpkg", halves, crs="EPSG:4326"), out)
    assert report.model.counts.tolist() == [32, 32]
    with rasterio.open(out) as written:
        assert (written.read(1) == H_MAP).all() and (written.gcps[0] or written.rpcs)


def test_a_system_that_geotiff_cannot_express_is_kept(out, tmp_path):
    crs = rasterio.CRS.from_string("+proj=eqearth +lon_0=13 +datum=WGS84")
    labels = write_raster(tmp_path / "labels.tif", H_MAP, "uint8", crs=crs)
    for cog in (False, True):
        cw.map_scene(write_raster(tmp_path / "h.tif", H, crs=crs), labels, out, cog=cog)
        with rasterio.open(out) as written:
            assert written.crs == crs
        assert not list(tmp_path.glob(".*"))


def test_an_envi_header_and_netcdf_names_are_read(areas, tmp_path):
    image = write_raster(tmp_path / "h.img", [H[0], 0 * H[0], H[1]], driver="ENVI")
    (tmp_path / "h.img.aux.xml").unlink(missing_ok=True)
    with (tmp_path / "h.hdr").open("a") as header:
        header.write("bbl = {1, 0, 1}\nreflectance scale factor = 1000\n")
    np.testing.assert_allclose(cw.read_samples(image, areas).X, H.reshape(2, -1).T / 1000, 1e-6)
    with rasterio.open(write_raster(tmp_path / "named.tif", H), "r+") as named:
        for index, name in enumerate(("vv", "vh"), 1):
            named.update_tags(index, NETCDF_VARNAME=name)
    rasterio.shutil.copy(tmp_path / "named.tif", tmp_path / "h.nc", driver="netCDF")
    assert cw.read_samples(tmp_path / "h.nc", areas).feature_names == ("vv1", "vh2")  # As GDAL numbers them.


def test_stacks_given_in_another_order_are_matched_by_their_files(areas, out, tmp_path):
    files = [write_raster(tmp_path / "optical.tif", H), write_raster(tmp_path / "radar.tif", H[:, :, ::-1])]
    cw.predict(cw.train(files, labels=areas, method="euclidean").model, files[::-1], out)
    assert np.array_equal(read_raster(out), H_MAP)


def test_numbered_band_files_and_tiles_of_other_types_find_their_own(areas, out, tmp_path):
    spans = {1: (4, 8), 2: (0, 4)}
    order = [(1, 1), (1, 2), (2, 2), (2, 1)]
    bands = [rows_of(tmp_path / f"tile{tile}_band{at}.tif", H[at - 1], *spans[tile]) for tile, at in order]
    stacks = [
        rows_of(tmp_path / f"{kind}.tif", H, *spans[tile], dtype=kind) for tile, kind in ((1, "uint16"), (2, "int16"))
    ]
    for files in (bands, stacks):
        assert "2 bands, in 2 tiles" in str(cw.map_scene(files, areas, out, method="euclidean"))
        assert np.array_equal(read_raster(out), H_MAP)


def test_a_layer_that_cuts_the_map_is_named(image, areas, out, tmp_path):
    with pytest.warns(cw.ClasswiseWarning, match=r"only the 50% .*dem\.tif"):
        cw.map_scene([image, rows_of(tmp_path / "dem.tif", H[0], 4, 8)], areas, out, method="euclidean")


@pytest.mark.parametrize("layout", ["2020-0{}-01/h.tif", "h_20200{}.tif"])
def test_dates_in_folder_names_or_as_months(areas, out, tmp_path, layout):
    files = [tmp_path / layout.format(month) for month in (3, 4)]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        write_raster(file, H)
    assert "2 dates of 2 bands" in str(cw.map_scene(files, areas, out, method="euclidean"))


def test_netcdf_with_bare_coordinates_is_the_right_way_up(tmp_path, out):
    places = {"y": NORTH + np.arange(75.0, 0, -10), "x": EAST + np.arange(5.0, 80, 10)}
    turned = H.transpose(0, 2, 1)
    xr.Dataset({"a": (("y", "x"), turned[0]), "b": (("y", "x"), turned[1])}, places).to_netcdf(tmp_path / "h.nc")
    cw.predict(cw.EuclideanClassifier().fit(H.reshape(2, -1).T, H_MAP.ravel()), tmp_path / "h.nc", out)
    assert np.array_equal(read_raster(out), H_MAP.T)


def test_a_category_that_training_never_saw_is_reported(image, areas, out, tmp_path):
    soil = write_raster(tmp_path / "soil.tif", H_MAP, "uint8")
    model = cw.train([image, soil], labels=areas, categorical="soil", method="euclidean").model
    write_raster(soil, np.where(np.arange(8) < 2, 9, H_MAP), "uint8")
    with pytest.warns(cw.ClasswiseWarning, match=r"never saw in 25\.0%"):
        cw.predict(model, [image, soil], out)


def test_indices_with_constants_refuse_raw_counts(areas, out, tmp_path):
    with pytest.raises(cw.DataError, match="savi needs reflectance"):
        cw.map_scene(write_raster(tmp_path / "h.tif", H, names=("red", "nir")), areas, out, features="savi")


@pytest.mark.parametrize(("crs", "side"), [("EPSG:2263", 20 / 0.3048006096), ("EPSG:32633", 20)])
def test_a_resolution_in_metres_holds_in_any_units(tmp_path, out, crs, side):
    cw.cluster(write_raster(tmp_path / "i.tif", size=100, crs=crs), out, clusters=2, resolution="20m")
    with rasterio.open(out) as dataset:
        assert dataset.res == pytest.approx((side, side))


def test_tiles_say_what_fill_they_hide(tmp_path, out, caplog):
    tiles = [
        write_raster(tmp_path / f"{name}.tif", np.where(G == 12, -9999, G), left=EAST + left)
        for name, left in (("a", 0), ("b", 40))
    ]
    with caplog.at_level("INFO", "classwise"):
        cw.cluster(tiles, out, clusters=2)
    assert "12 pixels with the undeclared fill value -9999" in caplog.text


def test_a_folder_of_images_may_hold_other_archives(tmp_path, grid):
    with zipfile.ZipFile(tmp_path / "areas.zip", "w") as archive:
        archive.writestr("notes.txt", "")
    assert cw.inspect(tmp_path).summary["n_bands"] == 2


@pytest.mark.parametrize("word", ["marsh", "deciduous", "junction"])
def test_a_word_that_starts_like_a_month_is_none(tmp_path, word):
    files = [write_raster(tmp_path / f"{word}_2020-0{month}.tif", G[0]) for month in (4, 5, 6)]
    assert cw.inspect(files).summary["holds"] == "3 dates of 1 band"


def test_an_attribute_table_is_read_by_the_use_of_its_columns(tmp_path, grid):
    labels = write_raster(tmp_path / "classes.tif", G_MAP, "uint8")
    fields = "".join(
        f"<FieldDefn><Name>{name}</Name><Type>{kind}</Type><Usage>{use}</Usage></FieldDefn>"
        for name, kind, use in (("OID", 0, 0), ("Value", 0, 5), ("Class", 2, 2))
    )
    rows = "<Row><F>0</F><F>1</F><F>water</F></Row><Row><F>1</F><F>2</F><F>forest</F></Row>"
    table = f"<GDALRasterAttributeTable>{fields}{rows}</GDALRasterAttributeTable>"
    (tmp_path / "classes.tif.aux.xml").write_text(
        f'<PAMDataset><PAMRasterBand band="1">{table}</PAMRasterBand></PAMDataset>'
    )
    assert cw.train(grid, labels=labels, folds=0).model.recipe.legend == ((1, "water"), (2, "forest"))
