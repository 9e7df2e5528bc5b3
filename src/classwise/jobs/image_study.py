"""An image under labelled areas, as the data of a job that trains."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np

from classwise.accuracy.audit import Audit
from classwise.accuracy.importance import Importance
from classwise.accuracy.measures import Scores
from classwise.accuracy.search import Choice, columns_of, feature_choices
from classwise.accuracy.testing import TRAINING_FIT, after_context, score_batches
from classwise.accuracy.validation import Folds
from classwise.core.errors import note, warn
from classwise.core.progress import phase
from classwise.inputs.labelled import open_areas, open_labelled, sampled_pixels, training_reservoir
from classwise.inputs.sources import Data
from classwise.methods.accumulator import Accumulator
from classwise.methods.domain import Domain
from classwise.methods.method import RESERVE_ROWS, Method, MomentMethod
from classwise.methods.model import Model
from classwise.methods.screening import checked_classes, stray_free_rows
from classwise.options.outputs import ContextOptions
from classwise.options.reading import AreaOptions, ImageOptions
from classwise.options.training import ValidationOptions
from classwise.pipeline.classify import sieve_of
from classwise.pipeline.surroundings import Surroundings
from classwise.raster.quality import FMASK, looks_like
from classwise.raster.scene import Scene
from classwise.recipe import Recipe
from classwise.recipe.stages.block import halo_of
from classwise.samples import Samples
from classwise.samples.footprint import Sketch
from classwise.samples.reservoir import lowest_key
from classwise.samples.splits import capped, capped_rows
from classwise.samples.training_set import TrainingSet

_SEARCHED_ROWS, _RARE_ROWS = 20_000, 200
_SURVEYED_ROWS = 1000
_SMOOTHING_SIZES, _SMALL_SMOOTHING = (1, 3, 5, 9), 5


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
        context: ContextOptions | None = None,
        is_auto: bool = False,
    ) -> None:
        context = context or ContextOptions()
        chooses_features = [word.lower() for word in options.features] == ["auto"] or (is_auto and not options.features)
        chooses_smoothing = context.smooth == "auto" or (is_auto and context.smooth is None)
        self.image = open_labelled(data, labels, image, areas, features=() if chooses_features else options.features)
        fixed = replace(context, smooth=None if chooses_smoothing else context.smooth).fixed()
        recipe = self.image.recipe.with_context(**fixed)
        self.feature_choices, self.sizes = [recipe.features], [dict(recipe.context).get("smooth", 1)]
        self.searches = chooses_features or chooses_smoothing
        if self.searches:
            widest = self.image.areas.widest_window()
            if chooses_features:
                self.feature_choices = feature_choices(recipe, widest)
            if chooses_smoothing:
                self.sizes = [size for size in _SMOOTHING_SIZES if size <= max(widest // 2, _SMALL_SMOOTHING)]
        offered = tuple(dict.fromkeys(text for choice in self.feature_choices for text in choice))
        self.image = replace(self.image, recipe=replace(recipe, features=offered))
        sieve_of(recipe, self.image.scene.grid)  # Refuses hectares without a coordinate system.
        self.apart = None if apart is None else open_areas(apart, areas, self.image.scene.grid, is_second=True)
        self.methods, self.options = methods, options
        self.name, self.files = self.image.scene.name, (*self.image.files, *(self.apart.files if self.apart else ()))

    @property
    def training_set(self) -> TrainingSet:
        return self._sampled.data

    @property
    def searched_set(self) -> TrainingSet:
        """Few enough samples to train on many times."""
        rows, scored = self._searched_rows
        return replace(self.training_set, scored=scored).take(rows)

    @cached_property
    def _searched_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Those that are kept, and which of all may be scored."""
        data = self.training_set
        assert data.keys is not None
        is_fair = data.keys <= lowest_key(data.keys, _SEARCHED_ROWS)
        rare = capped_rows(data.samples.known_labels, min(data.cap or _RARE_ROWS, _SEARCHED_ROWS // 4), data.keys)
        return np.union1d(np.flatnonzero(is_fair), rare), is_fair if data.scored is None else is_fair & data.scored

    def surroundings(self, recipes: Sequence[Recipe], folds: Folds) -> Surroundings:
        pixels, groups = folds.data.pixels, folds.data.samples.groups
        assert pixels is not None and groups is not None
        scored = np.sort(np.concatenate([held for _, held in folds.splits]))
        return Surroundings(self.image.scene, recipes, pixels @ [self.image.scene.grid.width, 1], groups, scored)

    def settle(self, choice: Choice) -> None:
        """From now on, have only these features and this smoothing."""
        recipe = self.image.recipe
        data = self.training_set.with_columns(columns_of(choice.features, recipe))
        self.image.recipe = replace(recipe, features=choice.features).with_context(smooth=choice.smooth)
        self._sampled = self._sampled._replace(data=data)
        self.searches = True

    @cached_property
    def _sampled(self) -> _Sampled:
        reservoir = training_reservoir(self.image, self.options)
        pixels = sampled_pixels(self.image, reservoir)
        checked_classes(pixels.samples, self.image.areas.name)
        _warn_of_cloud_codes(self.image.scene, pixels.samples.X)
        widest = self.image.recipe.with_context(smooth=max(self.sizes))
        halo = halo_of([*widest.feature_stages, *widest.context_stages])
        data = pixels.units(self.image.areas, self.options.block_size, halo)
        data = data.drawn_by(reservoir, self.options.max_per_class)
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
        phase(f"Training {method.name}")
        if self._streams(method):
            assert isinstance(method, MomentMethod)
            summary = reduce(Accumulator.merged, self.image.each(partial(_summary, method.parsed())))
            return self.with_recipe(summary.model(method, lambda: capped(samples, RESERVE_ROWS)))
        if self.searches and len(self.methods) > 1 and method.name == "kernel-svm":  # Its time grows with the square.
            if len(fewer := self.searched_set.training) < len(samples):
                note(f"kernel-svm trains on the {len(fewer):,} samples that chose it; for all, pass it as --method")
            samples = fewer
        return self.with_recipe(method.train(samples))

    def with_recipe(self, model: Model) -> Model:
        return replace(model, recipe=self.image.recipe, trained_areas=Sketch.of(self.image.areas.keys).footprint())

    def with_domain(self, model: Model, importance: Importance | None) -> Model:
        losses = np.array(list(importance.features.values())) if importance and importance.features else None
        return replace(model, domain=Domain.of(self.training_set.samples, losses, self.options.seed))

    def score(self, model: Model) -> Scores:
        assert self.apart
        fresh = self.image.under(self.apart, excluded=self.image.areas)
        scores = score_batches(model, fresh.predictions(model), self.apart.name, "verification areas")
        if scores.n or not fresh.counts.excluded:
            fresh.explain()
            return after_context(scores, model)
        warn(f"every pixel of {self.apart.name} is also in the training areas, so its scores are a training fit")
        return score_batches(model, self.image.under(self.apart).predictions(model), self.apart.name, TRAINING_FIT)

    def audit(self, held_out: np.ndarray | None) -> Audit:
        data, parts, _ = self._sampled
        if held_out is not None and len(held_out) < len(parts):  # A search or leave-one-out scores only some rows.
            rows = self._searched_rows[0] if self.searches else data.training_rows(np.arange(len(parts)))
            data, parts = data.take(rows), parts[rows]
        return Audit.of(self.image, data, parts, held_out)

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


def _warn_of_cloud_codes(scene: Scene, rows: np.ndarray) -> None:
    """Stacks often end in an Fmask band without a name. Its values alone are too little to mask by."""
    some = rows[:: len(rows) // _SURVEYED_ROWS + 1]
    for item, values in zip(scene.inputs, some.T, strict=False):
        if looks_like(set(np.unique(values).tolist())) is FMASK:
            warn(
                f"{item.name} of {scene.name} holds only codes like Fmask's, and {np.isin(values, (2, 4)).mean():.0%} "
                f'of the training pixels would be cloud or shadow; if so, pass --mask "{item.name}" --mask-values 2,4'
            )
