"""Random forests (Breiman 2001)."""

import math
import threading
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from classwise.core.options import number, option
from classwise.core.threads import run_all, slices
from classwise.kernels.trees import gini
from classwise.kernels.trees.nodes import Nodes, Outcomes, Ranks
from classwise.methods.method import Fit
from classwise.methods.options import PerClass, class_weight_option, row_weights, seed_option
from classwise.methods.trees.ensemble import Tree, Votes, joined
from classwise.methods.trees.ranking import RankedMethod, Ranking
from classwise.samples import Samples

_TASK_ROWS = 20_000  # Trees on fewer are grown several to a task.


def depth_option(default: int | None, most: float = math.inf) -> Any:
    parse = number(1, most, whole=True, also=(None,) if default is None else ())
    return option(default, parse, "N", "The most splits from a tree's root to a leaf.")


@dataclass(eq=False, repr=False)
class Forest(RankedMethod):
    """Trees grown by Gini impurity on bootstrap samples. Probabilities are their mean vote."""

    name: ClassVar[str] = "forest"
    most_ranks: ClassVar[int] = gini.RANKS
    trees: int = option(100, number(1, 100_000, whole=True), "N", "How many trees.")
    class_weight: PerClass = class_weight_option()
    seed: int = seed_option()
    depth: int | None = depth_option(None)
    min_leaf: int = option(1, number(1, 10**9, whole=True), "N", "The fewest drawn samples in a leaf.")
    split_features: int | None = option(
        None,
        number(1, whole=True, also=(None,)),
        "N",
        "Features that each split chooses among; by default the square root of their number.",
    )

    def from_ranks(self, ranking: Ranking, samples: Samples) -> Fit:
        classes = len(samples.classes)
        tries = min(self.split_features or math.isqrt(samples.width), samples.width)
        settings = gini.Settings(classes, tries, min(self.depth or len(samples), len(samples)), self.min_leaf)
        grower = _Grower(ranking.ranks, _urn(samples, row_weights(samples, self.class_weight)), settings)
        seeds = np.random.SeedSequence(self.seed).generate_state(self.trees, np.uint64)
        spans = slices(self.trees, min(_TASK_ROWS // len(samples), self.trees // 20) + 1)
        trees = list(chain.from_iterable(run_all(lambda span: list(map(grower.grow, seeds[span])), spans)))
        order = np.argsort(samples.known_labels.places_by_appearance()).astype(np.uint32)
        return Fit(Votes(**joined(trees, classes), centre=ranking.centre, gain=ranking.gain, order=order))


class _Grower(threading.local):
    """Each thread has its own, and so its own scratch memory."""

    def __init__(self, ranks: Ranks, urn: gini.Urn, settings: gini.Settings) -> None:
        self.ranks, self.urn, self.settings = ranks, urn, settings
        self.work = gini.Workspace.of(len(urn.codes), len(ranks.starts) - 1, settings.classes)
        room = len(self.work.entries)
        self.nodes = Nodes.empty(2 * room)
        self.outcomes = Outcomes(np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room))

    def grow(self, seed: np.uint64) -> Tree:
        self.work.state[0], sizes = seed, np.empty(2, np.int64)
        gini.grow_tree(self.ranks, self.urn, self.settings, self.work, self.nodes, self.outcomes, sizes)
        starts, classes, shares = self.outcomes
        used = slice(starts[sizes[1]])
        return Tree(
            Nodes(*(part[: sizes[0]].copy() for part in self.nodes)),
            Outcomes(starts[: sizes[1] + 1].copy(), classes[used].copy(), shares[used].copy()),
        )


def _urn(samples: Samples, weights: np.ndarray) -> gini.Urn:
    # By first appearance, so that the trees do not depend on the classes' names.
    by_class = np.argsort(samples.known_labels.places_by_appearance()[samples.codes], kind="stable")
    chances = weights[by_class].cumsum() if np.ptp(weights) else np.empty(0)
    return gini.Urn(by_class, samples.codes.astype(np.int64), chances, _draw_count(weights))


def _draw_count(weights: np.ndarray) -> int:
    """The geometric mean of the rows and their effective number.

    A full-grown tree fits tightly around a heavy row, whatever its weight. Only leaving light rows out gives it room.
    """
    weights = weights / weights.max()
    return round(math.sqrt(len(weights) * weights.sum() ** 2 / (weights @ weights)))


def imported_forest(forest: Any) -> Votes:
    """A fitted scikit-learn forest, which compares float32 features with float64 thresholds."""
    classes, trees = len(forest.classes_), []
    for tree in (estimator.tree_ for estimator in forest.estimators_):
        splits = np.flatnonzero(tree.children_left >= 0)
        order = np.append(0, np.column_stack([tree.children_left[splits], tree.children_right[splits]]))
        lefts = np.zeros(tree.node_count, np.uint32)
        lefts[splits] = 1 + 2 * np.arange(len(splits))
        nodes = Nodes(tree.feature[order], _rounded_down(tree.threshold[order]), lefts[order])
        values = tree.value[order, 0] * (nodes.lefts == 0)[:, None]
        leaves, owners = np.nonzero(values)
        sizes = np.bincount(leaves, minlength=len(order))
        trees.append(Tree.of_shares(nodes, sizes, owners, values[leaves, owners], classes))
    return Votes.of_plain_trees(trees, np.arange(classes), forest.n_features_in_)


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    limit = np.finfo(np.float32).max
    single = thresholds.clip(-limit, limit).astype(np.float32)
    return np.where(single > thresholds, np.nextafter(single, -limit), single)
