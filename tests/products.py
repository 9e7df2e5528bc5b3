"""Simulated products, laid out as the missions' metadata is."""

import numpy as np

from tests.support import SHARED, G, write_raster

PRODUCTS = SHARED / "data/products"
COUNTS = (9000 + 1000 * G).astype(int)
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


CLEAR, CLOUD = 21824, 22280
