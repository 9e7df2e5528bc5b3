"""A product's bands as its metadata lists them, of which only those that are wanted get opened."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from classwise.core.errors import DataError, listing, note
from classwise.core.threads import run_all
from classwise.raster.bands import Band, bands_of
from classwise.raster.mask import Flags
from classwise.raster.opening import Raster, is_remote, shown
from classwise.raster.quality import Scheme
from classwise.recipe.inputs import Catalogue, Input


class Listed(NamedTuple):
    input: Input
    address: str | None  # For GDAL, or None if the file is not there.
    scale: float | None = None  # None leaves it to the file.
    offset: float = 0.0
    nodata: float | None = 0
    optional: bool = False


class Product(NamedTuple):
    name: str
    bands: list[Listed]
    date: datetime | None
    quality: tuple[str | None, str, Scheme] | None = None  # Its address, the name of its file, and its meaning.

    def opened(self, wanted: Sequence[Input], keeps_clouds: bool) -> list[Band]:
        """`wanted` is empty for the default bands. Remote ones are fetched only if they are of use."""
        catalogue = Catalogue([band.input for band in self.bands])
        found = [catalogue.find(item) for item in wanted]
        asked = {at for at in found if at is not None}
        if not asked:
            asked = {at for at, band in enumerate(self.bands) if not band.optional}
        if absent := [self.bands[at].input.name for at in sorted(asked) if self.bands[at].address is None]:
            raise DataError(
                f"{self.name} lacks the file of {listing(absent)}; download it, or name the other bands with --bands"
            )
        is_known = None not in found
        usable = [
            band
            for at, band in enumerate(self.bands)
            if band.address and (at in asked or not is_known or not is_remote(band.address))
        ]
        quality = () if keeps_clouds else self._flags()
        bands = (
            run_all(_opened, usable) if any(is_remote(str(band.address)) for band in usable) else map(_opened, usable)
        )
        return [
            replace(band, date=self.date, quality=quality, siblings=len(usable), is_of_product=True) for band in bands
        ]

    def _flags(self) -> tuple[Flags, ...]:
        if self.quality is None:
            note(f"{self.name} has no quality band, so any clouds are classified; give a cloud mask with --mask")
            return ()
        address, file, scheme = self.quality
        if address is None:
            raise DataError(f"{self.name} lacks its quality band, {file}; download it, or pass --keep-clouds")
        return (Flags(Raster(address), 1, scheme),)


def _opened(listed: Listed) -> Band:
    (band, *others), item = bands_of(Raster(str(listed.address)))[0], listed.input
    if others:
        raise DataError(f"{shown(band.raster.name)} is listed as one band, but has several; give that file itself")
    if listed.scale is not None:
        band = replace(band, scale=listed.scale, offset=listed.offset)
    nodata = band.nodata if listed.nodata is None else listed.nodata
    return replace(
        band, name=item.name, role=item.role, wavelength=item.wavelength, nodata=nodata, optional=listed.optional
    )
