"""Runs a formula, as steps on a stack, over a few hundred pixels at a time. It works in float64."""

from typing import NamedTuple

import numpy as np

from classwise.kernels.runtime import helper, kernel

BAND, NUMBER, ADD, SUBTRACT, MULTIPLY, DIVIDE, LEAST, MOST, NEGATE, ABSOLUTE, ROOT, POWER = range(12)
CHUNK = 256


class Program(NamedTuple):
    steps: np.ndarray
    operands: np.ndarray  # A band's position, a number, or a whole exponent.


@kernel
def evaluate(program: Program, values: np.ndarray, coding: np.ndarray, stack: np.ndarray, out: np.ndarray) -> None:
    """`values` are (bands, pixels). Division by zero and the root of a negative number give 0."""
    for chunk in range((len(out) + CHUNK - 1) // CHUNK):
        target, top = out[chunk * CHUNK : (chunk + 1) * CHUNK], 0
        count = len(target)
        for at in range(len(program.steps)):
            step, operand = program.steps[at], program.operands[at]
            top += 1 if step <= NUMBER else -1 if step <= MOST else 0
            a, b = stack[top], stack[top + 1]
            if step == BAND:
                own, terms = values[int(operand), chunk * CHUNK :], coding[int(operand)]
                scale, offset, nodata = terms[0], terms[1], terms[2]
                for i in range(count):
                    value = np.float64(own[i])
                    a[i] = value * scale + offset if value != nodata else np.nan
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


@helper
def _combine(step: int, a: np.ndarray, b: np.ndarray, count: int) -> None:
    if step == MULTIPLY:
        for i in range(count):
            a[i] *= b[i]
    elif step == DIVIDE:
        for i in range(count):
            a[i] /= b[i] if b[i] != 0 else np.inf
    elif step <= SUBTRACT:
        sign = 1.0 if step == ADD else -1.0
        for i in range(count):
            a[i] += sign * b[i]
    else:
        for i in range(count):
            a[i] = (a[i] if (a[i] < b[i]) == (step == LEAST) else b[i]) + (a[i] + b[i]) * 0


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
