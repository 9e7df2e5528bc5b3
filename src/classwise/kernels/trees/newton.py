"""Grows the regression trees of gradient boosting, from histograms of gradients and curvatures.

A gradient and its curvature are rounded to whole numbers and share one int64, so one addition adds both, and a child's
histogram follows exactly from its parent's and its sibling's. GROUP features lie side by side in the vector lanes.
"""

from typing import Any, NamedTuple

import numpy as np

from classwise.kernels.posterior import exp_single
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
    total,
    trailing_zeros,
    where,
)
from classwise.kernels.trees.nodes import Nodes, random_below

BINS = 256
GROUP = 8
ROW_LANES = 64
LARGEST_STEP = 2.0  # Of a leaf. Newton's step for a rare class can be thousands, and would wreck the others.
RIDGE = 1.0  # Added to a leaf's curvature, which a rare class would otherwise leave near 0.
_LEAST_WEIGHT = 0.1  # Of a leaf: its curvature plus the size of its gradient, which a few rare rows can reach.
_ALL_ROWS = 1000  # So many are all used, however little they matter.
_WHOLE = 2.0**29
_LANES = np.arange(GROUP, dtype=np.int32)
# Odd, so that each times a random odd number is uniform.
_ROW_SEEDS = (np.arange(1, 2 * ROW_LANES, 2) ** 3 * 0x9E3779B1).astype(np.uint32)


class Problem(NamedTuple):
    columns: np.ndarray  # (features, rows) uint8 ranks, with the rows padded to a multiple of ROW_LANES
    sizes: np.ndarray  # The ranks of each feature.
    codes: np.ndarray
    weights: np.ndarray  # 0 for rows that are held out.
    depth: int
    rate: float


class Workspace(NamedTuple):
    rows: np.ndarray  # (2, rows): those that the tree learns from, and spare room.
    slopes: np.ndarray  # Likewise, their gradients << 32 plus their curvatures.
    features: np.ndarray  # An order of all of them, whose first few the tree may split.
    histograms: np.ndarray  # (depth + 1, groups, BINS, GROUP)
    stack: np.ndarray
    reached: np.ndarray  # ROW_LANES nodes.

    @staticmethod
    def of(rows: int, features: int, tries: int, depth: int) -> Workspace:
        return Workspace(
            rows=np.empty((2, rows + 1), np.uint32),
            slopes=np.empty((2, rows + 1), np.int64),
            features=np.empty(features, np.int64),
            histograms=np.empty((depth + 1, -(-tries // GROUP), BINS, GROUP), np.int64),
            stack=np.empty((depth + 2, 5), np.int64),
            reached=np.empty(ROW_LANES, np.min_scalar_type(2 ** (depth + 1))),
        )


@kernel
def update_probabilities(scores: np.ndarray, start: int, stop: int, probabilities: np.ndarray) -> None:
    """The softmax of (classes, rows) scores, for a span of whole vectors of rows."""
    for part in range((stop - start) // ROW_LANES):
        at = start + part * ROW_LANES
        top = load(scores[0], at, ROW_LANES)
        for k in range(1, len(scores)):
            top = maximum(load(scores[k], at, ROW_LANES), top)
        whole = fill(top, 0)
        for k in range(len(scores)):
            odds = exp_single(load(scores[k], at, ROW_LANES) - top)
            store(probabilities[k], at, odds)
            whole += odds
        for k in range(len(scores)):
            store(probabilities[k], at, load(probabilities[k], at, ROW_LANES) * (1 / whole))


@helper
def _draw_rows(
    problem: Problem, k: int, probabilities: np.ndarray, state: np.ndarray, work: Workspace
) -> tuple[Any, int, float]:
    """Keep each row with a chance in proportion to its gradient, and weigh it up to match (Ibragimov and Gusev 2019).

    Returns how many are kept, the sum of their slopes, and the factor by which those were made whole.
    """
    codes, weights, rows, slopes = problem.codes, problem.weights, work.rows[0], work.slopes[0]
    sizes = fill(load(weights, 0, ROW_LANES), 0)
    for part in range(len(codes) // ROW_LANES):
        p, is_own = load(probabilities, part * ROW_LANES, ROW_LANES), load(codes, part * ROW_LANES, ROW_LANES) == k
        sizes += where(is_own, 1 - p, p) * load(weights, part * ROW_LANES, ROW_LANES)
    certain = np.float32(max(total(sizes) / (len(codes) / 4 + 3 * _ALL_ROWS) * (len(codes) > _ALL_ROWS), 1e-30))
    factor = _WHOLE / (total(sizes) + len(codes) * np.float64(certain))
    count, lanes = np.uint64(0), load(_ROW_SEEDS, 0, ROW_LANES)
    for part in range(len(codes) // ROW_LANES):
        first = part * ROW_LANES
        chances = lanes * np.uint32(2 * random_below(state, 2**31) + 1) >> 8
        p, is_own = load(probabilities, first, ROW_LANES), load(codes, first, ROW_LANES) == k
        size = where(is_own, 1 - p, p) * load(weights, first, ROW_LANES)
        kept = bits(size > convert(convert(chances, np.int32), np.float32) * (certain * np.float32(2.0**-24)))
        while kept:
            rows[count] = first + trailing_zeros(kept)
            count, kept = count + np.uint64(1), kept & (kept - 1)
    whole = 0
    for at in range(count):
        p, weight = probabilities[rows[at]], weights[rows[at]]
        gradient = (p - np.float32(codes[rows[at]] == k)) * weight
        scale = factor * max(1.0, certain / abs(gradient))
        slopes[at] = (np.int64(gradient * scale) << 32) + np.int64(p * (1 - p) * weight * scale)
        whole += slopes[at]
    return np.int64(count), whole, factor


@helper
def _bins_in(problem: Problem, features: np.ndarray) -> int:
    most = 0
    for j in features:
        most = max(most, problem.sizes[j])
    return most


@helper
def _count(problem: Problem, features: np.ndarray, rows: np.ndarray, slopes: np.ndarray, out: np.ndarray) -> None:
    """The histograms of some rows."""
    for group in range(len(out)):
        own = features[group * GROUP : (group + 1) * GROUP]
        for rank in range(_bins_in(problem, own)):
            store(out[group], rank * GROUP, fill(load(out, 0, GROUP), 0))
        for lane in range(len(own)):
            column, counts = problem.columns[own[lane]], out[group, :, lane]
            for at in range(len(rows)):
                counts[column[rows[at]]] += slopes[at]


@helper
def _subtract(problem: Problem, features: np.ndarray, part: np.ndarray, whole: np.ndarray) -> None:
    for group in range(len(whole)):
        for rank in range(_bins_in(problem, features[group * GROUP : (group + 1) * GROUP])):
            at = (group * BINS + rank) * GROUP
            store(whole, at, load(whole, at, GROUP) - load(part, at, GROUP))


@helper
def _halves(slopes: Vector) -> tuple[Vector, Vector]:
    return convert(convert(slopes >> 32, np.int32), np.float32), convert(convert(slopes, np.int32), np.float32)


@helper
def _best_split(
    problem: Problem, features: np.ndarray, counts: np.ndarray, whole: int, factor: float
) -> tuple[int, int]:
    """The place in `features` of the split that lowers the loss most, or -1, and the highest rank that goes left."""
    ridge, least = np.float32(RIDGE * factor), np.float32(_LEAST_WEIGHT * factor)
    gradient, curvature = np.float32(whole >> 32), np.float32(whole & 0xFFFFFFFF)
    best, best_place, best_rank = gradient * gradient / (curvature + ridge) * np.float32(1.0001), -1, 0
    for group in range(len(counts)):
        left = fill(load(counts, 0, GROUP), 0)
        top = first = last = fill(_halves(left)[0], 0)
        for rank in range(_bins_in(problem, features[group * GROUP : (group + 1) * GROUP]) - 1):
            left += load(counts[group], rank * GROUP, GROUP)
            g_left, h_left = _halves(left)
            g_right, h_right = gradient - g_left, curvature - h_left
            is_allowed = minimum(h_left + abs(g_left), h_right + abs(g_right)) >= least
            above = g_left * g_left * (h_right + ridge) + g_right * g_right * (h_left + ridge)
            gain = where(is_allowed, above / ((h_left + ridge) * (h_right + ridge)), 0)
            first, last, top = where(gain > top, rank, first), where(gain >= top, rank, last), maximum(gain, top)
        own = highest(top)
        if own > best:
            lane = trailing_zeros(bits(top == own))
            middle = lowest(where(load(_LANES, 0, GROUP) == lane, (first + last) / 2, BINS))  # Of a gap between rows.
            best, best_place, best_rank = own, group * GROUP + lane, int(middle)
    return best_place, best_rank


@helper
def _partition(column: np.ndarray, rank: int, start: int, stop: int, work: Workspace) -> tuple[int, int]:
    """Move the rows that go left to the front. Returns where they end, and the sum of their slopes."""
    rows, slopes, left, right, whole = work.rows[0][start:stop], work.slopes[0][start:stop], 0, 0, 0
    for at in range(len(rows)):
        row, slope = rows[at], slopes[at]
        goes_left = column[row] <= rank
        rows[np.uint64(left)] = work.rows[1, np.uint64(right)] = row
        slopes[np.uint64(left)] = work.slopes[1, np.uint64(right)] = slope
        left, right, whole = left + goes_left, right + 1 - goes_left, whole + slope * goes_left
    for at in range(right):
        rows[np.uint64(left + at)], slopes[np.uint64(left + at)] = work.rows[1, at], work.slopes[1, at]
    return start + left, whole


@helper
def _push(frame: np.ndarray, node: int, start: int, stop: int, depth: int, whole: int) -> None:
    frame[0], frame[1], frame[2], frame[3], frame[4] = node, start, stop, depth, whole


@kernel
def grow_tree(
    problem: Problem, k: int, probabilities: np.ndarray, tries: int, state: np.ndarray, work: Workspace, nodes: Nodes
) -> int:
    """A tree for class k on `tries` random features, and its number of nodes.

    A split's threshold is a rank, and a leaf's is its value. Node i of the stack has histogram i.
    """
    features = work.features
    for j in range(len(features)):
        drawn = random_below(state, j + 1)
        features[j] = features[drawn]
        features[drawn] = j
    features = features[:tries]
    count, whole, factor = _draw_rows(problem, k, probabilities, state, work)
    _count(problem, features, work.rows[0][:count], work.slopes[0], work.histograms[0])
    _push(work.stack[0], 0, 0, count, 0, whole)
    top, made = 0, 1
    while top >= 0:
        frame = work.stack[top]
        node, start, stop, depth, whole = frame[0], frame[1], frame[2], frame[3], frame[4]
        place, rank, curvature = -1, 0, (whole & 0xFFFFFFFF) / factor
        if depth < problem.depth and stop - start > 1:
            place, rank = _best_split(problem, features, work.histograms[top], whole, factor)
        if place < 0:
            step = min(max(-(whole >> 32) / factor / (curvature + RIDGE), -LARGEST_STEP), LARGEST_STEP)
            nodes.features[node], nodes.thresholds[node], nodes.lefts[node] = 0, problem.rate * step, 0
            top -= 1
            continue
        nodes.features[node], nodes.thresholds[node], nodes.lefts[node] = features[place], rank, made
        middle, left = _partition(problem.columns[features[place]], rank, start, stop, work)
        smaller = np.int64(stop - middle < middle - start)  # It goes on top, and only its rows are counted.
        _push(work.stack[top + 1 - smaller], made, start, middle, depth + 1, left)
        _push(work.stack[top + smaller], made + 1, middle, stop, depth + 1, whole - left)
        top, made = top + 1, made + 2
        if depth + 1 < problem.depth:
            start, stop = work.stack[top, 1], work.stack[top, 2]
            _count(problem, features, work.rows[0][start:stop], work.slopes[0][start:], work.histograms[top])
            _subtract(problem, features, work.histograms[top], work.histograms[top - 1])
    return made


@kernel
def add_tree(
    columns: np.ndarray, nodes: Nodes, sign: float, splits: np.ndarray, work: Workspace, scores: np.ndarray
) -> None:
    """Add or subtract the leaves of a tree from `grow_tree`. `splits` lists its splits, each after its parent."""
    for part in range(len(scores) // ROW_LANES):
        at = fill(load(work.reached, 0, ROW_LANES), 0)
        for node in splits:
            goes_right = load(columns[nodes.features[node]], part * ROW_LANES, ROW_LANES) > nodes.thresholds[node]
            at = where(at == node, where(goes_right, fill(at, 1), 0) + nodes.lefts[node], at)
        store(work.reached, 0, at)
        own = scores[part * ROW_LANES :]
        for lane in range(ROW_LANES):
            own[lane] += np.float32(sign) * nodes.thresholds[work.reached[lane]]
