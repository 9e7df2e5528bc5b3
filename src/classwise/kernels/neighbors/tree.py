"""A tree of boxes for few features, FANOUT wide, so that one vector holds the distances to all children of a node.

Node i of a level has children i * FANOUT and on in the next. The last level holds float32 points.
"""

from typing import NamedTuple

import numpy as np

from classwise.kernels.runtime import helper, kernel

FANOUT = 32


class Tree(NamedTuple):
    boxes: np.ndarray  # (nodes, features, 2, FANOUT): each child's low and high corner. Unused children are infinite.
    offsets: np.ndarray  # Where each level starts in `boxes`; last, their number.
    points: np.ndarray  # (leaves, features, FANOUT)
    rows: np.ndarray  # The library row of each point.
    kinds: np.ndarray  # (nodes and then leaves, FANOUT): the class of each child, or -1 for a mixed one.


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
