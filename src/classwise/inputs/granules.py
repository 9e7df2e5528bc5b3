"""From files, products, patterns, open datasets and arrays to a plain list of bands."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from classwise.core.errors import DataError, OptionError, counted
from classwise.core.names import is_generic
from classwise.inputs.sources import is_path, is_plainly_table, library_of, name_of
from classwise.raster.arrays import ArrayDataset
from classwise.raster.bands import Band, bands_of, stem_of
from classwise.raster.dates import date_reader, split_date
from classwise.raster.opening import Raster
from classwise.recipe import Input

_MOST_BANDS = 2000  # An array with more, and few columns, has its bands last.
_SURELY_IMAGES = (".tif", ".tiff", ".gtif", ".jp2", ".vrt", ".png", ".jpg", ".nc")


def as_raster(source: Any) -> Raster:
    if is_path(source):
        return Raster(str(source))
    libraries = library_of(source)
    if "rasterio" in libraries:
        if type(source).__name__ == "DatasetReader" and not source.options and os.path.isfile(source.name):  # noqa: PTH113
            return Raster(source.name)  # Each thread then opens it for itself.
        if source.closed:
            raise DataError(f"the dataset {source.name} is closed; pass it while it is open")
        return Raster(source.name, source)
    if "xarray" in libraries:
        from classwise.inputs.xarrays import xarray_dataset

        return Raster(name_of(source), xarray_dataset(source))
    if is_plainly_table(source) or getattr(source, "ndim", 0) not in (2, 3) or source.dtype.kind not in "fiub":
        raise DataError(
            f"{name_of(source)} is not an image; give a file, an open rasterio dataset, an xarray object, "
            "or an array of numbers as (bands, rows, columns)"
        )
    if source.ndim == 3 and source.shape[0] > min(_MOST_BANDS, 4 * source.shape[2]) and source.shape[2] <= 16:
        raise DataError(f"an array of shape {source.shape} has its bands last; pass array.transpose(2, 0, 1)")
    return Raster("the array", ArrayDataset.of(source))


def opened_bands(
    sources: Sequence[Any], wanted: Sequence[Input], keeps_clouds: bool, dates: Sequence[datetime]
) -> tuple[list[Band], list[str]]:
    """Every band, each with the number of its file or product as its origin; and every file that they are made of."""
    granules = _without_repeats([granule for source in sources for granule in _granules(source)])
    read_date = split_date if dates else date_reader([stem_of(item) for item in granules if is_path(item)])
    found, files = [], [source for source in sources if is_path(source)]
    for granule in granules:
        if _is_product(granule):
            bands = granule.opened(wanted, keeps_clouds)
            files += [item.raster.name for band in bands for item in (band, *band.quality)]
        else:
            bands, own_files = bands_of(as_raster(granule), read_date)
            files += own_files
        found.append(bands)
    if dates:
        found = _dated(found, dates)
    elif all(map(is_path, granules)):
        found = _dated_by_folder(found)
    return [replace(band, origin=origin) for origin, bands in enumerate(found) for band in bands], files


def _granules(source: Any) -> list[Any]:
    if not is_path(source) or source.lower().endswith(_SURELY_IMAGES):
        return [source]
    from classwise.raster.products.finding import contents_of, is_product

    return contents_of(source) if is_product(source) else [source]


def _without_repeats(granules: list[Any]) -> list[Any]:
    """A pattern such as product/* gives each of a product's metadata files, and its band files too."""
    members = {
        os.path.realpath(band.address)
        for product in filter(_is_product, granules)
        for band in product.bands
        if band.address
    }
    kept, seen = [], set()
    for granule in granules:
        if _is_product(granule):
            addresses = tuple(band.address for band in granule.bands)
            if addresses not in seen:
                kept.append(granule)
            seen.add(addresses)
        elif not (members and is_path(granule) and os.path.realpath(granule) in members):
            kept.append(granule)
    return kept


def _is_product(granule: Any) -> bool:
    return hasattr(granule, "quality")  # Their module is imported only where there is one.


def folder_of(band: Band) -> str:
    return Path(os.path.abspath(band.raster.name)).parent.name  # noqa: PTH100 - it must fold "..", and follow no link


def _dated_by_folder(granules: list[list[Band]]) -> list[list[Band]]:
    """Where files of one name lie in a folder for each date."""
    dates = [None if bands[0].date else split_date(folder_of(bands[0]))[0] for bands in granules]
    namesakes = Counter(stem for stem, date in {(own[0].stem, date) for own, date in zip(granules, dates, strict=True)})
    return [
        [replace(band, date=date) for band in bands] if date and namesakes[bands[0].stem] > 1 else bands
        for bands, date in zip(granules, dates, strict=True)
    ]


def _dated(granules: list[list[Band]], dates: Sequence[datetime]) -> list[list[Band]]:
    """The files of each date follow one another. So do the bands of each date, in a single file."""
    if len(granules) == 1 and not len(granules[0]) % len(dates):
        bands, each = granules[0], len(granules[0]) // len(dates)
        names = [band.name for band in bands]
        if names != names[:each] * len(dates) or any(map(is_generic, names)):
            names = [""] * len(names)
        granules = [
            [replace(band, name=name, siblings=each) for band, name in zip(bands, names, strict=True)][at : at + each]
            for at in range(0, len(bands), each)
        ]
    if len(granules) % len(dates):
        what = counted(len(granules), "file") if len(granules) > 1 else counted(len(granules[0]), "band")
        raise OptionError(f"--dates lists {len(dates)} for {what}; give one for each, or for each equal group of them")
    each = len(granules) // len(dates)
    return [[replace(band, date=dates[at // each]) for band in bands] for at, bands in enumerate(granules)]
