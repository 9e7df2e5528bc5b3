"""Landsat and Sentinel-2 products, whose metadata names the bands and gives their scale, offset and nodata."""

import math
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from classwise.core.errors import DataError, listing, note
from classwise.raster.bands import Band, bands_of
from classwise.raster.source import Raster

_FILL = 0  # Both missions' count for no data.
# In the order of the metadata's band_id.
_SENTINEL_BANDS = ("B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B10", "B11", "B12")
_TM = {"B1": "blue", "B2": "green", "B3": "red", "B4": "nir", "B5": "swir1", "B7": "swir2", "B8": "pan"}
_OLI = ("coastal", "blue", "green", "red", "nir", "swir1", "swir2", "pan", "cirrus", "thermal")
_MSI = ("coastal", "blue", "green", "red", "rededge1", "rededge2", "rededge3", "nir", "nir08", "nir09", "cirrus")
_ROLES = {
    "TM": _TM | {"B6": "thermal", "B6_VCID_1": "thermal"},
    "OLI": {f"B{number}": role for number, role in enumerate(_OLI, 1)},
    "MSI": dict(zip(_SENTINEL_BANDS, (*_MSI, "swir1", "swir2"), strict=True)),
}


def is_product(path: str) -> bool:
    return re.search(r"(?i)(MTL\.txt|\.SAFE|MTD_MSIL\w+\.xml)$", Path(path).name) is not None


def product_bands(path: str) -> tuple[list[Band], list[str]] | None:
    """The bands and files of a product, or None if `path` is not one."""
    if not is_product(path):
        return None
    try:
        sensor, listed = _landsat(Path(path)) if path.lower().endswith(".txt") else _sentinel(Path(path))
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, KeyError, ZeroDivisionError, ElementTree.ParseError) as error:
        raise DataError(f"{path} has missing or damaged metadata ({error}); give the band files instead") from error
    absent = [name for name, (file, *_) in listed.items() if not file.exists()]
    if len(absent) == len(listed):
        raise DataError(f"none of the band files that {path} lists is there; unpack the whole product")
    if absent:
        note(f"{path}: going without {listing(absent)}, whose files are not there")
    bands = [
        replace(
            bands_of(Raster(str(file)))[0][0],
            name=name,
            nodata=_FILL,
            scale=scale,
            offset=offset,
            role=_ROLES.get(sensor, {}).get(name),
            optional=name == "B8",  # Landsat's panchromatic band repeats others on four times the pixels.
        )
        for name, (file, scale, offset) in listed.items()
        if name not in absent
    ]
    return bands, [band.raster.name for band in bands]


def _landsat(path: Path) -> tuple[str, dict[str, tuple[Path, float, float]]]:
    """Reflectance where the file has its factors, else surface temperature or radiance."""
    groups: dict[str, dict[str, str]] = {"": {}}
    group = groups[""]
    for key, value in re.findall(r'(\w+) *= *"?([^"\r\n]*)', path.read_text(encoding="latin-1")):
        if key == "GROUP":
            group = groups.setdefault(value.strip(), {})
        else:
            group.setdefault(key, value.strip())
    # A Level-2 file repeats its keys for the Level-1 product that it came from.
    level_2 = any(name.startswith("LEVEL2") for name in groups)
    kept = [entries for name, entries in groups.items() if not (level_2 and name.startswith("LEVEL1"))]
    facts = {key: value for entries in reversed(kept) for key, value in entries.items()}
    listed = {}
    for key, file in next(
        (entries for entries in kept if any("FILE_NAME_BAND_" in key for key in entries)), {}
    ).items():
        if band := re.fullmatch(r"FILE_NAME_BAND_((?:ST_B)?(\d+(?:_VCID_\d)?))", key):
            kinds = [
                kind for kind in ("REFLECTANCE", "TEMPERATURE", "RADIANCE") if f"{kind}_MULT_BAND_{band[1]}" in facts
            ]
            scale, offset = (
                (float(facts[f"{kinds[0]}_{term}_BAND_{band[1]}"]) for term in ("MULT", "ADD")) if kinds else (1.0, 0.0)
            )
            # Level-1 factors leave out the sun's height, without which two dates cannot be compared.
            sun = math.sin(math.radians(float(facts.get("SUN_ELEVATION", 90))))
            divisor = sun if kinds[:1] == ["REFLECTANCE"] and not level_2 and sun > 0 else 1
            listed[f"B{band[2]}"] = path.with_name(Path(file).name), scale / divisor, offset / divisor
    sensor = facts.get("SENSOR_ID", "")
    return "OLI" if "OLI" in sensor else "TM" if "TM" in sensor else sensor, listed


def _sentinel(path: Path) -> tuple[str, dict[str, tuple[Path, float, float]]]:
    """Reflectance is (count + offset) / quantification. Each band comes from its finest file."""
    metadata = next(path.glob("MTD_MSIL*.xml"), path / "MTD_MSIL2A.xml") if path.is_dir() else path
    root = ElementTree.parse(metadata).getroot()

    def elements(pattern: str) -> list[ElementTree.Element]:
        return [element for element in root.iter() if re.fullmatch(pattern, element.tag.rpartition("}")[2])]

    if not (found := elements("(L2A_)?(BOA_)?QUANTIFICATION_VALUE")):
        raise KeyError("QUANTIFICATION_VALUE")
    quantification = float(found[0].text or "")
    offsets = {
        int(element.attrib["band_id"]): float(element.text or "") for element in elements("(BOA|RADIO)_ADD_OFFSET")
    }
    files = [metadata.parent / f"{(element.text or '').strip()}.jp2" for element in elements("IMAGE_FILE(_2A)?")]
    files = files or list(metadata.parent.glob("GRANULE/*/IMG_DATA/**/*.jp2"))
    listed = {}
    for position, name in enumerate(_SENTINEL_BANDS):
        if own := [file for file in files if re.search(rf"_{name}(_\d\dm)?$", file.stem)]:
            finest = min(own, key=lambda file: (not file.exists(), file.stem))
            listed[name] = finest, 1 / quantification, offsets.get(position, 0) / quantification
    return "MSI", listed
