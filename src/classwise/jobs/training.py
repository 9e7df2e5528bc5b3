"""Train a model, validate it, and score it on other data."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from classwise.accuracy.audit import Audit
from classwise.accuracy.comparison import compare_methods
from classwise.accuracy.measures import Scores
from classwise.accuracy.validation import Validation, cross_validate, leave_each_out, score_on
from classwise.core.errors import DataError, OptionError, counted, listing, warn
from classwise.core.outputs import PathLike, Paths, as_paths, check_outputs
from classwise.formats.model_file import write_model
from classwise.jobs.inputs import Labelled, held_by_row_or_group, read_labelled, tables_of
from classwise.jobs.models import as_model
from classwise.jobs.streaming import checked_classes, filled, train_on_stream
from classwise.jobs.tables import names_of
from classwise.methods.method import Method
from classwise.methods.model import Model
from classwise.methods.registry import METHODS, method_named, option_names
from classwise.reading import Reading
from classwise.report.content import Report
from classwise.samples.splits import Reservoir, capped_rows, shuffle_keys

if TYPE_CHECKING:
    from classwise.raster.survey import Survey

DEFAULT_FOLDS = 5


def train(
    data: Paths,
    output: PathLike | None = None,
    *,
    labels: PathLike | None = None,
    method: str = "gaussian",
    folds: int | None = None,
    leave_one_out: bool = False,
    verify: PathLike | None = None,
    max_per_class: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Report:
    """Train on tables, or on an image under `labels`, and write the model to `output` if given.

    An image is validated on held-out areas unless `folds` is 0; a table only if `folds` is given.
    """
    reading, method_options = Reading.split(options)
    candidates = seeded_methods(list(METHODS) if method == "auto" else [method], seed, method_options)
    if leave_one_out and (method != "knn" or folds):
        raise OptionError("--leave-one-out needs --method knn, and takes the place of --folds")
    folds = checked_folds(folds, DEFAULT_FOLDS if labels or method == "auto" else 0)
    if method == "auto" and not folds:
        raise OptionError("--method auto chooses by validation, so it needs --folds of 2 or more")
    check_outputs([output], [*as_paths(data), labels, verify, reading.mask])
    if labels or folds or leave_one_out or max_per_class:
        labelled = training_samples(data, labels, reading, max_per_class, seed)
        check_outputs([output], labelled.survey.scene.files if labelled.survey else ())
        report = _trained(candidates, labelled, None if leave_one_out else folds, seed)
    else:
        model = train_on_stream(candidates[0], tables_of(data, reading))
        report = Report(
            "Training",
            model,
            remarks=("For its accuracy, pass --folds 5, or run classwise evaluate on a test set.",) * (not verify),
        )
    assert report.model
    model = report.model
    for text in model.notes:
        warn(text)
    if verify:
        report = replace(
            report, scores=scored_apart(model, report.audit.survey if report.audit else None, verify, reading)
        )
    if output:
        write_model(model, output)
    return report


def seeded_methods(names: Sequence[str], seed: int, options: dict[str, Any]) -> list[Method]:
    """Each method with those of the options that it has. One that none of them has is an error."""
    own = {name: option_names(method_named(name).name) for name in names}
    if unused := [key for key in options if not any(key in keys for keys in own.values())]:
        method_named(names[0], **{unused[0]: None})
    given = options | {"seed": seed}
    return [
        method_named(name, **{key: value for key, value in given.items() if key in keys}) for name, keys in own.items()
    ]


def checked_folds(folds: int | None, default: int) -> int:
    if folds is not None and (folds < 0 or folds == 1):
        raise OptionError("--folds must be 2 or more, or 0 for no validation")
    return default if folds is None else folds


def training_samples(data: Paths, labels: PathLike | None, reading: Reading, cap: int | None, seed: int) -> Labelled:
    if cap and not labels:
        labelled = held_by_row_or_group(filled(Reservoir(cap, seed), tables_of(data, reading).usable()).samples())
    else:
        labelled = read_labelled(data, labels, reading)
    checked_classes(labelled.samples, labels or data)
    if cap and labelled.parts is not None:
        rows = capped_rows(labelled.samples.known_labels, cap, shuffle_keys(np.arange(len(labelled.parts)), seed))
        return labelled._replace(samples=labelled.samples.take(rows), parts=labelled.parts[rows])
    return labelled


def _trained(methods: list[Method], labelled: Labelled, folds: int | None, seed: int) -> Report:
    """The best of the methods, validated by so many folds, or by leaving one out if that is None."""
    samples, unit, survey, parts = labelled

    def validated(method: Method, model: Model) -> Validation:
        return (
            leave_each_out(model, samples, unit)
            if folds is None
            else cross_validate(method, samples, folds, unit, seed)
        )

    comparison = validation = None
    if len(methods) > 1:
        comparison = compare_methods(methods, samples, validated)
        model, (scores, predicted) = comparison.trials[0].model, comparison.trials[0].held_out
        basis = f"{scores.basis}; the best of {len(comparison.trials)} methods on them, so a little high"
        validation = Validation(replace(scores, basis=basis), predicted)
    else:
        model = methods[0].train(samples)
        validation = None if folds == 0 else validated(methods[0], model)
    report = Report("Training", model, validation.scores if validation else None, comparison=comparison)
    if survey is None or parts is None:
        return report
    from classwise.raster.radiometry import profile_of

    audit = Audit.of(survey, parts, samples.codes, validation.predicted if validation else None)
    return replace(report, model=replace(model, profile=profile_of(samples.X)), audit=audit, scene=survey.scene)


def scored_apart(model: Model, trained_on: "Survey | None", other: PathLike, reading: Reading) -> Scores:
    """On `other`: more areas of the scene that was trained on, or else a test table."""
    if trained_on is None:
        return _checked(_table_scores(model, other, reading), model, other)
    from classwise.raster.survey import survey

    found = survey(trained_on.scene, other, reading)
    fresh = ~np.isin(found.places, trained_on.places)
    if not fresh.any():
        warn(f"every pixel of {other} is also in the training areas, so its scores are too high; give separate ones")
        return _checked(score_on(model, found.samples, "training fit"), model, other)
    if not fresh.all():
        warn(f"{other}: {counted(int((~fresh).sum()), 'pixel')} also in the training areas left out")
    return _checked(score_on(model, found.samples.take(fresh), "verification areas"), model, other)


def evaluate(model: Any, data: Paths, *, labels: PathLike | None = None, **options: Any) -> Report:
    """Score a model on tables, in bounded memory, or on an image under `labels`."""
    classifier, reading = as_model(model), Reading(**options)
    if not labels:
        return Report("Evaluation", scores=_checked(_table_scores(classifier, data, reading), classifier, data))
    from classwise.raster.radiometry import profile_of, warn_of_drift

    samples, _, survey, _ = read_labelled(data, labels, reading, classifier)
    assert survey
    scale, offset = survey.scene.coding[:, :2].T
    warn_of_drift(survey.scene, (samples.X[:: len(samples) // 10_000 + 1] - offset) / scale, classifier.profile)
    basis = "training fit" if np.array_equal(profile_of(samples.X), classifier.profile) else "test set"
    return Report(
        "Evaluation", scores=_checked(score_on(classifier, samples, basis), classifier, labels), scene=survey.scene
    )


def _table_scores(model: Model, data: Paths, reading: Reading) -> Scores:
    batches = (replace(batch, labels=batch.labels_or_blanks) for batch in tables_of(data, reading, model))
    return reduce(operator.add, (score_on(model, batch, "test set") for batch in batches))


def _checked(scores: Scores, model: Model, source: Paths) -> Scores:
    if not scores.n:
        raise DataError(f"{names_of(source)} has no row with both a label and every feature; check --field")
    if len(unknown := scores.classes[len(model.classes) :]):
        warn(
            f"the model was not trained on class {listing(unknown)}, so those count as errors; "
            f"it knows {listing(model.classes)}"
        )
    return scores
