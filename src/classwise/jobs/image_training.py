"""Trains on an image, with what only an image has: spatial context, a choice of features, and their importance."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from classwise.accuracy.importance import Shuffler
from classwise.accuracy.search import search
from classwise.accuracy.validation import Folds, Tested
from classwise.jobs.findings import Findings, compared
from classwise.jobs.image_study import ImageStudy
from classwise.methods.method import Method
from classwise.methods.model import Model


def validated_on_image(study: ImageStudy, methods: list[Method], count: int, seed: int) -> Findings:
    if study.searches or (len(methods) > 1 and study.image.recipe.has_context):
        findings = _searched(study, methods, count, seed)
    elif len(methods) > 1:
        findings = compared(study, methods, count, seed)
    else:
        return _validated(study, methods[0], count, seed)
    winner = next(own for own in methods if own.name == findings.model.method)
    folds = Folds(study.searched_set, count, seed)
    shuffler = Shuffler(study.image.recipe, folds.data.samples)
    return findings._replace(importance=shuffler.importance(folds.each(winner, shuffler.hits)))


def _searched(study: ImageStudy, methods: list[Method], count: int, seed: int) -> Findings:
    folds = Folds(study.searched_set, count, seed)
    around = partial(study.surroundings, folds=folds)
    found = search(folds, study.image.recipe, study.feature_choices, methods, study.sizes, around)
    study.settle(found.choice)
    winner = next(own for own in methods if own.name == found.choice.method)
    return Findings(study.train(winner, will_validate=True), found.validation, found.without_context, search=found)


def _validated(study: ImageStudy, method: Method, count: int, seed: int) -> Findings:
    """As the map is written, with any smoothing and filters."""
    final = study.train(method, will_validate=True)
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
        final,
        folds.joined([tested[0] for _, tested in results], f", after {recipe.context_words}" if around else ""),
        folds.joined([tested[1] for _, tested in results]).scores if around else None,
        shuffler.importance([hits for hits, _ in results]),
    )
