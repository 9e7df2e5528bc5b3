"""A subcommand: its flags come from groups of options, and it prints the result that its function returns."""

import json
import os
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import click

from classwise.cli.progress import shown_progress
from classwise.core.errors import DataError, OptionError, listing
from classwise.core.options import EVERYDAY, Option, Options, file_name, flag, number, option, switch
from classwise.core.outputs import as_paths, check_outputs, descriptor_of
from classwise.core.progress import phase
from classwise.core.records import keyword_record
from classwise.core.threads import use_threads


@keyword_record
class RunOptions(Options):
    """What every command has and no Python function needs."""

    heading: ClassVar[str] = "Running"
    report: str | None = option(
        None, file_name, "FILE", "Also write a report: .html, .tex, .csv or .json.", repeats=True, heading=EVERYDAY
    )
    json: bool = switch("Print the result as one JSON object.")
    verbose: bool = switch("Print every table, and not only a summary.")
    threads: int | None = option(None, number(1, whole=True), "N", "By default, one for each core.")


@keyword_record
class SchedulerOptions(RunOptions):
    scheduler: str | None = option(
        None, str, "ADDRESS", "Share the work out on this Dask cluster; local starts one here."
    )


def file_flag(name: str, help: str, *aliases: str) -> Option:
    return Option(None, file_name, "FILE", help, aliases=aliases, name=name, heading=EVERYDAY)


def output(help: str) -> Option:
    return file_flag("output", help, "-o")


LABELS = file_flag(
    "labels", "Labelled polygons or points, or a label raster. Or a file or layer for each class."
)._replace(is_input=True, repeats=True)


class Command(click.Command):
    def __init__(
        self,
        function: Callable[..., Any],
        arguments: str,
        parts: Sequence[Option | type[Options]],
        required: tuple[str, ...],
    ) -> None:
        self.function, self.parts, self.required = function, parts, required
        self.arguments = [
            click.Argument(
                [word.rstrip(".")], nargs=-1 if word.endswith("...") else 1, required=True, type=click.Path()
            )
            for word in arguments.split()
        ]
        super().__init__(function.__name__, help=function.__doc__, callback=self._run)

    @cached_property
    def options(self) -> dict[str, Option]:
        """Only for the command that is used, as those of the methods import them all."""
        declared = [item for part in self.parts for item in ([part] if isinstance(part, Option) else part.declared())]
        return {item.name: item for item in declared}

    def get_params(self, context: click.Context) -> list[click.Parameter]:
        if not self.params:
            flags = [
                _flag(item, item.name in self.required) for item in self.options.values() if item.metavar is not None
            ]
            self.params = [*self.arguments, *flags]
        return super().get_params(context)

    def parse_args(self, context: click.Context, words: list[str]) -> list[str]:
        context.meta["order"] = [item.name for item in self.make_parser(context).parse_args(list(words))[2]]
        return super().parse_args(context, words)

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[Any]] = {EVERYDAY: []}
        for parameter in self.get_params(context):
            if record := parameter.get_help_record(context):
                item = self.options.get(str(parameter.name))
                groups.setdefault(item.heading if item else RunOptions.heading, []).append(record)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)

    def _run(self, **given: Any) -> None:
        keywords: dict[str, Any] = {name: _expanded(value) for name, value in given.items() if name not in self.options}
        keywords |= {
            name: _merged(self.options[name], values)
            for name, values in given.items()
            if name in self.options and values
        }
        for name in keywords.keys() & {"mask_values", "mask_bits"}:
            keywords[name] = _by_mask(name, keywords[name], click.get_current_context().meta["order"])
        reports = keywords.pop("report", ())
        run = SchedulerOptions.of(keywords)
        keywords = {name: value for name, value in keywords.items() if name not in vars(run)}

        written = [path for name, path in keywords.items() if self._is_output(name) and isinstance(path, str)]
        if reports:
            from classwise.report.files import report_form, write_report

            files = [path for name, value in keywords.items() if self._is_input(name) for path in as_paths(value)]
            for path in reports:
                report_form(path)
            check_outputs([*reports, *([] if keywords.get("each") else written)], ())
            check_outputs(reports, files)
        if keywords.keys() & {"labels", "zones", "objects"} or self.name in ("sample", "suggest", "convert"):
            _import_pyogrio_alone()
        with use_threads(run.threads), _cluster(run.scheduler), shown_progress():
            report = self.function(**keywords)
            for path in reports:
                phase("Writing the report")
                write_report(report, path, shlex.join(["classwise", *sys.argv[1:]]))
        prints_data = any(descriptor_of(path) == 1 for path in written)
        if run.json and not prints_data:
            click.echo(json.dumps(report.to_dict()))
        elif not prints_data:
            # Where both streams go to one place, the warnings are there already.
            shown = replace(
                report,
                written=(*report.written, *reports),
                warnings=() if os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno()) else report.warnings,
            )
            click.echo(shown.as_text(run.verbose))
        if failures := getattr(report, "failures", ()):
            raise DataError(f"could not map {listing(failures)}; mend or remove that, and run this again")

    def _is_output(self, name: str) -> bool:
        return name in self.options and self.options[name].is_output

    def _is_input(self, name: str) -> bool:
        return name not in self.options or self.options[name].is_input


def command(
    arguments: str, *options: Option | type[Options], required: tuple[str, ...] = ("output",)
) -> Callable[[Any], Command]:
    """`arguments` names the positional ones, as in "model data...". The function gets the flags that were given."""
    return lambda function: Command(function, arguments, options, required)


def _flag(item: Option, is_required: bool) -> click.Option:
    """Each may repeat, so that Click drops none."""
    names = [*sorted([flag(item.name), *item.aliases], key=lambda name: name.startswith("--")), item.name]
    help = item.help
    if item.is_switch:
        if item.default is None:  # It can be forced either way.
            names[0] += "/" + flag(f"no_{item.name}")
        return click.Option(names, is_flag=True, multiple=True, help=help)
    if item.default not in (None, ()) and item.default is not False:
        help += f" [default {item.default}]"
    value: dict[str, Any] = {"is_flag": False, "flag_value": ""} if item.metavar == "[FILE]" else {}
    kind = click.Path() if item.is_file else str
    return click.Option(names, multiple=True, metavar=item.metavar, help=help, required=is_required, type=kind, **value)


def _expanded(argument: str | tuple[str, ...]) -> str | tuple[str, ...]:
    """Where several files may be given, a pattern stands for its matches. The shells of Windows leave that to us."""
    from classwise.inputs.sources import matches_of

    if isinstance(argument, str):
        return argument
    return tuple(match for word in argument for match in matches_of(word))


def _merged(item: Option, values: tuple[Any, ...]) -> Any:
    if item.repeats:
        return list(values)
    if item.is_list:
        return ",".join(values)
    if len(set(values)) > 1:
        raise OptionError(f"{flag(item.name)} is given as {listing(values)}, but takes one value; give it once")
    return True if item.metavar == "[FILE]" and values[0] == "" else values[0]


def _by_mask(option: str, lists: list[str], order: list[str]) -> list[Any]:
    """Each list of values belongs to the mask before it, or to the first if it comes before them all."""
    by_mask: list[list[str]] = [[] for _ in range(max(order.count("mask"), 1))]
    places = [at for at, name in enumerate(order) if name == option]
    for text, place in zip(lists, places, strict=True):
        by_mask[max(order[:place].count("mask") - 1, 0)] += text.split(",")
    return [values or None for values in by_mask]


def _cluster(address: str | None) -> Any:
    if address is None:
        return nullcontext()
    from classwise.distributed.cluster import use_cluster

    return use_cluster(address)


def _import_pyogrio_alone() -> None:
    """It would import these wherever they are installed, which takes longer than a small job. No command uses them."""
    unused = dict.fromkeys({"pandas", "geopandas", "pyarrow", "pyproj"} - sys.modules.keys())
    sys.modules.update(unused)  # type: ignore[arg-type]
    try:
        import pyogrio  # noqa: F401
    finally:
        for name in unused:
            del sys.modules[name]
