"""Landsat 4 to 9, from an MTL file in any of its three forms."""

import json
import math
import re
from pathlib import PurePosixPath
from xml.etree import ElementTree

from classwise.core.errors import note
from classwise.raster.dates import split_date
from classwise.raster.products.folders import Folder
from classwise.raster.products.listing import Listed, Product
from classwise.raster.quality import named_scheme
from classwise.raster.sensors import spectrum_of
from classwise.recipe import Input

METADATA = r".*MTL\.(txt|xml|json)"
_SENSORS = {"OLI_TIRS": "OLI", "OLI": "OLI", "TIRS": "OLI", "TM": "TM", "ETM": "TM", "ETM+": "TM", "MSS": "MSS"}

type Groups = dict[str, dict[str, str]]


def landsat_product(folder: Folder, metadata: str, name: str) -> Product:
    """Reflectance where the file has its factors, else surface temperature or radiance."""
    groups = _groups(folder.read(metadata), metadata.lower().rpartition(".")[2])
    # A Level-2 file repeats its keys for the Level-1 product that it came from.
    is_level_2 = any(group.startswith("LEVEL2") for group in groups)
    kept = [entries for group, entries in groups.items() if not (is_level_2 and group.startswith("LEVEL1"))]
    facts = {key: value for entries in reversed(kept) for key, value in entries.items() if value not in ("NULL", "")}
    files = next(entries for entries in kept if any("FILE_NAME_BAND_" in key for key in entries))
    sensor = _SENSORS.get(facts.get("SENSOR_ID", ""))
    if sensor == "MSS" and facts.get("SPACECRAFT_ID", "")[-1:] not in "45":
        sensor = None

    def address(file: str) -> str | None:
        return folder.address(PurePosixPath(metadata).with_name(PurePosixPath(file).name))

    bands, quality = [], None
    for key, file in files.items():
        if band := re.fullmatch(r"FILE_NAME_BAND_((?:ST_B)?(\d+(?:_VCID_\d)?))", key):
            role, wavelength = spectrum_of(sensor, f"B{band[2]}")
            factors = _factors(facts, band[1], is_level_2)
            keys = [f"{kind}_MULT_BAND_{band[1]}" for kind in ("REFLECTANCE", "RADIANCE")]
            declared = [key for key in keys if any(key in entries for entries in kept)]
            if is_dead := bool(declared) and not float(facts.get(declared[0], 0)):
                note(f"{name} has no factors for B{band[2]}, which is no default band if others have them")
            # The panchromatic band repeats others on four times the pixels, and surface temperature has holes.
            optional = role == "pan" or band[1].startswith("ST_") or is_dead
            item = Input(f"B{band[2]}", True, role, wavelength)
            bands.append(Listed(item, address(file), *(factors or (1.0, 0.0)), optional=optional))
        elif key.startswith("FILE_NAME") and (scheme := named_scheme(PurePosixPath(file).stem)):
            quality = address(file), file, scheme
    if all(band.optional for band in bands):
        bands = [band._replace(optional=band.input.role == "pan") for band in bands]
    return Product(name, bands, split_date(facts.get("DATE_ACQUIRED", ""))[0], quality)


def _factors(facts: dict[str, str], band: str, is_level_2: bool) -> tuple[float, float] | None:
    for kind in ("REFLECTANCE", "TEMPERATURE", "RADIANCE"):
        if scale := float(facts.get(f"{kind}_MULT_BAND_{band}", 0)):
            # Level-1 factors leave out the sun's height, without which two dates cannot be compared.
            sun = math.sin(math.radians(float(facts.get("SUN_ELEVATION", 90))))
            divisor = sun if kind == "REFLECTANCE" and not is_level_2 and sun > 0 else 1
            return scale / divisor, float(facts[f"{kind}_ADD_BAND_{band}"]) / divisor
    return None


def _groups(content: bytes, form: str) -> Groups:
    if form == "xml":
        root = ElementTree.fromstring(content)
        return {group.tag: {entry.tag: (entry.text or "").strip() for entry in group} for group in root}
    if form == "json":
        (document,) = json.loads(content).values()
        return {group: {key: str(value) for key, value in entries.items()} for group, entries in document.items()}
    groups: Groups = {"": {}}
    entries = groups[""]
    for key, value in re.findall(r'(\w+) *= *"?([^"\r\n]*)', content.decode("latin-1")):
        if key == "GROUP":
            entries = groups.setdefault(value.strip(), {})
        else:
            entries.setdefault(key, value.strip())
    return groups
