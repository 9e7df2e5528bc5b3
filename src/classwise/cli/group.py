from importlib import import_module
from typing import Any

import click

from classwise import __version__

_COMMANDS = ["demo", "map", "train", "predict", "evaluate", "compare", "sample", "assess", "inspect", "convert"]


class _LazyGroup(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return import_module(f"classwise.cli.{name}").command if name in _COMMANDS else None

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except KeyboardInterrupt:
            raise click.exceptions.Exit(130) from None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def classwise() -> None:
    """Classify satellite scenes and feature tables, and say honestly how good the result is.

    \b
    Example:
      classwise map scene.tif --labels areas.gpkg -o map.tif
    """
