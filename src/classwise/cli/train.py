from typing import Any

import click

from classwise.cli import shared


@click.command("train")
@shared.data
@shared.areas()
@shared.output("The model file.")
@shared.training
@shared.image
@shared.job
def command(**options: Any) -> Any:
    """Train a model and save it.

    \b
    Example:
      classwise train scene.tif --labels areas.gpkg -o model.cw
    """
    from classwise.jobs.training import train

    return train(**options)
