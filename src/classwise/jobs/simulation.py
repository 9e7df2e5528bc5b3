"""A small simulated scene with training polygons, so that classwise can be tried without any data."""

from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine
from rasterio.crs import CRS
from scipy import ndimage
from scipy.spatial import KDTree

from classwise.core.outputs import whole_file
from classwise.raster.vector_files import write_layer

SIDE = 480
_CRS = "EPSG:32644"
_TRANSFORM = Affine(30, 0, 404_000, 0, -30, 1_464_000)
# Blue, green, red and near-infrared reflectance in ten-thousandths; how much brightness varies; and sensor noise.
_SPECTRA = {
    "deep water": ((520, 480, 330, 190), 0.05, 14),
    "shallow water": ((690, 830, 700, 430), 0.11, 26),
    "marsh": ((500, 650, 560, 1500), 0.15, 32),
    "forest": ((330, 540, 370, 2900), 0.11, 20),
    "cropland": ((480, 830, 620, 3500), 0.15, 34),
    "scrub": ((690, 940, 1010, 2300), 0.11, 30),
    "bare soil": ((1050, 1480, 1950, 2650), 0.14, 30),
    "built-up": ((1330, 1440, 1560, 1980), 0.17, 85),
}


def simulate(image: Path, polygons: Path, seed: int = 7) -> None:
    random = np.random.default_rng(seed)
    cover, parcels = _landscape(random)
    means, variation, noise = (np.array(column)[cover] for column in zip(*_SPECTRA.values(), strict=True))
    farmed = np.isin(cover, (4, 6))
    patchy = np.where(farmed, random.standard_normal(parcels.max() + 1)[parcels], _field(random, 5))
    brightness = 1 + variation * (0.75 * patchy + 0.6 * _field(random, 0.8))
    bands = means.transpose(2, 0, 1) * brightness + noise * random.standard_normal((4, SIDE, SIDE))
    bands[3] *= 1 + 0.6 * variation * _field(random, 4)
    bands = ndimage.gaussian_filter(bands, (0, 0.45, 0.45))  # A sensor mixes neighbouring pixels.

    profile = {"width": SIDE, "height": SIDE, "count": 4, "dtype": "uint16", "crs": _CRS, "transform": _TRANSFORM}
    with whole_file(image) as draft, rasterio.open(draft, "w", driver="GTiff", compress="deflate", **profile) as out:
        out.write(bands.clip(1, 10_000).astype(np.uint16))
        out.descriptions = "blue", "green", "red", "nir"
        out.update_tags(TIFFTAG_IMAGEDESCRIPTION="Simulated by classwise demo")
    shapes, names = zip(*_training_areas(cover, random), strict=True)
    write_layer(polygons, np.array(shapes, object), {"class": np.array(names, object)}, CRS.from_string(_CRS))


def _field(random: np.random.Generator, scale: float) -> np.ndarray:
    """Smooth noise of unit variance, with finer detail on top."""
    layers = [ndimage.gaussian_filter(random.standard_normal((SIDE, SIDE)), scale / 3**level) for level in range(3)]
    field = sum(layer / layer.std() / 3.5**level for level, layer in enumerate(layers))
    return np.asarray((field - np.mean(field)) / np.std(field))


def _landscape(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Lakes in the low ground, fields and towns on the plain, then scrub and forest; and the parcel of each pixel."""
    height = _field(random, 45)
    cover = np.array([0, 1, 2, 4, 5, 3])[np.digitize(height, np.quantile(height, [0.09, 0.15, 0.21, 0.62, 0.78]))]
    places = np.indices((SIDE, SIDE)).reshape(2, -1).T @ np.array([[0.94, 0.34], [-0.34, 0.94]])
    parcels = KDTree(places[random.choice(len(places), 1100)]).query(places, p=np.inf)[1].reshape(SIDE, SIDE)
    plain = cover == 4
    cover[plain & (random.random(1100) < 0.3)[parcels]] = 6
    cover[plain & (_field(random, 14) > 1.1)] = 7
    return cover, parcels


def _training_areas(cover: np.ndarray, random: np.random.Generator) -> list[tuple[shapely.Polygon, str]]:
    """Ten squares well inside each class."""
    areas = []
    for code, name in enumerate(_SPECTRA):
        room = ndimage.binary_erosion(cover == code, np.ones((7, 7)))
        for _ in range(10):
            row, column = np.asarray(random.choice(np.argwhere(room)))
            room[max(row - 12, 0) : row + 12, max(column - 12, 0) : column + 12] = False
            left, top = _TRANSFORM.c + 30 * (column - 3), _TRANSFORM.f - 30 * (row - 3)
            areas.append((shapely.box(left, top - 210, left + 210, top), name))
    return areas
