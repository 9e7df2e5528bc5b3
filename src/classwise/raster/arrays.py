"""Arrays in memory, offered as a rasterio dataset so that the code that reads files reads them too."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any, ClassVar

import numpy as np
import rasterio
from affine import Affine
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.windows import Window

from classwise.core.records import record

_BLOCK_SIDE = 256


@record
class ArrayDataset:
    bands: Sequence[Any]  # Each (rows, columns): a NumPy, masked or Dask array, or a lazy xarray variable.
    descriptions: Sequence[str]
    nodatavals: Sequence[float | None]
    scales: Sequence[float]
    offsets: Sequence[float]
    transform: Affine = Affine.identity()
    crs: CRS | None = None
    files: Sequence[str] = ()  # That lazy bands are read from.
    attributes: Mapping[str, str] = field(default_factory=dict)

    driver: ClassVar[str] = "memory"
    gcps: ClassVar[tuple[Any, Any]] = ((), None)
    rpcs: ClassVar[None] = None

    @staticmethod
    def of(array: Any) -> ArrayDataset:
        """From (bands, rows, columns) or (rows, columns), without georeferencing."""
        bands = [array] if array.ndim == 2 else list(array)
        count = len(bands)
        return ArrayDataset(bands, [""] * count, [None] * count, [1.0] * count, [0.0] * count)

    @property
    def count(self) -> int:
        return len(self.bands)

    @property
    def height(self) -> int:
        return self.bands[0].shape[0]

    @property
    def width(self) -> int:
        return self.bands[0].shape[1]

    @property
    def indexes(self) -> range:
        return range(1, self.count + 1)

    @property
    def dtypes(self) -> list[str]:
        return ["uint8" if band.dtype == bool else band.dtype.name for band in self.bands]

    @property
    def nodata(self) -> float | None:
        return self.nodatavals[0]

    @property
    def colorinterp(self) -> list[ColorInterp]:
        return [ColorInterp.undefined] * self.count

    @property
    def mask_flag_enums(self) -> list[list[MaskFlags]]:
        is_masked = any(np.ma.isMaskedArray(band) for band in self.bands)
        return [[MaskFlags.per_dataset if is_masked else MaskFlags.all_valid]] * self.count

    @property
    def block_shapes(self) -> list[tuple[int, int]]:
        """A lazy band is computed a chunk at a time, so windows should hold whole chunks."""
        chunks = getattr(self.bands[0], "chunksize", (_BLOCK_SIDE, _BLOCK_SIDE))
        return [(min(chunks[0], 2048), min(chunks[1], 2048))] * self.count

    def tags(self, index: int = 0, ns: str | None = None) -> dict[str, str]:
        return {} if index or ns else dict(self.attributes)

    def read(self, indexes: Sequence[int], window: Window, out: np.ndarray) -> None:
        parts = [self.bands[index - 1][window.toslices()] for index in indexes]
        if hasattr(parts[0], "dask"):
            import dask

            parts = dask.compute(*parts, scheduler="synchronous")  # Together, as they may come from the same chunks.
        for target, part in zip(out, parts, strict=True):
            target[:] = np.asarray(part)

    def read_masks(self, index: int, window: Window) -> np.ndarray:
        masks = [np.ma.getmaskarray(band[window.toslices()]) for band in self.bands]
        return np.where(np.any(masks, axis=0), 0, 255).astype(np.uint8)

    def for_gdal(self) -> Any:
        """A copy that GDAL can warp."""
        dtype = np.result_type(*self.dtypes)
        copy = rasterio.open("", "w+", "MEM", self.width, self.height, self.count, self.crs, self.transform, dtype)
        copy.write(np.array([np.asarray(band) for band in self.bands], dtype))
        if self.mask_flag_enums[0] == [MaskFlags.per_dataset]:
            copy.write_mask(self.read_masks(1, Window(0, 0, self.width, self.height)))
        return copy
