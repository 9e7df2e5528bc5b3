"""Trains on an image, with what only an image has: spatial context, a choice of features, and their importance."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from classwise.accuracy.importance import Importance, Shuffler
from classwise.accuracy.measures import Scores
from classwise.accuracy.validation import Folds, Tested, Validation
from classwise.jobs.image_study import ImageStudy
from classwise.methods.method import Method
from classwise.methods.model import Model


class Findings(NamedTuple):
    validation: Validation
    without_context: Scores | None  # On the same samples.
    importance: Importance | None


def validated(study: ImageStudy, method: Method, count: int, seed: int) -> Findings:
    """As the map is written, with any smoothing and filters."""
    folds, recipe = Folds(study.training_set, count, seed), study.image.recipe
    shuffler = Shuffler(recipe, folds.data.samples)
    around = None
    if recipe.has_context and folds.splits:
        around = study.surroundings([recipe, replace(recipe, context=(), min_area=None)], folds)

    def test(model: Model, held: np.ndarray) -> tuple[np.ndarray, Sequence[Tested]]:
        if around is None:
            return shuffler.hits(model, held), [folds.pixel_by_pixel(model, held)]
        rows, predictions = around.predict(model, held)
        return shuffler.hits(model, held), [folds.tested(model, rows, prediction) for prediction in predictions]

    results = folds.each(method, test)
    return Findings(
        folds.joined([tested[0] for _, tested in results], f", after {recipe.context_words}" if around else ""),
        folds.joined([tested[1] for _, tested in results]).scores if around else None,
        shuffler.importance([hits for hits, _ in results]),
    )


def importance_of(study: ImageStudy, method: Method, count: int, seed: int) -> Importance | None:
    folds = Folds(study.searched_set, count, seed)
    shuffler = Shuffler(study.image.recipe, folds.data.samples)
    return shuffler.importance(folds.each(method, shuffler.hits))
