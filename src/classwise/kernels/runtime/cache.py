"""Object code on disk. It is machine code, so only what this user wrote, for exactly these sources, is loaded.

    classwise/INSTALLATION-TOOLS/KERNEL-VARIANT-SOURCES.o

In each name the last part is a hash of what can go out of date, so a new entry replaces its older siblings.
"""

import hashlib
import os
import pickle
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import llvmlite
import numpy as np

from classwise.core.outputs import whole_file
from classwise.kernels.runtime import target

_UNUSED_SECONDS = 30 * 24 * 3600
_IDLE_SETTINGS = ("NUMBA_CACHE_DIR", "NUMBA_NUM_THREADS", "NUMBA_THREADING_LAYER")  # They change no code.
_CHECKSUM_BYTES = 32


def path_of(function: Callable[..., Any], variant: str) -> Path:
    """Where a kernel's code belongs. `variant` describes the types of its arguments."""
    name = f"{function.__name__}-{_digest(function.__module__, variant)}"
    return _folder() / f"{name}-{_digest(*_ingredients(function, set()))}.o"


def load(path: Path) -> bytes | None:
    """The stored code, unless it is absent, damaged, or open to another user."""
    try:
        with path.open("rb") as file:
            places = os.fstat(file.fileno()), path.parent.stat(), path.parents[1].stat()
            stored = file.read()
    except OSError:
        return None
    checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    if all(map(_is_private, places)) and checksum == _checksum(path, code):
        return code
    return None


def store(path: Path, code: bytes) -> None:
    """Without a cache of our own that can be written, every run compiles."""
    with suppress(OSError, ValueError):
        for folder in (path.parents[1], path.parent):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            folder.chmod(0o700)
            if not _is_private(folder.stat()):
                return
        for older in path.parent.glob(f"{_lineage(path)}-*"):
            older.unlink(missing_ok=True)
        with whole_file(path) as draft:
            draft.touch(0o600)
            draft.write_bytes(_checksum(path, code) + code)
        _remove_stale_folders(path.parent)


@cache
def _folder() -> Path:
    """One for each installation and processor, so that those that share a home folder never evict each other."""
    settings = sorted(
        (name, value) for name, value in os.environ.items() if name.startswith("NUMBA_") and name not in _IDLE_SETTINGS
    )
    installation = _digest(sys.prefix, __file__, target.TRIPLE, target.CPU, target.FEATURES, settings)
    numba: Any = find_spec("numba")
    sources = [Path(numba.origin).with_name("_version.py"), *sorted(Path(__file__).parent.glob("*.py"))]
    tools = _digest(sys.version, np.__version__, llvmlite.__version__, *map(_source, sources))
    folder = _root() / f"{installation}-{tools}"
    with suppress(OSError):
        os.utime(folder)  # Marks it as in use.
    return folder


def _root() -> Path:
    if chosen := os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME"):
        return Path(chosen) / "classwise"
    import platformdirs

    return platformdirs.user_cache_path("classwise", appauthor=False)


def _ingredients(function: Any, seen: set[Any]) -> Iterator[bytes]:
    """The source file of a function and of each that it calls, and the constants that they take from anywhere."""
    seen.add(function)
    yield _source(function.__code__.co_filename)
    names = function.__code__.co_names
    modules = [value for value in map(function.__globals__.get, names) if isinstance(value, ModuleType)]
    scopes = [function.__globals__, *(vars(module) for module in modules if module is not np)]
    for value in (scope[name] for scope in scopes for name in names if name in scope):
        if isinstance(value, FunctionType) and value not in seen:
            yield from _ingredients(value, seen)
        elif isinstance(value, int | float | bytes | tuple | np.ndarray | np.generic):
            yield pickle.dumps(value)


@cache
def _source(path: Path | str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _checksum(path: Path, code: bytes) -> bytes:
    """It covers the names too, so that no file passes for another."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + code).digest()


def _is_private(status: os.stat_result) -> bool:
    if sys.platform == "win32":  # There the access list of the user's own folder keeps others out.
        return True
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


def _lineage(path: Path) -> str:
    return path.name.rpartition("-")[0]


@cache
def _remove_stale_folders(current: Path) -> None:
    """Those that this installation has outgrown, and any that nothing has used for a month."""
    for folder in current.parent.glob("[0-9a-f]" * 16 + "*"):
        is_unused = time.time() - folder.stat().st_mtime > _UNUSED_SECONDS
        if folder != current and (is_unused or _lineage(folder) == _lineage(current)):
            shutil.rmtree(folder, ignore_errors=True)
