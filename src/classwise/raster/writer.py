"""GeoTIFFs that take their names only once all of them are complete."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.errors import RasterioError
from rasterio.windows import Window

from classwise.core.errors import DataError
from classwise.core.outputs import PathLike, whole_file
from classwise.core.threads import interruptibly, thread_count
from classwise.raster.grid import Grid
from classwise.raster.legend import Legend
from classwise.raster.opening import gdal_cause

_SIDECARS = (".aux.xml", ".ovr", ".msk")


class Draft:
    """One output, written to a draft."""

    def __init__(self, path: PathLike, draft: Path, **profile: Any) -> None:
        self.path, self.file = path, draft
        with self._reporting():
            self.dataset = rasterio.open(draft, "w", **profile)

    def write(self, values: np.ndarray, window: Window) -> None:
        with self._reporting():
            self.dataset.write(values.reshape(-1, window.height, window.width), window=window)

    def finish(self) -> None:
        """Close the draft and check it, since GDAL only logs a failure to write its last tiles."""
        with self._reporting():
            self.dataset.close()
            size = self.file.stat().st_size
            with rasterio.open(self.file) as written:
                for band in written.indexes:
                    for (row, column), _ in written.block_windows(band):
                        start, length = (
                            written.get_tag_item(f"BLOCK_{key}_{column}_{row}", "TIFF", band)
                            for key in ("OFFSET", "SIZE")
                        )
                        if not start or not 0 < int(length) <= size - int(start):
                            raise RasterioError("a tile is missing")

    def optimize(self) -> None:
        """Rewrite the finished draft as a Cloud Optimized GeoTIFF."""
        resampling = "AVERAGE" if self.dataset.dtypes[0] == "float32" else "NEAREST"
        options = {"compress": "DEFLATE", "level": 1, "bigtiff": "IF_SAFER", "num_threads": thread_count()}
        with self._reporting(), whole_file(self.file) as copy:
            interruptibly(
                lambda: rasterio.shutil.copy(self.file, copy, driver="COG", overview_resampling=resampling, **options)
            )
        self.finish()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (RasterioError, CPLE_BaseError) as error:
            cause = gdal_cause(error).replace(str(self.file), str(self.path))
            raise DataError(f"cannot write {self.path} ({cause}); check the space left on its disk") from error


class Writer(ExitStack):
    """Opens layers on a grid. Leaving the block without an error puts them all in place."""

    def __init__(self, grid: Grid, window_rows: int, cloud_optimized: bool = False) -> None:
        super().__init__()
        self._cloud_optimized = cloud_optimized
        self._layers: list[Draft] = []
        self.legends: dict[Draft, Legend] = {}  # Until the end, one may give way to another with fewer classes.
        self._profile = {
            "driver": "GTiff",
            "width": grid.width,
            "height": grid.height,
            "crs": grid.crs,
            "transform": None if grid.transform.is_identity else grid.transform,
            "tiled": True,
            "blockxsize": 256,
            "blockysize": int(np.gcd(window_rows, 256)),
            "interleave": "band",
            "compress": "deflate",
            "zlevel": 1,
            "bigtiff": "if_safer",
            "num_threads": thread_count(),
        }
        if grid.control:
            points, crs, sensor_model = grid.control
            self._profile |= {"gcps": points or None, "crs": crs or (CRS() if points else None), "rpcs": sensor_model}

    def map(self, path: PathLike, legend: Legend, tags: dict[str, str]) -> Draft:
        layer = self._open(path, count=1, dtype=legend.dtype, nodata=legend.nodata)
        self.legends[layer] = legend
        layer.dataset.update_tags(**tags)
        layer.dataset.set_band_description(1, "class")
        if table := legend.colour_table():
            layer.dataset.write_colormap(1, table)
        return layer

    def floats(self, path: PathLike, names: Sequence[str], tags: dict[str, str]) -> Draft:
        layer = self._open(path, count=len(names), dtype="float32", nodata=np.nan)
        layer.dataset.descriptions = names
        layer.dataset.update_tags(**tags)
        return layer

    def finish(self) -> None:
        for layer, legend in self.legends.items():
            layer.dataset.update_tags(**legend.tags())
        for layer in self._layers:
            layer.finish()
            if self._cloud_optimized:
                layer.optimize()
        for layer, legend in self.legends.items():
            path = Path(f"{layer.file}.aux.xml")
            # GDAL keeps a coordinate system there if GeoTIFF's keys cannot express it.
            path.write_bytes(legend.sidecar(path.read_bytes() if path.exists() else b"<PAMDataset/>").encode())

    def _open(self, path: PathLike, **profile: Any) -> Draft:
        layer = Draft(path, self.enter_context(whole_file(path, _SIDECARS)), **self._profile, **profile)
        self.callback(layer.dataset.close)
        self._layers.append(layer)
        return layer
