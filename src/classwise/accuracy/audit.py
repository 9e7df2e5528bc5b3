"""What is wrong with a set of training areas, and how well their classes can be told apart."""

from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from classwise.core.blas import serial_blas
from classwise.core.records import record
from classwise.core.threads import slices
from classwise.kernels import triangular
from classwise.kernels.batch import MISSING
from classwise.methods.covariance import separable_covariances
from classwise.methods.moments import Moments
from classwise.samples import Samples
from classwise.samples.labels import rows_by_class
from classwise.samples.training_set import TrainingSet

if TYPE_CHECKING:
    from classwise.pipeline.sampling import LabelledImage

POORLY_SEPARATED = 1.7  # Jeffries-Matusita, from 0 to 2.
_SEPARABILITY_CLASSES = 60
_FEWEST_PIXELS, _FEWEST_PARTS, _MOST_PARTS = 3, 3, 5000
_FAR = 4.0  # Times the usual distance of a part from the nearest of its class.
MISLABELLED, UNLIKE, TOO_SMALL = "likely mislabelled", "unlike its class", "class too small to judge"


class Suspect(NamedTuple):
    part: int
    verdict: str
    predicted: int  # The other class that most of its held-out pixels go to, or -1.
    share: float


@record
class Audit:
    image: LabelledImage
    samples: Samples
    suspects: list[Suspect]
    boxes: np.ndarray  # Of each part: left, top, right and bottom in pixels, or NaN.

    @staticmethod
    def of(image: LabelledImage, data: TrainingSet, parts: np.ndarray, held_out: np.ndarray | None) -> Audit:
        """From the part and the held-out prediction of each sample."""
        assert data.pixels is not None
        if image.areas.noun == "class":
            return Audit(image, data.samples, [], np.full((len(image.areas.parts), 4), np.nan))
        held_out = np.full(len(parts), MISSING) if held_out is None else held_out
        suspects = _suspects(data.samples, image.recipe.n_inputs, parts, held_out)
        return Audit(image, data.samples, suspects, image.areas.boxes(parts, data.pixels))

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

        def judged(verdict: str) -> np.ndarray:
            return np.isin(np.arange(len(parts)), [own.part for own in self.suspects if own.verdict == verdict])

        return {
            **{verdict: judged(verdict) for verdict in (MISLABELLED, UNLIKE, TOO_SMALL)},
            "in conflict": counts.conflicts > 0,
            "on nodata": counts.unusable > 0,
            "repaired": parts.repaired,
            "empty": self.image.empty_parts,
            "outside the image": parts.outside,
        }


def _suspects(samples: Samples, bands: int, parts: np.ndarray, held_out: np.ndarray) -> list[Suspect]:
    """A part is judged by its mean, in units of the spread within parts, against the means of the others.

    A wrong prediction alone says little: the part may be the only one of its kind, or the classes may overlap.
    """
    sizes = np.bincount(parts)
    judged = np.flatnonzero(sizes >= _FEWEST_PIXELS)
    judged = np.sort(judged[np.argsort(-sizes[judged], kind="stable")[:_MOST_PARTS]])
    if len(judged) < 2:
        return []
    places = np.full(len(sizes), -1)
    places[judged] = np.arange(len(judged))
    members = rows_by_class(places[parts], len(judged))
    values = [samples.X[rows[:: len(rows) // 500 + 1], :bands].astype(np.float64) for rows in members]
    means, spread = (
        np.array([own.mean(axis=0) for own in values]),
        np.median([own.std(axis=0) for own in values], axis=0),
    )
    means = (means - means.mean(axis=0)) / np.where(spread > 0, spread * bands**0.5, np.inf)
    classes = samples.codes[[rows[0] for rows in members]]
    to_own, to_other = np.full((2, len(judged)), np.inf)
    for span in slices(len(judged), 256):
        squares = (means[span] ** 2).sum(axis=1)[:, None] - 2 * means[span] @ means.T + (means**2).sum(axis=1)
        distances, is_own = np.sqrt(squares.clip(0)), classes[span, None] == classes
        distances[np.arange(len(distances)), np.arange(span.start, span.stop)] = np.inf
        to_own[span], to_other[span] = (np.where(own, distances, np.inf).min(axis=1) for own in (is_own, ~is_own))

    counts, suspects = np.bincount(classes), []
    usual = {code: max(float(np.median(to_own[classes == code])), 1) for code in np.flatnonzero(counts).tolist()}
    for at, (part, code, rows) in enumerate(zip(judged.tolist(), classes.tolist(), members, strict=True)):
        votes = np.bincount(held_out[rows][held_out[rows] >= 0], minlength=code + 1)
        share = int(votes.max()) / max(int(np.count_nonzero(held_out[rows] != MISSING)), 1)
        predicted = int(votes.argmax()) if share > 0.5 and votes.argmax() != code else -1
        if counts[code] < _FEWEST_PARTS:
            verdict = TOO_SMALL if predicted >= 0 else ""
        elif predicted >= 0 and to_own[at] > max(_FAR * to_other[at], _FAR / 2 * usual[code]):
            verdict = MISLABELLED
        else:
            verdict = UNLIKE if to_own[at] > _FAR * usual[code] else ""
        if verdict:
            suspects.append(
                (
                    0 if verdict == TOO_SMALL else to_own[at] / usual[code],
                    Suspect(part, verdict, predicted, float(share)),
                )
            )
    order = (MISLABELLED, UNLIKE, TOO_SMALL)
    return [own for _, own in sorted(suspects, key=lambda pair: (order.index(pair[1].verdict), -pair[0]))]


def jeffries_matusita(means: np.ndarray, covariances: np.ndarray) -> list[tuple[int, int, float]]:
    """2 (1 - exp(-B)) for each pair of Gaussians, where B is their Bhattacharyya distance."""
    own, pairs = np.linalg.slogdet(covariances)[1], []
    for a, b in combinations(range(len(means)), 2):
        factor = np.linalg.cholesky((covariances[a] + covariances[b]) / 2)
        step = triangular.whitened(factor, (means[a] - means[b])[None])[0]
        distance = step @ step / 8 + np.log(np.diag(factor)).sum() - (own[a] + own[b]) / 4
        pairs.append((a, b, float(-2 * np.expm1(-max(distance, 0)))))
    return pairs
