"""Training a moment method a batch at a time, for streams, `partial_fit` and clusters alike."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from classwise.core.blas import serial_blas
from classwise.methods.method import RESERVE_ROWS, MomentMethod, Summary
from classwise.methods.model import Model
from classwise.methods.moments import Moments
from classwise.methods.screening import Trace, screened
from classwise.samples import Samples
from classwise.samples.labels import Labels
from classwise.samples.reservoir import Reservoir
from classwise.samples.splits import capped


@dataclass(eq=False)
class Accumulator:
    like: Samples  # No rows, but the classes, width and names met so far.
    moments: Moments
    reservoir: Reservoir
    counts: np.ndarray  # The rows of each class, whatever their weights.
    trace: Trace

    @staticmethod
    def of(method: MomentMethod, batch: Samples, first_row: int = 0, reserved: int = RESERVE_ROWS) -> Accumulator:
        """The summary of a batch that starts at `first_row` of the whole."""
        return Accumulator._of_screened(method, *screened(batch, method.resists_strays, first_row), first_row, reserved)

    @staticmethod
    def with_model(method: MomentMethod, samples: Samples, reserved: int) -> tuple[Accumulator, Model]:
        """The model that `method.train` gives, and a summary with a smaller reserve for adding to later."""
        samples, trace = screened(samples, method.resists_strays)
        summary = Accumulator._of_screened(method, samples, trace, 0, reserved)
        return summary, summary.model(method, cache(lambda: capped(samples, RESERVE_ROWS)))

    @staticmethod
    def _of_screened(method: MomentMethod, batch: Samples, trace: Trace, first_row: int, reserved: int) -> Accumulator:
        reservoir = Reservoir(reserved)
        reservoir.add(batch, np.arange(first_row, first_row + len(batch)))
        with serial_blas():
            moments = Moments.of(batch, method.needs_covariances)
        return Accumulator(batch.take(np.empty(0, int)), moments, reservoir, batch.known_labels.counts(), trace)

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    def merged(self, later: Accumulator) -> Accumulator:
        like = Samples.joined([self.like, later.like])
        moments = Moments.empty(len(like.classes), like.width, self.moments.is_full)
        reservoir = Reservoir(max(self.reservoir.cap, later.reservoir.cap))
        counts = np.zeros(len(like.classes), np.int64)
        for part in (self, later):
            before = part.like.index_base - like.index_base
            own = (
                part.moments
                if part.like.width == like.width
                else part.moments.padded(before, like.width - part.like.width - before)
            )
            places = Labels.one_each(part.like.classes).among(like.classes, like.exact_labels).codes
            moments.absorb(own, places)
            np.add.at(counts, places, part.counts)
            reservoir.absorb(part.reservoir)
        return Accumulator(like, moments, reservoir, counts, self.trace.merged(later.trace))

    def model(self, method: MomentMethod, reserve: Callable[[], Samples] | None = None) -> Model:
        with serial_blas():
            fit = method.parsed().from_summary(
                Summary(self.moments, self.like.classes, reserve or self.reservoir.samples)
            )
        return method.model(fit, self.like, self.counts, self.trace)
