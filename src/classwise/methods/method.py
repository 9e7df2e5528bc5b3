"""What a classification method is. Each is a dataclass whose fields are its options."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from classwise.core.blas import serial_blas
from classwise.core.options import Option, options_of
from classwise.methods.model import Model, Rule
from classwise.methods.moments import Moments
from classwise.methods.screening import Trace, screened
from classwise.recipe import Recipe
from classwise.samples import Samples
from classwise.samples.splits import capped

RESERVE_ROWS = 2000  # For each class.


class Fit(NamedTuple):
    rule: Rule
    notes: tuple[str, ...] = ()
    chosen: dict[str, Any] | None = None


@dataclass(eq=False, repr=False)
class Method:
    name: ClassVar[str]
    resists_strays: ClassVar[bool] = False  # Whether a vast value can harm only the rows around it.

    def learn(self, samples: Samples) -> Fit:
        """Fit a rule. Every class has rows, and the options are parsed."""
        raise NotImplementedError

    def options(self) -> dict[str, Any]:
        """The options, checked and in the form that a model file keeps."""
        return {item.name: item.parsed(getattr(self, item.name)) for item in _options(type(self))}

    def parsed(self) -> Self:
        return replace(self, **self.options())

    def train(self, samples: Samples) -> Model:
        samples, trace = screened(samples, self.resists_strays)
        with serial_blas():
            return self.model(self.parsed().learn(samples), samples, samples.known_labels.counts(), trace)

    def trainer(self, samples: Samples) -> Callable[[np.ndarray], Model]:
        """Trains on any rows of the samples, for a model that is only scored."""
        return lambda rows: self.train(samples.take(rows))

    def model(self, fit: Fit, like: Samples, counts: np.ndarray, trace: Trace | None = None) -> Model:
        """`like` gives the classes and the features' names. A model that is only scored needs no `trace`."""
        model = Model(
            self.name, self.options(), like.classes, counts, fit.rule, Recipe.of(like), fit.chosen or {}, fit.notes
        )
        return replace(model, profile=trace.profile, trained_rows=trace.sketch.footprint()) if trace else model


_options: Callable[[type], list[Option]] = cache(options_of)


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
