"""What the user means by --bands."""

import re
from collections.abc import Sequence

from classwise.core.errors import DataError, OptionError, listing
from classwise.core.names import find_name
from classwise.inputs.channels import Channel
from classwise.recipe.inputs import Catalogue, Input


def chosen_positions(channels: Sequence[Channel], choices: Sequence[str], source: str, flag: str) -> list[int]:
    """Each choice is a name, a role, a number from 1, or a range of names or of numbers."""
    positions = []
    for choice in choices:
        first, dash, last = (part.strip() for part in choice.partition("-"))
        if (at := named_position(channels, choice)) is not None:
            positions.append(at)
        elif re.fullmatch(r"\d{1,5}(\s*-\s*\d{1,5})?", choice):
            positions += _numbered(channels, range(int(first), int(last or first) + 1), choice, source, flag)
        else:
            ends = [named_position(channels, name) for name in (first, last)]
            if not dash or ends[0] is None or ends[1] is None or ends[0] > ends[1]:
                raise _absent(channels, choice, source, flag)
            positions += range(ends[0], ends[1] + 1)
    return positions


def named_position(channels: Sequence[Channel], name: str) -> int | None:
    inputs = [channel.input for channel in channels]
    at = find_name(name, [item.name for item in inputs])
    return Catalogue(inputs).find(Input.called(name)) if at is None else at


def _numbered(channels: Sequence[Channel], numbers: range, choice: str, source: str, flag: str) -> list[int]:
    """In a product, 11 could be the eleventh band or B11."""
    by_position = (
        [number - 1 for number in numbers] if numbers and 1 <= numbers[0] <= numbers[-1] <= len(channels) else []
    )
    names = [channel.input.name for channel in channels]
    found = [find_name(f"B{number}", names) for number in numbers] if channels[0].first.is_of_product else []
    by_name = [at for at in found if at is not None] if None not in found else []
    if by_position and by_name and by_position != by_name:
        counted, called = (",".join(names[at] for at in reading) for reading in (by_position, by_name))
        raise OptionError(
            f"in {flag}, {choice} could mean {called} or, counting the bands of {source}, {counted}; "
            f"give their names, as in {flag} {called}"
        )
    if not (by_position or by_name):
        raise _absent(channels, choice, source, flag)
    return by_position or by_name


def _absent(channels: Sequence[Channel], choice: str, source: str, flag: str) -> DataError:
    return DataError(
        f"{source} has no band {choice!r}; give {flag} one of {listing((own.input for own in channels), 40)}"
    )
