"""The rows of the tables that a user names, in batches: read here, or in pieces by the workers of a cluster."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import Any, TypeVar

import numpy as np

from classwise.core import limits
from classwise.core.errors import DataError, OptionError, counted, listing, note, warn
from classwise.core.names import positions_by_name
from classwise.core.outputs import Paths, as_paths
from classwise.core.threads import distribute, is_distributed
from classwise.formats.streams import display_name
from classwise.formats.tables import read_batches
from classwise.formats.tables.partitions import Partition, partitions_of
from classwise.methods.model import Model
from classwise.reading import Reading
from classwise.samples import Samples

Result = TypeVar("Result")


def names_of(data: Paths) -> str:
    return listing(map(display_name, as_paths(data)), 3)


@dataclass(eq=False)
class Tables:
    """One table after another, with the columns of `model` if there is one, and else those of the first table."""

    data: Paths
    reading: Reading
    model: Model | None = None
    needs_labels: bool = True
    _first: Samples | None = None

    def __iter__(self) -> Iterator[Samples]:
        bases: dict[str, int] = {}
        for number, path in enumerate(as_paths(self.data)):
            for batch in self._read(Partition(path, number)):
                bases[path] = min(bases.get(path, 1), batch.index_base)
                yield batch
        if len(set(bases.values())) > 1:
            warn(
                f"only some of {names_of(self.data)} use index 0; all are taken to count from 0, "
                "so convert any that count from 1"
            )

    def whole(self) -> Samples:
        return gathered(self, self.data)

    def on_cluster(
        self, function: Callable[[Iterator[Samples], Any], Result], extras: Iterable[Any] | None = None
    ) -> Iterator[Result]:
        """function(batches, extra) for each partition in order, run by the worker that reads it."""
        paths = as_paths(self.data)
        if "-" in paths:
            raise OptionError("workers cannot read standard input; give a file that they can all see")
        self._first = next(iter(self)).take(np.empty(0, int))
        partitions = [piece for number, path in enumerate(paths) for piece in partitions_of(path, number, self.reading)]
        try:
            yield from distribute(partial(self._apply, function), zip(partitions, extras or repeat(None), strict=False))
        except DataError:
            deque(self, maxlen=0)  # A worker cannot number the faulty line, so it is found again from the top.
            raise

    def _apply(self, function: Callable[[Iterator[Samples], Any], Result], task: tuple[Partition, Any]) -> Result:
        return function(self._read(task[0]), task[1])

    def _read(self, partition: Partition) -> Iterator[Samples]:
        for batch in read_batches(partition, self.reading, self.model, self.needs_labels):
            self._first = batch.take(np.empty(0, int)) if self._first is None else self._first
            if partition.number and not self.model:
                batch = _aligned(batch, self._first, partition.path)
            # Two scenes' polygons differ, whatever their numbers. A column that the user names is meant across files.
            if len(as_paths(self.data)) > 1 and batch.groups is not None and not self.reading.group:
                batch = replace(batch, groups=np.strings.add(f"{partition.number}:", batch.groups.astype(str)))
            yield batch

    def usable(self) -> Iterator[Samples]:
        """The rows that have a label and every feature. The others are counted, and reported at the end."""
        tally: Counter[str] = Counter()
        if is_distributed():
            for batches, own in self.on_cluster(_usable_list):
                tally += own
                yield from batches
        else:
            yield from usable_rows(self, tally)
        report_losses(tally, self.data)


def usable_rows(batches: Iterable[Samples], tally: Counter[str]) -> Iterator[Samples]:
    for batch in batches:
        batch = replace(batch, labels=batch.labels_or_blanks)
        complete, labelled = batch.complete_rows(), batch.codes >= 0
        tally.update(
            {"with a missing value": int((labelled & ~complete).sum()), "without a label": int((~labelled).sum())}
        )
        if not (complete & labelled).all():
            batch = batch.take(np.flatnonzero(complete & labelled))
        if len(batch):
            tally["kept"] += len(batch)
            yield replace(batch, labels=batch.known_labels.compacted())


def _usable_list(batches: Iterator[Samples], _: None) -> tuple[list[Samples], Counter[str]]:
    tally: Counter[str] = Counter()
    return list(usable_rows(batches, tally)), tally


def report_losses(tally: Counter[str], data: Paths) -> None:
    losses = " and ".join(
        f"{counted(count, 'row')} {cause}" for cause, count in sorted(tally.items()) if count and cause != "kept"
    )
    if not tally["kept"]:
        raise DataError(
            f"{names_of(data)} has only {losses}; check --field, and --drop any column that is mostly empty"
        )
    if losses:
        warn(f"{names_of(data)}: {losses} left out")


def gathered(batches: Iterable[Samples], data: Paths) -> Samples:
    parts, size = [], 0
    for batch in batches:
        parts.append(batch)
        size += batch.nbytes
        remedy = "pass --max-per-class, or train a method that streams (such as gaussian) without --folds"
        limits.require_memory(2 * size, f"holding {names_of(data)}", remedy)
    return Samples.joined(parts)


def _aligned(batch: Samples, first: Samples, source: str) -> Samples:
    if (batch.groups is None) != (first.groups is None):
        raise DataError(f"only one of {source} and the first table has groups; give both a group column, or --drop it")
    if batch.feature_names and first.feature_names and batch.feature_names != first.feature_names:
        if extra := set(batch.feature_names) - set(first.feature_names):
            note(f"{source}: only the first table's features are used, which do not include {listing(sorted(extra))}")
        order = positions_by_name(first.feature_names, batch.feature_names, source)
        return replace(batch, X=batch.X[:, order], feature_names=first.feature_names)
    if batch.width != first.width and (batch.label_name or first.label_name):  # Only LIBSVM rows may leave out zeros.
        raise DataError(
            f"{source} has {batch.width} features, but the first table has {first.width}; give tables that match"
        )
    return batch
