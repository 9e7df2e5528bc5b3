"""Values that stand for no data, though the file does not say so."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from rasterio.windows import Window

from classwise.core.errors import counted, listing, note
from classwise.recipe.stages.block import Block
from classwise.samples.fill import is_fill

_PROBE_SIDE = 64
_BORDER_PIXELS = 32


def without_fill(block: Block, has_zero_border: Callable[[], bool]) -> Block:
    """The block with its fill hidden. `has_zero_border` is asked only if some pixel is 0 in every band."""
    values, fill = block.values, None
    if _may_hold_sentinels(values):
        for band, nodata in zip(values, block.coding[:, 2], strict=True):
            fill = _marked(fill, _is_sentinel(band) & (band != nodata), band)
        if values.dtype.kind == "i" and len(values) > 1 and (block.coding[:, 2] != -999).all():
            fill = _marked(fill, (values == -999).all(axis=0), values[0])  # In one band alone it may be a true value.
    if not values[0].all() and (block.coding[:, 2] != 0).all():
        is_zero = np.logical_not(values.any(axis=0))
        if block.hidden is not None:
            is_zero &= ~block.hidden
        if is_zero.any() and has_zero_border():
            fill = _marked(fill, is_zero, values[0])
    if fill is None:
        return block
    if block.hidden is None:
        return replace(block, hidden=~np.isnan(fill), fill=fill)
    fill[block.hidden] = np.nan
    return replace(block, hidden=block.hidden | ~np.isnan(fill), fill=fill)


def _may_hold_sentinels(values: np.ndarray) -> bool:
    if values.dtype == np.uint8:
        return False
    if values.dtype.kind != "u" and np.fmin.reduce(values, axis=None) <= -999:
        return True
    return bool(np.fmax.reduce(values, axis=None) >= (32767 if values.dtype == np.int16 else 65535))


def _is_sentinel(band: np.ndarray) -> np.ndarray:
    found = is_fill(band)
    if band.dtype.kind == "f":
        return found | ((abs(band) > 1e30) & (abs(band) <= np.finfo(np.float32).max))
    return found & (band != -999)


def _marked(fill: np.ndarray | None, found: np.ndarray, band: np.ndarray) -> np.ndarray | None:
    if found.any():
        fill = np.full(band.shape, np.nan) if fill is None else fill
        fill[found] = band[found]
    return fill


def probe_windows(height: int, width: int) -> list[Window]:
    """Small ones at the corners, the middles of the edges and the centre."""
    rows, columns = min(height, _PROBE_SIDE), min(width, _PROBE_SIDE)
    tops, lefts = ({0, room // 2, room} for room in (height - rows, width - columns))
    return [Window(left, top, columns, rows) for top in sorted(tops) for left in sorted(lefts)]


def is_zero_border(height: int, width: int, probes: Sequence[np.ndarray]) -> bool:
    """Whether a stretch of the edge is 0 in every band. `probes` are the values in the `probe_windows`."""
    if len(probes[0]) == 1:  # A lone band that counts up from 0, or holds nothing else, means it.
        values = np.concatenate([probe.ravel() for probe in probes])
        if (values == 1).any() or not values.any():
            return False
    needed = max(min(_BORDER_PIXELS, min(height, width) // 2), 4 if len(probes[0]) > 1 else 8)
    for window, probe in zip(probe_windows(height, width), probes, strict=True):
        is_zero = np.logical_not(probe.any(axis=0))
        edges = [
            (window.row_off == 0, is_zero[0]),
            (window.row_off + window.height == height, is_zero[-1]),
            (window.col_off == 0, is_zero[:, 0]),
            (window.col_off + window.width == width, is_zero[:, -1]),
        ]
        if any(is_outer and _longest_run(line) >= needed for is_outer, line in edges):
            return True
    return False


def _longest_run(line: np.ndarray) -> int:
    return int(np.diff(np.flatnonzero(np.concatenate([[True], ~line, [True]]))).max()) - 1


def count_fill(fill: np.ndarray | None) -> Counter[float]:
    """The pixels of each fill value."""
    if fill is None:
        return Counter()
    values, counts = np.unique(fill[~np.isnan(fill)], return_counts=True)
    return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))


def note_fill(source: str, counts: Counter[float], where: str = "") -> None:
    if counts:
        values = listing((f"{value:.9g}" for value, _ in counts.most_common()), 4)
        note(
            f"{source}: {counted(counts.total(), 'pixel')}{where} with the undeclared fill value {values} "
            "taken for nodata; --nodata none keeps them"
        )
