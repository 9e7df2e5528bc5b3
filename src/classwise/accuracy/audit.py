"""What is wrong with a set of training areas, and how well their classes can be told apart."""

from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from classwise.core.records import record
from classwise.core.threads import serial_blas
from classwise.kernels import triangular
from classwise.kernels.batch import MISSING
from classwise.methods.covariance import separable_covariances
from classwise.methods.moments import Moments
from classwise.samples import Samples
from classwise.samples.labels import rows_by_class

if TYPE_CHECKING:
    from classwise.pipeline.sampling import LabelledImage

POORLY_SEPARATED = 1.7  # Jeffries-Matusita, from 0 to 2.
_SEPARABILITY_CLASSES = 60
_FEWEST_TO_SUSPECT = 3


class Suspect(NamedTuple):
    """A part whose held-out pixels mostly go to one other class."""

    part: int
    predicted: int
    share: float


@record
class Audit:
    image: "LabelledImage"
    samples: Samples
    suspects: list[Suspect]

    @staticmethod
    def of(image: "LabelledImage", samples: Samples, parts: np.ndarray, held_out: np.ndarray | None) -> "Audit":
        """From the part and the held-out prediction of each sample."""
        if held_out is None or image.areas.noun == "class":
            return Audit(image, samples, [])
        scored = held_out != MISSING
        parts, codes, held_out = parts[scored], samples.codes[scored], held_out[scored]
        sizes = np.bincount(parts)
        wrong = np.bincount(parts, (held_out != codes) & (held_out >= 0))
        doubted = (2 * wrong > sizes) & (sizes >= _FEWEST_TO_SUSPECT)
        members = rows_by_class(np.where(doubted[parts], doubted.cumsum()[parts] - 1, -1), int(doubted.sum()))
        suspects = []
        for part, rows in zip(np.flatnonzero(doubted), members, strict=True):
            votes = np.bincount(held_out[rows][held_out[rows] >= 0])
            if 2 * votes.max() > len(rows):
                suspects.append(Suspect(int(part), int(votes.argmax()), votes.max() / len(rows)))
        return Audit(image, samples, sorted(suspects, key=lambda suspect: -suspect.share * sizes[suspect.part]))

    @cached_property
    def moments(self) -> Moments:
        with serial_blas():
            return Moments.of(self.samples, full=self.samples.width <= 512)

    @cached_property
    def separability(self) -> list[tuple[int, int, float]]:
        """Pairs of classes and their Jeffries-Matusita distance, the lowest first."""
        moments = self.moments
        if not moments.is_full or len(moments.counts) > _SEPARABILITY_CLASSES:
            return []
        with serial_blas():
            return sorted(jeffries_matusita(moments.means, separable_covariances(moments)), key=lambda pair: pair[2])

    def problems(self) -> dict[str, np.ndarray]:
        """Which parts have each problem."""
        counts, parts = self.image.counts, self.image.areas.parts
        suspected = np.isin(np.arange(len(parts.features)), [suspect.part for suspect in self.suspects])
        return {
            "likely mislabelled": suspected,
            "in conflict": counts.conflicts > 0,
            "on nodata": counts.unusable > 0,
            "repaired": parts.repaired,
            "empty": self.image.empty_parts,
            "outside the image": parts.outside,
        }


def jeffries_matusita(means: np.ndarray, covariances: np.ndarray) -> list[tuple[int, int, float]]:
    """2 (1 - exp(-B)) for each pair of Gaussians, where B is their Bhattacharyya distance."""
    own, pairs = np.linalg.slogdet(covariances)[1], []
    for a, b in combinations(range(len(means)), 2):
        factor = np.linalg.cholesky((covariances[a] + covariances[b]) / 2)
        step = triangular.whitened(factor, (means[a] - means[b])[None])[0]
        distance = step @ step / 8 + np.log(np.diag(factor)).sum() - (own[a] + own[b]) / 4
        pairs.append((a, b, float(-2 * np.expm1(-max(distance, 0)))))
    return pairs
