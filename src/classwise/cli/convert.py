from typing import Any

import click

from classwise.cli import shared


@click.command("convert")
@shared.data
@shared.areas()
@shared.output("The table: .csv, .tsv, .libsvm, .parquet, .arff, .npz or .vx, optionally with .gz, .bz2 or .xz.")
@shared.capping
@shared.image
@shared.table
@shared.job
def command(**options: Any) -> Any:
    """Convert tables, or write the pixels under labelled areas as a table.

    \b
    Examples:
      classwise convert table.csv -o table.libsvm
      classwise convert scene.tif --labels areas.gpkg -o pixels.parquet
    """
    from classwise.jobs.converting import convert

    return convert(**options)
