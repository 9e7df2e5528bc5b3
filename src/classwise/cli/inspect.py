from typing import Any

import click

from classwise.cli import shared


@click.command("inspect")
@click.argument("files", nargs=-1, required=True, type=shared.FILE)
@shared.areas()
@shared.image
@shared.table
@shared.job
def command(**options: Any) -> Any:
    """Describe a model, table or image; with --labels, audit the areas.

    \b
    Examples:
      classwise inspect model.cw
      classwise inspect scene.tif --labels areas.gpkg
    """
    from classwise.jobs.inspecting import inspect

    return inspect(**options)
