"""What each --mask is, and which dates and tiles it applies to."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from classwise.core.errors import DataError, OptionError, listing, note
from classwise.inputs.band_choice import chosen_positions, named_position
from classwise.inputs.channels import Channel, Footprints
from classwise.inputs.granules import as_raster, folder_of
from classwise.inputs.shapes import is_shapes, open_shapes
from classwise.inputs.sources import is_path, is_pattern, matches_of, name_of
from classwise.options.reading import ImageOptions
from classwise.raster import quality
from classwise.raster.bands import Band, bands_of, stem_of
from classwise.raster.dates import date_reader, split_date
from classwise.raster.grid import Grid
from classwise.raster.mask import Flags, Mask, PolygonMask, RasterMask
from classwise.raster.opening import files_of
from classwise.raster.overlay import Overlay, require_one_band
from classwise.raster.quality import Scheme
from classwise.raster.stack import may_stay_open

_SURVEYED_FILES = 8
_SURVEYED_ROWS = 100


class _Layer(NamedTuple):
    """One mask, in as many files or bands as it has dates and tiles."""

    name: str
    members: list[Band]
    scheme: Scheme
    is_a_set: bool  # Then every date of the image needs its own.


class Masks:
    def __init__(self, options: ImageOptions, channels: Sequence[Channel], source: str) -> None:
        self.shapes: list[Any] = []
        self.layers: list[_Layer] = []
        self.files: list[str] = []
        self.taken: set[int] = set()  # The channels that are masks, and so no features.
        self._options, self._channels = options, channels
        values, bits = (_for_each(options, name) for name in ("mask_values", "mask_bits"))
        for mask, own_values, own_bits in zip(options.mask, values, bits, strict=True):
            given = quality.values(*own_values or ()) + quality.bits(*_positions(own_bits or ()))
            self._add(mask, Scheme("", absent=given) if given else None, source)
        for at, channel in enumerate(channels):
            scheme = quality.named_scheme(channel.first.title)
            if scheme and at not in self.taken and not options.keep_clouds and not channel.first.is_of_product:
                self._add_layer(channel.input.name, list(channel.bands), None, is_a_set=True)

    def bounds_on(self, grid: Grid) -> tuple[float, float, float, float]:
        """Of what all the polygons leave, in pixels."""
        import shapely

        if not self.shapes:
            raise OptionError("--crop cuts the map to the polygons of a --mask; give one")
        bounds = np.array([shapely.total_bounds(self._layer(shapes, grid).shapes) for shapes in self.shapes])
        (left, top), (right, bottom) = bounds[:, :2].max(axis=0), bounds[:, 2:].min(axis=0)
        return left, top, right, bottom

    def applied(self, channels: Sequence[Channel], grid: Grid) -> tuple[list[Channel], list[Mask]]:
        """The channels with the masks of their dates and tiles, and the masks of the whole scene."""
        bands = [band for channel in channels for band in channel.bands]
        footprints, keeps_open = Footprints(bands), may_stay_open(bands)
        made: dict[tuple[Flags, ...], Mask] = {}

        def mask_of(flags: tuple[Flags, ...]) -> Mask:
            if flags not in made:
                made[flags] = RasterMask(flags, grid, keeps_open)
            return made[flags]

        whole: list[Mask] = [PolygonMask(self._layer(shapes, grid)) for shapes in self.shapes]
        own_layers = []
        for layer in self.layers:
            if _is_for_some(layer, channels, footprints):
                own_layers.append(layer)
            else:
                whole.append(mask_of(_flags(layer.members, layer.scheme)))

        def masked(band: Band) -> Band:
            flags = [band.quality] if band.quality else []
            for layer in own_layers:
                if members := _members_for(band, layer, footprints):
                    flags.append(_flags(members, layer.scheme))
                elif layer.is_a_set and band.date and band.origin in dated_origins:
                    raise DataError(
                        f"{layer.name} has no mask for {band.raster.name}, of {band.date:%Y-%m-%d}; add one, "
                        "or leave that date out"
                    )
            return replace(band, masks=tuple(map(mask_of, flags)))

        varying = [channel for channel in channels if len(channel.bands) > 1] or channels
        dated_origins = {band.origin for channel in varying for band in channel.bands}
        return [channel.changed(masked) for channel in channels], whole

    def _add(self, mask: Any, scheme: Scheme | None, source: str) -> None:
        mask = os.fspath(mask) if is_path(mask) else mask
        if self._is_band(mask):
            (at,) = chosen_positions(self._channels, [str(mask)], source, "--mask")
            self.taken.add(at)
            self._add_layer(self._channels[at].input.name, list(self._channels[at].bands), scheme, is_a_set=True)
            return
        sources = matches_of(mask)
        self.files += [file for item in sources if is_path(item) for file in files_of(item)]
        if is_shapes(sources[0]):
            if len(sources) > 1:
                raise OptionError(f"{mask} matches several files of shapes; put the polygons to keep into one")
            if scheme and is_pattern(mask):
                raise OptionError(f"{mask} holds shapes, which have no values or bits to leave out; give a raster")
            self.shapes.append(sources[0])
            return
        read_date = date_reader([stem_of(item) for item in sources if is_path(item)])
        members = []
        for item in sources:
            bands = bands_of(as_raster(item), read_date)[0]
            is_series = len({band.date for band in bands}) == len(bands) > 1
            if not is_series and not quality.named_scheme(bands[0].stem):
                require_one_band(bands[0].raster, "a mask")
            members += bands if is_series else [replace(bands[0], siblings=1)]
        dates = self._options.dates
        if len(members) == len(dates) > 1:
            members = [replace(member, date=date) for member, date in zip(members, dates, strict=True)]
        elif is_path(mask):
            members = [self._dated_by_folder(member, len(members) > 1) for member in members]
        self._refuse_unquoted(members, mask)
        self._add_layer(name_of(mask), members, scheme, is_a_set=is_pattern(mask) or len(members) > 1)

    def _dated_by_folder(self, member: Band, is_one_of_several: bool) -> Band:
        """A lone mask in a date's folder could be one of land or water, which holds for every date."""
        is_of_one_day = is_one_of_several or quality.named_scheme(member.title) or quality.suggests_clouds(member.title)
        if member.date or not is_of_one_day or not any(channel.dates for channel in self._channels):
            return member
        return replace(member, date=split_date(folder_of(member))[0])

    def _is_band(self, mask: Any) -> bool:
        if isinstance(mask, int):
            return True
        if not isinstance(mask, str) or os.path.exists(mask):  # noqa: PTH110
            return False
        return mask.isdecimal() or named_position(self._channels, mask) is not None

    def _refuse_unquoted(self, members: list[Band], mask: Any) -> None:
        """A shell gives --mask only the first file that a pattern matches, and the others pass for images."""
        first = members[0]
        for band in (band for channel in self._channels for band in channel.bands):
            if len(members) == 1 and first.date and first.stem and band.stem == first.stem and band.date != first.date:
                raise OptionError(
                    f"{mask} is a mask, but {band.raster.name} is among the images; put the pattern in quotes, "
                    "as in --mask 'cloud_*.tif'"
                )

    def _add_layer(self, name: str, members: list[Band], scheme: Scheme | None, is_a_set: bool) -> None:
        if scheme is None:
            scheme = _meaning(name, members, is_a_set)
            if scheme.name:
                note(f"{name} is read as {scheme.name}, so fill, cloud, cirrus and shadow are left out")
        self.layers.append(_Layer(name, members, scheme, is_a_set))

    @staticmethod
    def _layer(shapes: Any, grid: Grid) -> Any:
        return open_shapes(shapes, None, grid, "export the one to use as the mask")


def _for_each(options: ImageOptions, name: str) -> list[Any]:
    """One list serves every raster mask."""
    lists = list(getattr(options, name) or [None] * len(options.mask))
    if not any(lists):
        return [None] * len(options.mask)
    are_shapes = [_is_plainly_shapes(mask) for mask in options.mask]
    if len(lists) == 1 and not all(are_shapes):
        return [None if shapes else lists[0] for shapes in are_shapes]
    if len(lists) != len(are_shapes) or any(own and shapes for own, shapes in zip(lists, are_shapes, strict=True)):
        raise OptionError(f"--{name.replace('_', '-')} needs a raster as the --mask before it")
    return lists


def _is_plainly_shapes(mask: Any) -> bool:
    return not isinstance(mask, int) and (not is_path(mask) or os.path.exists(mask)) and is_shapes(mask)  # noqa: PTH110


def _positions(bits: Sequence[float]) -> list[int]:
    if not all(bit in range(32) for bit in bits):
        raise OptionError("--mask-bits counts bits from 0, the lowest, to 31")
    return [int(bit) for bit in bits]


def _flags(members: list[Band], scheme: Scheme) -> tuple[Flags, ...]:
    return tuple(Flags(member.raster, member.index, scheme) for member in members)


def _is_for_some(layer: _Layer, channels: Sequence[Channel], footprints: Footprints) -> bool:
    """As against the whole scene."""
    bands = [band for channel in channels for band in channel.bands]
    if len({member.date for member in layer.members}) > 1:
        if not any(band.date for band in bands):
            raise DataError(f"{layer.name} has several dates, but the image has none; give its date with --dates")
        return True
    first, days = layer.members[0], {band.date.date() for band in bands if band.date}
    is_of_one_day = layer.scheme.name or quality.suggests_clouds(first.title)
    if first.date and days and first.date.date() not in days and is_of_one_day:
        raise DataError(
            f"{layer.name} is of {first.date:%Y-%m-%d}, but the image is of {listing(sorted(days))}; "
            "give the mask of the same date"
        )
    if all(len(channel.bands) == 1 for channel in channels):
        return False
    by_band = [_members_for(band, layer, footprints) for band in bands]
    return any(by_band) and any(own != layer.members for own in by_band)


def _members_for(band: Band, layer: _Layer, footprints: Footprints) -> list[Band]:
    """Those of its own time, or else of its day; and of those, the ones of its own footprint if there are any."""
    members = layer.members
    if members[0].date and (band.date or len({member.date for member in members}) > 1):
        day = band.date and band.date.date()
        of_its_day = [member for member in members if member.date and member.date.date() == day]
        members = [member for member in of_its_day if member.date == band.date] or of_its_day
    own = [member for member in members if footprints.overlap(band.grid, member.grid)[1] > 0.9]
    if own or layer.is_a_set or not layer.scheme.name:
        return own or members
    return [member for member in members if footprints.overlap(band.grid, member.grid)[0] > 0.5]


def _meaning(name: str, members: list[Band], is_a_set: bool) -> Scheme:
    """Of a mask for which no values are given."""
    first = members[0]
    scheme = quality.named_scheme(first.title)
    if scheme and scheme is not quality.FMASK:
        return scheme
    seen = _values_in(members)
    if scheme:
        scheme = quality.kind_of_fmask(seen, [member.nodata for member in members])
        if scheme is None:
            raise DataError(
                f"{name} could have the codes of Fmask or of python-fmask; give it as --mask, with --mask-values 2,4 "
                "for the first or 0,2,3 for the second"
            )
        return scheme
    scheme = quality.looks_like(seen)
    is_of_clouds = quality.suggests_clouds(f"{folder_of(first)}_{first.title}" if is_a_set else first.title)
    if (scheme is quality.FMASK and not is_a_set) or (not scheme and is_of_clouds):
        flagged = "2,4" if scheme else ",".join(f"{value:g}" for value in sorted(seen - {0})[:5]) or "1"
        raise DataError(
            f"{name} seems to mark clouds, but a plain mask keeps just what is not 0; say what to leave out, "
            f"as with --mask-values {flagged}, or --mask-values 0"
        )
    return scheme or Scheme("", absent=quality.values(0, first.nodata or 0))


def _values_in(members: list[Band]) -> set[float]:
    """Of a few rows of a few of them."""
    seen: set[float] = set()
    for member in members[:: len(members) // _SURVEYED_FILES + 1]:
        overlay, grid = Overlay(member.raster, member.grid, [member.index]), member.grid
        strips = grid.windows(_SURVEYED_ROWS, grid.width)
        try:
            for window in strips[:: len(strips) // 7 + 1]:
                seen.update(np.unique(overlay.read(window)[0][:, :: grid.width // 2000 + 1])[:4096].tolist())
        finally:
            overlay.close()
    return seen
