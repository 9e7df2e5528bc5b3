"""Reads a window with the halo that its stages need, runs them, and crops the result."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np
from rasterio.windows import Window

from classwise.raster.grid import within
from classwise.raster.hectares import ground_spacing
from classwise.raster.scene import Scene
from classwise.recipe.stages.block import Block, Stage, halo_of, needs_spacing, run_stages, with_spacing

_KEPT_BYTES = 2**27


class Driver:
    """`tile_shape` is that of the windows that will be asked for, if they are to cover the scene."""

    def __init__(self, scene: Scene, stages: Sequence[Stage], tile_shape: tuple[int, int] | None = None) -> None:
        self.scene, self.stages, self.halo = scene, stages, halo_of(stages)
        self._reader: Any = _Tiles(scene, tile_shape) if self.halo and tile_shape else scene

    def __call__(self, window: Window) -> Block:
        if not self.halo:
            return run_stages(self.stages, self.scene.read(window))
        outer = self.scene.grid.widened(window, self.halo)
        block = self._reader.read(outer)
        if needs_spacing(self.stages):
            block = with_spacing(block, ground_spacing(self.scene.grid, np.arange(*outer.toranges()[0])))
        return run_stages(self.stages, block)[within(window, outer)]


class _Tiles:
    """Keeps the tiles last read, since a halo reaches into eight others and each would be decoded nine times."""

    def __init__(self, scene: Scene, shape: tuple[int, int]) -> None:
        self.scene, self.shape = scene, shape
        tile_bytes = shape[0] * shape[1] * (len(scene.bands) * scene.dtype.itemsize + 1)
        self._room = max(min(2 * -(-scene.grid.width // shape[1]) + 8, _KEPT_BYTES // tile_bytes), 12)
        self._kept: OrderedDict[tuple[int, int], Future[Block]] = OrderedDict()
        self._lock = threading.Lock()

    def __reduce__(self) -> Any:
        return _Tiles, (self.scene, self.shape)

    def read(self, window: Window) -> Block:
        scene, (height, width) = self.scene, self.shape
        (top, bottom), (left, right) = window.toranges()
        corners = [
            (row, column)
            for row in range(top // height * height, bottom, height)
            for column in range(left // width * width, right, width)
        ]
        shape = window.height, window.width
        values, layers = np.empty((len(scene.bands), *shape), scene.dtype), {}
        for row, column in reversed(corners):  # The newest first: other threads are busy with the older ones.
            tile = Window(column, row, min(width, scene.grid.width - column), min(height, scene.grid.height - row))
            shared = tile.intersection(window)
            part, place = self._tile(tile)[within(shared, tile)], within(shared, window)
            values[:, *place] = part.values
            for name, layer in part.layers().items():
                if name not in layers:
                    layers[name] = np.full(shape, np.nan if name == "fill" else 0, layer.dtype)
                layers[name][place] = layer
        return Block(values, scene.coding, **layers)

    def _tile(self, tile: Window) -> Block:
        key = tile.row_off, tile.col_off
        with self._lock:
            is_ours = key not in self._kept
            promised = self._kept.setdefault(key, Future())
            self._kept.move_to_end(key)
            if len(self._kept) > self._room:
                self._kept.popitem(last=False)
        if is_ours:
            try:
                promised.set_result(self.scene.read(tile))
            except BaseException as error:
                promised.set_exception(error)
        return promised.result()
