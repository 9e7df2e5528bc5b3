"""The part of a model that says how data becomes features, and what is done with the classes afterwards."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from classwise.core.errors import DataError
from classwise.core.names import distinct_names
from classwise.kernels.batch import Batch
from classwise.recipe.inputs import Input
from classwise.recipe.stages.block import Block, Stage
from classwise.recipe.stages.features import AddFeatures
from classwise.recipe.stages.majority import Majority
from classwise.recipe.stages.smoothing import Smooth
from classwise.recipe.timeline import Timeline
from classwise.samples import Matrix, Samples, dense

CONTEXT: dict[str, Callable[[int], Stage]] = {"smooth": Smooth, "majority": Majority}  # In the order in which they run.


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
    def of(samples: Samples) -> Recipe:
        """For a model that takes the samples' features as they are."""
        inputs = tuple(map(Input.called, distinct_names(samples.feature_names or ())))
        return Recipe(samples.width, inputs, label_name=samples.label_name, index_base=samples.index_base)

    @cached_property
    def bands(self) -> Recipe:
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
    def has_context(self) -> bool:
        return bool(self.context or self.min_area)

    def with_context(self, min_area: str | None = None, **sizes: int | None) -> Recipe:
        """None keeps a step as it is, and a size of 1 or an area of 0 removes it."""
        wanted = {name: sizes.get(name) or dict(self.context).get(name, 1) for name in CONTEXT}
        context = tuple((name, size) for name, size in wanted.items() if size > 1)
        min_area = min_area or self.min_area
        return replace(self, context=context, min_area=None if min_area in ("0px", "1px", "0ha") else min_area)

    @property
    def context_words(self) -> str:
        words = {"smooth": "smoothing over {0} x {0}", "majority": "a majority filter of {0} x {0}"}
        steps = [words[name].format(size) for name, size in self.context]
        return " and ".join([*steps, f"a minimum area of {self.min_area}"] if self.min_area else steps)

    @property
    def derived(self) -> list[Input]:
        return [item for stage in self.feature_stages for item in stage.outputs]

    @property
    def derived_names(self) -> list[str]:
        return [item.name for item in self.derived]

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
