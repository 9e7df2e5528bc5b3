"""Random forests: trained by scikit-learn, kept as plain arrays, and predicted by our kernels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from classwise.core.options import number, option
from classwise.core.threads import thread_count
from classwise.kernels import trees
from classwise.kernels.batch import Batch
from classwise.kernels.runtime.simd import aligned, blocks
from classwise.kernels.steps import Steps
from classwise.methods.method import Fit, Method
from classwise.methods.model import Rule, has_shape, rows_for
from classwise.methods.options import PerClass, class_weight_option, row_weights, seed_option
from classwise.methods.scaling import Scaling
from classwise.samples import Samples, dense, is_sparse

_MASK_BYTES = 2**24


@dataclass(eq=False, repr=False)
class Forest(Method):
    """scikit-learn's random forest with its defaults. Probabilities are the trees' mean vote."""

    name: ClassVar[str] = "forest"
    trees: int = option(100, number(1, 100_000, whole=True), "N", "How many trees.")
    class_weight: PerClass = class_weight_option()
    seed: int = seed_option()

    def learn(self, samples: Samples) -> Fit:
        from sklearn.ensemble import RandomForestClassifier

        units, limit = _units(samples), np.finfo(np.float32).max
        X = Scaling(np.zeros(samples.width), units).applied(samples.X)
        values = X.data if is_sparse(X) else X
        np.clip(values, -limit, limit, out=values)
        X = X.astype(np.float32)
        if is_sparse(X):
            X = (
                dense(X)
                if X.nnz > 0.05 * len(samples) * samples.width
                else type(X)((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
            )
        places, weights = samples.known_labels.places_by_appearance(), row_weights(samples, self.class_weight)
        forest = RandomForestClassifier(self.trees, random_state=self.seed, n_jobs=thread_count())
        forest.fit(X, places[samples.codes], weights if np.ptp(weights) else None)
        return Fit(Trees.of(forest, np.argsort(places), units))


def _units(samples: Samples) -> np.ndarray:
    """scikit-learn takes values within 1e-7 for equal, so small features are enlarged by an exact power of two."""
    thinned = samples.X[:: len(samples) // 1000 + 1]
    if is_sparse(thinned):
        typical = np.full(samples.width, np.median(abs(thinned.data)) if thinned.nnz else 0)
    else:
        typical = np.ma.median(np.ma.masked_equal(abs(thinned.astype(np.float64)), 0), axis=0).filled(0)
    return np.ldexp(1.0, np.minimum(np.frexp(typical)[1] - 10, 0))


@dataclass(frozen=True, eq=False)
class Trees(Rule, kind="trees"):
    """The nodes of all trees, each after its parent; a leaf has left = 0. See `kernels.trees` for the rest."""

    features: np.ndarray
    thresholds: np.ndarray
    lefts: np.ndarray
    roots: np.ndarray
    starts: np.ndarray
    classes: np.ndarray
    shares: np.ndarray
    order: np.ndarray  # The classes in the order in which they win ties.
    width: int

    @staticmethod
    def of(forest: Any, order: np.ndarray | None = None, units: np.ndarray | None = None) -> "Trees":
        """From a fitted scikit-learn forest whose class k is order[k], trained on features divided by `units`."""
        order = np.arange(len(forest.classes_)) if order is None else order
        parts, roots = [], [0]
        for tree in (estimator.tree_ for estimator in forest.estimators_):
            splits = np.flatnonzero(tree.children_left >= 0)
            nodes = np.append(0, np.column_stack([tree.children_left[splits], tree.children_right[splits]]))
            lefts = np.zeros(tree.node_count, int)
            lefts[splits] = roots[-1] + 1 + 2 * np.arange(len(splits))
            values = tree.value[nodes, 0] * (lefts[nodes] == 0)[:, None]
            leaves, classes = np.nonzero(values)
            sizes = np.bincount(leaves, minlength=len(nodes))
            parts.append(
                (
                    tree.feature[nodes].clip(0),
                    tree.threshold[nodes],
                    lefts[nodes],
                    sizes,
                    order[classes],
                    values[leaves, classes],
                )
            )
            roots.append(roots[-1] + len(nodes))
        features, thresholds, lefts, sizes, classes, shares = map(np.concatenate, zip(*parts, strict=True))
        limit = np.finfo(np.float32).max
        thresholds = np.clip(thresholds if units is None else thresholds * units[features], -limit, limit)
        single = thresholds.astype(np.float32)
        single = np.where(single > thresholds, np.nextafter(single, -limit), single)
        whole = {
            "features": features,
            "lefts": lefts,
            "roots": roots[:-1],
            "starts": np.append(0, sizes.cumsum()),
            "classes": classes,
            "order": order,
        }
        unsigned: dict[str, Any] = {name: np.asarray(values, np.uint32) for name, values in whole.items()}
        return Trees(thresholds=single, shares=shares, width=forest.n_features_in_, **unsigned)

    def prepare(self, rows: int) -> None:
        if rows > 20_000 and "masks" not in self.__dict__:
            self.__dict__["masks"] = _masks(self)

    def decide(self, rows: Batch, codes: np.ndarray, probabilities: np.ndarray) -> None:
        votes, spare = np.zeros((len(codes), len(self.order))), blocks(1)[0]
        leaves = trees.Leaves(self.starts, self.classes, self.shares)
        if masks := self.__dict__.get("masks"):
            trees.intersect_masks(
                rows, masks, leaves, blocks(self.width, np.int64), np.empty_like(masks.bits[0]), spare, votes
            )
        else:
            block = aligned((self.width * trees.BLOCK_ROWS,), np.float32, zeroed=False)
            trees.walk_trees(rows, self._nodes, leaves, block, np.empty((3, trees.BLOCK_ROWS), np.uint32), spare, votes)
        trees.elect(votes, self.order, len(self.roots), codes, probabilities)

    @cached_property
    def _nodes(self) -> trees.Nodes:
        is_leaf = self.lefts == 0
        thresholds = np.where(is_leaf, np.float32(np.inf), self.thresholds).view(np.uint32)
        lefts = np.where(is_leaf, np.arange(len(is_leaf), dtype=np.uint32), self.lefts)
        return trees.Nodes(np.column_stack([self.features * trees.BLOCK_ROWS, thresholds, lefts]).ravel(), self.roots)

    @property
    def chunk_rows(self) -> int:
        return max(
            rows_for(len(self.roots) * (10 if self.__dict__.get("masks") else 400), 8 * len(self.order)),
            trees.BLOCK_ROWS,
        )

    def is_sound(self, features: int, classes: int) -> bool:
        count = len(self.lefts)
        splits = np.flatnonzero(self.lefts)
        children = np.concatenate([self.roots, self.lefts[splits], self.lefts[splits].astype(np.int64) + 1])
        return (
            self.width == features
            and all(has_shape(array, np.uint32, count) for array in (self.features, self.lefts))
            and has_shape(self.thresholds, np.float32, count)
            and has_shape(self.roots, np.uint32, max(len(self.roots), 1))
            and has_shape(self.starts, np.uint32, count + 1)
            and has_shape(self.classes, np.uint32, self.starts[-1])
            and has_shape(self.shares, np.float64, self.starts[-1])
            and has_shape(self.order, np.uint32, classes)
            and np.array_equal(np.sort(children), np.arange(count))
            and bool((self.lefts[splits] > splits).all() and (self.starts[1:] >= self.starts[:-1]).all())
            and bool(
                (self.features < features).all() and (self.classes < classes).all() and (self.order < classes).all()
            )
        )


def _masks(forest: Trees) -> trees.Masks | None:
    """Leaf masks, for a forest small enough that they beat walking its trees."""
    splits, leaves = np.flatnonzero(forest.lefts), np.flatnonzero(forest.lefts == 0)
    if len(leaves) * forest.width > 4000 * len(forest.roots):
        return None
    steps, ends = Steps.of(forest.features[splits], forest.thresholds[splits], forest.width)
    if len(steps.thresholds) * (len(leaves) / 8 + 8 * len(forest.order)) > _MASK_BYTES:
        return None
    end_of = np.zeros(len(forest.lefts), int)
    end_of[splits] = ends

    spans = np.empty((2, len(forest.lefts), forest.width), np.int32)  # The first and last step that reach each node.
    level = forest.roots
    spans[0, level], spans[1, level] = steps.starts[:-1], steps.starts[1:] - 1
    while len(level := level[forest.lefts[level] > 0]):
        left, feature = forest.lefts[level], forest.features[level]
        spans[:, left] = spans[:, left + 1] = spans[:, level]
        spans[1, left, feature] = np.minimum(spans[1, left, feature], end_of[level])
        spans[0, left + 1, feature] = np.maximum(spans[0, left + 1, feature], end_of[level] + 1)
        level = np.concatenate([left, left + 1])

    firsts = forest.starts[leaves].clip(max=len(forest.shares) - 1)
    is_pure = (np.diff(forest.starts)[leaves] == 1) & (forest.shares[firsts] == 1)
    owner = np.where(is_pure, forest.classes[firsts].astype(int), -1)
    runs = [np.pad(own := leaves[owner == k], (0, -len(own) % 64), constant_values=-1) for k in np.unique(owner)]
    nodes = np.concatenate(runs)
    nodes = np.pad(nodes, (0, -len(nodes) % (64 * trees.WORDS)), constant_values=-1)
    owners = np.full(len(nodes) // 64 + 1, -1)
    owners[: sum(map(len, runs)) // 64] = np.repeat(np.unique(owner), [len(run) // 64 for run in runs])
    bits = aligned((len(steps.thresholds), len(nodes) // 64), np.uint64)
    for j in range(forest.width):
        step = np.arange(steps.starts[j], steps.starts[j + 1], dtype=np.int32)[:, None]
        reached = (spans[0, nodes, j] <= step) & (step <= spans[1, nodes, j]) & (nodes >= 0)
        bits[step[:, 0]] = np.packbits(reached, axis=1, bitorder="little").view(np.uint64)
    return trees.Masks(steps, bits, owners, nodes.astype(np.uint32))
