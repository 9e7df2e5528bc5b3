"""Accuracy and class areas from a stratified random sample, and the design of such a sample.

Every figure is a ratio of two indicators (Stehman 2014). Where the strata are the map's classes and the finite
population correction is left out, these are the estimators of Olofsson et al. (2014).

Their interval, 1.96 standard errors either side, has no width from a stratum in which the sample found none of a class.
So each figure also gets bounds by the method of variance estimates recovery (MOVER): every stratum's proportion has an
exact Clopper-Pearson interval, and its distances to those bounds stand in for its standard error on each side.
"""

from typing import Any, NamedTuple

import numpy as np

from classwise.accuracy.measures import Agreement, ratio
from classwise.core.records import record

Z_95 = 1.96


class Estimated(NamedTuple):
    value: np.ndarray
    error: np.ndarray  # The standard error: NaN if a stratum has only one point.
    low: np.ndarray  # With `high`, the 95% interval.
    high: np.ndarray

    @property
    def half_width(self) -> np.ndarray:
        return Z_95 * self.error


class Design(NamedTuple):
    strata: np.ndarray  # Of each point.
    areas: np.ndarray  # Of each stratum, in any unit.
    pixels: np.ndarray | None = None  # Of each stratum, for the finite population correction.
    point_areas: np.ndarray | None = None  # Of each point's pixel, where pixels differ in size.

    @property
    def sizes(self) -> np.ndarray:
        """The points in each stratum."""
        return np.bincount(self.strata, minlength=len(self.areas))

    @property
    def weights(self) -> np.ndarray:
        """The area that each point stands for."""
        own = np.ones(len(self.strata)) if self.point_areas is None else self.point_areas
        return own * ratio(self.areas, self._sums(own))[self.strata]

    def estimate(self, y: np.ndarray, x: np.ndarray, possible: Any = True) -> tuple[float, float, float, float]:
        """The ratio of the totals of two indicators, of which y implies x; its standard error; and its bounds.

        `possible` says of y, and of x without y, in which strata they could occur at all.
        """
        weights, sizes = self.weights, self.sizes
        value = float(ratio(weights @ y, weights @ x))
        residuals = y - value * x
        residuals = weights * (residuals - ratio(self._sums(weights * residuals), self.areas)[self.strata])
        variances = self._sums(residuals**2) * self._unsampled * ratio(sizes, sizes - 1)
        error = float(ratio(np.sqrt(variances[(sizes > 0) & (self._unsampled > 0)].sum()), weights @ x))
        can_hit, can_miss = np.broadcast_to(possible, (2, len(sizes)))
        hits, misses = self._total_bounds(y, can_hit), self._total_bounds(x & ~y, can_miss)
        low, high = ratio(hits, hits + misses[::-1]) if np.isfinite(value) else (np.nan, np.nan)
        return value, error, float(low), float(high)

    def _total_bounds(self, found: np.ndarray, possible: np.ndarray) -> np.ndarray:
        """The least and the most area that an indicator may cover."""
        from scipy.special import betaincinv

        used = (self.sizes > 0) & possible
        areas, sizes = self.areas[used], self.sizes[used]
        shares = np.clip(self._sums(self.weights * found)[used] / areas, 0, 1)
        hits, misses = shares * sizes, (1 - shares) * sizes
        low = np.where(hits > 1e-9, betaincinv(np.maximum(hits, 1e-9), misses + 1, 0.025), 0)
        high = np.where(misses > 1e-9, betaincinv(hits + 1, np.maximum(misses, 1e-9), 0.975), 1)
        below, above = np.sqrt((areas * np.array([shares - low, high - shares])) ** 2 @ self._unsampled[used])
        return np.array([max(areas @ shares - below, 0), areas @ shares + above])

    @property
    def _unsampled(self) -> np.ndarray:
        if self.pixels is None:
            return np.ones(len(self.areas))
        return np.maximum(1 - ratio(self.sizes, self.pixels), 0)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.strata, values, len(self.areas))


@record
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
        return Estimated(*(part * self.total for part in self.shares))


def estimate(
    basis: str, classes: np.ndarray, design: Design, mapped: np.ndarray, true: np.ndarray, areas: np.ndarray, unit: str
) -> Estimate:
    """`mapped` and `true` are each point's class; mapped is len(classes) if rejected, and -1 off the map.

    `areas` are those of the classes on the map, and then of the rejected pixels.
    """
    on_map, count = mapped >= 0, len(classes)

    # A stratum can hold whatever true class, but if it is a class of the map, no other mapped one.
    is_stratum_of = np.ones((count, len(design.areas)), bool)
    if np.array_equal(design.strata, np.minimum(mapped, len(design.areas) - 1)):
        is_stratum_of = np.arange(count)[:, None] == np.arange(len(design.areas))

    def each(measures: list[tuple[np.ndarray, np.ndarray, Any]]) -> Estimated:
        return Estimated(*np.array([design.estimate(y & on_map, x & on_map, where) for y, x, where in measures]).T)

    right = [(true == k) & (mapped == k) for k in range(count)]
    cells = np.bincount((true * (count + 1) + mapped)[on_map], design.weights[on_map], count * (count + 1))
    elsewhere = ~is_stratum_of | is_stratum_of.all()
    return Estimate(
        basis,
        classes,
        Agreement(cells.reshape(count, -1) / cells.sum()),
        Estimated(*np.array(design.estimate((true == mapped) & on_map, on_map))),
        each([(right[k], mapped == k, is_stratum_of[k]) for k in range(count)]),
        each([(right[k], true == k, [is_stratum_of[k], elsewhere[k]]) for k in range(count)]),
        each([(true == k, on_map, True) for k in range(count)]),
        areas[:count],
        float(areas.sum()),
        unit,
    )
