"""Sieves a map a tile at a time, with the result of sieving it whole.

Only the patches on the rims of tiles are kept in memory. A first pass joins them across the seams, which gives every
patch its size. A second follows each small patch's chain of largest neighbours to its end or to a rim. The chains from
rim to rim are then followed for the whole map.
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
    with closing(Spool()) as spool:
        seams = _Seams(windows[-1].col_off + windows[-1].width)
        for window, patches in zip(windows, tiles, strict=True):
            spool[window] = patches, seams.add(window, patches)
        phase("Sieving")
        shared, across = seams.joined(least)
        # A chain ends at one of the shared patches, or at a large one of some class, or at no class.
        given = np.concatenate([np.where(shared.sizes >= least, shared.codes, -1), np.arange(classes), [-1]])

        def follow(window: Window) -> _Offers:
            patches, rim = spool[window]
            spool[window, "ends"], offers = _followed(patches, rim, shared, least, window, seams.width)
            return offers

        given = given[chain_ends(_leads([across, *run_all(follow, windows)], len(given)))]
        yield lambda window: spool[window][0].painted(given[spool[window, "ends"]])


class _Rim(NamedTuple):
    patches: np.ndarray  # Those of a tile that reach its edges.
    parts: slice  # Their numbers among those of all tiles.


class _Offers(NamedTuple):
    """Neighbours that small shared patches could follow."""

    takers: np.ndarray
    leads: np.ndarray
    sizes: np.ndarray
    turns: (
        np.ndarray
    )  # When a reader of the whole map meets the pair: twice the later pixel, and 1 if they are abreast.


class _Seams:
    """Gathers the patches on the rims of tiles, which are parts of shared patches, and their contacts."""

    def __init__(self, width: int) -> None:
        self.width, self._count = width, 0
        self._above, self._beside = np.empty(width, np.int32), np.empty(0, np.int32)
        self._codes: list[np.ndarray] = []
        self._sizes: list[np.ndarray] = []
        self._contacts, self._turns = [np.empty((0, 2), np.int32)], [np.empty(0, np.int64)]

    def add(self, window: Window, patches: Patches) -> _Rim:
        rows, columns = np.arange(window.height), np.arange(window.width)
        row_starts = rows * window.width
        edges = columns, row_starts[-1] + columns, row_starts, row_starts + columns[-1]
        rim, parts = np.unique(patches.at(np.concatenate(edges)), return_inverse=True)
        top, bottom, left, right = np.split(parts + self._count, np.cumsum([len(edge) for edge in edges[:-1]]))
        corner, own_columns = window.row_off * self.width + window.col_off, window.toslices()[1]
        if window.row_off:
            self._meet(top, self._above[own_columns], 2 * (corner + columns))
        if window.col_off:
            self._meet(left, self._beside, 2 * (corner + rows * self.width) + 1)
        self._above[own_columns], self._beside = bottom, right
        self._codes.append(patches.codes[rim])
        self._sizes.append(patches.sizes[rim])
        self._count += len(rim)
        return _Rim(rim, slice(self._count - len(rim), self._count))

    def _meet(self, later: np.ndarray, earlier: np.ndarray, turns: np.ndarray) -> None:
        pairs = np.stack([later, earlier], axis=1, dtype=np.int32)
        is_new = np.diff(pairs, axis=0, prepend=-1).any(axis=1)
        self._contacts.append(pairs[is_new])
        self._turns.append(turns[is_new])

    def joined(self, least: int) -> tuple[Joined, _Offers]:
        """The shared patches, and the neighbours that the small ones have across seams."""
        contacts, turns = np.concatenate(self._contacts), np.concatenate(self._turns)
        shared = Joined.of(contacts, np.concatenate(self._codes), np.concatenate(self._sizes))
        pairs = shared.of_parts[contacts]
        is_offer = is_small(shared.sizes, least)[pairs] & (shared.sizes > 0)[pairs[:, ::-1]] & (pairs != pairs[:, ::-1])
        at, side = np.nonzero(is_offer)
        leads = pairs[at, 1 - side]
        return shared, _Offers(pairs[at, side], leads, shared.sizes[leads], turns[at])


def _followed(
    patches: Patches, rim: _Rim, shared: Joined, least: int, window: Window, width: int
) -> tuple[np.ndarray, _Offers]:
    """Where each patch's chain ends or leaves the tile, and the neighbours that the rim's patches have within it."""
    numbers = shared.of_parts[rim.parts]
    patches.sizes[rim.patches] = shared.sizes[numbers]
    largest, met_at, contacts = patches.neighbours(least)
    ends = np.where(patches.sizes >= least, len(shared.sizes) + patches.codes, -1)
    ends[rim.patches] = numbers
    leads = largest.copy()
    leads[rim.patches] = rim.patches
    ends = ends[chain_ends(leads)]

    is_taker = largest[rim.patches] != rim.patches
    takers = rim.patches[is_taker]
    rows, columns = np.divmod(patches.starts[contacts[met_at[takers]]].astype(np.int64), window.width)
    pixels = (window.row_off + rows[:, 0]) * width + window.col_off + columns.max(axis=1)
    turns = 2 * pixels + (rows[:, 0] == rows[:, 1])
    return ends, _Offers(numbers[is_taker], ends[largest[takers]], patches.sizes[largest[takers]], turns)


def _leads(offers: Sequence[_Offers], count: int) -> np.ndarray:
    """Each taker follows its largest neighbour, and of equal ones the first that is met."""
    takers, offered, sizes, turns = map(np.concatenate, zip(*offers, strict=True))
    order = np.lexsort((turns, -sizes, takers))
    best = order[np.diff(takers[order], prepend=-1) != 0]
    leads = np.arange(count)
    leads[takers[best]] = offered[best] % count
    return leads
