"""Options, each declared once as a dataclass field. Flags, keywords, help and the reference page all come from that.

A parser takes a Python value or command-line text, and raises ValueError with what it expects.
"""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field, fields
from functools import cache
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

from classwise.core.errors import OptionError, listing
from classwise.core.records import keyword_record

type Parser = Callable[[Any], Any]
Numbers = float | Iterable[float] | str
EVERYDAY = "Everyday options"


class Option(NamedTuple):
    default: Any
    parse: Parser
    metavar: str | None  # Without one it has no flag. A switch has "".
    help: str
    is_list: bool = False  # A repeated flag adds to it.
    repeats: bool = False  # Each time that its flag is given is an item.
    is_input: bool = False  # A FILE that is read, and not written.
    aliases: tuple[str, ...] = ()
    name: str = ""
    annotation: Any = None
    heading: str = ""  # Under which help lists it.

    @property
    def is_switch(self) -> bool:
        return self.metavar == ""

    @property
    def is_file(self) -> bool:
        return self.metavar in ("FILE", "[FILE]")

    @property
    def is_output(self) -> bool:
        return self.is_file and not self.is_input

    def parsed(self, value: Any) -> Any:
        try:
            return self.parse(value)
        except ValueError as expected:
            raise OptionError(f"{flag(self.name)} must be {expected}, not {value!r}") from None


def option(default: Any, parse: Parser, metavar: str | None, help: str, **details: Any) -> Any:
    """A dataclass field that is an option. `details` are the other fields of Option."""
    return field(default=default, metadata={"option": Option(default, parse, metavar, help, **details)})


def switch(help: str) -> Any:
    return option(False, boolean, "", help)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def options_of(kind: Any) -> list[Option]:
    """Those that a dataclass declares or inherits."""
    return list(_declared(kind if isinstance(kind, type) else type(kind)))


@cache
def _declared(kind: type) -> list[Option]:
    declared = [(item, item.metadata["option"]) for item in fields(kind) if "option" in item.metadata]
    return [own._replace(name=item.name, annotation=_accepted(own.parse, item.type)) for item, own in declared]


def _accepted(parse: Parser, parsed: Any) -> Any:
    """The type of the keyword: what the parser says that it takes, or else the field's own."""
    taken = getattr(parse, "__annotations__", {}).get("value", Any)
    return parsed if taken is Any else taken | None


@keyword_record
class Options:
    """A group of options, which is built and checked at the boundary and then passed whole."""

    heading: ClassVar[str]

    def __post_init__(self) -> None:
        for item in options_of(self):
            if (value := getattr(self, item.name)) is not item.default:
                object.__setattr__(self, item.name, item.parsed(value))

    @classmethod
    def declared(cls) -> list[Option]:
        def heading(name: str) -> str:
            owner: Any = next(kind for kind in cls.__mro__ if name in vars(kind))
            return owner.heading

        return [item._replace(heading=item.heading or heading(item.name)) for item in options_of(cls)]

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """From those of the keywords that it declares. None stands for the default."""
        names = {item.name for item in fields(cls)}
        return cls(**{name: value for name, value in keywords.items() if name in names and value is not None})

    def given(self) -> list[str]:
        """The options that are not at their defaults."""
        return [item.name for item in options_of(self) if not _is_default(getattr(self, item.name), item.default)]

    def refuse(self, reason: str, only: Iterable[str] | None = None, but: Iterable[str] = ()) -> None:
        """Stop at any option that was given, as it could have no effect."""
        for name in self.given():
            if name not in but and (only is None or name in only):
                raise OptionError(f"{flag(name)} has no effect here, as {reason}; leave it out")


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (type(value) is type(default) and value == default)


def unchanged(value: Any) -> Any:
    return value


def boolean(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("True or False")
    return bool(value)


def file_name(value: Any) -> Any:
    if not isinstance(value, str | os.PathLike):
        raise ValueError("the name of a file")
    return value


def one_of(*words: str) -> Parser:
    def parse(value: Any) -> str:
        if (word := str(value).lower()) not in words:
            raise ValueError(f"one of {listing(words, 20)}")
        return word

    vars(parse)["choices"] = words
    return parse


def number(low: float, high: float = math.inf, whole: bool = False, also: tuple[Any, ...] = ()) -> Parser:
    """A whole number from `low` to `high`, or a real one strictly between them, or one of `also`."""

    def parse(value: Any) -> Any:
        if isinstance(value, str | None) and value in also:
            return value
        try:
            real = float(value) if isinstance(value, str | Real) else math.nan
        except ValueError:
            real = math.nan
        if whole and low <= real <= high and real.is_integer():
            return int(value if str(value).isdigit() else real)
        if not whole and (low < real < high or real in also):
            return real
        expected = f"a whole number from {low:,}" if whole else f"a number above {low:g}"
        if high < math.inf:
            expected += f" to {high:,}" if whole else f" and below {high:g}"
        raise ValueError(" or ".join([expected, *(str(word) for word in also if word is not None)]))

    return parse


def words(value: str | float | Iterable[str | float]) -> tuple[str, ...]:
    """A list, one item, or text with commas."""
    if isinstance(value, str):
        return tuple(item.strip() for item in value.split(","))
    if isinstance(value, Iterable):
        return tuple(str(item).strip() for item in value)
    return (str(value),)


def numbers(value: Numbers) -> tuple[float, ...]:
    try:
        return tuple(map(float, words(value)))
    except ValueError:
        raise ValueError("a list of numbers, such as 3,8,9") from None
