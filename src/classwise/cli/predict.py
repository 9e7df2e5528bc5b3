from typing import Any

import click

from classwise.cli import shared


@click.command("predict")
@shared.model
@shared.data
@shared.output("The map, a GeoTIFF.")
@shared.map_outputs
@shared.image
@shared.by_position
@shared.job
def command(data: Any, **options: Any) -> Any:
    """Classify an image with a saved model.

    \b
    Example:
      classwise predict model.cw scene.tif -o map.tif --confidence confidence.tif
    """
    from classwise.jobs.mapping import classify_raster

    with shared.progress_bar() as progress:
        return classify_raster(image=data, **options, progress=progress)
