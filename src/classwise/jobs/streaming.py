"""Training on tables that need not fit in memory."""

from collections.abc import Iterable, Iterator
from itertools import chain

from classwise.errors import DataError
from classwise.jobs.inputs import gathered, names_of
from classwise.methods.accumulator import Accumulator
from classwise.methods.method import Method, MomentMethod
from classwise.methods.model import Model
from classwise.outputs import Paths
from classwise.samples import Samples
from classwise.splits import Reservoir

_LEAST_BATCH_BYTES = 2**24


def capped_stream(batches: Iterable[Samples], cap: int, seed: int) -> Samples:
    reservoir, rows = Reservoir(cap, seed), 0
    for batch in batches:
        reservoir.add(batch, rows)
        rows += len(batch)
    return reservoir.samples()


def train_on_stream(method: Method, batches: Iterator[Samples], data: Paths) -> Model:
    """In bounded memory where the method allows, else on all rows at once."""
    first = next(batches)
    batches = chain([first], batches)
    if not (isinstance(method, MomentMethod) and method.trains_on_moments(first.width)):
        return method.train(checked_classes(gathered(batches, data), data))
    summary = None
    for batch in _enlarged(batches, method.needs_covariances):
        part = Accumulator.of(
            method, batch if summary else checked_classes(batch, data, 1), summary.rows if summary else 0
        )
        summary = summary.merged(part) if summary else part
    assert summary
    checked_classes(summary.like, data)
    return summary.model(method)


def _enlarged(batches: Iterable[Samples], full: bool) -> Iterator[Samples]:
    """Batches large enough that merging their moments costs little beside computing them."""
    parts, size = [], 0
    for batch in batches:
        parts.append(batch)
        size += batch.nbytes
        if size > max(_LEAST_BATCH_BYTES, min(24 * len(batch.classes) * batch.width ** (1 + full), 2**28)):
            yield Samples.joined(parts)
            parts, size = [], 0
    if parts:
        yield Samples.joined(parts)


def checked_classes(samples: Samples, data: Paths, fewest: int = 2) -> Samples:
    count = len(samples.classes)
    if count < fewest:
        raise DataError(f"{names_of(data)} gives only the class {samples.classes[0]}; label at least two classes")
    if count > 30 and 0 < len(samples) < 2 * count:
        raise DataError(
            f"{names_of(data)} has {count:,} different labels in {len(samples):,} rows, so they look like a continuous "
            "value or an id; name the column that holds the classes with --field"
        )
    return samples
