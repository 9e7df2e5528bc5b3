"""Shows long work: as a bar on a terminal or, with CLASSWISE_PROGRESS set, as lines for another program."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from classwise.cli.process import ERASE_LINE
from classwise.core.progress import Status, watched

_PAUSE_SECONDS = 0.4
_BAR = 30


@contextmanager
def shown_progress() -> Iterator[None]:
    is_for_a_program = bool(os.environ.get("CLASSWISE_PROGRESS"))
    if not (is_for_a_program or sys.stderr.isatty()):
        yield
        return
    ended = threading.Event()

    def show(status: Status) -> None:
        with suppress(OSError, ValueError):
            while not ended.wait(_PAUSE_SECONDS):
                share = status.done / total if (total := status.total) else None
                line = (
                    f"progress: {100 * (share or 0):.0f} {status.phase}\n" if is_for_a_program else _bar(status, share)
                )
                sys.stderr.write(line)
                sys.stderr.flush()
            sys.stderr.write("" if is_for_a_program else ERASE_LINE)
            sys.stderr.flush()

    with watched() as status:
        display = threading.Thread(target=show, args=(status,), daemon=True)
        display.start()
        try:
            yield
        finally:
            ended.set()
            display.join()


def _bar(status: Status, share: float | None) -> str:
    bar = "" if share is None else f" [{'#' * round(_BAR * share):{_BAR}}] {share:.0%}"
    return f"{ERASE_LINE}{status.phase[:30]}{bar} {time.monotonic() - status.started:.0f} s"
