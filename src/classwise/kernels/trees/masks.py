"""The votes of a forest of small trees, from bit masks of the leaves that each feature allows."""

from typing import NamedTuple

import numpy as np

from classwise.kernels.batch import Batch, feature
from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import (
    DOUBLE_LANES,
    Vector,
    bit_count,
    convert,
    fill,
    fma,
    get,
    load,
    put,
    store,
    trailing_zeros,
)
from classwise.kernels.steps import Steps, step_of
from classwise.kernels.trees.nodes import Outcomes, add_outcome
from classwise.kernels.trees.walk import Units, in_units

WORDS = 4  # Leaves come in runs of this many 64-bit words.


class Masks(NamedTuple):
    """For each step of each feature, a bit for each leaf that a value in that step can reach."""

    steps: Steps
    bits: np.ndarray  # (steps, words)
    owners: np.ndarray  # The class that all leaves of a word give their whole vote, or -1 for mixed leaves.
    outcomes: np.ndarray  # Of the leaf of each bit.


@helper
def _mark_gaps(gaps: Vector, start: int, spare: np.ndarray, votes: np.ndarray) -> None:
    put(spare, 0, gaps)
    for lane in range(min(DOUBLE_LANES, len(votes) - start)):
        votes[start + lane, 0] += spare[lane]


@kernel
def intersect_masks(
    batch: Batch,
    units: Units,
    masks: Masks,
    outcomes: Outcomes,
    found: np.ndarray,
    alive: np.ndarray,
    spare: np.ndarray,
    votes: np.ndarray,
) -> None:
    """A row's leaves are those that all of its features allow: one AND covers 256 leaves, and bit counts are votes."""
    words = masks.bits.shape[1]
    for b in range((len(votes) + DOUBLE_LANES - 1) // DOUBLE_LANES):
        start, gaps = b * DOUBLE_LANES, fill(get(spare, 0), 0)
        for j in range(len(found)):
            value = feature(batch, start, j, gaps)
            put(found, j, step_of(masks.steps, j, convert(in_units(value, units, j), np.float64)) * words)
            gaps = fma(value, 0, gaps)
        _mark_gaps(gaps, start, spare, votes)
        for lane in range(min(DOUBLE_LANES, len(votes) - start)):
            own = votes[start + lane]
            for run in range(words // WORDS):
                mask = load(masks.bits, found[0, lane] + run * WORDS, WORDS)
                for j in range(1, len(found)):
                    mask &= load(masks.bits, found[j, lane] + run * WORDS, WORDS)
                store(alive, run * WORDS, mask)
            count = 0
            for word in range(words):
                bits, owner = alive[word], masks.owners[word]
                if owner >= 0:
                    count += bit_count(bits)
                    if masks.owners[word + 1] != owner:
                        own[np.uint64(owner)] += count
                        count = 0
                    continue
                while bits:
                    add_outcome(outcomes, masks.outcomes[64 * word + trailing_zeros(bits)], own)
                    bits &= bits - np.uint64(1)
