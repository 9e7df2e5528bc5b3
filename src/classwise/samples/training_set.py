"""The samples that a job holds, and which of them train and which are scored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from classwise.samples.reservoir import Reservoir, lowest_key
from classwise.samples.samples import Samples
from classwise.samples.splits import capped_rows, shuffle_keys

_SCORED_ROWS = 200_000
_SCORED_VALUES = 2**24


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """A cap, or a floor for rare classes, changes the classes' proportions. So only a fair sample is scored."""

    samples: Samples  # Grouped into the units that validation must hold out whole.
    unit: str
    cap: int | None = None  # Rows of each class that train.
    keys: np.ndarray | None = None  # The rows with the lowest are the ones.
    scored: np.ndarray | None = None  # None for all.
    pixels: np.ndarray | None = None  # The row and the column of each, in reading order, if they are an image's.
    halo: int = 0  # No sample trains within so many pixels of one that is held out.

    @staticmethod
    def of_table(samples: Samples) -> TrainingSet:
        return TrainingSet(samples, "rows" if samples.groups is None else "groups")

    @staticmethod
    def capping_reservoir(cap: int, seed: int, width: int) -> Reservoir:
        return Reservoir(cap, seed, overall=min(_SCORED_ROWS, _SCORED_VALUES // width))

    def drawn_by(self, reservoir: Reservoir, cap: int | None) -> TrainingSet:
        """For samples that are the contents of a reservoir."""
        keys = shuffle_keys(reservoir.contents()[1], reservoir.seed)
        scored = keys <= lowest_key(keys, reservoir.overall)
        return replace(self, cap=cap, keys=keys, scored=None if scored.all() else scored)

    @cached_property
    def training(self) -> Samples:
        return self.samples.take(self.training_rows(np.arange(len(self.samples)))) if self.cap else self.samples

    def training_rows(self, rows: np.ndarray) -> np.ndarray:
        if self.cap is None or self.keys is None:
            return rows
        return rows[capped_rows(self.samples.known_labels.take(rows), self.cap, self.keys[rows])]

    def apart_from(self, rows: np.ndarray, held: np.ndarray) -> np.ndarray:
        """Those of the rows that are over a halo away from every held-out one, unless that leaves a single class."""
        if not self.halo or self.pixels is None:
            return rows
        width = int(self.pixels[:, 1].max()) + self.halo + 1
        places = self.pixels[:, 0] * width + self.pixels[:, 1]
        own, others, is_near = places[rows], np.append(places[held], 2**62), np.zeros(len(rows), bool)
        for shift in range(-self.halo * width, self.halo * width + 1, width):
            is_near |= others[np.searchsorted(others, own + shift - self.halo)] <= own + shift + self.halo
        codes = self.samples.codes[rows]
        is_lost = np.bincount(codes[~is_near], minlength=len(self.samples.classes)) == 0
        return rows[~is_near] if (~is_lost).sum() > 1 else rows[~is_near | is_lost[codes]]

    def scored_rows(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.scored is None else rows[self.scored[rows]]

    def take(self, rows: np.ndarray) -> TrainingSet:
        keys, scored, pixels = (None if own is None else own[rows] for own in (self.keys, self.scored, self.pixels))
        return replace(self, samples=self.samples.take(rows), keys=keys, scored=scored, pixels=pixels)

    def with_columns(self, columns: Sequence[int]) -> TrainingSet:
        samples = self.samples
        names = samples.feature_names and tuple(samples.feature_names[at] for at in columns)
        return replace(self, samples=replace(samples, X=samples.X.take(columns, axis=1), feature_names=names))
