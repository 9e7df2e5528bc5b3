"""What training and validation find, and the choice of a method by comparison."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from classwise.accuracy.comparison import Comparison, compare_methods
from classwise.accuracy.importance import Importance
from classwise.accuracy.measures import Scores
from classwise.accuracy.validation import CHOSEN_APART, Folds, Validation
from classwise.jobs.study import Study
from classwise.methods.method import Method
from classwise.methods.model import Model

if TYPE_CHECKING:
    from classwise.accuracy.search import Search


class Findings(NamedTuple):
    model: Model
    validation: Validation | None
    without_context: Scores | None = None  # On the same samples.
    importance: Importance | None = None
    comparison: Comparison | None = None
    search: Search | None = None


def compared(study: Study, methods: list[Method], folds: int, seed: int) -> Findings:
    """The best method's model. Each fold is scored with the method that does best on the others."""
    plan = Folds(study.training_set, folds, seed)
    comparison = compare_methods(
        methods, study.training_set.training, lambda method, _: plan.joined(plan.each(method, plan.pixel_by_pixel))
    )
    by_name = {trial.model.method: trial.held_out.folds for trial in comparison.trials}
    results = [by_name[method.name] for method in methods if method.name in by_name]
    correct = np.array([[fold.scores.correct for fold in own] for own in results])
    winners = (correct.sum(axis=1, keepdims=True) - correct).argmax(axis=0)
    validation = plan.joined([results[winner][fold] for fold, winner in enumerate(winners)], CHOSEN_APART)
    return Findings(study.with_recipe(comparison.trials[0].model), validation, comparison=comparison)
