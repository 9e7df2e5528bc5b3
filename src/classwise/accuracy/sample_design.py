"""How many reference points to draw, and from which strata."""

import numpy as np

from classwise.core.errors import OptionError

_RARE_STRATUM_POINTS = 50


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
