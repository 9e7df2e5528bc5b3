"""What the names of columns and bands say: which is which, and which holds the labels."""

import re
from collections.abc import Sequence
from itertools import chain, count

from classwise.core.errors import DataError, listing, note


def name_key(name: str) -> str:
    """Names with the same key are the same feature: case and outer spaces are ignored, and B08 is B8."""
    return re.sub(r"^(?:s[rt]_)?b0*(\d+a?)$", r"b\1", name.strip().casefold())


def find_name(name: str, names: Sequence[str]) -> int | None:
    if name in names:
        return names.index(name)
    matches = [at for at, other in enumerate(names) if name_key(other) == name_key(name)]
    return matches[0] if len(matches) == 1 else None


def is_generic(name: str) -> bool:
    """Whether a name only numbers its band or column, as "Band 3" and "V3" do."""
    return re.fullmatch(r"(?i)(band|layer|channel|feature|column|col|[vxf])?[ _.]*\d*", name.strip()) is not None


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def is_label_name(name: str) -> bool:
    words = (
        "class(es|e|name|id|code|label|value)?|labels?|target|category|(land)?cover(type|class)?|landuse|lulc|species"
    )
    return re.fullmatch(words, _squeezed(name)) is not None


def is_code_name(name: str) -> bool:
    return is_label_name(name) or re.search(r"code|value|class|lulc|cover|^(m?cid|dn)$", _squeezed(name)) is not None


def is_class_name(name: str) -> bool:
    return is_label_name(name) or re.search(r"name|class|type|label|cover", _squeezed(name)) is not None


def is_id_name(name: str) -> bool:
    if re.search(r"(?i)[_ .]id$", name):
        return not is_label_name(name)
    ids = r"[fgo]?id\d?|(object|sample|row|record|point|feature|polygon|patient)(id|no|nr|num|number)|ogcfid|uu?id"
    indexes = r"(system|row)?index|idx|row(names?)?|unnamed\d*|indexlevel\d+|level0"
    return re.fullmatch(f"{ids}|{indexes}|", _squeezed(name)) is not None


def is_counter_name(name: str) -> bool:
    """A name that makes a column of 1, 2, 3 and so on a row number."""
    return is_generic(name) or _squeezed(name) in ("n", "no", "nr", "num", "number", "seq", "rownum", "cat", "obs")


def is_geometry_name(name: str) -> bool:
    """What GIS programs and Earth Engine add to a table that they export."""
    words = r"geo|(the|wkb|wkt)?geom(etry)?(wkt|bbox)?|wk[tb]|shape(area|leng(th)?)|st(area|length)shape"
    return re.fullmatch(words, _squeezed(name)) is not None


def is_remark_name(name: str) -> bool:
    return re.search(r"(remark|comment|note|memo|observation)s?$", _squeezed(name)) is not None


def distinct_names(names: Sequence[str]) -> list[str]:
    """With a number on each repeat, as in red, red_2."""
    taken: dict[str, None] = {}
    for name in names:
        candidates = chain([name], (f"{name}_{number}" for number in count(2)))
        taken[next(candidate for candidate in candidates if candidate not in taken)] = None
    return list(taken)


def chosen_column(
    names: Sequence[str], wanted: str, source: object, flag: str = "--field", noun: str = "column"
) -> int:
    """The position of a column that the user gave by name, or by number from 1."""
    at = find_name(wanted, names)
    if at is None and wanted.isdigit() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    if at is None:
        raise DataError(f"{source} has no {noun} {wanted!r}; give {flag} one of {listing(names, 40)}")
    return at


def guessed_label_column(names: Sequence[str], plausible: Sequence[int], source: object) -> int:
    """The one column that is named like labels or, failing that, the one of the `plausible` that is not an id."""
    named = [at for at, name in enumerate(names) if is_label_name(name)]
    named = [at for at in named if at in plausible] or named
    candidates = named or [at for at in plausible if not is_id_name(names[at])] or plausible
    if len(candidates) != 1:
        found = f"several columns could hold the classes: {listing((names[at] for at in candidates), 40)}"
        missing = f"no column looks like classes (whole numbers or text) among {listing(names) or 'none'}"
        raise DataError(f"{source}: {found if candidates else missing}; name the right one with --field")
    note(f"{source}: classes are taken from the column {names[candidates[0]]!r}")
    return candidates[0]
