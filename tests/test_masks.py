"""Masks: the providers' quality files, and the user's own."""

import json

import numpy as np
import pytest

import classwise as cw
from tests.products import CLEAR, CLOUD
from tests.support import (
    EAST,
    G_MAP,
    G,
    read_raster,
    run,
    write_raster,
)
from tests.test_series import H_MAP, H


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
def test_a_providers_quality_file_is_understood(grid, halves, out, tmp_path, name, clear, flagged):
    quality = np.full((4, 4), clear)
    quality[0] = flagged
    cw.map_scene(grid, halves, out, mask=write_raster(tmp_path / f"{name}.tif", quality, "uint16"))
    assert (read_raster(out) == G_MAP * (quality == clear)).all()


def test_a_quality_file_may_have_a_band_for_each_flag(grid, halves, out, tmp_path):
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


@pytest.mark.parametrize("name", ["cloud_mask", "x_MSK_CLDPRB_20m", "x_QA"])
def test_a_mask_named_for_clouds_does_not_keep_them(image, areas, out, tmp_path, name):
    with pytest.raises(cw.DataError, match="--mask-values 1"):
        cw.map_scene(image, areas, out, mask=write_raster(tmp_path / f"{name}.tif", np.eye(8), "uint8"))


def test_the_clouds_of_another_day_are_refused(areas, out, tmp_path):
    clouds = write_raster(tmp_path / "cloud_2020-04-01.tif", np.eye(8), "uint8")
    with pytest.raises(cw.DataError, match=r"2020-04-01.*2020-03-01"):
        cw.map_scene(write_raster(tmp_path / "h_2020-03-01.tif", H), areas, out, mask=clouds, mask_values=[1])


def test_cloud_masks_take_their_dates_and_their_meaning_from_folders(areas, out, tmp_path):
    (tmp_path / "clouds").mkdir()
    for row, day in enumerate(["2020-03-01", "2020-04-01"]):
        (tmp_path / day).mkdir()
        is_cloud = np.indices((8, 8))[0] == row
        write_raster(tmp_path / day / "h.tif", H)
        write_raster(tmp_path / day / "SCL.tif", np.where(is_cloud, 9, 4), "uint8")
        write_raster(tmp_path / "clouds" / f"{day}.tif", is_cloud, "uint8")
    cw.map_scene(f"{tmp_path}/*/h.tif", areas, out, mask=f"{tmp_path}/*/SCL.tif", method="euclidean")
    assert np.array_equal(read_raster(out), H_MAP)
    with pytest.raises(cw.DataError, match="seems to mark clouds"):
        cw.map_scene(f"{tmp_path}/*/h.tif", areas, out, mask=f"{tmp_path}/clouds/*.tif")


def test_a_mask_in_another_system_keeps_its_nodata_as_a_value(tmp_path, grid, halves, out):
    shifted = "+proj=tmerc +lon_0=15 +k=0.9996 +x_0=400000 +datum=WGS84"
    mask = write_raster(tmp_path / "k.tif", G_MAP == 2, "uint8", crs=shifted, left=EAST - 100_000, nodata=0)
    cw.classify_raster(cw.train(grid, labels=halves, folds=0).model, grid, out, mask=mask, mask_values=[1])
    assert np.array_equal(read_raster(out), np.where(G_MAP == 2, 0, 1))


def test_a_nameless_band_of_fmask_codes_is_pointed_out_until_it_is_the_mask(tmp_path, recwarn):
    random = np.random.default_rng(0)
    labels = random.integers(1, 3, (20, 20))
    codes = np.resize([0, 0, 0, 2, 4], (20, 20))
    image = write_raster(tmp_path / "stack.tif", np.int16([labels * 90 + random.integers(0, 50, (20, 20)), codes]))
    with pytest.warns(cw.ClasswiseWarning, match='40% of the training pixels .* --mask "band_2" --mask-values 2,4'):
        cw.train(image, labels=labels, folds=0)
    assert cw.train(image, labels=labels, folds=0, mask="band_2", mask_values=[2, 4]).model.n_features == 1
    assert not [own for own in recwarn if "Fmask" in str(own.message)]
