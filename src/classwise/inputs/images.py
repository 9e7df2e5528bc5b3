"""From what the user gives as an image to a Scene."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from rasterio.windows import Window

from classwise.core.errors import DataError, OptionError, counted
from classwise.core.names import distinct_names
from classwise.inputs.band_choice import chosen_positions
from classwise.inputs.channels import Channel, channels_of, with_distinct_names
from classwise.inputs.granules import as_raster, opened_bands
from classwise.inputs.grids import at_resolution, common_grid, placed, resampled
from classwise.inputs.masks import Masks
from classwise.inputs.sources import Data, is_path, matches_of, name_of, sources_of
from classwise.options.reading import ImageOptions, SeriesOptions, ValueOptions
from classwise.raster.bands import Band
from classwise.raster.grid import Grid
from classwise.raster.opening import shown
from classwise.raster.scene import Scene
from classwise.raster.stack import Mosaic, Stack, coding_of
from classwise.recipe import Input, Recipe, bind
from classwise.recipe.inputs import Catalogue
from classwise.recipe.stages.preparation import Observed, Preparation, inputs_of
from classwise.recipe.timeline import Timeline, label_of


def open_image(
    data: Data,
    options: ImageOptions,
    recipe: Recipe | None = None,
    by_position: bool = False,
    is_class_map: bool = False,
) -> Scene:
    """The bands in the order given or, with a recipe, as its inputs."""
    sources = [match for source in sources_of(data) for match in matches_of(source)]
    name = shown(name_of(sources[0]))
    if len(sources) > 1:
        name += f" and {counted(len(sources) - 1, 'more file')}"
    wanted = [Input.called(choice) for choice in options.bands] or (recipe.bands.inputs if recipe else ())
    bands, files = opened_bands(sources, wanted, options.keep_clouds, options.dates)
    channels = placed(channels_of(bands, bool(options.dates)))
    masks = Masks(options, channels, name)
    categorical = {channels[at].first for at in _categorical(channels, options, name)}
    channels = overridden(_chosen(channels, options, masks.taken, recipe, name), options)
    timeline = timeline_of(options, recipe, any(channel.dates for channel in channels), name)

    inputs: Sequence[Input] = ()
    if recipe:
        channels, inputs, owners = _bound(channels, recipe, timeline, name, by_position)
    grid = _grid(channels, options, masks)
    observed = _observed(channels, grid, options, categorical, inputs, is_class_map)
    if not recipe:
        inputs = inputs_of(observed, timeline or Timeline())
        places = {band.input: at for at, band in enumerate(observed)}
        owners = [places[item.band] for item in inputs]
    has_categories = {owner for item, owner in zip(inputs, owners, strict=True) if item.category is not None}
    channels = resampled(channels, grid, set(range(len(channels))) if is_class_map else has_categories)
    channels, whole = masks.applied(channels, grid)

    preparation = None
    if has_categories or any(item.date for item in inputs) or any(channel.dates for channel in channels):
        is_paired = by_position and bool(recipe and recipe.timeline)
        preparation = Preparation.of(observed, inputs, owners, timeline or Timeline(), name, is_paired)
    reader = _reader(channels, grid, whole, options.nodata != "none" and not is_class_map, bool(preparation))
    if is_path(options.grid):
        files.append(str(options.grid))
    return Scene(
        name,
        tuple(inputs),
        tuple(channels[owner].first for owner in owners),
        grid,
        reader,
        preparation,
        timeline,
        (*dict.fromkeys(files), *masks.files),
        options.band_offset is None,
        _summary(channels),
    )


def overridden(channels: list[Any], options: ValueOptions) -> list[Any]:
    """Channels, or bands of xarray, with the nodata, scale and offset that the user gave."""
    changes: list[dict[str, Any]] = [{} for _ in channels]
    if options.nodata is not None:
        changes = [{"nodata": None if options.nodata == "none" else float(options.nodata)} for _ in channels]
    for key, values in (("scale", options.band_scale), ("offset", options.band_offset)):
        if values is None:
            continue
        if len(values) not in (1, len(channels)):
            raise OptionError(f"--band-{key} takes one number, or one for each of the {len(channels)} bands")
        for change, value in zip(changes, np.broadcast_to(values, len(channels)).tolist(), strict=True):
            change[key] = value
    return [
        own.changed(lambda band, change=change: _checked(replace(band, **change)))
        if isinstance(own, Channel)
        else replace(own, **change)
        for own, change in zip(channels, changes, strict=True)
    ]


def timeline_of(options: SeriesOptions, recipe: Recipe | None, is_series: bool, source: str) -> Timeline | None:
    """A model's own rules hold, but for what to do with gaps."""
    if not is_series:
        options.refuse(
            f"{source} is no series, whose bands would recur on other dates (see --dates)", only=Timeline._fields
        )
        return None
    if recipe and recipe.timeline and any(item.date for item in recipe.inputs):
        changed = [name for name in ("period", "composite") if getattr(options, name) != getattr(recipe.timeline, name)]
        options.refuse("the model has a timeline of its own", only=changed)
    own = recipe.timeline if recipe and recipe.timeline else Timeline()
    return Timeline(options.gaps or own.gaps, options.period or own.period, options.composite or own.composite)


def _checked(band: Band) -> Band:
    if not (np.isfinite([band.scale, band.offset]).all() and band.scale):
        raise DataError(
            f"{band.raster.name}: band {band.index} has scale {band.scale} and offset {band.offset}; set --band-scale"
        )
    return band


def _categorical(channels: Sequence[Channel], options: ImageOptions, source: str) -> list[int]:
    choices = [choice for choice in options.categorical if choice.lower() != "none"]
    return chosen_positions(channels, choices, source, "--categorical")


def _chosen(
    channels: list[Channel], options: ImageOptions, masks: set[int], recipe: Recipe | None, source: str
) -> list[Channel]:
    if options.bands:
        return with_distinct_names(
            [channels[at] for at in chosen_positions(channels, options.bands, source, "--bands")]
        )
    catalogue = Catalogue([channel.input for channel in channels])
    wanted = {catalogue.find(item) for item in recipe.bands.inputs} if recipe else set()
    if (
        recipe
        and not recipe.timeline
        and recipe.n_inputs == len(channels)
        and not any(item.is_named for item in recipe.inputs)
    ):
        return channels
    usual = [own for at, own in enumerate(channels) if at in wanted or not (own.first.optional or at in masks)]
    return usual or channels


def _bound(
    channels: list[Channel], recipe: Recipe, timeline: Timeline | None, source: str, by_position: bool
) -> tuple[list[Channel], Sequence[Input], list[int]]:
    """The channels that a model takes, its inputs, and which of the channels each input comes from."""
    is_stacked = timeline and not recipe.timeline and not (timeline.composite and not timeline.period)
    if timeline and is_stacked and recipe.n_inputs > len(channels):
        return _bound_as_a_stack(channels, recipe, timeline, source, by_position)
    taken = [channels[at] for at in bind(recipe.bands, [own.input for own in channels], source, by_position)]
    if not recipe.inputs:
        return taken, [channel.input for channel in taken], list(range(len(taken)))
    places = {item: at for at, item in enumerate(recipe.bands.inputs)}
    owners = [places[item.band] for item in recipe.inputs]
    is_plain = recipe.bands.inputs == recipe.inputs
    return taken, [channel.input for channel in taken] if is_plain else recipe.inputs, owners


def _bound_as_a_stack(
    channels: list[Channel], recipe: Recipe, timeline: Timeline, source: str, by_position: bool
) -> tuple[list[Channel], Sequence[Input], list[int]]:
    """For a model that knows nothing of dates, such as one from a table, each date of a band is a band of its own."""
    steps = []
    for owner, channel in enumerate(channels):
        for item in inputs_of([Observed(channel.input, channel.dates)], timeline):
            tiles = next((own for date, own in channel.planes.items() if date and label_of(date) == item.date), None)
            band = tiles[0] if tiles and not timeline.period else channel.first
            steps.append(((band.origin, band.index), item, owner, band.name))
    steps.sort(key=lambda step: step[0])
    names = distinct_names([step[3] or f"band_{at + 1}" for at, step in enumerate(steps)])
    order = bind(recipe, [Input.called(name)._replace(role=None) for name in names], source, by_position)
    return channels, [steps[at][1] for at in order], [steps[at][2] for at in order]


def _grid(channels: Sequence[Channel], options: ImageOptions, masks: Masks) -> Grid:
    grid = common_grid(channels)
    if isinstance(options.grid, Grid):
        grid = options.grid.placed_like(grid, "the two maps")
    elif options.grid is not None:
        with as_raster(options.grid).opened() as dataset:
            grid = Grid.of(dataset).placed_like(grid, f"{name_of(options.grid)} and the image")
    if options.resolution:
        grid = at_resolution(grid, options.resolution)
    if options.crop:
        left, top, right, bottom = masks.bounds_on(grid)
        left, top = max(int(np.floor(left + 1e-6)), 0), max(int(np.floor(top + 1e-6)), 0)
        right, bottom = min(int(np.ceil(right - 1e-6)), grid.width), min(int(np.ceil(bottom - 1e-6)), grid.height)
        if right <= left or bottom <= top:
            raise DataError("the polygons of the mask lie outside the image; check their coordinate system")
        if grid.transform.is_identity:
            raise OptionError("--crop needs an image with georeferencing")
        grid = grid.cropped(Window(left, top, right - left, bottom - top))
    return grid


def _observed(
    channels: Sequence[Channel],
    grid: Grid,
    options: ImageOptions,
    categorical: set[Band],
    inputs: Sequence[Input],
    is_class_map: bool,
) -> list[Observed]:
    """With a model's `inputs`, which say what is categorical, only the categories' names are needed."""
    from classwise.inputs.categories import categories_of, names_of

    given = {(band.raster, band.index) for band in categorical}
    observed = []
    for channel in channels:
        categories: tuple[tuple[int, str], ...] = ()
        if any(item.category is not None for item in inputs):
            categories = tuple(names_of(channel.first).items())
        elif not (inputs or is_class_map or channel.dates or options.categorical == ("none",)):
            categories = categories_of(channel.bands, grid, (channel.first.raster, channel.first.index) in given)
        observed.append(Observed(channel.input, channel.dates, categories))
    return observed


def _reader(
    channels: Sequence[Channel], grid: Grid, masks: list[Any], hides_fill: bool, needs_floats: bool
) -> Stack | Mosaic:
    if not needs_floats and all(len(channel.bands) == 1 for channel in channels):
        return Stack([channel.first for channel in channels], grid, masks, hides_fill)
    coding = coding_of([channel.first for channel in channels for _ in channel.planes])
    coding[:, 2] = np.nan
    return Mosaic([tiles for channel in channels for tiles in channel.planes.values()], coding, grid, masks, hides_fill)


def _summary(channels: Sequence[Channel]) -> str:
    series = [channel for channel in channels if channel.dates]
    summary = counted(len(series or channels), "band")
    if series:
        summary = f"{counted(len({date for channel in series for date in channel.dates}), 'date')} of {summary}"
        if len(series) < len(channels):
            summary += f", and {len(channels) - len(series)} more without dates"
    tiles = max(len(own) for channel in channels for own in channel.planes.values())
    return f"{summary}, in {tiles} tiles" if tiles > 1 else summary
