"""Sieves a map a tile at a time, with the result of sieving it whole.

A patch that reaches the rim of its tile is a piece of a *shared* patch, and only those are kept in memory. A first pass
joins the pieces across the seams, which gives every patch its size. A second follows each small patch's chain of
largest neighbours, to its end or to the rim. Last, the chains of the shared patches are followed over the whole map.

A chain's *goal* is a number: a class code, or `classes` for no class, or past that a shared patch.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from classwise.core.progress import phase
from classwise.core.spool import Spool
from classwise.core.threads import run_all
from classwise.recipe.stages.patches import Joined, Patches, chain_ends, is_small


@contextmanager
def sieved(
    tiles: Iterable[Patches], windows: Sequence[Window], least: int, classes: int
) -> Iterator[Callable[[Window], np.ndarray]]:
    """Gives a function for the codes of any of the windows, which cover a map in reading order."""
    with closing(Spool()) as patches, closing(Spool()) as goals:
        seams, rims = _Seams(windows[-1].col_off + windows[-1].width), {}
        for window, tile in zip(windows, tiles, strict=True):
            patches[window], rims[window] = tile, seams.add(window, tile)
        phase("Sieving")
        chains = _Chains(seams.joined(), least, classes, seams.width)

        def follow(window: Window) -> _Offers:
            goals[window], offers = chains.within(window, patches[window], rims[window])
            return offers

        codes = chains.codes_of_goals([chains.across(seams), *run_all(follow, windows)])
        yield lambda window: patches[window].painted(codes[goals[window]])


def _turns(rows: np.ndarray | int, columns: np.ndarray | int, width: int, is_beside: np.ndarray | bool) -> np.ndarray:
    """GDAL gives a tie to the neighbour that it meets first, as it reads the pixels and looks up and then left."""
    return 2 * (np.asarray(rows, np.int64) * width + columns) + is_beside


class _Rim(NamedTuple):
    patches: np.ndarray  # Those of a tile that reach its edges.
    pieces: slice  # Their numbers among the pieces of all tiles.


class _Seams:
    """Gathers the pieces of shared patches, and their contacts from tile to tile."""

    def __init__(self, width: int) -> None:
        self.width, self._count = width, 0
        self.contacts, self.turns = [np.empty((0, 2), np.int32)], [np.empty(0, np.int64)]
        self._above, self._beside = np.empty(width, np.intp), np.empty(0, np.intp)
        self._codes: list[np.ndarray] = []
        self._sizes: list[np.ndarray] = []

    def add(self, window: Window, tile: Patches) -> _Rim:
        rows, columns = np.arange(window.height), np.arange(window.width)
        row_starts = rows * window.width
        edges = columns, row_starts[-1] + columns, row_starts, row_starts + columns[-1]
        rim, pieces = np.unique(tile.at(np.concatenate(edges)), return_inverse=True)
        top, bottom, left, right = np.split(pieces + self._count, np.cumsum([len(edge) for edge in edges[:-1]]))
        rows, columns = rows + window.row_off, columns + window.col_off
        if window.row_off:
            self._meet(top, self._above[columns], _turns(window.row_off, columns, self.width, False))
        if window.col_off:
            self._meet(left, self._beside, _turns(rows, window.col_off, self.width, True))
        self._above[columns], self._beside = bottom, right
        self._codes.append(tile.codes[rim])
        self._sizes.append(tile.sizes[rim])
        self._count += len(rim)
        return _Rim(rim.astype(np.int32), slice(self._count - len(rim), self._count))

    def _meet(self, later: np.ndarray, earlier: np.ndarray, turns: np.ndarray) -> None:
        pairs = np.stack([later, earlier], axis=1, dtype=np.int32)
        is_new = np.diff(pairs, axis=0, prepend=-1).any(axis=1)
        self.contacts.append(pairs[is_new])
        self.turns.append(turns[is_new])

    def joined(self) -> Joined:
        return Joined.of(np.concatenate(self.contacts), np.concatenate(self._codes), np.concatenate(self._sizes))


class _Offers(NamedTuple):
    """Neighbours that small shared patches could follow."""

    takers: np.ndarray
    goals: np.ndarray
    sizes: np.ndarray
    turns: np.ndarray


class _Chains(NamedTuple):
    shared: Joined
    least: int
    classes: int
    width: int

    @property
    def first_shared(self) -> int:
        """Among the goals."""
        return self.classes + 1

    def across(self, seams: _Seams) -> _Offers:
        pairs, sizes = self.shared.patch_of_part[np.concatenate(seams.contacts)], self.shared.sizes
        others = pairs[:, ::-1]
        at, side = np.nonzero(is_small(sizes, self.least)[pairs] & (sizes > 0)[others] & (pairs != others))
        takers, neighbours = pairs[at, side], others[at, side]
        return _Offers(takers, self.first_shared + neighbours, sizes[neighbours], np.concatenate(seams.turns)[at])

    def within(self, window: Window, tile: Patches, rim: _Rim) -> tuple[np.ndarray, _Offers]:
        """The goal of each patch of a tile, and the neighbours that the patches on its rim have within it."""
        shared, sizes = self.shared.patch_of_part[rim.pieces], tile.sizes.copy()
        sizes[rim.patches] = self.shared.sizes[shared]
        largest, met_at, contacts = tile._replace(sizes=sizes).neighbours(self.least)
        goals, leads = np.where(sizes >= self.least, tile.codes, self.classes), largest.copy()
        goals[rim.patches], leads[rim.patches] = self.first_shared + shared, rim.patches
        goals = goals[chain_ends(leads)]

        is_taker = largest[rim.patches] != rim.patches
        takers = rim.patches[is_taker]
        rows, columns = np.divmod(tile.starts[contacts[met_at[takers]]], window.width)  # Of each contact's two runs.
        row, column = window.row_off + rows[:, 0], window.col_off + columns.max(axis=1)
        turns = _turns(row, column, self.width, rows[:, 0] == rows[:, 1])
        return goals, _Offers(shared[is_taker], goals[largest[takers]], sizes[largest[takers]], turns)

    def codes_of_goals(self, offers: Sequence[_Offers]) -> np.ndarray:
        """The class that each goal gives, or -1, once each taker has followed its largest neighbour."""
        takers, goals, sizes, turns = map(np.concatenate, zip(*offers, strict=True))
        order = np.lexsort((turns, -sizes, takers))
        best = order[np.diff(takers[order], prepend=-1) != 0]
        of_shared = np.where(self.shared.sizes >= self.least, self.shared.codes, -1)
        codes = np.concatenate([np.arange(self.classes), [-1], of_shared])
        leads = np.arange(len(codes))
        leads[self.first_shared + takers[best]] = goals[best]
        return codes[chain_ends(leads)]
