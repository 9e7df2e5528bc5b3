"""Runs a formula, as steps on a stack, over a few hundred pixels at a time. It works in float64."""

from typing import NamedTuple

import numpy as np

from classwise.kernels.runtime import helper, kernel

BAND, NUMBER, ADD, SUBTRACT, MULTIPLY, DIVIDE, LEAST, MOST, NEGATE, ABSOLUTE, ROOT, POWER = range(12)
CHUNK = 256
_NORMALISED_DIFFERENCE = [BAND, BAND, SUBTRACT, BAND, BAND, ADD, DIVIDE]


class Program(NamedTuple):
    steps: np.ndarray
    operands: np.ndarray  # A band's position, a number, or a whole exponent.

    def run(self, values: np.ndarray, coding: np.ndarray, out: np.ndarray) -> None:
        """`values` are (bands, pixels). Division by zero and the root of a negative number give 0."""
        operands = self.operands.tolist()
        if self.steps.tolist() == _NORMALISED_DIFFERENCE and operands[:2] == operands[3:5]:
            _normalised_difference(values, coding, int(operands[0]), int(operands[1]), out)
        else:
            _evaluate(self, values, coding, np.empty((len(self.steps) + 2, CHUNK)), out)


@kernel
def _evaluate(program: Program, values: np.ndarray, coding: np.ndarray, stack: np.ndarray, out: np.ndarray) -> None:
    for chunk in range((len(out) + CHUNK - 1) // CHUNK):
        target, top = out[chunk * CHUNK : (chunk + 1) * CHUNK], 0
        count = len(target)
        for at in range(len(program.steps)):
            step, operand = program.steps[at], program.operands[at]
            if step <= NUMBER:
                top += 1
            elif step <= MOST:
                top -= 1
            a, b = stack[top], stack[top + 1]
            if step == BAND:
                own, terms = values[int(operand), chunk * CHUNK :], _terms(coding, int(operand))
                for i in range(count):
                    a[i] = _decoded(own[i], terms)
            elif step == NUMBER:
                for i in range(count):
                    a[i] = operand
            elif step <= MOST:
                _combine(step, a, b, count)
            else:
                _transform(step, int(operand), a, b, count)
        result = stack[1]
        for i in range(count):
            target[i] = np.float32(result[i])


@kernel
def _normalised_difference(values: np.ndarray, coding: np.ndarray, first: int, second: int, out: np.ndarray) -> None:
    """The form of most indices, in one pass."""
    one, other, one_terms, other_terms = values[first], values[second], _terms(coding, first), _terms(coding, second)
    for i in range(len(out)):
        a, b = _decoded(one[i], one_terms), _decoded(other[i], other_terms)
        out[i] = np.float32(_ratio(a - b, a + b))


@helper
def _terms(coding: np.ndarray, band: int) -> tuple[float, float, float]:
    return coding[band, 0], coding[band, 1], coding[band, 2]


@helper
def _decoded(stored: float, terms: tuple[float, float, float]) -> float:
    scale, offset, nodata = terms
    value = np.float64(stored)
    return value * scale + offset if value != nodata else np.nan


@helper
def _ratio(a: float, b: float) -> float:
    return a / (b if b != 0 else np.inf)


@helper
def _combine(step: int, a: np.ndarray, b: np.ndarray, count: int) -> None:
    if step == MULTIPLY:
        for i in range(count):
            a[i] *= b[i]
    elif step == DIVIDE:
        for i in range(count):
            a[i] = _ratio(a[i], b[i])
    elif step <= SUBTRACT:
        sign = 1.0 if step == ADD else -1.0
        for i in range(count):
            a[i] += sign * b[i]
    else:
        for i in range(count):
            a[i] = (a[i] if (a[i] < b[i]) == (step == LEAST) else b[i]) + (a[i] + b[i]) * 0  # Carries over a NaN.


@helper
def _transform(step: int, exponent: int, a: np.ndarray, spare: np.ndarray, count: int) -> None:
    if step == NEGATE:
        for i in range(count):
            a[i] = -a[i]
    elif step == ABSOLUTE:
        for i in range(count):
            a[i] = abs(a[i])
    elif step == ROOT:
        for i in range(count):
            a[i] = np.sqrt(0.0 if a[i] < 0 else a[i])
    else:
        for i in range(count):
            spare[i], a[i] = a[i], a[i] * 0 + 1
        for _ in range(exponent):
            for i in range(count):
                a[i] *= spare[i]
