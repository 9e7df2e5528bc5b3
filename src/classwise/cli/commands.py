"""The subcommands. Each names its arguments and its groups of options, and calls a job, which is imported only then."""

from typing import Any

import click

from classwise import jobs
from classwise.cli.command import LABELS, RunOptions, SchedulerOptions, command, output
from classwise.core.options import EVERYDAY, Option
from classwise.options.outputs import (
    CleaningOptions,
    ContextOptions,
    DesignOptions,
    KMeansOptions,
    MapFileOptions,
    MapOptions,
    NeighborOptions,
    ObjectOptions,
    SuggestionOptions,
    ZoneOptions,
)
from classwise.options.reading import AreaOptions, ImageOptions, MaskOptions, MatchOptions, TableOptions
from classwise.options.training import (
    BlockOptions,
    ComparisonOptions,
    MethodListOptions,
    MethodOptions,
    ModelFileOptions,
    TrainingOptions,
)

_ANY_DATA = AreaOptions, ImageOptions, TableOptions
_POINTS = "The points: .gpkg, .geojson, .shp, .fgb or .csv."
_EACH = Option(
    False,
    bool,
    "",
    "DATA are scenes, folders or .txt lists of them, and the outputs are folders. A rerun skips what is done.",
    name="each",
    heading=EVERYDAY,
)


@click.command()
@click.argument("folder", type=click.Path(), default="classwise-demo")
def demo(folder: str) -> None:
    """Map a small simulated scene, to see how it all works.

    \b
    Example:
      classwise demo
    """
    click.echo(jobs.demo(folder))


@command(
    "image...",
    LABELS,
    output("The map, a GeoTIFF."),
    ModelFileOptions,
    MapOptions,
    AreaOptions,
    ImageOptions,
    TrainingOptions,
    MethodOptions,
    SchedulerOptions,
    required=("labels", "output"),
)
def map(**keywords: Any) -> Any:
    """Train, validate and classify an image in one go.

    IMAGE is a stack, band files, a product as it was downloaded or a STAC item; or several tiles or dates of those.

    \b
    Example:
      classwise map scene.tif --labels areas.gpkg --field class -o map.tif
    """
    return jobs.map_scene(**keywords)


@command(
    "data...",
    LABELS,
    output("The model file."),
    TrainingOptions,
    ContextOptions,
    *_ANY_DATA,
    MatchOptions,
    MethodOptions,
    SchedulerOptions,
)
def train(**keywords: Any) -> Any:
    """Train a model and save it.

    DATA is an image with --labels, or one or more tables; - is standard input.

    \b
    Examples:
      classwise train scene.tif --labels areas.gpkg -o model.cw
      classwise train table.csv --field class --method svm --folds 5 -o model.cw
    """
    return jobs.train(**keywords)


@command(
    "model data...",
    output("The map, a GeoTIFF; or for a table, a CSV file or - for standard output."),
    _EACH,
    MapOptions,
    ObjectOptions,
    NeighborOptions,
    MatchOptions,
    ImageOptions,
    TableOptions,
    SchedulerOptions,
)
def predict(each: bool = False, **keywords: Any) -> Any:
    """Classify an image or a table with a saved model.

    \b
    Examples:
      classwise predict model.cw table.csv -o predicted.csv
      classwise predict model.cw scene.tif -o map.tif --confidence confidence.tif
      classwise predict model.cw scene.tif --objects parcels.gpkg -o classified.gpkg
      classwise predict model.cw scenes/ --each -o maps/
    """
    if each:
        return jobs.classify_each(scenes=keywords.pop("data"), **keywords)
    return jobs.predict(**keywords)


@command("model data...", LABELS, MatchOptions, *_ANY_DATA, RunOptions)
def evaluate(**keywords: Any) -> Any:
    """Score a saved model on labelled data.

    \b
    Examples:
      classwise evaluate model.cw test.csv
      classwise evaluate model.cw scene.tif --labels check.gpkg
    """
    return jobs.evaluate(**keywords)


@command("data...", LABELS, ComparisonOptions, *_ANY_DATA, MatchOptions, MethodListOptions, RunOptions)
def compare(**keywords: Any) -> Any:
    """Time and score each method on your data.

    \b
    Examples:
      classwise compare scene.tif --labels areas.gpkg
      classwise compare train.csv --test test.csv --methods gaussian,svm,forest
    """
    return jobs.compare(**keywords)


@command("map", output(_POINTS), DesignOptions, MaskOptions, RunOptions)
def sample(**keywords: Any) -> Any:
    """Draw stratified random points at which to check a map.

    \b
    Example:
      classwise sample map.tif -n 500 -o points.gpkg
    """
    return jobs.sample_map(**keywords)


@command("map", LABELS, AreaOptions, MaskOptions, RunOptions, required=("labels",))
def assess(**keywords: Any) -> Any:
    """Estimate a map's accuracy and class areas, with 95% intervals.

    The labels are reference points, best those of classwise sample. Polygons give scores but no intervals.

    \b
    Example:
      classwise assess map.tif --labels points.gpkg --report assessment.html
    """
    return jobs.assess(**keywords)


@command("files...", LABELS, ZoneOptions, *_ANY_DATA, TrainingOptions, MethodOptions, SchedulerOptions)
def inspect(**keywords: Any) -> Any:
    """Describe any file; audit training areas; or give hectares by zone.

    \b
    Examples:
      classwise inspect model.cw
      classwise inspect scene.tif --labels areas.gpkg
      classwise inspect map.tif --zones districts.gpkg --report hectares.csv
    """
    return jobs.inspect(**keywords)


@command(
    "data...",
    LABELS,
    output(
        "The table: .csv, .tsv, .libsvm, .parquet, .arff, .npz or .vx, optionally with .gz, .bz2 or .xz. "
        "Or the polygons: .gpkg, .shp, .geojson or .fgb."
    ),
    BlockOptions,
    *_ANY_DATA,
    RunOptions,
)
def convert(**keywords: Any) -> Any:
    """Turn a map into polygons, labelled pixels into a table, or one table into another.

    \b
    Examples:
      classwise convert table.csv -o table.libsvm
      classwise convert scene.tif --labels areas.gpkg -o pixels.parquet
      classwise convert map.tif -o polygons.gpkg
    """
    return jobs.convert(**keywords)


@command("map", output("The new map, a GeoTIFF."), CleaningOptions, MapFileOptions, MaskOptions, SchedulerOptions)
def clean(**keywords: Any) -> Any:
    """Filter a map, and merge or rename its classes.

    \b
    Example:
      classwise clean map.tif --majority 3 --min-area 0.5ha --merge crops=maize+wheat -o clean.tif
    """
    return jobs.clean(**keywords)


@command("before after", output("The map of transitions, a GeoTIFF."), MapFileOptions, MaskOptions, SchedulerOptions)
def change(**keywords: Any) -> Any:
    """Map and tabulate the change between two maps.

    \b
    Example:
      classwise change 2019.tif 2024.tif -o change.tif --report change.html
    """
    return jobs.change(**keywords)


@command("model image...", output(_POINTS), SuggestionOptions, MatchOptions, ImageOptions, RunOptions)
def suggest(**keywords: Any) -> Any:
    """Propose where to draw more training areas.

    \b
    Example:
      classwise suggest model.cw scene.tif -n 20 -o next.gpkg
    """
    return jobs.suggest(**keywords)


@command("image...", output("The map, a GeoTIFF."), KMeansOptions, MapFileOptions, ImageOptions, SchedulerOptions)
def cluster(**keywords: Any) -> Any:
    """Map clusters of alike pixels, for a first look without labels.

    \b
    Example:
      classwise cluster scene.tif -k 8 -o clusters.tif
    """
    return jobs.cluster(**keywords)


COMMANDS: dict[str, list[click.Command]] = {
    "Start": [demo, inspect, cluster],
    "Classify": [map, train, predict, suggest],
    "Finish": [clean, change, convert],
    "Check": [evaluate, compare, sample, assess],
}
