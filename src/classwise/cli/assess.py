from typing import Any

import click

from classwise.cli import shared


@click.command("assess")
@click.argument("map", type=shared.FILE)
@shared.areas(required=True)
@shared.finished_map
@shared.job
def command(**options: Any) -> Any:
    """Estimate a map's accuracy and class areas, with 95% intervals.

    The labels are reference points, best those of classwise sample. Polygons give scores but no intervals.

    \b
    Example:
      classwise assess map.tif --labels points.gpkg --report assessment.html
    """
    from classwise.jobs.assessing import assess

    return assess(**options)
