"""Train a model, validate it, and score it on other data."""

from dataclasses import replace
from typing import Any

from classwise.accuracy.validation import cross_validate, score_on
from classwise.errors import DataError, OptionError, warn
from classwise.formats.model_file import write_model
from classwise.jobs.inputs import Labelled, read_labelled
from classwise.jobs.models import as_model
from classwise.methods import method_named
from classwise.methods.method import Method
from classwise.outputs import PathLike, Paths, as_paths, check_outputs
from classwise.reading import Reading
from classwise.report.content import Report
from classwise.splits import capped

DEFAULT_FOLDS = 5


def train(
    data: Paths,
    output: PathLike | None = None,
    *,
    labels: PathLike | None = None,
    method: str = "gaussian",
    folds: int | None = None,
    verify: PathLike | None = None,
    max_per_class: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Report:
    """Train on an image under `labels`, validate on held-out areas, and write the model to `output` if given."""
    reading, method_options = Reading.split(options)
    chosen = method_named(method, **method_options)
    if folds is not None and (folds < 0 or folds == 1):
        raise OptionError("--folds must be 2 or more, or 0 for no validation")
    check_outputs([output], [*as_paths(data), labels, verify, reading.mask])
    labelled = read_labelled(data, labels, reading)
    if labelled.survey:
        check_outputs([output], labelled.survey.scene.files)
    if max_per_class:
        labelled = labelled._replace(samples=capped(labelled.samples, max_per_class, seed))
    report = _trained(chosen, labelled, DEFAULT_FOLDS if folds is None else folds, seed)
    model = report.model
    assert model
    if verify:
        verification = read_labelled(data, verify, replace(reading, by_position=True), model)
        report = replace(report, scores=score_on(model, verification.samples, "verification areas"))
    if output:
        write_model(model, output)
    return report


def _trained(method: Method, labelled: Labelled, folds: int, seed: int) -> Report:
    samples = labelled.samples
    if len(samples.classes) < 2:
        raise DataError(f"the training data has only the class {samples.classes[0]}; label at least two classes")
    model = method.train(samples)
    for text in model.notes:
        warn(text)
    if labelled.survey:
        from classwise.raster.radiometry import profile_of

        model = replace(model, profile=profile_of(samples.X))
    validation = cross_validate(method, samples, folds, labelled.unit, seed) if folds else None
    return Report(
        "Training", model, validation and validation.scores, scene=labelled.survey.scene if labelled.survey else None
    )


def evaluate(model: Any, data: Paths, *, labels: PathLike | None = None, **options: Any) -> Report:
    """Score a model on an image under `labels`."""
    model = as_model(model)
    labelled = read_labelled(data, labels, Reading(**options), model)
    return Report("Evaluation", scores=score_on(model, labelled.samples, "test set"))
