"""Flags that several subcommands take, and the way that each shows its result."""

import json
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from classwise.core.errors import DataError, listing
from classwise.core.outputs import as_paths, check_outputs, descriptor_of
from classwise.core.threads import use_threads
from classwise.methods.registry import METHODS

Decorator = Callable[[Any], Any]
FILE = click.Path()
_OUTPUTS = ("output", "save_model", "probabilities", "confidence", "neighbors")


def flags(*decorators: Decorator) -> Decorator:
    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def commas(convert: Callable[[str], Any]) -> Callable[[Any, Any, str | None], list[Any] | None]:
    def parse(_: Any, __: Any, text: str | None) -> list[Any] | None:
        try:
            return None if text is None else [convert(item.strip()) for item in text.split(",")]
        except ValueError:
            raise click.BadParameter(f"{text!r} is not a list of numbers, such as 3,8,9") from None

    return parse


def _colours(_: Any, __: Any, text: str | None) -> dict[str, str] | None:
    if text and not all("=" in item for item in text.split(",")):
        raise click.BadParameter("give each as CLASS=COLOUR, as in forest=#1b7837,water=navy")
    return dict(item.rsplit("=", 1) for item in text.split(",")) if text else None


def _method_flags() -> Iterator[Decorator]:
    declared = {item.name: item for method in METHODS.values() for item in fields(method)}
    for name, item in declared.items():
        users: dict[Any, list[str]] = {}
        for method in METHODS.values():
            for default in (own.default for own in fields(method) if own.name == name):
                users.setdefault(default, []).append(method.name)
        usage = "; ".join(
            ", ".join(names) + ("" if default is None else f": default {default}") for default, names in users.items()
        )
        if item.metadata["metavar"]:
            yield click.option(
                f"--{name.replace('_', '-')}",
                metavar=item.metadata["metavar"],
                help=f"{item.metadata['help']} [{usage}]",
            )


data = click.argument("data", nargs=-1, required=True, type=FILE)
model = click.argument("model", type=FILE)
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Share the work out on this Dask cluster; local starts one here."
)
seed = click.option("--seed", type=click.IntRange(0), help="Seeds every random choice. [default 0]")
field = click.option("--field", metavar="NAME", help="The column that holds the classes.")
layer = click.option("--layer", metavar="NAME", help="The layer of the labels file, or the sheet of a workbook.")
mask = flags(
    click.option("--mask", type=FILE, help="Use only what lies in these polygons, or where this raster is not 0."),
    click.option(
        "--mask-values", metavar="LIST", callback=commas(float), help="Leave out these values of the mask instead."
    ),
)
finished_map = flags(
    click.option("--nodata", type=float, help="The map's value for no data, in place of the declared one."), mask
)
image = flags(
    click.option(
        "--bands", metavar="LIST", callback=commas(str), help="The bands to use, by name or by number from 1."
    ),
    click.option("--nodata", type=float, help="The value for no data, in place of the declared one."),
    click.option(
        "--band-scale",
        metavar="LIST",
        callback=commas(float),
        help="In place of the declared scale: one, or one a band.",
    ),
    click.option("--band-offset", metavar="LIST", callback=commas(float), help="In place of the declared offset."),
    mask,
)
table = flags(
    click.option("--separator", metavar="CHARACTER", help="Of a delimited file: a character, tab or space."),
    click.option("--decimal", type=click.Choice([".", ","]), help="Its decimal mark."),
    click.option("--encoding", metavar="NAME", help="Its encoding, such as cp1251."),
    click.option("--skip-rows", type=click.IntRange(0), metavar="N", help="Lines above its header or data."),
    click.option("--header/--no-header", default=None, help="Whether it has a header."),
    click.option(
        "--drop", metavar="LIST", callback=commas(str), help="Columns to leave out, by name or by number from 1."
    ),
    click.option("--drop-text", is_flag=True, help="Leave out columns of text."),
    click.option("--group", metavar="NAME", help="The column whose groups validation keeps whole. [default group]"),
    click.option("--index-base", type=click.IntRange(0, 1), help="The first index of a LIBSVM file."),
)
by_position = click.option(
    "--by-position", is_flag=True, help="Match bands or columns to the model by order, not by name."
)
capping = flags(
    click.option(
        "--max-per-class",
        type=click.IntRange(1),
        metavar="N",
        help="Use a random sample of at most so many of each class.",
    ),
    seed,
)
splitting = flags(
    click.option(
        "--folds",
        type=click.IntRange(0),
        metavar="N",
        help="Validation folds, or 0 for none. [default 5; to train on a table, 0]",
    ),
    click.option("--block-size", type=click.IntRange(1), metavar="PIXELS", help="Hold out square blocks of this side."),
    capping,
)
method_options = flags(*_method_flags())
training = flags(
    click.option(
        "--method",
        type=click.Choice([*METHODS, "auto"], case_sensitive=False),
        metavar="NAME",
        help=f"{', '.join(METHODS)}, or auto for the best by validation. [default gaussian]",
    ),
    method_options,
    splitting,
    click.option(
        "--leave-one-out", is_flag=True, help="With knn: validate by leaving out each polygon, group or row in turn."
    ),
    click.option("--verify", type=FILE, help="Also score on these separate areas, or on this test table."),
)
map_outputs = flags(
    click.option("--probabilities", type=FILE, help="Also write the probability of each class."),
    click.option(
        "--majority",
        type=int,
        metavar="SIZE",
        help="Give each pixel the commonest class of the SIZE x SIZE around it; a tie leaves it as it is.",
    ),
    click.option("--cog", is_flag=True, help="Write Cloud Optimized GeoTIFFs, with overviews."),
    click.option("--confidence", type=FILE, help="Also write the probability of the chosen class."),
    click.option(
        "--colors", "--colours", metavar="LIST", callback=_colours, help="Map colours, as in forest=#1b7837,water=navy."
    ),
)


def areas(required: bool = False) -> Decorator:
    return flags(
        click.option("--labels", type=FILE, required=required, help="Labelled polygons or points, or a label raster."),
        field,
        layer,
        click.option(
            "--all-touched", is_flag=True, help="Take every pixel that a polygon touches, not only those centred in it."
        ),
    )


def output(text: str) -> Decorator:
    return click.option("-o", "--output", type=FILE, required=True, help=text)


def job(function: Callable[..., Any]) -> Any:
    """Run a subcommand with only the flags that were given, and print the report that it returns."""

    @click.option(
        "--report", "reports", type=FILE, multiple=True, help="Also write a report: .html, .tex, .csv or .json."
    )
    @click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
    @click.option("--threads", type=click.IntRange(1), metavar="N", help="[default all cores]")
    @wraps(function)
    def command(threads: int | None, as_json: bool, reports: tuple[str, ...], **options: Any) -> None:
        if reports:
            from classwise.report.files import report_form, write_report

            files = [path for name in _file_parameters() for path in as_paths(options.get(name) or ())]
            for path in reports:
                report_form(path)
                check_outputs([path, *(options.get(name) for name in _OUTPUTS)], ())
                check_outputs([path], files)
        if options.get("labels"):
            _import_pyogrio_alone()
        with use_threads(threads), _cluster(options.pop("scheduler", None)):
            report = function(**{name: value for name, value in options.items() if value is not None})
            for path in reports:
                write_report(report, path, shlex.join(["classwise", *sys.argv[1:]]))
        prints_data = any(
            descriptor_of(path) == 1 for path in (*reports, *(options.get(name, "") for name in _OUTPUTS))
        )
        if not prints_data and (text := json.dumps(report.to_dict()) if as_json else str(report)):
            click.echo(text)
        if report.failures:
            raise DataError(f"could not map {listing(report.failures)}; mend or remove that, and run this again")

    return command


def _cluster(address: str | None) -> Any:
    if address is None:
        return nullcontext()
    from classwise.distributed.cluster import use_cluster

    return use_cluster(address)


def _file_parameters() -> list[str]:
    return [str(parameter.name) for parameter in click.get_current_context().command.params if parameter.type is FILE]


def _import_pyogrio_alone() -> None:
    """It would import these wherever they are installed, which takes longer than a small job. No command uses them."""
    unused = dict.fromkeys({"pandas", "geopandas", "pyarrow", "pyproj"} - sys.modules.keys())
    sys.modules.update(unused)  # type: ignore[arg-type]
    try:
        import pyogrio  # noqa: F401
    finally:
        for name in unused:
            del sys.modules[name]


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """A callback that draws a bar on a terminal, from its first call on."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("Classifying")

    def advance(done: int, total: int) -> None:
        bar.start()
        bar.update(task, completed=done, total=total)

    try:
        yield advance
    finally:
        bar.stop()
