"""The classification methods. A new one is a module and a line in METHODS."""

from typing import Any

from classwise.core.errors import OptionError, listing
from classwise.core.options import flag, options_of
from classwise.methods.bayes_boost import BoostedBayes
from classwise.methods.gaussian import Euclidean, Gaussian, Mahalanobis, NaiveBayes
from classwise.methods.kernel_svm import KernelSVM
from classwise.methods.knn import KNN
from classwise.methods.method import Method
from classwise.methods.mixture import Mixture
from classwise.methods.spectral_angle import SpectralAngle
from classwise.methods.svm import SVM
from classwise.methods.trees.boosted import BoostedTrees
from classwise.methods.trees.forest import Forest
from classwise.methods.trees.stumps import BoostedStumps

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        Euclidean,
        Mahalanobis,
        Gaussian,
        Mixture,
        NaiveBayes,
        SpectralAngle,
        KNN,
        SVM,
        BoostedStumps,
        BoostedBayes,
        Forest,
        BoostedTrees,
        KernelSVM,
    )
}


def option_names(name: str) -> list[str]:
    return [item.name for item in options_of(METHODS[name])]


def method_named(name: str, **options: Any) -> Method:
    """A method with its options checked."""
    if name not in METHODS:
        raise OptionError(f"there is no method {name!r}; choose from {listing(METHODS, 20)}")
    for key in options.keys() - option_names(name):
        users = [other for other in METHODS if key in option_names(other)]
        remedy = f"it belongs to {listing(users)}" if users else "no method has it"
        raise OptionError(f"{flag(key)} does not apply to {name}; {remedy}")
    return METHODS[name](**options).parsed()
