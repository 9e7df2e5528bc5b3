"""Products as they are downloaded: simulated ones, laid out as the missions' metadata is, and real ones."""

import shutil

import numpy as np
import pytest
import rasterio

import classwise as cw
from tests.products import CLEAR, CLOUD, COUNTS, PRODUCTS, landsat_product, sentinel_product
from tests.support import G_MAP, G, needs_shared, read_raster, write_raster


def test_a_safe_folder_gives_each_band_once_at_its_finest(halves, tmp_path):
    samples = cw.read_samples(sentinel_product(tmp_path), halves)
    assert " ".join(samples.feature_names) == "B01 B02 B03 B04 B05 B06 B07 B08 B8A B09 B11 B12"
    assert samples.X.shape == (16, 12) and np.allclose(samples.X, 0.04)


def test_landsat_levels_agree_in_reflectance(halves, tmp_path):
    reflectance = 0.1 + G[0] / 100
    for level, counts in ((1, (reflectance / 2 + 0.1) / 2e-5), (2, (reflectance + 0.2) / 2.75e-5)):
        samples = cw.read_samples(landsat_product(tmp_path, counts.round(), level), halves)
        assert samples.feature_names == ("B4", "B5")
        assert np.allclose(samples.X[:, 1], reflectance.ravel(), atol=3e-5)
    samples = cw.read_samples(tmp_path / "LC08_MTL.txt", halves, bands="thermal")
    assert samples.X[0, 0] == pytest.approx(149 + 0.00341802 * counts[0, 0].round())


def test_a_model_crosses_sensors_by_role(halves, out, tmp_path):
    red_and_nir = np.array([COUNTS[0], 30_000 - COUNTS[1]])
    model = cw.train(landsat_product(tmp_path / "tm", red_and_nir, sensor="TM", numbers="34"), labels=halves).model
    cw.classify_raster(model, landsat_product(tmp_path / "oli", red_and_nir[[1, 0, 1]], numbers="345"), out)
    assert (read_raster(out) == G_MAP).all()
    with pytest.raises(cw.DataError, match=r"lacks B4 \(nir\)"):
        cw.classify_raster(model, landsat_product(tmp_path / "few", red_and_nir, numbers="34"), out)


def test_band_files_are_known_by_the_missions_names(halves, out, tmp_path):
    def files(prefix, bands):
        return [write_raster(tmp_path / f"{prefix}_B{number}.TIF", band) for number, band in bands.items()]

    model = cw.train(files("LT05_L2SP_x", {3: G[0], 4: -G[1]}), labels=halves).model
    cw.classify_raster(model, files("LC08_L2SP_x", {3: -G[1], 4: G[0], 5: -G[1]}), out)
    assert (read_raster(out) == G_MAP).all()


def test_bands_are_chosen_as_people_name_them(halves, tmp_path):
    product = sentinel_product(tmp_path)
    for choice, names in {"red,nir": "B04 B08", "1-3": "B01 B02 B03", "b8a,B11-B12": "B8A B11 B12"}.items():
        assert " ".join(cw.read_samples(product, halves, bands=choice).feature_names) == names
    with pytest.raises(cw.OptionError, match=r"9 could mean B09 or, counting .* B8A"):
        cw.read_samples(product, halves, bands="2,9")


def test_band_files_are_matched_by_the_part_of_the_name_that_differs(halves, out, tmp_path):
    bands = {"vv": G[0], "vh": 12 - G[1]}
    model = cw.train([write_raster(tmp_path / f"x_{key}.tif", bands[key]) for key in ("vv", "vh")], labels=halves).model
    cw.classify_raster(model, [write_raster(tmp_path / f"y_{key}.tif", bands[key]) for key in ("vh", "vv")], out)
    assert (read_raster(out) == G_MAP).all()


def test_a_band_that_alone_blanks_many_pixels_is_named(halves, out, tmp_path):
    counts = np.array([*COUNTS, COUNTS[0] * (np.arange(4) > 0)[:, None]])
    product = landsat_product(tmp_path, counts)
    cw.map_scene(product, halves, out)
    assert read_raster(out).all()
    assert "B10 alone has no value in 25%" in str(cw.map_scene(product, halves, out, bands="B4,B5,B10").warnings)


@pytest.mark.parametrize("form", ["folder", "tar", "gztar", "zip", "band files"])
def test_a_product_is_read_as_downloaded(halves, out, tmp_path, form):
    quality = np.where(np.eye(4), CLOUD, CLEAR)
    source = landsat_product(tmp_path / "scene", COUNTS, quality=quality).parent
    if form == "band files":
        source = [source / f"LC08_{name}.TIF" for name in ("QA_PIXEL", "SR_B4", "SR_B5")]
    elif form != "folder":
        source = shutil.make_archive(tmp_path / "scene", form, source)
    before = set(tmp_path.iterdir())
    assert cw.map_scene(source, halves, out).to_dict()["cloud_share"] == 0.25
    assert (read_raster(out) == G_MAP * (quality == CLEAR)).all()
    assert {path.name for path in set(tmp_path.iterdir()) - before} == {"map.tif", "map.tif.aux.xml"}
    cw.map_scene(source, halves, out, keep_clouds=True)
    assert (read_raster(out) == G_MAP).all()


def test_null_factors_and_geotiff_bands_are_read(halves, tmp_path):
    metadata = landsat_product(tmp_path, COUNTS, level=1)
    metadata.write_text(metadata.read_text().replace("BAND_8 = 2.0E-05", "BAND_8 = NULL"))
    assert cw.read_samples(metadata, halves).width == 2
    product = sentinel_product(tmp_path)
    for file in product.rglob("*.jp2"):
        values = read_raster(file)
        values[-1, 0] = 65535 if "B04" in file.name else values[-1, 0]
        write_raster(file.with_suffix(".tif"), values, "uint16", 60 // len(values))
        file.unlink()
    assert len(cw.read_samples(shutil.make_archive(product, "zip", tmp_path, product.name), halves)) == 15


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "LC08_SR_B5.TIF").unlink(), "lacks the file of B5"),
        (lambda folder: (folder / "LC08_QA_PIXEL.TIF").unlink(), "QA_PIXEL.TIF; download it, or pass --keep-clouds"),
        (lambda folder: (folder / "LC08_SR_B5.TIF").write_bytes(b"II*\0"), r"scene.tar/.*SR_B5.TIF is damaged"),
        (lambda folder: (folder / "LC08_MTL.txt").write_text("nothing"), "damaged metadata"),
    ],
)
def test_a_missing_or_corrupt_member_is_named(halves, out, tmp_path, damage, message):
    damage(landsat_product(tmp_path / "scene", COUNTS, quality=np.full((4, 4), CLEAR)).parent)
    with pytest.raises(cw.DataError, match=message):
        cw.map_scene(shutil.make_archive(tmp_path / "scene", "tar", tmp_path / "scene"), halves, out)
    assert not out.exists()


def test_products_of_several_dates_fill_each_others_clouds(halves, out, tmp_path):
    for day in range(3):
        quality = np.where(np.arange(4)[:, None] == day, CLOUD, np.full((4, 4), CLEAR))
        counts = np.where(quality == CLOUD, 40_000, COUNTS)
        landsat_product(tmp_path / f"scene{day}", counts, quality=quality, date=f"2020-06-{day + 1}")
    assert "3 dates of 2 bands; 25% filled" in str(cw.map_scene(str(tmp_path / "scene*"), halves, out))
    assert (read_raster(out) == G_MAP).all()


@needs_shared
@pytest.mark.parametrize(
    ("source", "band", "quality", "archive"),
    [
        ("landsat8_l2_colombia", "*SR_B4.TIF", "*QA_PIXEL.TIF", None),
        ("landsat8_l2_colombia", "*SR_B4.TIF", "*QA_PIXEL.TIF", "tar"),
        ("landsat8_l2_colombia/*MTL.xml", "*SR_B4.TIF", "*QA_PIXEL.TIF", None),
        ("landsat8_l2_colombia/*MTL.json", "*SR_B4.TIF", "*QA_PIXEL.TIF", None),
        ("sentinel2_l2a_ireland/*.SAFE", "*B04_60m.jp2", "*SCL_60m.jp2", None),
        ("sentinel2_l2a_ireland/*.SAFE", "*B04_60m.jp2", "*SCL_60m.jp2", "zip"),
        ("sentinel2_l2a_sea/*.SAFE", "*B04_10m.jp2", "*SCL_20m.jp2", "zip"),
        ("sentinel2_stac_austria/*.json", "B04.tif", "SCL.tif", None),
    ],
)
def test_real_products_map_with_their_clouds_as_nodata(out, tmp_path, source, band, quality, archive):
    home, source = PRODUCTS / source.partition("/")[0], next(PRODUCTS.glob(source))
    flags = read_raster(next(home.rglob(quality)))
    is_clear = flags & 31 == 0 if "QA" in quality else ~np.isin(flags, [0, 1, 3, 8, 9, 10])
    with rasterio.open(next(home.rglob(band))) as red:
        values = red.read(1)
        place = {"crs": red.crs, "transform": red.transform}
    labels = write_raster(tmp_path / "labels.tif", 1 + (values > np.median(values[is_clear])), "uint8", **place)
    if archive:
        source = shutil.make_archive(tmp_path / source.name, archive, source.parent, source.name)
    bands = "blue,green,red,nir" if "stac" in home.name else None
    cw.map_scene(source, labels, out, bands=bands, method="euclidean", folds=0, max_per_class=200)
    mapped = read_raster(out) > 0
    assert not mapped[~is_clear].any()
    assert mapped[is_clear].mean() > 0.99
