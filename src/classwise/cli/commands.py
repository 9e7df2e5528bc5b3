"""The subcommands. Each names its arguments and its groups of options, and calls a job, which is imported only then."""

from typing import Any

import click

from classwise import jobs
from classwise.cli.command import LABELS, ClusterOptions, RunOptions, command, output, progress_bar
from classwise.core.options import EVERYDAY, Option
from classwise.options.outputs import DesignOptions, MapOptions, NeighborOptions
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
    ClusterOptions,
    required=("labels", "output"),
)
def map(**keywords: Any) -> Any:
    """Train, validate and classify an image in one go.

    IMAGE is one stack, a file for each band, a Landsat MTL file or a Sentinel-2 .SAFE folder.

    \b
    Example:
      classwise map scene.tif --labels areas.gpkg --field class -o map.tif
    """
    with progress_bar() as progress:
        return jobs.map_scene(**keywords, progress=progress)


@command(
    "data...",
    LABELS,
    output("The model file."),
    TrainingOptions,
    *_ANY_DATA,
    MatchOptions,
    MethodOptions,
    ClusterOptions,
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
    NeighborOptions,
    MatchOptions,
    ImageOptions,
    TableOptions,
    ClusterOptions,
)
def predict(each: bool = False, **keywords: Any) -> Any:
    """Classify an image or a table with a saved model.

    \b
    Examples:
      classwise predict model.cw table.csv -o predicted.csv
      classwise predict model.cw scene.tif -o map.tif --confidence confidence.tif
      classwise predict model.cw scenes/ --each -o maps/
    """
    with progress_bar() as progress:
        if each:
            return jobs.classify_each(scenes=keywords.pop("data"), **keywords, progress=progress)
        return jobs.predict(**keywords, progress=progress)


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


@command("map", output("The points: .gpkg, .geojson, .shp, .fgb or .csv."), DesignOptions, MaskOptions, RunOptions)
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


@command("files...", LABELS, *_ANY_DATA, TrainingOptions, MethodOptions, RunOptions)
def inspect(**keywords: Any) -> Any:
    """Describe a model, table or image; with --labels, audit the areas.

    \b
    Examples:
      classwise inspect model.cw
      classwise inspect scene.tif --labels areas.gpkg
    """
    return jobs.inspect(**keywords)


@command(
    "data...",
    LABELS,
    output("The table: .csv, .tsv, .libsvm, .parquet, .arff, .npz or .vx, optionally with .gz, .bz2 or .xz."),
    BlockOptions,
    *_ANY_DATA,
    RunOptions,
)
def convert(**keywords: Any) -> Any:
    """Convert tables, or write the pixels under labelled areas as a table.

    \b
    Examples:
      classwise convert table.csv -o table.libsvm
      classwise convert scene.tif --labels areas.gpkg -o pixels.parquet
    """
    return jobs.convert(**keywords)


COMMANDS = [demo, map, train, predict, evaluate, compare, sample, assess, inspect, convert]
