"""What classwise tells its user: errors, warnings and notes."""

import logging
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class ClasswiseError(ValueError):
    """The root of every error that classwise raises. The message names the cause and the remedy."""


class DataError(ClasswiseError):
    """An input cannot be used, or an output cannot be written."""


class OptionError(ClasswiseError):
    """An option has a bad value or does not apply."""


class ClasswiseWarning(UserWarning):
    """The job goes on, but its result may not be the one intended."""


_records: ContextVar[tuple[list[str], ...]] = ContextVar("records", default=())
_is_silent: ContextVar[bool] = ContextVar("silent", default=False)


def warn(message: str) -> None:
    """Point out something about a result that is right as it stands. What would make it wrong is an error."""
    for record in _records.get():
        if message not in record:
            record.append(message)
    if not _is_silent.get():
        warnings.warn(message, ClasswiseWarning, stacklevel=3)


@contextmanager
def recorded_warnings(silent: bool = False) -> Iterator[list[str]]:
    """List the warnings given inside the block. A worker keeps `silent`, and sends them to where the user is."""
    record: list[str] = []
    outer_records = _records.set((*_records.get(), record))
    outer_silence = _is_silent.set(silent or _is_silent.get())
    try:
        yield record
    finally:
        _is_silent.reset(outer_silence)
        _records.reset(outer_records)


def note(message: str) -> None:
    """State a choice made on the user's behalf. Commands print these; programs can enable the logger."""
    logging.getLogger("classwise").info(message)


def listing(items: Iterable[object], most: int = 12) -> str:
    """Join items for a message, cutting a long list short."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def counted(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith(("s", "ch")) else "s"
    return f"{count:,} {noun}{ending}"
