"""The votes of a forest. A row goes left if its feature, rounded to float32, is at most the threshold.

Both kernels add each tree's leaf to `votes` (rows, classes), and mark a row with a gap by NaN.
"""

from typing import NamedTuple

import numpy as np

from classwise.kernels.batch import MISSING, Batch, feature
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

BLOCK_ROWS = 256
_NODE_WORDS = 3
_LEVELS_AT_ONCE = 4
WORDS = 4  # Leaves come in runs of this many 64-bit words.


class Nodes(NamedTuple):
    """A split's children are nodes `left` and `left + 1`. A leaf leads to itself."""

    table: np.ndarray  # For each node three uint32: its feature times BLOCK_ROWS, its float32 threshold, and left.
    roots: np.ndarray


class Leaves(NamedTuple):
    """Node i gives shares[starts[i]:starts[i + 1]] to the same span of `classes`."""

    starts: np.ndarray
    classes: np.ndarray
    shares: np.ndarray


class Masks(NamedTuple):
    """For each step of each feature, a bit for each leaf that a value in that step can reach."""

    steps: Steps
    bits: np.ndarray  # (steps, words)
    owners: np.ndarray  # The class that all leaves of a word give their whole vote, or -1 for mixed leaves.
    nodes: np.ndarray  # The leaf of each bit.


@helper
def _add_leaf(leaves: Leaves, node: int, votes: np.ndarray) -> None:
    for at in range(leaves.starts[node], leaves.starts[node + np.uint32(1)]):
        votes[leaves.classes[at]] += leaves.shares[at]


@helper
def _mark_gaps(gaps: Vector, start: int, spare: np.ndarray, votes: np.ndarray) -> None:
    put(spare, 0, gaps)
    for lane in range(min(DOUBLE_LANES, len(votes) - start)):
        votes[start + lane, 0] += spare[lane]


@kernel
def walk_trees(
    batch: Batch,
    nodes: Nodes,
    leaves: Leaves,
    block: np.ndarray,
    work: np.ndarray,
    spare: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Move a block of rows down one tree a level at a time, without a branch, and now and then drop those at a leaf."""
    rows, places, reached, table = work[0], work[1], work[2], nodes.table
    for b in range((len(votes) + BLOCK_ROWS - 1) // BLOCK_ROWS):
        start = b * BLOCK_ROWS
        count = min(BLOCK_ROWS, len(votes) - start)
        for part in range((count + DOUBLE_LANES - 1) // DOUBLE_LANES):
            gaps = fill(get(spare, 0), 0)
            for j in range(len(block) // BLOCK_ROWS):
                value = feature(batch, start + part * DOUBLE_LANES, j, gaps)
                store(block, j * BLOCK_ROWS + part * DOUBLE_LANES, value)
                gaps = fma(value, 0, gaps)
            _mark_gaps(gaps, start + part * DOUBLE_LANES, spare, votes)
        for root in nodes.roots:
            for i in range(count):
                rows[i], places[i], reached[i] = i, root, root
            moving = np.uint64(count)
            while moving:
                for _ in range(_LEVELS_AT_ONCE):
                    for i in range(moving):
                        at = np.uint64(places[i]) * np.uint64(_NODE_WORDS)
                        threshold = np.uint32(table[at + np.uint64(1)]).view(np.float32)
                        places[i] = table[at + np.uint64(2)] + np.uint32(block[table[at] + rows[i]] > threshold)
                kept = np.uint64(0)
                for i in range(moving):
                    row, node = rows[i], places[i]
                    rows[kept], places[kept], reached[row] = row, node, node
                    kept += np.uint64(table[np.uint64(node) * np.uint64(_NODE_WORDS) + np.uint64(2)] != node)
                moving = kept
            for i in range(count):
                _add_leaf(leaves, reached[i], votes[start + i])


@kernel
def intersect_masks(
    batch: Batch,
    masks: Masks,
    leaves: Leaves,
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
            put(found, j, step_of(masks.steps, j, convert(convert(value, np.float32), np.float64)) * words)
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
                    _add_leaf(leaves, masks.nodes[64 * word + trailing_zeros(bits)], own)
                    bits &= bits - np.uint64(1)


@kernel
def elect(votes: np.ndarray, order: np.ndarray, trees: int, codes: np.ndarray, probabilities: np.ndarray) -> None:
    """The class with most votes, the earliest in `order` on a tie; it is then raised by one ulp to stay the most
    probable.
    """
    for row in range(len(codes)):
        own, winner, most = votes[row], 0, -1.0
        for k in order:
            winner, most = k if own[k] > most else winner, max(own[k], most)
        codes[row] = winner if own[0] == own[0] else MISSING
        if len(probabilities):
            rivals = 0
            for k in range(len(own)):
                probabilities[row, k] = own[k] / trees + 0 * own[0]
                rivals += k < winner and own[k] / trees == most / trees
            if rivals and codes[row] >= 0:
                probabilities[row, winner] *= 1 + 2.0**-52
