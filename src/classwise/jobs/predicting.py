"""Apply a model to an image or to tables."""

from collections.abc import Callable
from typing import Any

import numpy as np

from classwise.core.errors import OptionError, counted, warn
from classwise.core.outputs import PathLike, check_outputs
from classwise.formats.streams import plain_suffix
from classwise.formats.tables.request import Need
from classwise.inputs.models import as_model
from classwise.inputs.sources import Data, is_image, name_of, paths_among
from classwise.inputs.tables import open_tables
from classwise.jobs.boundary import job
from classwise.jobs.table_predictions import TableTask, write_predictions
from classwise.kernels.batch import MISSING
from classwise.options.outputs import MapOptions, NeighborOptions, ObjectOptions
from classwise.options.reading import ImageOptions, MatchOptions, TableOptions
from classwise.report.file_results import PredictionReport
from classwise.report.finishing_results import ObjectsReport
from classwise.report.results import MapReport

_NOT_TEXT = (".tif", ".tiff", ".gpkg", ".shp", ".geojson", ".fgb", ".parquet", ".xlsx", ".xls", ".ods", ".npz")


@job
def predict(
    model: Any,
    data: Data,
    output: PathLike,
    *,
    progress: Callable[[int, int], None] | None = None,
    outputs: MapOptions,
    parcels: ObjectOptions,
    nearest: NeighborOptions,
    image: ImageOptions,
    table: TableOptions,
    match: MatchOptions,
) -> MapReport | ObjectsReport | PredictionReport:
    """Write the map of an image, as `classify_raster` does, or a CSV file with a row for each row of tables.

    Parameters
    ----------
    model : path, Model, or fitted classifier from classwise or scikit-learn
    data : path, list of paths, data frame, Samples, rasterio dataset, xarray object or array
    output : path
        A GeoTIFF for an image, or with `objects` a vector file.
        For tables a CSV file, as `probabilities` and `confidence` then are.
    progress : callable, optional
        For an image, is given the windows done and their total.

    Examples
    --------
    >>> cw.predict(cw.train("train.csv").model, "test.csv", "predicted.csv", probabilities="probabilities.csv")
    """
    is_array_to_map = isinstance(data, np.ndarray) and plain_suffix(output) in (".tif", ".tiff")
    if is_array_to_map or is_image(data):
        from classwise.jobs.mapping import mapped

        for group in (nearest, table):
            group.refuse(f"{name_of(data)} is an image", but=["layer"] if parcels.objects is not None else [])
        if parcels.objects is not None:
            from classwise.jobs.parcels import classify_objects

            return classify_objects(model, data, parcels.objects, table.layer, output, outputs, image, match)
        return mapped(model, data, output, progress, outputs, image, match)
    for options in (outputs, image, parcels):
        options.refuse(f"{name_of(data)} is a table", but=["probabilities", "confidence"])
    files = {"predicted": output, **outputs.layers}
    if not isinstance(nearest.neighbors, bool):
        files["neighbors"] = nearest.neighbors
    inputs = tuple(paths_among(data, model))
    check_outputs(files.values(), inputs)
    for path in files.values():
        if plain_suffix(path) in _NOT_TEXT:
            raise OptionError(f"{path}: predictions for a table are written as CSV, so give a name that ends in .csv")

    task = TableTask(as_model(model), tuple(files), bool(nearest.neighbors))
    counts = write_predictions(task, open_tables(data, table, Need.IGNORED, task.model, match), list(files.values()))
    if counts[MISSING]:
        warn(f"{name_of(data)}: {counted(counts[MISSING], 'row')} with a missing value, whose prediction is left empty")
    shown = task.outcomes if task.model.rule.rejects else task.outcomes[:-1]
    return PredictionReport(
        source=name_of(data), files=inputs, predicted=dict(zip(map(str, shown), counts.tolist(), strict=False))
    )
