"""How inputs are to be read. The fields are keywords of the Python functions, and flags of the commands."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from classwise.core.outputs import PathLike


@dataclass(frozen=True)
class Reading:
    field: str | None = None
    guess_labels: bool = True  # If not, labels that are not needed must be in a column named like them.
    features_only: bool = False  # Labels and groups are recognised, but not read.
    by_position: bool = False

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    header: bool | None = None
    drop: Sequence[str] = ()
    drop_text: bool = False
    group: str | None = None
    index_base: int | None = None

    layer: str | None = None
    all_touched: bool = False
    block_size: int | None = None

    bands: Sequence[str | int] | None = None
    nodata: float | None = None
    band_scale: float | Sequence[float] | None = None
    band_offset: float | Sequence[float] | None = None
    mask: PathLike | None = None
    mask_values: Sequence[float] | None = None

    @staticmethod
    def split(options: dict[str, Any]) -> tuple["Reading", dict[str, Any]]:
        """The options that concern reading, and the rest."""
        own, rest = split_by_fields(Reading, options)
        return Reading(**own), rest


def split_by_fields(kind: type, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that are fields of a dataclass, and the rest."""
    names = {item.name for item in fields(kind)}
    own = {name: value for name, value in options.items() if name in names}
    return own, {name: value for name, value in options.items() if name not in names}
