"""Pandore's Gaussian classification pipeline. Each operator exits with 0 for SUCCESS and 1 for FAILURE."""

from collections.abc import Callable
from importlib import import_module

from classwise.cli.process import BAD_DATA, run


def _command(module: str, name: str) -> Callable[[], None]:
    def command() -> None:
        from classwise.cli.classic.pandore.operator import operate

        operate(getattr(import_module(f"{__name__}.{module}"), name))

    return lambda: run(command, usage_status=BAD_DATA)


pgaussclassification = _command("classification", "pgaussclassification")
parraycovarmat = _command("classification", "parraycovarmat")
pcolcatenateitem = _command("casting", "pcolcatenateitem")
pim2array = _command("casting", "pim2array")
parray2array = _command("casting", "parray2array")
parray2im = _command("casting", "parray2im")
pim2rg = _command("casting", "pim2rg")
