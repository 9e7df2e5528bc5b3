"""The samples that a job holds, and which of them train and which are scored."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from classwise.samples.samples import Samples
from classwise.samples.splits import Reservoir, capped_rows, lowest_key, shuffle_keys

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

    @staticmethod
    def of_table(samples: Samples) -> "TrainingSet":
        return TrainingSet(samples, "rows" if samples.groups is None else "groups")

    @staticmethod
    def capping_reservoir(cap: int, seed: int, width: int) -> Reservoir:
        return Reservoir(cap, seed, overall=min(_SCORED_ROWS, _SCORED_VALUES // width))

    def drawn_by(self, reservoir: Reservoir, cap: int | None) -> "TrainingSet":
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

    def scored_rows(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.scored is None else rows[self.scored[rows]]

    def take(self, rows: np.ndarray) -> "TrainingSet":
        keys, scored = (None if values is None else values[rows] for values in (self.keys, self.scored))
        return replace(self, samples=self.samples.take(rows), keys=keys, scored=scored)
