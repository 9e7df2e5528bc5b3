"""Classify the rows of tables into CSV files, a batch at a time."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from typing import Any

import numpy as np

from classwise.core.outputs import PathLike
from classwise.core.records import record
from classwise.core.threads import is_distributed, slices
from classwise.formats.streams import open_output, plain_suffix
from classwise.inputs.tables import Tables
from classwise.kernels.batch import MISSING, REJECTED
from classwise.methods.knn.neighbors import find_neighbors
from classwise.methods.model import Model
from classwise.recipe.stages.block import Block
from classwise.recipe.stages.layers import LAYERS
from classwise.samples import Samples
from classwise.samples.labels import Labels

_CELLS_AT_ONCE = 2**22


def write_predictions(task: TableTask, tables: Tables, paths: list[PathLike]) -> np.ndarray:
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


@record
class TableTask:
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
            names = LAYERS[key].band_names([str(name) for name in model.classes])
            row = Block(
                np.empty((0, 1, len(codes))), np.empty((0, 3)), codes=codes[None], probabilities=probabilities[None]
            )
            values = LAYERS[key].values(row, model)[:, 0]
            columns[key] = [pl.Series(name, column) for name, column in zip(names, values, strict=True)]
        if found:
            columns.setdefault("neighbors" if "neighbors" in self.files else "predicted", []).extend(
                neighbor_series(found)
            )
        counts = np.bincount(codes[codes >= 0], minlength=len(model.classes))
        counts = np.append(counts, [np.sum(codes == REJECTED), np.sum(codes == MISSING)])
        return [pl.DataFrame(columns[key]) for key in self.files], counts
