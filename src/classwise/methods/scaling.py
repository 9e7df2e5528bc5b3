"""Feature scaling, from moments."""

from typing import NamedTuple

import numpy as np

from classwise.methods.moments import Moments
from classwise.samples import Matrix, is_sparse

_FAR_FROM_ZERO = 10  # Deviations.


class Scaling(NamedTuple):
    """(features - centre) / spread. A feature without spread is left as it is."""

    centre: np.ndarray
    spread: np.ndarray

    @staticmethod
    def of(how: str, moments: Moments) -> Scaling:
        zeros = np.zeros(moments.means.shape[1])
        centre, spread = (
            moments.overall() if how == "standard" else (zeros, moments.peaks.max(axis=0) * (how == "max-abs"))
        )
        return Scaling(centre, np.where(spread > 0, spread, 1))

    def for_sparse_rows(self) -> Scaling:
        """Centring fills a column, so it is kept only where rounding demands it. Such a column is nearly full."""
        return self._replace(centre=np.where(abs(self.centre) > _FAR_FROM_ZERO * self.spread, self.centre, 0))

    def applied(self, X: Matrix) -> Matrix:
        """A float64 copy. Sparse rows stay sparse."""
        if is_sparse(X):
            if self.centre.any():
                X = X - type(X)(np.ones((X.shape[0], 1))) @ type(X)(self.centre[None])
            return type(X)((X.data / self.spread[X.indices], X.indices, X.indptr), shape=X.shape)
        scaled = np.subtract(X, self.centre, order="C")
        scaled /= self.spread
        return scaled
