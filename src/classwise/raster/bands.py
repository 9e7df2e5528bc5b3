"""What a file says about its bands: names, nodata, scale and offset, and which of them are masks."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.windows import Window

from classwise.core.errors import DataError, note
from classwise.core.names import is_generic
from classwise.raster.grid import Grid
from classwise.raster.source import MASK_BAND, Raster, Source, is_one_stream, open_raster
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

    @property
    def input(self) -> Input:
        return Input(self.name, not is_generic(self.name), self.role or Input.called(self.name).role, self.wavelength)


def bands_of(raster: Raster) -> tuple[list[Band], list[str]]:
    """A raster's feature bands, and every file that it is made of."""
    with raster.opened() as dataset:
        if any(dtype.startswith("complex") for dtype in dataset.dtypes):
            raise DataError(f"{raster.name} holds complex numbers; convert it to amplitude or intensity first")
        grid, block, colours = Grid.of(dataset), _block_shape(dataset), dataset.colorinterp
        alphas = [at + 1 for at, colour in enumerate(colours) if colour == ColorInterp.alpha]
        alphas = [index for index in alphas if _is_mask(raster, grid, index)]
        own_mask = MASK_BAND if dataset.mask_flag_enums[0] == [MaskFlags.per_dataset] else None
        names = [(description or "").strip() for description in dataset.descriptions]
        stem = Path(raster.name).stem
        token = _BAND_TOKEN.search(stem) if dataset.count - len(alphas) == 1 else None
        if token and (is_generic(names[0]) or stem in names[0]):
            names[0] = token[1].upper()
        described = zip(
            dataset.indexes, names, dataset.dtypes, dataset.nodatavals, dataset.scales, dataset.offsets, strict=True
        )
        bands = [
            Band(
                raster,
                index,
                name,
                dtype,
                nodata,
                scale,
                offset,
                grid,
                block,
                alphas[0] if alphas else own_mask,
                colours[index - 1].name,
                wavelength=_wavelength(dataset.tags(index)),
            )
            for index, name, dtype, nodata, scale, offset in described
            if index not in alphas
        ]
        return bands, raster.files() if dataset.driver == "VRT" else list(dataset.files)


def _wavelength(tags: dict[str, str]) -> float | None:
    """As an ENVI header gives it, in nanometres or micrometres."""
    if (
        not re.fullmatch(r"\d+\.?\d*", tags.get("wavelength", ""))
        or "meter" not in tags.get("wavelength_units", "").lower()
    ):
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
