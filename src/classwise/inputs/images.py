"""From files, products, open datasets and arrays to a Scene."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from classwise.core.errors import DataError, OptionError, counted, listing, note
from classwise.core.names import chosen_column, distinct_names, find_name
from classwise.inputs.shapes import is_shapes, open_shapes
from classwise.inputs.sources import Data, is_path, is_plainly_table, library_of, name_of, sources_of
from classwise.options.reading import ImageOptions, MaskOptions, ValueOptions
from classwise.raster.arrays import ArrayDataset
from classwise.raster.bands import Band, bands_of
from classwise.raster.class_map import ClassMap, read_class_map
from classwise.raster.grid import Grid, common_grid
from classwise.raster.mask import Mask, PolygonMask, RasterMask
from classwise.raster.products import product_bands
from classwise.raster.scene import Scene
from classwise.raster.source import Raster, files_of
from classwise.recipe import Input, Recipe, bind
from classwise.recipe.inputs import Catalogue

_MOST_BANDS = 2000  # An array with more, and few columns, has its bands last.


def as_raster(source: Any) -> Raster:
    if is_path(source):
        return Raster(str(source))
    libraries = library_of(source)
    if "rasterio" in libraries:
        if type(source).__name__ == "DatasetReader" and not source.options and Path(source.name).is_file():
            return Raster(source.name)  # Each thread then opens it for itself.
        if source.closed:
            raise DataError(f"the dataset {source.name} is closed; pass it while it is open")
        return Raster(source.name, source)
    if "xarray" in libraries:
        from classwise.inputs.xarrays import xarray_dataset

        return Raster(name_of(source), xarray_dataset(source))
    if is_plainly_table(source) or getattr(source, "ndim", 0) not in (2, 3) or source.dtype.kind not in "fiub":
        raise DataError(
            f"{name_of(source)} is not an image; give a file, an open rasterio dataset, an xarray object, "
            "or an array of numbers as (bands, rows, columns)"
        )
    if source.ndim == 3 and source.shape[0] > min(_MOST_BANDS, 4 * source.shape[2]) and source.shape[2] <= 16:
        raise DataError(f"an array of shape {source.shape} has its bands last; pass array.transpose(2, 0, 1)")
    return Raster("the array", ArrayDataset.of(source))


def open_image(data: Data, options: ImageOptions, recipe: Recipe | None = None, by_position: bool = False) -> Scene:
    """Stack the bands in the order given or, with a recipe, in the order of its inputs."""
    sources = sources_of(data)
    name = name_of(sources[0])
    if len(sources) > 1:
        name += f" and {counted(len(sources) - 1, 'more file')}"
    found = [(is_path(source) and product_bands(source)) or bands_of(as_raster(source)) for source in sources]
    bands = _named([band for part, _ in found for band in part])
    bands = overridden(_chosen(bands, options.bands, recipe, name), options)
    _check_scales(bands)
    if recipe:
        bands = [bands[at] for at in bind(recipe, [band.input for band in bands], name, by_position)]
    bands, grid = _on_one_grid(bands)
    masks, mask_files = _masks(options, grid)
    files = (*filter(is_path, sources), *(file for _, part in found for file in part), *mask_files)
    return Scene(name, tuple(bands), grid, masks, files, options.nodata != "none", options.band_offset is None)


def open_class_map(data: Data, options: MaskOptions) -> ClassMap:
    image = ImageOptions(nodata=options.nodata, mask=options.mask, mask_values=options.mask_values)
    scene = open_image(data, image)
    unscaled = tuple(replace(band, scale=1.0, offset=0.0) for band in scene.bands)
    return read_class_map(replace(scene, bands=unscaled, hides_fill=False), options.nodata is not None)


def _named(bands: list[Band]) -> list[Band]:
    names = distinct_names([band.name or f"band_{at + 1}" for at, band in enumerate(bands)])
    return [replace(band, name=name) for band, name in zip(bands, names, strict=True)]


def _chosen(bands: list[Band], choices: Sequence[str], recipe: Recipe | None, source: str) -> list[Band]:
    names, catalogue = [band.name for band in bands], Catalogue([band.input for band in bands])
    if not choices:
        wanted = {catalogue.find(item) for item in recipe.inputs} if recipe else set()
        return [band for at, band in enumerate(bands) if not band.optional or at in wanted]

    def position(choice: str) -> int:
        if find_name(choice, names) is None and (by_role := catalogue.find(Input.called(choice))) is not None:
            return by_role
        return chosen_column(names, choice, source, "--bands", "band")

    return _named([bands[position(choice)] for choice in choices])


def overridden(bands: list[Any], options: ValueOptions) -> list[Any]:
    """Bands of files or of xarray, with the nodata, scale and offset that the user gave."""
    if options.nodata is not None:
        bands = [replace(band, nodata=None if options.nodata == "none" else float(options.nodata)) for band in bands]
    given: dict[str, Any] = {"scale": options.band_scale, "offset": options.band_offset}
    for key, values in given.items():
        if values is None:
            continue
        if len(values) not in (1, len(bands)):
            raise OptionError(f"--band-{key} takes one number, or one for each of the {len(bands)} bands")
        spread = np.broadcast_to(values, len(bands)).tolist()
        bands = [replace(band, **{key: value}) for band, value in zip(bands, spread, strict=True)]
    return bands


def _check_scales(bands: list[Band]) -> None:
    for band in bands:
        if not (np.isfinite([band.scale, band.offset]).all() and band.scale):
            raise DataError(
                f"{band.raster.name}: band {band.index} has scale {band.scale} and offset {band.offset}; "
                "set --band-scale"
            )


def _on_one_grid(bands: list[Band]) -> tuple[list[Band], Grid]:
    placed = next((band for band in bands if not band.grid.transform.is_identity), bands[0])
    grids = {band.raster: band.grid for band in bands}
    grids = {
        raster: grid.placed_like(placed.grid, f"{raster.name} and {placed.raster.name}")
        for raster, grid in grids.items()
    }
    grid = common_grid(list(grids.values()), [raster.name for raster in grids])
    is_moved = {raster: own.offset_in(grid) is None for raster, own in grids.items()}
    if moved := [band.name for band in bands if is_moved[band.raster]]:
        note(
            f"{listing(moved)}: resampled by nearest neighbour to the finest grid, over the area that all bands cover "
            f"({grid.width:,} x {grid.height:,} pixels of {grid.step:.6g})"
        )
    return [replace(band, grid=grids[band.raster]) for band in bands], grid


def _masks(options: MaskOptions, grid: Grid) -> tuple[tuple[Mask, ...], list[str]]:
    """Every mask applies. Also returns the files that they are made of."""
    sources, are_shapes = options.mask, [is_shapes(source) for source in options.mask]
    lists: Any = options.mask_values or (None,)
    if len(lists) == 1 and not all(are_shapes):
        lists = [None if shapes else lists[0] for shapes in are_shapes]
    elif lists == (None,):
        lists = [None] * len(sources)
    if len(lists) != len(sources) or any(values and shapes for values, shapes in zip(lists, are_shapes, strict=True)):
        raise OptionError("--mask-values needs a raster as the --mask before it")
    masks: list[Mask] = []
    for source, shapes, values in zip(sources, are_shapes, lists, strict=True):
        if shapes:
            masks.append(PolygonMask(open_shapes(source, None, grid, "export the one to use as the mask")))
        else:
            masks.append(RasterMask(as_raster(source), values, grid))
    return tuple(masks), [file for source in sources if is_path(source) for file in files_of(source)]
