"""Apply a model to an image or to tables."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from classwise.core.errors import OptionError, counted, warn
from classwise.core.outputs import PathLike, check_outputs
from classwise.core.threads import is_distributed, slices
from classwise.formats.streams import open_output, plain_suffix
from classwise.formats.tables.request import Need
from classwise.inputs.models import as_model
from classwise.inputs.sources import Data, is_image, name_of, paths_among
from classwise.inputs.tables import Tables, open_tables
from classwise.jobs.boundary import job
from classwise.kernels.batch import MISSING, REJECTED
from classwise.methods.knn.neighbors import find_neighbors
from classwise.methods.model import Model
from classwise.options.outputs import MapOptions, NeighborOptions
from classwise.options.reading import ImageOptions, MatchOptions, TableOptions
from classwise.recipe.stages.layers import LAYERS
from classwise.report.results import MapReport, PredictionReport
from classwise.samples import Samples
from classwise.samples.labels import Labels

_CELLS_AT_ONCE = 2**22


@job
def predict(
    model: Any,
    data: Data,
    output: PathLike,
    *,
    progress: Callable[[int, int], None] | None = None,
    outputs: MapOptions,
    nearest: NeighborOptions,
    image: ImageOptions,
    table: TableOptions,
    match: MatchOptions,
) -> MapReport | PredictionReport:
    """Write the map of an image, as `classify_raster` does, or a CSV file with a row for each row of tables.

    Parameters
    ----------
    model : path, Model, or fitted classifier from classwise or scikit-learn
    data : path, list of paths, data frame, Samples, rasterio dataset, xarray object or array
    output : path
        A GeoTIFF for an image. For tables a CSV file, as `probabilities` and `confidence` then are.
    progress : callable, optional
        For an image, is given the windows done and their total.

    Examples
    --------
    >>> cw.predict(cw.train("train.csv").model, "test.csv", "predicted.csv", probabilities="probabilities.csv")
    """
    if is_image(data):
        from classwise.jobs.mapping import mapped

        for group in (nearest, table):
            group.refuse(f"{name_of(data)} is an image")
        return mapped(model, data, output, progress, outputs, image, match)
    for options in (outputs, image):
        options.refuse(f"{name_of(data)} is a table")
    files = {"predicted": output, **outputs.layers}
    if not isinstance(nearest.neighbors, bool):
        files["neighbors"] = nearest.neighbors
    inputs = tuple(paths_among(data, model))
    check_outputs(files.values(), inputs)
    for path in files.values():
        if plain_suffix(path) in (".tif", ".parquet", ".xlsx", ".npz"):
            raise OptionError(f"{path}: predictions for a table are written as CSV, so give a name that ends in .csv")

    task = _TableJob(as_model(model), tuple(files), bool(nearest.neighbors))
    counts = _write_predictions(task, open_tables(data, table, Need.IGNORED, task.model, match), list(files.values()))
    if counts[MISSING]:
        warn(f"{name_of(data)}: {counted(counts[MISSING], 'row')} with a missing value, whose prediction is left empty")
    shown = task.outcomes if task.model.rule.rejects else task.outcomes[:-1]
    return PredictionReport(
        source=name_of(data), files=inputs, predicted=dict(zip(map(str, shown), counts.tolist(), strict=False))
    )


def _write_predictions(task: "_TableJob", tables: Tables, paths: list[PathLike]) -> np.ndarray:
    """Returns the rows of each outcome, and last those with a missing value."""
    from classwise.formats.tables.writing import DelimitedWriter

    counts = np.zeros(len(task.outcomes) + 1, int)
    pieces = chain.from_iterable(tables.on_cluster(task.listed)) if is_distributed() else task(iter(tables))
    with ExitStack() as stack:
        writers = [DelimitedWriter(stack.enter_context(open_output(path)), plain_suffix(path)) for path in paths]
        for frames, own in pieces:
            counts += own
            for writer, frame in zip(writers, frames, strict=True):
                writer.write(frame)
        for writer in writers:
            writer.file.flush()
    return counts


@dataclass(frozen=True, eq=False)
class _TableJob:
    model: Model
    files: tuple[str, ...]
    with_neighbors: bool

    @property
    def outcomes(self) -> np.ndarray:
        return np.array([*self.model.classes.tolist(), self.model.rejected_label])

    def __call__(self, batches: Iterator[Samples]) -> Iterator[tuple[list[Any], np.ndarray]]:
        """For each few rows, a frame for each file, and the count of each outcome."""
        for batch in batches:
            spans = slices(len(batch), _CELLS_AT_ONCE // (len(self.model.classes) if len(self.files) > 1 else 1))
            yield from (self._frames(batch.take(span) if len(spans) > 1 else batch) for span in spans)

    def listed(self, batches: Iterator[Samples], _: None) -> list[tuple[list[Any], np.ndarray]]:
        return list(self(batches))

    def _frames(self, batch: Samples) -> tuple[list[Any], np.ndarray]:
        import polars as pl

        from classwise.formats.tables.writing import identifier_series, label_series, neighbor_series

        model, outcomes = self.model, self.outcomes
        found = find_neighbors(model, batch.X) if self.with_neighbors else None
        codes, probabilities = found.prediction if found else model.classify(batch.X, len(self.files) > 1)
        columns = {
            "predicted": [
                label_series("predicted", Labels(outcomes, np.where(codes == REJECTED, len(outcomes) - 1, codes)))
            ]
        }
        if batch.ids is not None:
            columns["predicted"].append(identifier_series("id", batch.ids))
        for key in LAYERS.keys() & self.files:
            names, values = (
                LAYERS[key].band_names([str(name) for name in model.classes]),
                LAYERS[key].values(probabilities.T),
            )
            columns[key] = [pl.Series(name, column) for name, column in zip(names, values, strict=True)]
        if found:
            columns.setdefault("neighbors" if "neighbors" in self.files else "predicted", []).extend(
                neighbor_series(found)
            )
        counts = np.bincount(codes % (len(outcomes) + 1), minlength=len(outcomes) + 1)
        return [pl.DataFrame(columns[key]) for key in self.files], counts
