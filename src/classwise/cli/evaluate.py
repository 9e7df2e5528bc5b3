from typing import Any

import click

from classwise.cli import shared


@click.command("evaluate")
@shared.model
@shared.data
@shared.areas()
@shared.image
@shared.table
@shared.by_position
@shared.job
def command(**options: Any) -> Any:
    """Score a saved model on labelled data.

    \b
    Examples:
      classwise evaluate model.cw test.csv
      classwise evaluate model.cw scene.tif --labels check.gpkg
    """
    from classwise.jobs.training import evaluate

    return evaluate(**options)
