"""Grows one tree of a random forest.

A node's rows stay sorted by class. One pass over them then gives the Gini gain of CUTS thresholds at once, one in
each vector lane, whatever the number of classes. A node of up to CUTS rows tries every threshold. A larger one tries
those that just separate its classes, and the values of random rows.
"""

from typing import Any, NamedTuple

import numpy as np

from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import (
    Vector,
    bits,
    convert,
    fill,
    highest,
    load,
    lowest,
    maximum,
    minimum,
    store,
    trailing_zeros,
    where,
)
from classwise.kernels.trees.nodes import Nodes, Outcomes, Ranks, random_below

CUTS = 32
RANKS = 2**15 - 1
MOST_DRAWS = 255  # That one entry stands for, so that the sum of _SUMMED_ROWS fits 16 bits.
_SUMMED_ROWS = 256
_SEPARATED_CLASSES = 8
_LANES = np.arange(CUTS, dtype=np.int16)
_SHARE_UNITS = 2.0**36  # Sums of so round a share are exact, in whatever order they are added.
_ONE = np.uint64(1)


class Settings(NamedTuple):
    classes: int
    tries: int  # Features that vary in a node, and among which its split is chosen.
    depth: int
    min_leaf: int


class Urn(NamedTuple):
    """What a bootstrap sample is drawn from."""

    by_class: np.ndarray  # The rows.
    codes: np.ndarray
    chances: np.ndarray  # Cumulative in the order of `by_class`, or empty if they are equal.
    draws: int


class Workspace(NamedTuple):
    entries: np.ndarray  # The drawn rows, each as class << 48 | draws << 32 | row.
    spare: np.ndarray
    draws: np.ndarray  # Of each row in the node.
    values: np.ndarray  # Its ranks in one feature.
    column: np.ndarray  # A sparse feature's ranks less that of zero. All 0 between uses.
    ends: np.ndarray  # Where each class's rows end in the node, after a first 0.
    reached: np.ndarray  # The draws up to there.
    cuts: np.ndarray
    order: np.ndarray  # The features, with those known to be constant in the node first.
    stack: np.ndarray
    state: np.ndarray

    @staticmethod
    def of(rows: int, features: int, classes: int) -> Workspace:
        room = rows + rows // MOST_DRAWS + CUTS + 1
        return Workspace(
            entries=np.empty(room, np.uint64),
            spare=np.empty(room, np.uint64),
            draws=np.empty(room, np.uint16),
            values=np.zeros(room, np.int16),
            column=np.zeros(rows + 1, np.int16),
            ends=np.zeros(classes + 1, np.uint64),
            reached=np.zeros(classes + 1, np.int64),
            cuts=np.empty(CUTS, np.int16),
            order=np.empty(features, np.int64),
            stack=np.empty((room, 5), np.int64),
            state=np.empty(1, np.uint64),
        )


@helper
def _draw_rows(urn: Urn, work: Workspace) -> Any:
    """A bootstrap sample as `work.entries`, and how many they are."""
    by_class, codes, chances, count = urn
    draws = work.spare[: len(by_class)]
    for at in range(len(draws)):
        draws[at] = 0
    for _ in range(count):
        if len(chances):
            target, low, span = (random_below(work.state, 2**32) + 0.5) / 2**32 * chances[-1], 0, len(chances)
            while span > 1:
                low += (span >> 1) * (chances[low + (span >> 1) - 1] < target)
                span -= span >> 1
        else:
            low = random_below(work.state, len(draws))
        draws[np.uint64(low)] += _ONE
    kept = np.uint64(0)
    for at in range(len(draws)):
        entry, left = np.uint64(codes[by_class[at]] << 48 | by_class[at]), np.int64(draws[at])
        while left > MOST_DRAWS:
            work.entries[kept] = entry | np.uint64(MOST_DRAWS << 32)
            kept, left = kept + _ONE, left - MOST_DRAWS
        work.entries[kept] = entry | np.uint64(left << 32)
        kept += np.uint64(left > 0)
    return np.int64(kept)


@helper
def _class_of(entry: np.uint64) -> np.uint64:
    return entry >> np.uint64(48)


@helper
def _find_runs(entries: np.ndarray, work: Workspace) -> Any:
    """Note each class's run of rows, and return how many there are."""
    runs, reached, previous = _ONE, 0, _class_of(entries[0])
    for at in range(len(entries)):
        draws = np.uint16(entries[at] >> np.uint64(32))
        runs += np.uint64(_class_of(entries[at]) != previous)
        previous = _class_of(entries[at])
        reached += draws
        work.draws[at], work.ends[runs], work.reached[runs] = draws, at + 1, reached
    return np.int64(runs)


@helper
def _gather(ranks: Ranks, j: int, entries: np.ndarray, work: Workspace) -> None:
    """Set `work.values` to feature j of the node's rows."""
    own, values = ranks.values[ranks.starts[j] : ranks.starts[j + 1]], work.values
    if not len(ranks.rows):
        for at in range(len(entries)):
            values[at] = own[np.uint32(entries[at])]
        return
    rows, zero = ranks.rows[ranks.starts[j] : ranks.starts[j + 1]], own[-1]
    for at in range(len(rows)):
        work.column[rows[at]] = own[at] - zero
    for at in range(len(entries)):
        values[at] = work.column[np.uint32(entries[at])] + zero
    for row in rows:
        work.column[row] = 0


@helper
def _padded(values: np.ndarray, start: Any, stop: Any, pad: int) -> Vector:
    return where(load(_LANES, 0, CUTS) < min(stop - start, CUTS), load(values, start, CUTS), pad)


@helper
def _varies(values: np.ndarray, count: int) -> bool:
    start = 0
    while start < count and not bits(_padded(values, start, count, values[0]) != values[0]):
        start += CUTS
    return start < count


@helper
def _cuts(count: int, runs: int, work: Workspace) -> Vector:
    """The ranks to try as the highest that goes left."""
    values, cuts = work.values, work.cuts
    if count <= CUTS:
        return _padded(values, 0, count, RANKS)
    separated = min(runs, _SEPARATED_CLASSES)
    run = random_below(work.state, runs)
    for lane in range(separated):
        run = run + 1 if run + 1 < runs else 0
        start, stop = np.int64(work.ends[run]), np.int64(work.ends[run + 1])
        low = high = fill(load(cuts, 0, CUTS), values[start])
        for part in range((stop - start + CUTS - 1) // CUTS):
            own = _padded(values, start + part * CUTS, stop, values[start])
            low, high = minimum(low, own), maximum(high, own)
        cuts[2 * lane], cuts[2 * lane + 1] = lowest(low) - 1, highest(high)
    # Evenly spaced rows from a random start, so that each class has its share of them.
    step = (count << 16) // (CUTS - 2 * separated)
    place = random_below(work.state, step >> 16) << 16
    for lane in range(2 * separated, CUTS):
        cuts[np.uint64(lane)] = values[np.uint64(place >> 16)]
        place += step
    return load(cuts, 0, CUTS)


@helper
def _gains(cuts: Vector, runs: int, min_leaf: int, work: Workspace) -> Vector:
    """For each cut, the sum over its sides of (the classes' squared draws) / draws; 0 if a side is too small."""
    none = fill(convert(cuts, np.uint16), 0)
    right = right_squares = left_squares = zero = convert(none, np.float32)
    for run in range(runs):
        own, at, end = zero, work.ends[run], work.ends[run + 1]
        while at < end:
            part, stop = none, min(end, at + np.uint64(_SUMMED_ROWS))
            while at < stop:
                part += where(cuts < work.values[at], fill(none, work.draws[at]), 0)
                at += _ONE
            own += convert(part, np.float32)
        rest = np.float32(work.reached[run + 1] - work.reached[run]) - own
        right, right_squares, left_squares = right + own, right_squares + own * own, left_squares + rest * rest
    left = np.float32(work.reached[runs]) - right
    gains = (left_squares * right + right_squares * left) / (left * right)
    return where(minimum(left, right) >= min_leaf, gains, 0)


@helper
def _best_split(
    ranks: Ranks, entries: np.ndarray, runs: int, constants: int, settings: Settings, work: Workspace
) -> tuple[int, int, int]:
    """Its feature, or -1, and its cut; and how many features are now known to be constant."""
    order, best, best_feature, best_cut = work.order, np.float32(0), -1, 0
    place, tries, perfect = constants, 0, np.float32(work.reached[runs])  # The gain where both sides are pure.
    while place < len(order) and (tries < settings.tries or best_feature < 0) and best < perfect:
        drawn = place + random_below(work.state, len(order) - place)
        j = order[drawn]
        order[drawn], order[place] = order[place], j
        _gather(ranks, j, entries, work)
        if _varies(work.values, len(entries)):
            cuts = _cuts(len(entries), runs, work)
            gains = _gains(cuts, runs, settings.min_leaf, work)
            top = highest(gains)
            store(work.cuts, 0, cuts)
            cut = work.cuts[trailing_zeros(bits(gains == top))]
            best_feature = j if top > best else best_feature
            best_cut = cut if top > best else best_cut
            best, tries = max(best, top), tries + 1
        else:
            order[place], order[constants] = order[constants], j
            constants += 1
        place += 1
    return best_feature, best_cut, constants


@helper
def _partition(entries: np.ndarray, cut: int, work: Workspace) -> Any:
    """Move the rows whose `work.values` are at most the cut to the front, in order, and return how many they are."""
    left = right = np.uint64(0)
    for at in range(len(entries)):
        entries[left] = work.spare[right] = entries[at]
        goes_right = np.uint64(work.values[at] > cut)
        left, right = left + _ONE - goes_right, right + goes_right
    for at in range(right):
        entries[left + at] = work.spare[at]
    return np.int64(left)


@helper
def _threshold(edges: np.ndarray, values: np.ndarray, count: int, cut: int) -> float:
    """The middle rank of the gap between the node's rows on either side of the cut."""
    below, above = fill(load(values, 0, CUTS), 0), fill(load(values, 0, CUTS), RANKS)
    for part in range((count + CUTS - 1) // CUTS):
        own = _padded(values, part * CUTS, count, values[0])
        below, above = maximum(below, where(own > cut, 0, own)), minimum(above, where(own > cut, own, RANKS))
    return edges[(highest(below) + lowest(above) - 1) // 2]


@helper
def _add_mixed(entries: np.ndarray, runs: int, mixed: int, work: Workspace, outcomes: Outcomes) -> None:
    start = outcomes.starts[mixed]
    for run in range(runs):
        outcomes.classes[start + run] = _class_of(entries[work.ends[run]])
        share = (work.reached[run + 1] - work.reached[run]) / work.reached[runs]
        outcomes.shares[start + run] = np.rint(share * _SHARE_UNITS) / _SHARE_UNITS
    outcomes.starts[mixed + 1] = start + runs


@helper
def _push(frame: np.ndarray, node: int, start: int, stop: int, depth: int, constants: int) -> None:
    frame[0], frame[1], frame[2], frame[3], frame[4] = node, start, stop, depth, constants


@kernel
def grow_tree(
    ranks: Ranks, urn: Urn, settings: Settings, work: Workspace, nodes: Nodes, outcomes: Outcomes, sizes: np.ndarray
) -> None:
    """`sizes` gets the numbers of nodes and of mixed outcomes."""
    for j in range(len(work.order)):
        work.order[j] = j
    _push(work.stack[0], 0, 0, _draw_rows(urn, work), 0, 0)
    waiting, made, mixed = 1, 1, 0
    outcomes.starts[0] = 0
    while waiting:
        waiting -= 1
        frame = work.stack[waiting]
        node, start, stop, depth, constants = frame[0], frame[1], frame[2], frame[3], frame[4]
        entries = work.entries[start:stop]
        nodes.features[node], nodes.thresholds[node], nodes.lefts[node] = _class_of(entries[0]), 0, 0
        if _class_of(entries[0]) == _class_of(entries[-1]):
            continue
        runs, j, cut = _find_runs(entries, work), -1, 0
        if depth < settings.depth and work.reached[runs] >= 2 * settings.min_leaf:
            j, cut, constants = _best_split(ranks, entries, runs, constants, settings, work)
        if j < 0:
            _add_mixed(entries, runs, mixed, work, outcomes)
            nodes.features[node] = settings.classes + mixed
            mixed += 1
            continue
        _gather(ranks, j, entries, work)
        nodes.features[node], nodes.lefts[node] = j, made
        nodes.thresholds[node] = _threshold(ranks.edges[ranks.offsets[j] :], work.values, len(entries), cut)
        middle = start + _partition(entries, cut, work)
        _push(work.stack[waiting], made + 1, middle, stop, depth + 1, constants)
        _push(work.stack[waiting + 1], made, start, middle, depth + 1, constants)
        waiting, made = waiting + 2, made + 2
    sizes[0], sizes[1] = made, mixed
