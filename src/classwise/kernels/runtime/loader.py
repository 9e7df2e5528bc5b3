"""Calls kernels, compiling each once for its argument types.

Importing Numba and loading one function from its own cache takes longer than most whole jobs. So Numba is
imported only to compile; later runs link the stored object code with llvmlite and call it through ctypes, which
also releases the GIL. In return a kernel allocates nothing, raises nothing and returns at most one number.

Wherever that cannot be trusted to work, the same machine code is compiled in each run and called by Numba.
"""

import ctypes
import os
import struct
import sys
import threading
import time
from collections.abc import Callable
from functools import cache, update_wrapper
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np

from classwise.core.errors import note
from classwise.kernels.runtime import cache as disk
from classwise.kernels.runtime import target

type Entry = Callable[[tuple[Any, ...], list[int]], float]  # Takes the arguments, both as they are and as words.

_ENTRY_TYPE = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_char_p)
# An array is passed as the address of its fields in NumPy's C interface: data, dimensions, shape and strides.
_OBJECT_HEADER = object.__basicsize__
_helpers: list[Callable[..., Any]] = []
_lock = threading.Lock()
_loading_seconds: list[float] = []


class Strided(NamedTuple):
    """Marks an array argument of any memory layout. All others must be C-contiguous."""

    array: np.ndarray


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call this function, which is compiled into them."""
    _helpers.append(function)
    return function


class kernel:
    """Decorates a function that takes arrays, numbers and named tuples of them, to run it as machine code."""

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self._function = function
        self._entries: dict[tuple[Any, ...], Entry] = {}

    def __call__(self, *arguments: Any) -> float:
        words: list[int] = []
        signature = tuple([_flatten(argument, words) for argument in arguments])
        if signature not in self._entries:
            with _lock:
                if signature not in self._entries:
                    start = time.perf_counter()
                    self._entries[signature] = _entry(self._function, signature)
                    _loading_seconds.append(time.perf_counter() - start)
        return self._entries[signature](arguments, words)


def working_clock() -> float:
    """A clock, in seconds, that stands still while kernels are compiled or loaded."""
    return time.perf_counter() - sum(_loading_seconds)


def _flatten(value: Any, words: list[int], layout: str = "C") -> Any:
    """Append a value to the 64-bit words that the compiled entry reads back, and describe its type."""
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


def _entry(function: Callable[..., Any], signature: tuple[Any, ...]) -> Entry:
    try:
        _require_direct_calls()
        return _linked(_object_code(function, signature))
    except Exception as obstacle:  # A fault in the kernel itself comes back from Numba's route too.
        _announce(f"kernels are compiled afresh in each run: {str(obstacle).partition(chr(10))[0]}")
    from classwise.kernels.runtime.compiler import compile_function

    compiled = compile_function(function, signature, _helpers)
    return lambda arguments, _: float(compiled(*arguments) or 0)


def _require_direct_calls() -> None:
    if os.environ.get("NUMBA_BOUNDSCHECK") == "1":  # A failed check raises, which only Numba's route can do.
        raise RuntimeError("NUMBA_BOUNDSCHECK is set")
    if os.environ.get("NUMBA_DISABLE_JIT", "0") != "0":
        raise RuntimeError("NUMBA_DISABLE_JIT is set")
    if not _knows_array_layout():
        raise RuntimeError(f"NumPy {np.__version__} lays out its arrays in an unknown way")


@cache
def _knows_array_layout() -> bool:
    """Whether an array's fields are where kernels look. No pointer is followed until the plain fields have matched."""
    if sys.implementation.name != "cpython" or ctypes.sizeof(ctypes.c_void_p) != 8:
        return False
    probe = np.empty((3, 10))[:, ::2]
    data, dimensions, shape, strides = (ctypes.c_int64 * 4).from_address(id(probe) + _OBJECT_HEADER)
    if (data, dimensions & 0xFFFFFFFF) != (probe.ctypes.data, probe.ndim):
        return False
    pair = ctypes.c_int64 * 2
    return (*pair.from_address(shape), *pair.from_address(strides)) == (*probe.shape, *probe.strides)


def _object_code(function: Callable[..., Any], signature: tuple[Any, ...]) -> bytes:
    path = disk.path_of(function, repr(_with_field_names(signature)))
    if code := disk.load(path):
        return code
    from classwise.kernels.runtime.compiler import compile_object, require_tested_versions

    require_tested_versions()
    _announce("compiling kernels for this processor; later runs reuse them")
    code = compile_object(function, signature, _helpers)
    disk.store(path, code)
    return code


def _with_field_names(description: Any) -> Any:
    """The code depends on the order of a named tuple's fields, wherever that is declared."""
    if isinstance(description, tuple):
        return [_with_field_names(part) for part in description]
    return getattr(description, "_fields", description)


def _linked(code: bytes) -> Entry:
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target.machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    address = engine.get_function_address("entry")
    engine.detach()  # Never freed: the code must outlive any thread that still runs it at exit.
    if not address:
        raise RuntimeError("their object code cannot be linked on this system")
    entry = _ENTRY_TYPE(address)
    return lambda _, words: entry(struct.pack(f"{len(words)}q", *words))


@cache
def _announce(message: str) -> None:
    note(message)


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
