"""The vector primitives that kernels may call. `vectors.py` gives each its portable LLVM form.

A vector fills four registers unless a lane count is given, which keeps the arithmetic units busy on every target.
Vectors also take the arithmetic, bitwise and comparison operators and `abs`; a scalar operand fills every lane.
Offsets count elements from the start of a contiguous array, whatever its shape.
"""

import math
from typing import Any

import numpy as np

from classwise.kernels.runtime.target import REGISTER_BYTES

Vector = Any

VECTOR_BYTES = 4 * REGISTER_BYTES
REGISTER_FLOATS = REGISTER_BYTES // 4
FLOAT_LANES = VECTOR_BYTES // 4
DOUBLE_LANES = VECTOR_BYTES // 8


def aligned(shape: tuple[int, ...], dtype: Any, zeroed: bool = True) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    raw = (np.zeros if zeroed else np.empty)(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, raw.data, -raw.ctypes.data % 64)


def blocks(count: int, dtype: Any = np.float64) -> np.ndarray:
    """Scratch space for `count` vectors."""
    return aligned((count, VECTOR_BYTES // np.dtype(dtype).itemsize), dtype)


def load(array: np.ndarray, at: Any, lanes: int | None = None) -> Vector:
    """The elements from offset `at` on. `lanes` must be a constant."""


def store(array: np.ndarray, at: Any, vector: Vector) -> None:
    """Write a vector from offset `at` on, converted to the array's dtype."""


def get(block: np.ndarray, index: Any) -> Vector:
    """Vector `index` of an array of whole vectors."""


def put(block: np.ndarray, index: Any, vector: Vector) -> None:
    """Set vector `index` of an array of whole vectors."""


def column(matrix: np.ndarray, row: int, at: Any, like: Vector) -> Vector:
    """matrix[row:, at] of any layout, in as many lanes as `like` has. The last row repeats past the end."""


def take(array: np.ndarray, offsets: Vector) -> Vector:
    """The element at each lane's offset."""


def pick(table: Vector, lanes: Vector) -> Vector:
    """table[lanes % len(table)]. It is one instruction a register, if `table` fills just one."""


def fill(like: Vector, value: Any) -> Vector:
    """A vector of the type of `like` with `value` in every lane."""


def convert(vector: Vector, dtype: Any) -> Vector:
    """Each lane as another dtype, as by `astype`."""


def reinterpret(vector: Vector, dtype: Any) -> Vector:
    """The same bytes as another dtype, as by `view`."""


def fma(a: Vector, b: Vector, c: Vector) -> Vector:
    """a * b + c, fused where the processor can."""


def pair_products(a: Vector, b: Vector) -> Vector:
    """For int16 vectors, the int32 vector a[0::2] * b[0::2] + a[1::2] * b[1::2]."""


def where(mask: Vector, a: Vector, b: Vector) -> Vector:
    """a in the lanes where the comparison held, else b."""


def minimum(a: Vector, b: Vector) -> Vector:
    """a where a < b, else b: so b where either is NaN."""


def maximum(a: Vector, b: Vector) -> Vector:
    """a where a > b, else b: so b where either is NaN."""


def sqrt(vector: Vector) -> Vector:
    """The square root of each lane."""


def total(vector: Vector) -> Any:
    """The sum of the lanes, added in a fixed order."""


def lowest(vector: Vector) -> Any:
    """The least of the lanes."""


def highest(vector: Vector) -> Any:
    """The greatest of the lanes."""


def bits(mask: Vector) -> Any:
    """A comparison of up to 64 lanes as an int64, with lane 0 in the lowest bit."""


def trailing_zeros(word: Any) -> Any:
    """The position of the lowest set bit of a 64-bit integer."""


def leading_zeros(word: Any) -> Any:
    """The number of clear bits above the highest set bit of a 64-bit integer."""


def high_product(a: Any, b: Any) -> Any:
    """The upper 64 bits of the product of two uint64."""


def read_word(data: np.ndarray, at: Any) -> Any:
    """Eight bytes of a uint8 array as one little-endian uint64."""


def prefetch(array: np.ndarray, at: Any) -> None:
    """Start fetching the cache line that holds offset `at`."""
