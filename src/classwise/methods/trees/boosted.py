"""Gradient-boosted trees."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from classwise.core.errors import DataError
from classwise.core.limits import require_memory
from classwise.core.threads import Team, slices, thread_count
from classwise.kernels.trees import newton
from classwise.kernels.trees.nodes import Nodes
from classwise.methods.boosting import MOST_ROUNDS, boost, learning_rate_option, rounds_option
from classwise.methods.method import Fit
from classwise.methods.options import PerClass, class_weight_option, row_weights, seed_option
from classwise.methods.trees.ensemble import Sums
from classwise.methods.trees.forest import depth_option
from classwise.methods.trees.ranking import RankedMethod, Ranking
from classwise.samples import Samples

MOST_FEATURES = 10_000
_THREAD_CELLS = 20_000  # Rows times classes, below which a round is shorter than waking a thread.


@dataclass(eq=False, repr=False)
class BoostedTrees(RankedMethod):
    """Newton boosting of the softmax loss, with one tree for each class in each round."""

    name: ClassVar[str] = "boosted-trees"
    most_ranks: ClassVar[int] = newton.BINS
    rounds: int | str = rounds_option()
    depth: int = depth_option(6, most=12)
    learning_rate: float = learning_rate_option(0.15)
    class_weight: PerClass = class_weight_option()
    seed: int = seed_option()

    def check_size(self, samples: Samples) -> None:
        if samples.width > MOST_FEATURES:
            raise DataError(
                f"boosted trees suit at most {MOST_FEATURES:,} features, not {samples.width:,}; "
                "use svm, forest or boosted-stumps"
            )
        require_memory(4.0 * len(samples) * samples.width, "the ranks of the features", "pass --max-per-class")

    def from_ranks(self, ranking: Ranking, samples: Samples) -> Fit:
        places = samples.known_labels.places_by_appearance()
        with Team() as team:
            booster = _Booster(self, ranking, places[samples.codes], row_weights(samples, self.class_weight), team)
            # Too few rows of a rare class are held out to show that it is still climbing from its prior.
            climb = np.ptp(booster.start) / (self.learning_rate * newton.LARGEST_STEP)
            chosen = boost(booster, samples, self.rounds, self.seed, min(math.ceil(1.5 * climb), MOST_ROUNDS))
        return Fit(_rule(booster, ranking, places), chosen=chosen)


class _Booster:
    def __init__(self, method: BoostedTrees, ranking: Ranking, codes: np.ndarray, weights: np.ndarray, team: Team):
        sizes, padding = np.diff(ranking.ranks.offsets), (0, -len(codes) % newton.ROW_LANES)
        columns = np.pad(ranking.columns(np.arange(len(sizes)), len(codes)).astype(np.uint8), ((0, 0), padding))
        self.team, self.weights = team, np.pad(weights / weights.mean(), padding).astype(np.float32)
        codes = np.pad(codes, padding).astype(np.int32)
        self.problem = newton.Problem(columns, sizes, codes, self.weights.copy(), method.depth, method.learning_rate)
        self.start = np.log(np.bincount(codes, self.weights))
        self.scores = self.start[:, None].repeat(len(codes), axis=1).astype(np.float32)
        self.probabilities = np.empty_like(self.scores)
        classes = len(self.start)
        self.owners = [1] if classes == 2 else list(range(classes))  # Of two classes, one tree mirrors the other.
        self.tries = min(len(sizes), newton.GROUP * math.ceil(math.sqrt(len(sizes)) / 3))
        self.states = np.random.SeedSequence(method.seed).generate_state(classes, np.uint64)[:, None].copy()
        self.threads = min(thread_count(), len(self.owners)) if self.scores.size > _THREAD_CELLS else 1
        self.work = [newton.Workspace.of(len(codes), len(sizes), self.tries, method.depth) for _ in range(self.threads)]
        self.rounds: list[list[Nodes]] = []

    def hold_out(self, rows: np.ndarray) -> None:
        self.held = rows
        self.problem.weights[:] = self.weights
        self.problem.weights[rows] = 0
        self._update()

    def rewind(self, rounds: int) -> None:
        for trees in self.rounds[rounds:]:
            for k, nodes in zip(self.owners, trees, strict=True):
                self._add(nodes, k, -1.0, self.work[0])
        del self.rounds[rounds:]

    def advance(self) -> float:
        waiting, grown = list(self.owners), {}

        def grow(thread: int) -> None:
            work = self.work[thread]
            for k in _taken(waiting):
                nodes = Nodes.empty(2 ** (self.problem.depth + 1))
                count = newton.grow_tree(
                    self.problem, k, self.probabilities[k], self.tries, self.states[k], work, nodes
                )
                grown[k] = Nodes(*(part[: int(count)] for part in nodes))
                self._add(grown[k], k, 1.0, work)

        self.team.run(grow, self.threads)
        self.rounds.append([grown[k] for k in self.owners])
        self._update()
        of_truth = self.probabilities[self.problem.codes[self.held], self.held]
        return -float(self.weights[self.held] @ np.log(of_truth, dtype=np.float64))

    def _add(self, nodes: Nodes, k: int, sign: float, work: newton.Workspace) -> None:
        newton.add_tree(self.problem.columns, nodes, sign, np.flatnonzero(nodes.lefts), work, self.scores[k])

    def _update(self) -> None:
        rows = self.scores.shape[1]
        parts = self.threads if self.scores.size > 10 * _THREAD_CELLS else 1
        spans = slices(rows, math.ceil(rows / parts / newton.ROW_LANES) * newton.ROW_LANES)
        self.team.run(
            lambda at: newton.update_probabilities(self.scores, spans[at].start, spans[at].stop, self.probabilities),
            len(spans),
        )


def _taken(waiting: list[int]) -> Iterator[int]:
    """The items that this thread takes from a list that others take from too."""
    with suppress(IndexError):
        while True:
            yield waiting.pop()


def _rule(booster: _Booster, ranking: Ranking, places: np.ndarray) -> Sums:
    trees = [nodes for own in booster.rounds for nodes in own]
    features, values, lefts = map(np.concatenate, zip(*trees, strict=True))
    sizes, is_leaf = [len(nodes.lefts) for nodes in trees], lefts == 0
    owners = np.tile(np.argsort(places)[booster.owners], len(booster.rounds)).repeat(sizes)
    ranks = np.where(is_leaf, 0, values).astype(int)
    return Sums(
        features=np.where(is_leaf, len(places) - 1 + is_leaf.cumsum(), features).astype(np.uint32),
        thresholds=np.where(is_leaf, 0, ranking.ranks.edges[ranking.ranks.offsets[features] + ranks]),
        lefts=lefts,
        roots=np.cumsum([0, *sizes]),
        starts=np.arange(is_leaf.sum() + 1, dtype=np.uint32),
        classes=owners[is_leaf].astype(np.uint32),
        shares=-2 * values[is_leaf].astype(np.float64),
        centre=ranking.centre,
        gain=ranking.gain,
        offsets=-2 * booster.start[places],
    )
