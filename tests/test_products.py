"""Products as they are downloaded: simulated ones, laid out as the missions' metadata is, and real ones."""

import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import rasterio

import classwise as cw
from tests.support import G_MAP, SHARED, G, needs_shared, read_raster, run, write_raster

PRODUCTS = SHARED / "data/products"
COUNTS = (9000 + 1000 * G).astype(int)
CLEAR, CLOUD = 21824, 22280

_SENTINEL = {10: "B02 B03 B04 B08", 20: "B02 B05 B06 B07 B8A B11 B12 SCL", 60: "B01 B02 B09"}


def sentinel_product(folder, offset=-1000):
    product, listed = folder / "S2A_MSIL2A_20190601T100031_N0500_R122_T33SWA_20230101T000000.SAFE", ""
    for size, names in _SENTINEL.items():
        (product / f"GRANULE/L2A/IMG_DATA/R{size}m").mkdir(parents=True)
        for name in names.split():
            stem = f"GRANULE/L2A/IMG_DATA/R{size}m/T33SWA_20190601T100031_{name}_{size}m"
            counts = np.full((60 // size,) * 2, 9 if name == "B02" and size > 10 else 4 if name == "SCL" else 1400)
            write_raster(
                product / f"{stem}.jp2", counts, "uint16", size, driver="JP2OpenJPEG", reversible=True, quality=100
            )
            listed += f"<IMAGE_FILE>{stem}</IMAGE_FILE>"
    offsets = "".join(f'<BOA_ADD_OFFSET band_id="{at}">{offset}</BOA_ADD_OFFSET>' for at in range(13)) if offset else ""
    (product / "MTD_MSIL2A.xml").write_text(
        f'<n1:Level-2A_User_Product xmlns:n1="urn:example"><n1:General_Info><Granule>{listed}</Granule>'
        "<AOT_QUANTIFICATION_VALUE>1000</AOT_QUANTIFICATION_VALUE><BOA_QUANTIFICATION_VALUE>10000</BOA_QUANTIFICATION_VALUE>"
        f"<BOA_ADD_OFFSET_VALUES_LIST>{offsets}</BOA_ADD_OFFSET_VALUES_LIST></n1:General_Info></n1:Level-2A_User_Product>"
    )
    return product


def landsat_product(folder, counts, level=2, sensor="OLI_TIRS", numbers="45", quality=None, date="2020-06-01"):
    folder.mkdir(exist_ok=True)
    files = {key: f"SR_B{key}" if level == 2 else f"B{key}" for key in numbers}
    files |= {"ST_B10": "ST_B10"} if level == 2 else {"8": "B8"}
    groups = {
        "PRODUCT_CONTENTS": {f"FILE_NAME_BAND_{key}": f'"LC08_{name}.TIF"' for key, name in files.items()},
        "IMAGE_ATTRIBUTES": {"SENSOR_ID": f'"{sensor}"', "SUN_ELEVATION": 30, "DATE_ACQUIRED": date},
    }
    if quality is not None:
        groups["PRODUCT_CONTENTS"]["FILE_NAME_QUALITY_L1_PIXEL"] = '"LC08_QA_PIXEL.TIF"'
        write_raster(folder / "LC08_QA_PIXEL.TIF", quality, "uint16")
    if level == 2:
        factors = {
            f"REFLECTANCE_{term}_BAND_{band}": value
            for term, value in (("MULT", 2.75e-5), ("ADD", -0.2))
            for band in numbers
        }
        groups["LEVEL2_SURFACE_REFLECTANCE_PARAMETERS"] = factors
        groups["LEVEL2_SURFACE_TEMPERATURE_PARAMETERS"] = {
            "TEMPERATURE_MULT_BAND_ST_B10": 0.00341802,
            "TEMPERATURE_ADD_BAND_ST_B10": 149,
        }
        groups["LEVEL1_PROCESSING_RECORD"] = {"FILE_NAME_BAND_4": '"LC08_L1TP_B4.TIF"'}
    groups["LEVEL1_RADIOMETRIC_RESCALING"] = {
        f"REFLECTANCE_{term}_BAND_{band}": value
        for term, value in (("MULT", "2.0E-05"), ("ADD", -0.1))
        for band in numbers + "8"
    }
    for at, name in enumerate(files.values()):
        write_raster(folder / f"LC08_{name}.TIF", counts[at % len(counts)] if counts.ndim == 3 else counts, "uint16")
    lines = [
        line
        for name, entries in groups.items()
        for line in (
            f"GROUP = {name}",
            *(f"  {key} = {value}" for key, value in entries.items()),
            f"END_GROUP = {name}",
        )
    ]
    (folder / "LC08_MTL.txt").write_text("\n".join(["GROUP = LANDSAT_METADATA_FILE", *lines, "END", "\0\0"]))
    return folder / "LC08_MTL.txt"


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


def test_60_a_model_crosses_sensors_by_role(halves, out, tmp_path):
    red_and_nir = np.array([COUNTS[0], 30_000 - COUNTS[1]])
    model = cw.train(landsat_product(tmp_path / "tm", red_and_nir, sensor="TM", numbers="34"), labels=halves).model
    cw.classify_raster(model, landsat_product(tmp_path / "oli", red_and_nir[[1, 0, 1]], numbers="345"), out)
    assert (read_raster(out) == G_MAP).all()
    with pytest.raises(cw.DataError, match=r"lacks B4 \(nir\)"):
        cw.classify_raster(model, landsat_product(tmp_path / "few", red_and_nir, numbers="34"), out)


def test_60_band_files_are_known_by_the_missions_names(halves, out, tmp_path):
    def files(prefix, bands):
        return [write_raster(tmp_path / f"{prefix}_B{number}.TIF", band) for number, band in bands.items()]

    model = cw.train(files("LT05_L2SP_x", {3: G[0], 4: -G[1]}), labels=halves).model
    cw.classify_raster(model, files("LC08_L2SP_x", {3: -G[1], 4: G[0], 5: -G[1]}), out)
    assert (read_raster(out) == G_MAP).all()


def test_61_bands_are_chosen_as_people_name_them(halves, tmp_path):
    product = sentinel_product(tmp_path)
    for choice, names in {"red,nir": "B04 B08", "1-3": "B01 B02 B03", "b8a,B11-B12": "B8A B11 B12"}.items():
        assert " ".join(cw.read_samples(product, halves, bands=choice).feature_names) == names
    with pytest.raises(cw.OptionError, match=r"9 could mean B09 or, counting .* B8A"):
        cw.read_samples(product, halves, bands="2,9")


def test_62_band_files_are_matched_by_the_part_of_the_name_that_differs(halves, out, tmp_path):
    bands = {"vv": G[0], "vh": 12 - G[1]}
    model = cw.train([write_raster(tmp_path / f"x_{key}.tif", bands[key]) for key in ("vv", "vh")], labels=halves).model
    cw.classify_raster(model, [write_raster(tmp_path / f"y_{key}.tif", bands[key]) for key in ("vh", "vv")], out)
    assert (read_raster(out) == G_MAP).all()


@pytest.mark.parametrize(
    ("name", "clear", "flagged"),
    [
        ("x_QA_PIXEL", CLEAR, [CLOUD, 1, 23888, 55052]),
        ("quality", CLEAR, [CLOUD, 1, 23888, 55052]),
        ("x_pixel_qa", 322, [480, 328, 1, 834]),
        ("LC08_L1TP_01_T1_BQA", 2720, [2800, 2976, 6816, 1]),
        ("x_SCL_20m", 4, [3, 8, 9, 10]),
        ("QA60", 0, [1024, 2048, 1024, 2048]),
        ("x_Fmask4", 0, [2, 4, 4, 255]),
        ("other_fmask", 5, [2, 3, 0, 2]),
        ("HLS.S30.T33.v2.0.Fmask", 64, [66, 72, 68, 255]),
    ],
)
def test_63_a_providers_quality_file_is_understood(grid, halves, out, tmp_path, name, clear, flagged):
    quality = np.full((4, 4), clear)
    quality[0] = flagged
    cw.map_scene(grid, halves, out, mask=write_raster(tmp_path / f"{name}.tif", quality, "uint16"))
    assert (read_raster(out) == G_MAP * (quality == clear)).all()


def test_63_a_quality_file_may_have_a_band_for_each_flag(grid, halves, out, tmp_path):
    udm = np.zeros((8, 4, 4))
    udm[0], udm[6], udm[5, 0, 0], udm[2, 1, 3], udm[1, 2] = 1, 90, 1, 1, 1
    report = cw.map_scene(grid, halves, out, mask=write_raster(tmp_path / "x_udm2.tif", udm, "uint8"))
    assert np.argwhere(read_raster(out) == 0).tolist() == [[0, 0], [1, 3]]
    assert report.to_dict()["cloud_share"] == 2 / 16


def test_a_mask_may_be_a_band_or_some_bits(halves, out, tmp_path):
    flags = np.zeros((1, 4, 4))
    flags[0, 0] = 4, 5, 3, 12
    image = write_raster(tmp_path / "i.tif", np.vstack([G, flags]))
    report = run("classwise", "map", image, "--labels", halves, "--mask", "3", "--mask-bits", "2", "-o", out, "--json")
    assert json.loads(report.stdout)["n_features"] == 2
    assert read_raster(out)[0].tolist() == [0, 0, 2, 0]


def test_an_unnamed_mask_with_fmasks_codes_is_not_taken_to_keep_the_clouds(grid, halves, out, tmp_path):
    with pytest.raises(cw.DataError, match="--mask-values 2,4"):
        cw.map_scene(grid, halves, out, mask=write_raster(tmp_path / "m.tif", np.diag([2, 4, 1, 0]), "uint8"))


def test_64_a_band_that_alone_blanks_many_pixels_is_named(halves, out, tmp_path):
    counts = np.array([*COUNTS, COUNTS[0] * (np.arange(4) > 0)[:, None]])
    product = landsat_product(tmp_path, counts)
    cw.map_scene(product, halves, out)
    assert read_raster(out).all()
    assert "B10 alone has no value in 25%" in str(cw.map_scene(product, halves, out, bands="B4,B5,B10").warnings)


@pytest.mark.parametrize("form", ["folder", "tar", "gztar", "zip", "band files"])
def test_65_a_product_is_read_as_downloaded(halves, out, tmp_path, form):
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


def test_65_null_factors_and_geotiff_bands_are_read(halves, tmp_path):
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


class Ranges(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        if "Range" not in self.headers:
            return super().do_GET()
        content = (self.server.folder / self.path[1:]).read_bytes()
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{min(last, len(content) - 1)}/{len(content)}")
        self.send_header("Content-Length", str(len(content[first : last + 1])))
        self.end_headers()
        return self.wfile.write(content[first : last + 1])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Ranges, directory=tmp_path)) as running:
        running.paths, running.folder = [], tmp_path
        running.address = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield running
        running.shutdown()


def stac_item(folder, day=1, **properties):
    assets = {}
    for key, values in {"red": COUNTS[0], "nir": COUNTS[1], "blue": COUNTS[0], "scl": 4 + 5 * np.eye(4)[::day]}.items():
        write_raster(folder / f"{key}{day}.tif", values, "uint16")
        bands = [{"eo:common_name": key, "raster:scale": 1e-4, "raster:offset": -0.1, "nodata": 0}]
        assets[key] = {"href": f"{key}{day}.tif", "type": "image/tiff", "bands": bands}
    properties["datetime"] = f"2020-06-{15 + day}T10:00:00Z"
    item = {"type": "Feature", "stac_version": "1.1.0", "id": f"item{day}", "geometry": None, "links": []}
    return item | {"properties": properties, "assets": assets}


def test_73_an_offset_that_is_applied_already_is_applied_once(halves, tmp_path):
    for is_applied in (False, True):
        item = stac_item(tmp_path, **{"earthsearch:boa_offset_applied": is_applied})
        (tmp_path / "item.json").write_text(json.dumps(item))
        assert cw.read_samples(tmp_path / "item.json", halves, bands="red").X.min() == pytest.approx(
            0.8 + is_applied / 10
        )


def test_an_item_collection_is_read_from_a_server(halves, out, tmp_path, server):
    items = [stac_item(tmp_path, day) for day in (1, -1)]
    (tmp_path / "items.json").write_text(json.dumps({"type": "FeatureCollection", "features": items}))
    arguments = "classwise", "map", f"{server.address}/items.json", "--labels", halves, "-o", out
    assert "2 dates of 2 bands; 25% filled" in run(*arguments, "--bands", "red,nir", no_proxy="127.0.0.1").stdout
    assert (read_raster(out) == G_MAP).all()
    assert not any("blue" in path for path in server.paths)
    out.unlink()
    (tmp_path / "blue1.tif").unlink()
    assert f"cannot fetch {server.address}/blue1.tif" in run(*arguments, status=1, no_proxy="127.0.0.1").stderr
    assert not out.exists()


def test_a_server_cannot_point_at_local_files(halves, out, tmp_path, server):
    item = stac_item(tmp_path)
    item["assets"]["red"]["href"] = (tmp_path / "red1.tif").as_uri()
    (tmp_path / "item.json").write_text(json.dumps(item))
    done = run("classwise", "inspect", f"{server.address}/item.json", status=1, no_proxy="127.0.0.1")
    assert "no web address" in done.stderr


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
def test_63_real_products_map_with_their_clouds_as_nodata(out, tmp_path, source, band, quality, archive):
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
