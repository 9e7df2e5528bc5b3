"""Areas that are drawn as polygons, lines or points."""

import numpy as np
import shapely
from rasterio.windows import Window

from classwise.core.errors import DataError, listing
from classwise.raster.areas import Areas, Parts, PartsWindow, place_keys
from classwise.raster.geometry import burn, simple_parts, touched_windows, window_box
from classwise.raster.grid import Grid
from classwise.raster.vectors import VectorLayer
from classwise.samples.labels import Labels


class DrawnAreas(Areas):
    def __init__(
        self, layer: VectorLayer, grid: Grid, field: str | None, all_touched: bool, files: tuple[str, ...]
    ) -> None:
        self.name, self.grid, self.all_touched, self.files = layer.name, grid, all_touched, files
        self.field = layer.label_column(field)
        labels = Labels.read(layer.columns[self.field], f"{layer.name}, column {self.field!r},")
        self.legend = layer.legend(self.field, labels)
        shapes, owners, repaired = simple_parts(layer.shapes)
        if len(blank := np.unique(owners[labels.codes[owners] < 0])):
            raise DataError(
                f"{layer.name}: feature {listing(layer.ids[blank])} has no value in the column {self.field!r}; "
                "label or delete it"
            )
        # Ordered by place and size, so that nothing depends on the order of the file.
        order = np.lexsort((shapely.area(shapes), *shapely.bounds(shapes).T))
        shapes, owners, repaired = shapes[order], owners[order], repaired[order]
        on_image = shapely.intersects(shapes, window_box(Window(0, 0, grid.width, grid.height)))
        self.parts = Parts(labels.take(owners), layer.ids[owners], repaired, ~on_image & ~shapely.is_empty(shapes))
        self.noun = "point" if (shapely.get_dimensions(shapes) == 0).all() else "polygon"
        self.keys = place_keys(grid, *shapely.get_coordinates(shapely.centroid(shapes[on_image])).T)
        self._tree = shapely.STRtree(shapes)

    @property
    def shapes(self) -> np.ndarray:
        """Of each part, in pixels."""
        return self._tree.geometries

    def boxes(self, parts: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        return shapely.bounds(self.shapes)

    def touched(self, windows: list[Window]) -> list[Window]:
        return touched_windows(self._tree, windows)

    def read(self, window: Window) -> PartsWindow:
        shapes, codes = self._tree.geometries, self.parts.labels.codes
        near = self._tree.query(window_box(window))
        if not len(near):
            return PartsWindow(window, np.full((window.height, window.width), -1, np.int32))
        near = near[np.lexsort((near, codes[near]))]
        left, top, right, bottom = shapely.total_bounds(shapes[near])
        window = window.intersection(Window(int(left) - 2, int(top) - 2, int(right - left) + 5, int(bottom - top) + 5))
        pairs = [(shapes[at].__geo_interface__, at) for at in near]
        last = burn(pairs, window, self.all_touched)
        if codes[near[0]] == codes[near[-1]]:
            return PartsWindow(window, last)
        # PartsWindow in class order and then in reverse, a pixel ends in two classes exactly if two claim it.
        first = burn(pairs[::-1], window, self.all_touched)
        clash = first != last
        clash[clash] = codes[first[clash]] != codes[last[clash]]
        return PartsWindow(window, np.where(clash, np.int32(-1), last), np.array([first[clash], last[clash]]))

    def units(self, places: np.ndarray, parts: np.ndarray, block_size: int | None, halo: int) -> tuple[np.ndarray, str]:
        is_crowded = self.noun == "point" and len(np.unique(self._blocks(places, 4))) < 0.9 * len(places)
        if not (block_size or is_crowded):
            return parts, f"{self.noun}s"
        size = block_size or self._block_size(places, halo)
        return self._blocks_of_parts(places, parts, size), f"blocks of {size} pixels"
