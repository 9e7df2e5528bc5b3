"""Simulated Landsat and Sentinel-2 products, laid out as the missions' metadata is."""

import numpy as np
import pytest

import classwise as cw
from tests.support import G, write_raster

_SENTINEL = {10: "B02 B03 B04 B08", 20: "B02 B05 B06 B07 B8A B11 B12 SCL", 60: "B01 B02 B09"}


def sentinel_product(folder, offset=-1000):
    product, listed = folder / "S2A_MSIL2A_20190601T100031_N0500_R122_T33SWA_20230101T000000.SAFE", ""
    for size, names in _SENTINEL.items():
        (product / f"GRANULE/L2A/IMG_DATA/R{size}m").mkdir(parents=True)
        for name in names.split():
            stem = f"GRANULE/L2A/IMG_DATA/R{size}m/T33SWA_20190601T100031_{name}_{size}m"
            counts = np.full((60 // size,) * 2, 9 if name == "B02" and size > 10 else 1400)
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


def landsat_product(folder, counts, level=2):
    files = {"4": "SR_B4", "5": "SR_B5", "ST_B10": "ST_B10"} if level == 2 else {"4": "B4", "5": "B5", "8": "B8"}
    groups = {
        "PRODUCT_CONTENTS": {f"FILE_NAME_BAND_{key}": f'"LC08_{name}.TIF"' for key, name in files.items()},
        "IMAGE_ATTRIBUTES": {"SENSOR_ID": '"OLI_TIRS"', "SUN_ELEVATION": 30},
    }
    if level == 2:
        factors = {
            f"REFLECTANCE_{term}_BAND_{band}": value
            for term, value in (("MULT", 2.75e-5), ("ADD", -0.2))
            for band in "45"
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
        for band in "458"
    }
    for name in files.values():
        write_raster(folder / f"LC08_{name}.TIF", counts, "uint16")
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
        assert samples.feature_names == ("B4", "B5", "B10")[: level + 1]
        assert np.allclose(samples.X[:, 1], reflectance.ravel(), atol=3e-5)
    assert samples.X[0, 2] == pytest.approx(149 + 0.00341802 * counts[0, 0].round())
