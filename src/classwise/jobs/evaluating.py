"""Score a model on labelled data."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from classwise.accuracy.testing import after_context, score_batches
from classwise.inputs.models import as_model
from classwise.inputs.sources import Data, paths_among
from classwise.inputs.tables import open_tables
from classwise.jobs.boundary import job
from classwise.jobs.study import refuse_image_options, score_tables
from classwise.methods.model import Model, Prediction
from classwise.options.reading import LABEL_OPTIONS, AreaOptions, ImageOptions, MatchOptions, TableOptions
from classwise.report.accuracy_results import EvaluationReport
from classwise.samples import Samples

_PROBED_PIXELS = 2000  # Of each window.


@job
def evaluate(
    model: Any,
    data: Data,
    *,
    labels: Data = None,
    areas: AreaOptions,
    image: ImageOptions,
    table: TableOptions,
    match: MatchOptions,
) -> EvaluationReport:
    """Score a model on tables, or on an image under labelled areas, in bounded memory.

    Data that the model was trained on is recognised, and the basis of the scores says so.

    Parameters
    ----------
    model : path, Model, or fitted classifier from classwise or scikit-learn
    data : path, list of paths, data frame, Samples, rasterio dataset, xarray object or array
    labels : path, GeoDataFrame, or label raster, optional
        The labelled areas of an image.

    Examples
    --------
    >>> cw.evaluate(cw.train("train.csv").model, "test.csv").scores.accuracy
    """
    classifier, files = as_model(model), tuple(paths_among(model, data))
    if labels is None:
        tables = open_tables(data, table, model=classifier, match=match)
        refuse_image_options(tables.name, areas, image)
        return EvaluationReport(source=tables.name, files=files, scores=score_tables(tables))
    table.refuse("the data is an image", but=LABEL_OPTIONS)
    return _on_image(classifier, data, labels, areas, image, match, files)


def _on_image(
    model: Model,
    data: Data,
    labels: Data,
    areas: AreaOptions,
    image_options: ImageOptions,
    match: MatchOptions,
    files: tuple[str, ...],
) -> EvaluationReport:
    from classwise.inputs.labelled import open_labelled
    from classwise.pipeline.mapping import check_units

    image, probes = open_labelled(data, labels, image_options, areas, model.recipe, match.by_position), []

    def batches() -> Iterator[tuple[Samples, Prediction]]:
        for samples, prediction in image.predictions(model):
            probes.append(samples.X[:: len(samples) // _PROBED_PIXELS + 1, : model.recipe.n_inputs].astype(np.float64))
            yield samples, prediction

    scores = score_batches(model, batches(), image.areas.name, area_keys=image.areas.keys)
    image.explain()
    if not match.as_is:
        check_units(model, image.scene, np.concatenate(probes))
    return EvaluationReport(
        source=image.scene.name, files=(*files, *image.files), scores=after_context(scores, model), of_image=True
    )
