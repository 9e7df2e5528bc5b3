"""Train a model and validate it."""

from classwise.accuracy.validation import cross_validate, leave_each_out
from classwise.core.errors import OptionError, warn
from classwise.core.outputs import PathLike, check_outputs
from classwise.formats.model_file import write_model
from classwise.inputs.sources import Data
from classwise.jobs.boundary import job
from classwise.jobs.findings import Findings, compared
from classwise.jobs.study import Study, open_study
from classwise.methods.method import Method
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

    found = _findings(study, methods, folds, options)
    model, validation = study.with_domain(found.model, found.importance), found.validation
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
        comparison=found.comparison,
        search=found.search,
        without_context=found.without_context,
        importance=found.importance,
    )


def _findings(study: Study, methods: list[Method], folds: int, options: TrainingOptions) -> Findings:
    if study.is_image and folds:
        from classwise.jobs.image_study import ImageStudy
        from classwise.jobs.image_training import validated_on_image

        assert isinstance(study, ImageStudy)
        return validated_on_image(study, methods, folds, options.seed)
    if len(methods) > 1:
        return compared(study, methods, folds, options.seed)
    model = study.train(methods[0], will_validate=bool(folds or options.leave_one_out))
    if options.leave_one_out:
        return Findings(model, leave_each_out(model, study.training_set.training, study.training_set.unit))
    return Findings(model, cross_validate(methods[0], study.training_set, folds, options.seed) if folds else None)


def _folds(study: Study, methods: list[Method], options: TrainingOptions) -> int:
    if options.leave_one_out:
        if [method.name for method in methods] != ["knn"] or options.folds:
            raise OptionError("--leave-one-out needs --method knn, and takes the place of --folds")
        if study.searches:
            raise OptionError("auto chooses by folds; use --folds in place of --leave-one-out")
        return 0
    if options.folds is None:
        return DEFAULT_FOLDS if study.is_image or len(methods) > 1 else 0
    if not options.folds and (len(methods) > 1 or study.searches):
        raise OptionError("auto chooses by validation, so it needs --folds of 2 or more")
    return options.folds
