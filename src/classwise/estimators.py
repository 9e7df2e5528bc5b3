"""scikit-learn estimators over the methods. Each takes its method's options, and `n_jobs` (default: all cores)."""

from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from classwise.core import limits
from classwise.core.errors import DataError, OptionError, warn
from classwise.core.threads import use_threads
from classwise.distributed.arrays import by_rows, is_lazy, summarised
from classwise.methods.accumulator import Accumulator
from classwise.methods.bayes_boost import BoostedBayes
from classwise.methods.gaussian import Euclidean, Gaussian, Mahalanobis, NaiveBayes
from classwise.methods.kernel_svm import KernelSVM
from classwise.methods.knn import KNN
from classwise.methods.knn.neighbors import Neighborhoods, nearest_rows, with_classes
from classwise.methods.knn.rule import Neighbors
from classwise.methods.method import Method, MomentMethod
from classwise.methods.mixture import Mixture
from classwise.methods.model import Model, require_complete
from classwise.methods.registry import METHODS
from classwise.methods.spectral_angle import SpectralAngle
from classwise.methods.svm import SVM
from classwise.methods.svm.rules import decision_values
from classwise.methods.trees.boosted import BoostedTrees
from classwise.methods.trees.forest import Forest
from classwise.methods.trees.stumps import BoostedStumps
from classwise.recipe import bind
from classwise.recipe.inputs import columns_called
from classwise.samples import Matrix, Samples, checked_matrix

_ROWS_KEPT = 50  # Of each class after `fit`, for any tuning after a later `partial_fit`.


@dataclass(eq=False, repr=False)
class Classifier(ClassifierMixin, BaseEstimator, Method):
    """What the estimators share. Once fitted, `model_` is the Model and `classes_` its sorted labels."""

    by_method: ClassVar[dict[str, type[Classifier]]] = {}
    n_jobs: int | None = field(default=None, kw_only=True)

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if hasattr(cls, "name"):
            Classifier.by_method.setdefault(cls.name, cls)

    @staticmethod
    def for_method(name: str) -> type[Classifier]:
        """A method that has no named estimator below gets a plain one."""
        if name not in Classifier.by_method:
            dataclass(eq=False, repr=False)(
                type(f"{METHODS[name].__name__}Classifier", (Classifier, METHODS[name]), {})
            )
        return Classifier.by_method[name]

    @staticmethod
    def of(model: Model) -> Classifier:
        """The fitted estimator for a model."""
        return Classifier.for_method(model.method)(**model.options)._adopt(model)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train on rows X with labels y. Any tuning keeps the rows of each of `groups` together."""
        return self._fit(X, y, groups=groups)

    def predict(self, X: Any) -> Any:
        """The most probable class of each row. A Dask array gives a lazy one."""
        function = partial(_labels, self._model)
        if is_lazy(X):
            return by_rows(function, X, self._model.label_dtype)
        with use_threads(self.n_jobs):
            return function(self._rows(X))

    def predict_proba(self, X: Any) -> Any:
        """Each row's probability of each of `classes_`. A Dask array gives a lazy one."""
        function = partial(_probabilities, self._model, self.classes_)
        if is_lazy(X):
            return by_rows(function, X, np.float64, len(self.classes_))
        with use_threads(self.n_jobs):
            return function(self._rows(X))

    @property
    def _model(self) -> Model:
        if not hasattr(self, "classes_"):
            check_is_fitted(self, "classes_")
        return self.model_

    def _fit(self, X: Any, y: Any, **known: Any) -> Self:
        if is_lazy(X):
            limits.require_memory(
                2 * X.nbytes, f"holding X for {self.name}", "fit on a sample, or use a method with partial_fit"
            )
        samples = self._samples(X, y, **known)
        with use_threads(self.n_jobs):
            return self._adopt(self.train(samples), fresh=True)

    def _samples(self, X: Any, y: Any, reset: bool = True, **known: Any) -> Samples:
        """The methods find NaN and infinity themselves, which saves a pass over the data."""
        if np.ma.is_masked(y):
            raise DataError("some labels are masked; leave those rows out")
        X, y = validate_data(self, _trusted(X), y, accept_sparse="csr", reset=reset, ensure_all_finite=False)
        if y.dtype.kind not in "iuU":
            check_classification_targets(y)
        names = tuple(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None
        return Samples.of(X, y, feature_names=names, **known)

    def _adopt(self, model: Model, fresh: bool = False) -> Self:
        self.model_, self.classes_, self.n_features_in_ = model, model.classes, model.recipe.n_inputs
        self.__dict__.pop("feature_names_in_", None)
        if model.recipe.inputs:
            self.feature_names_in_ = np.array([item.name for item in model.recipe.inputs], object)
        for text in model.notes if fresh else ():
            warn(text)
        return self

    def _rows(self, X: Any) -> Matrix:
        """Checked rows. The kernels find NaN and infinity themselves, which saves a pass over the data."""
        model, columns = self._model, list(getattr(X, "columns", ()))
        if model.recipe.inputs and columns and all(isinstance(name, str) for name in columns):
            X = X[[columns[at] for at in bind(model.recipe, columns_called(columns), "the data frame", noun="feature")]]
        if not (type(X) is np.ndarray and X.dtype.kind in "fiu" and X.ndim == 2 and len(X)):
            X = check_array(_trusted(X), accept_sparse="csr", ensure_all_finite=False, estimator=self)
        if X.shape[1] != model.recipe.n_inputs:
            raise DataError(
                f"X has {X.shape[1]} features, but {type(self).__name__} "
                f"is expecting {self.n_features_in_} features as input"
            )
        return X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class _Incremental(Classifier, MomentMethod):
    """For methods that train on moments, and so also on batches and Dask arrays."""

    def _streams(self, features: int = 1) -> bool:
        return self.trains_on_moments(features)

    @available_if(_streams)
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn from more rows. `classes` need not be given; if it is, they all get a column of `predict_proba`."""
        summary = getattr(self, "_summary", None)
        if summary is None and hasattr(self, "classes_"):
            raise OptionError("this model keeps no moments to add to, as it was loaded from a file; fit a new one")
        samples = self._samples(X, y, reset=summary is None)
        with use_threads(self.n_jobs):
            part = Accumulator.of(self.parsed(), samples, summary.rows if summary else 0)
        self._summary = summary.merged(part) if summary else part
        self.classes_ = reduce(
            np.union1d,
            [
                self._summary.like.classes,
                *(known for known in (classes, getattr(self, "classes_", None)) if known is not None),
            ],
        )
        self.__dict__.pop("model_", None)
        return self

    @cached_property
    def model_(self) -> Model:  # type: ignore[override]
        """After `partial_fit`, solved only when it is needed."""
        with use_threads(self.n_jobs):
            model = self._summary.model(self)
        for text in model.notes:
            warn(text)
        return model

    def _fit(self, X: Any, y: Any, **known: Any) -> Self:
        for learnt in ("_summary", "model_", "classes_"):
            self.__dict__.pop(learnt, None)
        method = self.parsed()
        if is_lazy(X) and method._streams(X.shape[-1]):
            self._summary = summarised(method, X, y, **known)
            return self._adopt(self._summary.model(method), fresh=True)
        if is_lazy(X) or not method._streams():
            return super()._fit(X, y, **known)
        samples = self._samples(X, y, **known)
        with use_threads(self.n_jobs):
            if not method._streams(samples.width):
                return self._adopt(self.train(samples), fresh=True)
            self._summary, model = Accumulator.with_model(method, samples, _ROWS_KEPT)
            return self._adopt(model, fresh=True)


def _labels(model: Model, X: Matrix) -> np.ndarray:
    return model.predict(model.recipe.derive(X))


def _probabilities(model: Model, classes: np.ndarray, X: Matrix) -> np.ndarray:
    codes, probabilities = model.classify(model.recipe.derive(X), probabilities=True)
    require_complete(codes)
    if len(classes) == len(model.classes):
        return probabilities
    padded = np.zeros((len(probabilities), len(classes)))
    padded[:, np.searchsorted(classes, model.classes)] = probabilities
    return padded


def _trusted(X: Any) -> Any:
    """scikit-learn's own checks would drop a mask, and follow a sparse matrix's indices unchecked."""
    return checked_matrix(X) if np.ma.isMaskedArray(X) or hasattr(X, "tocsr") else X


@dataclass(eq=False, repr=False)
class EuclideanClassifier(_Incremental, Euclidean):
    """The nearest class mean."""


@dataclass(eq=False, repr=False)
class MahalanobisClassifier(_Incremental, Mahalanobis):
    """The nearest class mean under the pooled covariance."""


@dataclass(eq=False, repr=False)
class GaussianClassifier(_Incremental, Gaussian):
    """Gaussian maximum likelihood."""


@dataclass(eq=False, repr=False)
class NaiveBayesClassifier(_Incremental, NaiveBayes):
    """Gaussian naive Bayes."""


@dataclass(eq=False, repr=False)
class SpectralAngleClassifier(_Incremental, SpectralAngle):
    """The class mean at the smallest angle."""


@dataclass(eq=False, repr=False)
class KNNClassifier(Classifier, KNN):
    """The vote of the exact k nearest neighbours."""

    def fit(self, X: Any, y: Any, groups: Any = None, ids: Any = None) -> Self:
        """Keep rows X with labels y, and their `ids` if given. With k="auto", `groups` are left out whole."""
        return self._fit(X, y, groups=groups, ids=ids)

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The distances and row numbers of the neighbours of X or, without X, of each training row but itself."""
        return self._nearest_rows(X, n_neighbors)[:]

    def neighbors(self, X: Any = None, n_neighbors: int | None = None, groups: Any = None) -> Neighborhoods:
        """As `kneighbors`, with classes and ids too.

        Without X, a row's neighbours are outside its group in `groups`.
        """
        found = self._nearest_rows(X, n_neighbors, groups)
        return with_classes(self.model_, found)

    def _nearest_rows(self, X: Any, k: int | None, groups: Any = None) -> Neighbors:
        model = self._model
        with use_threads(self.n_jobs):
            found = nearest_rows(model, None if X is None else model.recipe.derive(self._rows(X)), k, groups)
        if X is not None:
            require_complete(found.rows[:, 0])
        elif found.rows[:, 0].min() < 0:
            raise DataError("leaving out needs two or more rows, in two or more groups")
        return found

    def leave_one_out(self, groups: Any = None) -> np.ndarray:
        """Each training row's label by the others or, given `groups`, by the rows of the other groups."""
        return self.classes_[self.neighbors(groups=groups).prediction.codes]


class _Weighted(Classifier):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:  # type: ignore[override]
        """Train on weighted rows X with labels y. Any tuning keeps the rows of each of `groups` together."""
        return self._fit(X, y, weights=sample_weight, groups=groups)


class _Machines(_Weighted):
    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each class, highest for the label. With two classes, one that is positive for the second.

        They are the machines' outputs, but for one-versus-one among more classes, which gives log probabilities.
        """
        with use_threads(self.n_jobs):
            values = decision_values(self._model, self._model.recipe.derive(self._rows(X)))
        return (values[:, 1] - values[:, 0]) / 2 if values.shape[1] == 2 else values


@dataclass(eq=False, repr=False)
class SVMClassifier(_Machines, _Incremental, SVM):
    """An ensemble of linear SVMs with calibrated probabilities.

    `coef_` and `intercept_` apply to unscaled features. They have a row for each class against the rest, or for each
    pair in the order (0, 1), (0, 2), ..., (1, 2), ..., positive for the first. As in scikit-learn, a lone
    pair is positive for the second.
    """

    @property
    def coef_(self) -> np.ndarray:
        return self._hyperplanes()[0]

    @property
    def intercept_(self) -> np.ndarray:
        return self._hyperplanes()[1]

    def _hyperplanes(self) -> list[np.ndarray]:
        rule: Any = self._model.rule
        return [-part if len(part) == 1 else part for part in rule.hyperplanes()]


@dataclass(eq=False, repr=False)
class MixtureClassifier(Classifier, Mixture):
    """Gaussian maximum likelihood with sub-classes."""


@dataclass(eq=False, repr=False)
class BoostedStumpsClassifier(_Weighted, BoostedStumps):
    """Gradient-boosted decision stumps."""


@dataclass(eq=False, repr=False)
class BoostedBayesClassifier(_Weighted, BoostedBayes):
    """Boosted naive Bayes."""


@dataclass(eq=False, repr=False)
class ForestClassifier(_Weighted, Forest):
    """A random forest."""


@dataclass(eq=False, repr=False)
class BoostedTreesClassifier(_Weighted, BoostedTrees):
    """Gradient-boosted trees."""


@dataclass(eq=False, repr=False)
class KernelSVMClassifier(_Machines, KernelSVM):
    """One-versus-one SVMs with the Gaussian (RBF) kernel, and calibrated probabilities."""
