"""Shapes in the pixel coordinates of a grid."""

from typing import Any

import numpy as np
from rasterio.windows import Window


def simple_parts(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each single polygon, line or point, the position of the shape that it came from, and whether it was repaired."""
    import shapely

    parts, owners = shapely.get_parts(shapes, return_index=True)
    while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
        parts, inner = shapely.get_parts(parts, return_index=True)
        owners = owners[inner]
    broken = ~shapely.is_valid(parts)
    # The structure method keeps what a ring winds around twice, which the default would cut out.
    parts[broken] = shapely.make_valid(parts[broken], method="structure", keep_collapsed=False)
    return parts, owners, broken


def burn(shapes: list[tuple[Any, int]], window: Window, all_touched: bool = False) -> np.ndarray:
    """A window with each (shape, value) painted in order over -1, by pixel centres unless `all_touched`."""
    from affine import Affine
    from rasterio.features import rasterize

    out = np.full((window.height, window.width), -1, np.int32)
    if shapes:
        rasterize(
            shapes, out=out, transform=Affine.translation(window.col_off, window.row_off), all_touched=all_touched
        )
    return out


def window_box(window: Window) -> Any:
    import shapely

    return shapely.box(window.col_off, window.row_off, window.col_off + window.width, window.row_off + window.height)


def touched_windows(tree: Any, windows: list[Window]) -> list[Window]:
    """Those that the box of a shape in an STRtree reaches."""
    return [windows[at] for at in np.unique(tree.query([window_box(window) for window in windows])[0])]
