"""scikit-learn estimators over the methods. Each takes its method's options, and `n_jobs` (default: all cores)."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from classwise.errors import DataError, warn
from classwise.methods.bayes_boost import BoostedBayes
from classwise.methods.forest import Forest
from classwise.methods.gaussian import Euclidean, Gaussian, Mahalanobis, NaiveBayes
from classwise.methods.knn import KNN
from classwise.methods.knn.neighbors import Neighborhoods, find_neighbors
from classwise.methods.method import Method
from classwise.methods.mixture import Mixture
from classwise.methods.model import Model, require_complete
from classwise.methods.spectral_angle import SpectralAngle
from classwise.methods.stumps import BoostedStumps
from classwise.methods.svm import SVM
from classwise.names import positions_by_name
from classwise.samples import Matrix, Samples, is_sparse
from classwise.threads import use_threads


@dataclass(eq=False, repr=False)
class Classifier(ClassifierMixin, BaseEstimator, Method):
    """What the estimators share. Once fitted, `model_` is the Model and `classes_` its sorted labels."""

    by_method: ClassVar[dict[str, type["Classifier"]]] = {}
    n_jobs: int | None = field(default=None, kw_only=True)

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if hasattr(cls, "name"):
            Classifier.by_method.setdefault(cls.name, cls)

    @staticmethod
    def of(model: Model) -> "Classifier":
        """The fitted estimator for a model."""
        estimator = Classifier.by_method[model.method](**model.options)
        estimator.n_features_in_ = model.n_features
        return estimator._adopt(model)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train on rows X with labels y. Any tuning keeps the rows of each of `groups` together."""
        return self._fit(X, y, groups=groups)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        X = self._rows(X)
        with use_threads(self.n_jobs):
            return self.model_.predict(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each of `classes_`."""
        X = self._rows(X)
        with use_threads(self.n_jobs):
            prediction = self.model_.classify(X, probabilities=True)
        require_complete(prediction.codes)
        return prediction.probabilities

    def _fit(self, X: Any, y: Any, **known: Any) -> Self:
        samples = self._samples(X, y, **known)
        with use_threads(self.n_jobs):
            self._adopt(self.train(samples))
        for text in self.model_.notes:
            warn(text)
        return self

    def _samples(self, X: Any, y: Any, reset: bool = True, **known: Any) -> Samples:
        X, y = validate_data(self, X, y, accept_sparse="csr", reset=reset)
        if y.dtype.kind not in "iuU":
            check_classification_targets(y)
        names = tuple(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None
        return Samples.of(_canonical(X), y, feature_names=names, **known)

    def _adopt(self, model: Model) -> Self:
        self.model_, self.classes_ = model, model.classes
        return self

    def _rows(self, X: Any) -> Matrix:
        """Checked rows. The kernels find NaN and infinity themselves, which saves a pass over the data."""
        if not hasattr(self, "model_"):
            check_is_fitted(self)
        names = self.model_.feature_names
        if not hasattr(self, "feature_names_in_"):
            if names and hasattr(X, "columns"):  # A model that was trained on a file.
                X = np.asarray(X)[:, positions_by_name(names, list(map(str, X.columns)), "the data frame")]
            if type(X) is np.ndarray and X.dtype.kind in "fiu" and X.shape[1:] == (self.n_features_in_,) and len(X):
                return X
        return _canonical(validate_data(self, X, accept_sparse="csr", reset=False, ensure_all_finite=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _canonical(X: Matrix) -> Matrix:
    if is_sparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


@dataclass(eq=False, repr=False)
class EuclideanClassifier(Classifier, Euclidean):
    """The nearest class mean."""


@dataclass(eq=False, repr=False)
class MahalanobisClassifier(Classifier, Mahalanobis):
    """The nearest class mean under the pooled covariance."""


@dataclass(eq=False, repr=False)
class GaussianClassifier(Classifier, Gaussian):
    """Gaussian maximum likelihood."""


@dataclass(eq=False, repr=False)
class NaiveBayesClassifier(Classifier, NaiveBayes):
    """Gaussian naive Bayes."""


@dataclass(eq=False, repr=False)
class SpectralAngleClassifier(Classifier, SpectralAngle):
    """The class mean at the smallest angle."""


@dataclass(eq=False, repr=False)
class KNNClassifier(Classifier, KNN):
    """The vote of the exact k nearest neighbours."""

    def fit(self, X: Any, y: Any, groups: Any = None, ids: Any = None) -> Self:
        """Keep rows X with labels y, and their `ids` if given. With k="auto", `groups` are left out whole."""
        return self._fit(X, y, groups=groups, ids=ids)

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The distances and row numbers of the neighbours of X or, without X, of each training row but itself."""
        return self.neighbors(X, n_neighbors)[:2]

    def neighbors(self, X: Any = None, n_neighbors: int | None = None, groups: Any = None) -> Neighborhoods:
        """As `kneighbors`, with classes and ids too.

        Without X, a row's neighbours are outside its group in `groups`.
        """
        check_is_fitted(self)
        with use_threads(self.n_jobs):
            found = find_neighbors(self.model_, None if X is None else self._rows(X), n_neighbors, groups)
        if X is not None:
            require_complete(found.prediction.codes)
        elif found.prediction.codes.min() < 0:
            raise DataError("leaving out needs two or more rows, in two or more groups")
        return found

    def leave_one_out(self, groups: Any = None) -> np.ndarray:
        """Each training row's label by the others or, given `groups`, by the rows of the other groups."""
        return self.classes_[self.neighbors(groups=groups).prediction.codes]


class _Weighted(Classifier):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:  # type: ignore[override]
        """Train on weighted rows X with labels y. Any tuning keeps the rows of each of `groups` together."""
        return self._fit(X, y, weights=sample_weight, groups=groups)


@dataclass(eq=False, repr=False)
class SVMClassifier(_Weighted, SVM):
    """An ensemble of linear SVMs with calibrated probabilities.

    `coef_` and `intercept_` apply to unscaled features. They have a row for each class against the rest, or for each
    pair in the order (0, 1), (0, 2), ..., (1, 2), ..., positive for the first.
    """

    @property
    def coef_(self) -> np.ndarray:
        return self._machines.hyperplanes()[0]

    @property
    def intercept_(self) -> np.ndarray:
        return self._machines.hyperplanes()[1]

    @property
    def _machines(self) -> Any:
        return self.model_.rule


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
