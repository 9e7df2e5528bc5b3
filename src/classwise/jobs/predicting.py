"""Apply a model to an image or to tables."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

from classwise.errors import OptionError, counted, warn
from classwise.formats.streams import open_output, plain_suffix
from classwise.jobs.inputs import is_image, names_of, table_batches
from classwise.jobs.models import as_model, model_file
from classwise.kernels.batch import MISSING, REJECTED
from classwise.methods.knn.neighbors import find_neighbors
from classwise.outputs import PathLike, Paths, as_paths, check_outputs
from classwise.reading import Reading
from classwise.report.content import Report
from classwise.samples import Labels


def predict(
    model: Any, data: Paths, output: PathLike, *, progress: Callable[[int, int], None] | None = None, **options: Any
) -> Report:
    """Write the map of an image, as `classify_raster` does, or a CSV file with a row for each row of tables."""
    if is_image(data):
        if "neighbors" in options:
            raise OptionError("--neighbors applies to tables; classwise convert makes one of the pixels under areas")
        from classwise.jobs.mapping import classify_raster

        return classify_raster(model, data, output, progress=progress, **options)
    return _predict_table(model, data, output, **options)


def _predict_table(
    held: Any,
    data: Paths,
    output: PathLike,
    probabilities: PathLike | None = None,
    confidence: PathLike | None = None,
    neighbors: PathLike | bool | None = None,
    **options: Any,
) -> Report:
    import polars as pl

    from classwise.formats.tables.writing import DelimitedWriter, identifier_series, label_series, neighbor_series

    reading, others = Reading.split(options)
    if others:
        raise OptionError(
            f"--{next(iter(others)).replace('_', '-')} applies to images, but {names_of(data)} is a table"
        )
    paths = {"predicted": output, "probabilities": probabilities, "confidence": confidence}
    paths["neighbors"] = None if isinstance(neighbors, bool) else neighbors
    check_outputs(paths.values(), [*as_paths(data), model_file(held)])
    for path in filter(None, paths.values()):
        if plain_suffix(path) in (".tif", ".parquet", ".xlsx", ".npz"):
            raise OptionError(f"{path}: predictions for a table are written as CSV, so give a name that ends in .csv")
    model = as_model(held)
    outcomes = np.array([*model.classes.tolist(), model.rejected_label])
    counts = np.zeros(len(outcomes) + 1, int)

    with ExitStack() as stack:
        writers = {
            key: DelimitedWriter(stack.enter_context(open_output(path)), plain_suffix(path))
            for key, path in paths.items()
            if path
        }
        for batch in table_batches(data, reading, model, needs_labels=False):
            found = find_neighbors(model, batch.X) if neighbors not in (None, False) else None
            codes, shares = found.prediction if found else model.classify(batch.X, len(writers) > 1)
            counts += np.bincount(codes % len(counts), minlength=len(counts))
            columns = {
                "predicted": [
                    label_series("predicted", Labels(outcomes, np.where(codes == REJECTED, len(outcomes) - 1, codes)))
                ]
            }
            if probabilities:
                columns["probabilities"] = [
                    pl.Series(str(name), shares[:, at]) for at, name in enumerate(model.classes)
                ]
            if confidence:
                columns["confidence"] = [pl.Series("confidence", shares.max(axis=1))]
            if batch.ids is not None:
                columns["predicted"].append(identifier_series("id", batch.ids))
            if found:
                columns.setdefault("neighbors" if paths["neighbors"] else "predicted", []).extend(
                    neighbor_series(found)
                )
            for key, writer in writers.items():
                writer.write(pl.DataFrame(columns[key]))
        for writer in writers.values():
            writer.file.flush()
    if counts[MISSING]:
        warn(
            f"{names_of(data)}: {counted(counts[MISSING], 'row')} with a missing value, whose prediction is left empty"
        )
    shown = len(model.classes) + model.rule.rejects
    return Report("Prediction", predicted=dict(zip(map(str, outcomes[:shown]), counts[:shown].tolist(), strict=True)))
