"""From one table format to another, and from the pixels under areas to a table."""

from typing import Any

from classwise.core.errors import counted
from classwise.core.outputs import PathLike, Paths, as_paths, check_outputs
from classwise.formats.tables import table_writer
from classwise.jobs.inputs import read_labelled, tables_of
from classwise.reading import Reading
from classwise.report.content import Report
from classwise.samples.splits import capped


def convert(
    data: Paths,
    output: PathLike,
    *,
    labels: PathLike | None = None,
    max_per_class: int | None = None,
    seed: int = 0,
    **options: Any,
) -> Report:
    """Write tables, or the pixels of an image under `labels`, in the format that the name of `output` asks for."""
    reading, write = Reading(**options), table_writer(output)
    check_outputs([output], [*as_paths(data), labels])
    if labels:
        samples, _, survey, _ = read_labelled(data, labels, reading)
        check_outputs([output], survey.scene.files if survey else ())
    else:
        samples = tables_of(data, reading, needs_labels=False).whole()
    samples = capped(samples, max_per_class, seed) if max_per_class else samples
    write(samples)
    return Report(
        "Conversion",
        remarks=(f"Wrote {counted(len(samples), 'row')} of {counted(samples.width, 'feature')} to {output}.",),
    )
