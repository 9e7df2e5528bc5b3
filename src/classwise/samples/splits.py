"""Seeded splits and subsets of samples. None depends on what the classes are called."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from classwise.samples.labels import Labels, rows_by_class
from classwise.samples.samples import Samples

ALWAYS_TRAINS = -1
_HIGHEST_KEY = 2**64 - 1


def shuffle_keys(rows: np.ndarray, seed: int = 0) -> np.ndarray:
    """A pseudo-random key for each row number (SplitMix64), the same however the rows are batched."""
    keys = (rows.astype(np.uint64) + np.uint64((seed * 0x632BE59BD9B4E019 + 1) % 2**64)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


def capped_rows(labels: Labels, cap: int, keys: np.ndarray) -> np.ndarray:
    """In order, the `cap` rows of each class that have the lowest keys."""
    by_class = rows_by_class(labels.codes, len(labels.classes))
    kept = [rows[np.argpartition(keys[rows], cap)[:cap]] if len(rows) > cap else rows for rows in by_class]
    return np.sort(np.concatenate(kept))


def capped(samples: Samples, cap: int, seed: int = 0) -> Samples:
    if samples.known_labels.counts().max() <= cap:
        return samples
    return samples.take(capped_rows(samples.known_labels, cap, shuffle_keys(np.arange(len(samples)), seed)))


def assign_folds(labels: Labels, groups: np.ndarray | None, folds: int, seed: int = 0) -> np.ndarray:
    """Each row's fold, stratified by class, keeping groups whole.

    A class that would lie in one fold only cannot be both learnt and tested, so its rows get ALWAYS_TRAINS.
    """
    classes = len(labels.classes)
    if groups is None:
        fold = np.empty(len(labels.codes), np.int32)
        keys, dealt = shuffle_keys(np.arange(len(fold)), seed), 0
        for rows in sorted(rows_by_class(labels.codes, classes), key=lambda rows: rows[:1].tolist()):
            fold[rows[np.argsort(keys[rows])]] = (dealt + np.arange(len(rows))) % folds
            dealt += len(rows)
    else:
        fold = _deal_groups(labels, groups, folds, seed)
    spread = np.bincount(labels.codes * folds + fold, minlength=classes * folds).reshape(classes, folds) > 0
    fold[(spread.sum(axis=1) < 2)[labels.codes]] = ALWAYS_TRAINS
    return fold


def _deal_groups(labels: Labels, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Largest group first, each to the fold that has least of the group's classes."""
    classes = len(labels.classes)
    _, first_rows, group, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    cells, cell_sizes = np.unique(group * classes + labels.codes, return_counts=True)
    starts = np.searchsorted(cells, np.arange(len(sizes) + 1) * classes)
    shares = cell_sizes / labels.counts()[cells % classes]
    filled, totals = np.zeros((folds, classes)), np.zeros(folds)
    chosen = np.empty(len(sizes), np.int32)
    for index in np.lexsort((shuffle_keys(first_rows, seed), -sizes)):
        own = slice(starts[index], starts[index + 1])
        members = cells[own] % classes
        chosen[index] = fold = np.lexsort((totals, filled[:, members] @ shares[own]))[0]
        filled[fold, members] += shares[own]
        totals[fold] += sizes[index]
    return chosen[group]


def fold_rows(fold: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The training rows and the held-out rows of each fold."""
    for number in np.unique(fold[fold != ALWAYS_TRAINS]):
        yield np.flatnonzero(fold != number), np.flatnonzero(fold == number)


def tuning_splits(samples: Samples, folds: int, enough: int, seed: int = 0) -> list[tuple[np.ndarray, np.ndarray]]:
    """Splits for choosing a setting: only as many folds as hold out `enough` rows, by group where that is possible."""
    fold = assign_folds(samples.known_labels, samples.groups, folds, seed)
    if len(np.unique(samples.codes[fold != ALWAYS_TRAINS])) < 2:
        fold = assign_folds(samples.known_labels, None, folds, seed)
    splits = []
    for split in fold_rows(fold):
        splits.append(split)
        if sum(len(held) for _, held in splits) >= enough:
            break
    return splits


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

    def absorb(self, later: "Reservoir") -> None:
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
