"""Searches a tree of boxes, nearest child first.

In float32 a distance is off by at most a few roundings of the query's norm, so each limit is widened by more than that.
The limit comes from a ladder of falling distances, a rung in each lane: the lowest that has k candidates under it.
"""

from typing import NamedTuple

import numpy as np

from classwise.kernels.neighbors.candidates import Candidates, keep_within, settle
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
    reinterpret,
    store,
    trailing_zeros,
    where,
)

# Ways to walk, from the quickest. Each but the last may give up.
#   BY_VOTE: if the first candidates are all of one class, nearer ones of that class would change nothing. Then only the
#     other classes are searched, and it gives up on finding one within the limit. It leaves the distances unset.
#   BY_LADDER: candidates are settled at the end.
#   BY_SETTLING: they are settled after each leaf, and only their true distances lower the limit.
BY_VOTE, BY_LADDER, BY_SETTLING = range(3)

_LANE_NUMBERS = np.arange(FANOUT, dtype=np.int32)
_RUNGS = (2 ** (_LANE_NUMBERS / -4)).astype(np.float32)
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
    classes: np.ndarray


class Walk(NamedTuple):
    keys: np.ndarray  # For each level, those of the children of its node.
    path: np.ndarray  # That node.
    leaf: np.ndarray  # The squared distances of the points of one.
    candidates: Candidates

    @staticmethod
    def of(tree: Tree, k: int) -> "Walk":
        levels = len(tree.offsets)
        candidates = Candidates.with_room(6 * k + 4 * FANOUT)
        return Walk(aligned((levels, FANOUT), np.int32), np.empty(levels, np.int64), np.empty(FANOUT, "f4"), candidates)


@kernel
def search_tree(search: Search, first_way: int, nearest: Nearest, walk: Walk) -> None:
    """`nearest` is empty."""
    for query in search.order:
        way = first_way
        while not _walk(search, query, way, nearest, walk):
            way += 1
            for at in range(nearest.rows.shape[1]):
                nearest.squares[query, at], nearest.rows[query, at] = np.inf, -1


@helper
def _walk(search: Search, query: int, way: int, nearest: Nearest, walk: Walk) -> bool:
    """Returns whether the result holds."""
    tree, place, candidates, k = search.tree, search.places[query], walk.candidates, nearest.rows.shape[1]
    depth, factor, floor = len(tree.offsets) - 2, search.gain * search.gain * _WIDER, _rounding_floor(place)
    limit, level, found, winner = _NO_LIMIT, 0, 0, _NO_CLASS
    ladder, under = fill(load(_RUNGS, 0, FANOUT), 0), fill(load(_LANE_NUMBERS, 0, FANOUT), 0)
    walk.path[0] = 0
    store(walk.keys, 0, _box_keys(tree.boxes[0], place))
    while level >= 0:
        children = load(walk.keys, level * FANOUT, FANOUT)
        if winner != _NO_CLASS:
            children = where(_kinds(tree, level, walk.path[level]) == winner, _VISITED, children)
        key = lowest(children)
        if key & -FANOUT > np.float32(limit).view(np.int32):
            level -= 1
            continue
        store(walk.keys, level * FANOUT, where(children == key, _VISITED, children))
        child = np.uint64(walk.path[level] * FANOUT + (key & (FANOUT - 1)))
        if level < depth:
            level += 1
            walk.path[level] = child
            store(walk.keys, level * FANOUT, _box_keys(tree.boxes[np.uint64(tree.offsets[level]) + child], place))
            continue

        squares = _point_squares(tree.points[child], place)
        if winner != _NO_CLASS:
            if bits((squares <= limit) & (_kinds(tree, depth + 1, np.int64(child)) != winner)):
                return False
            continue
        passed = bits(squares <= limit)
        if not passed:
            continue
        store(walk.leaf, 0, squares)
        counted, found = found, _gather(tree, child, passed, nearest, query, walk, found)
        if way == BY_SETTLING or found > len(candidates.estimates) - FANOUT:
            found = keep_within(candidates, found, limit)
            worst = settle(candidates, found, search.library, search.queries[query], nearest, query)
            limit, found = min(np.float32(worst * factor + floor), limit), 0
        elif limit < _NO_LIMIT or found >= k:
            if limit == _NO_LIMIT:
                ladder, counted = load(_RUNGS, 0, FANOUT) * _farthest(candidates, found), 0
            for at in range(np.uint64(counted), np.uint64(found)):
                under += where(ladder >= candidates.estimates[at], fill(under, 1), 0)
            limit = min(np.float32(lowest(where(under >= k, ladder, _NO_LIMIT)) * _WIDER**3 + 3 * floor), limit)
            if way == BY_VOTE:
                found = keep_within(candidates, found, limit)
                winner, way = _only_class(candidates, found, search.classes), BY_LADDER

    if way != BY_SETTLING and _CLIPPED <= limit < _NO_LIMIT:
        return False
    if winner != _NO_CLASS:
        for at in range(k):
            nearest.rows[query, at] = candidates.rows[at]
    else:
        settle(candidates, keep_within(candidates, found, limit), search.library, search.queries[query], nearest, query)
    return True


@helper
def _rounding_floor(place: np.ndarray) -> float:
    floor = 1e-36
    for j in range(len(place)):
        floor += 1e-10 * np.float64(place[j]) ** 2  # (a + e)^2 <= 1.0005 a^2 + 2001 e^2, with e = 2^-23 |place|
    return floor


@helper
def _kinds(tree: Tree, level: int, node: np.int64) -> Vector:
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
def _gather(tree: Tree, leaf: np.uint64, passed: int, nearest: Nearest, query: int, walk: Walk, found: int) -> int:
    """Add the points of a leaf whose bits are set to the `found` candidates. Returns their new number."""
    if passed == 2**FANOUT - 1 and not len(nearest.groups):
        store(walk.candidates.estimates, found, load(walk.leaf, 0, FANOUT))
        store(walk.candidates.rows, found, load(tree.rows, np.int64(leaf) * FANOUT, FANOUT))
        return found + FANOUT
    at = np.uint64(found)
    while passed:
        lane = np.uint64(trailing_zeros(passed))
        passed &= passed - 1
        row = tree.rows[leaf * np.uint64(FANOUT) + lane]
        walk.candidates.estimates[at], walk.candidates.rows[at] = walk.leaf[lane], row
        at += np.uint64(not is_left_out(nearest, query, row))
    return int(np.int64(at))


@helper
def _farthest(candidates: Candidates, count: int) -> np.float32:
    bits_of_farthest = np.int32(0)  # Floats that are not negative have the order of their bits, which compare faster.
    for at in range(count):
        bits_of_farthest = max(bits_of_farthest, np.float32(candidates.estimates[at]).view(np.int32))
    return np.int32(bits_of_farthest).view(np.float32)


@helper
def _only_class(candidates: Candidates, count: int, classes: np.ndarray) -> int:
    first, others = classes[candidates.rows[0]], 0
    for at in range(count):
        others += classes[np.uint64(candidates.rows[at])] != first
    return _NO_CLASS if others else first
