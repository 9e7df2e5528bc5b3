"""The part of a model that says how data becomes features, and what is done with the classes afterwards."""

from dataclasses import dataclass
from functools import cached_property

from classwise.core.errors import DataError
from classwise.core.names import distinct_names
from classwise.kernels.batch import Batch
from classwise.recipe.inputs import Input
from classwise.recipe.stages.block import Block, Stage
from classwise.recipe.stages.features import AddFeatures
from classwise.recipe.stages.majority import Majority
from classwise.recipe.timeline import Timeline
from classwise.samples import Matrix, Samples, dense

CONTEXT = {"majority": Majority}


@dataclass(frozen=True)
class Recipe:
    n_inputs: int
    inputs: tuple[Input, ...] = ()  # Empty where they are only counted, as in a LIBSVM file.
    features: tuple[str, ...] = ()  # Derived ones, as the user wrote them. They follow the inputs.
    context: tuple[tuple[str, int], ...] = ()  # The name and size of each step after the classes are chosen.
    label_name: str | None = None
    index_base: int = 1
    timeline: Timeline | None = None  # If it was trained on a series.
    legend: tuple[tuple[int, str], ...] = ()  # Each class's code and name, where its labels had both.
    min_area: str | None = None  # Of a patch of the finished map, as in 0.5ha or 20px.

    @staticmethod
    def of(samples: Samples) -> "Recipe":
        """For a model that takes the samples' features as they are."""
        inputs = tuple(map(Input.called, distinct_names(samples.feature_names or ())))
        return Recipe(samples.width, inputs, label_name=samples.label_name, index_base=samples.index_base)

    @cached_property
    def bands(self) -> "Recipe":
        """One with each band of this one once, whatever its dates or categories."""
        bands = tuple(dict.fromkeys(item.band for item in self.inputs))
        return Recipe(len(bands), bands) if bands else self

    @cached_property
    def feature_stages(self) -> tuple[AddFeatures, ...]:
        return (AddFeatures(self.features, self.inputs),) if self.features else ()

    @property
    def context_stages(self) -> tuple[Stage, ...]:
        return tuple(CONTEXT[name](size) for name, size in self.context)

    @property
    def derived_names(self) -> list[str]:
        return [name for stage in self.feature_stages for name in stage.names]

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return (*(item.name for item in self.inputs), *self.derived_names) if self.inputs else None

    @cached_property
    def n_features(self) -> int:
        return self.n_inputs + len(self.derived_names)

    def derive(self, X: Matrix) -> Matrix:
        """The features of rows of inputs."""
        for stage in self.feature_stages:
            if stage.halo:
                raise DataError(f"the features {', '.join(self.features)} look at neighbouring pixels; give an image")
            batch = Batch.of(dense(X))
            X = stage(Block(batch.stored.array.T[:, None], batch.coding)).pixels
        return X
