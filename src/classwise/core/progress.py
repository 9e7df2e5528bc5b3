"""How far long work has come. Jobs name their phases, and the thread pool counts the steps of each."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Status:
    """What a display may look at, at any time and from any thread."""

    def __init__(self) -> None:
        self.started = time.monotonic()
        self.phase, self.done, self.total = "Working", 0, 0
        self.is_counted = False  # Work within counted work is not counted again.


_status: ContextVar[Status | None] = ContextVar("status", default=None)


@contextmanager
def watched() -> Iterator[Status]:
    token = _status.set(status := Status())
    try:
        yield status
    finally:
        _status.reset(token)


def phase(name: str) -> None:
    if status := _status.get():
        status.phase, status.done, status.total = name, 0, 0


@contextmanager
def counted_steps(total: int) -> Iterator[Status]:
    """The caller adds one to `done` for each step."""
    status = _status.get()
    if status is None or status.is_counted or total < 2:
        yield Status()
        return
    status.done, status.total, status.is_counted = 0, total, True
    try:
        yield status
    finally:
        status.total, status.is_counted = 0, False
