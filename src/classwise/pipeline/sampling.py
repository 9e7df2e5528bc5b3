"""The pixels of a scene under labelled areas, through the same feature stages as its map."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from rasterio.windows import Window

from classwise.core.errors import DataError, counted, listing, note, warn
from classwise.core.progress import phase
from classwise.core.threads import distribute
from classwise.kernels.batch import Batch
from classwise.methods.model import Model, Prediction
from classwise.pipeline.classify import sieve_of, stages_of
from classwise.pipeline.driver import Driver
from classwise.raster.areas import Areas
from classwise.raster.fill import count_fill, note_fill
from classwise.raster.grid import within
from classwise.raster.scene import Scene
from classwise.recipe import Recipe
from classwise.recipe.stages.block import Stage
from classwise.samples import Samples
from classwise.samples.reservoir import Reservoir

_NOTHING = np.empty((2, 0), np.int64)


class _Counts(NamedTuple):
    """What became of one window's labelled pixels. The arrays have parts in one row and their pixels in the other."""

    usable: np.ndarray = _NOTHING
    unusable: np.ndarray = _NOTHING
    conflicts: np.ndarray = _NOTHING
    excluded: int = 0
    fill: Mapping[float, int] = MappingProxyType({})


@dataclass(eq=False)
class PixelCounts:
    """The pixels of each part that became samples, that were nodata or masked, and that another class claims too."""

    usable: np.ndarray
    unusable: np.ndarray
    conflicts: np.ndarray
    excluded: int = 0
    fill: Counter[float] = field(default_factory=Counter)

    def add(self, counts: _Counts) -> None:
        for totals, (parts, pixels) in zip((self.usable, self.unusable, self.conflicts), counts[:3], strict=True):
            totals[parts] += pixels
        self.excluded += counts.excluded
        self.fill.update(counts.fill)

    @property
    def conflicting_pixels(self) -> int:
        return int(self.conflicts.sum()) // 2


@dataclass(eq=False)
class LabelledImage:
    scene: Scene
    areas: Areas
    recipe: Recipe  # Whose inputs the scene has, in its order.
    excluded: Areas | None = None  # Pixels under these are left out.

    def __post_init__(self) -> None:
        self.counts = PixelCounts(*np.zeros((3, len(self.areas.parts)), np.int64))  # Of the last pass.

    @property
    def files(self) -> tuple[str, ...]:
        return (*self.scene.files, *self.areas.files)

    @property
    def empty_parts(self) -> np.ndarray:
        """Parts on the image that hold no pixel centre of their own."""
        return (self.counts.usable + self.counts.unusable + self.counts.conflicts == 0) & ~self.areas.parts.outside

    def batches(self, reservoir: Reservoir | None = None) -> Iterator[tuple[Samples, np.ndarray]]:
        """The usable pixels of each window, grouped by part, and their places: row * width + column.

        Given a reservoir, only those that it could keep.
        """
        return self.each(_as_pair, reservoir)

    def predictions(self, model: Model) -> Iterator[tuple[Samples, Prediction]]:
        """The usable pixels of each window, and the classes that the model's map has there."""
        if not model.recipe.has_context:
            return ((samples, model.classify(samples.X, probabilities=True)) for samples, _ in self.batches())
        return self.each(_as_pair, stages=(*stages_of(model, True), *sieve_of(model.recipe, self.scene.grid)))

    def each[Result](
        self,
        function: Callable[[Samples, Any], Result],
        reservoir: Reservoir | None = None,
        stages: Sequence[Stage] = (),
    ) -> Iterator[Result]:
        """function(samples, places) for each of the `batches`, run by the worker that reads it.

        With `stages` that classify, the function gets the prediction and not the places.
        """
        counts = PixelCounts(*np.zeros((3, len(self.areas.parts)), np.int64))
        windows = self.areas.touched(self.scene.windows(64 + 12 * len(self.recipe.derived_names)))
        phase("Reading labelled pixels")
        sample = partial(self._sample, function, reservoir, Driver(self.scene, stages or self.recipe.feature_stages))
        try:
            with self.scene.opened(), closing(distribute(sample, windows)) as found:
                for own, results in found:
                    counts.add(own)
                    yield from results
        finally:
            for areas in filter(None, (self.areas, self.excluded)):
                areas.close()
        self.counts = counts

    def _sample[Result](
        self, function: Callable[[Samples, Any], Result], reservoir: Reservoir | None, driver: Driver, window: Window
    ) -> tuple[_Counts, list[Result]]:
        window, parts, conflicts = self.areas.read(window)
        counts, labelled = _Counts(conflicts=_tally(conflicts)), parts >= 0
        if self.excluded and labelled.any():
            other = self.excluded.read(window)
            shared = labelled[within(other.window, window)] & (other.parts >= 0)
            labelled[within(other.window, window)] &= ~shared
            counts = counts._replace(excluded=int(shared.sum()))
        if not labelled.any():
            return counts, []

        rows, columns = np.flatnonzero(labelled.any(axis=1)), np.flatnonzero(labelled.any(axis=0))
        top, left = int(rows[0]), int(columns[0])
        box = Window(window.col_off + left, window.row_off + top, int(columns[-1]) - left + 1, int(rows[-1]) - top + 1)
        labelled, parts = labelled[within(box, window)], parts[within(box, window)]
        block = driver(box)
        usable = labelled & block.usable()
        rows, columns = np.nonzero(usable)
        groups, places = parts[usable], (rows + box.row_off) * self.scene.grid.width + columns + box.col_off
        fill = count_fill(None if block.fill is None else block.fill[labelled])
        counts = counts._replace(usable=_tally(groups), unusable=_tally(parts[labelled & ~usable]), fill=fill)
        if reservoir:
            wanted = np.flatnonzero(reservoir.could_keep(self.areas.parts.labels.take(groups), places))
            rows, columns, groups, places = rows[wanted], columns[wanted], groups[wanted], places[wanted]
        if not len(places):
            return counts, []

        X = np.ascontiguousarray(block.values[:, rows, columns].T)
        if (block.coding[:, :2] != [1, 0]).any():
            X = Batch.of(X, block.coding).decoded()
        labels = self.areas.parts.labels.take(groups).compacted()
        samples = Samples(X, labels, self.recipe.feature_names, groups, label_name=self.areas.field, exact_labels=True)
        return counts, [
            function(samples, places if block.codes is None else Prediction(*block.prediction_at(rows, columns)))
        ]

    def explain(self) -> None:
        """After a pass, say which labels gave no samples and why. None at all is an error."""
        areas, parts, counts, empty = self.areas, self.areas.parts, self.counts, self.empty_parts

        def some(which: np.ndarray) -> str:
            return f"{counted(int(which.sum()), areas.noun)} (feature {listing(np.unique(parts.features[which]), 6)})"

        losses = []
        if parts.outside.any():
            losses.append(f"{some(parts.outside)} outside the image")
        if empty.any() and not counts.excluded:
            remedy = "; --all-touched takes every pixel that a shape touches" if areas.noun == "polygon" else ""
            losses.append(f"{some(empty)} with no pixel centre to itself{remedy}")
        if dropped := int(counts.unusable.sum()):
            losses.append(f"{counted(dropped, 'pixel')} dropped as nodata or masked")
        if counts.conflicting_pixels:
            pixels = counted(counts.conflicting_pixels, "pixel")
            losses.append(f"{pixels} left out as in conflict between classes, in {some(counts.conflicts > 0)}")
        if counts.excluded:
            losses.append(f"{counted(counts.excluded, 'pixel')} also in the training areas left out")
        note_fill(self.scene.name, counts.fill, " under the labels")
        if not counts.usable.any():
            raise DataError(f"{areas.name} gives no usable pixel of {self.scene.name}: {self._why_none(losses)}")
        for loss in losses:
            warn(f"{areas.name}: {loss}")
        if parts.repaired.any():
            note(f"{areas.name}: {some(parts.repaired)} invalid and repaired")
        by_class = np.bincount(parts.labels.codes, counts.usable, len(parts.labels.classes))
        if len(lost := parts.labels.classes[by_class == 0]):
            warn(f"{areas.name}: no usable pixel is left of class {listing(lost)}, so it cannot be learnt or scored")

    def _why_none(self, losses: list[str]) -> str:
        cause = "; ".join(losses) or "it has no label within the image"
        if self.empty_parts.any():
            return cause
        if self.scene.grid.transform.is_identity:
            return f"{cause}; the image has no map grid, so warp it to one first, as with gdalwarp"
        return f"{cause}; check that both show the same place and declare the right coordinate system"

    def under(self, areas: Areas, excluded: Areas | None = None) -> LabelledImage:
        return replace(self, areas=areas, excluded=excluded)


def _as_pair(samples: Samples, beside: Any) -> tuple[Samples, Any]:
    return samples, beside


def _tally(parts: np.ndarray) -> np.ndarray:
    if not parts.size:
        return _NOTHING
    least = int(parts.min())
    pixels = np.bincount(parts.ravel() - least)
    present = np.flatnonzero(pixels)
    return np.array([present + least, pixels[present]])
