"""Which of the bands that were given are one band: on other dates, or in other tiles."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from itertools import combinations
from typing import Any

from classwise.core import limits
from classwise.core.errors import DataError
from classwise.core.names import distinct_names, is_generic, name_key
from classwise.raster.bands import Band
from classwise.raster.grid import Grid
from classwise.recipe import Input


@dataclass(frozen=True, eq=False)
class Channel:
    input: Input
    bands: tuple[Band, ...]  # In the order given.
    planes: dict[datetime | None, list[Band]]  # The tiles of each date of a series, in order; or all, under None.

    @property
    def first(self) -> Band:
        return self.bands[0]

    @property
    def dates(self) -> tuple[datetime, ...]:
        return tuple(date for date in self.planes if date)

    def changed(self, change: Any) -> Channel:
        """With change(band) for each of its bands."""
        new = {id(band): change(band) for band in self.bands}
        planes = {date: [new[id(band)] for band in tiles] for date, tiles in self.planes.items()}
        return Channel(self.input, tuple(new.values()), planes)


class Footprints:
    """How grids lie on each other."""

    def __init__(self, bands: Sequence[Band]) -> None:
        placed = [band.grid for band in bands if not band.grid.transform.is_identity]
        self._reference = placed[0] if placed else bands[0].grid
        self._bounds = cache(lambda grid: grid.bounds_in(self._reference))

    def overlap(self, one: Grid, other: Grid) -> tuple[float, float]:
        """Their common ground, as a share of the smaller and of the larger."""
        if one is other or one.transform.is_identity or other.transform.is_identity:
            return 1.0, 1.0
        a, b = self._bounds(one), self._bounds(other)
        common = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
        smaller, larger = sorted((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
        return common / smaller, common / larger

    def are_tiles(self, one: Band, other: Band) -> bool:
        """The less a file says of its bands, the less it may overlap another, which could be another layer."""
        of_smaller, of_larger = self.overlap(one.grid, other.grid)
        if not is_generic(one.name) and not one.date:
            return of_larger < 0.999
        if one.siblings > 1 and not one.date:
            return of_larger < 0.9
        return of_smaller <= 0.5


def channels_of(bands: Sequence[Band], are_dates_given: bool = False) -> list[Channel]:
    footprints, groups = Footprints(bands), list[list[Band]]()
    by_key: dict[Any, list[list[Band]]] = {}
    places: Counter[Any] = Counter()
    for band in bands:
        places[band.origin, band.date] += 1
        candidates = by_key.setdefault(_key(band, places[band.origin, band.date]), [])
        for group in sorted(candidates, key=lambda group: _family(group[0]) != _family(band)):
            if all(_belong_together(band, other, footprints, are_dates_given) for other in group):
                group.append(band)
                break
        else:
            groups.append([band])
            candidates.append(groups[-1])
    inputs = _inputs(groups)
    return [Channel(item, tuple(group), _planes(group, footprints)) for item, group in zip(inputs, groups, strict=True)]


def with_distinct_names(channels: Sequence[Channel]) -> list[Channel]:
    """With a name of its own for each, though a band is chosen twice."""
    names = distinct_names([channel.input.name for channel in channels])
    return [replace(own, input=own.input._replace(name=name)) for own, name in zip(channels, names, strict=True)]


def _key(band: Band, place: int) -> Any:
    if not is_generic(band.name):
        return band.input.role or name_key(band.name), bool(band.date)
    # Lone bands of other types are other layers, such as an index and elevation.
    dtype = band.dtype if band.siblings == 1 and not band.date else None
    return place, band.siblings, bool(band.date), dtype, _number_in(band.stem)


def _number_in(stem: str) -> int | None:
    """Of a file such as x_band2 or pc3."""
    found = re.search(r"(?i)(?<![a-z])(?:band|channel|pca?|mnf)[-_ ]?(\d+)", stem)
    return int(found[1]) if found else None


def _family(band: Band) -> list[str]:
    """The words of a file's name. What has digits may change from date to date, as S2A and S2B do."""
    return [word for word in _words(band.stem.lower()) if word.isalpha()]


def _words(stem: str) -> list[str]:
    return re.findall(r"[^\W_]+", stem)


def _belong_together(one: Band, other: Band, footprints: Footprints, are_dates_given: bool) -> bool:
    if one.origin == other.origin:
        return one.date != other.date
    if one.date and not is_generic(one.name):
        return one.date != other.date or one.is_of_product or footprints.overlap(one.grid, other.grid)[1] < 0.999
    if one.date != other.date and (are_dates_given or _family(one) == _family(other)):
        return True
    return footprints.are_tiles(one, other)


def _planes(bands: list[Band], footprints: Footprints) -> dict[datetime | None, list[Band]]:
    """Tiles that each have a date of their own are a mosaic, and no series."""

    def is_revisited(members: list[Band]) -> bool:
        return any(a.date != b.date and not footprints.are_tiles(a, b) for a, b in combinations(members, 2))

    if not bands[0].date or not is_revisited(bands):
        return {None: bands}
    days: dict[Any, list[Band]] = {}
    for band in bands:
        assert band.date
        days.setdefault(band.date.replace(hour=0, minute=0, second=0), []).append(band)
    planes: dict[Any, list[Band]] = {}
    for day, members in days.items():
        keeps_times = is_revisited(members)
        for band in members:
            planes.setdefault(band.date if keeps_times else day, []).append(band)
    if len(planes) > limits.DATES:
        raise DataError(f"{len(planes):,} dates are past the limit of {limits.DATES:,}; give fewer at a time")
    return dict(sorted(planes.items()))


def _inputs(groups: list[list[Band]]) -> list[Input]:
    """A band without a name takes the part of its file's name that tells it from the others, or else a number."""
    firsts = [group[0] for group in groups]
    stems = {band.origin: _words(band.stem) for band in firsts if is_generic(band.name)}
    names = []
    for at, band in enumerate(firsts):
        others = [words for origin, words in stems.items() if origin != band.origin]
        is_alone = len(groups) == 1 and len({own.date for own in groups[at]}) == 1
        names.append(_name_of(band, others, is_alone) or f"band_{at + 1}")
    return [
        Input(name, not is_generic(band.name), band.role or Input.called(name).role, band.wavelength)
        for name, band in zip(distinct_names(names), firsts, strict=True)
    ]


def _name_of(band: Band, others: list[list[str]], is_alone: bool) -> str:
    """`others` are the words of the other files whose bands have no names."""
    if not is_generic(band.name) or is_alone or (band.siblings > 1 and not others):
        return band.name
    part = _telling_part(_words(band.stem), others)
    if not part:
        return band.name
    return part if band.siblings == 1 else f"{part}_{band.index}"


def _telling_part(words: list[str], others: list[list[str]]) -> str:
    alike = [other for other in others if len(other) == len(words)]
    differing = [word for at, word in enumerate(words) if any(other[at] != word for other in alike)]
    part = "_".join(differing or [word for word in words if word.isalpha()][-1:] or words[-1:])
    return f"file_{part}" if part and is_generic(part) else part
