"""One raster, in a file or in memory, read by windows of any grid, from any thread."""

import math
import tempfile
import threading
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.enums import Resampling
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import RasterioError
from rasterio.windows import Window

from classwise.core.errors import DataError
from classwise.core.threads import interruptibly
from classwise.raster.arrays import ArrayDataset
from classwise.raster.grid import Grid
from classwise.raster.opening import Raster, gdal_cause, is_one_stream, is_remote, open_raster, shown

_WORKER_CACHE_BYTES = 2**27
MASK_BAND = 0  # As a band index: the file's own validity mask.


class Source:
    """Reads a raster onto `grid`. Each thread gets a handle of its own, if `keeps_open`, and else each read.

    Any `resampling` but nearest neighbour leaves out the pixels that are `nodata`.
    """

    def __init__(
        self,
        raster: Raster,
        own: Grid,
        grid: Grid,
        resampling: str = "nearest",
        nodata: float | None = None,
        keeps_open: bool = True,
    ) -> None:
        self.raster, self.own, self.grid = raster, own, grid
        self.resampling, self.nodata, self.keeps_open = resampling, nodata, keeps_open
        self.warped = resampling != "nearest" or not (grid.shares_crs(own) and grid.is_parallel_to(own))
        self.offset = None if self.warped else grid.offset_in(own)
        self._handles: dict[int, Any] = {}
        self._views: dict[int, Any] = {}
        self._lock = threading.RLock()
        self._path: str | None = None

    def __reduce__(self) -> Any:
        """A worker has another current folder, and opens handles of its own."""
        raster = self.raster
        if raster.dataset is None and Path(raster.name).exists():
            raster = Raster(str(Path(raster.name).absolute()))
        elif not isinstance(raster.dataset, ArrayDataset | None):
            raise DataError(f"workers cannot read {raster.name}, which is open only here; save it to a file")
        return _on_worker, (raster, self.own, self.grid, self.resampling, self.nodata, self.keeps_open)

    def close(self) -> None:
        for opened in (self._views, self._handles):
            while opened:
                opened.popitem()[1].close()

    def read(self, indexes: list[int], window: Window, out: np.ndarray) -> np.ndarray | None:
        """Fill `out` (bands, rows, columns). Returns which pixels lie outside the file, if any can."""
        # Blocks of another grid straddle our windows, so there one shared handle lets GDAL's cache decode each once.
        is_shared = not (self.offset or self.warped) or self.raster.dataset is not None or not self.keeps_open
        owner = 0 if is_shared else threading.get_ident()
        with self._lock if is_shared else nullcontext():
            try:
                return self._read(owner, indexes, window, out)
            except (RasterioError, CPLE_BaseError) as error:
                place = f"rows {window.row_off} to {window.row_off + window.height - 1}"
                if is_remote(self.raster.name):
                    problem = f"cannot fetch {place} of {shown(self.raster.name)} ({gdal_cause(error)}); try again"
                else:
                    problem = f"{shown(self.raster.name)} is damaged in {place} ({gdal_cause(error)}); get a fresh copy"
                raise DataError(problem) from error
            finally:
                if not self.keeps_open:
                    self.close()

    def _read(self, owner: int, indexes: list[int], window: Window, out: np.ndarray) -> np.ndarray | None:
        dataset = self._handle(owner)
        if self.offset:
            left, top = window.col_off + self.offset[0], window.row_off + self.offset[1]
            _read(dataset, indexes, Window(left, top, window.width, window.height), out)
            return None
        if not self.warped:
            return self._resample(dataset, indexes, window, out)
        if owner not in self._views:
            self._views[owner] = self._warped_view(dataset)
        view = self._views[owner]
        values = view.read_masks([1], window=window) if indexes == [MASK_BAND] else view.read(indexes, window=window)
        out[:] = np.nan_to_num(values)
        return np.isnan(values).any(axis=0)

    def _handle(self, owner: int) -> Any:
        if owner not in self._handles:
            if self.raster.dataset is None:
                self._handles[owner] = open_raster(self._readable_path())
            elif self.warped and isinstance(self.raster.dataset, ArrayDataset):
                self._handles[owner] = self.raster.dataset.for_gdal()
            else:
                return self.raster.dataset
        return self._handles[owner]

    def _readable_path(self) -> str:
        """The file or, if it is one stream, a temporary copy that is decoded once and goes with this object."""
        with self._lock:
            if self._path is None:
                with open_raster(self.raster.name) as dataset:
                    needs_copy = is_one_stream(dataset)
                self._path = self._unpacked() if needs_copy else self.raster.name
            return self._path

    def _unpacked(self) -> str:
        self._scratch = tempfile.TemporaryDirectory(prefix="classwise-", ignore_cleanup_errors=True)
        copy = str(Path(self._scratch.name, "unpacked.tif"))
        try:
            interruptibly(lambda: rasterio.shutil.copy(self.raster.name, copy, driver="GTiff", bigtiff="IF_SAFER"))
        except CPLE_BaseError as error:
            raise DataError(
                f"cannot unpack {self.raster.name} into {tempfile.gettempdir()} ({gdal_cause(error)}); "
                "check that it is whole, and the space left on that disk"
            ) from error
        return copy

    def _resample(self, dataset: Any, indexes: list[int], window: Window, out: np.ndarray) -> np.ndarray:
        centres = [np.arange(*span) + 0.5 for span in window.toranges()]
        rows = np.floor(self.own.pixels(*self.grid.coordinates(0.5, centres[0]))[1] + 1e-6).astype(np.intp)
        columns = np.floor(self.own.pixels(*self.grid.coordinates(centres[1], 0.5))[0] + 1e-6).astype(np.intp)
        near_rows, near_columns = rows.clip(0, self.own.height - 1), columns.clip(0, self.own.width - 1)
        top, left = int(near_rows.min()), int(near_columns.min())
        cover = np.empty((len(indexes), near_rows.max() - top + 1, near_columns.max() - left + 1), out.dtype)
        _read(dataset, indexes, Window(left, top, cover.shape[2], cover.shape[1]), cover)
        cover.take(near_columns - left, axis=2).take(near_rows - top, axis=1, out=out, mode="clip")
        return (rows != near_rows)[:, None] | (columns != near_columns)

    def _warped_view(self, dataset: Any) -> Any:
        """Of the whole grid, so that no value depends on the window that asks for it."""
        from rasterio.vrt import WarpedVRT

        crs = self.own.crs or self.grid.crs or "EPSG:3857"  # Without any system, the warp is only a rotation.
        return WarpedVRT(
            dataset,
            src_crs=crs,
            crs=self.grid.crs or crs,
            transform=self.grid.transform,
            width=self.grid.width,
            height=self.grid.height,
            resampling=Resampling[self.resampling],
            nodata=math.nan,
            dtype="float64",
            tolerance=1e-5,
            src_nodata=self.nodata,
        )


def _on_worker(*arguments: Any) -> Source:
    set_gdal_config("GDAL_CACHEMAX", min(get_gdal_config("GDAL_CACHEMAX"), _WORKER_CACHE_BYTES))
    return Source(*arguments)


def _read(dataset: Any, indexes: list[int], window: Window, out: np.ndarray) -> None:
    if indexes == [MASK_BAND]:
        out[0] = dataset.read_masks(1, window=window)
    else:
        dataset.read(indexes, window=window, out=out)
