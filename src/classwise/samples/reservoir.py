"""A seeded sample of a stream of rows, which does not depend on its batches."""

from typing import Any

import numpy as np

from classwise.samples.labels import Labels, rows_by_class
from classwise.samples.samples import Samples
from classwise.samples.splits import shuffle_keys

_HIGHEST_KEY = 2**64 - 1


class Reservoir:
    """Of a stream of batches, a seeded sample: `cap` rows of each class, and `overall` rows whatever their class.

    It keeps the rows with the lowest keys, so it does not depend on how the stream is cut or ordered.
    """

    def __init__(self, cap: int, seed: int = 0, overall: int = 0) -> None:
        self.cap, self.seed, self.overall = cap, seed, overall
        self._parts: list[tuple[Samples, np.ndarray]] = []
        self._ceilings: dict[Any, int] = {}  # For each class that is full, the highest key that could still enter.

    def add(self, batch: Samples, numbers: np.ndarray) -> None:
        """`numbers` tell the rows apart from all others in the stream."""
        self._keep(batch, numbers)
        if sum(len(numbers) for _, numbers in self._parts) > 2 * len(self._parts[0][1]):
            self.contents()

    def could_keep(self, labels: Labels, numbers: np.ndarray) -> np.ndarray:
        """Which rows are worth adding, which spares a reader from gathering the rest."""
        ceilings = np.array([self._ceilings.get(name, _HIGHEST_KEY) for name in labels.classes.tolist()], np.uint64)
        return shuffle_keys(numbers, self.seed) <= ceilings[labels.codes]

    def absorb(self, later: Reservoir) -> None:
        for part in later._parts:
            self.add(*part)

    def contents(self) -> tuple[Samples, np.ndarray]:
        """The sample and its rows' numbers, in their order."""
        if len(self._parts) > 1:
            batches, numbers = zip(*self._parts, strict=True)
            self._parts = []
            self._keep(Samples.joined(list(batches)), np.concatenate(numbers))
        return self._parts[0]

    def samples(self) -> Samples:
        return self.contents()[0]

    def _keep(self, batch: Samples, numbers: np.ndarray) -> None:
        keys, labels = shuffle_keys(numbers, self.seed), batch.known_labels
        common = lowest_key(keys, self.overall)
        kept = keys <= common
        for name, rows in zip(labels.classes.tolist(), rows_by_class(labels.codes, len(labels.classes)), strict=True):
            own = lowest_key(keys[rows], self.cap)
            kept[rows] |= keys[rows] <= own
            self._ceilings[name] = min(max(own, common), self._ceilings.get(name, _HIGHEST_KEY))
        rows = np.flatnonzero(kept)
        rows = rows[np.argsort(numbers[rows], kind="stable")]
        self._parts.append((batch.take(rows), numbers[rows]))


def lowest_key(keys: np.ndarray, count: int) -> int:
    """The key that just so many keys do not exceed."""
    if count == 0:
        return 0
    if len(keys) < count:
        return _HIGHEST_KEY
    return int(np.partition(keys, count - 1)[count - 1])
