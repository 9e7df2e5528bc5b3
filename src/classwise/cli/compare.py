from typing import Any

import click

from classwise.cli import shared


@click.command("compare")
@shared.data
@shared.areas()
@click.option("--test", type=shared.FILE, help="Score on this table, or these other areas, in place of folds.")
@click.option("--methods", metavar="LIST", callback=shared.commas(str.lower), help="[default all]")
@shared.method_options
@shared.splitting
@shared.image
@shared.table
@shared.job
def command(**options: Any) -> Any:
    """Time and score each method on your data.

    \b
    Examples:
      classwise compare scene.tif --labels areas.gpkg
      classwise compare train.csv --test test.csv --methods gaussian,svm,forest
    """
    from classwise.jobs.comparing import compare

    return compare(**options)
