"""Numbers as spreadsheets write them."""

import re

import polars as pl

from classwise.core.errors import DataError

_ERRORS = (
    "#DIV/0! #N/A #NAME? #NULL! #NUM! #REF! #VALUE! #CALC! #SPILL! #ERROR! Err:502 Err:503 "
    "#NV #WERT! #ZAHL! #BEZUG! #VALEUR! #NOMBRE! #¡DIV/0! #¡VALOR! #N/D #DEEL/0! #ДЕЛ/0!"
)
MISSING = ["", "NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "NULL", "null", "None", "?", *_ERRORS.split()]
TRUTHS = {"TRUE": "1", "True": "1", "true": "1", "FALSE": "0", "False": "0", "false": "0"}
_MINUS = "[\u2212\u2013\u2012\uff0d]"
_SPACES = " '\u2019\u00a0\u202f\u2009"  # These mark thousands with either decimal mark.
_PLAIN = r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|[-+]?(?i:inf(inity)?)"
_EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


def _grouped(decimal: str) -> str:
    """A number with thousands marks: in threes or, as in India, in twos before the last three."""
    mark = f"[{',' if decimal == '.' else '.'}{_SPACES}]"
    return rf"[-+]?[1-9]\d{{0,2}}(({mark}\d{{3}})*|({mark}\d{{2}})+){mark}\d{{3}}([{decimal}]\d*)?"


_NUMBER = re.compile("|".join([_PLAIN, _grouped("."), _grouped(",")]))


def is_number(cell: str) -> bool:
    return cell in TRUTHS or _NUMBER.fullmatch(re.sub(_MINUS, "-", cell)) is not None


def plain_value(cell: str) -> float | None:
    """Of a cell that is a number without thousands marks."""
    return float(cell.replace(",", ".")) if re.fullmatch(_PLAIN, cell) else None


def decimal_mark(cells: list[str], separator: str, source: str) -> str:
    """The mark that the cells leave no doubt about or, failing any, the one that goes with the separator."""
    cells = [re.sub(_MINUS, "-", cell) for cell in cells if ("," in cell or "." in cell) and is_number(cell)]
    doubtful = [cell for cell in cells if re.fullmatch(_EITHER_WAY, cell)]
    votes = [_mark_of(cell) for cell in cells if not re.fullmatch(_EITHER_WAY, cell)]
    if votes:
        return "." if votes.count(".") > votes.count(",") else ","
    commas = [cell for cell in doubtful if "," in cell]
    if not commas:
        return "," if separator == ";" and not doubtful else "."
    if separator != ";" or len(commas) < len(doubtful):
        raise DataError(f"{source}: in {commas[0]!r} the comma could mark decimals or thousands; pass --decimal , or .")
    return ","


def _mark_of(cell: str) -> str:
    last = cell[max(cell.rfind(","), cell.rfind("."))]
    if cell.count(last) == 1:
        return last
    return "," if last == "." else "."


def as_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Null where a cell is not a number."""
    numbers = _cast(text, decimal)
    if numbers.null_count() == text.null_count() + text.is_in(MISSING).sum():
        return numbers
    text = text.str.replace_all(_MINUS, "-")
    is_grouped = text.str.contains(f"^({_grouped(decimal)})$").fill_null(False)
    if _could_be_a_slip(text, is_grouped, decimal):
        return _cast(text, decimal)
    bare = text.str.replace_all(f"[^-+\\d{decimal}]", "")
    return _cast(bare.zip_with(is_grouped, text), decimal)


def _cast(text: pl.Series, decimal: str) -> pl.Series:
    return (text.str.replace_many([",", "."], [".", "?"]) if decimal == "," else text).cast(pl.Float64, strict=False)


def _could_be_a_slip(text: pl.Series, is_grouped: pl.Series, decimal: str) -> bool:
    """Whether a column's 1,234 may be 1.234 with the wrong mark: none is surely grouped, and others are fractions."""
    is_sure = ~text.filter(is_grouped).str.contains(f"^{_EITHER_WAY}$")
    return not is_sure.any() and bool(text.filter(~is_grouped).str.contains(decimal, literal=True).any())
