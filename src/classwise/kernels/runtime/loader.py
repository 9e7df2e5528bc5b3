"""Calls kernels, compiling each once for its argument types and keeping the machine code on disk.

Importing Numba and loading one function from its own cache takes longer than most whole jobs. So Numba is
imported only to compile; later runs link the stored object code with llvmlite and call it through ctypes, which
also releases the GIL. In return a kernel allocates nothing, raises nothing and returns at most one number.
"""

import ctypes
import hashlib
import os
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, update_wrapper
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from classwise.core.errors import note
from classwise.core.outputs import whole_file
from classwise.kernels.runtime import target

Function = TypeVar("Function", bound=Callable[..., Any])

_ENTRY_TYPE = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_char_p)
# A failed bounds check raises, which only Numba's own way of calling can do.
_BOUNDS_CHECKED = os.environ.get("NUMBA_BOUNDSCHECK") == "1"
# An array is passed as the address of its fields in NumPy's C interface: data, dimensions, shape and strides.
_OBJECT_HEADER = object.__basicsize__
_helpers: list[Callable[..., Any]] = []
_lock = threading.Lock()
_loading_seconds: list[float] = []


class Strided(NamedTuple):
    """Marks an array argument of any memory layout. All others must be C-contiguous."""

    array: np.ndarray


def helper(function: Function) -> Function:
    """Let kernels call this function, which is compiled into them."""
    _helpers.append(function)
    return function


class kernel:
    """Decorates a function that takes arrays, numbers and named tuples of them, to run it as machine code."""

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self._function = function
        self._entries: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *arguments: Any) -> float:
        words: list[int] = []
        signature = tuple([_flatten(argument, words) for argument in arguments])
        if _BOUNDS_CHECKED:
            from classwise.kernels.runtime.compiler import jitted

            return jitted(self._function, _helpers)(*arguments)
        if signature not in self._entries:
            with _lock:
                if signature not in self._entries:
                    start = time.perf_counter()
                    self._entries[signature] = _link(_object_code(self._function, signature))
                    _loading_seconds.append(time.perf_counter() - start)
        return self._entries[signature](struct.pack(f"{len(words)}q", *words))


def working_clock() -> float:
    """A clock, in seconds, that stands still while kernels are compiled or loaded."""
    return time.perf_counter() - sum(_loading_seconds)


def _flatten(value: Any, words: list[int], layout: str = "C") -> Any:
    """Append a value to the 64-bit words that `compiler.unpack` reads back, and describe its type."""
    if isinstance(value, np.ndarray):
        if layout == "C" and not value.flags.c_contiguous:
            raise TypeError("a kernel was given an array that is not contiguous")
        words.append(id(value) + _OBJECT_HEADER)
        return layout, value.dtype, value.ndim
    if isinstance(value, Strided):
        return Strided, _flatten(value.array, words, "A")
    if isinstance(value, tuple):
        return type(value), *[_flatten(item, words) for item in value]
    if isinstance(value, float | np.floating):
        words += struct.unpack("q", struct.pack("d", value))
        return "float64"
    words.append(int(value))
    return "int64"


def _object_code(function: Callable[..., Any], signature: tuple[Any, ...]) -> bytes:
    variant = hashlib.sha256(repr((function.__module__, signature)).encode()).hexdigest()[:16]
    path = _cache_folder() / f"{function.__name__}-{variant}.o"
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return stored[32:]

    _announce_compiling()
    from classwise.kernels.runtime.compiler import compile_object

    code = compile_object(function, signature, _helpers)
    with suppress(OSError, ValueError):  # Without a writable cache, every run compiles.
        path.parent.mkdir(parents=True, exist_ok=True)
        with whole_file(path) as draft:
            draft.write_bytes(hashlib.sha256(code).digest() + code)
    return code


def _link(code: bytes) -> Any:
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    address = engine.get_function_address("entry")
    engine.detach()  # Never freed: the code must outlive any thread that still runs it at exit.
    return _ENTRY_TYPE(address)


@cache
def _announce_compiling() -> None:
    note("compiling kernels for this processor; later runs reuse them")


@cache
def _cache_folder() -> Path:
    """A folder for this processor, this compiler and these sources, so that no stale code is ever loaded."""
    key = hashlib.sha256(f"{llvm.get_process_triple()} {target.CPU} {target.FEATURES} {llvmlite.__version__}".encode())
    numba: Any = find_spec("numba")
    for source in [Path(numba.origin).with_name("_version.py"), *sorted(Path(__file__).parents[1].rglob("*.py"))]:
        key.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(root) / "classwise" / key.hexdigest()[:16]


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
