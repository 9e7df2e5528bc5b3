"""Writes classes and their layers: workers make the tiles while the caller writes the finished ones, in order."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import field, replace
from typing import Any, NamedTuple

import numpy as np
from rasterio.windows import Window

from classwise.core.progress import phase
from classwise.core.records import record
from classwise.core.threads import distribute, stream
from classwise.kernels.maps import look_up
from classwise.pipeline.sieving import sieved
from classwise.raster.grid import Grid
from classwise.raster.hectares import PixelAreas, measured
from classwise.raster.writer import Draft
from classwise.recipe.stages.block import Block
from classwise.recipe.stages.patches import Patches
from classwise.recipe.stages.sieve import Sieve

Progress = Callable[[int, int], None]

_TASK_BYTES = 2**23  # Of the results of a task on a cluster.


class Tile(NamedTuple):
    window: Window
    values: list[np.ndarray]  # For the map, and then each layer.
    pixels: np.ndarray
    hectares: np.ndarray
    seen: Any


class Unsieved(NamedTuple):
    patches: Patches
    seen: Any


@record
class Painter:
    """All that a worker needs to make any tile of the outputs."""

    blocks: Callable[[Window], Block]
    table: np.ndarray  # Pixel values by class code.
    pixel_areas: PixelAreas | None
    layers: Sequence[Callable[[Block], np.ndarray]] = field(default_factory=tuple)
    observe: Callable[[Block], Any] | None = None

    def __call__(self, window: Window) -> Tile:
        block = self.blocks(window)
        assert block.codes is not None
        codes = np.ascontiguousarray(block.codes)
        values = np.empty(codes.shape, self.table.dtype)
        look_up(codes.reshape(-1), self.table, values.reshape(-1))
        pixels, hectares = measured(codes, len(self.table), self.pixel_areas, window)
        layers = [layer(block) for layer in self.layers]
        return Tile(window, [values, *layers], pixels, hectares, self.observe and self.observe(block))

    def patches(self, window: Window) -> Unsieved:
        block = self.blocks(window)
        assert block.codes is not None
        return Unsieved(Patches.of(block.codes), self.observe and self.observe(block))


class ClassTotals(NamedTuple):
    pixels: np.ndarray  # By class code, with rejected and then nodata pixels last.
    hectares: np.ndarray | None


def paint(
    painter: Painter,
    grid: Grid,
    shape: tuple[int, int],
    drafts: Sequence[Draft],
    sieves: Sequence[Sieve] = (),
    progress: Progress | None = None,
    collect: Callable[[Any], None] | None = None,
) -> ClassTotals:
    """`collect` is given what the painter observes of each tile."""
    windows = grid.windows(*shape)
    pixel_bytes = 1 + 4 * sum(draft.dataset.count for draft in drafts[1:])
    together = max(_TASK_BYTES // (shape[0] * shape[1] * pixel_bytes), 1)

    def reported(tiles: Generator[Any]) -> Generator[Any]:
        with closing(tiles):
            for done, tile in enumerate(tiles, 1):
                if collect:
                    collect(tile.seen)
                yield tile
                if progress:
                    progress(done, len(windows))

    phase("Writing the map")
    if not sieves:
        return _written(reported(distribute(painter, windows, together)), drafts, painter)
    first, classes = reported(distribute(painter.patches, windows, together)), len(painter.table) - 2
    with (
        closing(first),
        sieved((tile.patches for tile in first), windows, sieves[0].pixels, classes) as read,
    ):

        def blocks(window: Window) -> Block:
            if painter.layers:  # They speak of the class that the sieve left.
                return replace(painter.blocks(window), codes=read(window))
            return Block(np.empty((0, window.height, window.width)), np.empty((0, 3)), codes=read(window))

        return _written(stream(replace(painter, blocks=blocks, observe=None), windows), drafts, painter)


def _written(tiles: Generator[Tile], drafts: Sequence[Draft], painter: Painter) -> ClassTotals:
    pixels, hectares = np.zeros(len(painter.table), np.int64), np.zeros(len(painter.table))
    with closing(tiles):
        for tile in tiles:
            for draft, values in zip(drafts, tile.values, strict=True):
                draft.write(values, tile.window)
            pixels += tile.pixels
            hectares += tile.hectares
    return ClassTotals(pixels, hectares if painter.pixel_areas else None)
