"""Whether new data is in the units that a model was trained in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classwise.core.errors import DataError, warn

_FEWEST_ROWS = 12
_LANDSAT = (2.75e-5, -0.2)
# (scale, offset): reflectance against counts, Sentinel-2's shift since baseline 04.00, and Landsat Collection 2.
_SHIFTS = [(1.0, offset) for offset in (-1000, 1000, -0.1, 0.1)]
_RESCALINGS = [
    *((scale, 0.0) for scale in (1e-4, 1e4, 0.01, 100, 1e-3, 1e3, 1 / 255, 255)),
    (1e-4, -0.1),
    (1e4, 1000),
    _LANDSAT,
    (1e4 * _LANDSAT[0], 1e4 * _LANDSAT[1]),
    (1 / _LANDSAT[0], -_LANDSAT[1] / _LANDSAT[0]),
]
_AS_IS = "or pass --as-is if the values are right"

type Change = tuple[float, float]


class Profile(NamedTuple):
    """Of each feature in training."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (values >= self.low - self.deviation / 4) & (values <= self.high + self.deviation / 4)


def check_scene(name: str, bands: Sequence[str], values: np.ndarray, coding: np.ndarray, trained: np.ndarray) -> None:
    """Refuse a scene in other units, and warn of one that merely differs. `values` are some of its valid pixels."""
    if not trained.size or len(values) < _FEWEST_ROWS:
        return
    profile = Profile(*trained[:, : values.shape[1]])
    inside = np.where(profile.deviation > 0, profile.holds(values).mean(axis=0), 1)
    worst = int(inside.argmin())
    problem = _problem(name, bands[worst], values[:, worst], profile.low[worst], profile.high[worst])
    if change := _fitting_change(values, profile, [*_RESCALINGS, *_SHIFTS]) or _added_offset(values, profile):
        scale, offset = coding[worst, 0] * change[0], coding[worst, 1] * change[0] + change[1]
        raise DataError(
            f"{problem}. A scale of {change[0]:.6g} and an offset of {change[1]:.6g} would fit: "
            f"pass --band-scale={scale:.6g} --band-offset={round(offset, 9):.6g}, {_AS_IS}"
        )
    distance = abs(np.median(values, axis=0) - profile.mean)
    is_foreign = (inside < 0.02) & (distance > (profile.high - profile.low))
    if 2 * is_foreign.sum() > len(bands):
        raise DataError(f"{problem}; check it for cloud, convert it with --band-scale and --band-offset, {_AS_IS}")
    if inside[worst] < 0.5:
        warn(f"{problem}, so the model reaches beyond what it has seen, and its validation says little of this map")


def check_table(name: str, first_column: str, values: np.ndarray, trained: np.ndarray) -> None:
    """Refuse rows that are plainly on another scale. Anything less may be just what a test set is meant to show."""
    if not trained.size or len(values) < _FEWEST_ROWS:
        return
    profile = Profile(*trained)
    if profile.holds(values).all(axis=1).mean() < 0.1 and (change := _fitting_change(values, profile, _RESCALINGS)):
        problem = _problem(name, first_column, values[:, 0], profile.low[0], profile.high[0])
        raise DataError(f"{problem}; multiply the features by {change[0]:.6g} and add {change[1]:.6g}, {_AS_IS}")


def _problem(name: str, band: str, values: np.ndarray, low: float, high: float) -> str:
    return (
        f"{name} is unlike the training data: {band} has median {np.median(values):.5g}, "
        f"against {low:.5g} to {high:.5g} in training"
    )


def _fitting_change(values: np.ndarray, profile: Profile, changes: list[Change]) -> Change | None:
    """A known change of units that puts far more of the values within the training range, and nearer its middle."""
    varies = profile.deviation > 0
    strays = varies & (profile.holds(values).mean(axis=0) < 0.5)
    judged = strays if strays.any() else varies
    values, profile = values[:, judged], Profile(*(row[judged] for row in profile))

    def merit(change: Change) -> tuple[float, float]:
        changed = values * change[0] + change[1]
        shift = abs(changed.mean(axis=0) - profile.mean) / profile.deviation
        return round(profile.holds(changed).all(axis=1).mean(), 1), -shift.sum()

    inside_now, nearness_now = merit((1, 0))
    if inside_now >= 0.7:
        return None
    best = max(changes, key=merit)
    inside, nearness = merit(best)
    return best if inside > max(inside_now + 0.3, 0.6) and nearness > nearness_now else None


def _added_offset(values: np.ndarray, profile: Profile) -> Change | None:
    """Sentinel-2's shift can hide inside a wide training range, but it lifts every band's darkest pixels alike."""
    lift = np.quantile(values, 0.002, axis=0) - profile.low
    for shift in (1000, 0.1):
        is_alike = lift.min() > 0.7 * shift and np.median(lift) < 1.3 * shift
        if len(lift) > 2 and is_alike and abs(values.mean() - profile.mean.mean() - shift) < 0.5 * shift:
            return 1.0, -shift
    return None
