"""Adds up the leaves that rows reach, one tree at a time over many rows.

The first splits of a tree, its crown, are applied to a vector of rows at once. Below that each row follows its own
path, without a branch. Features and thresholds are compared as their sort keys.
"""

from typing import Any, NamedTuple

import numpy as np

from classwise.kernels.batch import Batch, feature
from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import (
    FLOAT_LANES,
    bits,
    convert,
    fill,
    fma,
    get,
    load,
    reinterpret,
    store,
    where,
)
from classwise.kernels.trees.nodes import Nodes, Outcomes, Units, in_units
from classwise.kernels.trees.ranking import sort_key

CROWN = 63  # A tree of up to so many splits is all crown.
_PARTIAL_CROWN = 23
TREES_AT_ONCE = 8
_PASSES_AT_ONCE = 2  # Each of two levels.
_LEAF = np.uint32(2**32 - 1)  # As a threshold, which no key exceeds.
_SIGN = np.uint32(2**31)
_ONE, _TWO = np.uint64(1), np.uint64(2)


class Packed(NamedTuple):
    table: (
        np.ndarray
    )  # Two words a node: left << shift | feature * FLOAT_LANES, and its threshold. A leaf is its own left.
    shift: int
    outcomes: np.ndarray  # Of the leaves.
    roots: np.ndarray  # And, last, the number of nodes.
    crowns: np.ndarray  # (trees, CROWN, 4): each split's node, feature * FLOAT_LANES, threshold and left.
    crown_sizes: np.ndarray


class Workspace(NamedTuple):
    """Each row that is still undecided has a slot."""

    keys: np.ndarray  # (tiles, features, FLOAT_LANES)
    offsets: np.ndarray  # Of each slot's first feature in `keys`.
    rows: np.ndarray  # In each slot.
    found: np.ndarray  # (TREES_AT_ONCE, slots): the node that each has reached, and then its outcome.
    moving: np.ndarray  # The slots that are not yet at a leaf, their offsets and their nodes.

    @staticmethod
    def of(rows: int, features: int) -> "Workspace":
        tiles = -(-rows // FLOAT_LANES)
        slots = np.arange(tiles * FLOAT_LANES, dtype=np.uint32)
        offsets = slots // FLOAT_LANES * (features * FLOAT_LANES) + slots % FLOAT_LANES
        keys, found = np.empty(len(slots) * features, np.uint32), np.empty((TREES_AT_ONCE, len(slots)), np.uint32)
        return Workspace(keys, offsets, slots, found, np.empty((3, len(slots)), np.uint32))


@kernel
def pack(nodes: Nodes, first: int, stop: int, queue: np.ndarray, packed: Packed) -> None:
    """Fill in the table and the crowns of a span of trees."""
    for tree in range(first, stop):
        root, end = np.int64(packed.roots[tree]), np.int64(packed.roots[tree + 1])
        features, thresholds, lefts = nodes.features[root:end], nodes.thresholds[root:end], nodes.lefts[root:end]
        table = packed.table[2 * root : 2 * end]
        for node in range(len(lefts)):
            link = np.int64(lefts[node]) << packed.shift | np.int64(features[node]) * FLOAT_LANES
            table[2 * node] = link if lefts[node] else node << packed.shift
            table[2 * node + 1] = sort_key(thresholds[node]) if lefts[node] else _LEAF
        room = CROWN if len(lefts) <= 2 * CROWN + 1 else _PARTIAL_CROWN
        queue[0], size, at = 0, 0, 0
        while at <= 2 * size and size < room:
            node = queue[at]
            if lefts[node]:
                split = packed.crowns[tree, size]
                split[0], split[1], split[3] = node, features[node] * FLOAT_LANES, lefts[node]
                split[2] = table[2 * node + 1]
                queue[2 * size + 1], queue[2 * size + 2] = lefts[node], lefts[node] + 1
                size += 1
            at += 1
        packed.crown_sizes[tree] = size


@helper
def _load_keys(batch: Batch, units: Units, work: Workspace, votes: np.ndarray) -> None:
    """Also sets the votes of a row with a gap to NaN."""
    like, width = get(work.keys, 0), len(units.centre)
    for tile in range(len(work.rows) // FLOAT_LANES):
        start, gaps = tile * FLOAT_LANES, fill(convert(like, np.float64), 0)
        for j in range(width):
            value = feature(batch, start, j, like)
            word = reinterpret(in_units(value, units, j) + 0, np.uint32)
            store(work.keys, (tile * width + j) * FLOAT_LANES, where(word >= _SIGN, _LEAF - word, word | _SIGN))
            gaps = fma(value, 0, gaps)
        gapped = bits(gaps != 0)
        if gapped:
            for lane in range(min(FLOAT_LANES, len(votes) - start)):
                if gapped >> lane & 1:
                    for k in range(votes.shape[1]):
                        votes[start + lane, k] = np.nan


@helper
def _cross_crown(crown: np.ndarray, count: int, work: Workspace, found: np.ndarray) -> None:
    for tile in range((count + FLOAT_LANES - 1) // FLOAT_LANES):
        first, at = work.offsets[tile * FLOAT_LANES], fill(get(found, 0), 0)
        for split in range(len(crown)):
            stays_left = load(work.keys, first + crown[split, 1]) <= crown[split, 2]
            at = where(at == crown[split, 0], fill(at, crown[split, 3] + 1) - where(stays_left, fill(at, 1), 0), at)
        store(found, tile * FLOAT_LANES, at)


@helper
def _step(table: np.ndarray, shift: Any, keys: np.ndarray, offset: int, node: Any) -> Any:
    link = np.uint64(table[_TWO * node])
    key = keys[offset + (link & ((_ONE << shift) - _ONE))]
    return (link >> shift) + np.uint64(table[_TWO * node + _ONE] < key)


@helper
def _descend(table: np.ndarray, shift: Any, count: int, work: Workspace, found: np.ndarray) -> None:
    """Move all slots down a level at a time, so that their loads overlap, and now and then drop those at a leaf."""
    slots, offsets, nodes = work.moving[0], work.moving[1], work.moving[2]
    for slot in range(count):
        slots[slot], offsets[slot], nodes[slot] = slot, work.offsets[slot], found[slot]
    while count:
        for _ in range(_PASSES_AT_ONCE):
            for at in range(count):
                node = _step(table, shift, work.keys, offsets[at], np.uint64(nodes[at]))
                nodes[at] = _step(table, shift, work.keys, offsets[at], node)
        kept = np.uint64(0)
        for at in range(count):
            slot, offset, node = slots[at], offsets[at], nodes[at]
            slots[kept], offsets[kept], nodes[kept], found[slot] = slot, offset, node, node
            kept += np.uint64(table[_TWO * node + _ONE] != _LEAF)
        count = int(np.int64(kept))


@helper
def _add_outcome(outcomes: Outcomes, outcome: int, votes: np.ndarray) -> None:
    if outcome < len(votes):
        votes[outcome] += 1
    else:
        mixed = np.uint64(outcome) - np.uint64(len(votes))
        for at in range(outcomes.starts[mixed], outcomes.starts[mixed + _ONE]):
            votes[outcomes.classes[at]] += outcomes.shares[at]


@helper
def _is_decided(votes: np.ndarray, trees_left: int) -> bool:
    first = second = 0.0
    for vote in votes:
        first, second = max(first, vote), max(second, min(first, vote))
    return first - second > trees_left + 1e-6


@helper
def _drop_decided(count: int, trees_left: int, width: int, work: Workspace, votes: np.ndarray) -> int:
    """Free the slots of rows whose leader can no longer be caught, by moving the last undecided rows into them."""
    slot = 0
    while slot < count:
        if _is_decided(votes[work.rows[slot]], trees_left):
            count -= 1
            while count > slot and _is_decided(votes[work.rows[count]], trees_left):
                count -= 1
            work.rows[slot] = work.rows[count]
            to, source = work.keys[work.offsets[slot] :], work.keys[work.offsets[count] :]
            for j in range(width):
                to[j * FLOAT_LANES] = source[j * FLOAT_LANES]
        slot += 1
    return count


@kernel
def walk_trees(
    batch: Batch, units: Units, packed: Packed, outcomes: Outcomes, only_labels: int, work: Workspace, votes: np.ndarray
) -> None:
    """Add each tree's outcome to `votes`, (rows, classes). With `only_labels`, only until a row's vote is decided."""
    _load_keys(batch, units, work, votes)
    count, trees, done = len(votes), len(packed.crown_sizes), 0
    while done < trees and count:
        together = min(TREES_AT_ONCE, trees - done)
        if only_labels and done <= trees // 2:
            together = min(together, trees // 2 + 1 - done)
        for tree in range(done, done + together):
            root, found = np.int64(packed.roots[tree]), work.found[tree - done]
            _cross_crown(packed.crowns[tree, : packed.crown_sizes[tree]], count, work, found)
            if packed.roots[tree + 1] - root > 2 * CROWN + 1:
                _descend(packed.table[2 * root :], np.uint64(packed.shift), count, work, found)
            own = packed.outcomes[root:]
            for slot in range(count):
                found[slot] = own[found[slot]]
        for tile in range((count + FLOAT_LANES - 1) // FLOAT_LANES):
            rows = work.rows[tile * FLOAT_LANES : min(count, (tile + 1) * FLOAT_LANES)]
            for tree in range(together):
                found = work.found[tree, tile * FLOAT_LANES :]
                for lane in range(len(rows)):
                    _add_outcome(outcomes, found[lane], votes[rows[lane]])
        done += together
        if only_labels and trees // 2 < done < trees:
            count = _drop_decided(count, trees - done, len(units.centre), work, votes)
