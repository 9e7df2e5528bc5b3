"""The options that several methods share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from classwise.core.errors import OptionError, listing
from classwise.core.options import Parser, number, one_of, option
from classwise.samples import Samples
from classwise.samples.labels import Labels

PerClass = str | Mapping[Any, float] | Sequence[float] | np.ndarray | None


def per_class(*words: str) -> Parser:
    """One of `words`, or a positive number for each class: in class order, or by name."""

    def parse(value: Any) -> Any:
        if value is None or (isinstance(value, str) and value.lower() in words):
            return value and value.lower()
        positive = number(0)
        try:
            if isinstance(value, str):
                items = value.split(",")
                value = dict(item.rsplit("=", 1) for item in items) if "=" in value else items
            if isinstance(value, Mapping):
                return {str(name): positive(share) for name, share in value.items()}
            return [positive(share) for share in value]
        except TypeError, ValueError:
            raise ValueError(f"{listing(words)}, or positive numbers as in 0.7,0.3 or forest=0.7,water=0.3") from None

    return parse


def class_values(given: Any, classes: np.ndarray, what: str, default: float = np.nan) -> np.ndarray:
    """The numbers that `per_class` parsed, in class order."""
    values = np.full(len(classes), float(default))
    if isinstance(given, Mapping):
        named = Labels(np.array(list(given)), np.arange(len(given))).among(classes)
        if len(named.classes) > len(classes):
            unknown = listing(named.classes[len(classes) :])
            raise OptionError(f"{what} are given for {unknown}, but the classes are {listing(classes)}")
        values[named.codes] = list(given.values())
    elif len(given) == len(classes):
        values[:] = given
    else:
        values[:] = np.nan
    if np.isnan(values).any():
        raise OptionError(f"{what} need a number for each of the {len(classes)} classes: {listing(classes)}")
    return values


def priors_option() -> Any:
    text = "How common each class is: equal, sample (as in the training data), or numbers as in forest=0.7,water=0.3."
    return option("equal", per_class("equal", "sample"), "PRIORS", text, is_list=True)


def prior_penalties(priors: Any, classes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """-2 ln P for each class, up to a constant."""
    if priors in (None, "equal"):
        return np.zeros(len(classes))
    shares = counts if priors == "sample" else class_values(priors, classes, "priors")
    return -2 * np.log(shares / shares.max())


def reject_option() -> Any:
    text = "Leave unclassified what is further from its class than all but this share of it would be, such as 0.01."
    return option(None, number(0, 1, also=(None,)), "P", text)


def shrinkage_option() -> Any:
    text = "How far covariances move toward the pooled one, from 0 (the textbook) to 1; auto only where they need it."
    return option("auto", number(0, 1, also=("auto", 0, 1)), "AMOUNT", text)


def rejection_limit(share: float | None, features: int) -> float:
    """The squared Mahalanobis distance that `share` of a Gaussian class exceeds."""
    if share is None:
        return np.inf
    from scipy.special import chdtri

    return float(chdtri(features, share))


def class_weight_option() -> Any:
    text = (
        "Weigh classes by inverse frequency: balanced (mean weight 1), inverse (1 / share), or as in forest=2,water=1."
    )
    return option(None, per_class("balanced", "inverse", "none"), "WEIGHTS", text, is_list=True)


def class_weights(given: Any, classes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    if given in (None, "none"):
        return np.ones(len(classes))
    if given in ("balanced", "inverse"):
        return counts.sum() / counts / (len(classes) if given == "balanced" else 1)
    return class_values(given, classes, "class weights", default=1)


def row_weights(samples: Samples, class_weight: Any) -> np.ndarray:
    """Each row's own weight times that of its class."""
    own = np.ones(len(samples)) if samples.weights is None else samples.weights
    return own * class_weights(class_weight, samples.classes, np.bincount(samples.codes, own))[samples.codes]


def seed_option() -> Any:
    return option(0, number(0, 2**32 - 1, whole=True), None, "Seeds every random choice.")


def scale_option(default: str) -> Any:
    text = "Divide each feature by its largest magnitude (max-abs), standardise it (standard), or neither (none)."
    choose = one_of("max-abs", "standard", "none")
    return option(default, lambda value: choose("max-abs" if value == "maxabs" else value), "HOW", text)
