"""Compiles a kernel with Numba: to object code that runs without Numba, or to an ordinary Numba function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count, islice
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numba
from numba import types
from numba.extending import intrinsic, register_jitable

from classwise.kernels.runtime import target, vectors  # Importing `vectors` teaches Numba the primitives

# The releases on which the object code has been tested. pyproject.toml asks for the same.
_TESTED = {numba: ((0, 61), (0, 68)), llvmlite: ((0, 44), (0, 50))}
# No reference counting, and division by zero follows IEEE 754 rather than raising.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_NUMBA_SYMBOLS = ("numba_", "NRT_", "Py", "__svml")  # A run that does not import Numba lacks these.

Function = Callable[..., Any]


def require_tested_versions() -> None:
    for library, (oldest, newest) in _TESTED.items():
        release = tuple(int(number) for number in library.__version__.split(".")[:2])
        if not oldest <= release <= newest:
            raise RuntimeError(f"{library.__name__} {library.__version__} is untested, so upgrade classwise")


def compile_function(function: Function, signature: tuple[Any, ...], helpers: list[Function]) -> Function:
    """A function that takes arguments of just these types, by Numba's own way of calling."""
    with _compiling(helpers):
        return _dispatcher(function).compile(tuple(map(_numba_type, signature)))


def compile_object(function: Function, signature: tuple[Any, ...], helpers: list[Function]) -> bytes:
    """Object code whose symbol `entry` takes the arguments as 64-bit words and returns a double."""
    with _compiling(helpers):
        entry = _entry(_dispatcher(function, no_cpython_wrapper=True), tuple(map(_numba_type, signature)))
    module = llvm.parse_assembly(entry.inspect_llvm())
    module.get_function(entry.native_name).name = "entry"
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != "entry":
            symbol.linkage = "internal"
    machine = target.machine()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    builder.getModulePassManager().run(module, builder)  # Drops the wrappers and error paths that nothing reaches.
    if needed := [item.name for item in module.functions if item.name.startswith(_NUMBA_SYMBOLS)]:
        raise RuntimeError(f"{function.__name__} needs {', '.join(needed)} from Numba")
    return machine.emit_object(module)


@contextmanager
def _compiling(helpers: list[Function]) -> Iterator[None]:
    """Vectors exist only as machine code, so NUMBA_DISABLE_JIT is set aside for our kernels, and for them alone."""
    disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
    try:
        while helpers:
            register_jitable(forceinline=True, **_OPTIONS)(helpers.pop())
        yield
    finally:
        numba.config.DISABLE_JIT = disabled


@cache
def _dispatcher(function: Function, **options: Any) -> Any:
    return numba.njit(nogil=True, **_OPTIONS, **options)(function)


def _entry(body: Any, arguments: tuple[Any, ...]) -> Any:
    together = types.Tuple(arguments)

    @intrinsic
    def unpack(_: Any, words: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return _rebuild(context, builder, together, _words_at(builder, values[0]))

        return together(words), emit

    def with_result(words: Any) -> float:
        return body(*unpack(words))

    def without_result(words: Any) -> float:
        body(*unpack(words))
        return 0.0

    body.compile(arguments)
    returns_nothing = body.overloads[arguments].signature.return_type == types.none
    return numba.cfunc(types.float64(types.int64), _nrt=False)(without_result if returns_nothing else with_result)


def _numba_type(description: Any) -> Any:
    if isinstance(description, str):
        return getattr(types, description)
    if isinstance(description[0], str):
        layout, dtype, dimensions = description
        return types.Array(numba.from_dtype(dtype), dimensions, layout)
    group, *members = description
    return types.BaseTuple.from_types([_numba_type(member) for member in members], group)


def _words_at(builder: Any, address: Any) -> Iterator[Any]:
    first = builder.inttoptr(address, vectors.I64.as_pointer())
    return (builder.load(builder.gep(first, [vectors.I64(at)])) for at in count())


def _rebuild(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_rebuild(context, builder, member, words) for member in kind])
    if not isinstance(kind, types.Array):
        return builder.bitcast(next(words), context.get_value_type(kind))
    array = context.make_array(kind)(context, builder)
    item = context.get_data_type(kind.dtype)
    data, _, *tables = islice(_words_at(builder, next(words)), 4)
    data = builder.inttoptr(data, item.as_pointer())
    shape, strides = (list(islice(_words_at(builder, table), kind.ndim)) for table in tables)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=context.get_abi_sizeof(item), meminfo=None
    )
    return array._getvalue()
