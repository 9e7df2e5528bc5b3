"""What a classification method is. Each is a dataclass whose fields are its options."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from classwise.core import limits
from classwise.core.errors import DataError, OptionError
from classwise.core.threads import serial_blas
from classwise.methods.model import Model, Rule
from classwise.methods.moments import Moments
from classwise.samples import Samples, is_sparse
from classwise.samples.splits import capped

RESERVE_ROWS = 2000  # For each class.


class Fit(NamedTuple):
    rule: Rule
    notes: tuple[str, ...] = ()
    chosen: dict[str, Any] | None = None


@dataclass(eq=False, repr=False)
class Method:
    name: ClassVar[str]

    def learn(self, samples: Samples) -> Fit:
        """Fit a rule. Every class has rows, and the options are parsed."""
        raise NotImplementedError

    def options(self) -> dict[str, Any]:
        """The options, checked and in the form that a model file keeps."""
        parsed = {}
        for item in fields(self):
            if "parse" in item.metadata:
                value = getattr(self, item.name)
                try:
                    parsed[item.name] = item.metadata["parse"](value)
                except ValueError as expected:
                    raise OptionError(f"{item.name.replace('_', '-')} must be {expected}, not {value!r}") from None
        return parsed

    def parsed(self) -> Self:
        return replace(self, **self.options())

    def train(self, samples: Samples) -> Model:
        samples = trainable(samples)
        with serial_blas():
            return self.model(self.parsed().learn(samples), samples, samples.known_labels.counts())

    def model(self, fit: Fit, like: Samples, counts: np.ndarray) -> Model:
        known: dict[str, Any] = {key: getattr(like, key) for key in ("feature_names", "label_name", "index_base")}
        return Model(
            self.name,
            self.options(),
            like.classes,
            counts,
            fit.rule,
            like.width,
            chosen=fit.chosen or {},
            notes=fit.notes,
            **known,
        )


def trainable(samples: Samples) -> Samples:
    """Without rows of weight 0, and without classes that have no rows."""
    if not len(samples) or not samples.width:
        raise DataError(f"there is nothing to train on: {len(samples)} samples of {samples.width} features")
    thinned = samples.X[:: len(samples) // 100 + 1]
    peak = float(abs((thinned.data if is_sparse(thinned) else thinned).astype(np.float64)).max(initial=0))
    if peak and not 1 / limits.MAGNITUDE < peak < limits.MAGNITUDE:
        raise DataError(
            f"the features reach {peak:.3g}, but must be finite and reach from {1 / limits.MAGNITUDE:g} to "
            f"{limits.MAGNITUDE:g}; rescale them"
        )
    if samples.codes.min() < 0:
        raise DataError("some rows have no label; leave them out")
    if samples.weights is not None:
        weights = samples.weights.astype(np.float64)
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise DataError("sample weights must be finite, not negative, and not all zero")
        samples = replace(samples, weights=weights)
        samples = samples if weights.all() else samples.take(np.flatnonzero(weights))
    return replace(samples, labels=samples.known_labels.compacted())


class Summary(NamedTuple):
    """All that a moment method sees of the training data."""

    moments: Moments
    classes: np.ndarray
    reserve: Callable[[], Samples]  # A seeded sample of each class, for what moments cannot tell.


@dataclass(eq=False, repr=False)
class MomentMethod(Method):
    """A method that needs only mergeable moments, so that it can also train by folds, streams and clusters."""

    needs_covariances: ClassVar[bool] = False

    def trains_on_moments(self, features: int) -> bool:
        """Whether `from_summary` serves with these options and so many features."""
        return True

    def from_summary(self, summary: Summary) -> Fit:
        raise NotImplementedError

    def learn(self, samples: Samples) -> Fit:
        moments = Moments.of(samples, self.needs_covariances)
        return self.from_summary(Summary(moments, samples.classes, cache(lambda: capped(samples, RESERVE_ROWS))))
