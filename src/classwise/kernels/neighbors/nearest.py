"""The float64 distance, the list of the k nearest, and the vote: the part that every search shares.

Neighbours are ordered by distance, then later library row first. A tied vote goes to the class met first.
"""

from typing import NamedTuple

import numpy as np

from classwise.kernels.batch import MISSING
from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import convert, fill, load, total
from classwise.kernels.sparse import Sparse

NO_GROUPS = np.empty(0, np.int64)
_LANES = 16  # The same on every processor, and so is the order of the sum.


class Nearest(NamedTuple):
    """For each query its k best so far. Row -1 is an empty place, whose distance is a limit on the search."""

    squares: np.ndarray
    rows: np.ndarray
    groups: np.ndarray  # Of the library's rows. Empty if nothing is left out.
    left_out: np.ndarray  # For each query, the group that cannot be its neighbour.

    @staticmethod
    def empty(count: int, k: int, groups: np.ndarray = NO_GROUPS, left_out: np.ndarray = NO_GROUPS) -> Nearest:
        return Nearest(np.full((count, k), np.inf), np.full((count, k), -1), groups, left_out)


@helper
def squared_distance(query: np.ndarray, row: np.ndarray) -> float:
    result, whole = 0.0, len(query) // _LANES
    if whole:
        sums = fill(load(query, 0, _LANES), 0)
        for block in range(whole):
            step = load(query, block * _LANES, _LANES) - convert(load(row, block * _LANES, _LANES), np.float64)
            sums += step * step
        result = total(sums)
    for j in range(np.uint64(whole * _LANES), np.uint64(len(query))):
        result += (query[j] - row[j]) ** 2
    return result


@helper
def is_left_out(nearest: Nearest, query: int, row: int) -> bool:
    return len(nearest.groups) > 0 and nearest.groups[row] == nearest.left_out[query]


@helper
def _is_nearer(square: float, row: int, other_square: float, other_row: int) -> bool:
    return (square < other_square) | ((square == other_square) & (row > other_row))


@helper
def insert(nearest: Nearest, query: int, place: int, row: int, square: float) -> None:
    """Put a library row in its order among the query's best before `place`, which is given up."""
    squares, rows = nearest.squares[query], nearest.rows[query]
    at, one = np.uint64(place), np.uint64(1)
    while at > 0 and _is_nearer(square, row, squares[at - one], rows[at - one]):
        squares[at], rows[at] = squares[at - one], rows[at - one]
        at -= one
    squares[at], rows[at] = square, row


@helper
def offer(nearest: Nearest, query: int, row: int, square: float) -> float:
    """Keep a library row if it is among the query's best. Returns the squared distance to beat."""
    own, last = np.uint64(query), np.uint64(nearest.rows.shape[1] - 1)
    if _is_nearer(square, row, nearest.squares[own, last], nearest.rows[own, last]) and not is_left_out(
        nearest, query, row
    ):
        insert(nearest, query, len(nearest.rows[own]) - 1, row, square)
    return nearest.squares[own, last]


@kernel
def offer_rows(library: np.ndarray, queries: np.ndarray, candidates: np.ndarray, nearest: Nearest) -> None:
    """Offer each query its row of candidates, or the one row that all share. Negative ones are skipped."""
    for at in range(candidates.shape[1]):
        for query in range(len(queries)):
            row = candidates[min(query, len(candidates) - 1), at]
            if row >= 0:
                offer(nearest, query, row, squared_distance(queries[query], library[row]))


@kernel
def offer_sparse(
    library: Sparse, norms: np.ndarray, queries: Sparse, products: np.ndarray, slack: float, nearest: Nearest
) -> None:
    """Filter by |q|^2 + |x|^2 - 2 q . x, less `slack` times the first two terms, and settle by merging the rows."""
    one = np.uint64(1)
    for query in range(len(products)):
        first, end, norm, limit = queries.starts[query], queries.starts[query + 1], 0.0, np.inf
        for at in range(first, end):
            norm += queries.values[at] ** 2
        for row in range(len(norms) - 1, -1, -1):
            if (norm + norms[row]) * (1 - slack) - 2 * products[query, row] > limit:
                continue
            a, b, last, square = first, library.starts[row], library.starts[row + 1], 0.0
            while a < end or b < last:
                from_query = b == last or (a < end and queries.columns[a] <= library.columns[b])
                from_row = a == end or (b < last and library.columns[b] <= queries.columns[a])
                square += ((queries.values[a] if from_query else 0.0) - (library.values[b] if from_row else 0.0)) ** 2
                a, b = a + one if from_query else a, b + one if from_row else b
            limit = offer(nearest, query, row, square)


@kernel
def vote(
    rows: np.ndarray, k: int, classes: np.ndarray, votes: np.ndarray, codes: np.ndarray, probabilities: np.ndarray
) -> None:
    """The verdict of each query's first k neighbours. `votes` is a zero a class; `probabilities` may be empty."""
    for query in range(len(codes)):
        found = 0
        while found < k and rows[query, found] >= 0:
            votes[classes[rows[query, found]]] += 1
            found += 1
        winner, most, tied = MISSING, 0, False
        for at in range(found):
            code = classes[rows[query, at]]
            if votes[code] > most:
                winner, most, tied = code, votes[code], False
            tied |= votes[code] == most and code != winner
        codes[query] = winner
        if len(probabilities):
            for code in range(len(votes)):
                probabilities[query, code] = votes[code] / found
            if tied:  # One ulp up keeps the label the most probable class.
                probabilities[query, winner] = np.int64(np.float64(most / found).view(np.int64) + 1).view(np.float64)
        for at in range(found):
            votes[classes[rows[query, at]]] = 0
