"""From the files that a user names to samples."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from classwise import limits
from classwise.errors import DataError, OptionError, counted, listing, warn
from classwise.formats.streams import display_name
from classwise.formats.tables import is_surely_table, read_batches
from classwise.methods.model import Model
from classwise.names import positions_by_name
from classwise.outputs import PathLike, Paths, as_paths
from classwise.reading import Reading
from classwise.samples import Labels, Samples

if TYPE_CHECKING:
    from classwise.raster.survey import Survey


class Labelled(NamedTuple):
    samples: Samples  # Grouped into the units that validation must hold out whole.
    unit: str
    survey: "Survey | None" = None
    parts: np.ndarray | None = None  # The polygon, point or patch of each sample.


def read_samples(image: Paths, labels: PathLike, **options: Any) -> Samples:
    """The pixels of an image under labelled areas, as `.X`, `.y` and `.groups` (the polygon or patch of each)."""
    return _survey(image, labels, Reading(**options), None).samples


def read_table(path: Paths, *, model: Any = None, **options: Any) -> Samples:
    """One table, or several joined, as `.X` and `.y`. Given a `model`, the features are made to match it."""
    from classwise.jobs.models import as_model

    samples = joined_tables(path, Reading(**options), None if model is None else as_model(model), needs_labels=False)
    if gaps := len(samples) - int(samples.complete_rows().sum()):
        warn(f"{names_of(path)}: {counted(gaps, 'row')} with a missing value, which X holds as NaN")
    return samples


def names_of(data: Paths) -> str:
    return listing(map(display_name, as_paths(data)), 3)


def is_image(data: Paths) -> bool:
    path = as_paths(data)[0]
    if not path.lower().endswith((".tif", ".tiff", ".jp2")) and is_surely_table(path):
        return False
    from classwise.raster.products import is_product
    from classwise.raster.source import is_raster

    return path.lower().endswith((".tif", ".tiff", ".jp2")) or is_product(path) or is_raster(path)


def read_labelled(data: Paths, labels: PathLike | None, reading: Reading, model: Model | None = None) -> Labelled:
    """Complete, labelled samples, with their features in the order of `model` if one is given."""
    if labels is not None:
        survey = _survey(data, labels, reading, model)
        samples, unit = survey.for_validation(reading.block_size)
        return Labelled(samples, unit, survey, survey.samples.groups)
    return held_by_row_or_group(gathered(usable_batches(data, reading, model), data))


def held_by_row_or_group(samples: Samples) -> Labelled:
    return Labelled(samples, "rows" if samples.groups is None else "groups")


def require_table(data: Paths) -> None:
    if is_image(data):
        raise OptionError(f"{as_paths(data)[0]} is an image, so it needs labelled areas; give them with --labels")


def usable_batches(data: Paths, reading: Reading, model: Model | None = None) -> Iterator[Samples]:
    """The rows that have a label and every feature. The others are counted, and reported at the end."""
    require_table(data)
    kept = incomplete = unlabelled = 0
    for batch in table_batches(data, reading, model, needs_labels=True):
        batch = replace(batch, labels=batch.labels or Labels.blank(len(batch)))
        complete, labelled = batch.complete_rows(), batch.codes >= 0
        incomplete += int((labelled & ~complete).sum())
        unlabelled += int((~labelled).sum())
        if not (complete & labelled).all():
            batch = batch.take(np.flatnonzero(complete & labelled))
        if len(batch):
            kept += len(batch)
            yield replace(batch, labels=batch.known_labels.compacted())
    counts = {"with a missing value": incomplete, "without a label": unlabelled}
    losses = " and ".join(f"{counted(count, 'row')} {cause}" for cause, count in counts.items() if count)
    if not kept:
        raise DataError(
            f"{names_of(data)} has only {losses}; check --field, and --drop any column that is mostly empty"
        )
    if losses:
        warn(f"{names_of(data)}: {losses} left out")


def joined_tables(data: Paths, reading: Reading, model: Model | None, needs_labels: bool) -> Samples:
    return gathered(table_batches(data, reading, model, needs_labels), data)


def gathered(batches: Iterable[Samples], data: Paths) -> Samples:
    parts, size = [], 0
    for batch in batches:
        parts.append(batch)
        size += batch.nbytes
        remedy = "pass --max-per-class, or train a method that streams (such as gaussian) without --folds"
        limits.require_memory(2 * size, f"holding {names_of(data)}", remedy)
    return Samples.joined(parts)


def table_batches(data: Paths, reading: Reading, model: Model | None, needs_labels: bool) -> Iterator[Samples]:
    """The rows of one table after another, with the columns of the first."""
    paths, first = as_paths(data), None
    for number, path in enumerate(paths):
        for batch in read_batches(path, reading, model, needs_labels):
            first = batch.take(slice(0)) if first is None else first
            if number and not model:
                batch = _aligned(batch, first, path)
            if len(paths) > 1 and batch.groups is not None:  # Two files' groups differ, whatever they are called.
                batch = replace(batch, groups=np.strings.add(f"{number}:", batch.groups.astype(str)))
            yield batch


def _aligned(batch: Samples, first: Samples, source: str) -> Samples:
    if (batch.groups is None) != (first.groups is None):
        raise DataError(f"only one of {source} and the first table has groups; give both a group column, or --drop it")
    if batch.feature_names and first.feature_names and batch.feature_names != first.feature_names:
        order = positions_by_name(first.feature_names, batch.feature_names, source)
        return replace(batch, X=batch.X[:, order], feature_names=first.feature_names)
    if batch.width != first.width and (batch.label_name or first.label_name):  # Only LIBSVM rows may leave out zeros.
        raise DataError(
            f"{source} has {batch.width} features, but the first table has {first.width}; give tables that match"
        )
    return batch


def _survey(image: Paths, labels: PathLike, reading: Reading, model: Model | None) -> "Survey":
    from classwise.raster.scene import open_scene
    from classwise.raster.survey import survey

    if str(as_paths(image)[0]).lower().endswith((".csv", ".tsv", ".parquet", ".libsvm")):
        raise OptionError(
            f"{as_paths(image)[0]} is a table, which holds its own labels; name their column with --field, not --labels"
        )
    return survey(open_scene(image, reading, model.features if model else None), labels, reading)
