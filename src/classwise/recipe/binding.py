"""Where a model's inputs are among those of a table, a data frame, a scene or an xarray object."""

import re
from collections import Counter
from collections.abc import Sequence

from classwise.core.errors import DataError, counted, listing, note
from classwise.core.names import is_generic
from classwise.recipe.inputs import Catalogue, Input
from classwise.recipe.recipe import Recipe


def bind(
    recipe: Recipe, offered: Sequence[Input], source: str, by_position: bool = False, noun: str = "band"
) -> list[int]:
    """The position in `offered` of each input: by what it is, or by order where one side cannot say."""
    if not by_position and (found := identify(recipe, offered, source)):
        return found
    wanted = recipe.inputs
    if len(offered) != recipe.n_inputs:
        names = f" ({listing(wanted)})" if wanted else ""
        remedy = "pick them with --bands" if noun == "band" else "--drop the others"
        raise DataError(
            f"the model takes {counted(recipe.n_inputs, noun)}{names}, but {source} has {len(offered)} "
            f"({listing(offered)}); supply the same {noun}s, or {remedy}"
        )
    if not by_position and wanted:
        _refuse_contradictions(wanted, offered, source)
    if not by_position and any(item.is_named for item in (*wanted, *offered)):
        note(f"{noun}s are matched to the model by position, as they do not have the same names on both sides")
    return list(range(len(offered)))


def identify(recipe: Recipe, offered: Sequence[Input], source: str) -> list[int] | None:
    """The first step of `bind`, for a table that tells its other columns by what is left. None leaves it to order."""
    wanted = recipe.inputs
    if not wanted or not (any(map(_has_a_name, offered)) or _is_a_selection(wanted)):
        return None
    catalogue = Catalogue(offered)
    found = [catalogue.find(item) for item in wanted]
    uses = Counter(found)
    missing = [
        item
        for item, at in zip(wanted, found, strict=True)
        if at is None or (uses[at] > 1 and not _is_the_only(item, wanted, offered[at]))
    ]
    if not missing:
        return [at for at in found if at is not None]
    is_telling = any(item.is_named for item in missing) and not all(is_generic(item.name) for item in wanted)
    if is_telling and all(item.is_named for item in offered):
        raise DataError(
            f"{source} lacks {listing(missing)}: the model takes {listing(wanted)}, and the data has "
            f"{listing(offered)}; supply what is missing, or pass --by-position if only the names differ"
        )
    return None


def _has_a_name(item: Input) -> bool:
    return item.is_named or not is_generic(item.name)


def _is_the_only(item: Input, wanted: Sequence[Input], found: Input) -> bool:
    """Whether, of those that found one band, it alone has that band's role."""
    return bool(item.role) and [other for other in wanted if other.role == found.role] == [item]


def _is_a_selection(wanted: Sequence[Input]) -> bool:
    """Whether nameless bands were picked out of a larger stack, or are known by their wavelengths."""
    if all(item.wavelength for item in wanted):
        return True
    names = [item.name for item in wanted]
    in_order = [f"band_{at + 1}" for at in range(len(names))]
    return names != in_order and all(re.fullmatch(r"band_\d+", name) for name in names)


def _refuse_contradictions(wanted: Sequence[Input], offered: Sequence[Input], source: str) -> None:
    catalogue = Catalogue(offered)
    misplaced = [
        item
        for at, item in enumerate(wanted)
        if item.contradicts(offered[at])
        or ((_has_a_name(item) or _has_a_name(offered[at])) and catalogue.find(item) not in (at, None))
    ]
    if misplaced:
        raise DataError(
            f"{source} has {listing(misplaced)} in another place than the model: the model takes {listing(wanted)}, "
            f"and the data has {listing(offered)}; put them in order, or pass --by-position"
        )
