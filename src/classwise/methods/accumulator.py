"""Training a moment method a batch at a time, for streams, `partial_fit` and clusters alike."""

from dataclasses import dataclass, replace

import numpy as np

from classwise.methods.method import RESERVE_ROWS, MomentMethod, Summary
from classwise.methods.model import Model
from classwise.methods.moments import Moments
from classwise.samples import Labels, Samples
from classwise.splits import Reservoir
from classwise.threads import serial_blas


@dataclass(eq=False)
class Accumulator:
    like: Samples  # No rows, but the classes, width and names met so far.
    moments: Moments
    reservoir: Reservoir
    rows: int

    @staticmethod
    def of(method: MomentMethod, batch: Samples, first_row: int = 0) -> "Accumulator":
        """The summary of a batch that starts at `first_row` of the whole."""
        reservoir = Reservoir(RESERVE_ROWS)
        reservoir.add(batch, first_row)
        with serial_blas():
            moments = Moments.of(batch, method.needs_covariances)
        return Accumulator(batch.take(np.empty(0, int)), moments, reservoir, len(batch))

    def merged(self, later: "Accumulator") -> "Accumulator":
        like = Samples.joined([self.like, later.like])
        moments = Moments.empty(len(like.classes), like.width, self.moments.is_full)
        reservoir = Reservoir(RESERVE_ROWS)
        for part in (self, later):
            before = part.like.index_base - like.index_base
            own = (
                part.moments
                if part.like.width == like.width
                else part.moments.padded(before, like.width - part.like.width - before)
            )
            moments.absorb(own, Labels(part.like.classes, np.arange(len(part.like.classes))).among(like.classes).codes)
            reservoir.absorb(part.reservoir)
        return Accumulator(like, moments, reservoir, self.rows + later.rows)

    def model(self, method: MomentMethod) -> Model:
        present = self.moments.counts > 0
        moments = (
            self.moments
            if present.all()
            else self.moments.regrouped(np.where(present, present.cumsum() - 1, -1), present.sum())
        )
        reserve = self.reservoir.samples()
        reserve = replace(reserve, labels=reserve.known_labels.compacted())
        with serial_blas():
            fit = method.parsed().from_summary(Summary(moments, reserve.classes, lambda: reserve))
        return method.model(fit, reserve, moments.counts.astype(np.int64))
