"""Correctly rounded reading of decimal numbers: Clinger's exact case, then Eisel and Lemire's (2021) algorithm."""

from functools import cache

import numpy as np

from classwise.kernels.runtime import helper
from classwise.kernels.runtime.simd import high_product, leading_zeros, read_word, trailing_zeros

U = np.uint64
PADDING = 8  # Bytes that must follow the text, since digits are read eight at a time.
_LEAST_POWER, _GREATEST_POWER = -300, 280  # Within these, no 19-digit number is subnormal or infinite.
_TENS = np.array([10.0**power for power in range(23)])
_WHOLE_TENS = np.array([10**power for power in range(9)], np.uint64)
_MINUS, _PLUS, _POINT, _ZERO, _LOWER_E = b"-+.0e"


@cache
def powers_of_five() -> np.ndarray:
    """The leading 128 bits of each power, as high and low words; rounded up where Lemire's proof needs it."""
    rows = []
    for power in range(_LEAST_POWER, _GREATEST_POWER + 1):
        five = 5 ** abs(power)
        value = five << 128 if power >= 0 else (1 << five.bit_length() + 127) // five + (power >= -27)
        rows.append(divmod(value >> value.bit_length() - 128, 2**64))
    return np.array(rows, np.uint64)


@helper
def read_digits(text: np.ndarray, at: int, value: np.uint64) -> tuple[int, np.uint64]:
    """Append the digits from `at` on to `value`, which wraps past 19 digits. Returns where they end."""
    while True:
        word = read_word(text, at) ^ U(0x3030303030303030)
        count = trailing_zeros(((word + U(0x7676767676767676)) | word) & U(0x8080808080808080)) >> 3
        if count == 0:
            return at, value
        word <<= U(64 - 8 * count)
        word = (word * U(10) + (word >> U(8))) & U(0x00FF00FF00FF00FF)
        word = (word * U(100) + (word >> U(16))) & U(0x0000FFFF0000FFFF)
        value = value * _WHOLE_TENS[U(count)] + ((word * U(10000) + (word >> U(32))) & U(0xFFFFFFFF))
        at += count
        if count < 8:
            return at, value


@helper
def read_number(text: np.ndarray, at: int, powers: np.ndarray) -> tuple[int, float]:
    """Where the number at `at` ends, and its value: NaN if it is not one, or is a rare case left to Python."""
    negative = text[U(at)] == _MINUS
    start = at + (negative or text[U(at)] == _PLUS)
    at, digits = read_digits(text, start, U(0))
    count, power = at - start, 0
    if text[U(at)] == _POINT:
        end, digits = read_digits(text, at + 1, digits)
        at, count, power = end, count + end - at - 1, at + 1 - end
    if count > 19:
        while text[U(start)] == _ZERO or text[U(start)] == _POINT:
            count -= text[U(start)] == _ZERO and count > 1
            start += 1
    if text[U(at)] | 32 == _LOWER_E:
        below = text[U(at + 1)] == _MINUS
        start = at + 1 + (below or text[U(at + 1)] == _PLUS)
        at, exponent = read_digits(text, start, U(0))
        count = count if 0 < at - start < 5 else 0
        power += -np.int64(exponent) if below else np.int64(exponent)
    if not (0 < count <= 19 and _LEAST_POWER <= power <= _GREATEST_POWER):
        return at, np.nan
    if digits <= U(2**53) and -22 <= power <= 22:
        value = np.int64(digits) / _TENS[U(-power)] if power < 0 else np.int64(digits) * _TENS[U(power)]
    else:
        value = _rounded(digits, power, powers) if digits else 0.0
    return at, -value if negative else value


@helper
def _rounded(digits: np.uint64, power: int, powers: np.ndarray) -> float:
    shift = leading_zeros(digits)
    digits <<= U(shift)
    five = powers[U(power - _LEAST_POWER)]
    carry = high_product(digits, five[1])
    low = digits * five[0] + carry
    high = high_product(digits, five[0]) + U(low < carry)
    top = high >> U(63)
    mantissa = high >> (top + U(9))
    rest = high & U(0x1FF)
    if (low <= U(1) and rest == U(0) and mantissa & U(1)) or (low == U(2**64 - 1) and rest == U(0x1FF)):
        return np.nan  # Too near halfway between two doubles to tell.
    exponent = ((217706 * power) >> 16) + 1085 + np.int64(top) - shift
    # A mantissa that rounds up to 2^53 carries into the exponent, as it should.
    return U((U(exponent) << U(52)) + ((mantissa + U(1)) >> U(1))).view(np.float64)
