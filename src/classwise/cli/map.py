from typing import Any

import click

from classwise.cli import shared


@click.command("map")
@click.argument("image", nargs=-1, required=True, type=shared.FILE)
@shared.areas(required=True)
@shared.output("The map, a GeoTIFF.")
@click.option("--save-model", type=shared.FILE, help="Also keep the model.")
@shared.map_outputs
@shared.training
@shared.image
@shared.scheduler
@shared.job
def command(**options: Any) -> Any:
    """Train, validate and classify an image in one go.

    IMAGE is one stack, a file for each band, a Landsat MTL file or a Sentinel-2 .SAFE folder.

    \b
    Example:
      classwise map scene.tif --labels areas.gpkg --field class -o map.tif
    """
    from classwise.jobs.mapping import map_scene

    with shared.progress_bar() as progress:
        return map_scene(**options, progress=progress)
