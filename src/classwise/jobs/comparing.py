"""Compare methods on a user's data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from classwise.accuracy.comparison import compare_methods
from classwise.accuracy.validation import Validation, cross_validate
from classwise.core.errors import OptionError
from classwise.core.outputs import PathLike, Paths
from classwise.jobs.training import DEFAULT_FOLDS, checked_folds, scored_apart, seeded_methods, training_samples
from classwise.methods.method import Method
from classwise.methods.model import Model
from classwise.methods.registry import METHODS
from classwise.reading import Reading
from classwise.report.content import Report


def compare(
    data: Paths,
    *,
    labels: PathLike | None = None,
    test: PathLike | None = None,
    methods: Sequence[str] = tuple(METHODS),
    folds: int | None = None,
    max_per_class: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Report:
    """Time and score methods on the same folds, or on `test`: a table, or for an image other labelled areas."""
    reading, method_options = Reading.split(options)
    chosen, count = seeded_methods(methods, seed, method_options), checked_folds(folds, DEFAULT_FOLDS)
    if not (test or count) or (test and folds):
        raise OptionError("compare needs either --test, or --folds of 2 or more")
    samples, unit, survey, _ = training_samples(data, labels, reading, max_per_class, seed)

    def assess(method: Method, model: Model) -> Validation:
        if test:
            return Validation(scored_apart(model, survey, test, reading), np.empty(0, int))
        return cross_validate(method, samples, count, unit, seed)

    return Report(
        "Comparison of methods",
        comparison=compare_methods(chosen, samples, assess),
        scene=survey.scene if survey else None,
    )
