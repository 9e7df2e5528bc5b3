from typing import Any

import click

from classwise.cli import shared


@click.command("predict")
@shared.model
@shared.data
@shared.output("The map, a GeoTIFF; or for a table, a CSV file or - for standard output.")
@click.option(
    "--neighbors",
    "--neighbours",
    is_flag=False,
    flag_value="",
    metavar="[FILE]",
    help="With knn on a table: add each neighbour's class, distance and id, or write them to FILE.",
)
@click.option(
    "--each",
    is_flag=True,
    help="DATA are scenes, folders or .txt lists of them, and the outputs are folders. A rerun skips what is done.",
)
@shared.map_outputs
@shared.image
@shared.field
@shared.layer
@shared.table
@shared.by_position
@shared.scheduler
@shared.job
def command(each: bool, **options: Any) -> Any:
    """Classify an image or a table with a saved model.

    \b
    Examples:
      classwise predict model.cw table.csv -o predicted.csv
      classwise predict model.cw scene.tif -o map.tif --confidence confidence.tif
      classwise predict model.cw scenes/ --each -o maps/
    """
    from classwise.jobs.predicting import predict

    with shared.progress_bar() as progress:
        if each:
            from classwise.jobs.batch import classify_each

            return classify_each(scenes=options.pop("data"), **options, progress=progress)
        if options.get("neighbors") == "":
            options["neighbors"] = True
        return predict(**options, progress=progress)
