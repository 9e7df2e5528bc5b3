"""Applies whole trees to ROWS rows at once, as sets of rows with one bit for each.

The rows that pass each threshold are worked out once for all trees. A split is then two ANDs of a vector of bits, and
votes are added by counters that have a vector for each binary digit. So a split costs a hundredth of a cycle a row.
"""

from typing import NamedTuple

import numpy as np

from classwise.kernels.batch import Batch, feature
from classwise.kernels.runtime import helper, kernel
from classwise.kernels.runtime.simd import (
    REGISTER_FLOATS,
    VECTOR_BYTES,
    Vector,
    aligned,
    bits,
    convert,
    fill,
    fma,
    get,
    load,
    pick,
    put,
    reinterpret,
    store,
    trailing_zeros,
    where,
)
from classwise.kernels.steps import Steps, step_of
from classwise.kernels.trees.nodes import Nodes, Outcomes, Units, in_units

ROWS = 8 * VECTOR_BYTES
_COMPARED_THRESHOLDS = 160  # Of one feature. With more, a search for each row is quicker.
_WORD = 32
_WORDS = ROWS // _WORD
_BITS = np.left_shift(1, np.arange(_WORD)).astype(np.uint32)
_DIGITS = 32
_COLUMNS = 16
_MOST_PICKED = REGISTER_FLOATS**2 // 2  # Leaves. With more, it is quicker to look up each row's.


class Program(NamedTuple):
    """Sets of rows live in slots: one that stays empty, then one for each class, then numbered leaves and a stack."""

    steps: Steps
    splits: np.ndarray  # Each one's threshold in `steps`, its slot, and the slots of its left and right rows.
    split_starts: np.ndarray  # Of each tree.
    leaves: np.ndarray  # The outcomes of the leaves that are not pure, which each tree numbers from 1.
    leaf_starts: np.ndarray
    classes: int
    first_stacked: int


class Workspace(NamedTuple):
    passed: np.ndarray  # The rows above each threshold.
    slots: np.ndarray
    counters: np.ndarray  # (classes, _DIGITS, words)
    digits: np.ndarray  # Of the number of each row's leaf.
    numbers: np.ndarray  # One for each row.
    columns: np.ndarray  # (_COLUMNS, ROWS) features.

    @staticmethod
    def of(program: Program, slots: int) -> Workspace:
        shapes = (len(program.steps.thresholds),), (slots,), (program.classes, _DIGITS), (_DIGITS,)
        sets = [aligned((*shape, _WORDS), np.uint32, zeroed=False) for shape in shapes]
        return Workspace(
            sets[0], sets[1], sets[2], sets[3], aligned((ROWS,), np.uint32), aligned((_COLUMNS, ROWS), np.float32)
        )


@kernel
def compile_trees(nodes: Nodes, roots: np.ndarray, steps_of_nodes: np.ndarray, stack: np.ndarray, out: Program) -> int:
    """List each tree's splits depth first, and its numbered leaves. Returns how many slots that takes."""
    splits, leaves, deepest = 0, 0, 0
    for tree in range(len(roots) - 1):
        root, top = roots[tree], 0
        stack[0] = root
        while top >= 0:
            node, split = stack[top], out.splits[splits]
            split[0], split[1] = steps_of_nodes[node], out.first_stacked + top
            top, splits = top - 1, splits + 1
            for side in range(2):
                child = root + nodes.lefts[node] + side if nodes.lefts[node] else node  # A lone leaf takes both.
                if nodes.lefts[child]:
                    top += 1
                    stack[top], split[2 + side] = child, out.first_stacked + top
                elif nodes.features[child] < out.classes:
                    split[2 + side] = 1 + nodes.features[child]
                else:
                    out.leaves[leaves] = nodes.features[child]
                    leaves += 1
                    split[2 + side] = out.classes + leaves - out.leaf_starts[tree]
            deepest = max(deepest, top)
        out.split_starts[tree + 1], out.leaf_starts[tree + 1] = splits, leaves
    return out.first_stacked + deepest + 1


@helper
def _transpose(batch: Batch, units: Units, start: int, first: int, columns: np.ndarray, gaps: np.ndarray) -> None:
    """Some features from `first` on, a few at a time so that a row's cache line is fetched once."""
    like = load(_BITS, 0, _WORD)
    for word in range(_WORDS):
        row, own_gaps = min(start + word * _WORD, batch.stored.array.shape[0] - 1), load(gaps, word * _WORD, _WORD)
        for at in range(len(columns)):
            value = feature(batch, row, first + at, like)
            store(columns[at], word * _WORD, in_units(value, units, first + at))
            own_gaps = fma(value, 0, own_gaps)
        store(gaps, word * _WORD, own_gaps)


@helper
def _compare(column: np.ndarray, steps: Steps, j: int, work: Workspace) -> None:
    """Fill in `work.passed` for feature j."""
    first, stop = steps.starts[j], steps.starts[j + 1]
    passed, thresholds, above = work.passed[first:stop], steps.thresholds[first:stop], fill(get(work.passed, 0), 0)
    if len(thresholds) <= _COMPARED_THRESHOLDS:
        for step in range(len(thresholds)):
            own, threshold = passed[step], thresholds[step]
            for word in range(_WORDS):
                own[word] = bits(load(column, word * _WORD, _WORD) > threshold)
        return
    for step in range(len(passed)):
        put(passed, step, above)
    for word in range(_WORDS):
        store(work.numbers, 0, step_of(steps, j, load(column, word * _WORD, _WORD)))
        for lane in range(_WORD):
            work.passed[work.numbers[lane], word] |= _BITS[lane]
    for step in range(len(passed) - 1, -1, -1):
        own = get(passed, step)
        put(passed, step, above)
        above |= own


@helper
def _split_rows(program: Program, tree: int, work: Workspace) -> None:
    """A class's slot gathers the rows of all its leaves. Any other is written afresh."""
    slots, classes = work.slots, np.uint32(program.classes)
    put(slots, program.first_stacked, fill(get(slots, 0), 2**32 - 1))
    splits = program.splits[program.split_starts[tree] : program.split_starts[tree + 1]]
    for at in range(len(splits)):
        rows, left, right = get(slots, splits[at, 1]), splits[at, 2], splits[at, 3]
        above = rows & get(work.passed, splits[at, 0])
        put(slots, left, get(slots, left * np.uint32(left <= classes)) | (rows - above))
        put(slots, right, get(slots, right * np.uint32(right <= classes)) | above)


@helper
def _digit_count(number: int) -> int:
    digits = 0
    while number >> digits:
        digits += 1
    return digits


@helper
def _number_leaves(program: Program, leaves: int, work: Workspace) -> int:
    """Set `work.digits`, and return how many they are. Each round folds the leaves' sets in half."""
    sets, digits = work.slots[program.classes :], _digit_count(leaves)
    for digit in range(digits - 1, -1, -1):
        half, upper = 1 << digit, fill(get(sets, 0), 0)
        for number in range(half, leaves + 1):
            upper |= get(sets, number)
            if number > half:
                put(sets, number - half, get(sets, number - half) | get(sets, number))
        put(work.digits, digit, upper)
        leaves = half - 1
    return digits


@helper
def _numbers(digits: np.ndarray, count: int, word: int) -> Vector:
    """Those of one word's rows."""
    masks = load(_BITS, 0, _WORD)
    numbers = fill(masks, 0)
    for digit in range(count):
        numbers = where((masks & digits[digit, word]) != 0, numbers + (1 << digit), numbers)
    return numbers


@helper
def _count(slots: np.ndarray, digits: int, counters: np.ndarray) -> None:
    """Add the rows in each class's slot to its counter, and empty the slot."""
    for k in range(len(counters)):
        carry = get(slots, k + 1)
        put(slots, k + 1, fill(carry, 0))
        for digit in range(digits):
            own = get(counters[k], digit)
            put(counters[k], digit, (own | carry) - (own & carry))
            carry &= own


@helper
def _add_mixed(leaves: np.ndarray, digits: int, outcomes: Outcomes, work: Workspace, totals: np.ndarray) -> None:
    for word in range(_WORDS):
        numbers = _numbers(work.digits, digits, word)
        store(work.numbers, 0, numbers)
        lanes = bits(numbers != 0)
        while lanes:
            lane = trailing_zeros(lanes)
            mixed = leaves[work.numbers[lane] - 1] - len(totals)
            for at in range(outcomes.starts[mixed], outcomes.starts[mixed + 1]):
                totals[outcomes.classes[at], word * _WORD + lane] += outcomes.shares[at]
            lanes &= lanes - 1


@helper
def _start(batch: Batch, units: Units, program: Program, start: int, work: Workspace, totals: np.ndarray) -> None:
    """For the rows from `start` on. Their (classes, ROWS) totals start at 0, or NaN for a row with a gap."""
    for row in range(ROWS):
        totals[0, row] = 0
    for first in range(0, len(units.centre), _COLUMNS):
        columns = work.columns[: len(units.centre) - first]
        _transpose(batch, units, start, first, columns, totals[0])
        for at in range(len(columns)):
            _compare(columns[at], program.steps, first + at, work)
    for k in range(1, len(totals)):
        for word in range(_WORDS):
            store(totals[k], word * _WORD, load(totals, word * _WORD, _WORD))
    for slot in range(program.classes + 1):
        put(work.slots, slot, fill(get(work.slots, 0), 0))


@kernel
def count_votes(
    batch: Batch, units: Units, program: Program, outcomes: Outcomes, work: Workspace, out: np.ndarray
) -> None:
    """Set `out`, (blocks, classes, ROWS), to the sum of the trees' outcomes."""
    trees = len(program.split_starts) - 1
    for block in range(len(out)):
        totals = out[block]
        _start(batch, units, program, block * ROWS, work, totals)
        for k in range(len(totals)):
            for digit in range(_digit_count(trees)):
                put(work.counters[k], digit, get(work.slots, 0))
        for tree in range(trees):
            _split_rows(program, tree, work)
            _count(work.slots, _digit_count(tree + 1), work.counters)
            leaves = program.leaves[program.leaf_starts[tree] : program.leaf_starts[tree + 1]]
            if len(leaves):
                _add_mixed(leaves, _number_leaves(program, len(leaves), work), outcomes, work, totals)
        for k in range(len(totals)):
            for word in range(_WORDS):
                votes = convert(convert(_numbers(work.counters[k], _digit_count(trees), word), np.int32), np.float64)
                store(totals[k], word * _WORD, load(totals[k], word * _WORD, _WORD) + votes)


@helper
def _add_picked(values: np.ndarray, leaves: int, digits: int, work: Workspace, scores: np.ndarray) -> None:
    """Add values[number] to the score of each row, taking a register of values at a time.

    The numbers count down, as LLVM would otherwise take their lanes apart once, before the loop.
    """
    for word in range(_WORDS):
        numbers = reinterpret(_numbers(work.digits, digits, word), np.int32)
        own = fill(convert(numbers, np.float32), 0)
        for part in range(leaves // REGISTER_FLOATS + 1):
            own = where(numbers >= 0, pick(load(values, part * REGISTER_FLOATS, REGISTER_FLOATS), numbers), own)
            numbers -= REGISTER_FLOATS
        store(scores, word * _WORD, load(scores, word * _WORD, _WORD) + own)


@helper
def _add_looked_up(values: np.ndarray, digits: int, work: Workspace, scores: np.ndarray) -> None:
    for word in range(_WORDS):
        store(work.numbers, word * _WORD, _numbers(work.digits, digits, word))
    for row in range(ROWS):
        scores[row] += values[work.numbers[row]]


@kernel
def add_scores(
    batch: Batch,
    units: Units,
    program: Program,
    owners: np.ndarray,
    values: np.ndarray,
    work: Workspace,
    out: np.ndarray,
) -> None:
    """As `count_votes`, for trees that each add to one class.

    values[i + 1] is that of program.leaves[i]. They are float32, and a register of padding follows them.
    """
    for block in range(len(out)):
        _start(batch, units, program, block * ROWS, work, out[block])
        for tree in range(len(owners)):
            _split_rows(program, tree, work)
            first, stop = program.leaf_starts[tree], program.leaf_starts[tree + 1]
            digits, scores = _number_leaves(program, stop - first, work), out[block, owners[tree]]
            if stop - first < _MOST_PICKED:
                _add_picked(values[first:], stop - first, digits, work, scores)
            else:
                _add_looked_up(values[first:], digits, work, scores)
