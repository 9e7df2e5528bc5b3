"""What every command does as a process: messages on stderr, exit codes, and never a traceback."""

import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

from classwise.core.errors import ClasswiseError, ClasswiseWarning, OptionError

BAD_DATA, BAD_USAGE, INTERRUPTED = 1, 2, 130


def run(command: Callable[[], Any], usage_status: int = BAD_USAGE) -> NoReturn:
    # Our threads fill the cores, and BLAS's would only spin while NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Loading the libraries makes no garbage worth a collection.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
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
    except KeyboardInterrupt:
        _fail("interrupted", INTERRUPTED)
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


def _say(kind: str, message: object) -> None:
    text = "".join(char if char.isprintable() else " " for char in str(message))
    print(f"{kind}: {text}", file=sys.stderr, flush=True)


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
    if not sys.warnoptions:  # Other libraries' warnings speak to programmers.
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", ClasswiseWarning)
    warnings.showwarning = lambda message, *_, **__: once("warning", message)
