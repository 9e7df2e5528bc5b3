"""How a kernel SVM predicts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from classwise.kernels import radial
from classwise.kernels.batch import Batch
from classwise.kernels.runtime.simd import DOUBLE_LANES, FLOAT_LANES, aligned, blocks
from classwise.methods.model import has_shape, rows_for
from classwise.methods.svm.rules import Pairwise


def tiled(rows: Batch, centre: np.ndarray, gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows as the tiles of `kernels.radial`, and NaN for those with a gap."""
    count = -(-rows.shape[0] // FLOAT_LANES)
    tiles, gaps = aligned((count, len(centre) + 1, FLOAT_LANES), np.float32, zeroed=False), blocks(count, np.float32)
    radial.fill_tiles(rows.framed(centre, gain), tiles, gaps)
    return tiles, gaps


def expanded(tiles: np.ndarray, expansion: radial.Expansion, count: int) -> np.ndarray:
    """The expansion's `count` sums for the points of the tiles, as score blocks."""
    sums = aligned((2 * len(tiles), count, DOUBLE_LANES), np.float64)
    radial.add_expansion(tiles, expansion, blocks(radial.BLOCK + 1, np.float32), sums)
    return sums


@dataclass(frozen=True, eq=False, repr=False)
class PairKernels(Pairwise, kind="pair-kernels"):
    """Each term adds its coefficient times the kernel of one of the points to the output of one pair's machine."""

    centre: np.ndarray
    gain: np.ndarray
    points: np.ndarray  # The support vectors, as `kernels.radial` has them.
    term_points: np.ndarray
    term_pairs: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray

    @cached_property
    def _expansion(self) -> radial.Expansion:
        return radial.Expansion.of(self.points, self.term_points, self.term_pairs, self.coefficients)

    def _products(self, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        tiles, gaps = tiled(rows, self.centre, self.gain)
        sums = expanded(tiles, self._expansion, len(self.intercepts))
        if gaps.any():
            sums += gaps.reshape(-1, 1, DOUBLE_LANES)
        return sums[: -(-rows.shape[0] // DOUBLE_LANES)], self.intercepts

    @property
    def chunk_rows(self) -> int:
        return min(rows_for(self.points.size / 8, 8 * (8 * len(self.intercepts) + 4 * len(self.centre))), 4096)

    def is_sound(self, features: int, classes: int) -> bool:
        terms = len(self.coefficients)
        return (
            super().is_sound(features, classes)
            and all(has_shape(array, np.float64, features) for array in (self.centre, self.gain))
            and has_shape(self.points, np.float32, len(self.points), features + 1)
            and all(has_shape(array, np.uint32, terms) for array in (self.term_points, self.term_pairs))
            and has_shape(self.coefficients, np.float64, terms)
            and has_shape(self.intercepts, np.float64, len(self.slopes))
            and bool((self.term_points < len(self.points)).all() and (self.term_pairs < len(self.slopes)).all())
        )
