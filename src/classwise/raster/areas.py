"""Labelled areas, as the pixels of a grid that each of their parts holds."""

from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from classwise.core.records import record
from classwise.raster.grid import Grid
from classwise.samples.labels import Labels
from classwise.samples.splits import shuffle_keys

_LEAST_BOUNDARIES = 0.002  # Of the pairs of labelled neighbours.
NO_CONFLICTS = np.empty((2, 0), np.int32)


@record
class Parts:
    """One entry for each polygon part, point, patch or, of wall-to-wall labels, class."""

    labels: Labels
    features: np.ndarray  # The id of the feature that it belongs to; the others are numbered from 1.
    repaired: np.ndarray
    outside: np.ndarray

    def __len__(self) -> int:
        return len(self.features)


class PartsWindow(NamedTuple):
    window: Window  # No larger than the one asked for.
    parts: np.ndarray  # Of each of its pixels, or -1.
    conflicts: np.ndarray = NO_CONFLICTS  # For each pixel that two classes claim, the two parts.


class Areas:
    name: str
    noun: str  # What a part is: "polygon", "point", "patch" or "class".
    field: str | None = None
    legend: tuple[tuple[int, str], ...] = ()  # Each class's code and name, where the labels have both.
    grid: Grid
    parts: Parts
    files: tuple[str, ...]
    keys: np.ndarray  # Hashes by which these areas are known again.

    @property
    def has_separate_parts(self) -> bool:
        return True

    def touched(self, windows: list[Window]) -> list[Window]:
        """Those that may hold a label."""
        raise NotImplementedError

    def read(self, window: Window) -> PartsWindow:
        raise NotImplementedError

    def units(self, places: np.ndarray, parts: np.ndarray, block_size: int | None, halo: int) -> tuple[np.ndarray, str]:
        """What validation must hold out whole: the unit of each pixel, and the name of such units."""
        raise NotImplementedError

    def boxes(self, parts: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """The left, top, right and bottom of each part, from the parts and the rows and columns of some pixels."""
        low, high = np.full((2, len(self.parts), 2), np.nan)
        np.fmin.at(low, parts, pixels[:, ::-1])
        np.fmax.at(high, parts, pixels[:, ::-1] + 1)
        return np.hstack([low, high])

    def widest_window(self) -> int:
        """That validation on these areas can judge.

        Areas that are drawn well inside their classes hold no boundary pixels, and would flatter any window.
        """
        lowest, highest, boundaries, inner = np.full(2, np.inf), np.zeros(2), 0, 0
        windows = self.touched(self.grid.windows(512, 512))
        try:
            for window, parts, _ in map(self.read, windows[:: len(windows) // 64 + 1]):
                codes = np.append(self.parts.labels.codes, -1)[parts]
                for before, after in ((codes[:, :-1], codes[:, 1:]), (codes[:-1], codes[1:])):
                    are_labelled = (before >= 0) & (after >= 0)
                    boundaries += int(np.count_nonzero(are_labelled & (before != after)))
                    inner += int(np.count_nonzero(are_labelled))
                if len(places := np.argwhere(codes >= 0) + [window.row_off, window.col_off]):
                    lowest, highest = np.minimum(lowest, places.min(axis=0)), np.maximum(highest, places.max(axis=0))
        finally:
            self.close()
        if self.noun != "point" and boundaries < _LEAST_BOUNDARIES * inner:
            return 1
        return int(max((highest - lowest).max(), 0)) // 8

    def close(self) -> None:
        pass

    def _block_size(self, places: np.ndarray, halo: int) -> int:
        """About a tenth of the labelled extent, but enough for a halo around it to leave most samples to train."""
        extent = int(max(np.ptp(axis) for axis in np.divmod(places, self.grid.width)))
        return max(extent // 10, min(max(8, 4 * halo), extent // 3), 1)

    def _blocks(self, places: np.ndarray, size: int) -> np.ndarray:
        rows, columns = np.divmod(places, self.grid.width)
        return rows // size * self.grid.width + columns // size

    def _blocks_of_parts(self, places: np.ndarray, parts: np.ndarray, size: int) -> np.ndarray:
        """Each part goes whole to the block that holds its centre."""
        sizes = np.maximum(np.bincount(parts), 1)
        rows, columns = (
            (np.bincount(parts, axis) / sizes).astype(np.int64) for axis in np.divmod(places, self.grid.width)
        )
        return self._blocks(rows * self.grid.width + columns, size)[parts]


def place_keys(grid: Grid, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Hashes of the pixels that hold some points, by their place on the ground, so that a crop changes nothing."""
    centres = grid.coordinates(np.floor(columns) + 0.5, np.floor(rows) + 0.5)
    x, y = (np.rint(axis / grid.step * 7).astype(np.int64) for axis in centres)
    return shuffle_keys(shuffle_keys(x) + y.astype(np.uint64))
