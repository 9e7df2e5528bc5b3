"""Chooses features, a method and a smoothing, one after the other, by validation.

Each fold is scored with the choice that the other folds would have made, so that choosing does not inflate the result.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from classwise.accuracy.measures import Agreement, Scores
from classwise.accuracy.validation import CHOSEN_APART, Folds, Tested, Validation
from classwise.core.errors import DataError
from classwise.methods.method import Method
from classwise.methods.model import Model
from classwise.pipeline.surroundings import Surroundings
from classwise.recipe import Recipe
from classwise.recipe.stages.block import halo_of
from classwise.samples import Samples

METHODS = ("gaussian", "svm", "forest", "boosted-trees", "kernel-svm")  # The simplest first.
_SCOUT = "forest"  # It takes any features as they come, so it is the one to try them.
_WORTH_IT = 0.004  # The gain in merit that a less simple choice must bring.
_INDICES = ("ndvi", "ndwi", "mndwi", "nbr", "ndre")  # Ratios, which hold in any units.
_MOST_FOR_WIDE_WINDOWS = 16
_WIDE_HALO, _SMOOTHING_AFTER_WIDE_WINDOWS = 7, 3  # They have blurred small patches already, and more would erase them.


class Choice(NamedTuple):
    features: tuple[str, ...]
    method: str
    smooth: int = 1


type Results = dict[Choice, Sequence[Tested]]  # On each fold.


class Trial(NamedTuple):
    choice: Choice
    scores: Scores
    step: str  # What was being chosen.


class Search(NamedTuple):
    choice: Choice
    trials: list[Trial]
    validation: Validation
    without_context: Scores | None  # On the same samples.


def merit(cells: np.ndarray) -> float:
    """The mean of the overall accuracy and of the classes' mean F score, in which a rare class counts like any other.

    Only a class of very few samples counts for less, as its score is mostly chance.
    """
    if not cells.any():
        return 0.0
    agreement, sizes = Agreement(cells), cells.sum(axis=1)
    return (agreement.overall + float(np.average(np.nan_to_num(agreement.f_scores), weights=sizes / (sizes + 50)))) / 2


def feature_choices(recipe: Recipe, widest: int) -> list[tuple[str, ...]]:
    """From the fewest features up, with windows of at most `widest` pixels."""
    names = {item.band.name.lower() for item in recipe.inputs}
    pointwise = tuple(name for name in _INDICES if name not in names and _can_derive(recipe, name))
    if _can_derive(recipe, "time"):
        pointwise += ("time",)
    sizes = [(3,), (5, 15), (5, 15, 31)] if recipe.n_inputs <= _MOST_FOR_WIDE_WINDOWS else [(3,)]
    windows = [
        tuple(f"{kind}:{size}" for size in own for kind in ("mean", "std")) for own in sizes if max(own) <= widest
    ]
    return list(dict.fromkeys([(), pointwise, *(pointwise + own for own in windows)]))


def _can_derive(recipe: Recipe, feature: str) -> bool:
    try:
        return replace(recipe, features=(feature,)).n_features > 0
    except ValueError:
        return False


def columns_of(features: tuple[str, ...], recipe: Recipe) -> list[int]:
    """Among those of a recipe that has these features and more."""
    places = {name: at for at, name in enumerate(recipe.feature_names or ())}
    return [places[name] for name in replace(recipe, features=features).feature_names or ()]


def search(
    folds: Folds,
    recipe: Recipe,
    features: Sequence[tuple[str, ...]],
    methods: Sequence[Method],
    sizes: Sequence[int],
    surroundings: Callable[[Sequence[Recipe]], Surroundings],
) -> Search:
    """The folds' samples have the features of `recipe`, which are all those on offer, and its filters stay."""
    if len(folds.splits) < 2:
        raise DataError("nothing can be held out to choose by, as no class has two separate areas; add some")
    chooser = _Chooser(folds, recipe, features, methods, sizes, surroundings)
    final = chooser.decide(without=None)
    by_fold = [chooser.decide(without=fold) for fold in range(len(folds.splits))]
    validation = folds.joined([own.tested[fold] for fold, own in enumerate(by_fold)], CHOSEN_APART)
    plain = None
    if recipe.with_context(smooth=final.choice.smooth).has_context:
        plain = folds.joined([own.without_context[fold] for fold, own in enumerate(by_fold)]).scores
    trials = [
        Trial(choice, folds.joined(tested).scores, step)
        for step, results in final.steps.items()
        for choice, tested in results.items()
        if len(results) > 1
    ]
    return Search(final.choice, trials, validation, plain)


class _Decision(NamedTuple):
    choice: Choice
    tested: Sequence[Tested]  # On each fold.
    without_context: Sequence[Tested]
    steps: dict[str, Results]


class _Chooser:
    """Validates each choice once, however many decisions it is a part of."""

    def __init__(
        self,
        folds: Folds,
        recipe: Recipe,
        features: Sequence[tuple[str, ...]],
        methods: Sequence[Method],
        sizes: Sequence[int],
        surroundings: Callable[[Sequence[Recipe]], Surroundings],
    ) -> None:
        self.folds, self.recipe, self.features = folds, recipe, features
        self.sizes, self.surroundings = sizes, surroundings
        self.methods = {method.name: method for method in methods}
        if len(methods) > 1:
            self.methods = {name: self.methods[name] for name in METHODS if name in self.methods}
        self._pixel_by_pixel: dict[Choice, Sequence[Tested]] = {}
        self._in_context: dict[Choice, tuple[Results, Sequence[Tested]]] = {}

    def decide(self, without: int | None) -> _Decision:
        """By every fold but one."""
        scout = _SCOUT if _SCOUT in self.methods else next(iter(self.methods))
        steps = {"features": self._results([Choice(own, scout) for own in self.features])}
        choice = simplest_of_the_best(steps["features"], without)
        steps["method"] = self._results([choice._replace(method=name) for name in self.methods])
        choice = simplest_of_the_best(steps["method"], without)
        if max(self.sizes) == 1 and not self.recipe.has_context:
            return _Decision(choice, steps["method"][choice], (), steps)
        if choice not in self._in_context:
            self._in_context[choice] = self._validated_in_context(choice)
        steps["smoothing"], plain = self._in_context[choice]
        choice = simplest_of_the_best(steps["smoothing"], without)
        return _Decision(choice, steps["smoothing"][choice], plain, steps)

    def _results(self, choices: Sequence[Choice]) -> Results:
        """Of those that can be trained."""
        for choice in choices:
            if choice not in self._pixel_by_pixel:
                self._pixel_by_pixel[choice] = self._validated(choice)
        return {choice: self._pixel_by_pixel[choice] for choice in choices if self._pixel_by_pixel[choice]}

    def _validated(self, choice: Choice) -> Sequence[Tested]:
        samples = self._samples(choice)
        try:
            return self.folds.each(
                self.methods[choice.method], partial(self.folds.pixel_by_pixel, samples=samples), samples
            )
        except DataError:
            if len(self.methods) == 1:
                raise
            return ()

    def _validated_in_context(self, choice: Choice) -> tuple[Results, Sequence[Tested]]:
        """With each smoothing, and without any context."""
        own, sizes = replace(self.recipe, features=choice.features), self.sizes
        if len(sizes) > 1 and halo_of(own.feature_stages) >= _WIDE_HALO:
            sizes = [size for size in sizes if size <= _SMOOTHING_AFTER_WIDE_WINDOWS]
        recipes = [own.with_context(smooth=size) for size in sizes]
        around = self.surroundings([*recipes, replace(own, context=(), min_area=None)])

        def test(model: Model, held: np.ndarray) -> list[Tested]:
            rows, predictions = around.predict(model, held)
            return [self.folds.tested(model, rows, prediction) for prediction in predictions]

        by_fold = self.folds.each(self.methods[choice.method], test, self._samples(choice))
        *by_size, plain = zip(*by_fold, strict=True)
        return {choice._replace(smooth=size): tested for size, tested in zip(sizes, by_size, strict=True)}, plain

    def _samples(self, choice: Choice) -> Samples:
        return self.folds.data.with_columns(columns_of(choice.features, self.recipe)).samples


def simplest_of_the_best(results: Results, without: int | None) -> Choice:
    """They come with the simplest first."""
    merits = {
        choice: merit(np.sum([own.scores.cells for fold, own in enumerate(tested) if fold != without], axis=0))
        for choice, tested in results.items()
    }
    return next(choice for choice, own in merits.items() if own >= max(merits.values()) - _WORTH_IT)
