"""Train a model and validate it."""

from functools import partial
from typing import Any

import numpy as np

from classwise.accuracy.comparison import Comparison, compare_methods
from classwise.accuracy.validation import CHOSEN_APART, Folds, Validation, cross_validate, leave_each_out
from classwise.core.errors import OptionError, warn
from classwise.core.outputs import PathLike, check_outputs
from classwise.formats.model_file import write_model
from classwise.inputs.sources import Data
from classwise.jobs.boundary import job
from classwise.jobs.study import Study, open_study
from classwise.methods.method import Method
from classwise.methods.model import Model
from classwise.options.outputs import ContextOptions
from classwise.options.reading import AreaOptions, ImageOptions, MatchOptions, TableOptions
from classwise.options.training import DEFAULT_FOLDS, MethodOptions, TrainingOptions
from classwise.report.results import TrainingReport


@job
def train(
    data: Data,
    output: PathLike | None = None,
    *,
    labels: Data = None,
    methods: MethodOptions,
    training: TrainingOptions,
    context: ContextOptions,
    areas: AreaOptions,
    image: ImageOptions,
    table: TableOptions,
    match: MatchOptions,
) -> TrainingReport:
    """Train a model on tables, or on an image under labelled areas.

    An image is validated on held-out areas unless `folds` is 0; a table only if `folds` is given.

    Parameters
    ----------
    data : path, list of paths, data frame, Samples, rasterio dataset, xarray object or array
    output : path, optional
        Where to write the model.
    labels : path, GeoDataFrame, or label raster, optional
        The labelled areas of an image.

    Examples
    --------
    >>> report = cw.train("train.csv", "model.cw", method="svm", folds=5)
    >>> report.validation.accuracy
    """
    candidates = methods.candidates(training.seed)
    study = open_study(
        data, labels, training.verify, candidates, table, areas, image, training, match, context, methods.auto
    )
    check_outputs([output], study.files)
    report = trained(study, candidates, training)
    if output:
        write_model(report.model, output)
    return report


def trained(study: Study, methods: list[Method], options: TrainingOptions) -> TrainingReport:
    """The best of the methods, with its validation, its scores on the data set apart, and the audit of its areas."""
    folds = _folds(study, methods, options)
    if not (folds or options.leave_one_out):
        options.refuse("nothing is held out", only=["block_size"])

    parts: dict[str, Any] = {}
    if study.is_image and folds:
        model, validation = _on_image(study, methods, folds, options, parts)
    elif getattr(study, "searches", False):
        raise OptionError("auto chooses by validation, so it needs --folds of 2 or more")
    elif len(methods) > 1:
        parts["comparison"], validation = _compared(study, methods, folds, options.seed)
        model = study.with_recipe(parts["comparison"].trials[0].model)
    else:
        model, validation = study.train(methods[0], will_validate=bool(folds or options.leave_one_out)), None
        if options.leave_one_out:
            validation = leave_each_out(model, study.training_set.training, study.training_set.unit)
        elif folds:
            validation = cross_validate(methods[0], study.training_set, folds, options.seed)
    model = study.with_domain(model, parts.get("importance"))
    for text in model.notes:
        warn(text)

    remarks = study.remarks()
    if not (validation or study.is_image or options.verify is not None):
        remarks.append("For its accuracy, pass --folds 5, or run classwise evaluate on a test set.")
    return TrainingReport(
        source=study.name,
        files=study.files,
        remarks=tuple(remarks),
        model=model,
        validation=validation.scores if validation else None,
        scores=None if options.verify is None else study.score(model),
        audit=study.audit(validation.predicted if validation else None),
        **parts,
    )


def _compared(study: Study, methods: list[Method], folds: int, seed: int) -> tuple[Comparison, Validation]:
    """Each fold is scored with the method that does best on the others."""
    plan = Folds(study.training_set, folds, seed)
    comparison = compare_methods(
        methods, study.training_set.training, lambda method, _: plan.joined(plan.each(method, plan.pixel_by_pixel))
    )
    results = [trial.held_out.folds for trial in comparison.trials]
    ordered = sorted(
        range(len(results)), key=lambda at: [own.name for own in methods].index(comparison.trials[at].model.method)
    )
    correct = np.array([[own.scores.correct for own in results[at]] for at in ordered])
    winners = (correct.sum(axis=1, keepdims=True) - correct).argmax(axis=0)
    return comparison, plan.joined(
        [results[ordered[winner]][fold] for fold, winner in enumerate(winners)], CHOSEN_APART
    )


def _on_image(
    study: Any, methods: list[Method], folds: int, options: TrainingOptions, parts: dict[str, Any]
) -> tuple[Model, Validation]:
    from classwise.accuracy.search import search
    from classwise.jobs.image_training import importance_of, validated

    if study.searches or (len(methods) > 1 and study.image.recipe.has_context):
        study.searches, plan = True, Folds(study.searched_set, folds, options.seed)
        around = partial(study.surroundings, folds=plan)
        found = parts["search"] = search(plan, study.image.recipe, study.feature_choices, methods, study.sizes, around)
        study.settle(found.choice)
        method = next(own for own in methods if own.name == found.choice.method)
        parts["without_context"], validation = found.without_context, found.validation
        model = study.train(method, will_validate=True)
    elif len(methods) > 1:
        parts["comparison"], validation = _compared(study, methods, folds, options.seed)
        model = study.with_recipe(parts["comparison"].trials[0].model)
        method = next(own for own in methods if own.name == model.method)
    else:
        model = study.train(methods[0], will_validate=True)
        validation, parts["without_context"], parts["importance"] = validated(study, methods[0], folds, options.seed)
        return model, validation
    parts["importance"] = importance_of(study, method, folds, options.seed)
    return model, validation


def _folds(study: Study, methods: list[Method], options: TrainingOptions) -> int:
    if options.leave_one_out:
        if [method.name for method in methods] != ["knn"] or options.folds:
            raise OptionError("--leave-one-out needs --method knn, and takes the place of --folds")
        return 0
    if options.folds is None:
        return DEFAULT_FOLDS if study.is_image or len(methods) > 1 else 0
    if not options.folds and len(methods) > 1:
        raise OptionError("--method auto chooses by validation, so it needs --folds of 2 or more")
    return options.folds
