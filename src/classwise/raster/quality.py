"""What the values of a mask mean: in the providers' quality bands, or as the user says."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

CLEAR, CLOUD, ABSENT = 0, 1, 2


class Flag(NamedTuple):
    """It is raised where `band` has `value` in the bits of `bits`. Without those, the whole of it is compared."""

    value: float
    bits: int | None = None
    band: int = 0  # Counted from the mask's first.

    def is_raised(self, values: np.ndarray) -> np.ndarray:
        if self.bits is None:
            return values == self.value
        if values.dtype.kind == "f":
            values = np.nan_to_num(values).astype(np.int64)
        return values.view(f"u{values.itemsize}") & np.uint64(self.bits).astype(f"u{values.itemsize}") == self.value


class Scheme(NamedTuple):
    name: str
    clouds: tuple[Flag, ...] = ()  # Cloud, cirrus and their shadow. Snow is land cover.
    absent: tuple[Flag, ...] = ()

    @property
    def bands(self) -> int:
        return 1 + max((flag.band for flag in (*self.clouds, *self.absent)), default=0)

    def flags(self, band: np.ndarray) -> np.ndarray:
        """Which pixels a scheme of one band leaves out, for whatever reason."""
        return np.any([flag.is_raised(band) for flag in (*self.clouds, *self.absent)], axis=0)


def values(*listed: float) -> tuple[Flag, ...]:
    return tuple(map(Flag, listed))


def bits(*positions: int) -> tuple[Flag, ...]:
    return tuple(Flag(1 << position, 1 << position) for position in positions)


def _high(*positions: int) -> tuple[Flag, ...]:
    """Of a confidence in two bits."""
    return tuple(Flag(3 << position, 3 << position) for position in positions)


def _bands(*positions: int) -> tuple[Flag, ...]:
    return tuple(Flag(1, None, position) for position in positions)


LANDSAT = Scheme("Landsat QA_PIXEL", bits(1, 2, 3, 4), bits(0))
SCL = Scheme("Sentinel-2 SCL", values(3, 8, 9, 10), values(0, 1))
FMASK = Scheme("Fmask", values(2, 4), values(255))
_PYTHON_FMASK = Scheme("python-fmask", values(2, 3), values(0))
_HLS = Scheme("HLS Fmask", bits(0, 1, 2, 3), values(255))
_BY_NAME = {
    "qa_pixel": LANDSAT,
    "pixel_qa": Scheme("Landsat pixel_qa", bits(3, 5) + _high(8), bits(0)),
    "01_(t1|t2|rt)_bqa": Scheme("Landsat BQA", bits(4) + _high(7, 11), bits(0)),
    "scl|scene_classification": SCL,
    "qa60": Scheme("Sentinel-2 QA60", bits(10, 11)),
    "msk_classi(_b00)?": Scheme("Sentinel-2 MSK_CLASSI", _bands(0, 1)),
    "clm_r[12]": Scheme("MAJA CLM", bits(*range(8))),
    "udm2(_clip)?": Scheme("Planet UDM2", _bands(2, 3, 4, 5), (Flag(1, 1, 7),)),
    "(pixel_)?reliability": Scheme("MODIS pixel reliability", values(3), values(-1, 255)),
    "state_(1km|500m)(_1)?": Scheme("MODIS state", (Flag(1, 3), Flag(2, 3), *bits(2))),
    "hls_.*fmask": _HLS,
    "c?fmask4?": FMASK,
}
_CLEAR_LANDSAT = (21824, 21952, 22280, 5440, 5504, 5896)  # Land, water and cloud, by Landsat 8 and 9 and by 4 to 7.
# What else comes in a product's folder, and says nothing of the land.
_AUXILIARY = (
    r"qa_radsat|(sr_)?(qa_aerosol|cloud_qa|atmos_opacity)|st_(qa|trad|urad|drad|atran|emis|emsd|cdist)|[sv][az]a"
)
_AUXILIARY += r"|aot|wvp|tci|pvi"


def _ends_in(words: str, name: str) -> bool:
    return re.search(rf"(^|_)({words})(_\d+m)?$", re.sub(r"[\W_]+", "_", name.lower())) is not None


def named_scheme(name: str) -> Scheme | None:
    """Of a band, or of a file's stem without its date."""
    return next((scheme for words, scheme in _BY_NAME.items() if _ends_in(words, name)), None)


def is_auxiliary(name: str) -> bool:
    return _ends_in(_AUXILIARY, name)


def suggests_clouds(name: str) -> bool:
    """Of a mask that is no known quality band. One that is named for the clear sky does not."""
    words = re.sub(r"[\W_]+", "_", name.lower())
    is_of_clear_sky = re.search(r"(cloud|cld|shadow)s?_?(free|less)|(^|_)no_?(cloud|cld|shadow)", words)
    return bool(re.search(r"cloud|cld|shadow|(^|_)b?qa(_|$)", words)) and not is_of_clear_sky


def looks_like(seen: set[float]) -> Scheme | None:
    """From the values of a mask whose name tells nothing."""
    if seen & set(_CLEAR_LANDSAT):
        return LANDSAT
    if {0, 2, 4} <= seen <= {0, 1, 2, 3, 4, 255}:
        return FMASK
    return None


def kind_of_fmask(seen: set[float], nodata: Sequence[float | None]) -> Scheme | None:
    """Three programs write files of that name, each with codes of its own. None if the values leave it open."""
    if any(5 < value < 255 for value in seen):
        return _HLS
    if 255 in seen or 255 in nodata:
        return FMASK
    if 5 in seen or 0 in nodata:
        return _PYTHON_FMASK
    if 0 in seen and (4 in seen or seen <= {0, 1}):
        return FMASK
    return _PYTHON_FMASK if 0 not in seen and 4 not in seen else None
