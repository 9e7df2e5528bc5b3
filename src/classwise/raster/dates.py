"""When an image was taken, as its metadata or its name says."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from classwise.core.errors import DataError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR = r"(?P<year>(?:19[7-9]|20\d)\d)"
_TIME = r"(?:[T ](?P<hour>\d\d)[-:]?(?P<minute>\d\d)[-:]?(?P<second>\d\d)?(?:\.\d+)?Z?)?"
_FULL_MONTHS = "january|february|march|april|june|july|august|sept|september|october|november|december"
_MONTH_NAME = rf"(?P<month>{_FULL_MONTHS}|{'|'.join(_MONTHS)})(?![a-z])"
_SPELLINGS = (
    rf"(?<!\d){_YEAR}(?P<mark>[-_./])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?){_TIME}(?!\d)",
    rf"(?<!\d){_YEAR}(?P<month>\d\d)(?P<day>\d\d){_TIME}(?!\d)",
    rf"(?<!\d){_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)(?!\d)",
    rf"(?<![^_.-])L[CEMOT]\d{{7}}{_YEAR}(?P<ordinal>\d{{3}})[A-Z]{{3}}\d\d",  # Landsat before its collections.
    rf"(?<![^_.-])(?:A|doy)?{_YEAR}(?P<ordinal>\d{{3}}){_TIME}(?![^_.-])",  # MODIS and HLS.
    rf"(?<!\d)(?P<day>\d\d?)[-_. ]?{_MONTH_NAME}[-_. ]?{_YEAR}(?!\d)",
    rf"(?<![a-z]){_MONTH_NAME}[-_. ]?(?P<day>\d\d?),?[-_. ]{_YEAR}(?!\d)",
    rf"(?<!\d){_YEAR}[-_. ]?{_MONTH_NAME}[-_. ]?(?P<day>\d\d?)?(?!\d)",
    rf"(?<![a-z]){_MONTH_NAME}[-_. ]?{_YEAR}(?!\d)",
)
_MONTH_ONLY = rf"(?<!\d){_YEAR}[-_]?(?P<month>\d\d)(?![^_.])"
_YEAR_LAST = rf"(?<!\d)(?P<first>\d\d?)(?P<mark>[-_./])(?P<other>\d\d?)(?P=mark){_YEAR}(?!\d)"
_TAGS = ("acquisitiondatetime", "acquisitiondate", "acquisitiontime", "dateacquired", "sensingtime", "datetime", "date")
_UNITS = {
    "days": timedelta(1),
    "hours": timedelta(hours=1),
    "minutes": timedelta(minutes=1),
    "seconds": timedelta(0, 1),
}

type Found = tuple[datetime | None, str]  # A date, and the text without it.


def split_date(text: str, day_first: bool | None = None) -> Found:
    """A date with its year last counts only once the order of its day and month is known."""
    if not re.search(r"(19|20)\d\d", text):
        return None, text
    for spelling in (*_SPELLINGS, _YEAR_LAST, _MONTH_ONLY):
        for match in re.finditer(spelling, text, re.IGNORECASE):
            with suppress(ValueError):
                rest = f"{text[: match.start()].rstrip('_-. ')}_{text[match.end() :].lstrip('_-. ')}"
                return _moment(match.groupdict(), day_first), rest.strip("_")
    return None, text


def _moment(parts: dict[str, str | None], day_first: bool | None) -> datetime:
    year, hour, minute, second = (int(parts.get(key) or 0) for key in ("year", "hour", "minute", "second"))
    if ordinal := parts.get("ordinal"):
        start = datetime.strptime(f"{year} {ordinal}", "%Y %j")
        return start.replace(hour=hour, minute=minute, second=second)
    day, month = parts.get("day") or "15", str(parts.get("month")).lower()[:3]
    if "first" in parts:
        if day_first is None:
            raise ValueError
        day, month = str(parts["first"]), str(parts["other"])
        if not day_first:
            day, month = month, day
    return datetime(year, _MONTHS.index(month) + 1 if month in _MONTHS else int(month), int(day), hour, minute, second)


def date_reader(texts: Sequence[str]) -> Callable[[str], Found]:
    """For texts that spell their dates alike, so that one such as 25-03-2020 shows the order of day and month."""
    matches = [found for text in texts if not split_date(text)[0] and (found := re.search(_YEAR_LAST, text))]
    day_first = None
    if any(int(found["other"]) > 12 for found in matches):
        day_first = False
    elif any(int(found["first"]) > 12 or found["mark"] == "." for found in matches):
        day_first = True
    elif len({found[0] for found in matches}) > 1:
        raise DataError(
            f"in {matches[0].string}, {matches[0][0]} could have the day or the month first; "
            "give the dates year first with --dates, as in 2020-03-01,2020-04-01"
        )
    return lambda text: split_date(text, day_first)


def tagged_date(tags: Mapping[str, str]) -> datetime | None:
    squeezed = {re.sub(r"[\W_]", "", key.lower()): value for key, value in tags.items()}
    return next((date for key in _TAGS if (date := split_date(squeezed.get(key, ""))[0])), None)


def netcdf_date(band_tags: Mapping[str, str], tags: Mapping[str, str]) -> datetime | None:
    """Of one band of a variable along time, which counts in units such as "days since 2000-01-01"."""
    for dimension in ("time", "t", "valid_time"):
        units = re.fullmatch(r"(\w+) since (\d+)-(\d+)-(\d+)(?:[ T](\d+):(\d+))?.*", tags.get(f"{dimension}#units", ""))
        if units and units[1] in _UNITS and (count := band_tags.get(f"NETCDF_DIM_{dimension}")):
            year, month, day, hour, minute = (int(part or 0) for part in units.groups()[1:])
            return (datetime(year, month, day, hour, minute) + float(count) * _UNITS[units[1]]).replace(microsecond=0)
    return None
