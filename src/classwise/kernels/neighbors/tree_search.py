"""Searches a tree of boxes, nearest child first.

In float32 a distance is off by at most a few roundings of the query's norm, so each limit is widened by more than that.
Branches cost more than distances here. So all the leaves of a node that are within the limit are measured in one go,
and their points wait to be settled until the limit has fallen.
"""

from typing import NamedTuple

import numpy as np

from classwise.kernels.neighbors.candidates import Candidates, settle
from classwise.kernels.neighbors.limit import forget_least, keep_least, kth_least, room_for_least
from classwise.kernels.neighbors.nearest import Nearest, is_left_out
from classwise.kernels.neighbors.tree import FANOUT, Tree
from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import (
    Vector,
    aligned,
    bits,
    fill,
    fma,
    load,
    lowest,
    maximum,
    minimum,
    prefetch,
    reinterpret,
    store,
    trailing_zeros,
    where,
)

_LANE_NUMBERS = np.arange(FANOUT, dtype=np.int32)
_NO_CLASS = -2
_VISITED = np.iinfo(np.int32).max
# A squared distance and its estimate are each at most _WIDER times the other, plus a floor. A limit from an estimate
# crosses that gap twice, and a third time covers the rounding.
_WIDER = 1.001
_NO_LIMIT = np.float32(1e37)
_CLIPPED = 1e12  # A limit this wide may rest on clipped coordinates, which understate a distance.


class Search(NamedTuple):
    tree: Tree
    gain: float
    places: np.ndarray  # The queries in the tree's coordinates, where distances are `gain` times as large.
    order: np.ndarray  # Alike queries follow each other, and so find their leaves in the cache.
    queries: np.ndarray
    library: np.ndarray
    examples: np.ndarray  # A library row of each class.


class Walk(NamedTuple):
    keys: np.ndarray  # For each level, those of the children of its node.
    path: np.ndarray  # That node.
    least: np.ndarray  # Of the squared distances so far.
    leaves: np.ndarray  # Those whose points wait.
    squares: np.ndarray  # (leaves, FANOUT): the squared distances of those points.
    candidates: Candidates

    @staticmethod
    def of(tree: Tree, k: int) -> Walk:
        levels, leaves = len(tree.offsets), 3 * FANOUT + k
        return Walk(
            aligned((levels, FANOUT), np.int32),
            np.empty(levels, np.int64),
            room_for_least(k),
            np.empty(leaves, np.int64),
            aligned((leaves, FANOUT), np.float32),
            Candidates.with_room(2 * k + 4 * FANOUT),
        )


@kernel
def search_tree(search: Search, for_vote: int, nearest: Nearest, walk: Walk) -> None:
    """`nearest` is empty. If `for_vote`, a query may get other rows of the one class that its nearest have."""
    for at, query in enumerate(search.order):
        _prefetch_query(search, nearest, search.order[min(at + 1, len(search.order) - 1)])
        may_guess = for_vote != 0
        while not _walk(search, query, may_guess, nearest, walk):
            may_guess = False


@helper
def _prefetch_query(search: Search, nearest: Nearest, query: int) -> None:
    prefetch(search.places[query], 0)
    prefetch(search.queries[query], 0)
    prefetch(nearest.rows[query], 0)
    prefetch(nearest.squares[query], 0)


@helper
def _walk(search: Search, query: int, may_guess: bool, nearest: Nearest, walk: Walk) -> bool:
    """Returns whether the result holds.

    If the first k points are of one class, nearer ones of that class would not change the vote. So with `may_guess`
    only the other classes are searched from then on, and the walk gives up on finding one within the limit.
    """
    tree, place, k = search.tree, search.places[query], nearest.rows.shape[1]
    depth, factor, floor = len(tree.offsets) - 2, search.gain * search.gain * _WIDER, _rounding_floor(place)
    limit, level, waiting, winner = _NO_LIMIT, 0, 0, _NO_CLASS
    forget_least(walk.least)
    walk.path[0] = 0
    store(walk.keys, 0, _box_keys(tree.boxes[0], place))
    while level >= 0:
        children, first_child = load(walk.keys, level * FANOUT, FANOUT), walk.path[level] * FANOUT
        if winner != _NO_CLASS:
            children = where(_kinds(tree, level, walk.path[level]) == winner, _VISITED, children)
        key = lowest(children)
        last_key = np.int32(np.float32(limit).view(np.int32) | (FANOUT - 1))
        if key > last_key:
            level -= 1
            continue
        is_alone = level < depth or limit == _NO_LIMIT
        chosen = children <= (key if is_alone else last_key)
        store(walk.keys, level * FANOUT, where(chosen, _VISITED, children))
        if level < depth:
            level += 1
            walk.path[level] = child = first_child + (key & (FANOUT - 1))
            store(walk.keys, level * FANOUT, _box_keys(tree.boxes[np.uint64(tree.offsets[level] + child)], place))
            continue
        if not is_alone:  # The node is done with.
            level -= 1

        if winner != _NO_CLASS:
            if _has_rival(tree, first_child, bits(chosen), place, limit, winner):
                return False
            continue
        before = waiting
        waiting = _measure(search, query, first_child, bits(chosen), limit, nearest, walk, waiting)
        if waiting == before:
            continue
        estimate = np.float32(kth_least(walk.least, k) * _WIDER**3 + 3 * floor)
        if estimate < _CLIPPED:
            limit = min(estimate, limit)
            if may_guess:
                winner = _only_class(tree, waiting, limit, walk)
                may_guess = False
        if waiting > len(walk.leaves) - FANOUT and winner == _NO_CLASS:
            worst = _settle_leaves(search, query, waiting, limit, nearest, walk)
            limit = min(np.float32(worst * factor + floor), limit)
            waiting, may_guess = 0, False

    if winner == _NO_CLASS:
        _settle_leaves(search, query, waiting, limit, nearest, walk)
    else:
        for at in range(k):
            nearest.rows[query, at] = search.examples[winner]
    return True


@helper
def _rounding_floor(place: np.ndarray) -> float:
    floor = 1e-36
    for j in range(len(place)):
        floor += 1e-10 * np.float64(place[j]) ** 2  # (a + e)^2 <= 1.0005 a^2 + 2001 e^2, with e = 2^-23 |place|
    return floor


@helper
def _kinds(tree: Tree, level: int, node: int) -> Vector:
    return load(tree.kinds, (tree.offsets[level] + node) * FANOUT, FANOUT)


@helper
def _box_keys(boxes: np.ndarray, place: np.ndarray) -> Vector:
    """Squared distances as integers in the same order, rounded down to make room for their lane numbers."""
    squares = fill(load(boxes, 0, FANOUT), 0)
    for j in range(len(place)):
        low, high = load(boxes, 2 * j * FANOUT, FANOUT), load(boxes, (2 * j + 1) * FANOUT, FANOUT)
        gap = minimum(maximum(low, place[j]), high) - place[j]
        squares = fma(gap, gap, squares)
    return (reinterpret(squares, np.int32) & -FANOUT) | load(_LANE_NUMBERS, 0, FANOUT)


@helper
def _point_squares(points: np.ndarray, place: np.ndarray) -> Vector:
    squares = fill(load(points, 0, FANOUT), 0)
    for j in range(len(place)):
        gap = load(points, j * FANOUT, FANOUT) - place[j]
        squares = fma(gap, gap, squares)
    return squares


@helper
def _measure(
    search: Search, query: int, first: int, chosen: int, limit: np.float32, nearest: Nearest, walk: Walk, waiting: int
) -> int:
    """Of the leaves from `first` on whose bits are `chosen`, those with a point within the limit join the `waiting`."""
    tree, at = search.tree, np.uint64(waiting)
    while chosen:
        leaf = np.uint64(first + trailing_zeros(chosen))
        chosen &= chosen - 1
        squares = _point_squares(tree.points[leaf], search.places[query])
        rows = tree.rows[leaf * np.uint64(FANOUT) :]
        prefetch(rows, 0)
        prefetch(rows, FANOUT // 2)
        walk.leaves[at] = leaf
        store(walk.squares[at], 0, squares)
        if len(nearest.groups):
            squares = _without_left_out(walk.squares[at], rows, limit, nearest, query)
        keep_least(walk.least, squares)
        at += np.uint64(bits(squares <= limit) != 0)
    return int(np.int64(at))


@helper
def _without_left_out(squares: np.ndarray, rows: np.ndarray, limit: np.float32, nearest: Nearest, query: int) -> Vector:
    """Put those of a leaf's points that the query may not have beyond any limit."""
    passed = bits(load(squares, 0, FANOUT) <= limit)
    while passed:
        lane = trailing_zeros(passed)
        passed &= passed - 1
        if is_left_out(nearest, query, rows[lane]):
            squares[lane] = np.inf
    return load(squares, 0, FANOUT)


@helper
def _settle_leaves(search: Search, query: int, waiting: int, limit: np.float32, nearest: Nearest, walk: Walk) -> float:
    """Offer the waiting points that are within the limit. Returns the squared distance to beat."""
    candidates, at = walk.candidates, 0
    while at < waiting:
        found = 0
        while at < waiting and found + FANOUT <= len(candidates.squares):
            passed = bits(load(walk.squares, at * FANOUT, FANOUT) <= limit)
            rows = search.tree.rows[np.uint64(walk.leaves[np.uint64(at)] * FANOUT) :]
            while passed:
                candidates.rows[np.uint64(found)] = rows[np.uint64(trailing_zeros(passed))]
                passed &= passed - 1
                found += 1
            at += 1
        settle(candidates, found, search.library, search.queries[query], nearest, query)
    return nearest.squares[query, -1]


@helper
def _rivals(tree: Tree, leaf: int, squares: Vector, limit: np.float32, winner: int) -> int:
    """The bits of a leaf's points that are within the limit, and of another class."""
    return bits((squares <= limit) & (_kinds(tree, len(tree.offsets) - 1, leaf) != winner))


@helper
def _only_class(tree: Tree, waiting: int, limit: np.float32, walk: Walk) -> int:
    """That of all the waiting points within the limit."""
    squares = load(walk.squares, 0, FANOUT)
    winner = tree.kinds[tree.offsets[-1] + walk.leaves[0], trailing_zeros(bits(squares == lowest(squares)))]
    rivals = 0
    for at in range(waiting):
        rivals |= _rivals(tree, walk.leaves[at], load(walk.squares, at * FANOUT, FANOUT), limit, winner)
    return _NO_CLASS if rivals else winner


@helper
def _has_rival(tree: Tree, first: int, chosen: int, place: np.ndarray, limit: np.float32, winner: int) -> bool:
    """In the leaves from `first` on whose bits are `chosen`."""
    while chosen:
        leaf = first + trailing_zeros(chosen)
        chosen &= chosen - 1
        if _rivals(tree, leaf, _point_squares(tree.points[np.uint64(leaf)], place), limit, winner):
            return True
    return False
