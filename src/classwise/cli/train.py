from typing import Any

import click

from classwise.cli import shared


@click.command("train")
@shared.data
@shared.areas()
@shared.output("The model file.")
@shared.training
@shared.image
@shared.table
@shared.scheduler
@shared.job
def command(**options: Any) -> Any:
    """Train a model and save it.

    DATA is an image with --labels, or one or more tables; - is standard input.

    \b
    Examples:
      classwise train scene.tif --labels areas.gpkg -o model.cw
      classwise train table.csv --field class --method svm --folds 5 -o model.cw
    """
    from classwise.jobs.training import train

    return train(**options)
