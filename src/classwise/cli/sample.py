from typing import Any

import click

from classwise.cli import shared


@click.command("sample")
@click.argument("map", type=shared.FILE)
@click.option("-n", "--count", type=click.IntRange(1), metavar="N", help="How many points.")
@click.option(
    "--standard-error",
    type=float,
    metavar="SE",
    help="Instead, enough points for this standard error of the accuracy, such as 0.01.",
)
@click.option(
    "--expected-accuracy",
    metavar="LIST",
    callback=shared.commas(float),
    help="For that, the user's accuracy to expect: one, or one a class. [default 0.8]",
)
@shared.output("The points: .gpkg, .geojson, .shp, .fgb or .csv.")
@shared.seed
@shared.finished_map
@shared.job
def command(**options: Any) -> Any:
    """Draw stratified random points at which to check a map.

    \b
    Example:
      classwise sample map.tif -n 500 -o points.gpkg
    """
    from classwise.jobs.sampling import sample_map

    return sample_map(**options)
