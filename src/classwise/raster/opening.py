"""Opens a raster with GDAL, and names it in messages."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from classwise.core.errors import DataError
from classwise.core.outputs import PathLike
from classwise.core.records import record

# A scene without georeferencing is mapped in its own pixel coordinates, which needs no warning.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

_GREATEST_BLOCK_BYTES = 2**24
_REMOTE = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_HTTP_MAX_RETRY": 2, "GDAL_HTTP_RETRY_DELAY": 1}
# Otherwise GDAL ignores x and y that lack CF attributes, as xarray writes them, and turns the image upside down.
_NETCDF = {"GDAL_NETCDF_IGNORE_XY_AXIS_NAME_CHECKS": "YES"}


@record
class Raster:
    name: str  # Its path, unless it has a dataset.
    dataset: Any = None  # An open rasterio dataset or an ArrayDataset, which is its owner's to close.

    def opened(self) -> Any:
        return open_raster(self.name) if self.dataset is None else nullcontext(self.dataset)

    def files(self) -> list[str]:
        return files_of(self.name) if self.dataset is None else list(self.dataset.files)


def is_remote(path: PathLike) -> bool:
    return re.match(r"(?i)(https?|ftp|s3|gs|az)://|/vsi(curl|s3|gs|az)", str(path)) is not None


def shown(text: PathLike) -> str:
    """Without the prefix by which GDAL looks into an archive, or an address's query, which may hold a key."""
    return re.sub(r"/vsi(?:zip|tar)/\{(.*?)\}|(://[^?\s]*)\?[^\s']*", lambda part: part[1] or part[2], str(text))


def open_raster(path: PathLike, may_hold_others: bool = False) -> Any:
    try:
        with rasterio.Env(**_NETCDF, **(_REMOTE if is_remote(path) else {})):
            dataset = rasterio.open(path, sharing=False)
    except RasterioError as error:
        if is_remote(path):
            raise DataError(f"cannot fetch {shown(path)} ({gdal_cause(error)}); check the address") from error
        if str(path).startswith("/vsi"):
            raise DataError(f"{shown(path)} is damaged ({gdal_cause(error)}); get a fresh copy") from error
        if ":" not in os.path.splitdrive(path)[1] and not Path(path).exists():
            raise DataError(f"{path} does not exist; check the name") from error
        raise DataError(
            f"{path} is not an image that GDAL can open ({gdal_cause(error)}); check that it is whole"
        ) from error
    if not dataset.count and not (may_hold_others and dataset.subdatasets):
        parts = ", ".join(dataset.subdatasets[:6]) or "none"
        dataset.close()
        raise DataError(f"{path} has no bands of its own; give one of its subdatasets instead: {parts}")
    return dataset


def is_raster(path: PathLike) -> bool:
    try:
        with rasterio.open(path) as dataset:
            return dataset.driver != "XYZ"  # GDAL takes some tables of numbers for grids.
    except RasterioError:
        return False


def files_of(path: PathLike) -> list[str]:
    """Every file that a raster or a shapefile is made of, through any virtual rasters."""
    found, pending = {str(path)}, [] if is_remote(path) else [str(path)]
    while pending:
        if (file := Path(name := pending.pop())).suffix.lower() == ".shp":
            found |= {str(file.with_suffix(suffix)) for suffix in (".shx", ".dbf", ".prj", ".cpg")}
        elif (name == str(path) or file.suffix.lower() == ".vrt") and is_raster(name):
            with open_raster(name) as dataset:
                pending += set(dataset.files) - found
                found |= set(dataset.files)
    return sorted(found)


def gdal_cause(error: BaseException) -> str:
    return shown(" ".join(str(error.__cause__ or error).split())).rstrip(".")


@contextmanager
def bounded_cache(megabytes: int) -> Iterator[None]:
    """GDAL's block cache defaults to a twentieth of the memory, nearly all of it blocks that are never read again."""
    with rasterio.Env(GDAL_CACHEMAX=megabytes * 2**20):
        yield


def is_one_stream(dataset: Any) -> bool:
    """Whether a large image is compressed in one piece, so that every window would decode it from the top."""
    rows, columns = dataset.block_shapes[0]
    if dataset.driver == "GTiff" and dataset.compression:
        if rows == 1 and dataset.get_tag_item("BLOCK_OFFSET_0_1", "TIFF", 1) is None:  # GDAL hands it out by rows.
            rows = dataset.height
    elif dataset.driver in ("PNG", "JPEG"):
        rows = dataset.height
    else:
        return False
    return rows > 512 and rows * columns * dataset.count * np.dtype(dataset.dtypes[0]).itemsize > _GREATEST_BLOCK_BYTES
