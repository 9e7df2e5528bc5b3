"""What became of each class between two maps."""

import colorsys
from dataclasses import replace
from typing import Any

import numpy as np
from rasterio.windows import Window

from classwise.core.errors import DataError, listing, note, warn
from classwise.core.outputs import PathLike, check_outputs
from classwise.core.records import record
from classwise.inputs.class_maps import open_class_map
from classwise.inputs.sources import Data
from classwise.jobs.boundary import job
from classwise.kernels.maps import pair_codes
from classwise.options.outputs import MapFileOptions
from classwise.options.reading import MaskOptions
from classwise.pipeline.driver import Driver
from classwise.pipeline.mapping import map_files
from classwise.pipeline.painting import Painter, Progress, paint
from classwise.raster.class_map import ClassAreas, ClassMap, trained_areas_tag
from classwise.raster.colours import class_colours, rgb
from classwise.raster.legend import Legend
from classwise.raster.opening import Raster
from classwise.raster.writer import Writer
from classwise.recipe.stages.block import Block
from classwise.report.finishing_results import ChangeReport
from classwise.samples.labels import label_key

_MOST_CLASSES = 255
_MUCH_LEFT_OUT = _MUCH_BETTER = 0.02  # Of the area.


@job
def change(
    before: Data,
    after: Data,
    output: PathLike,
    *,
    progress: Progress | None = None,
    outputs: MapFileOptions,
    masks: MaskOptions,
) -> ChangeReport:
    """Write the map of transitions, on the grid of the earlier map, and give their hectares. Classes pair by name.

    Parameters
    ----------
    before, after : path, rasterio dataset, xarray object or array
        Class maps from any tool.
    output : path
        The map, a GeoTIFF, with classes such as "forest to water" and "stable forest".
    progress : callable, optional
        Is given the windows done and their total.

    Examples
    --------
    >>> cw.clean("first.tif", "later.tif", majority=5)
    >>> cw.change("first.tif", "later.tif", "change.tif").hectares
    """
    check_outputs(files := map_files(output, outputs))
    first = open_class_map(before, masks)
    second = open_class_map(after, MaskOptions(nodata=masks.nodata), first.scene.grid)
    grid, read = first.scene.grid, (*first.scene.files, *second.scene.files)
    check_outputs(files, read)
    names, colours, codes = _paired(first, second)
    legend, shape = _transitions(names, colours, outputs.colors), first.scene.window_shape()
    pairs = _Pairs(Driver(first.scene, [first.reader()]), Driver(second.scene, [second.reader(codes)]), len(names))
    with first.scene.opened(), second.scene.opened(), Writer(grid, shape[0], outputs.cog) as writer:
        draft = writer.map(output, legend, trained_areas_tag(*first.trained_areas, *second.trained_areas))
        pixels, hectares = paint(Painter(pairs, legend.table, first.pixel_areas), grid, shape, [draft], (), progress)
        if not len(found := np.flatnonzero(pixels[:-2])):
            raise DataError(f"{first.scene.name} and {second.scene.name} have no classified pixel in common")
        if _has_names(first) != _has_names(second):
            _check_numbering(pixels[:-2].reshape(len(names), -1), first, second)
        writer.legends[draft] = legend = legend.of_only(found)
        writer.finish()
    not_compared = max(first.areas.sum() - (pixels if hectares is None else hectares)[:-2].sum(), 0)
    if (share := not_compared / first.areas.sum()) > _MUCH_LEFT_OUT:
        warn(f"{share:.0%} of {first.scene.name} is left out, as it has no class there or in {second.scene.name}")
    kept, square = np.append(found, [-2, -1]), (len(names), len(names))
    return ChangeReport(
        source=f"{first.scene.name} and {second.scene.name}",
        files=read,
        cover=ClassAreas(Raster(str(output)), legend, pixels[kept], None if hectares is None else hectares[kept]),
        classes=names,
        not_compared=float(not_compared),
        pixels=pixels[:-2].reshape(square),
        hectares=None if hectares is None else hectares[:-2].reshape(square),
    )


@record
class _Pairs:
    before: Driver
    after: Driver
    classes: int

    def __call__(self, window: Window) -> Block:
        block, later = self.before(window), self.after(window)
        assert block.codes is not None and later.codes is not None
        pair_codes(block.codes.reshape(-1), later.codes.reshape(-1), self.classes)
        return block


def _has_names(class_map: ClassMap) -> bool:
    return not all(str(name).lstrip("-").isdecimal() for name in class_map.cover.legend.classes)


def _check_numbering(pairs: np.ndarray, first: ClassMap, second: ClassMap) -> None:
    """Classes that were paired by their values are not the same if another pairing leaves much less change."""
    from scipy.optimize import linear_sum_assignment

    best = pairs[linear_sum_assignment(pairs, maximize=True)].sum()
    if best - np.trace(pairs) > _MUCH_BETTER * pairs.sum():
        raise DataError(
            f"{first.scene.name} and {second.scene.name} seem to number their classes differently, and only one names "
            "them; name those of the other with classwise clean --merge, as in --merge forest=1,water=2"
        )


def _paired(first: ClassMap, second: ClassMap) -> tuple[list[str], list[str], list[int]]:
    """The names and colours of the first map's classes and then of any new ones, and the second's places among them."""
    earlier, later = first.cover.legend, second.cover.legend
    by_name = _has_names(first) == _has_names(second)
    keys = [[*map(label_key, own.classes.tolist())] if by_name else list(own.values) for own in (earlier, later)]
    if not set(keys[0]) & set(keys[1]):
        raise DataError(
            f"{first.scene.name} has {listing(earlier.classes)}, and {second.scene.name} has {listing(later.classes)}; "
            "give them the same names with classwise clean --merge"
        )
    for own, one, other in ((keys[0], first, second), (keys[1], second, first)):
        if alone := [name for key, name in zip(own, one.names, strict=False) if key not in {*keys[0]} & {*keys[1]}]:
            warn(
                f"{other.scene.name} has no class {listing(alone)}, so all of it in {one.scene.name} counts as change; "
                "if it only has another name there, use classwise clean --merge"
            )
    if not by_name:
        note("only one of the maps names its classes, so they are paired by their pixel values")
    entries: dict[Any, tuple[str, str]] = {}
    for own_keys, legend in zip(keys, (earlier, later), strict=True):
        for key, (value, name, colour) in zip(own_keys, legend.entries(), strict=False):
            if key not in entries or (not by_name and entries[key][0] == str(value)):
                entries[key] = name, colour
    if len(entries) > _MOST_CLASSES:
        raise DataError(
            f"{len(entries)} classes are past the limit of {_MOST_CLASSES}; merge some with classwise clean"
        )
    names, colours = zip(*entries.values(), strict=True)
    return list(names), list(colours), [list(entries).index(key) for key in keys[1]]


def _transitions(names: list[str], colours: list[str], chosen: Any) -> Legend:
    """What stayed is pale. What changed has the hue of its new class, in a shade for each class that it was."""
    titles, shades = [], []
    for old, old_name in enumerate(names):
        for new, new_name in enumerate(names):
            titles.append(f"stable {old_name}" if old == new else f"{old_name} to {new_name}")
            hue, _, saturation = colorsys.rgb_to_hls(*(channel / 255 for channel in rgb(colours[new])))
            rank = ((old - new) % len(names) - 1) / max(len(names) - 2, 1)
            look = (0.82, 0.6 * saturation) if old == new else (0.24 + 0.42 * rank, max(saturation, 0.1) ** 0.5)
            shades.append("#" + bytes(round(255 * part) for part in colorsys.hls_to_rgb(hue, *look)).hex())
    legend = Legend.of(np.arange(1, len(titles) + 1))
    painted = class_colours(np.array(titles), dict(zip(titles, shades, strict=True)) | chosen) if chosen else shades
    return replace(legend, classes=np.array(titles), colours=tuple(painted), names=())
