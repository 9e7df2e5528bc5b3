"""A small image and its areas, for tests that give them in other forms."""

import numpy as np
from affine import Affine
from rasterio.warp import transform

from tests.support import CRS, EAST, NORTH, box, write_raster

BOXES = box(0, 0, 40, 80), box(40, 0, 80, 80)


def rows_of(path, values, top, bottom, **profile):
    place = Affine(10, 0, EAST, 0, -10, NORTH + 80 - 10 * top)
    return write_raster(path, values[..., top:bottom, :], transform=place, **profile)


def in_degrees(x, y):
    return np.ravel(transform(CRS, "EPSG:4326", [EAST + x], [NORTH + y]))
