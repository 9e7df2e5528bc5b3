"""Compiles a kernel with Numba: to object code that runs without Numba, or to an ordinary Numba function.

Left to itself, Numba optimises and emits each helper, and then again within each of its callers. Here it only lowers
them to LLVM's form, and the whole kernel is optimised once.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import count, islice
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.core.codegen import CPUCodeLibrary
from numba.core.compiler import Flags, compile_extra
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from classwise.kernels.runtime import target, vectors  # Importing `vectors` teaches Numba the primitives

# The releases on which the object code has been tested. pyproject.toml asks for the same.
_TESTED = {numba: "0.68.", llvmlite: "0.50."}
# No reference counting, and division by zero follows IEEE 754 rather than raising.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_NUMBA_SYMBOLS = ("numba_", "NRT_", "Py", "__svml")  # A run that does not import Numba lacks these.

type Function = Callable[..., Any]


def require_tested_versions() -> None:
    for library, release in _TESTED.items():
        if not library.__version__.startswith(release):
            raise RuntimeError(f"{library.__name__} {library.__version__} is untested, so upgrade classwise")


def compile_function(function: Function, signature: tuple[Any, ...], helpers: list[Function]) -> Function:
    """A function that takes arguments of just these types, by Numba's own way of calling."""
    with _compiling(helpers):
        return numba.njit(nogil=True, **_OPTIONS)(function).compile(tuple(map(_numba_type, signature)))


def compile_object(function: Function, signature: tuple[Any, ...], helpers: list[Function]) -> bytes:
    """Object code whose symbol `entry` takes the arguments as 64-bit words and returns a double."""
    with _compiling(helpers):
        module = _with_entry(_lowered(function, *map(_numba_type, signature)))
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != "entry":
            symbol.linkage = "internal"
    machine = target.machine()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    builder.getModulePassManager().run(module, builder)
    if needed := [item.name for item in module.functions if item.name.startswith(_NUMBA_SYMBOLS)]:
        raise RuntimeError(f"{function.__name__} needs {', '.join(needed)} from Numba")
    return machine.emit_object(module)


@contextmanager
def _compiling(helpers: list[Function]) -> Iterator[None]:
    """Vectors exist only as machine code, so NUMBA_DISABLE_JIT is set aside for our kernels, and for them alone."""
    with global_compiler_lock:
        disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
        try:
            while helpers:
                helper = helpers.pop()
                vectors.primitive(helper, partial(_result_type, helper))(partial(_emit_call, helper))
            yield
        finally:
            numba.config.DISABLE_JIT = disabled


class _Unoptimised(CPUCodeLibrary):
    """Only links its modules, where Numba's own library also optimises them and makes machine code."""

    def add_llvm_module(self, module: Any) -> None:
        self._final_module.link_in(module)

    def finalize(self) -> None:
        for library in dict.fromkeys(self._linking_libraries):
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        self._finalized = True


@cache
def _lowered(function: Function, *arguments: Any) -> Any:
    flags = Flags()
    flags.nrt, flags.error_model, flags.forceinline = _OPTIONS["_nrt"], _OPTIONS["error_model"], True
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True  # Only `entry` will call it.
    flags.no_rewrites = True  # They fuse expressions on whole arrays, of which kernels have none.
    context = cpu_target.target_context
    library = _Unoptimised(context.codegen(), function.__name__)
    return compile_extra(cpu_target.typing_context, context, function, arguments, None, flags, {}, library=library)


def _result_type(helper: Function, *arguments: Any) -> Any:
    return _lowered(helper, *map(types.unliteral, arguments)).signature.return_type


def _emit_call(helper: Function, call: vectors.Call) -> Any:
    lowered = _lowered(helper, *map(types.unliteral, call.kinds))
    call.context.add_linking_libs([lowered.library])
    return call.context.call_internal(call.builder, lowered.fndesc, lowered.signature, call.values)


def _with_entry(lowered: Any) -> llvm.ModuleRef:
    context, signature = lowered.target_context, lowered.signature
    library = _Unoptimised(context.codegen(), "entry")
    module = library.create_ir_module("entry")
    entry = ir.Function(module, ir.FunctionType(ir.DoubleType(), [vectors.I64]), "entry")
    builder = ir.IRBuilder(entry.append_basic_block())
    words = _words_at(builder, entry.args[0])
    arguments = [_rebuild(context, builder, kind, words) for kind in signature.args]
    _, result = context.call_internal_no_propagate(builder, lowered.fndesc, signature, arguments)
    if signature.return_type == types.none:
        builder.ret(ir.DoubleType()(0))
    else:
        builder.ret(context.cast(builder, result, signature.return_type, types.float64))
    library.add_ir_module(module)
    library.add_linking_library(lowered.library)
    library.finalize()
    return library._final_module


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
