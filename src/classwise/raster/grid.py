"""A grid of pixels on the ground."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.transform import rowcol
from rasterio.windows import Window

from classwise.core.errors import DataError

_PIXEL_TOLERANCE = 1e-3
_EVERYWHERE = (-1e9, -1e9, 1e9, 1e9)


class ControlPoints(NamedTuple):
    """What places an image that has not been warped: ground control points, or else a sensor model."""

    points: Any
    crs: CRS | None
    sensor_model: Any

    def pixels(self, crs: CRS | None, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = self.crs if self.points else CRS.from_epsg(4326)
        if crs and own and crs != own:
            x, y = reprojected(crs, own, x, y)
        heights = None if self.points else np.full(len(x), self.sensor_model.height_off)
        rows, columns = rowcol(self.points or self.sensor_model, x, y, heights, op=float)
        return np.asarray(columns), np.asarray(rows)


@dataclass(frozen=True)
class Grid:
    crs: CRS | None
    transform: Affine
    width: int
    height: int
    control: Any = field(default=None, compare=False)  # Without a transform: a ControlPoints, if the image has them.

    @staticmethod
    def of(dataset: Any) -> Grid:
        crs = dataset.crs if dataset.crs and not dataset.transform.is_identity else None
        is_placed = not dataset.transform.is_identity or not (dataset.gcps[0] or dataset.rpcs)
        control = None if is_placed else ControlPoints(dataset.gcps[0], dataset.gcps[1], dataset.rpcs)
        return Grid(crs, dataset.transform, dataset.width, dataset.height, control)

    def __hash__(self) -> int:
        return hash((self.transform, self.width, self.height))  # That of a CRS takes as long as writing it out.

    def needs_reprojection(self, crs: CRS | None, x: float, y: float) -> bool:
        """Whether coordinates in `crs` near (x, y) differ from ours.

        However a system is spelled, the ground decides.
        """
        if not crs or not self.crs or crs == self.crs:
            return False
        columns, rows = self.pixels(x + np.array([0, 1e3, 0]) * self.step, y + np.array([0, 0, 1e3]) * self.step)
        try:
            moved = self.pixels(*reprojected(crs, self.crs, *self.coordinates(columns, rows)))
        except DataError:
            return True
        return not np.allclose(moved, (columns, rows), rtol=0, atol=0.01)

    def placed_like(self, other: Grid, both: str) -> Grid:
        """If either grid has no georeferencing, the two can only be the same pixels."""
        if not (self.transform.is_identity or other.transform.is_identity):
            return self
        if (self.width, self.height) != (other.width, other.height):
            raise DataError(
                f"{both} differ in size, and without georeferencing they cannot be aligned; georeference both"
            )
        return other

    def shares_crs(self, other: Grid) -> bool:
        return not self.needs_reprojection(other.crs, other.transform.c, other.transform.f)

    @property
    def is_on_earth(self) -> bool:
        return bool(self.crs and (self.crs.is_geographic or self.crs.is_projected))

    @property
    def step(self) -> float:
        return abs(self.transform.determinant) ** 0.5

    def pixels(self, x: Any, y: Any) -> tuple[Any, Any]:
        """The column and row, with fractions, at coordinates."""
        a, b, c, d, e, f = self.transform[:6]
        x, y, determinant = x - c, y - f, a * e - b * d
        return (e * x - b * y) / determinant, (a * y - d * x) / determinant

    def coordinates(self, columns: Any, rows: Any) -> tuple[Any, Any]:
        a, b, c, d, e, f = self.transform[:6]
        return a * columns + b * rows + c, d * columns + e * rows + f

    def corners_in(self, other: Grid) -> np.ndarray:
        """The columns and rows of `other` at which this grid's four corners lie."""
        return np.array(
            other.pixels(*self.coordinates(np.array([0, 1, 0, 1]) * self.width, np.array([0, 0, 1, 1]) * self.height))
        )

    def bounds_in(self, other: Grid) -> tuple[float, float, float, float]:
        """The left, top, right and bottom of this grid, in the pixels of `other`."""
        along, ends = np.linspace(0, 1, 17), np.repeat([0, 1], 17)
        across, down = np.concatenate([along, along, ends]), np.concatenate([ends, along, along])
        x, y = self.coordinates(across * self.width, down * self.height)
        if not other.shares_crs(self):
            if self.width * self.step > (90 if self.crs and self.crs.is_geographic else 1e7):
                return _EVERYWHERE  # It reaches where the other's system does not.
            x, y = reprojected(self.crs, other.crs, x, y)
        columns, rows = other.pixels(x, y)
        return float(columns.min()), float(rows.min()), float(columns.max()), float(rows.max())

    def is_parallel_to(self, other: Grid) -> bool:
        columns, rows = self.corners_in(other)
        return max(abs(columns[0] - columns[2]), abs(rows[0] - rows[1])) < _PIXEL_TOLERANCE

    def offset_in(self, other: Grid) -> tuple[int, int] | None:
        """The column and row of `other` at which this grid starts, if it is a window of `other`."""
        corners = self.corners_in(other)
        left, top = np.rint(corners[:, 0]).astype(int).tolist()
        expected = [[left, left + self.width] * 2, [top, top, top + self.height, top + self.height]]
        inside = 0 <= left <= other.width - self.width and 0 <= top <= other.height - self.height
        return (left, top) if inside and abs(corners - expected).max() < _PIXEL_TOLERANCE else None

    def cropped(self, window: Window) -> Grid:
        a, b, _, d, e, _ = self.transform[:6]
        x, y = self.coordinates(window.col_off, window.row_off)
        return Grid(self.crs, Affine(a, b, x, d, e, y), window.width, window.height)

    def windows(self, rows: int, columns: int) -> list[Window]:
        return [
            Window(left, top, min(columns, self.width - left), min(rows, self.height - top))
            for top in range(0, self.height, rows)
            for left in range(0, self.width, columns)
        ]

    def widened(self, window: Window, margin: int) -> Window:
        """A window with a margin, as far as the grid goes."""
        left, top = max(window.col_off - margin, 0), max(window.row_off - margin, 0)
        right = min(window.col_off + window.width + margin, self.width)
        bottom = min(window.row_off + window.height + margin, self.height)
        return Window(left, top, right - left, bottom - top)


def within(window: Window, outer: Window) -> tuple[slice, slice]:
    """The rows and columns of `outer` that a window covers."""
    top, left = window.row_off - outer.row_off, window.col_off - outer.col_off
    return slice(top, top + window.height), slice(left, left + window.width)


def reprojected(source: Any, target: Any, *axes: np.ndarray) -> np.ndarray:
    from rasterio._err import CPLE_BaseError
    from rasterio.warp import transform

    failure = DataError(
        f"its coordinates do not fit its coordinate system ({CRS.from_user_input(source).to_string()[:60]})"
    )
    try:
        moved = np.array(transform(source, target, *axes))
    except CPLE_BaseError as error:
        raise failure from error
    if not np.isfinite(moved).all():
        raise failure
    return moved
