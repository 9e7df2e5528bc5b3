"""Sends tiles of rows down one tree at a time, as sets of rows with one bit for each.

A split compares a whole tile at once, and only the nodes that some row reaches are visited. So the more alike the rows
of a tile are, the less each of them costs.
"""

from typing import Any, NamedTuple

import numpy as np

from classwise.kernels.batch import Batch, feature
from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import (
    aligned,
    bits,
    convert,
    fill,
    fma,
    load,
    maximum,
    minimum,
    store,
    trailing_zeros,
)
from classwise.kernels.trees.nodes import Nodes, Outcomes, Units, in_units

TILE = 64
_TILES_AT_ONCE = 16
_TREES_AT_ONCE = 4
_ONE, _HALF_WORD = np.uint64(1), np.uint64(32)


class Tiles(NamedTuple):
    values: np.ndarray  # (tiles, features, TILE)
    live: np.ndarray  # Of each tile, the set of rows that still need votes.

    @staticmethod
    def of(rows: Batch, units: Units) -> Tiles:
        """Rows with a gap are not live."""
        count = -(-rows.shape[0] // TILE)
        tiles = Tiles(aligned((count, rows.shape[1], TILE), np.float32, zeroed=False), np.empty(count, np.uint64))
        _fill_tiles(rows, units, tiles)
        return tiles


class Visits(NamedTuple):
    """Each is a place, tile << 32 | node, and the set of the tile's rows that reach it."""

    places: np.ndarray
    sets: np.ndarray


class Workspace(NamedTuple):
    level: Visits  # To the nodes of one level.
    lefts: np.ndarray  # Of those nodes.
    children: Visits  # Two for each, though no row may come.
    leaves: Visits

    @staticmethod
    def of_one_thread() -> Workspace:
        room = (_TILES_AT_ONCE + 1) * TILE
        level, children, leaves = (Visits(*np.zeros((2, size), np.uint64)) for size in (room, 2 * room, room))
        return Workspace(level, np.zeros(room, np.uint32), children, leaves)


@kernel
def _fill_tiles(batch: Batch, units: Units, tiles: Tiles) -> None:
    for tile in range(len(tiles.live)):
        like = load(tiles.values, 0, TILE)
        gaps = fill(convert(like, np.float64), 0)
        for j in range(len(units.centre)):
            value = feature(batch, tile * TILE, j, like)
            store(tiles.values[tile], j * TILE, in_units(value, units, j))
            gaps = fma(value, 0, gaps)
        spare = np.uint64(max((tile + 1) * TILE - batch.stored.array.shape[0], 0))
        tiles.live[tile] = np.uint64(bits(gaps == 0)) << spare >> spare


@helper
def _append(source: Visits, first: int, chosen: Any, count: int, target: Visits, size: int) -> int:
    """Add those of the `count` visits from `first` on that are among the bits `chosen`. Returns the new size."""
    chosen &= -1 if count >= TILE else (1 << count) - 1
    while chosen:
        at, end = np.uint64(first + trailing_zeros(chosen)), np.uint64(size)
        target.places[end], target.sets[end] = source.places[at], source.sets[at]
        chosen, size = chosen & (chosen - 1), size + 1
    return size


@helper
def _split(tiles: Tiles, nodes: Nodes, count: int, work: Workspace) -> None:
    """From a level to its children. No address depends on a comparison, so no visit waits for the one before it."""
    tile_size = np.uint64(tiles.values[0].size)
    for at in range(count):
        place, rows = work.level.places[at], work.level.sets[at]
        node, tile = np.uint32(place), place >> _HALF_WORD
        left = nodes.lefts[node]
        of_splits = np.uint64(-np.int64(left != 0))
        column = tile * tile_size + (nodes.features[node] & of_splits) * np.uint64(TILE)
        above = np.uint64(bits(load(tiles.values, column, TILE) > nodes.thresholds[node]))
        rows &= of_splits
        work.lefts[at] = left
        work.children.places[2 * at], work.children.sets[2 * at] = place - node + left, rows & ~above
        work.children.places[2 * at + 1], work.children.sets[2 * at + 1] = place - node + left + _ONE, rows & above


@helper
def _descend(tiles: Tiles, first: int, nodes: Nodes, work: Workspace) -> int:
    """List in `work.leaves` those that the tiles from `first` on reach, and return how many they are."""
    count = found = 0
    for tile in range(first, min(first + _TILES_AT_ONCE, len(tiles.live))):
        work.level.places[count], work.level.sets[count] = tile << 32, tiles.live[tile]
        count += tiles.live[tile] != 0
    while count:
        _split(tiles, nodes, count, work)
        for word in range((count + TILE - 1) // TILE):
            at = word * TILE
            found = _append(work.level, at, bits(load(work.lefts, at, TILE) == 0), count - at, work.leaves, found)
        children, count = 2 * count, 0
        for word in range((children + TILE - 1) // TILE):
            at = word * TILE
            is_reached = bits(load(work.children.sets, at, TILE) != 0)
            count = _append(work.children, at, is_reached, children - at, work.level, count)
    return found


@kernel
def find_leaves(tiles: Tiles, nodes: Nodes, work: Workspace, reached: np.ndarray) -> None:
    """The leaf of the first tree that each live row reaches."""
    for group in range((len(tiles.live) + _TILES_AT_ONCE - 1) // _TILES_AT_ONCE):
        for at in range(_descend(tiles, group * _TILES_AT_ONCE, nodes, work)):
            place, rows = work.leaves.places[at], work.leaves.sets[at]
            while rows:
                reached[np.int64(place >> _HALF_WORD) * TILE + trailing_zeros(rows)] = np.uint32(place)
                rows &= rows - _ONE


@helper
def _add_outcome(outcomes: Outcomes, outcome: Any, rows: np.uint64, votes: np.ndarray) -> None:
    """`votes` are a tile's, as (classes, TILE)."""
    if outcome < len(votes):
        while rows:
            votes[outcome, np.uint64(trailing_zeros(rows))] += 1
            rows &= rows - _ONE
        return
    mixed = np.uint64(outcome) - np.uint64(len(votes))
    while rows:
        for at in range(outcomes.starts[mixed], outcomes.starts[mixed + _ONE]):
            votes[outcomes.classes[at], np.uint64(trailing_zeros(rows))] += outcomes.shares[at]
        rows &= rows - _ONE


@helper
def _undecided(votes: np.ndarray, trees_left: int) -> np.uint64:
    """The rows of a tile whose leader can still be caught."""
    first = second = fill(load(votes, 0, TILE), 0)
    for k in range(len(votes)):
        own = load(votes, k * TILE, TILE)
        first, second = maximum(first, own), maximum(second, minimum(first, own))
    return np.uint64(bits(first - second <= trees_left + 1e-6))


@kernel
def walk_trees(
    tiles: Tiles,
    nodes: Nodes,
    roots: np.ndarray,
    outcomes: Outcomes,
    only_labels: int,
    work: Workspace,
    votes: np.ndarray,
) -> None:
    """Set `votes`, (tiles, classes, TILE), to the sum of the trees' outcomes, or NaN for a row that is not live.

    With `only_labels`, a row gets votes only until its winner is certain.
    """
    for tile in range(len(votes)):
        for k in range(votes.shape[1]):
            for lane in range(TILE):
                votes[tile, k, lane] = 0 if tiles.live[tile] >> np.uint64(lane) & _ONE else np.nan
    trees = len(roots) - 1
    # A few trees take the tiles in turn, which keeps both their nodes and the tiles' votes in the cache.
    for first in range(0, trees, _TREES_AT_ONCE):
        for start in range(0, len(votes), _TILES_AT_ONCE):
            if only_labels and first > trees // 2:
                for tile in range(start, min(start + _TILES_AT_ONCE, len(votes))):
                    tiles.live[tile] &= _undecided(votes[tile], trees - first)
            for root in roots[first : min(first + _TREES_AT_ONCE, trees)]:
                own = Nodes(nodes.features[root:], nodes.thresholds[root:], nodes.lefts[root:])
                for at in range(_descend(tiles, start, own, work)):
                    place, rows = work.leaves.places[at], work.leaves.sets[at]
                    _add_outcome(outcomes, own.features[np.uint32(place)], rows, votes[place >> _HALF_WORD])


@kernel
def put_back(votes: np.ndarray, order: np.ndarray, out: np.ndarray) -> None:
    """Row i of `votes` becomes row order[i] of `out`."""
    for at in range(len(order)):
        source, target = np.uint64(at), np.uint64(order[at])
        size = np.uint64(TILE)
        for k in range(votes.shape[1]):
            out[target // size, k, target % size] = votes[source // size, k, source % size]
