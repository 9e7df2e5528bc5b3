"""An image under labelled areas, as the data of a job that trains."""

from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np

from classwise.accuracy.audit import Audit
from classwise.accuracy.measures import Scores
from classwise.accuracy.testing import TRAINING_FIT, score_batches
from classwise.core.errors import warn
from classwise.inputs.labelled import open_areas, open_labelled, sampled_pixels, training_reservoir
from classwise.inputs.sources import Data
from classwise.jobs.streaming import checked_classes
from classwise.methods.accumulator import Accumulator
from classwise.methods.method import RESERVE_ROWS, Method, MomentMethod
from classwise.methods.model import Model
from classwise.methods.screening import stray_free_rows
from classwise.options.reading import AreaOptions, ImageOptions
from classwise.options.training import ValidationOptions
from classwise.samples import Samples
from classwise.samples.footprint import Sketch
from classwise.samples.splits import capped
from classwise.samples.training_set import TrainingSet


class _Sampled(NamedTuple):
    data: TrainingSet
    parts: np.ndarray  # Of each sample.
    holds_all: bool


class ImageStudy:
    is_image = True

    def __init__(
        self,
        data: Data,
        labels: Data,
        apart: Data,
        methods: list[Method],
        areas: AreaOptions,
        image: ImageOptions,
        options: ValidationOptions,
    ) -> None:
        self.image = open_labelled(data, labels, image, areas, features=tuple(options.features))
        self.apart = None if apart is None else open_areas(apart, areas, self.image.scene.grid, is_second=True)
        self.methods, self.options = methods, options
        self.name, self.files = self.image.scene.name, (*self.image.files, *(self.apart.files if self.apart else ()))

    @property
    def training_set(self) -> TrainingSet:
        return self._sampled.data

    @cached_property
    def _sampled(self) -> _Sampled:
        reservoir = training_reservoir(self.image, self.options)
        pixels = sampled_pixels(self.image, reservoir)
        checked_classes(pixels.samples, self.image.areas.name)
        data = pixels.units(self.image.areas, self.options.block_size).drawn_by(reservoir, self.options.max_per_class)
        parts = pixels.samples.groups
        assert parts is not None
        rows = stray_free_rows(data.samples, all(method.resists_strays for method in self.methods))
        holds_all = bool(len(parts) == self.image.counts.usable.sum())
        if rows is None:
            return _Sampled(data, parts, holds_all)
        return _Sampled(data.take(rows), parts[rows], holds_all)

    def train(self, method: Method, will_validate: bool) -> Model:
        """Where memory holds only a sample, a method that needs only moments still learns from every pixel."""
        samples = self.training_set.training
        if self._streams(method):
            assert isinstance(method, MomentMethod)
            summary = reduce(Accumulator.merged, self.image.each(partial(_summary, method.parsed())))
            return self.with_recipe(summary.model(method, lambda: capped(samples, RESERVE_ROWS)))
        return self.with_recipe(method.train(samples))

    def with_recipe(self, model: Model) -> Model:
        return replace(model, recipe=self.image.recipe, trained_areas=Sketch.of(self.image.areas.keys).footprint())

    def score(self, model: Model) -> Scores:
        assert self.apart
        fresh = self.image.under(self.apart, excluded=self.image.areas)
        scores = score_batches(
            model, (samples for samples, _ in fresh.batches()), self.apart.name, "verification areas"
        )
        if scores.n or not fresh.counts.excluded:
            fresh.explain()
            return scores
        warn(f"every pixel of {self.apart.name} is also in the training areas, so its scores are a training fit")
        batches = self.image.under(self.apart).batches()
        return score_batches(model, (samples for samples, _ in batches), self.apart.name, TRAINING_FIT)

    def audit(self, held_out: np.ndarray | None) -> Audit:
        data, parts, _ = self._sampled
        if held_out is not None and len(held_out) < len(parts):  # Leave-one-out scores only the rows that train.
            rows = data.training_rows(np.arange(len(parts)))
            data, parts = data.take(rows), parts[rows]
        return Audit.of(self.image, data.samples, parts, held_out)

    def remarks(self) -> list[str]:
        held, total = len(self.training_set.samples), int(self.image.counts.usable.sum())
        if self._sampled.holds_all or self.options.max_per_class:
            return []
        use = (
            "Validation uses"
            if len(self.methods) == 1 and self._streams(self.methods[0])
            else "Training and validation use"
        )
        return [
            f"{use} a random sample of {held:,} of the {total:,} labelled pixels (seed {self.options.seed}), "
            "in the classes' own proportions but with more of the rare ones."
        ]

    def _streams(self, method: Method) -> bool:
        can_stream = isinstance(method, MomentMethod) and method.trains_on_moments(self.image.recipe.n_features)
        return can_stream and not self._sampled.holds_all and not self.options.max_per_class


def _summary(method: MomentMethod, samples: Samples, _: np.ndarray) -> Accumulator:
    return Accumulator.of(method, samples, reserved=1)
