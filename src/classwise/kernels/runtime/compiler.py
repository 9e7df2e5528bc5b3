"""Compiles a kernel with Numba to object code that runs without Numba."""

from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types
from numba.extending import intrinsic, register_jitable

from classwise.kernels.runtime import target, vectors  # Importing `vectors` teaches Numba the primitives

# No reference counting, and division by zero follows IEEE 754 rather than raising.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_jitted: dict[Callable[..., Any], Any] = {}


def jitted(function: Callable[..., Any], helpers: list[Callable[..., Any]]) -> Any:
    while helpers:
        register_jitable(forceinline=True, **_OPTIONS)(helpers.pop())
    if function not in _jitted:
        _jitted[function] = numba.njit(nogil=True, **_OPTIONS)(function)
    return _jitted[function]


def compile_object(
    function: Callable[..., Any], signature: tuple[Any, ...], helpers: list[Callable[..., Any]]
) -> bytes:
    """Object code whose symbol `entry` takes the arguments as 64-bit words and returns a double."""
    body = jitted(function, helpers)
    argument_types = types.Tuple([_numba_type(item) for item in signature])

    @intrinsic
    def unpack(_: Any, words: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return _rebuild(context, builder, argument_types, _words_at(builder, arguments[0]))

        return argument_types(words), emit

    @numba.cfunc(types.float64(types.int64), _nrt=False)
    def entry(words: Any) -> float:
        result = body(*unpack(words))
        return 0.0 if result is None else result

    module = llvm.parse_assembly(entry.inspect_llvm())
    module.get_function(entry.native_name).name = "entry"
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != "entry":
            symbol.linkage = "internal"
    machine = target.machine()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    builder.getModulePassManager().run(module, builder)  # Drops the wrappers and error paths that nothing reaches.
    if needed := [item.name for item in module.functions if item.name.startswith(("numba_", "NRT_", "Py"))]:
        raise TypeError(f"the kernel {function.__name__} can raise or allocate: it needs {needed}")
    return machine.emit_object(module)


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
