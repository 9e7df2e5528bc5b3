"""Filter a finished map, and merge or rename its classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from classwise.core.errors import OptionError, listing, note
from classwise.core.outputs import PathLike, check_outputs
from classwise.inputs.class_maps import open_class_map
from classwise.inputs.sources import Data
from classwise.jobs.boundary import job
from classwise.options.outputs import CleaningOptions, MapFileOptions
from classwise.options.reading import MaskOptions
from classwise.pipeline.classify import sieve_of
from classwise.pipeline.driver import Driver
from classwise.pipeline.mapping import map_files
from classwise.pipeline.painting import Painter, Progress, paint
from classwise.raster.class_map import ClassAreas, trained_areas_tag
from classwise.raster.colours import class_colours
from classwise.raster.legend import Legend
from classwise.raster.opening import Raster
from classwise.raster.writer import Writer
from classwise.recipe import Recipe
from classwise.report.finishing_results import CleaningReport
from classwise.samples.labels import label_key


@job
def clean(
    map: Data,
    output: PathLike,
    *,
    progress: Progress | None = None,
    steps: CleaningOptions,
    outputs: MapFileOptions,
    masks: MaskOptions,
) -> CleaningReport:
    """Merge or rename a map's classes, then apply a majority filter, and then a minimum area.

    Parameters
    ----------
    map : path, rasterio dataset, xarray object or array
        A class map from any tool.
    output : path
        The new map, a GeoTIFF.
    progress : callable, optional
        Is given the windows done and their total.

    Examples
    --------
    >>> cw.clean("first.tif", "clean.tif", majority=3, min_area="0.5ha", merge="land=cropland+forest")
    """
    check_outputs(files := map_files(output, outputs))
    class_map = open_class_map(map, masks)
    scene, before = class_map.scene, class_map.cover
    check_outputs(files, scene.files)
    legend, codes = _merged(before.legend.writable(), steps.merge or {})
    if outputs.colors:
        chosen = dict(zip(legend.classes.tolist(), legend.colours, strict=True)) | dict(outputs.colors)
        legend = replace(legend, colours=class_colours(legend.classes, chosen))
    recipe, shape = Recipe(1).with_context(steps.min_area, majority=steps.majority), scene.window_shape()
    driver = Driver(scene, (class_map.reader(codes), *recipe.context_stages), shape)
    trained = trained_areas_tag(*class_map.trained_areas)
    sieves, painter = sieve_of(recipe, scene.grid), Painter(driver, legend.table, class_map.pixel_areas)
    if recipe.min_area and not sieves:
        note(f"a minimum area of {recipe.min_area} is no more than a pixel, so it changes nothing")
    with scene.opened(), Writer(scene.grid, shape[0], outputs.cog) as writer:
        pixels, hectares = paint(painter, scene.grid, shape, [writer.map(output, legend, trained)], sieves, progress)
        writer.finish()
    return CleaningReport(
        source=scene.name,
        files=scene.files,
        cover=ClassAreas(Raster(str(output)), legend, pixels, hectares),
        pixels_before=np.bincount(codes, before.pixels[:-2]).astype(np.int64),
        steps=recipe.context_words,
    )


def _merged(legend: Legend, merges: Mapping[str, Sequence[str]]) -> tuple[Legend, list[int]]:
    """A new class has the value and the colour of the first of its members. Also gives each old class's new code."""
    if not merges:
        return legend, list(range(len(legend.classes)))
    names = [str(name) for name in legend.classes.tolist()]
    places = {str(value): at for at, value in enumerate(legend.values)}
    places |= {label_key(name): at for at, name in enumerate(names)}
    renamed, leaders = dict[int, str](), dict[str, int]()
    for new, members in merges.items():
        for member in members:
            at = places.get(label_key(member))
            if at is None or at in renamed:
                problem = "is no class" if at is None else "is given twice"
                raise OptionError(f"in --merge, {member!r} {problem}; the map has {listing(names, 40)}")
            renamed[at] = new
            leaders.setdefault(label_key(new), at)
    for at, name in enumerate(names):
        if at not in renamed:  # A class that keeps its name keeps its value too.
            leaders[label_key(name)] = at
    kept = sorted(leaders.values())
    codes = [kept.index(leaders[label_key(renamed.get(at, name))]) for at, name in enumerate(names)]
    return replace(legend.of_only(np.array(kept)), classes=np.array([renamed.get(at, names[at]) for at in kept])), codes
