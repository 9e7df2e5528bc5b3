"""Training on tables that need not fit in memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import chain

import numpy as np

from classwise.core.threads import is_distributed
from classwise.inputs.tables import Tables, gathered, report_losses, usable_rows
from classwise.methods.accumulator import Accumulator
from classwise.methods.method import RESERVE_ROWS, Method, MomentMethod
from classwise.methods.model import Model
from classwise.methods.screening import checked_classes
from classwise.samples import Samples
from classwise.samples.reservoir import Reservoir

_LEAST_BATCH_BYTES = 2**24


def train_on_stream(method: Method, tables: Tables) -> Model:
    """In bounded memory where the method allows, else on all rows at once."""
    batches = iter(tables) if is_distributed() else tables.usable()
    first = next(batches)
    if not (isinstance(method, MomentMethod) and method.trains_on_moments(first.width)):
        batches = tables.usable() if is_distributed() else chain([first], batches)
        return method.train(checked_classes(gathered(batches, tables.name), tables.name))
    checked_classes(first, tables.name, fewest=0)
    if is_distributed():
        return _train_on_cluster(method, tables)
    summary = _summary(method, chain([first], batches))
    assert summary
    checked_classes(summary.like, tables.name)
    return summary.model(method)


def _summary(method: MomentMethod, batches: Iterable[Samples], reserved: int = RESERVE_ROWS) -> Accumulator | None:
    summary = None
    for batch in _enlarged(batches, method.needs_covariances):
        part = Accumulator.of(method, batch, summary.rows if summary else 0, reserved)
        summary = summary.merged(part) if summary else part
    return summary


def _train_on_cluster(method: MomentMethod, tables: Tables) -> Model:
    """Workers send moments. The reserve goes by row numbers, so a method that asks for it gets a second pass."""
    summary, first_rows, tally = None, [], Counter[str]()
    for part, own in tables.on_cluster(partial(_partition_summary, method)):
        first_rows.append(tally["kept"])
        tally += own
        if part:
            summary = summary.merged(part) if summary else part
    report_losses(tally, tables.name)
    assert summary
    checked_classes(summary.like, tables.name)

    @cache
    def reserve() -> Samples:
        reservoir = Reservoir(RESERVE_ROWS)
        for part in tables.on_cluster(_partition_reserve, first_rows):
            reservoir.absorb(part)
        return reservoir.samples()

    return summary.model(method, reserve)


def _partition_summary(
    method: MomentMethod, batches: Iterator[Samples], _: None
) -> tuple[Accumulator | None, Counter[str]]:
    tally: Counter[str] = Counter()
    return _summary(method, usable_rows(batches, tally), reserved=1), tally


def _partition_reserve(batches: Iterator[Samples], first_row: int) -> Reservoir:
    reservoir = Reservoir(RESERVE_ROWS)
    for batch in usable_rows(batches, Counter()):
        reservoir.add(batch, np.arange(first_row, first_row + len(batch)))
        first_row += len(batch)
    return reservoir


def _enlarged(batches: Iterable[Samples], full: bool) -> Iterator[Samples]:
    """Batches large enough that merging their moments costs little beside computing them."""
    parts, size = [], 0
    for batch in batches:
        parts.append(batch)
        size += batch.nbytes
        if size > max(_LEAST_BATCH_BYTES, min(24 * len(batch.classes) * batch.width ** (2 if full else 1), 2**28)):
            yield Samples.joined(parts)
            parts, size = [], 0
    if parts:
        yield Samples.joined(parts)
