"""Compare methods on a user's data."""

import numpy as np

from classwise.accuracy.comparison import compare_methods
from classwise.accuracy.validation import Validation, cross_validate
from classwise.core.errors import OptionError, warn
from classwise.inputs.sources import Data
from classwise.jobs.boundary import job
from classwise.jobs.study import open_study
from classwise.methods.method import Method
from classwise.methods.model import Model
from classwise.options.reading import AreaOptions, ImageOptions, MatchOptions, TableOptions
from classwise.options.training import DEFAULT_FOLDS, ComparisonOptions, MethodListOptions
from classwise.report.accuracy_results import ComparisonReport


@job
def compare(
    data: Data,
    *,
    labels: Data = None,
    chosen: MethodListOptions,
    options: ComparisonOptions,
    areas: AreaOptions,
    image: ImageOptions,
    table: TableOptions,
    match: MatchOptions,
) -> ComparisonReport:
    """Time and score methods on the same folds, or on `test`: a table or, for an image, other labelled areas.

    Parameters
    ----------
    data : path, list of paths, data frame, Samples, rasterio dataset, xarray object or array
    labels : path, GeoDataFrame, or label raster, optional
        The labelled areas of an image.

    Examples
    --------
    >>> print(cw.compare("train.csv", test="test.csv", methods=["gaussian", "svm"]))
    """
    has_test = options.test is not None
    if (has_test and options.folds) or (not has_test and options.folds == 0):
        raise OptionError("compare needs either --test, or --folds of 2 or more")
    methods = chosen.candidates(options.seed)
    study = open_study(data, labels, options.test, methods, table, areas, image, options, match)
    if study.searches:
        raise OptionError("compare tries methods on the features that you name; for a choice of those, use map --auto")

    def validate(method: Method, model: Model) -> Validation:
        if has_test:
            return Validation(study.score(study.with_recipe(model)), np.empty(0, int))
        return cross_validate(method, study.training_set, options.folds or DEFAULT_FOLDS, options.seed)

    comparison = compare_methods(methods, study.training_set.training, validate)
    for trial in comparison.trials:
        for text in trial.model.notes:
            warn(f"{trial.model.method}: {text}")
    return ComparisonReport(
        source=study.name,
        files=study.files,
        remarks=tuple(study.remarks()),
        comparison=comparison,
        of_image=study.is_image,
    )
