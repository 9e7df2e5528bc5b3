"""What trees are grown from, and what they are made of."""

from typing import Any, NamedTuple

import numpy as np

from classwise.kernels.runtime import helper
from classwise.kernels.runtime.simd import Vector, convert


class Ranks(NamedTuple):
    """Feature j has the int16 values[starts[j]:starts[j + 1]].

    If there are `rows`, the values are those of the same span of them, and the last is that of every other row.
    """

    values: np.ndarray
    starts: np.ndarray
    rows: np.ndarray
    edges: np.ndarray  # From offsets[j] on, the highest float32 that has each rank.
    offsets: np.ndarray


class Nodes(NamedTuple):
    """A row goes to node `left` of its tree if its feature is at most the threshold, and else to the node after that.

    A leaf has left = 0, and in place of a feature the number of its outcome.
    """

    features: np.ndarray
    thresholds: np.ndarray
    lefts: np.ndarray

    @staticmethod
    def empty(count: int) -> Nodes:
        return Nodes(np.empty(count, np.uint32), np.empty(count, np.float32), np.empty(count, np.uint32))


class Outcomes(NamedTuple):
    """With K classes, outcome k < K adds 1 to class k. Outcome K + i adds shares[starts[i]:starts[i + 1]].

    They go to the same span of `classes`.
    """

    starts: np.ndarray
    classes: np.ndarray
    shares: np.ndarray


class Units(NamedTuple):
    """Thresholds apply to float32((feature - centre) * gain)."""

    centre: np.ndarray
    gain: np.ndarray


@helper
def in_units(value: Vector, units: Units, j: int) -> Vector:
    return convert((value - units.centre[j]) * units.gain[j], np.float32)


@helper
def random_below(state: np.ndarray, count: int) -> Any:
    """The next number of a linear congruential generator, with Knuth's constants."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64((state[0] >> np.uint64(32)) * np.uint64(count) >> np.uint64(32))
