"""Prepares trees for `kernels.trees.sliced`, where that is quicker than walking them."""

from typing import NamedTuple

import numpy as np

from classwise.kernels.steps import Steps
from classwise.kernels.trees import sliced
from classwise.kernels.trees.nodes import Nodes

FEWEST_ROWS = 2048  # Fewer do not repay the preparation.
_MOST_SPLITS = 3500  # Of an average tree.
_SPLITS_A_FEATURE = 2000  # That take as long as reading and comparing one.
_THRESHOLDS_A_TREE = 450  # That take as long to prepare for a block of rows as the tree does to walk.
_MOST_THRESHOLDS = 2**24 // (sliced.ROWS // 8)


class Sliced(NamedTuple):
    program: sliced.Program
    slots: int

    @staticmethod
    def of(nodes: Nodes, roots: np.ndarray, width: int, classes: int) -> Sliced | None:
        trees = len(roots) - 1
        if len(nodes.lefts) > 2 * _MOST_SPLITS * trees:
            return None
        splits = np.flatnonzero(nodes.lefts)
        steps, ends = Steps.of(nodes.features[splits], nodes.thresholds[splits], width)
        if len(steps.thresholds) > min(_THRESHOLDS_A_TREE * trees, _MOST_THRESHOLDS):
            return None
        steps_of_nodes = np.zeros(len(nodes.lefts), np.uint32)
        steps_of_nodes[splits] = ends
        is_numbered = (nodes.lefts == 0) & (nodes.features >= classes)
        most_numbered = max(int(np.add.reduceat(is_numbered, roots[:-1], dtype=np.int64).max()), 2)
        program = sliced.Program(
            steps=steps,
            splits=np.empty((len(splits) + trees, 4), np.uint32),
            split_starts=np.zeros(trees + 1, np.int64),
            leaves=np.full(is_numbered.sum() + trees, classes, np.uint32),
            leaf_starts=np.zeros(trees + 1, np.int64),
            classes=classes,
            first_stacked=1 + classes + most_numbered,
        )
        slots = sliced.compile_trees(nodes, roots, steps_of_nodes, np.empty(np.diff(roots).max(), np.int64), program)
        return Sliced(program, int(slots))

    def arrays(self, rows: int) -> tuple[sliced.Workspace, np.ndarray]:
        """Scratch memory, and room for the totals of so many rows."""
        totals = np.empty((-(-rows // sliced.ROWS), self.program.classes, sliced.ROWS))
        return sliced.Workspace.of(self.program, self.slots), totals

    @property
    def chunk_rows(self) -> int:
        blocks = 2**20 // (8 * sliced.ROWS * self.program.classes)
        cost = len(self.program.splits) + _SPLITS_A_FEATURE * len(self.program.steps.starts)
        return sliced.ROWS * int(np.clip(min(blocks, 2**20 // cost), 1, 16))
