"""The sieve gives what GDAL's gives, however a map is cut into tiles."""

import numpy as np
import pytest
from rasterio.features import sieve
from rasterio.windows import Window
from scipy import ndimage

from classwise.kernels.batch import MISSING, REJECTED
from classwise.pipeline.sieving import sieved
from classwise.recipe.stages.block import Block
from classwise.recipe.stages.patches import Patches
from classwise.recipe.stages.sieve import Sieve

pytestmark = pytest.mark.kernels


def by_tiles(codes, least, rows, columns):
    height, width = codes.shape
    windows = [
        Window(left, top, min(columns, width - left), min(rows, height - top))
        for top in range(0, height, rows)
        for left in range(0, width, columns)
    ]
    tiles = (Patches.of(codes[window.toslices()]) for window in windows)
    result = np.empty_like(codes)
    with sieved(tiles, windows, least, max(codes.max() + 1, 0)) as read:
        for window in windows:
            result[window.toslices()] = read(window)
    return result


def whole(codes, least):
    return Sieve(least)(Block(np.empty((0, *codes.shape)), np.empty((0, 3)), codes=codes)).codes


def random_map(random):
    """From pure noise, where ties and long chains abound, to blobs."""
    shape, classes = random.integers(1, 60, 2), random.integers(2, 7)
    scores = ndimage.gaussian_filter(random.random((classes, *shape)), (0, *random.choice([0, 0.6, 2], 2)))
    codes = scores.argmax(axis=0).astype(np.int32)
    for code in (MISSING, REJECTED):
        codes[random.random(shape) < random.choice([0, 0.02, 0.2])] = code
    return codes


@pytest.mark.parametrize("seed", range(4))
def test_random_maps_are_sieved_as_by_gdal(seed):
    random = np.random.default_rng(seed)
    for _ in range(40):
        codes, least = random_map(random), int(random.choice([2, 3, 5, 12, 60]))
        if codes.size > least:
            expected = sieve(codes, least, mask=codes >= 0)
            assert (whole(codes, least) == expected).all()
            assert (by_tiles(codes, least, *map(int, random.integers(3, 40, 2))) == expected).all()


@pytest.mark.parametrize("tile", [(1, 1), (1, 9), (9, 1), (4, 5), (30, 30)])
def test_a_chain_of_ties_is_followed_across_every_seam(tile):
    codes = (np.indices((12, 14)).sum(axis=0) % 2).astype(np.int32)
    codes[0, :3] = 2
    assert (by_tiles(codes, 3, *tile) == 2).all()


def test_a_map_without_a_large_patch_or_without_any_class_stays():
    for codes in (np.int32([[0, 1, 1], [2, 2, 0]]), np.full((3, 3), MISSING, np.int32), np.int32([[4]])):
        assert (by_tiles(codes, 100, 2, 2) == codes).all()
        assert (whole(codes, 100) == codes).all()
