"""What the names of columns and bands say: which is which, and which holds the labels."""

import re
from collections.abc import Sequence

from classwise.core.errors import DataError, counted, listing, note


def name_key(name: str) -> str:
    """Names with the same key are the same feature: case and outer spaces are ignored, and B08 is B8."""
    return re.sub(r"^(?:s[rt]_)?b0*(\d+a?)$", r"b\1", name.strip().casefold())


def find_name(name: str, names: Sequence[str]) -> int | None:
    if name in names:
        return names.index(name)
    matches = [at for at, other in enumerate(names) if name_key(other) == name_key(name)]
    return matches[0] if len(matches) == 1 else None


def positions_by_name(wanted: Sequence[str], offered: Sequence[str], source: object) -> list[int]:
    exact = {name: at for at, name in enumerate(offered)}
    positions = [exact[name] if name in exact else find_name(name, offered) for name in wanted]
    if missing := [name for name, at in zip(wanted, positions, strict=True) if at is None]:
        raise DataError(
            f"{source} lacks {listing(missing)}: the model takes {listing(wanted)}, and the data has "
            f"{listing(offered)}; supply what is missing, or pass --by-position if only the names differ"
        )
    return [at for at in positions if at is not None]


def columns_by_name(wanted: Sequence[str] | None, offered: Sequence[str], source: object) -> list[int] | None:
    """Where a model's features are among named columns; or None if its names only number them, and are not there."""
    if not wanted or (all(map(is_generic, wanted)) and not set(map(name_key, wanted)) <= set(map(name_key, offered))):
        return None
    return positions_by_name(wanted, offered, source)


def is_generic(name: str) -> bool:
    """Whether a name only numbers its band or column, as "Band 3" and "V3" do."""
    return re.fullmatch(r"(?i)(band|layer|channel|feature|column|col|[vxf])?[ _.]*\d*", name.strip()) is not None


def are_meaningful(names: Sequence[str]) -> bool:
    return 0 < len(names) == len(set(map(name_key, names))) and not any(map(is_generic, names))


def band_order(offered: Sequence[str], wanted: Sequence[str] | int, source: str, by_position: bool) -> list[int]:
    """Where a model's bands are: by name where both sides have telling names, else by position."""
    names = [f"band_{at + 1}" for at in range(wanted)] if isinstance(wanted, int) else wanted
    if not by_position and are_meaningful(names) and are_meaningful(offered):
        return positions_by_name(names, offered, source)
    numbered = [f"band_{at + 1}" for at in range(len(names))]
    if (
        not by_position
        and list(names) != numbered
        and all(re.fullmatch(r"band_\d+", name) for name in names)
        and set(names) <= set(offered)
    ):
        note(f"using {listing(names)}, as the model was trained with; if the image has only those, pass --by-position")
        return positions_by_name(names, offered, source)
    if len(names) != len(offered):
        raise DataError(
            f"the model takes {counted(len(names), 'band')} ({listing(names)}), but {source} has {len(offered)} "
            f"({listing(offered)}); supply the same bands, or pick them with --bands"
        )
    if not by_position:
        misplaced = [
            name for at, name in enumerate(names) if not is_generic(name) and find_name(name, offered) not in (at, None)
        ]
        if misplaced:
            raise DataError(
                f"{source} has {listing(misplaced)} in another place than the model ({listing(names)}), and not every "
                "band has a name to go by; put them in order with --bands, or pass --by-position"
            )
        note("bands are matched to the model by position, as they do not have distinct names on both sides")
    return list(range(len(offered)))


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def is_label_name(name: str) -> bool:
    words = (
        "class(es|e|name|id|code|label|value)?|labels?|target|category|(land)?cover(type|class)?|landuse|lulc|species"
    )
    return re.fullmatch(words, _squeezed(name)) is not None


def is_id_name(name: str) -> bool:
    if re.search(r"(?i)[_ .]id$", name):
        return not is_label_name(name)
    words = r"[fgo]?id|(object|sample|row|record|point|feature|polygon|patient)(id|no|number)|ogcfid|uu?id|index|idx|"
    return re.fullmatch(words + r"row(names?)?|unnamed\d*|indexlevel\d+|", _squeezed(name)) is not None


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
