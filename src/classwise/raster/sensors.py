"""The role and the central wavelength, in nanometres, of each band of the sensors that are known by name."""

import re

from classwise.core.names import name_key

_TM = {
    "b1": ("blue", 485),
    "b2": ("green", 560),
    "b3": ("red", 660),
    "b4": ("nir", 835),
    "b5": ("swir1", 1650),
    "b6": ("thermal", 11450),
    "b6_vcid_1": ("thermal", 11450),
    "b7": ("swir2", 2215),
    "b8": ("pan", 710),
}
_OLI = {
    "b1": ("coastal", 443),
    "b2": ("blue", 482),
    "b3": ("green", 561),
    "b4": ("red", 655),
    "b5": ("nir", 865),
    "b6": ("swir1", 1609),
    "b7": ("swir2", 2201),
    "b8": ("pan", 590),
    "b9": ("cirrus", 1373),
    "b10": ("thermal", 10895),
    "b11": (None, 12005),
}
_MSI = {
    "b1": ("coastal", 443),
    "b2": ("blue", 492),
    "b3": ("green", 560),
    "b4": ("red", 665),
    "b5": ("rededge1", 704),
    "b6": ("rededge2", 740),
    "b7": ("rededge3", 783),
    "b8": ("nir", 833),
    "b8a": ("nir08", 865),
    "b9": ("nir09", 945),
    "b10": ("cirrus", 1374),
    "b11": ("swir1", 1614),
    "b12": ("swir2", 2202),
}
_MSS = {"b1": ("green", 550), "b2": ("red", 650), "b3": (None, 750), "b4": ("nir", 950)}  # On Landsat 4 and 5.
# How the missions' own file names start.
_PREFIXES = (
    (r"L[TE]0?[457](_L|\d{13})", "TM"),
    (r"L[CO]0?[89](_|\d{13})|HLS\.L30\.", "OLI"),
    (r"LM0?[45](_L|\d{13})", "MSS"),
    (r"T\d\d[A-Z]{3}_\d{8}T|S2[A-D]_|SENTINEL2[A-D]_|HLS\.S30\.", "MSI"),
)
_SENSORS: dict[str, dict] = {"TM": _TM, "OLI": _OLI, "MSI": _MSI, "MSS": _MSS}


def sensor_of(file_name: str, band_names: list[str]) -> str | None:
    if "b8a" in map(name_key, band_names):
        return "MSI"
    return next((sensor for prefix, sensor in _PREFIXES if re.match(prefix, file_name, re.IGNORECASE)), None)


def spectrum_of(sensor: str | None, band: str) -> tuple[str | None, float | None]:
    return _SENSORS.get(sensor or "", {}).get(name_key(band), (None, None))
