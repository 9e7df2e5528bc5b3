"""The grid that a scene's layers are read onto, and how each is resampled."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from affine import Affine
from rasterio.windows import Window

from classwise.core.errors import DataError, OptionError, listing, note, warn
from classwise.inputs.channels import Channel, Footprints
from classwise.raster.bands import Band
from classwise.raster.grid import Grid
from classwise.raster.opening import shown

_MOST_PIXELS = 10**12
_METRES_A_DEGREE = 111_320
_HOW = {"nearest": "by nearest neighbour", "bilinear": "bilinearly", "average": "by averaging"}


def placed(channels: Sequence[Channel]) -> list[Channel]:
    """A file without georeferencing can only have the same pixels as one with."""
    bands = [band for channel in channels for band in channel.bands]
    reference = next((band for band in bands if not band.grid.transform.is_identity), bands[0])

    def place(band: Band) -> Band:
        grid = band.grid.placed_like(reference.grid, f"{band.raster.name} and {reference.raster.name}")
        return band if grid is band.grid else replace(band, grid=grid)

    return [channel.changed(place) for channel in channels]


def common_grid(channels: Sequence[Channel]) -> Grid:
    """The image's finest, over all its tiles, and cut to the area that every band covers."""
    firsts = [channel.first for channel in channels]
    footprints, grids = Footprints(firsts), list(dict.fromkeys(band.grid for band in firsts))
    if len(grids) == 1 and all(band.grid == grids[0] for channel in channels for band in channel.bands):
        return grids[0]

    def of_one_image(grid: Grid) -> list[Band]:
        alike = {own for own in grids if grid.shares_crs(own) and footprints.overlap(grid, own)[1] > 0.5}
        return [band for band in firsts if band.grid in alike]

    image = max(map(of_one_image, grids), key=len)
    base = min((band.grid for band in image), key=lambda grid: round(grid.step / image[0].grid.step, 6))
    bounds = {grid: grid.bounds_in(base) for grid in {band.grid for channel in channels for band in channel.bands}}
    extents = []
    for channel in channels:
        tiles = np.array([bounds[band.grid] for band in channel.bands])
        extents.append([*tiles[:, :2].min(axis=0), *tiles[:, 2:].max(axis=0)])
    low, high = np.array(extents)[:, :2], np.array(extents)[:, 2:]
    (left, top), (right, bottom) = np.floor(low.max(axis=0) + 0.5), np.ceil(high.min(axis=0) - 0.5)
    limiting = dict.fromkeys(shown(firsts[at].raster.name) for at in (*low.argmax(axis=0), *high.argmin(axis=0)))
    if right <= left or bottom <= top:
        raise DataError(
            f"{listing(limiting)} do not overlap, and they have other bands than each other, so they are no tiles of "
            "one mosaic; give layers of one place, or tiles with the same bands"
        )
    areas = np.prod(high - low, axis=1)
    _refuse_partial_mosaics(channels, areas)
    share = (right - left) * (bottom - top) / areas[firsts.index(image[0])]
    if share < 0.9:
        warn(
            f"the map has only the {share:.0%} of the image that all layers cover ({listing(limiting)}); "
            "if those are tiles, give their bands the same names"
        )
    grid = base.cropped(Window(int(left), int(top), int(right - left), int(bottom - top)))
    return _checked(
        replace(grid, crs=base.crs or next((own.crs for own in grids if own.crs), None), control=base.control)
    )


def _refuse_partial_mosaics(channels: Sequence[Channel], areas: np.ndarray) -> None:
    mosaics = [at for at, channel in enumerate(channels) if len({band.grid for band in channel.bands}) > 1]
    for channel, area in zip(channels, areas, strict=True):
        whole = next((channels[at] for at in mosaics if area < 0.9 * areas[at]), None)
        if whole and (channel.first.origin in {band.origin for band in whole.bands} or channel.input.wavelength):
            raise DataError(
                f"only some of the tiles have {channel.input}, as {shown(channel.first.raster.name)} does; add it "
                "to the others, or choose the bands that all have with --bands"
            )


def at_resolution(grid: Grid, resolution: float | str) -> Grid:
    if grid.transform.is_identity:
        raise OptionError("--resolution needs an image with georeferencing")
    size, is_in_metres = float(str(resolution).removesuffix("m")), isinstance(resolution, str)
    if grid.crs and grid.crs.is_geographic and (is_in_metres or size >= 1):  # No one means so many degrees.
        size /= _METRES_A_DEGREE
    elif grid.crs and grid.crs.is_projected and is_in_metres:
        size /= grid.crs.linear_units_factor[1]
    a, b, c, d, e, f = grid.transform[:6]
    across, down = size / math.hypot(a, d), size / math.hypot(b, e)
    width, height = math.ceil(grid.width / across - 0.01), math.ceil(grid.height / down - 0.01)
    transform = Affine(a * across, b * down, c, d * across, e * down, f)
    return _checked(Grid(grid.crs, transform, max(width, 1), max(height, 1)))


def _checked(grid: Grid) -> Grid:
    if grid.width * grid.height > _MOST_PIXELS or max(grid.width, grid.height) >= 2**24:
        raise DataError(
            f"the map would have {grid.width:,} x {grid.height:,} pixels; check that the tiles lie together, "
            "and any --resolution"
        )
    return grid


def resampled(channels: Sequence[Channel], grid: Grid, categorical: set[int]) -> list[Channel]:
    """With each band's resampling, which a note states."""
    changed, moved = [], dict[str, dict[str, None]]()
    for at, channel in enumerate(channels):
        ways = {
            own: _resampling(own, grid, channel, at in categorical) for own in {band.grid for band in channel.bands}
        }
        for way in filter(None, ways.values()):
            moved.setdefault(way, {})[channel.input.name] = None
        changed.append(channel.changed(lambda band, ways=ways: _with(band, ways[band.grid] or "nearest")))
    for way, names in moved.items():
        note(f"{listing(names)}: resampled {_HOW[way]} onto {grid.width:,} x {grid.height:,} pixels of {grid.step:.6g}")
    return changed


def _with(band: Band, resampling: str) -> Band:
    if resampling == "nearest":
        return band
    return replace(band, resampling=resampling, dtype=np.result_type(band.dtype, np.float32).name)


def _resampling(own: Grid, grid: Grid, channel: Channel, is_categorical: bool) -> str | None:
    """Spectra and categories keep their values. Other layers are surfaces, such as elevation."""
    if own == grid:
        return None
    left, top, right, bottom = own.bounds_in(grid)
    if right <= 0 or bottom <= 0 or left >= grid.width or top >= grid.height:
        if len(channel.bands) == 1:
            raise DataError(f"{shown(channel.first.raster.name)} lies outside the grid; check its coordinate system")
        return None
    sides = np.array([(right - left) / own.width, (bottom - top) / own.height])
    is_parallel = grid.shares_crs(own) and own.is_parallel_to(grid)
    nests = is_parallel and np.allclose([*sides, left, top], np.round([*sides, left, top]), atol=1e-3, rtol=0)
    if nests and np.allclose(sides, 1, atol=1e-3):
        return None
    if is_categorical:
        return "nearest"
    if sides.prod() < 0.5:
        return "average"
    is_terrain = re.search(r"(?i)dem|d[st]m|srtm|elev|height|alt", channel.input.name)
    is_spectral = channel.input.role or channel.input.wavelength or re.fullmatch(r"(?i)b\d+a?", channel.input.name)
    if is_spectral or len(channel.bands) > 1 or (nests and not is_terrain):
        return "nearest"
    return "bilinear"
