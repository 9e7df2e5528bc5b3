"""The tile pipeline: workers read and classify windows while the caller writes the finished ones, in order."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rasterio.windows import Window

from classwise.core.errors import OptionError, warn
from classwise.core.outputs import PathLike
from classwise.core.threads import distribute, serial_blas, stream
from classwise.kernels.batch import MISSING
from classwise.kernels.maps import look_up, tally
from classwise.methods.model import Model
from classwise.raster.legend import Legend
from classwise.raster.radiometry import warn_of_drift, warn_of_odd_values
from classwise.raster.scene import Scene
from classwise.raster.smoothing import GREATEST_SIZE, smoothed, with_margins
from classwise.raster.writer import Writer
from classwise.reading import split_by_fields

Progress = Callable[[int, int], None]

_TASK_BYTES = 2**23  # Of the results of a task on a cluster.
_PROBED_PIXELS = 10_000


@dataclass(frozen=True)
class MapOutputs:
    output: PathLike
    probabilities: PathLike | None = None
    confidence: PathLike | None = None
    colors: Mapping[Any, str] | None = None
    majority: int | None = None
    cog: bool = False

    @staticmethod
    def split(output: PathLike, options: dict[str, Any]) -> tuple["MapOutputs", dict[str, Any]]:
        """The options that concern the outputs, and the rest."""
        own, rest = split_by_fields(MapOutputs, options)
        return MapOutputs(output, **own), rest

    def __post_init__(self) -> None:
        if self.majority is not None and not (3 <= self.majority <= GREATEST_SIZE and self.majority % 2):
            raise OptionError(f"--majority takes an odd size from 3 to {GREATEST_SIZE}, not {self.majority}")
        for path in self.paths:
            if str(path) == "-" or Path(path).suffix.lower() not in (".tif", ".tiff", ".gtif", ".gtiff", ""):
                raise OptionError(f"{path}: maps are written as GeoTIFF, so give a name that ends in .tif")

    @property
    def paths(self) -> list[PathLike]:
        return [path for path in (self.output, self.probabilities, self.confidence) if path]


@dataclass(frozen=True, eq=False)
class Cover:
    """What a map holds. Counts are by class code, with rejected and then nodata pixels last."""

    path: str
    legend: Legend
    pixels: np.ndarray
    hectares: np.ndarray | None


class MapTile(NamedTuple):
    window: Window
    values: np.ndarray
    pixels: np.ndarray
    hectares: np.ndarray


class TileResult(NamedTuple):
    window: Window
    tile: Any  # A MapTile or, if it is still to be smoothed, its codes.
    probabilities: np.ndarray | None
    confidence: np.ndarray | None
    probe: np.ndarray  # A few of the valid pixels as they are stored, to judge the scene by.


@dataclass(frozen=True, eq=False)
class TileJob:
    """All that a worker needs to classify any window."""

    model: Model
    scene: Scene
    legend: Legend
    outputs: MapOutputs

    def __call__(self, window: Window) -> TileResult:
        tile = self.scene.read(window)
        pixels, hidden = tile.pixels, None if tile.hidden is None else tile.hidden.ravel()
        wants_shares = bool(self.outputs.probabilities or self.outputs.confidence)
        if hidden is not None and hidden.all():
            codes, shares = (
                np.empty(len(pixels), np.int32),
                np.empty((len(pixels) * wants_shares, len(self.model.classes))),
            )
        else:
            codes, shares = self.model.classify(pixels, wants_shares, self.scene.coding)
        if hidden is not None:
            codes[hidden] = MISSING
        bands = None
        if wants_shares:
            shares[codes == MISSING] = np.nan
            bands = np.ascontiguousarray(shares.T, np.float32)
        step = (self.scene.grid.width * self.scene.grid.height // _PROBED_PIXELS) | 1
        square = codes.reshape(window.height, window.width)
        return TileResult(
            window,
            square if self.outputs.majority else self.painted(square, window),
            bands if self.outputs.probabilities else None,
            bands.max(axis=0) if self.outputs.confidence and bands is not None else None,
            pixels[::step][codes[::step] != MISSING],
        )

    def painted(self, codes: np.ndarray, window: Window) -> MapTile:
        table = self.legend.table
        values = np.empty(codes.shape, table.dtype)
        look_up(codes.reshape(-1), table, values.reshape(-1))
        return MapTile(window, values, *measured(codes, len(table), self.scene.grid.row_hectares, window))


def measured(
    codes: np.ndarray, size: int, row_hectares: np.ndarray | None, window: Window
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and the hectares of each code in a window."""
    pixels = tally(codes, np.ones(len(codes), np.int64), size)
    areas = np.zeros(1) if row_hectares is None else row_hectares[window.row_off : window.row_off + window.height]
    return pixels, tally(codes, areas, size) if np.ptp(areas) else pixels * areas[0]


def write_map(
    model: Model,
    scene: Scene,
    outputs: MapOutputs,
    tags: dict[str, str],
    progress: Progress | None = None,
) -> Cover:
    legend = Legend.of(model.classes, model.rule.rejects, outputs.colors)
    has_areas = scene.grid.row_hectares is not None
    model.rule.prepare(scene.grid.width * scene.grid.height)
    job = TileJob(model, scene, legend, outputs)
    share_bytes = 12 * len(model.classes) if outputs.probabilities or outputs.confidence else 0
    shape = scene.window_shape(share_bytes)
    windows = scene.grid.windows(*shape)
    pixels, hectares, probes = np.zeros(len(legend.table), np.int64), np.zeros(len(legend.table)), []

    with (
        scene.opened(),
        serial_blas(),
        Writer(scene.grid, shape[0], outputs.cog, scene.bands[0].path) as writer,
        closing(distribute(job, windows, max(_TASK_BYTES // (shape[0] * shape[1] * (1 + share_bytes)), 1))) as results,
    ):
        classes = writer.map(outputs.output, legend, tags)
        probabilities = outputs.probabilities and writer.shares(
            outputs.probabilities, list(map(str, model.classes)), tags
        )
        confidence = outputs.confidence and writer.shares(outputs.confidence, ["confidence"], tags)

        def map_tiles() -> Iterator[tuple[Window, Any]]:
            for done, result in enumerate(results, 1):
                for layer, values in ((probabilities, result.probabilities), (confidence, result.confidence)):
                    if layer and values is not None:
                        layer.write(values, result.window)
                probes.append(result.probe)
                if progress:
                    progress(done, len(windows))
                yield result.window, result.tile

        tiles: Iterable[MapTile] = (tile for _, tile in map_tiles())
        if size := outputs.majority:
            pieces = with_margins(map_tiles(), size)
            tiles = stream(
                lambda piece: job.painted(smoothed(piece[0], piece[1], len(model.classes)), piece[0]), pieces
            )
        for tile in tiles:
            classes.write(tile.values, tile.window)
            pixels += tile.pixels
            hectares += tile.hectares
        writer.finish()

    if not pixels[:MISSING].any():
        warn(f"every pixel of {scene.name} is nodata or masked, so the map is empty")
    probe = np.concatenate(probes)
    warn_of_odd_values(scene, probe)
    warn_of_drift(scene, probe, model.profile)
    return Cover(str(outputs.output), legend, pixels, hectares if has_areas else None)
