"""Sizes past which an input is refused at once. docs/formats.md states them for users."""

from classwise.core.errors import DataError
from classwise.core.machine import memory_bytes

CLASSES = 10_000
FEATURES = 2**24
COVARIANCE_FEATURES = 4096
MAGNITUDE = 1e100
NESTING = 32
FORMULA_CHARACTERS = 250
METADATA_BYTES = 2**27
ARCHIVE_MEMBERS = 100_000
DATES = 5000
CATEGORIES = 256
WINDOW_SIDE = 99
LINE_BYTES = 2**28
DECOMPRESSION_RATIO = 5000
_ALWAYS_FITS = 2**26


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse a single allocation of over half the memory, which leaves no room to work on it."""
    if size > _ALWAYS_FITS and size > memory_bytes() / 2:
        raise DataError(
            f"{what} would take {size / 1e9:,.1f} GB, "
            f"over half of the {memory_bytes() / 1e9:,.1f} GB of memory; {remedy}"
        )
