"""The patches of a tile of class codes. Pixels of a patch touch by their edges."""

from typing import NamedTuple

import numpy as np

from classwise.kernels.patches import RUN_LANES, add_parts, find_contacts, find_largest, join_parts, paint_runs


class Joined(NamedTuple):
    """Patches made of runs or other parts. One of a negative code has no size, and so takes and gives no class."""

    patch_of_part: np.ndarray
    codes: np.ndarray
    sizes: np.ndarray

    @staticmethod
    def of(contacts: np.ndarray, codes: np.ndarray, sizes: np.ndarray) -> Joined:
        """Parts join where they are in contact and have the same code."""
        patches = np.empty(len(codes), np.int32)
        count = int(join_parts(contacts, codes, patches))
        joined = Joined(patches, np.empty(count, np.int32), np.zeros(count, np.int64))
        add_parts(patches, codes, sizes, joined.codes, joined.sizes)
        return joined


class Neighbours(NamedTuple):
    largest: np.ndarray  # For each small patch; on a tie, the one met first. Any other patch has itself.
    met_at: np.ndarray  # Which of the contacts is its first with that one.
    contacts: np.ndarray  # Pairs of runs.


class Patches(NamedTuple):
    width: int
    starts: np.ndarray  # Of the runs along the rows, and then the tile's size.
    patch_of_run: np.ndarray
    codes: np.ndarray
    sizes: np.ndarray

    @staticmethod
    def of(codes: np.ndarray) -> Patches:
        is_start = np.ones(codes.size + 1, bool)
        np.not_equal(codes[:, 1:], codes[:, :-1], out=is_start[:-1].reshape(codes.shape)[:, 1:])
        starts, width = np.flatnonzero(is_start).astype(np.int32), codes.shape[1]
        run_codes = codes.take(starts[:-1]).astype(np.int32)
        return Patches(width, starts, *Joined.of(_contacts(starts, width), run_codes, np.diff(starts).astype(np.int64)))

    def at(self, pixels: np.ndarray) -> np.ndarray:
        """The patch of each of some pixels, given as row * width + column."""
        return self.patch_of_run[np.searchsorted(self.starts, pixels.astype(np.int32), "right") - 1]

    def neighbours(self, least: int) -> Neighbours:
        """Of the patches of fewer pixels than that."""
        count = len(self.sizes)
        found = Neighbours(np.arange(count), np.empty(count, np.int64), _contacts(self.starts, self.width))
        to_beat = np.where(is_small(self.sizes, least), 0, np.iinfo(np.int64).max)
        find_largest(found.contacts, self.patch_of_run, self.sizes, to_beat, found.largest, found.met_at)
        return found

    def painted(self, codes: np.ndarray) -> np.ndarray:
        """The tile with these codes for its patches. Where one is negative, the patch keeps its own."""
        out = np.empty(self.starts[-1] + RUN_LANES, np.int32)
        paint_runs(self.starts, self.patch_of_run, np.where(codes < 0, self.codes, codes).astype(np.int32), out)
        return out[:-RUN_LANES].reshape(-1, self.width)


def _contacts(starts: np.ndarray, width: int) -> np.ndarray:
    contacts = np.empty((3 * len(starts), 2), np.int32)
    return contacts[: int(find_contacts(starts, width, contacts))]


def is_small(sizes: np.ndarray, least: int) -> np.ndarray:
    return (sizes > 0) & (sizes < least)


def chain_ends(leads: np.ndarray) -> np.ndarray:
    """Where each patch ends by following its lead, and then the lead of that. Two that lead to each other stop there.

    A chain of largest neighbours has no longer loop, as each step goes to a larger pair or to one that was met earlier.
    """
    own = np.arange(len(leads))
    ends = np.where(leads[leads] == own, own, leads)
    while not np.array_equal(further := ends[ends], ends):
        ends = further
    return ends
