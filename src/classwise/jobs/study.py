"""The labelled data of a job that trains: tables, or an image under areas. Both answer the same questions."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from classwise.accuracy.audit import Audit
from classwise.accuracy.importance import Importance
from classwise.accuracy.measures import Scores
from classwise.accuracy.testing import score_batches
from classwise.core.errors import DataError
from classwise.core.progress import phase
from classwise.inputs.sources import Data, name_of, paths_among
from classwise.inputs.tables import Tables, gathered, open_tables
from classwise.jobs.streaming import train_on_stream
from classwise.methods.method import Method
from classwise.methods.model import Model
from classwise.methods.screening import checked_classes, stray_free_rows
from classwise.options.outputs import ContextOptions
from classwise.options.reading import LABEL_OPTIONS, AreaOptions, ImageOptions, MatchOptions, TableOptions
from classwise.options.training import ValidationOptions
from classwise.samples.reservoir import Reservoir
from classwise.samples.training_set import TrainingSet


class Study(Protocol):
    name: str
    files: tuple[str, ...]  # All that it reads.
    is_image: bool
    searches: bool  # For features or a smoothing.

    @property
    def training_set(self) -> TrainingSet:
        """The samples in memory."""

    def train(self, method: Method, will_validate: bool) -> Model:
        """The final model, with the recipe that makes its features."""

    def with_recipe(self, model: Model) -> Model:
        """For a model that was trained on the `training_set`."""

    def with_domain(self, model: Model, importance: Importance | None) -> Model:
        """With what tells where it applies."""

    def score(self, model: Model) -> Scores:
        """On the data that was set apart."""

    def audit(self, held_out: np.ndarray | None) -> Audit | None: ...

    def remarks(self) -> list[str]: ...


def open_study(
    data: Data,
    labels: Data,
    apart: Data,
    methods: list[Method],
    table: TableOptions,
    areas: AreaOptions,
    image: ImageOptions,
    validation: ValidationOptions,
    match: MatchOptions,
    context: ContextOptions | None = None,
    is_auto: bool = False,
) -> Study:
    """`apart` is a test table, or other areas of the image, or None."""
    if labels is not None or apart is None:
        match.refuse("no test table is matched to the model")
    if labels is not None:
        from classwise.jobs.image_study import ImageStudy

        study = ImageStudy(data, labels, apart, methods, areas, image, validation, context, is_auto)
        table.refuse(f"{study.name} is an image", but=LABEL_OPTIONS)
        return study
    tables = open_tables(data, table, features=tuple(validation.features), beside=apart)
    refuse_image_options(tables.name, areas, image, context or ContextOptions())
    validation.refuse(f"{tables.name} is a table", only=["block_size"])
    return TableStudy(tables, apart, methods, validation, match)


def refuse_image_options(table: str, *groups: Any) -> None:
    for group in groups:
        group.refuse(f"{table} is a table", but=LABEL_OPTIONS)


class TableStudy:
    is_image = searches = False

    def __init__(
        self, tables: Tables, apart: Data, methods: list[Method], options: ValidationOptions, match: MatchOptions
    ) -> None:
        self.match = match
        self.tables, self.apart, self.methods, self.options = tables, apart, methods, options
        self.name, self.files = tables.name, tuple(paths_among(tables.sources, apart))

    @cached_property
    def training_set(self) -> TrainingSet:
        if cap := self.options.max_per_class:
            reservoir = self._reservoir(cap)
            data = TrainingSet.of_table(reservoir.samples()).drawn_by(reservoir, cap)
        else:
            data = TrainingSet.of_table(gathered(self.tables.usable(), self.name))
        checked_classes(data.samples, self.name)
        rows = stray_free_rows(data.samples, all(method.resists_strays for method in self.methods))
        return data if rows is None else data.take(rows)

    def train(self, method: Method, will_validate: bool) -> Model:
        phase(f"Training {method.name}")
        if self.options.max_per_class or will_validate:
            return self.with_recipe(method.train(self.training_set.training))
        return self.with_recipe(train_on_stream(method, self.tables))

    def with_recipe(self, model: Model) -> Model:
        return replace(model, recipe=self.tables.recipe) if self.tables.features else model

    def with_domain(self, model: Model, importance: Importance | None) -> Model:
        return model

    def score(self, model: Model) -> Scores:
        request = self.tables.request
        return score_tables(
            open_tables(self.apart, request.options, model=model, match=self.match, beside=self.tables.sources)
        )

    def audit(self, held_out: np.ndarray | None) -> None:
        return None

    def remarks(self) -> list[str]:
        return []

    def _reservoir(self, cap: int) -> Reservoir:
        reservoir, done = None, 0
        for batch in self.tables.usable():
            reservoir = reservoir or TrainingSet.capping_reservoir(
                cap, self.options.seed, batch.nbytes // len(batch) // 8 + 1
            )
            reservoir.add(batch, np.arange(done, done + len(batch)))
            done += len(batch)
        assert reservoir
        return reservoir


def score_tables(tables: Tables) -> Scores:
    assert tables.request.model
    model = tables.request.model
    batches = ((batch, model.classify(batch.X, probabilities=True)) for batch in tables)
    scores = score_batches(model, batches, name_of(tables.sources))
    if not scores.n:
        raise DataError(f"{tables.name} has no row with both a label and every feature; check --field")
    return scores
