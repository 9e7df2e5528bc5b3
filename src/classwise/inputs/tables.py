"""The rows of the tables that a user names, in batches: read here, or in pieces by the workers of a cluster."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np

from classwise.core import limits
from classwise.core.errors import DataError, OptionError, counted, listing, note, warn
from classwise.core.threads import distribute, is_distributed
from classwise.formats.streams import plain_suffix
from classwise.formats.tables.partitions import Partition, partitions_of
from classwise.formats.tables.reading import matched, read_batches
from classwise.formats.tables.request import Need, Request
from classwise.inputs.sources import Data, is_frame, is_image, is_path, name_of, sources_of
from classwise.methods.model import Model
from classwise.options.reading import MatchOptions, TableOptions
from classwise.recipe import Recipe, bind
from classwise.recipe.drift import check_table
from classwise.recipe.inputs import columns_called
from classwise.samples import Samples, is_sparse
from classwise.samples.fill import with_fill_missing


def open_tables(
    data: Data,
    options: TableOptions,
    labels: Need = Need.REQUIRED,
    model: Model | None = None,
    match: MatchOptions | None = None,
    features: tuple[str, ...] = (),
    beside: Data = None,
) -> Tables:
    """`beside` is any other table that the job reads with the same options."""
    if is_image(data):
        raise OptionError(f"{name_of(data)} is an image, so it needs labelled areas; give them with --labels")
    sources, match = sources_of(data), match or MatchOptions()
    everything = sources if beside is None else [*sources, *sources_of(beside)]
    forms = {plain_suffix(source) if is_path(source) else type(source) for source in everything}
    request = Request(options, labels, model, match.by_position, mixes_formats=len(forms) > 1)
    return Tables(sources, request, features, checks_units=not match.as_is)


@dataclass(eq=False)
class Tables:
    """One table after another, with the features of the request's model if it has one, and else of the first table."""

    sources: list[Any]
    request: Request
    features: tuple[str, ...] = ()  # To derive, where there is no model to say.
    checks_units: bool = True
    _first: Samples | None = None

    @property
    def name(self) -> str:
        return name_of(self.sources)

    @property
    def recipe(self) -> Recipe:
        """Without a model, it is known once the first rows are read."""
        if self.request.model:
            return self.request.model.recipe
        assert self._first is not None
        return replace(Recipe.of(self._first), features=self.features)

    def __iter__(self) -> Iterator[Samples]:
        bases: dict[int, int] = {}
        for number, source in enumerate(self.sources):
            for batch in self._read(Partition(source, number)):
                bases[number] = min(bases.get(number, 1), batch.index_base)
                yield batch
        if len(set(bases.values())) > 1:
            raise DataError(
                f"only some of {self.name} use index 0; pass --index-base 0 if all count from 0, "
                "or convert those that count from 1"
            )

    def whole(self) -> Samples:
        return gathered(self, self.name)

    def on_cluster[Result](
        self, function: Callable[[Iterator[Samples], Any], Result], extras: Iterable[Any] | None = None
    ) -> Iterator[Result]:
        """function(batches, extra) for each partition in order, run by the worker that reads it."""
        if any(is_path(source) and source == "-" for source in self.sources):
            raise OptionError("workers cannot read standard input; give a file that they can all see")
        next(iter(self))
        partitions = []
        for number, source in enumerate(self.sources):
            partitions += (
                partitions_of(source, number, self.request.options) if is_path(source) else [Partition(source, number)]
            )
        try:
            yield from distribute(partial(self._apply, function), zip(partitions, extras or repeat(None), strict=False))
        except DataError:
            deque(self, maxlen=0)  # A worker cannot number the faulty line, so it is found again from the top.
            raise

    def usable(self) -> Iterator[Samples]:
        """The rows that have a label and every feature. The others are counted, and reported at the end."""
        tally: Counter[str] = Counter()
        if is_distributed():
            for batches, own in self.on_cluster(_usable_list):
                tally += own
                yield from batches
        else:
            yield from usable_rows(self, tally)
        report_losses(tally, self.name)

    def _apply[Result](
        self, function: Callable[[Iterator[Samples], Any], Result], task: tuple[Partition, Any]
    ) -> Result:
        return function(self._read(task[0]), task[1])

    def _read(self, partition: Partition) -> Iterator[Samples]:
        model, name = self.request.model, name_of(partition.source)
        for count, batch in enumerate(_batches(partition, self.request)):
            if self._first is None:
                self._first = batch.take(np.empty(0, int))
            if partition.number and not model:
                batch = _aligned(batch, self._first, name)
            # Two scenes' polygons differ, whatever their numbers. A column that the user names is meant across files.
            if len(self.sources) > 1 and batch.groups is not None and not self.request.options.group:
                batch = replace(batch, groups=np.strings.add(f"{partition.number}:", batch.groups.astype(str)))
            if model and model.profile.size and self.checks_units and not is_sparse(batch.X):
                batch = replace(batch, X=with_fill_missing(batch.X, *model.profile[:2, : batch.width]))
            if self.features or (model and model.recipe.features):
                batch = replace(batch, X=self.recipe.derive(batch.X), feature_names=self.recipe.feature_names)
            if model and self.checks_units and not (count or partition.piece) and not is_sparse(batch.X):
                probe = batch.take(slice(None, None, batch.X.size // 2**15 + 1))
                check_table(name, batch.feature_name(0), probe.X[probe.complete_rows()], model.profile)
            yield batch


def _batches(partition: Partition, request: Request) -> Iterator[Samples]:
    source, name = partition.source, name_of(partition.source)
    if is_path(source):
        return read_batches(partition, request)
    if hasattr(source, "collect"):  # A lazy Polars frame.
        source = source.collect()
    if not is_frame(source) and not isinstance(source, Samples) and getattr(source, "ndim", 0) != 2:
        raise DataError(f"{name} is not a table; give a file, a pandas or Polars frame, or Samples.of(X, y)")
    if not (len(source) if isinstance(source, Samples) else source.shape[0]):
        raise DataError(f"{name} has no rows of data")
    if is_frame(source):
        from classwise.formats.tables import columns, frames

        request.check_options(name, "a data frame")
        return columns.planned_batches(*frames.memory_frames(source, name), request)
    request.check_options(name, "a matrix")
    samples = source if isinstance(source, Samples) else Samples.of(source)
    if samples.labels is None and request.labels is Need.REQUIRED:
        raise DataError(f"{name} has no labels; give Samples.of(X, y)")
    return iter([matched(samples, name, request)])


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


def report_losses(tally: Counter[str], source: str) -> None:
    losses = " and ".join(
        f"{counted(count, 'row')} {cause}" for cause, count in sorted(tally.items()) if count and cause != "kept"
    )
    if not tally["kept"]:
        raise DataError(f"{source} has only {losses}; check --field, and --drop any column that is mostly empty")
    if losses:
        warn(f"{source}: {losses} left out")


def gathered(batches: Iterable[Samples], source: str) -> Samples:
    parts, size = [], 0
    for batch in batches:
        parts.append(batch)
        size += batch.nbytes
        remedy = "pass --max-per-class, or train a method that streams (such as gaussian) without --folds"
        limits.require_memory(2 * size, f"holding {source}", remedy)
    return Samples.joined(parts)


def _aligned(batch: Samples, first: Samples, source: str) -> Samples:
    if (batch.groups is None) != (first.groups is None):
        raise DataError(f"only one of {source} and the first table has groups; give both a group column, or --drop it")
    if batch.feature_names and first.feature_names and batch.feature_names != first.feature_names:
        if extra := set(batch.feature_names) - set(first.feature_names):
            note(f"{source}: only the first table's features are used, which do not include {listing(sorted(extra))}")
        order = bind(Recipe.of(first), columns_called(batch.feature_names), source, noun="feature")
        return replace(batch, X=batch.X[:, order], feature_names=first.feature_names)
    if batch.width != first.width and (batch.label_name or first.label_name):  # Only LIBSVM rows may leave out zeros.
        raise DataError(
            f"{source} has {batch.width} features, but the first table has {first.width}; give tables that match"
        )
    return batch
