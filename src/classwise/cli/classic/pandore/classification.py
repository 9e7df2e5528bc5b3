"""The operators that learn and apply Gaussian classes."""

import numpy as np

from classwise.cli.classic.pandore.operator import Input
from classwise.core.errors import DataError, counted, warn
from classwise.core.threads import run_all, slices
from classwise.formats.pandore import Collection
from classwise.kernels.batch import Batch
from classwise.kernels.posterior import NO_PROBABILITIES
from classwise.methods.covariance import singularity
from classwise.methods.moments import Moments
from classwise.methods.score_rule import ScoreRule
from classwise.samples import Samples

_SINGLE = np.finfo(np.float32)
_EXCLUDED = 1e35  # The offset of a class whose prior is 0.


def parraycovarmat(name_in: str, name_out: str, collection: Input) -> Collection:
    """Learn one class from the arrays name_in.1, name_in.2 and so on: name_out.mean, .mat, .inv and .det.

    Example: parraycovarmat ind ind floats.pan class.pan
    """
    X = np.column_stack(_equally_long(collection.table(name_in), collection))
    rows, features = X.shape
    if rows <= features:
        raise DataError(
            f"{collection.name}: the covariance matrix is singular, "
            f"as {features} features need {features + 1} samples, not {rows}"
        )
    moments = Moments.of(Samples.of(X, np.zeros(rows, int)), full=True)
    covariance = moments.scatters[0] / (rows - 1)
    # Past this redundancy, the float32 of the file cannot hold the inverse.
    if cause := singularity(covariance, rows, redundant=1e-6):
        raise DataError(
            f"{collection.name}: the covariance matrix is singular, as {name_in}.{cause[0] + 1} {cause[1]}; "
            "leave it out"
        )
    determinant = np.exp(np.clip(np.linalg.slogdet(covariance)[1], -200, 200)).clip(_SINGLE.tiny, _SINGLE.max)
    parts = {
        "mean": moments.means[0],
        "mat": covariance.ravel(),
        "inv": np.linalg.inv(covariance).ravel(),
        "det": determinant,
    }
    if not all(abs(values).max() <= _SINGLE.max for values in parts.values()):
        raise DataError(f"{collection.name}: the covariances are beyond the range of float32; rescale the features")
    return {f"{name_out}.{part}": np.array(values, np.float32) for part, values in parts.items()}


def pgaussclassification(attr_base: str, attr_in: str, attr_out: str, base: Input, objects: Input) -> Collection:
    """Give each object the class, from 1, that minimises ln det A + (x - m)' inv(A) (x - m) - 2 ln P.

    The classes are attr_base.mean, .det, .inv and optionally .pap; the objects are attr_in.1, attr_in.2 and so on.

    Example: pgaussclassification ind ind ind base.pan floats.pan classes.pan
    """
    rule, columns = _rule(base, attr_base), objects.table(attr_in)
    if len(columns) < (features := len(rule.spread)):
        raise DataError(
            f"{objects.name} has no array '{attr_in}.{len(columns) + 1}', but the classes have {features} features"
        )
    columns = _equally_long(columns[:features], objects)
    classes = np.empty(len(columns[0]), np.uint16)

    def classify(span: slice) -> int:
        codes = np.empty(span.stop - span.start, np.int32)
        rule.decide(Batch.of(np.stack([column[span] for column in columns]).T), codes, NO_PROBABILITIES)
        gaps = np.count_nonzero(codes < 0) if codes.min() < 0 else 0
        np.add(codes.clip(0) if gaps else codes, 1, out=classes[span], casting="unsafe")
        return int(gaps)

    if gaps := sum(run_all(classify, slices(len(classes), min(rule.chunk_rows, 2**16)))):
        warn(f"{objects.name}: {counted(gaps, 'object')} with a missing value put in class 1, as Pandore does")
    return {attr_out: classes}


def _rule(base: Input, name: str) -> ScoreRule:
    determinants, means, inverses = (base.array(f"{name}.{part}").astype(np.float64) for part in ("det", "mean", "inv"))
    count = len(determinants)
    features = len(means) // count
    priors = (
        base.array(f"{name}.pap").astype(np.float64)[:count] if f"{name}.pap" in base.collection() else np.ones(count)
    )
    if (
        count >= 2**16
        or len(means) != count * features
        or len(inverses) not in (count * features**2, features**2)
        or len(priors) < count
    ):
        raise DataError(
            f"{base.name}: for {counted(count, 'class')} of p features, {name}.mean needs {count} p values, "
            f".inv {count} p p "
            f"and .pap {count}, but they have {len(means)}, {len(inverses)} and {len(priors)}"
        )
    if not (np.isfinite(np.concatenate([means, inverses, priors])).all() and priors.min() >= 0 and priors.any()):
        raise DataError(f"{base.name}: the values of {name} must be finite, and its priors 0 or more and not all 0")
    inverses = np.broadcast_to(inverses.reshape(-1, features, features), (count, features, features))
    inverses = (inverses + inverses.transpose(0, 2, 1)) / 2
    # A determinant at the edge of float32's range has overflowed or underflowed, but the inverse still tells it.
    in_range = (determinants > _SINGLE.tiny) & (determinants < _SINGLE.max)
    offsets = np.where(in_range, np.log(np.where(in_range, determinants, 1)), -np.linalg.slogdet(inverses)[1])
    offsets = np.where(priors > 0, offsets - 2 * np.log(np.where(priors > 0, priors, 1)), _EXCLUDED)
    for number, (determinant, inverse) in enumerate(zip(determinants, inverses, strict=True), 1):
        if not determinant >= 0 or not _is_definite(inverse):
            raise DataError(
                f"{base.name}: class {number} has a singular covariance matrix; "
                "learn it again without collinear features"
            )
    return ScoreRule.of_inverses(means.reshape(count, features), inverses, offsets)


def _is_definite(matrix: np.ndarray) -> bool:
    scales = np.diag(matrix)
    return bool(scales.min() > 0 and np.linalg.eigvalsh(matrix / np.sqrt(np.outer(scales, scales)))[0] > 1e-9)


def _equally_long(columns: list[np.ndarray], source: Input) -> list[np.ndarray]:
    if (count := min(map(len, columns))) < max(map(len, columns)):
        warn(f"{source.name}: the arrays differ in length, so only the first {count:,} items of each are used")
    return [column[:count] for column in columns]
