"""Apply a model to an image or to tables."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from classwise.core.errors import OptionError, counted, warn
from classwise.core.outputs import PathLike, Paths, as_paths, check_outputs
from classwise.core.threads import is_distributed, slices
from classwise.formats.streams import open_output, plain_suffix
from classwise.jobs.inputs import is_image
from classwise.jobs.models import as_model, model_file
from classwise.jobs.tables import Tables, names_of
from classwise.kernels.batch import MISSING, REJECTED
from classwise.methods.knn.neighbors import find_neighbors
from classwise.methods.model import Model
from classwise.reading import Reading
from classwise.report.content import Report
from classwise.samples import Samples
from classwise.samples.labels import Labels

_CELLS_AT_ONCE = 2**22


def predict(
    model: Any, data: Paths, output: PathLike, *, progress: Callable[[int, int], None] | None = None, **options: Any
) -> Report:
    """Write the map of an image, as `classify_raster` does, or a CSV file with a row for each row of tables.

    For tables, `probabilities`, `confidence` and `neighbors` name more files; `neighbors=True` adds columns instead.
    """
    if is_image(data):
        if options.pop("neighbors", None):
            raise OptionError("--neighbors applies to tables; classwise convert makes one of the pixels under areas")
        from classwise.jobs.mapping import classify_raster

        return classify_raster(model, data, output, progress=progress, **options)
    from classwise.formats.tables.writing import DelimitedWriter

    reading, others = Reading.split(options)
    paths = {"predicted": output} | {key: others.pop(key, None) for key in ("probabilities", "confidence", "neighbors")}
    if misplaced := [name for name, value in others.items() if value]:
        raise OptionError(f"--{misplaced[0]} applies to images, but {names_of(data)} is a table")
    files = {key: path for key, path in paths.items() if path and path is not True}
    check_outputs(files.values(), [*as_paths(data), model_file(model)])
    if unsuited := [path for path in files.values() if plain_suffix(path) in (".tif", ".parquet", ".xlsx", ".npz")]:
        raise OptionError(
            f"{unsuited[0]}: predictions for a table are written as CSV, so give a name that ends in .csv"
        )
    job = _TableJob(as_model(model), tuple(files), bool(paths["neighbors"]))
    tables, counts = (
        Tables(data, replace(reading, features_only=True), job.model, needs_labels=False),
        np.zeros(len(job.outcomes) + 1, int),
    )

    with ExitStack() as stack:
        writers = [
            DelimitedWriter(stack.enter_context(open_output(path)), plain_suffix(path)) for path in files.values()
        ]
        for frames, own in (
            chain.from_iterable(tables.on_cluster(job.listed)) if is_distributed() else job(iter(tables))
        ):
            counts += own
            for writer, frame in zip(writers, frames, strict=True):
                writer.write(frame)
        for writer in writers:
            writer.file.flush()
    if counts[MISSING]:
        warn(
            f"{names_of(data)}: {counted(counts[MISSING], 'row')} with a missing value, whose prediction is left empty"
        )
    shown = len(job.model.classes) + job.model.rule.rejects
    return Report(
        "Prediction", predicted=dict(zip(map(str, job.outcomes[:shown]), counts[:shown].tolist(), strict=True))
    )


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
        codes, shares = found.prediction if found else model.classify(batch.X, len(self.files) > 1)
        columns = {
            "predicted": [
                label_series("predicted", Labels(outcomes, np.where(codes == REJECTED, len(outcomes) - 1, codes)))
            ]
        }
        if batch.ids is not None:
            columns["predicted"].append(identifier_series("id", batch.ids))
        if "probabilities" in self.files:
            columns["probabilities"] = [pl.Series(str(name), shares[:, at]) for at, name in enumerate(model.classes)]
        if "confidence" in self.files:
            columns["confidence"] = [pl.Series("confidence", shares.max(axis=1))]
        if found:
            columns.setdefault("neighbors" if "neighbors" in self.files else "predicted", []).extend(
                neighbor_series(found)
            )
        return [pl.DataFrame(columns[key]) for key in self.files], np.bincount(
            codes % (len(outcomes) + 1), minlength=len(outcomes) + 1
        )
