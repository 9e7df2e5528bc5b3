"""Models that depend on a feature only through which of its thresholds it passes."""

from typing import NamedTuple

import numpy as np

from classwise.kernels.batch import Batch, feature
from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import (
    DOUBLE_LANES,
    Vector,
    column,
    convert,
    fill,
    fma,
    get,
    load,
    put,
    store,
    take,
    where,
)

CLASS_LANES = 4


class Steps(NamedTuple):
    """Feature j has the rising thresholds[starts[j]:starts[j + 1]], the last of them a stop above every value.

    A value's step is the position of the first of them that it does not exceed.
    """

    thresholds: np.ndarray
    starts: np.ndarray

    @staticmethod
    def of(features: np.ndarray, thresholds: np.ndarray, width: int) -> tuple[Steps, np.ndarray]:
        """From any list of splits; and the step that ends at each of them."""
        features = np.append(features, np.arange(width)).astype(np.uint32)
        thresholds = np.append(thresholds, np.full(width, np.finfo(thresholds.dtype).max))
        order = np.argsort(thresholds)
        order = order[np.argsort(features[order].astype(np.min_scalar_type(width)), kind="stable")]
        features, thresholds = features[order], thresholds[order]
        fresh = np.append(True, (features[1:] != features[:-1]) | (thresholds[1:] != thresholds[:-1]))
        steps = np.empty(len(order), np.int64)
        steps[order] = fresh.cumsum() - 1
        starts = np.searchsorted(features[fresh], np.arange(width + 1))
        return Steps(thresholds[fresh], starts), steps[: len(order) - width]


@helper
def step_of(steps: Steps, j: int, value: Vector) -> Vector:
    """A binary search in every lane at once."""
    low, count = fill(convert(value, np.int32), steps.starts[j]), steps.starts[j + 1] - steps.starts[j]
    while count > 1:
        half = count >> 1
        low += where(take(steps.thresholds, low + (half - 1)) < value, fill(low, half), 0)
        count -= half
    return low


@kernel
def sum_tables(
    batch: Batch, steps: Steps, table: np.ndarray, found: np.ndarray, sums: np.ndarray, out: np.ndarray
) -> None:
    """Set the blocks of `out` to the sum over features of table[step], skipping features that have only one step."""
    for b in range(len(out)):
        gaps, used = fill(get(out, 0), 0), 0
        for j in range(len(steps.starts) - 1):
            value = feature(batch, b * DOUBLE_LANES, j, gaps)
            gaps = fma(value, 0, gaps)
            if steps.starts[j + 1] - steps.starts[j] > 1:
                put(found, used, convert(step_of(steps, j, value), np.int64) * table.shape[1])
                used += 1
        for lane in range(DOUBLE_LANES):
            for part in range(table.shape[1] // CLASS_LANES):
                total = fill(load(table, 0, CLASS_LANES), 0)
                for j in range(used):
                    total += load(table, found[j, lane] + part * CLASS_LANES, CLASS_LANES)
                store(sums, lane * table.shape[1] + part * CLASS_LANES, total)
        block = out[b]
        for k in range(len(block)):
            put(block, k, column(sums, 0, k, gaps) + gaps)
