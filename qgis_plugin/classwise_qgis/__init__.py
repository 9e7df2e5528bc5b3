"""Processing algorithms that run the classwise command of a separate environment."""

from typing import Any


def classFactory(_iface: Any) -> Any:
    from .provider import Plugin

    return Plugin()
