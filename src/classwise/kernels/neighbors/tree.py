"""A tree of boxes for few features, FANOUT wide, so that one vector holds the distances to all children of a node.

Node i of a level has children i * FANOUT and on in the next. The last level holds float32 points, in which a
distance is off by at most a few roundings of the query's norm: `search_tree` widens its limit by more than that.
"""

from typing import NamedTuple

import numpy as np

from classwise.kernels.neighbors.nearest import Nearest, offer, squared_distance
from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import Vector, fill, fma, load, lowest, maximum, reinterpret, store, where

FANOUT = 32
_LANE_NUMBERS = np.arange(FANOUT, dtype=np.int32)
_NO_CLASS = -2
_VISITED = np.iinfo(np.int32).max


class Tree(NamedTuple):
    boxes: np.ndarray  # (nodes, features, 2, FANOUT): each child's low and high corner. Unused children are infinite.
    offsets: np.ndarray  # Where each level starts in `boxes`; last, their number.
    points: np.ndarray  # (leaves, features, FANOUT)
    rows: np.ndarray  # The library row of each point.
    kinds: np.ndarray  # (nodes and then leaves, FANOUT): the class of each child, or -1 for a mixed one.


class Search(NamedTuple):
    tree: Tree
    gain: float
    places: np.ndarray  # The queries in the tree's coordinates, where distances are `gain` times as large.
    queries: np.ndarray
    library: np.ndarray
    classes: np.ndarray


@kernel
def halve(points: np.ndarray, rows: np.ndarray, start: int, stop: int, unit: int, spans: np.ndarray) -> int:
    """Split points[start:stop] across their widest feature, at the multiple of `unit` nearest the middle."""
    return _halve(points, rows, start, stop, unit, spans)


@helper
def _halve(points: np.ndarray, rows: np.ndarray, start: int, stop: int, unit: int, spans: np.ndarray) -> int:
    features, step = points.shape[1], 1 + (stop - start) // 256
    for j in range(features):
        spans[0, j] = spans[1, j] = points[start, j]
    for sample in range((stop - start) // step):
        point = points[start + sample * step]
        for j in range(features):
            spans[0, j], spans[1, j] = min(spans[0, j], point[j]), max(spans[1, j], point[j])
    axis = 0
    for j in range(features):
        axis = j if spans[1, j] - spans[0, j] > spans[1, axis] - spans[0, axis] else axis
    middle = start + (stop - start + unit - 1) // unit // 2 * unit
    low, high = start, stop - 1
    while low < high:  # Hoare's selection.
        a, b, c = points[low, axis], points[(low + high) >> 1, axis], points[high, axis]
        pivot, left, right = max(min(a, b), min(max(a, b), c)), low, high
        while left <= right:
            while points[left, axis] < pivot:
                left += 1
            while points[right, axis] > pivot:
                right -= 1
            if left <= right:
                rows[left], rows[right] = rows[right], rows[left]
                for j in range(features):
                    points[left, j], points[right, j] = points[right, j], points[left, j]
                left, right = left + 1, right - 1
        low, high = left if middle > right else low, right if middle < left else high
    return middle


@helper
def unit_below(count: int) -> int:
    """The size of the largest subtrees into which `count` points are cut."""
    unit = FANOUT
    while unit * FANOUT < count:
        unit *= FANOUT
    return unit


@kernel
def arrange(points: np.ndarray, rows: np.ndarray, start: int, stop: int, stack: np.ndarray, spans: np.ndarray) -> None:
    """Reorder points[start:stop] so that every aligned run of FANOUT^n points is compact."""
    stack[0], depth = stop, 0
    while depth >= 0:
        if stack[depth] - start > FANOUT:
            stack[depth + 1] = _halve(points, rows, start, stack[depth], unit_below(stack[depth] - start), spans)
            depth += 1
        else:
            start, depth = stack[depth], depth - 1


@helper
def _keys(squares: Vector) -> Vector:
    """Distances as integers in the same order, rounded down to make room for their lane numbers."""
    return (reinterpret(squares, np.int32) & -FANOUT) | load(_LANE_NUMBERS, 0, FANOUT)


@helper
def _box_keys(boxes: np.ndarray, place: np.ndarray) -> Vector:
    squares = fill(load(boxes, 0, FANOUT), 0)
    for j in range(len(place)):
        low, high = load(boxes, 2 * j * FANOUT, FANOUT), load(boxes, (2 * j + 1) * FANOUT, FANOUT)
        gap = maximum(maximum(low - place[j], place[j] - high), 0)
        squares = fma(gap, gap, squares)
    return _keys(squares)


@helper
def _point_keys(points: np.ndarray, place: np.ndarray) -> Vector:
    squares = fill(load(points, 0, FANOUT), 0)
    for j in range(len(place)):
        gap = load(points, j * FANOUT, FANOUT) - place[j]
        squares = fma(gap, gap, squares)
    return _keys(squares)


@helper
def _walk(search: Search, query: int, for_vote: bool, nearest: Nearest, keys: np.ndarray, path: np.ndarray) -> bool:
    """Visit children nearest first.

    If only the vote is wanted and the first leaf gives k neighbours of one class, nearer ones of that class would
    change nothing. Then only the other classes are searched, and finding one within the limit returns False.
    """
    tree, place, floor = search.tree, search.places[query], 1e-36
    for j in range(len(place)):
        floor += 1e-10 * np.float64(place[j]) ** 2  # (a + e)^2 <= 1.0005 a^2 + 2001 e^2, with e = 2^-23 |place|
    depth, factor = len(tree.offsets) - 2, search.gain * search.gain * 1.001
    limit, level, path[0], settled = np.float32(1e37).view(np.int32), 0, 0, _NO_CLASS
    store(keys, 0, _box_keys(tree.boxes[0], place))
    while level >= 0:
        kinds = load(tree.kinds, (tree.offsets[level] + path[level]) * FANOUT, FANOUT)
        children = where(kinds == settled, _VISITED, load(keys, level * FANOUT, FANOUT))
        key = lowest(children)
        if key & -FANOUT > limit:
            level -= 1
            continue
        store(keys, level * FANOUT, where(children == key, _VISITED, children))
        child = path[level] * FANOUT + (key & (FANOUT - 1))
        if level < depth:
            level += 1
            path[level] = child
            store(keys, level * FANOUT, _box_keys(tree.boxes[tree.offsets[level] + child], place))
            continue
        kinds = load(tree.kinds, (tree.offsets[depth + 1] + child) * FANOUT, FANOUT)
        points = where(kinds == settled, _VISITED, _point_keys(tree.points[child], place))
        key = lowest(points)
        if settled != _NO_CLASS and key & -FANOUT <= limit:
            return False
        while key & -FANOUT <= limit:
            row = tree.rows[child * FANOUT + (key & (FANOUT - 1))]
            points = where(points == key, _VISITED, points)
            key = lowest(points)
            worst = offer(nearest, query, row, squared_distance(search.queries[query], search.library[row]))
            limit = np.float32(min(worst * factor + floor, 1e37)).view(np.int32)
        if for_vote and nearest.rows[query, -1] >= 0:
            settled, for_vote = search.classes[nearest.rows[query, 0]], False
            for row in nearest.rows[query]:
                settled = settled if search.classes[row] == settled else _NO_CLASS
    return True


@kernel
def search_tree(search: Search, for_vote: int, nearest: Nearest, keys: np.ndarray, path: np.ndarray) -> None:
    for query in range(len(search.queries)):
        shortcut = for_vote > 0
        while not _walk(search, query, shortcut, nearest, keys, path):
            shortcut = False
            for at in range(nearest.rows.shape[1]):
                nearest.squares[query, at], nearest.rows[query, at] = np.inf, -1
