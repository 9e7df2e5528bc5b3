"""Gradient-boosted decision stumps. Their sum is one look-up table a feature, however many rounds there were."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

import numpy as np

from classwise.core.threads import Team, slices, thread_count
from classwise.kernels.batch import Batch
from classwise.kernels.posterior import score_blocks, softmax
from classwise.kernels.runtime.simd import DOUBLE_LANES, aligned, blocks
from classwise.kernels.sparse import Sparse, places_among
from classwise.kernels.steps import CLASS_LANES, Steps, sum_tables
from classwise.kernels.trees import stumps
from classwise.kernels.trees.newton import LARGEST_STEP, RIDGE
from classwise.kernels.trees.stumps import BINS, GROUP, Binned
from classwise.methods.boosting import boost, learning_rate_option, rounds_option
from classwise.methods.method import Fit
from classwise.methods.model import Rule, has_shape, rows_for
from classwise.methods.options import PerClass, class_weight_option, row_weights, seed_option
from classwise.methods.trees.ranking import RankedMethod, Ranking
from classwise.samples import Samples

_SLOPE_ROWS = 4096


@dataclass(eq=False, repr=False)
class BoostedStumps(RankedMethod):
    """Newton boosting of the softmax loss, with one stump for each class in each round."""

    name: ClassVar[str] = "boosted-stumps"
    most_ranks: ClassVar[int] = BINS
    rounds: int | str = rounds_option()
    learning_rate: float = learning_rate_option(0.5)
    class_weight: PerClass = class_weight_option()
    seed: int = seed_option()

    def from_ranks(self, ranking: Ranking, samples: Samples) -> Fit:
        places = samples.known_labels.places_by_appearance()
        weights = row_weights(samples, self.class_weight)
        binned, sizes = _binned(ranking, len(samples)), np.diff(ranking.ranks.offsets)
        edges = ranking.ranks.edges / ranking.gain.repeat(sizes) + ranking.centre.repeat(sizes)
        with Team() as team:
            booster = _Booster(binned, places[samples.codes], weights / weights.mean(), self.learning_rate, team)
            chosen = boost(booster, samples, self.rounds, self.seed)
        return Fit(_tabulated(np.array(booster.rounds)[:, places], booster.start[places], binned, edges), chosen=chosen)


@dataclass(frozen=True, eq=False, repr=False)
class StepTables(Rule, kind="step-tables"):
    """Scores are offsets + the sum over features of table[step], and P is proportional to exp(-score / 2)."""

    thresholds: np.ndarray
    starts: np.ndarray
    table: np.ndarray  # (steps, classes), padded to a multiple of CLASS_LANES
    offsets: np.ndarray

    def decide(self, rows: Batch | Sparse, codes: np.ndarray, probabilities: np.ndarray) -> None:
        if isinstance(rows, Sparse):
            narrow, places = self._narrowed
            narrow.decide(Batch.of(rows.selected(places, len(narrow.starts) - 1)), codes, probabilities)
            return
        classes = len(self.offsets)
        scores = score_blocks(len(codes), classes)
        scratch = (
            blocks(len(self.thresholds) - len(self.starts) + 1, np.int64),
            np.empty((DOUBLE_LANES, self.table.shape[1])),
        )
        sum_tables(rows, Steps(self.thresholds, self.starts), self.table, *scratch, scores)
        softmax(scores, self.offsets, np.arange(classes + 1), np.inf, blocks(classes), codes, probabilities)

    @cached_property
    def _narrowed(self) -> tuple[StepTables, np.ndarray]:
        """The same rule on only the features that it splits and a last, idle one; and each feature's place there."""
        sizes = np.diff(self.starts)
        used = sizes > 1
        steps = np.append(np.flatnonzero(np.repeat(used, sizes)), len(self.thresholds) - 1)
        starts = np.cumsum([0, *sizes[used], 1])
        return StepTables(self.thresholds[steps], starts, self.table[steps], self.offsets), places_among(used)

    @property
    def takes_sparse(self) -> bool:
        return True

    @property
    def chunk_rows(self) -> int:
        used = len(self._narrowed[0].starts)
        return rows_for(used * (100 + 4 * len(self.offsets)) + len(self.starts), 8 * (used + len(self.offsets)))

    def is_sound(self, features: int, classes: int) -> bool:
        return (
            has_shape(self.starts, np.int64, features + 1)
            and self.starts[0] == 0
            and bool((self.starts[1:] > self.starts[:-1]).all())
            and has_shape(self.thresholds, np.float64, self.starts[-1])
            and has_shape(self.table, np.float64, self.starts[-1], classes + -classes % CLASS_LANES)
            and has_shape(self.offsets, np.float64, classes)
        )


def _tabulated(rounds: np.ndarray, start: np.ndarray, binned: Binned, edges: np.ndarray) -> StepTables:
    """Sum stumps, given as (rounds, classes, (feature, bin, left, right))."""
    classes = len(start)
    features, bins, left, right = rounds.reshape(-1, 4).T
    features, owners, splits = features.astype(int), np.arange(len(left)) % classes, left != right
    steps, ends = Steps.of(
        features[splits], edges[binned.offsets[features] + bins.astype(int)][splits], len(binned.commonest)
    )
    table = np.zeros((len(steps.thresholds), classes + -classes % CLASS_LANES))
    np.add.at(table, (ends + 1, owners[splits]), -2 * (right - left)[splits])
    for j in np.unique(features):
        span = table[steps.starts[j] : steps.starts[j + 1]]
        span.cumsum(axis=0, out=span)
    return StepTables(*steps, table, -2 * (start + np.bincount(owners, left, classes)))


def _binned(ranking: Ranking, rows: int) -> Binned:
    ranks, width = ranking.ranks, len(ranking.centre)
    entries = np.empty(len(ranks.values) + 1, np.uint32), np.empty(len(ranks.values) + 1, np.uint8)
    binned = Binned(np.zeros(width + 1, np.uint64), *entries, np.empty(width, np.int64), ranks.offsets)
    stumps.drop_commonest(ranks, rows, np.empty(BINS, np.int64), binned)
    return binned


class _Booster:
    def __init__(self, binned: Binned, codes: np.ndarray, weights: np.ndarray, rate: float, team: Team) -> None:
        self.binned, self.codes, self.own_weights, self.rate, self.team = binned, codes, weights, rate, team
        self.start = np.log(np.bincount(codes, weights))
        groups, features = -(-len(self.start) // GROUP), len(binned.commonest)
        self.scores, self.slopes = (aligned((groups, len(codes), size), np.float32) for size in (GROUP, 2 * GROUP))
        self.rounds: list[np.ndarray] = []
        self.rewind(0)
        # The best split does not depend on how the features are shared out, so each thread takes one equal part.
        work = binned.starts + 4 * binned.offsets
        cuts = np.searchsorted(
            work, np.linspace(0, work[-1], 1 + (thread_count() if work[-1] * groups > 50_000 else 1))
        )
        self.feature_spans = list(pairwise(np.unique([0, *cuts[1:-1], features]).tolist()))
        self.scratch = [
            (aligned((stumps.HISTOGRAM_BINS, 2 * GROUP), np.float32), np.empty(stumps.HISTOGRAM_BINS, np.uint64))
            for _ in self.feature_spans
        ]

    def hold_out(self, rows: np.ndarray) -> None:
        self.weights = self.own_weights.astype(np.float32)
        self.weights[rows] *= -1
        self._update()

    def rewind(self, rounds: int) -> None:
        self.scores[:] = 0
        self.offsets = np.pad(self.start, (0, -len(self.start) % GROUP), constant_values=-1e30)
        del self.rounds[rounds:]
        for chosen in self.rounds:
            self._add(chosen)

    def advance(self) -> float:
        found, sums = (
            np.zeros((len(self.feature_spans), len(self.scores), 5, GROUP), np.float32),
            self.sums.astype(np.float32),
        )
        self.team.run(
            lambda at: stumps.best_splits(
                self.binned, *self.feature_spans[at], self.slopes, sums, *self.scratch[at], found[at]
            ),
            len(found),
        )
        count = len(self.start)
        offers = found.transpose(0, 2, 1, 3).reshape(len(found), 5, -1)
        _, features, bins, *left = offers[offers[:, 0, :count].argmax(axis=0), :, np.arange(count)].T
        whole = self.sums.reshape(-1, 2, GROUP).transpose(1, 0, 2).reshape(2, -1)[:, :count]
        sides = np.array([left, whole - left])
        leaves = self.rate * np.clip(-sides[:, 0] / (np.maximum(sides[:, 1], 0) + RIDGE), -LARGEST_STEP, LARGEST_STEP)
        is_constant = self.binned.offsets[features.astype(int) + 1] - self.binned.offsets[features.astype(int)] <= 1
        leaves = np.where(is_constant, 0, leaves * ((count - 1) / count))
        self.rounds.append(np.column_stack([features, bins, *leaves]))
        self._add(self.rounds[-1])
        return self._update()

    def _add(self, chosen: np.ndarray) -> None:
        spans = slices(len(chosen), GROUP if self.scores.size > 2**18 else len(chosen))
        self.team.run(
            lambda at: stumps.add_stumps(
                self.binned, chosen, spans[at].start, spans[at].stop, self.scores, self.offsets
            ),
            len(spans),
        )

    def _update(self) -> float:
        spans, offsets = slices(len(self.codes), _SLOPE_ROWS), self.offsets.astype(np.float32)
        sums = np.zeros((len(spans), len(self.scores), 2 * GROUP))
        arrays = self.scores, offsets, self.codes, self.weights
        losses = self.team.run(
            lambda at: stumps.update_slopes(*arrays, spans[at].start, spans[at].stop, self.slopes, sums[at]), len(spans)
        )
        self.sums = sums.sum(axis=0)
        return sum(losses)
