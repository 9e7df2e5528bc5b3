"""Teaches Numba a vector type and the primitives of `simd.py`, using only LLVM's portable operations."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from classwise.kernels.runtime import simd

I32, I64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(f"{dtype}x{lanes}")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.lanes))


class Call:
    """One use of a primitive, while its code is emitted."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.kinds, self.result = signature.args, signature.return_type

    def operand(self, position: int, kind: Vector) -> Any:
        """An argument as a vector of `kind`, converting a vector and spreading a scalar."""
        value, source = self.values[position], self.kinds[position]
        if isinstance(source, Vector):
            return self.converted(value, source, kind)
        scalar = self.context.cast(self.builder, value, source, kind.dtype)
        first = self.builder.insert_element(self.context.get_value_type(kind)(ir.Undefined), scalar, I32(0))
        return self.shuffled(first, [0] * kind.lanes)

    def converted(self, value: Any, source: Vector, kind: Vector) -> Any:
        if source.dtype == kind.dtype:
            return value
        grows = getattr(source.dtype, "bitwidth", 1) < kind.dtype.bitwidth
        signed = getattr(source.dtype, "signed", False)
        if source.is_float:
            name = ("fpext" if grows else "fptrunc") if kind.is_float else "fptosi"
        elif kind.is_float:
            name = "sitofp" if signed else "uitofp"
        else:
            name = ("sext" if signed else "zext") if grows else "trunc"
        return getattr(self.builder, name)(value, self.context.get_value_type(kind))

    def shuffled(self, value: Any, lanes: Any) -> Any:
        return self.builder.shuffle_vector(value, value, ir.VectorType(I32, len(lanes))(list(lanes)))

    def integer(self, position: int) -> Any:
        return self.context.cast(self.builder, self.values[position], self.kinds[position], types.int64)

    def array(self) -> Any:
        return self.context.make_array(self.kinds[0])(self.context, self.builder, self.values[0])

    def address(self, pointee: Any, step: int = 1, count: int = 0) -> Any:
        """Of `count` elements from the offset given, in steps. NUMBA_BOUNDSCHECK covers them too."""
        offset = self.builder.mul(self.integer(1), I64(step))
        if count and self.context.enable_boundscheck:
            for end in (offset, self.builder.add(offset, I64(count - 1))):
                cgutils.do_boundscheck(self.context, self.builder, end, self.array().nitems)
        return self.builder.bitcast(self.builder.gep(self.array().data, [offset]), pointee.as_pointer())

    def opaque(self, value: Any, is_pinned: bool = False) -> Any:
        """The same value, by way of an empty instruction that the optimiser cannot see through, or if pinned, move."""
        return self.builder.asm(ir.FunctionType(value.type, [value.type]), "", "=r,0", [value], side_effect=is_pinned)

    def intrinsic(self, name: str, *values: Any) -> Any:
        kind = values[0].type
        suffix = f"v{kind.count}{kind.element.intrinsic_name}" if isinstance(kind, ir.VectorType) else str(kind)
        declared = ir.FunctionType(kind, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, declared, f"llvm.{name}.{suffix}")
        return self.builder.call(function, values)

    def compared(self, symbol: str, kind: Vector, a: Any, b: Any) -> Any:
        if kind.is_float:
            return (self.builder.fcmp_unordered if symbol == "!=" else self.builder.fcmp_ordered)(symbol, a, b)
        return (self.builder.icmp_signed if kind.dtype.signed else self.builder.icmp_unsigned)(symbol, a, b)

    def folded(self, combine: Callable[[Any, Any], Any]) -> Any:
        value = self.values[0]
        while (half := value.type.count // 2) > 0:
            value = combine(self.shuffled(value, range(half)), self.shuffled(value, range(half, 2 * half)))
        return self.builder.extract_element(value, I32(0))


def primitive(function: Any, result_type: Callable[..., Any], *patterns: tuple[Any, ...]) -> Callable[[Any], Any]:
    """Register the decorated emitter for `function`, whose result has the type result_type(*argument types)."""

    class Template(AbstractTemplate):
        prefer_literal = True

        def generic(self, arguments: Any, _: Any) -> Any:
            result = result_type(*arguments)
            return result and result(*arguments)

    def register(emit: Callable[[Call], Any]) -> Any:
        infer_global(function)(Template)
        for pattern in patterns or [(types.VarArg(types.Any),)]:
            lower_builtin(function, *pattern)(lambda *call: emit(Call(*call)))
        return emit

    return register


def first_vector(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def mask_type(*kinds: Any) -> Any:
    return (kind := first_vector(*kinds)) and Vector(types.boolean, kind.lanes)


def loaded_type(array: Any, at: Any, lanes: Any = None) -> Any:
    if lanes is None:
        return Vector(array.dtype, simd.VECTOR_BYTES * 8 // array.dtype.bitwidth)
    return Vector(array.dtype, lanes.literal_value) if isinstance(lanes, types.IntegerLiteral) else None


def scalar_type(dtype: Any) -> Any:
    return getattr(dtype, "instance_type", None) or dtype.dtype


OPERANDS = (Vector, Vector), (Vector, types.Number), (types.Number, Vector)
for _name, _integer, _float in [
    ("add", "add", "fadd"),
    ("sub", "sub", "fsub"),
    ("mul", "mul", "fmul"),
    ("truediv", "sdiv", "fdiv"),
    ("lshift", "shl", ""),
    ("rshift", "lshr", ""),
    ("and", "and_", ""),
    ("or", "or_", ""),
]:

    def _arithmetic(call: Call, names: tuple[str, str] = (_integer, _float)) -> Any:
        emit = getattr(call.builder, names[call.result.is_float])
        return emit(call.operand(0, call.result), call.operand(1, call.result))

    for _form in (f"__{_name}__", f"__i{_name}__"):
        primitive(getattr(operator, _form), first_vector, *OPERANDS)(_arithmetic)

for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():

    def _comparison(call: Call, symbol: str = _symbol) -> Any:
        kind = first_vector(*call.kinds)
        return call.compared(symbol, kind, call.operand(0, kind), call.operand(1, kind))

    primitive(getattr(operator, _name), mask_type, *OPERANDS)(_comparison)

for _function, _symbol in ((simd.minimum, "<"), (simd.maximum, ">")):

    def _extreme(call: Call, symbol: str = _symbol) -> Any:
        a, b = call.operand(0, call.result), call.operand(1, call.result)
        return call.builder.select(call.compared(symbol, call.result, a, b), a, b)

    primitive(_function, first_vector)(_extreme)


for _load, _store, _by_vector in ((simd.load, simd.store, False), (simd.get, simd.put, True)):

    @primitive(_load, loaded_type)
    def _read(call: Call, by_vector: bool = _by_vector) -> Any:
        kind = call.context.get_value_type(call.result)
        return call.builder.load(call.address(kind, kind.count if by_vector else 1, kind.count), align=1)

    @primitive(_store, lambda *_: types.none)
    def _write(call: Call, by_vector: bool = _by_vector) -> Any:
        value = call.operand(2, Vector(call.kinds[0].dtype, call.kinds[2].lanes))
        call.builder.store(
            value, call.address(value.type, value.type.count if by_vector else 1, value.type.count), align=1
        )
        return call.context.get_dummy_value()


@primitive(simd.column, lambda matrix, row, at, like: Vector(matrix.dtype, like.lanes))
def _column(call: Call) -> Any:
    builder, matrix, row = call.builder, call.array(), call.integer(1)
    kind = call.context.get_value_type(call.result)
    row_step, column_step = cgutils.unpack_tuple(builder, matrix.strides)
    left = builder.sub(builder.extract_value(matrix.shape, 0), row)
    start = builder.add(builder.mul(row, row_step), builder.mul(call.integer(2), column_step))
    first = cgutils.pointer_add(builder, matrix.data, start)
    result = cgutils.alloca_once(builder, kind)
    partial = cgutils.alloca_once(builder, kind.element, size=kind.count)

    with builder.if_else(builder.icmp_signed(">=", left, I64(kind.count)), likely=True) as (whole, tail):
        with whole, builder.if_else(builder.icmp_signed("==", row_step, matrix.itemsize)) as (adjacent, spread):
            with adjacent:
                builder.store(builder.load(builder.bitcast(first, kind.as_pointer()), align=1), result)
            with spread:
                value, address = kind(ir.Undefined), builder.ptrtoint(first, I64)
                for lane in range(kind.count):
                    address = call.opaque(address)  # Else LLVM keeps a pointer for every lane, and spills them all.
                    value = builder.insert_element(
                        value, builder.load(builder.inttoptr(address, first.type), align=1), I32(lane)
                    )
                    address = builder.add(address, row_step)
                builder.store(value, result)
        with tail:
            # Else LLVM unrolls this rare loop, and works out its addresses ahead for every block.
            with cgutils.for_range(builder, call.opaque(I64(kind.count), is_pinned=True)) as loop:
                lane = builder.select(builder.icmp_signed("<", loop.index, left), loop.index, builder.sub(left, I64(1)))
                element = builder.load(cgutils.pointer_add(builder, first, builder.mul(lane, row_step)), align=1)
                builder.store(element, builder.gep(partial, [loop.index]))
            builder.store(builder.load(builder.bitcast(partial, kind.as_pointer()), align=1), result)
    return builder.load(result)


@primitive(simd.take, lambda array, offsets: Vector(array.dtype, offsets.lanes))
def _take(call: Call) -> Any:
    builder, data = call.builder, call.array().data
    value = call.context.get_value_type(call.result)(ir.Undefined)
    for lane in map(I32, range(call.result.lanes)):
        offset = builder.zext(builder.extract_element(call.values[1], lane), I64)
        value = builder.insert_element(value, builder.load(builder.gep(data, [offset])), lane)
    return value


@primitive(simd.pick, lambda table, lanes: Vector(table.dtype, lanes.lanes))
def _pick(call: Call) -> Any:
    builder, (table, lanes) = call.builder, call.values
    lanes = builder.and_(lanes, lanes.type([table.type.count - 1] * lanes.type.count))
    value = call.context.get_value_type(call.result)(ir.Undefined)
    for lane in map(I32, range(call.result.lanes)):
        element = builder.extract_element(table, builder.extract_element(lanes, lane))
        value = builder.insert_element(value, element, lane)
    return value


@primitive(simd.fill, first_vector)
def _fill(call: Call) -> Any:
    return call.operand(1, call.result)


@primitive(simd.convert, lambda vector, dtype: Vector(scalar_type(dtype), vector.lanes))
def _convert(call: Call) -> Any:
    return call.operand(0, call.result)


def reinterpreted_type(vector: Vector, dtype: Any) -> Vector:
    return Vector(scalar_type(dtype), vector.lanes * vector.dtype.bitwidth // scalar_type(dtype).bitwidth)


@primitive(simd.reinterpret, reinterpreted_type)
def _reinterpret(call: Call) -> Any:
    return call.builder.bitcast(call.values[0], call.context.get_value_type(call.result))


@primitive(simd.fma, first_vector)
def _fma(call: Call) -> Any:
    return call.intrinsic("fmuladd", *(call.operand(position, call.result) for position in range(3)))


@primitive(simd.pair_products, lambda a, b: Vector(types.int32, a.lanes // 2))
def _pair_products(call: Call) -> Any:
    wide = Vector(types.int32, call.kinds[0].lanes)
    products = call.builder.mul(call.operand(0, wide), call.operand(1, wide))
    return call.builder.add(*(call.shuffled(products, range(first, wide.lanes, 2)) for first in (0, 1)))


@primitive(simd.where, lambda mask, a, b: first_vector(a, b))
def _where(call: Call) -> Any:
    return call.builder.select(call.values[0], call.operand(1, call.result), call.operand(2, call.result))


@primitive(abs, first_vector, (Vector,))
def _abs(call: Call) -> Any:
    return call.intrinsic("fabs", call.values[0])


@primitive(simd.sqrt, first_vector)
def _sqrt(call: Call) -> Any:
    return call.intrinsic("sqrt", call.values[0])


@primitive(simd.total, lambda vector: vector.dtype)
def _total(call: Call) -> Any:
    return call.folded(call.builder.fadd if call.kinds[0].is_float else call.builder.add)


for _function, _symbol in ((simd.lowest, "<"), (simd.highest, ">")):

    @primitive(_function, lambda vector: vector.dtype)
    def _extreme_lane(call: Call, symbol: str = _symbol) -> Any:
        return call.folded(lambda a, b: call.builder.select(call.compared(symbol, call.kinds[0], a, b), a, b))


@primitive(simd.bits, lambda mask: types.int64)
def _bits(call: Call) -> Any:
    return call.builder.zext(call.builder.bitcast(call.values[0], ir.IntType(call.kinds[0].lanes)), I64)


@primitive(simd.trailing_zeros, lambda word: types.int64)
def _trailing_zeros(call: Call) -> Any:
    return call.intrinsic("cttz", call.values[0], ir.IntType(1)(0))


@primitive(simd.leading_zeros, lambda word: types.int64)
def _leading_zeros(call: Call) -> Any:
    return call.intrinsic("ctlz", call.values[0], ir.IntType(1)(0))


@primitive(simd.high_product, lambda a, b: types.uint64)
def _high_product(call: Call) -> Any:
    wide = ir.IntType(128)
    product = call.builder.mul(*(call.builder.zext(value, wide) for value in call.values))
    return call.builder.trunc(call.builder.lshr(product, wide(64)), I64)


@primitive(simd.read_word, lambda data, at: types.uint64)
def _read_word(call: Call) -> Any:
    return call.builder.load(call.address(I64, count=8), align=1)


@primitive(simd.prefetch, lambda *_: types.none)
def _prefetch(call: Call) -> Any:
    address = call.address(ir.IntType(8))
    declared = ir.FunctionType(ir.VoidType(), [address.type, I32, I32, I32])
    function = cgutils.get_or_insert_function(call.builder.module, declared, "llvm.prefetch.p0")
    call.builder.call(function, [address, I32(0), I32(3), I32(1)])
    return call.context.get_dummy_value()
