"""The pixels whose centres polygons hold, as spans along rows. Polygons may overlap, as each has its own."""

import numpy as np
import shapely
from rasterio.windows import Window

from classwise.core.errors import DataError
from classwise.raster.geometry import simple_parts, touched_windows, window_box
from classwise.raster.vectors import VectorLayer


class Polygons:
    def __init__(self, layer: VectorLayer) -> None:
        parts, owners, _ = simple_parts(layer.shapes)
        parts, inner = shapely.get_parts(parts, return_index=True)  # A repair may have split one.
        is_polygon = shapely.get_dimensions(parts) == 2
        if not is_polygon.any():
            raise DataError(f"{layer.name} holds no polygons; give a layer that does")
        self.count, self._owners = len(layer.shapes), owners[inner][is_polygon]
        self._tree = shapely.STRtree(parts[is_polygon])
        rings, of_part = shapely.get_rings(parts[is_polygon], return_index=True)
        points, of_ring = shapely.get_coordinates(rings, return_index=True)
        is_edge = of_ring[1:] == of_ring[:-1]
        self._edges = np.hstack([points[:-1], points[1:]])[is_edge]
        self._starts = np.searchsorted(of_part[of_ring[1:][is_edge]], np.arange(is_polygon.sum() + 1))

    def touched(self, windows: list[Window]) -> list[Window]:
        return touched_windows(self._tree, windows)

    def spans(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The features in a window; and for each span its place among those, its row, first column and end."""
        near = np.sort(self._tree.query(window_box(window)))
        sizes = self._starts[near + 1] - self._starts[near]
        edges = self._edges[_ranges(self._starts[near], sizes)] - [window.col_off, window.row_off] * 2
        ends = np.ceil(np.sort(edges[:, 1::2], axis=1) - 0.5).clip(0, window.height).astype(np.int64)
        crossed = ends[:, 1] - ends[:, 0]
        rows, parts = _ranges(ends[:, 0], crossed), np.arange(len(near)).repeat(sizes).repeat(crossed)
        x0, y0, x1, y1 = edges.repeat(crossed, axis=0).T
        columns = np.floor(x0 + (rows + 0.5 - y0) * (x1 - x0) / (y1 - y0) + 0.5).clip(0, window.width).astype(np.int64)
        # In order along each row of each part, the crossings enter and leave by turns.
        keys = np.sort((parts * window.height + rows) * (window.width + 1) + columns)
        lines, columns = np.divmod(keys, window.width + 1)
        owners, places = np.unique(self._owners[near], return_inverse=True)
        parts, rows = np.divmod(lines[::2], window.height)
        return owners, np.column_stack([places[parts], rows, columns[::2], columns[1::2]])


def _ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.arange(sizes.sum()) + (starts - sizes.cumsum() + sizes).repeat(sizes)
