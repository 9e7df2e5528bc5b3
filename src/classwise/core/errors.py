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


_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def warn(message: str) -> None:
    if (collected := _collected.get()) is None:
        warnings.warn(message, ClasswiseWarning, stacklevel=3)
    else:
        collected.append(message)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Keep this thread's warnings, for a worker to send them to where the user is."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


def note(message: str) -> None:
    """State a choice made on the user's behalf. Commands print these; programs can enable the logger."""
    logging.getLogger("classwise").info(message)


def listing(items: Iterable[object], most: int = 12) -> str:
    """Join items for a message, cutting a long list short."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}{'es' if noun.endswith(('s', 'ch')) else 's'}"
