"""A register-tiled scan in 16-bit integers, which multiply twice as fast as float32 and add without rounding.

Each row is kept as its norm and its direction, rounded to integers of length UNIT. Rounding moves a direction by
at most sqrt(features) / 2, which bounds the error of a cosine; so |q|^2 + |x|^2 - 2 |q| |x| (cosine + bound)
is never above the squared distance, and only rows for which it is within the k-th best are settled in float64.
"""

from typing import NamedTuple

import numpy as np

from classwise.kernels.neighbors.nearest import Nearest, offer, squared_distance
from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import (
    FLOAT_LANES,
    Vector,
    bits,
    convert,
    fill,
    fma,
    load,
    minimum,
    pair_products,
    reinterpret,
    store,
    trailing_zeros,
)

UNIT = 32767
PANEL_ROWS = FLOAT_LANES // 2  # With TILE_QUERIES, twelve registers of sums.
TILE_QUERIES = 6
_SHRINK = 1 - 2e-5  # On squared norms. Covers float32 rounding, and that of a projection's residual.


class Packed(NamedTuple):
    """Rows in panels. Unused places have an infinite squared norm."""

    directions: np.ndarray  # (panels, feature pairs, rows): two int16 in each int32
    norms: np.ndarray
    squares: np.ndarray


@kernel
def pack(values: np.ndarray, origin: np.ndarray, rounded: np.ndarray, norms: np.ndarray, squares: np.ndarray) -> None:
    """The int16 directions, norms and squared norms of float64 rows. `origin` is a row of zeros."""
    for i in range(len(values)):
        row, out, square = values[i], rounded[i], squared_distance(values[i], origin)
        if 1e-30 < square < 1e30:
            norms[i], squares[i] = np.sqrt(square), square * _SHRINK
            factor = UNIT / np.sqrt(square)
            for j in range(len(row)):
                out[j] = np.int32(np.rint(row[j] * factor))
        else:  # Beyond float32. A vanishing row acts as the origin, and a vast one passes every filter.
            norms[i], squares[i] = 0, -1e-24 if square < 1 else -np.inf


@helper
def _add_products(sums: Vector, panel: Vector, pair: int) -> Vector:
    return sums + pair_products(panel, reinterpret(fill(sums, pair), np.int16))


@helper
def _bounds(sums: Vector, norms: Vector, squares: Vector, factor: float) -> Vector:
    return fma(convert(sums, np.float32) * norms, factor, squares)


@kernel
def search_scan(
    packed: Packed,
    order: np.ndarray,
    gain: float,
    places: Packed,
    library: np.ndarray,
    queries: np.ndarray,
    nearest: Nearest,
    work: np.ndarray,
    spill: np.ndarray,
) -> None:
    """`packed` holds library[order] and `places` the queries, in coordinates where distances are at most `gain` times
    as large.
    """
    pairs = packed.directions.shape[1]
    reach = np.sqrt(2 * pairs) / 2
    start = np.int32(reach * (2 * UNIT + reach) + 1)
    factors, limits, scale = work[0], work[1], gain * gain * (2 - _SHRINK)
    for query in range(len(limits)):
        factors[query] = -2 / UNIT**2 * places.norms[query]
        limits[query] = (
            min(nearest.squares[query, -1] * scale - places.squares[query], 1e38) if query < len(queries) else -np.inf
        )
    for panel in range(len(packed.directions)):
        rows, first = packed.directions[panel], panel * PANEL_ROWS
        for tile in range(len(places.directions)):
            tiled, q = places.directions[tile], np.uint64(tile * TILE_QUERIES)
            a = b = c = d = e = f = fill(load(rows, 0, PANEL_ROWS), start)
            for j in range(pairs):
                x, pair = reinterpret(load(rows, j * PANEL_ROWS, PANEL_ROWS), np.int16), tiled[j]
                a, b, c = _add_products(a, x, pair[0]), _add_products(b, x, pair[1]), _add_products(c, x, pair[2])
                d, e, f = _add_products(d, x, pair[3]), _add_products(e, x, pair[4]), _add_products(f, x, pair[5])
            norms, squares = load(packed.norms, first, PANEL_ROWS), load(packed.squares, first, PANEL_ROWS)
            least = fill(norms, np.inf)
            for at, sums in enumerate((a, b, c, d, e, f)):
                bounds = _bounds(sums, norms, squares, factors[q + np.uint64(at)])
                store(spill, at * PANEL_ROWS, bounds)
                least = minimum(bounds - limits[q + np.uint64(at)], least)
            if not bits(least <= 0):
                continue
            for query in range(tile * TILE_QUERIES, min((tile + 1) * TILE_QUERIES, len(queries))):
                passed = bits(load(spill, (query - tile * TILE_QUERIES) * PANEL_ROWS, PANEL_ROWS) <= limits[query])
                while passed:
                    row = order[first + trailing_zeros(passed)]
                    passed &= passed - 1
                    worst = offer(nearest, query, row, squared_distance(queries[query], library[row]))
                    limits[query] = min(worst * scale - places.squares[query], 1e38)
