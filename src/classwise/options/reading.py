"""How tables, images and labelled areas are read."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, ClassVar

from classwise.core.options import (
    EVERYDAY,
    Numbers,
    Options,
    boolean,
    number,
    numbers,
    one_of,
    option,
    switch,
    unchanged,
    words,
)
from classwise.core.records import keyword_record
from classwise.recipe.timeline import period

LABEL_OPTIONS = ("field", "layer")  # Tables and areas both have these.


def _nodata(value: Any) -> float | str:
    try:
        return "none" if str(value).lower() == "none" else float(value)
    except TypeError, ValueError:
        raise ValueError("a number, or none") from None


def _numbers_or_none(value: Numbers) -> tuple[float, ...]:
    return () if str(value).lower() == "none" else numbers(value)


def _resolution(value: float | str) -> float | str:
    """Metres stay text, as in 30.0m."""
    text = str(value).strip()
    size = number(0)(text.removesuffix("m"))
    return f"{size}m" if text.endswith("m") else size


def _dates(value: str | Iterable[Any]) -> tuple[datetime, ...]:
    try:
        moments = [datetime.fromisoformat(re.sub(r"[/_.](?=\d\d?\b)", "-", word)[:19]) for word in words(value)]
    except ValueError:
        raise ValueError("dates with the year first, as in 2020-03-01,2020-04-15") from None
    return tuple(moment.replace(tzinfo=None) for moment in moments)


def _masks(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _mask_values(value: Numbers | Sequence[Any]) -> tuple[tuple[float, ...] | None, ...]:
    """One list for every raster mask, or a list (or None) for each mask."""
    if isinstance(value, list | tuple) and any(isinstance(item, list | tuple | None) for item in value):
        return tuple(None if item is None else numbers(item) for item in value)
    return (numbers(value),)


@keyword_record
class LabelOptions(Options):
    heading: ClassVar[str] = "Labels"
    field: str | None = option(None, str, "NAME", "The column that holds the classes.", heading=EVERYDAY)
    layer: str | None = option(None, str, "NAME", "The layer of the labels file, or the sheet of a workbook.")


@keyword_record
class AreaOptions(LabelOptions):
    all_touched: bool = switch("Take every pixel that a polygon touches, not only those centred in it.")
    unlabelled: tuple[float, ...] | None = option(
        None,
        _numbers_or_none,
        "LIST",
        "The values of a label raster that are no class, or none. By default its nodata, or else 0.",
        is_list=True,
        aliases=("--unlabeled",),
    )


@keyword_record
class TableOptions(LabelOptions):
    heading: ClassVar[str] = "Tables"
    drop: tuple[str, ...] = option(
        (), words, "LIST", "Columns to leave out, by name or by number from 1.", is_list=True
    )
    drop_text: bool = switch("Leave out columns of text.")
    keep: tuple[str, ...] = option(
        (), words, "LIST", "Columns that are features, though they look like ids.", is_list=True
    )
    group: str | None = option(None, str, "NAME", "The column whose groups validation keeps whole, if not 'group'.")
    separator: str | None = option(None, str, "CHARACTER", "Of a delimited file: a character, tab or space.")
    decimal: str | None = option(None, one_of(".", ","), "MARK", "Its decimal mark: a point or a comma.")
    encoding: str | None = option(None, str, "NAME", "Its encoding, such as cp1251.")
    skip_rows: int | None = option(None, number(0, whole=True), "N", "Lines above its header or data.")
    header: bool | None = option(None, boolean, "", "Whether it has a header.")
    index_base: int | None = option(None, number(0, 1, whole=True), "0|1", "The first index of a LIBSVM file.")


@keyword_record
class NodataOptions(Options):
    heading: ClassVar[str] = "Masks and nodata"
    nodata: float | str | None = option(
        None, _nodata, "VALUE", "The value for no data, in place of the declared one; none keeps every value."
    )


@keyword_record
class MaskOptions(NodataOptions):
    mask: Any = option(
        (),
        _masks,
        "FILE",
        "Use only what lies in these polygons, or where this raster is not 0, or what a provider's quality file calls "
        "clear. It may be a quoted pattern or a band of the image, and may repeat.",
        repeats=True,
        is_input=True,
    )
    mask_values: tuple[tuple[float, ...] | None, ...] | None = option(
        None, _mask_values, "LIST", "Leave out these values of the mask before it instead.", repeats=True
    )
    mask_bits: tuple[tuple[float, ...] | None, ...] | None = option(
        None, _mask_values, "LIST", "Or leave out what has any of these bits set, counting from 0.", repeats=True
    )


MASK_OPTIONS = tuple(item.name for item in MaskOptions.declared())  # A map has these, as an image does.


@keyword_record
class ValueOptions(NodataOptions):
    heading: ClassVar[str] = "Bands"
    band_scale: tuple[float, ...] | None = option(
        None, numbers, "LIST", "In place of the declared scale: one, or one a band."
    )
    band_offset: tuple[float, ...] | None = option(
        None, numbers, "LIST", "In place of the declared offset: one, or one a band."
    )


@keyword_record
class SeriesOptions(Options):
    heading: ClassVar[str] = "Series"
    gaps: str | None = option(
        None,
        one_of("interpolate", "nodata"),
        "HOW",
        "For what is missing on some dates: interpolate (the default) or nodata.",
    )
    period: str | None = option(None, period, "STEP", "Put the dates on a regular timeline, such as 16d or month.")
    composite: str | None = option(None, one_of("median"), "median", "Take the median of all dates, or of each period.")


@keyword_record
class CloudOptions(Options):
    heading: ClassVar[str] = NodataOptions.heading
    keep_clouds: bool = switch("Do not apply the image's own quality band.")


@keyword_record
class GridOptions(Options):
    heading: ClassVar[str] = "Grid"
    grid: Any = option(None, unchanged, "FILE", "Put every layer on the grid of this raster.", is_input=True)
    resolution: float | str | None = option(
        None, _resolution, "SIZE", "The side of a pixel, in the grid's units or as in 30m."
    )
    crop: bool = switch("Read and write only the box around the polygons of the mask.")


@keyword_record
class ImageOptions(SeriesOptions, GridOptions, CloudOptions, ValueOptions, MaskOptions):
    heading: ClassVar[str] = "Bands"
    bands: tuple[str, ...] = option(
        (), words, "LIST", "The bands to use, as in red,nir or B4,B8A or 1-7.", is_list=True
    )
    categorical: tuple[str, ...] = option(
        (), words, "BANDS", "Bands whose numbers are only names, besides those that declare it; or none.", is_list=True
    )
    dates: tuple[datetime, ...] = option(
        (), _dates, "LIST", "The date of each file, where they carry none.", is_list=True, heading=SeriesOptions.heading
    )


@keyword_record
class MatchOptions(Options):
    heading: ClassVar[str] = "Matching the model"
    by_position: bool = switch("Match bands or columns to the model by order, not by what they are.")
    as_is: bool = switch("Take the values as they are, though they seem to be in other units than the model's.")
