"""The majority filter, on a stream of tiles. Only a few rows of tiles are ever held, and there are no seams."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
from rasterio.windows import Window

from classwise.kernels.batch import MISSING
from classwise.kernels.maps import majority
from classwise.kernels.runtime.simd import VECTOR_BYTES, blocks

GREATEST_SIZE = 99
_PIECE_COLUMNS = 2048


def with_margins(tiles: Iterable[tuple[Window, np.ndarray]], size: int) -> Iterator[tuple[Window, np.ndarray]]:
    """From tiles of codes in reading order, pieces of the same rows with the margins that `smoothed` needs."""
    margin = size // 2
    right = margin + VECTOR_BYTES // 2
    waiting: list[Window] = []
    rows = np.empty((0, 0), np.int16)

    def ready() -> Iterator[tuple[Window, np.ndarray]]:
        nonlocal rows
        while waiting and len(rows) >= waiting[0].height + 2 * margin:
            strip = waiting.pop(0)
            for left in range(0, strip.width, _PIECE_COLUMNS):
                piece = Window(left, strip.row_off, min(_PIECE_COLUMNS, strip.width - left), strip.height)
                yield piece, rows[: strip.height + 2 * margin, left : left + piece.width + margin + right]
            rows = rows[strip.height :]

    for top, row_of_tiles in groupby(tiles, key=lambda tile: tile[0].row_off):
        codes = np.hstack([codes.astype(np.int16) for _, codes in row_of_tiles])
        waiting.append(Window(0, top, codes.shape[1], len(codes)))
        codes = np.pad(codes, ((margin * (top == 0), 0), (margin, right)), constant_values=MISSING)
        rows = np.concatenate([rows, codes]) if top else codes
        yield from ready()
    rows = np.pad(rows, ((0, margin), (0, 0)), constant_values=MISSING)
    yield from ready()


def smoothed(window: Window, padded: np.ndarray, classes: int) -> np.ndarray:
    out = np.empty((window.height, window.width), np.int16)
    majority(
        np.ascontiguousarray(padded),
        classes,
        np.zeros((classes, padded.shape[1]), np.int16),
        blocks(1, np.int16)[0],
        out,
    )
    return out
