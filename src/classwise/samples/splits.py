"""Seeded splits and subsets of samples. None depends on what the classes are called."""

from collections.abc import Iterator

import numpy as np

from classwise.samples.labels import Labels, rows_by_class
from classwise.samples.samples import Samples

ALWAYS_TRAINS = -1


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
