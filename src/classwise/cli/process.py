"""What every command does as a process: messages on stderr, exit codes, and never a traceback."""

import atexit
import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from classwise.core.blas import load_blas_serial
from classwise.core.errors import ClasswiseError, ClasswiseWarning, OptionError

BAD_DATA, BAD_USAGE, INTERRUPTED = 1, 2, 130
ERASE_LINE = "\r" + " " * 79 + "\r"  # Any progress bar is drawn again below the message.


class Interrupted(BaseException):
    pass


def run(command: Callable[[], Any], usage_status: int = BAD_USAGE) -> NoReturn:
    load_blas_serial()
    # Loading the libraries makes no garbage worth a collection.
    gc.set_threshold(200_000)
    _stop_on_signals()
    _prepare_streams()
    _show_messages()
    try:
        try:
            command()
        finally:
            sys.stdout.flush()
            gc.freeze()  # Spares the interpreter a last, useless collection.
    except OptionError as error:
        _fail(str(error), usage_status)
    except ClasswiseError as error:
        _fail(str(error))
    except KeyboardInterrupt, Interrupted:
        _say("error", "interrupted")
        atexit._run_exitfuncs()  # Removes temporary folders.
        os._exit(INTERRUPTED)  # The drafts are gone by now, and a library may still be busy on another thread.
    except BrokenPipeError:
        os._exit(BAD_DATA)
    except MemoryError:
        _fail("out of memory; train on fewer samples with --max-per-class, or use fewer --threads")
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        if os.environ.get("CLASSWISE_TRACEBACK"):
            raise
        _fail(f"unexpected {type(error).__name__}: {error}; please report it, run with CLASSWISE_TRACEBACK=1")
    sys.exit(0)


def _stop_on_signals() -> None:
    """Every request to stop unwinds the job, which removes its drafts. What nohup ignores stays ignored."""
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]

    def stop(*_: Any) -> NoReturn:
        for number in numbers:  # A second one would cut the clean-up short.
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in numbers:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)


def _prepare_streams() -> None:
    # The number of a closed stream would go to the next file opened, and libraries would then print into that.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115
    # On Windows a pipe or a file would get the local code page, which lacks most scripts.
    encoding = "utf-8" if sys.platform == "win32" and "PYTHONIOENCODING" not in os.environ else None
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]


def _say(kind: str, message: object) -> None:
    text = "".join(char if char.isprintable() else " " for char in str(message))
    with suppress(OSError):  # The terminal may be gone.
        print(f"{ERASE_LINE if sys.stderr.isatty() else ''}{kind}: {text}", file=sys.stderr, flush=True)


def _fail(message: str, status: int = BAD_DATA) -> NoReturn:
    _say("error", message)
    sys.exit(status)


def _show_messages() -> None:
    said = set()

    def once(kind: str, message: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            _say(kind, message)

    class Notes(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            once("note", record.getMessage())

    logger = logging.getLogger("classwise")
    logger.addHandler(Notes())
    logger.setLevel(logging.INFO)
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # It remarks on every font that lacks a weight.
    if not sys.warnoptions:  # Other libraries' warnings speak to programmers.
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", ClasswiseWarning)
    warnings.showwarning = lambda message, *_, **__: once("warning", message)
