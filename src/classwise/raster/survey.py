"""The pixels of a scene under labelled areas, and an account of those that could not be used."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from rasterio.windows import Window

from classwise.core import limits
from classwise.core.errors import DataError, counted, listing, note, warn
from classwise.core.outputs import PathLike
from classwise.core.threads import distribute
from classwise.kernels.batch import Batch
from classwise.raster.areas import Areas, read_areas
from classwise.raster.radiometry import warn_of_odd_values
from classwise.raster.scene import Scene
from classwise.raster.source import files_of
from classwise.reading import Reading
from classwise.samples import Samples
from classwise.samples.labels import rows_by_class

_LARGE_PATCH = 10_000  # Pixels. Wall-to-wall labels form a few vast patches, which blocks must cut.


@dataclass(frozen=True, eq=False)
class Survey:
    scene: Scene
    areas: Areas
    samples: Samples
    usable: np.ndarray  # Which of the areas' pixels became samples.

    @property
    def places(self) -> np.ndarray:
        """Each sample's position in the scene."""
        return (self.areas.rows * self.scene.grid.width + self.areas.columns)[self.usable]

    def part_pixels(self, usable: bool = True) -> np.ndarray:
        return np.bincount(self.areas.groups[self.usable == usable], minlength=len(self.areas.parts.features))

    @property
    def empty_parts(self) -> np.ndarray:
        """Parts on the image that hold no pixel centre of their own."""
        parts = self.areas.parts
        return (self.part_pixels() + self.part_pixels(usable=False) + parts.conflicts == 0) & ~parts.outside

    def for_validation(self, block_size: int | None) -> tuple[Samples, str]:
        """The samples, grouped into what must be held out whole, and the name of those units."""
        rows, columns, groups = (item[self.usable] for item in (self.areas.rows, self.areas.columns, self.areas.groups))

        def blocks(rows: np.ndarray, columns: np.ndarray, size: int) -> np.ndarray:
            return (rows // size * self.scene.grid.width + columns // size).astype(np.int64)

        crowded = self.areas.noun == "point" and len(np.unique(blocks(rows, columns, 4))) < 0.9 * len(rows)
        if not (block_size or crowded or self.areas.noun == "patch"):
            return self.samples, f"{self.areas.noun}s"
        size = block_size or max(int(max(np.ptp(rows), np.ptp(columns))) // 10, 8)
        sizes = np.maximum(np.bincount(groups), 1)
        units = blocks(np.bincount(groups, rows) / sizes, np.bincount(groups, columns) / sizes, size)[groups]
        if self.areas.noun == "patch":
            for members in rows_by_class(self.samples.codes, len(self.samples.classes)):
                if not np.ptp(units[members]):  # All in one block, so hold its patches out singly.
                    units[members] = -1 - groups[members]
            units = np.where(sizes[groups] > _LARGE_PATCH, blocks(rows, columns, size), units)
        return replace(self.samples, groups=units), f"blocks of {size} pixels"


def survey(scene: Scene, labels: PathLike, reading: Reading) -> Survey:
    areas = read_areas(labels, reading, scene.grid)
    scene = replace(scene, files=(*scene.files, *files_of(labels)))
    size = len(areas.rows) * len(scene.bands) * 8.0
    limits.require_memory(size, f"the {len(areas.rows):,} pixels under {labels}", "label fewer pixels, or add a --mask")
    stored, usable = pixels_at(scene, areas.rows, areas.columns)
    usable &= (np.isfinite(stored) & (stored != scene.coding[:, 2])).all(axis=1)
    stored, groups = stored[usable], areas.groups[usable]
    X = Batch.of(stored, scene.coding).decoded() if scene.is_scaled else stored
    samples = Samples(X, areas.parts.labels.take(groups).compacted(), scene.band_names, groups, label_name=areas.field)
    result = Survey(scene, areas, samples, usable)
    _explain(result)
    warn_of_odd_values(scene, stored)
    return result


def pixels_at(scene: Scene, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stored values at some pixels, and which of them no mask hides. Only the windows that hold any are read."""
    stored, shown = np.empty((len(rows), len(scene.bands)), scene.dtype), np.ones(len(rows), bool)
    height, width = scene.window_shape()
    cells, cell = np.unique(rows // height * scene.grid.width + columns // width, return_inverse=True)

    members = rows_by_class(cell, len(cells))
    with scene.opened():
        found = list(distribute(partial(_fetch, scene), [(rows[own], columns[own]) for own in members]))
    for own, (values, hidden) in zip(members, found, strict=True):
        stored[own], shown[own] = values, ~hidden
    return stored, shown


def _fetch(scene: Scene, places: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    top, left = (int(axis.min()) for axis in places)
    rows, columns = places[0] - top, places[1] - left
    tile = scene.read(Window(left, top, int(columns.max()) + 1, int(rows.max()) + 1))
    return tile.values[:, rows, columns].T, np.zeros(len(rows), bool) if tile.hidden is None else tile.hidden[
        rows, columns
    ]


def _explain(result: Survey) -> None:
    areas, parts = result.areas, result.areas.parts
    dropped, empty = int((~result.usable).sum()), result.empty_parts

    def some(which: np.ndarray) -> str:
        return f"{counted(int(which.sum()), areas.noun)} (feature {listing(np.unique(parts.features[which]), 6)})"

    losses = []
    if parts.outside.any():
        losses.append(f"{some(parts.outside)} outside the image")
    if empty.any():
        remedy = "; --all-touched takes every pixel that a shape touches" if areas.noun == "polygon" else ""
        losses.append(f"{some(empty)} with no pixel centre to itself{remedy}")
    if dropped:
        losses.append(f"{counted(dropped, 'pixel')} dropped as nodata or masked")
    if areas.conflicts:
        losses.append(
            f"{counted(areas.conflicts, 'pixel')} left out as in conflict between classes, "
            f"in {some(parts.conflicts > 0)}"
        )
    if not len(result.samples):
        remedy = "check that both show the same place and declare the right coordinate system"
        if result.scene.grid.transform.is_identity:
            remedy = "the image has no map grid, so warp it to one first, as with gdalwarp"
        cause = "; ".join(losses) or "it has no label within the image"
        raise DataError(
            f"{areas.path} gives no usable pixel of {result.scene.name}: {cause}" + f"; {remedy}" * (not empty.any())
        )
    for loss in losses:
        warn(f"{areas.path}: {loss}")
    if parts.repaired.any():
        note(f"{areas.path}: {some(parts.repaired)} invalid and repaired")
    if lost := sorted(set(parts.labels.classes.tolist()) - set(result.samples.classes.tolist())):
        warn(f"{areas.path}: no usable pixel is left of class {listing(lost)}, so it cannot be learnt or scored")
