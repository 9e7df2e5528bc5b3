from typing import Any

import click

from classwise import __version__
from classwise.cli.commands import COMMANDS
from classwise.cli.process import Interrupted


class _Group(click.Group):
    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for purpose, commands in COMMANDS.items():
            with formatter.section(purpose):
                formatter.write_dl([(str(own.name).ljust(width), own.get_short_help_str(90)) for own in commands])

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except KeyboardInterrupt:
            raise Interrupted from None  # Click would only print "Aborted!".


@click.group(
    cls=_Group,
    commands=[own for commands in COMMANDS.values() for own in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__)
def classwise() -> None:
    """Classify satellite scenes and feature tables, and say honestly how good the result is.

    \b
    Example:
      classwise map scene.tif --labels areas.gpkg -o map.tif
    """
