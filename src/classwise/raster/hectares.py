"""The ground area of pixels."""

from typing import Any, NamedTuple

import numpy as np
from rasterio.windows import Window

from classwise.core.errors import DataError
from classwise.kernels.maps import tally, tally_spans
from classwise.kernels.runtime import Strided
from classwise.raster.grid import Grid, reprojected

_NOMINAL_TOLERANCE = 0.01  # UTM and national grids stay within it, and their users expect round hectares.
_GEOCENTRIC = "EPSG:4978"


class PixelAreas(NamedTuple):
    """Hectares at the pixels of a lattice, between which they are interpolated. One node stands for a whole axis."""

    rows: np.ndarray
    columns: np.ndarray
    hectares: np.ndarray

    @staticmethod
    def of(grid: Grid) -> PixelAreas | None:
        """None without a coordinate system on the Earth."""
        if not (grid.crs and grid.is_on_earth):
            return None
        coarse = _lattice(grid, 5, 5).hectares
        known = coarse[np.isfinite(coarse)]
        if grid.crs.is_projected:
            nominal = (grid.step * grid.crs.linear_units_factor[1]) ** 2 / 1e4
            if abs(known / nominal - 1).max(initial=0) <= _NOMINAL_TOLERANCE:
                return PixelAreas(np.zeros(1), np.zeros(1), np.full((1, 1), nominal))
        if not len(known):
            return None
        varies_along_rows = not np.allclose(coarse, coarse[:, :1], rtol=1e-5, atol=0)
        areas = _lattice(grid, 65, 65) if varies_along_rows else _lattice(grid, 1024, 1)
        return areas._replace(hectares=_without_gaps(_without_gaps(areas.hectares).T).T)

    @property
    def typical(self) -> float:
        return float(np.median(self.hectares))

    def of_window(self, window: Window) -> np.ndarray:
        """An array that broadcasts to the window."""
        rows, columns = (np.arange(*span) for span in window.toranges())
        if len(self.rows) == 1:
            rows = rows[:1]
        if len(self.columns) == 1:
            columns = columns[:1]
        (near_rows, down), (near_columns, across) = _shares(self.rows, rows), _shares(self.columns, columns)
        return down @ self.hectares[near_rows, near_columns] @ across.T

    def at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        above, below, down = _between(self.rows, rows)
        left, right, across = _between(self.columns, columns)
        upper = self.hectares[above, left] * (1 - across) + self.hectares[above, right] * across
        lower = self.hectares[below, left] * (1 - across) + self.hectares[below, right] * across
        return upper * (1 - down) + lower * down


def ground_spacing(grid: Grid, rows: np.ndarray) -> np.ndarray:
    """For each row, the metres east to the next column and north to the next row. Or else the grid's own units."""
    a, b, _, d, e, _ = grid.transform[:6]
    signs = np.array([np.sign(a) or 1, -1 if grid.transform.is_identity else np.sign(e) or -1])
    sides = np.tile(np.hypot([a, b], [d, e]), (len(rows), 1))
    if not (grid.crs and grid.is_on_earth):
        return sides * signs
    columns = np.broadcast_to(grid.width / 2 + np.array([0, 1, 0]), (len(rows), 3))
    points = _in_space(grid.crs, *grid.coordinates(columns, rows[:, None] + np.array([0.5, 0.5, 1.5])))
    true = np.linalg.norm(points[:, 1:] - points[:, :1], axis=2)
    if grid.crs.is_projected:
        nominal = sides * grid.crs.linear_units_factor[1]
        true = np.where(abs(true / nominal - 1) > _NOMINAL_TOLERANCE, true, nominal)
    return true * signs


def pixel_metres(grid: Grid) -> tuple[float, float] | None:
    """The width and the height of the middle pixel, if the grid is on the Earth."""
    if not (grid.crs and grid.is_on_earth):
        return None
    across, down = abs(ground_spacing(grid, np.array([grid.height // 2]))[0]).tolist()
    return (across, down) if across > 0 and down > 0 else None


def measured(codes: np.ndarray, size: int, areas: PixelAreas | None, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and the hectares of each of `size` codes in a window. A negative code counts from the end."""
    pixels = tally(codes, np.ones(len(codes), np.int64), size)
    hectares = np.zeros((1, 1)) if areas is None else areas.of_window(window)
    if hectares.size == 1:
        return pixels, pixels * hectares.item()
    if hectares.shape[1] == 1:
        return pixels, tally(codes, np.ascontiguousarray(hectares[:, 0]), size)
    height, width = codes.shape
    rows, sums = np.tile([0, 0, 0, width], (height, 1)), np.zeros((1, size))
    rows[:, 1] = np.arange(height)
    tally_spans(rows, codes, Strided(np.broadcast_to(hectares, codes.shape)), sums)
    return pixels, sums[0]


def _between(nodes: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    position = np.interp(places, nodes, np.arange(len(nodes)))
    before = position.astype(np.intp)
    return before, np.minimum(before + 1, len(nodes) - 1), position - before


def _shares(nodes: np.ndarray, places: np.ndarray) -> tuple[slice, np.ndarray]:
    """The nodes around some rising places, and the weight of each of those at each place."""
    before, after, beyond = _between(nodes, places)
    first, last = before[0], after[-1]
    shares, each = np.zeros((len(places), last + 1 - first)), np.arange(len(places))
    shares[each, after - first] = beyond
    shares[each, before - first] = 1 - beyond
    return slice(first, last + 1), shares


def _lattice(grid: Grid, row_count: int, column_count: int) -> PixelAreas:
    """Each area comes from the diagonals of a small square at the pixel's centre. It is NaN off the globe."""
    rows = np.unique(np.linspace(0, grid.height - 1, row_count).round())
    columns = np.unique(np.linspace(0, grid.width - 1, column_count).round())
    side = 0.1
    across, down = side * np.array([[-0.5, 0.5, 0.5, -0.5], [-0.5, 0.5, -0.5, 0.5]])
    places = np.broadcast_arrays(columns[:, None] + 0.5 + across, rows[:, None, None] + 0.5 + down)
    corners = _in_space(grid.crs, *grid.coordinates(*(axis.reshape(-1, 4) for axis in places)))
    crossed = np.cross(corners[:, 1] - corners[:, 0], corners[:, 3] - corners[:, 2])
    return PixelAreas(rows, columns, np.linalg.norm(crossed, axis=1).reshape(len(rows), -1) / 2e4 / side**2)


def _in_space(crs: Any, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """One point off the globe fails a whole call, so such calls are halved until the culprits stand alone."""
    try:
        return reprojected(crs, _GEOCENTRIC, x.ravel(), y.ravel(), np.zeros(x.size)).T.reshape(*x.shape, 3)
    except DataError:
        if len(x) == 1:
            return np.full((*x.shape, 3), np.nan)
        half = len(x) // 2
        return np.concatenate([_in_space(crs, x[:half], y[:half]), _in_space(crs, x[half:], y[half:])])


def _without_gaps(hectares: np.ndarray) -> np.ndarray:
    """Nodes off the globe take the values of the nearest in their row."""
    hectares = hectares.copy()
    for row in hectares:
        known = np.flatnonzero(np.isfinite(row))
        if 0 < len(known) < len(row):
            row[:] = np.interp(np.arange(len(row)), known, row[known])
    return hectares
