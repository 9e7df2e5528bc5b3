"""Trees as plain arrays, and the rules that add up their leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from classwise.core.threads import run_all
from classwise.kernels.batch import Batch
from classwise.kernels.posterior import elect, softmax
from classwise.kernels.runtime.simd import REGISTER_FLOATS, aligned, blocks
from classwise.kernels.sparse import Sparse, places_among
from classwise.kernels.trees import sliced, walk
from classwise.kernels.trees.nodes import Nodes, Outcomes, Units
from classwise.methods.model import Rule, has_shape
from classwise.methods.trees.sliced import FEWEST_ROWS, Sliced

_CHUNK_BYTES = 2**24
_FEWEST_SORTED = 512
_FEWEST_NARROWED = 2048  # Features, past which sparse rows are not made dense whole.
_FEWEST_SLICED = sliced.ROWS // 4  # Fewer rows cost as much as a whole block of them.


class Tree(NamedTuple):
    nodes: Nodes
    outcomes: Outcomes

    @staticmethod
    def of_shares(nodes: Nodes, sizes: np.ndarray, classes: np.ndarray, shares: np.ndarray, count: int) -> Tree:
        """From leaves that each have the next `sizes` of `classes` and `shares`. There are `count` classes."""
        firsts = (sizes.cumsum() - sizes).clip(max=len(shares) - 1)
        is_leaf = nodes.lefts == 0
        is_pure = is_leaf & (sizes == 1) & (shares[firsts] == 1)
        is_mixed = is_leaf & ~is_pure
        features = np.select([is_pure, is_mixed], [classes[firsts], count - 1 + is_mixed.cumsum()], nodes.features)
        kept = is_mixed.repeat(sizes)
        starts = np.append(0, sizes[is_mixed].cumsum())
        outcomes = Outcomes(starts.astype(np.uint32), classes[kept].astype(np.uint32), shares[kept])
        return Tree(nodes._replace(features=features.astype(np.uint32)), outcomes)


def joined(trees: Sequence[Tree], classes: int) -> dict[str, np.ndarray]:
    """The fields of an Ensemble, but for its units."""
    roots = np.cumsum([0, *(len(tree.nodes.lefts) for tree in trees)])
    earlier = np.cumsum([0, *(len(tree.outcomes.starts) - 1 for tree in trees)]).astype(np.uint32)
    nodes = Nodes.empty(roots[-1])

    def place(at: int) -> None:
        own, span = trees[at].nodes, slice(roots[at], roots[at + 1])
        for whole, part in zip(nodes, own, strict=True):
            whole[span] = part
        if earlier[at]:
            nodes.features[span] += earlier[at] * ((own.lefts == 0) & (own.features >= classes))

    run_all(place, range(len(trees)), 50 * roots[-1] / len(trees))
    sizes = np.concatenate([[0], *(np.diff(tree.outcomes.starts) for tree in trees)])
    return nodes._asdict() | {
        "roots": roots,
        "starts": sizes.cumsum().astype(np.uint32),
        "classes": np.concatenate([tree.outcomes.classes for tree in trees]),
        "shares": np.concatenate([tree.outcomes.shares for tree in trees]),
    }


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble(Rule):
    """The Nodes of all trees, tree t's from roots[t] on, with their Outcomes and Units."""

    features: np.ndarray
    thresholds: np.ndarray
    lefts: np.ndarray
    roots: np.ndarray
    starts: np.ndarray
    classes: np.ndarray
    shares: np.ndarray
    centre: np.ndarray
    gain: np.ndarray

    @property
    def nodes(self) -> Nodes:
        return Nodes(self.features, self.thresholds, self.lefts)

    @property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.starts, self.classes, self.shares)

    @property
    def units(self) -> Units:
        return Units(self.centre, self.gain)

    @property
    def class_count(self) -> int:
        raise NotImplementedError

    def prepare(self, rows: int) -> None:
        if rows >= FEWEST_ROWS and "sliced" not in self.__dict__:
            self.__dict__["sliced"] = Sliced.of(self.nodes, self.roots, len(self.centre), self.class_count)

    @property
    def _sliced(self) -> Sliced | None:
        return self.__dict__.get("sliced")

    @property
    def takes_sparse(self) -> bool:
        return len(self.centre) > _FEWEST_NARROWED

    @cached_property
    def _narrowed(self) -> tuple[Ensemble, np.ndarray]:
        """These trees on only the features that they use and one for all others; and the place of each feature."""
        is_split = self.lefts > 0
        used = np.bincount(self.features[is_split], minlength=len(self.centre)) > 0
        places, features = places_among(used), self.features.copy()
        features[is_split] = places[features[is_split]]
        centre, gain = np.append(self.centre[used], 0), np.append(self.gain[used], 1)
        return replace(self, features=features, centre=centre, gain=gain), places

    def _totals(self, rows: Batch | Sparse, only_labels: bool = False) -> np.ndarray:
        """The sums of the trees' outcomes, as blocks that may be several vectors wide."""
        if isinstance(rows, Sparse):
            narrowed, places = self._narrowed
            return narrowed._walked(Batch.of(rows.selected(places, len(narrowed.centre))), only_labels)
        if self._sliced and rows.shape[0] >= _FEWEST_SLICED:
            work, totals = self._sliced.arrays(rows.shape[0])
            self._add_sliced(rows, self._sliced.program, work, totals)
            return totals
        if rows.shape[0] < _FEWEST_SORTED:
            return self._walked(rows, only_labels)
        # Rows that lie close together in the first tree take few paths through the others.
        leaves = np.zeros(rows.shape[0], np.uint32)
        walk.find_leaves(walk.Tiles.of(rows, self.units), self.nodes, walk.Workspace.of_one_thread(), leaves)
        order = np.argsort(leaves)
        in_order = self._walked(rows.rows(order), only_labels)
        totals = np.zeros_like(in_order)
        walk.put_back(in_order, order, totals)
        return totals

    def _add_sliced(self, rows: Batch, program: sliced.Program, work: sliced.Workspace, totals: np.ndarray) -> None:
        raise NotImplementedError

    def _walked(self, rows: Batch, only_labels: bool) -> np.ndarray:
        tiles = walk.Tiles.of(rows, self.units)
        totals = aligned((len(tiles.live), self.class_count, walk.TILE), np.float64, zeroed=False)
        walk.walk_trees(
            tiles, self.nodes, self.roots, self.outcomes, only_labels, walk.Workspace.of_one_thread(), totals
        )
        return totals

    @property
    def chunk_rows(self) -> int:
        """The larger a tree is, the more rows it takes for those of a tile to be alike."""
        if self._sliced:
            return self._sliced.chunk_rows
        wanted = np.clip(4 * len(self.lefts) // len(self.roots), 1024, 2**16)
        room = _CHUNK_BYTES // (4 * len(self.centre) + 16 * self.class_count)
        return int(max(min(wanted, room) // walk.TILE, 1)) * walk.TILE

    @property
    def least_chunk_rows(self) -> int:
        """A row's sum is in the order of the trees, whatever its chunk."""
        return sliced.ROWS if self._sliced else _FEWEST_SORTED

    def is_sound(self, features: int, classes: int) -> bool:
        count, roots, starts = len(self.lefts), self.roots, self.starts
        if not (
            all(has_shape(array, np.uint32, count) for array in (self.features, self.lefts))
            and has_shape(self.thresholds, np.float32, count)
            and has_shape(roots, np.int64, max(len(roots), 2))
            and has_shape(starts, np.uint32, max(len(starts), 1))
            and has_shape(self.classes, np.uint32, starts[-1])
            and has_shape(self.shares, np.float64, starts[-1])
            and all(has_shape(array, np.float64, features) for array in self.units)
            and (roots[0], roots[-1]) == (0, count)
            and (roots[1:] > roots[:-1]).all()
        ):
            return False
        sizes, is_split = np.diff(roots), self.lefts > 0
        lefts = (self.lefts + roots[:-1].repeat(sizes))[is_split]
        parents = np.bincount(np.concatenate([roots[:-1], lefts, lefts + 1]).clip(max=count))
        return bool(
            (parents == 1).all()
            and len(parents) == count
            and (lefts > np.flatnonzero(is_split)).all()
            and (lefts + 1 < roots[1:].repeat(sizes)[is_split]).all()
            and (self.features < np.where(is_split, features, classes + len(starts) - 1)).all()
            and (abs(self.thresholds[is_split]) < np.inf).all()
            and (starts[1:] >= starts[:-1]).all()
            and (self.classes < classes).all()
        )


@dataclass(frozen=True, eq=False, repr=False)
class Votes(Ensemble, kind="tree-votes"):
    """Probabilities are the trees' mean vote."""

    order: np.ndarray  # The classes in the order in which they win ties.

    @staticmethod
    def of_plain_trees(trees: Sequence[Tree], order: np.ndarray, width: int) -> Votes:
        """For thresholds on the features as they are."""
        fields: dict[str, Any] = joined(trees, len(order))
        return Votes(**fields, centre=np.zeros(width), gain=np.ones(width), order=order.astype(np.uint32))

    @property
    def class_count(self) -> int:
        return len(self.order)

    def decide(self, rows: Batch | Sparse, codes: np.ndarray, probabilities: np.ndarray) -> None:
        votes = self._totals(rows, only_labels=not len(probabilities))
        elect(votes, self.order, blocks(self.class_count), codes, probabilities)

    def _add_sliced(self, rows: Batch, program: sliced.Program, work: sliced.Workspace, totals: np.ndarray) -> None:
        sliced.count_votes(rows, self.units, program, self.outcomes, work, totals)

    def is_sound(self, features: int, classes: int) -> bool:
        return (
            super().is_sound(features, classes)
            and has_shape(self.order, np.uint32, classes)
            and bool((self.order < classes).all())
        )


@dataclass(frozen=True, eq=False, repr=False)
class Sums(Ensemble, kind="tree-sums"):
    """Each tree adds a float32 to the score of one class. With the offsets, P is proportional to exp(-score / 2)."""

    offsets: np.ndarray

    @property
    def class_count(self) -> int:
        return len(self.offsets)

    def decide(self, rows: Batch | Sparse, codes: np.ndarray, probabilities: np.ndarray) -> None:
        classes = self.class_count
        softmax(self._totals(rows), self.offsets, np.arange(classes + 1), np.inf, blocks(classes), codes, probabilities)

    def _add_sliced(self, rows: Batch, program: sliced.Program, work: sliced.Workspace, totals: np.ndarray) -> None:
        sliced.add_scores(rows, self.units, program, *self._leaf_tables, work, totals)

    @cached_property
    def _leaf_tables(self) -> tuple[np.ndarray, np.ndarray]:
        """The class of each tree, and the value of each leaf, as `sliced.add_scores` takes them."""
        assert self._sliced
        leaves = self._sliced.program.leaves - self.class_count
        values = np.pad(self.shares[leaves].astype(np.float32), (1, REGISTER_FLOATS))
        return self.classes[leaves[self._sliced.program.leaf_starts[:-1]]], values

    def is_sound(self, features: int, classes: int) -> bool:
        return (
            super().is_sound(features, classes)
            and has_shape(self.offsets, np.float64, classes)
            and np.array_equal(self.starts, np.arange(len(self.starts)))
            and bool((abs(self.shares) <= np.finfo(np.float32).max).all())
            and np.array_equal(self.shares, self.shares.astype(np.float32))
            and bool((self.features[self.lefts == 0] >= classes).all())
        )
