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
from classwise.raster.source import MASK_BAND, Source, files_of, open_raster

_BAND_TOKEN = re.compile(r"(?i)(?:^|[_.-])(?:s[rt]_)?(b\d{1,2}a?(?:_vcid_\d)?)(?:_\d+m)?$")


@dataclass(frozen=True)
class Band:
    path: str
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


def bands_of(path: str) -> tuple[list[Band], list[str]]:
    """A file's feature bands, and every file that it is made of."""
    with open_raster(path) as dataset:
        if any(dtype.startswith("complex") for dtype in dataset.dtypes):
            raise DataError(f"{path} holds complex numbers; convert it to amplitude or intensity first")
        grid, block, files = (
            Grid.of(dataset),
            _block_shape(dataset),
            files_of(path) if dataset.driver == "VRT" else dataset.files,
        )
        colours, flags = dataset.colorinterp, dataset.mask_flag_enums[0]
        alphas = [
            at + 1
            for at, colour in enumerate(colours)
            if colour == ColorInterp.alpha and _is_mask(path, dataset, at + 1)
        ]
        own_mask = MASK_BAND if flags == [MaskFlags.per_dataset] else None
        token = _BAND_TOKEN.search(Path(path).stem) if dataset.count - len(alphas) == 1 else None
        columns = (
            dataset.indexes,
            dataset.descriptions,
            dataset.dtypes,
            dataset.nodatavals,
            dataset.scales,
            dataset.offsets,
        )
        bands = []
        for index, description, dtype, nodata, scale, offset in zip(*columns, strict=True):
            name = (description or "").strip()
            name = token[1].upper() if token and (is_generic(name) or Path(path).stem in name) else name
            mask = alphas[0] if alphas else own_mask
            if index not in alphas:
                bands.append(
                    Band(path, index, name, dtype, nodata, scale, offset, grid, block, mask, colours[index - 1].name)
                )
        return bands, files


def _block_shape(dataset: Any) -> tuple[int, int]:
    """The unit in which the data is decoded. A virtual raster's own blocks say nothing of that."""
    if dataset.driver == "VRT" and len(dataset.files) > 1 and Path(dataset.files[-1]).is_file():
        try:
            with open_raster(dataset.files[-1]) as part:
                rows, columns = part.block_shapes[0]
                return rows, dataset.width if columns == part.width else columns
        except DataError:  # A raw file, which only the virtual raster can read.
            pass
    return dataset.block_shapes[0]


def _is_mask(path: str, dataset: Any, index: int) -> bool:
    """GDAL tags the last of four 8-bit bands as alpha by default, so near infrared often passes for one."""
    grid, seen = Grid.of(dataset), []
    source = Source(path, grid, grid)
    rows, columns = min(grid.height, 64), min(grid.width, 64)
    for share in np.linspace(0, 1, 7):
        window = Window(int(share * (grid.width - columns)), int(share * (grid.height - rows)), columns, rows)
        seen.append(np.empty((1, rows, columns)))
        source.read([index], window, seen[-1])
    source.close()
    values = np.concatenate(seen)
    if np.isin(values[values != 0], (1, 255, 65535)).sum() >= np.count_nonzero(values) / 2:
        return True
    note(f"{path}: band {index} is tagged as alpha but holds measurements, so it is used as a feature")
    return False
