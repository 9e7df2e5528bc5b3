from typing import Any

import click

from classwise import __version__
from classwise.cli.commands import COMMANDS
from classwise.cli.process import Interrupted


class _Group(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)  # In the order of a user's work.

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except KeyboardInterrupt:
            raise Interrupted from None  # Click would only print "Aborted!".


@click.group(
    cls=_Group, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__)
def classwise() -> None:
    """Classify satellite scenes and feature tables, and say honestly how good the result is.

    \b
    Example:
      classwise map scene.tif --labels areas.gpkg -o map.tif
    """
