"""Patches of one value, found from their runs along the rows. A run starts at row * width + column."""

import numpy as np

from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import fill, load, store

RUN_LANES = 16


@kernel
def number_patches(
    starts: np.ndarray, lengths: np.ndarray, values: np.ndarray, width: int, patches: np.ndarray
) -> None:
    """Number, in reading order, the patches that touch by an edge or a corner. The runs need not cover the grid."""
    above = 0
    for i in range(len(starts)):
        patches[i] = i
        row_start = starts[i] - starts[i] % width
        reach_from = max(starts[i] - 1, row_start) - width
        reach_to = min(starts[i] + lengths[i], row_start + width - 1) - width
        while starts[above] + lengths[above] <= reach_from:
            above += 1
        other = above
        while starts[other] <= reach_to:
            if values[other] == values[i]:
                _unite(patches, i, other)
            other += 1
    _number_trees(patches)


@kernel
def find_contacts(starts: np.ndarray, width: int, contacts: np.ndarray) -> int:
    """List each run with the earlier runs that share an edge with it, and return how many pairs there are.

    They come as a reader of pixels would meet them, looking up and then left. The runs cover a tile, and `starts` ends
    with its size. `contacts` needs three rows for each run.
    """
    run = above = count = np.uint64(0)
    one = np.uint64(1)
    while starts[run + one] < width:
        contacts[count, 0], contacts[count, 1] = run + one, run
        run, count = run + one, count + one
    run += one
    for row in range(1, starts[-1] // width):
        at, end, is_new = row * width, (row + 1) * width, False
        while at < end:  # Runs end at random, so nothing in here branches.
            contacts[count, 0], contacts[count, 1] = run, above
            contacts[count + one, 0], contacts[count + one, 1] = run, run - one
            count += one + np.uint64(is_new)
            own_end, upper_end = starts[run + one], starts[above + one] + width
            at, is_new = min(own_end, upper_end), own_end <= upper_end
            run += np.uint64(is_new)
            above += np.uint64(upper_end <= own_end)
    return int(np.int64(count))


@kernel
def join_parts(contacts: np.ndarray, codes: np.ndarray, patches: np.ndarray) -> int:
    """Number the patches that parts of equal code make through their contacts, and return how many there are."""
    for i in range(len(patches)):
        patches[i] = i
    for at in range(len(contacts)):
        later, earlier = np.uint64(contacts[at, 0]), np.uint64(contacts[at, 1])
        if codes[later] == codes[earlier]:
            _unite(patches, contacts[at, 0], contacts[at, 1])
    return _number_trees(patches)


@kernel
def add_parts(
    patches: np.ndarray, codes: np.ndarray, sizes: np.ndarray, patch_codes: np.ndarray, patch_sizes: np.ndarray
) -> None:
    """Parts with a negative code add nothing to the size."""
    for i in range(len(patches)):
        patch = np.uint64(patches[i])
        patch_codes[patch] = codes[i]
        patch_sizes[patch] += sizes[i] if codes[i] >= 0 else 0


@kernel
def find_largest(
    contacts: np.ndarray,
    patches: np.ndarray,
    sizes: np.ndarray,
    to_beat: np.ndarray,
    largest: np.ndarray,
    met_at: np.ndarray,
) -> None:
    """Give each patch its largest neighbour, if that has a size over `to_beat`, and their first contact."""
    for at in range(len(contacts)):
        later, earlier = np.uint64(patches[np.uint64(contacts[at, 0])]), np.uint64(patches[np.uint64(contacts[at, 1])])
        is_border = np.int64(later != earlier)  # As a factor, it spares a branch that goes either way.
        if sizes[earlier] * is_border > to_beat[later]:
            to_beat[later], largest[later], met_at[later] = sizes[earlier], earlier, at
        if sizes[later] * is_border > to_beat[earlier]:
            to_beat[earlier], largest[earlier], met_at[earlier] = sizes[later], later, at


@kernel
def paint_runs(starts: np.ndarray, patches: np.ndarray, codes: np.ndarray, out: np.ndarray) -> None:
    """Each run spills over into the next, which then paints over that. So `out` needs RUN_LANES more places."""
    for run in range(len(patches)):
        at, lanes = starts[run], fill(load(out, 0, RUN_LANES), codes[np.uint64(patches[run])])
        while at < starts[run + 1]:
            store(out, at, lanes)
            at += RUN_LANES


@helper
def _unite(parents: np.ndarray, a: int, b: int) -> None:
    while parents[a] != a:
        parents[a] = parents[parents[a]]
        a = parents[a]
    while parents[b] != b:
        parents[b] = parents[parents[b]]
        b = parents[b]
    parents[max(a, b)] = min(a, b)


@helper
def _number_trees(parents: np.ndarray) -> int:
    """Turn a union-find forest into the number of each member's tree. Parents come first, so theirs are known."""
    count = 0
    for i in range(len(parents)):
        is_root = parents[i] == i
        parents[i] = count if is_root else parents[parents[i]]
        count += is_root
    return count
