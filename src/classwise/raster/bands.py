"""What a file says about its bands: names, dates, nodata, scale and offset, and which of them are masks."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.windows import Window

from classwise.core.errors import DataError, note
from classwise.core.names import is_generic
from classwise.raster.dates import Found, netcdf_date, split_date, tagged_date
from classwise.raster.grid import Grid
from classwise.raster.mask import Flags, Mask
from classwise.raster.opening import Raster, is_one_stream, open_raster, shown
from classwise.raster.quality import is_auxiliary, named_scheme
from classwise.raster.sensors import sensor_of, spectrum_of
from classwise.raster.source import MASK_BAND, Source
from classwise.recipe import Input

_BAND_TOKEN = re.compile(r"(?i)(?:^|[_.-])(?:s[rt]_)?(b\d{1,2}a?(?:_vcid_\d)?)(?:_\d+m)?$")


@dataclass(frozen=True)
class Band:
    raster: Raster
    index: int
    name: str  # Empty if the file gives none.
    dtype: str
    nodata: float | None
    scale: float
    offset: float
    grid: Grid
    block: tuple[int, int]
    mask_index: int | None = None  # An alpha band, or MASK_BAND, that is 0 where this band has no data.
    colour: str = ""
    optional: bool = False  # Left out unless asked for.
    role: str | None = None
    wavelength: float | None = None  # In nanometres.
    date: datetime | None = None
    stem: str = ""  # Its file's name, without the date and the ending.
    siblings: int = 1  # The bands of its file or product on its date.
    origin: int = 0  # Which of the inputs it came from.
    is_of_product: bool = False
    quality: tuple[Flags, ...] = ()  # The provider's own.
    masks: tuple[Mask, ...] = ()  # Of this band's date or tile alone.
    resampling: str = "nearest"

    @property
    def input(self) -> Input:
        return Input(self.name, not is_generic(self.name), self.role or Input.called(self.name).role, self.wavelength)

    @property
    def title(self) -> str:
        """By which a quality band is known."""
        return self.stem if self.siblings == 1 and not named_scheme(self.name) else self.name


def stem_of(name: str) -> str:
    return Path(shown(name)).stem


def bands_of(raster: Raster, read_date: Callable[[str], Found] = split_date) -> tuple[list[Band], list[str]]:
    """A raster's bands but for its alpha, and every file that it is made of."""
    with raster.opened() if raster.dataset else open_raster(raster.name, may_hold_others=True) as dataset:
        if not dataset.count:
            return _variables(dataset, read_date), list(dataset.files)
        if any(dtype.startswith("complex") for dtype in dataset.dtypes):
            raise DataError(f"{raster.name} holds complex numbers; convert it to amplitude or intensity first")
        bands = _described(raster, dataset)
        date, stem = (None, "") if raster.dataset else read_date(stem_of(raster.name))
        date = date or tagged_date({**dataset.tags(), **dataset.tags(ns="IMAGERY"), **dataset.tags(ns="ENVI")})
        files = raster.files() if dataset.driver == "VRT" else list(dataset.files)
    siblings = len(bands) // len({band.date for band in bands})
    bands = [replace(band, date=band.date or date, stem=stem, siblings=siblings) for band in bands]
    token = _BAND_TOKEN.search(stem) if len(bands) == 1 else None
    if token and (is_generic(bands[0].name) or bands[0].name.startswith(stem)):
        bands = [replace(bands[0], name=token[1].upper())]
    sensor = sensor_of(stem_of(raster.name), [band.name for band in bands])
    return [_of_sensor(band, sensor) for band in bands], files


def _described(raster: Raster, dataset: Any) -> list[Band]:
    grid, block, colours, tags = Grid.of(dataset), _block_shape(dataset), dataset.colorinterp, dataset.tags()
    alphas = [at + 1 for at, colour in enumerate(colours) if colour == ColorInterp.alpha]
    alphas = [index for index in alphas if _is_mask(raster, grid, index)]
    own_mask = MASK_BAND if dataset.mask_flag_enums[0] == [MaskFlags.per_dataset] else None
    good, divisor = _envi_facts(dataset)
    names = [(description or "").strip() for description in dataset.descriptions]
    dated_names = [split_date(name) for name in names]
    if len({date for date, _ in dated_names}) < 2:  # Then a date is only a part of the name.
        dated_names = [(None, name) for name in names]
    described = zip(
        dataset.indexes, dated_names, dataset.dtypes, dataset.nodatavals, dataset.scales, dataset.offsets, strict=True
    )
    bands = []
    for index, (date, name), dtype, nodata, scale, offset in described:
        if index not in alphas:
            own_tags = dataset.tags(index)
            band = Band(
                raster,
                index,
                name or own_tags.get("NETCDF_VARNAME", "").removeprefix("__xarray_dataarray_variable__"),
                dtype,
                nodata,
                1 / divisor if scale == 1 else scale,
                offset,
                grid,
                block,
                mask_index=alphas[0] if alphas else own_mask,
                colour=colours[index - 1].name,
                optional=not good[index - 1],
                wavelength=_wavelength(own_tags),
                date=date or netcdf_date(own_tags, tags),
            )
            bands.append(band)
    return bands


def _of_sensor(band: Band, sensor: str | None) -> Band:
    role, wavelength = spectrum_of(sensor, band.name)
    is_beside = bool(named_scheme(band.title)) or (bool(sensor) and is_auxiliary(band.name or band.stem))
    return replace(band, role=role, wavelength=band.wavelength or wavelength, optional=band.optional or is_beside)


def _variables(dataset: Any, read_date: Callable[[str], Found]) -> list[Band]:
    """Those of a netCDF or HDF file that have the most pixels. The others are coordinates and bounds."""
    date, bands = read_date(stem_of(dataset.name))[0] or tagged_date(dataset.tags()), []
    for address in dataset.subdatasets:
        name = address.rpartition(":")[2].strip('"/')
        for band in bands_of(Raster(address))[0]:
            own_date = band.date if band.date != split_date(stem_of(address))[0] else date
            bands.append(replace(band, name=name, date=own_date, stem=name, optional=bool(named_scheme(name))))
    most = max(band.grid.width * band.grid.height for band in bands)
    bands = [band for band in bands if band.grid.width * band.grid.height == most]
    return [band for band in bands if band.name.lower() not in ("lat", "lon", "latitude", "longitude")]


def _envi_facts(dataset: Any) -> tuple[list[bool], float]:
    """Which bands a header calls good, and what it says to divide by for reflectance."""
    tags = dataset.tags(ns="ENVI")
    try:
        good = [float(flag) != 0 for flag in re.findall(r"[^\s,{}]+", tags.get("bbl", ""))] or [True] * dataset.count
        divisor = float(tags.get("reflectance_scale_factor", 1))
        if len(good) != dataset.count or not 0 < divisor < np.inf:
            raise ValueError
    except ValueError:
        raise DataError(
            f"{dataset.name}: the bbl or the reflectance scale factor of its header is unusable; mend or remove it"
        ) from None
    return good, divisor


def _wavelength(tags: dict[str, str]) -> float | None:
    """As an ENVI header gives it, in nanometres or micrometres."""
    is_length = re.search(r"(?i)met(er|re)|micron|^[nuµμ]m$", tags.get("wavelength_units", "").strip())
    if not (is_length and re.fullmatch(r"\d+\.?\d*", tags.get("wavelength", ""))):
        return None
    value = float(tags["wavelength"])
    return (value * 1000 if value < 100 else value) or None


def _block_shape(dataset: Any) -> tuple[int, int]:
    """The unit in which the data is decoded. A virtual raster's own blocks say nothing of that."""
    if is_one_stream(dataset):  # It will be read from a copy in strips.
        return 1, dataset.width
    if dataset.driver == "VRT" and len(dataset.files) > 1 and Path(dataset.files[-1]).is_file():
        try:
            with open_raster(dataset.files[-1]) as part:
                rows, columns = part.block_shapes[0]
                return rows, dataset.width if columns == part.width else columns
        except DataError:  # A raw file, which only the virtual raster can read.
            pass
    return dataset.block_shapes[0]


def _is_mask(raster: Raster, grid: Grid, index: int) -> bool:
    """GDAL tags the last of four 8-bit bands as alpha by default, so near infrared often passes for one."""
    source, seen = Source(raster, grid, grid), []
    rows, columns = min(grid.height, 64), min(grid.width, 64)
    for share in np.linspace(0, 1, 7):
        window = Window(int(share * (grid.width - columns)), int(share * (grid.height - rows)), columns, rows)
        seen.append(np.empty((1, rows, columns)))
        source.read([index], window, seen[-1])
    source.close()
    values = np.concatenate(seen)
    if np.isin(values[values != 0], (1, 255, 65535)).sum() >= np.count_nonzero(values) / 2:
        return True
    note(f"{raster.name}: band {index} is tagged as alpha but holds measurements, so it is used as a feature")
    return False
