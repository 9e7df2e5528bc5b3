"""The bit masks by which a forest of small trees finds a row's leaves without walking them."""

import numpy as np

from classwise.kernels.runtime.simd import aligned
from classwise.kernels.steps import Steps
from classwise.kernels.trees.masks import WORDS, Masks
from classwise.kernels.trees.nodes import Nodes

_MASK_BYTES = 2**24


def leaf_masks(nodes: Nodes, roots: np.ndarray, width: int, classes: int) -> Masks | None:
    """Leaf masks, for a forest small enough that they beat walking its trees."""
    if len(nodes.lefts) * width > 8000 * len(roots):
        return None
    splits, leaves = np.flatnonzero(nodes.lefts), np.flatnonzero(nodes.lefts == 0)
    lefts = np.where(nodes.lefts > 0, nodes.lefts + roots[:-1].repeat(np.diff(roots)), 0)
    steps, ends = Steps.of(nodes.features[splits], nodes.thresholds[splits], width)
    if len(steps.thresholds) * (len(leaves) / 8 + 8 * classes) > _MASK_BYTES:
        return None
    end_of = np.zeros(len(lefts), int)
    end_of[splits] = ends

    spans = np.empty((2, len(lefts), width), np.int32)  # The first and last step that reach each node.
    level = roots[:-1]
    spans[0, level], spans[1, level] = steps.starts[:-1], steps.starts[1:] - 1
    while len(level := level[lefts[level] > 0]):
        left, feature = lefts[level], nodes.features[level]
        spans[:, left] = spans[:, left + 1] = spans[:, level]
        spans[1, left, feature] = np.minimum(spans[1, left, feature], end_of[level])
        spans[0, left + 1, feature] = np.maximum(spans[0, left + 1, feature], end_of[level] + 1)
        level = np.concatenate([left, left + 1])

    owner = np.where(nodes.features[leaves] < classes, nodes.features[leaves].astype(int), -1)
    runs = [np.pad(own := leaves[owner == k], (0, -len(own) % 64), constant_values=-1) for k in np.unique(owner)]
    placed = np.concatenate(runs)
    placed = np.pad(placed, (0, -len(placed) % (64 * WORDS)), constant_values=-1)
    owners = np.full(len(placed) // 64 + 1, -1)
    owners[: sum(map(len, runs)) // 64] = np.repeat(np.unique(owner), [len(run) // 64 for run in runs])
    bits = aligned((len(steps.thresholds), len(placed) // 64), np.uint64)
    for j in range(width):
        step = np.arange(steps.starts[j], steps.starts[j + 1], dtype=np.int32)[:, None]
        reached = (spans[0, placed, j] <= step) & (step <= spans[1, placed, j]) & (placed >= 0)
        bits[step[:, 0]] = np.packbits(reached, axis=1, bitorder="little").view(np.uint64)
    return Masks(steps, bits, owners, nodes.features[placed])
