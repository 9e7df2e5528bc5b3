"""Work on planes of pixels, as (planes, pixels), in which NaN is a gap."""

from functools import cache
from typing import NamedTuple

import numpy as np

from classwise.kernels.runtime import helper, kernel

_CHUNK = 128  # Pixels whose whole series stays in the cache.


@kernel
def lay(stored: np.ndarray, hidden: np.ndarray, coding: np.ndarray, out: np.ndarray) -> None:
    """Fill the gaps of one plane with stored * scale + offset, but where that is hidden or nodata."""
    scale, offset, nodata = coding[0], coding[1], coding[2]
    for i in range(len(out)):
        value = np.float64(stored[i])
        is_usable = (hidden[i] == 0) & (value != nodata) & (value - value == 0)
        out[i] = value * scale + offset if is_usable & (out[i] != out[i]) else out[i]


class Dated(NamedTuple):
    planes: np.ndarray
    days: np.ndarray


def interpolate(values: np.ndarray, seen: Dated, out: np.ndarray, wanted: Dated) -> None:
    """As numpy.interp does for each pixel over its own observations. Those of `seen` are in order of time."""
    before = np.searchsorted(seen.days, wanted.days, "right")
    after = np.searchsorted(seen.days, wanted.days, "left")
    _interpolate(values, seen, before, after, np.empty((4, len(seen.days) + 1, _CHUNK)), wanted, out)


@kernel
def _interpolate(
    values: np.ndarray,
    seen: Dated,
    before: np.ndarray,
    after: np.ndarray,
    scratch: np.ndarray,
    wanted: Dated,
    out: np.ndarray,
) -> None:
    """last[t] is each pixel's latest value of the first t dates, and following[t] its earliest of the others."""
    last, last_day, following, following_day = scratch[0], scratch[1], scratch[2], scratch[3]
    dates = len(seen.days)
    for i in range(_CHUNK):
        last[0, i] = last_day[0, i] = following[dates, i] = following_day[dates, i] = np.nan
    for chunk in range((values.shape[1] + _CHUNK - 1) // _CHUNK):
        first = chunk * _CHUNK
        for t in range(dates):
            own = values[seen.planes[t], first : first + _CHUNK]
            _carry(own, seen.days[t], last[t], last_day[t], last[t + 1], last_day[t + 1])
        for t in range(dates - 1, -1, -1):
            own = values[seen.planes[t], first : first + _CHUNK]
            _carry(own, seen.days[t], following[t + 1], following_day[t + 1], following[t], following_day[t])
        for step in range(len(wanted.days)):
            target, day = out[wanted.planes[step], first : first + _CHUNK], wanted.days[step]
            low, low_day = last[before[step]], last_day[before[step]]
            high, high_day = following[after[step]], following_day[after[step]]
            for i in range(len(target)):
                between = (high[i] - low[i]) / (high_day[i] - low_day[i]) * (day - low_day[i]) + low[i]
                end = low[i] if low[i] == low[i] else high[i]
                target[i] = between if between == between else end


@helper
def _carry(
    own: np.ndarray, day: float, value: np.ndarray, when: np.ndarray, next_value: np.ndarray, next_when: np.ndarray
) -> None:
    for i in range(len(own)):
        seen, kept, kept_day = np.float64(own[i]), value[i], when[i]
        next_value[i] = seen if seen == seen else kept
        next_when[i] = day if seen == seen else kept_day


@kernel
def count_gaps(values: np.ndarray, planes: np.ndarray, counts: np.ndarray) -> None:
    """Add each pixel's gaps in some planes to `counts`."""
    for plane in planes:
        own = values[plane]
        for i in range(len(counts)):
            counts[i] += own[i] != own[i]


def median(values: np.ndarray, planes: np.ndarray, out: np.ndarray) -> None:
    """As numpy.nanmedian does over some planes."""
    _median(values, planes, _sorting_network(len(planes)), np.empty((len(planes) + 1, _CHUNK), values.dtype), out)


@kernel
def _median(values: np.ndarray, planes: np.ndarray, pairs: np.ndarray, scratch: np.ndarray, out: np.ndarray) -> None:
    counts = scratch[len(planes)]
    for chunk in range((len(out) + _CHUNK - 1) // _CHUNK):
        target = out[chunk * _CHUNK : (chunk + 1) * _CHUNK]
        for i in range(_CHUNK):
            counts[i] = 0
        for t in range(len(planes)):
            own, line = values[planes[t], chunk * _CHUNK :], scratch[t]
            for i in range(len(target)):
                line[i] = own[i] if own[i] == own[i] else np.inf
                counts[i] += own[i] == own[i]
        for pair in range(len(pairs)):
            low, high = scratch[pairs[pair, 0]], scratch[pairs[pair, 1]]
            for i in range(_CHUNK):
                a, b = low[i], high[i]
                low[i], high[i] = (a if a < b else b), (b if a < b else a)
        for i in range(len(target)):
            count = int(counts[i])
            middle = np.float64(scratch[max(count - 1, 0) // 2, i]) + scratch[count // 2, i]
            target[i] = middle / 2 if count else np.nan


@cache
def _sorting_network(count: int) -> np.ndarray:
    """The pairs of Batcher's odd-even merge sort."""
    pairs = []
    for merged in (2**power for power in range(max(count - 1, 0).bit_length())):
        for gap in (merged >> halvings for halvings in range(merged.bit_length())):
            for start in range(gap % merged, count - gap, 2 * gap):
                lows = range(start, min(start + gap, count - gap))
                pairs += [(low, low + gap) for low in lows if low // (2 * merged) == (low + gap) // (2 * merged)]
    return np.array(pairs, np.int64).reshape(-1, 2)


def summaries(values: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """Each pixel's minimum, maximum, mean and standard deviation over some planes without gaps."""
    out = np.empty((4, values.shape[1]))
    _summarise(values, planes, np.empty((2, _CHUNK)), out)
    return out


@kernel
def _summarise(values: np.ndarray, planes: np.ndarray, scratch: np.ndarray, out: np.ndarray) -> None:
    for chunk in range((out.shape[1] + _CHUNK - 1) // _CHUNK):
        span = slice(chunk * _CHUNK, (chunk + 1) * _CHUNK)
        first, low, high = values[planes[0], span], out[0, span], out[1, span]
        total, squares = scratch[0], scratch[1]
        for i in range(len(first)):
            low[i], high[i], total[i], squares[i] = first[i], first[i], 0, 0
        for plane in planes:
            own = values[plane, span]
            for i in range(len(first)):
                value = np.float64(own[i])
                low[i], high[i] = (value if value < low[i] else low[i]), (value if value > high[i] else high[i])
                total[i] += value - first[i]
                squares[i] += (value - first[i]) ** 2
        mean, deviation = out[2, span], out[3, span]
        for i in range(len(first)):
            shift = total[i] / len(planes)
            mean[i], deviation[i] = first[i] + shift, np.sqrt(abs(squares[i] / len(planes) - shift * shift))
