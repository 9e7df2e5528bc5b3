"""Chooses features, a method and a smoothing, one after the other, by validation.

Each fold is scored with the choice that the other folds would have made, so that choosing does not inflate the result.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from classwise.accuracy.measures import Agreement, Scores
from classwise.accuracy.validation import CHOSEN_APART, Folds, Tested, Validation
from classwise.core.errors import DataError
from classwise.methods.method import Method
from classwise.methods.model import Model
from classwise.pipeline.surroundings import Surroundings
from classwise.recipe import Recipe

METHODS = ("gaussian", "svm", "forest", "boosted-trees", "kernel-svm")  # The simplest first.
_SCOUT = "forest"  # It takes any features as they come, so it is the one to try them.
_WORTH_IT = 0.004  # The gain in merit that a less simple choice must bring.
_INDICES = ("ndvi", "ndwi", "mndwi", "nbr", "ndre")  # Ratios, which hold in any units.
_MOST_FOR_WIDE_WINDOWS = 16


class Choice(NamedTuple):
    features: tuple[str, ...]
    method: str
    smooth: int = 1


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
    by_name = {method.name: method for method in methods}
    names = [name for name in METHODS if name in by_name] if len(methods) > 1 else list(by_name)
    data_with = cache(lambda own: folds.data.with_columns(columns_of(own, recipe)).samples)

    @cache
    def pixel_by_pixel(choice: Choice) -> list[Tested] | None:
        samples = data_with(choice.features)
        try:
            return folds.each(
                by_name[choice.method], lambda model, rows: folds.pixel_by_pixel(model, rows, samples), samples
            )
        except DataError:
            if len(names) == 1:
                raise
            return None

    @cache
    def in_context(choice: Choice) -> list[tuple[Tested, ...]]:
        """For each size, and last without any context."""
        own = replace(recipe, features=choice.features)
        recipes = [*(own.with_context(smooth=size) for size in sizes), replace(own, context=(), min_area=None)]
        around = surroundings(recipes)

        def test(model: Model, held: np.ndarray) -> list[Tested]:
            rows, predictions = around.predict(model, held)
            return [folds.tested(model, rows, prediction) for prediction in predictions]

        return list(zip(*folds.each(by_name[choice.method], test, data_with(choice.features)), strict=True))

    def decide(without: int | None, trials: list[Trial]) -> tuple[Choice, Sequence[Tested], Sequence[Tested]]:
        def best(step: str, results: dict[Choice, Sequence[Tested] | None]) -> Choice:
            tested = {choice: own for choice, own in results.items() if own is not None}
            trials.extend(
                Trial(choice, folds.joined(own).scores, step) for choice, own in tested.items() if len(tested) > 1
            )
            return simplest_of_the_best(tested, without)

        choice = Choice(features[0], _SCOUT if _SCOUT in names else names[0])
        choice = best("features", {own: pixel_by_pixel(own) for own in (choice._replace(features=f) for f in features)})
        choice = best("method", {own: pixel_by_pixel(own) for own in (choice._replace(method=m) for m in names)})
        if max(sizes) == 1 and not recipe.has_context:
            return choice, pixel_by_pixel(choice) or (), ()
        *by_size, plain = in_context(choice)
        results: dict[Choice, Sequence[Tested] | None] = {
            choice._replace(smooth=size): own for size, own in zip(sizes, by_size, strict=True)
        }
        choice = best("smoothing", results)
        return choice, results[choice] or (), plain

    if len(folds.splits) < 2:
        raise DataError("nothing can be held out to choose by, as no class has two separate areas; add some")
    trials: list[Trial] = []
    choice = decide(None, trials)[0]
    by_fold = [decide(fold, [])[1:] for fold in range(len(folds.splits))]
    validation = folds.joined([own[fold] for fold, (own, _) in enumerate(by_fold)], CHOSEN_APART)
    has_context = recipe.with_context(smooth=choice.smooth).has_context
    plain = folds.joined([own[fold] for fold, (_, own) in enumerate(by_fold)]).scores if has_context else None
    return Search(choice, trials, validation, plain)


def simplest_of_the_best(results: dict[Choice, Sequence[Tested]], without: int | None) -> Choice:
    """They come with the simplest first."""
    merits = {
        choice: merit(np.sum([own.scores.cells for fold, own in enumerate(tested) if fold != without], axis=0))
        for choice, tested in results.items()
    }
    return next(choice for choice, own in merits.items() if own >= max(merits.values()) - _WORTH_IT)
