"""Values so far from all others that they can only be fill or slips. One of them wrecks every mean and scale."""

import numpy as np

from classwise.core.errors import counted
from classwise.samples import Samples, is_sparse
from classwise.samples.fill import is_fill

_FEWEST_ROWS = 6
_JUDGED_ROWS = 100
_FAR = 1000  # Times the reach of the middle nine tenths.
_GAP = 30  # Times as far out as the next value. A long tail has no such gap.
_FILL_GAP = 3


def stray_rows(samples: Samples, low: np.ndarray, high: np.ndarray, first_row: int = 0) -> tuple[np.ndarray, list[str]]:
    """Which rows hold a stray value, and a message for each such feature. `low` and `high` are as `scan` gives them."""
    X, is_stray, messages = samples.X, np.zeros(len(samples), bool), []
    values = X.data[:, None] if is_sparse(X) else X
    if len(values) < _FEWEST_ROWS:
        return is_stray, []
    ordered = np.sort(values[:: len(values) // _JUDGED_ROWS | 1].astype(np.float64), axis=0)
    trim = max(len(ordered) // 20, 1)
    centres = ordered[len(ordered) // 2]
    reaches = np.maximum(centres - ordered[trim], ordered[-1 - trim] - centres)
    # A feature that is nearly constant, or one of many sparse ones, has no scale of its own to go by.
    widest = max(reaches.max(), abs(centres).max()) or 1.0
    bounds = _FAR * np.where((reaches > 0) & (not is_sparse(X)), reaches, _FAR * widest)
    suspected = (np.maximum(centres - low, high - centres) > bounds) | is_fill(low) | is_fill(high)

    for column in np.flatnonzero(suspected):
        places = _strays(values[:, column], centres[column], bounds[column])
        rows = np.searchsorted(X.indptr, places, "right") - 1 if is_sparse(X) else places
        # Values that mark out a whole class are a signal, however far they lie.
        counts = np.bincount(samples.codes[rows], minlength=len(samples.classes))
        is_rare = (2 * counts < samples.known_labels.counts())[samples.codes[rows]]
        places, rows = places[is_rare], rows[is_rare]
        if len(rows):
            is_stray[rows] = True
            name = samples.feature_name(int(X.indices[places[0]] if is_sparse(X) else column))
            messages.append(
                f"{counted(len(rows), 'row')} left out for a stray value of {name}, far from all its others: "
                f"{values[places[0], column]:g} in training row {first_row + rows[0] + 1}"
            )
    return is_stray, messages


def _strays(values: np.ndarray, centre: float, bound: float) -> np.ndarray:
    distances, could_be_fill = abs(values - centre), is_fill(values)
    steps = np.unique(distances[~could_be_fill])
    past_a_gap = steps[1:][(steps[1:] > bound) & (steps[1:] > _GAP * steps[:-1])]
    is_stray = distances >= past_a_gap.min(initial=np.inf)
    furthest = distances[~is_stray & ~could_be_fill].max(initial=0)
    return np.flatnonzero(is_stray | (could_be_fill & (distances > _FILL_GAP * furthest)))
