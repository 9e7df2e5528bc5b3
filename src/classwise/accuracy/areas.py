"""Accuracy and class areas from a stratified random sample, and the design of such a sample.

Every figure is a ratio of two indicators (Stehman 2014). Where the strata are the map's classes and the finite
population correction is left out, these are the estimators of Olofsson et al. (2014).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from classwise.accuracy.measures import Agreement, ratio
from classwise.core.errors import OptionError

Z_95 = 1.96
_RARE_STRATUM_POINTS = 50


class Estimated(NamedTuple):
    value: np.ndarray
    error: np.ndarray  # The standard error: NaN if a stratum has only one point.

    @property
    def half_width(self) -> np.ndarray:
        return Z_95 * self.error


class Design(NamedTuple):
    strata: np.ndarray  # Of each point.
    areas: np.ndarray  # Of each stratum, in any unit.
    pixels: np.ndarray | None = None  # Of each stratum, for the finite population correction.
    point_areas: np.ndarray | None = None  # Of each point's pixel, where pixels differ in size.

    def estimate(self, y: np.ndarray, x: np.ndarray) -> tuple[float, float]:
        """The ratio of the totals of two indicators, and its standard error."""
        count = len(self.areas)
        sizes = np.bincount(self.strata, minlength=count)
        own = np.ones(len(y)) if self.point_areas is None else self.point_areas
        shares = own / np.bincount(self.strata, own, count)[self.strata]
        weights = shares * self.areas[self.strata]
        value = float(ratio(weights @ y, weights @ x))
        residuals = y - value * x
        residuals = weights * (residuals - np.bincount(self.strata, shares * residuals, count)[self.strata])
        unsampled = 1 if self.pixels is None else np.maximum(1 - ratio(sizes, self.pixels), 0)
        variances = np.bincount(self.strata, residuals**2, count) * unsampled * ratio(sizes, sizes - 1)
        return value, float(ratio(np.sqrt(variances[(sizes > 0) & (unsampled != 0)].sum()), weights @ x))


@dataclass(frozen=True, eq=False)
class Estimate:
    basis: str
    classes: np.ndarray
    agreement: Agreement  # In shares of the area.
    overall: Estimated
    users: Estimated
    producers: Estimated
    shares: Estimated
    mapped: np.ndarray  # Each class's area on the map.
    total: float
    unit: str  # "ha", or "pixels" for a map without a coordinate system.

    @property
    def areas(self) -> Estimated:
        return Estimated(self.shares.value * self.total, self.shares.error * self.total)


def estimate(
    basis: str, classes: np.ndarray, design: Design, mapped: np.ndarray, true: np.ndarray, areas: np.ndarray, unit: str
) -> Estimate:
    """`mapped` and `true` are each point's class; mapped is len(classes) if rejected, and -1 off the map.

    `areas` are those of the classes on the map, and then of the rejected pixels.
    """
    on_map, count = mapped >= 0, len(classes)

    def each(pairs: list[tuple[np.ndarray, np.ndarray]]) -> Estimated:
        return Estimated(*np.array([design.estimate(y & on_map, x & on_map) for y, x in pairs]).T)

    right = [(true == k) & (mapped == k) for k in range(count)]
    own = np.ones(len(true)) if design.point_areas is None else design.point_areas
    weights = own * ratio(design.areas, np.bincount(design.strata, own, len(design.areas)))[design.strata]
    cells = np.bincount((true * (count + 1) + mapped)[on_map], weights[on_map], count * (count + 1)).reshape(count, -1)
    return Estimate(
        basis,
        classes,
        Agreement(cells / cells.sum()),
        Estimated(*np.array(design.estimate((true == mapped) & on_map, on_map))),
        each([(right[k], mapped == k) for k in range(count)]),
        each([(right[k], true == k) for k in range(count)]),
        each([(true == k, on_map) for k in range(count)]),
        areas[:count],
        float(areas.sum()),
        unit,
    )


def sample_size(areas: np.ndarray, users_accuracies: np.ndarray, standard_error: float) -> int:
    """The points needed for that standard error of the overall accuracy (Olofsson et al. 2014, equation 13)."""
    spread = areas / areas.sum() @ np.sqrt(users_accuracies * (1 - users_accuracies))
    return int(np.ceil((spread / standard_error) ** 2 - 1e-9))


def allocation(count: int, pixels: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Points for each stratum in proportion to its area, but for rare ones 50, or an equal share if that is less."""
    strata = np.count_nonzero(pixels)
    if not min(2 * strata, pixels.sum()) <= count <= pixels.sum():
        raise OptionError(
            f"a sample of this map needs from {2 * strata} points (two a class) to {pixels.sum():,}, not {count:,}"
        )
    fewest = np.minimum(min(_RARE_STRATUM_POINTS, int(count // strata)), pixels)
    low, high = 0.0, pixels.max() / areas[areas > 0].min()
    for _ in range(200):
        middle = (low + high) / 2
        low, high = (middle, high) if np.clip(middle * areas, fewest, pixels).sum() <= count else (low, middle)
    exact = np.clip(low * areas, fewest, pixels)
    counts = exact.astype(int)
    counts[np.argsort(np.where(counts < pixels, counts - exact, 1), kind="stable")[: count - counts.sum()]] += 1
    return counts
