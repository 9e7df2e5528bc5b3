"""Model files."""

from typing import TYPE_CHECKING, Any

from classwise.core.outputs import PathLike, check_outputs
from classwise.formats.model_file import read_model, write_model
from classwise.inputs.models import as_model

if TYPE_CHECKING:
    from classwise.estimators import Classifier


def save(model: Any, path: PathLike) -> None:
    """Write a model file, which holds no code and opens in every later release.

    Parameters
    ----------
    model : fitted classwise estimator, Model, or scikit-learn forest
    path : path

    Examples
    --------
    >>> train = cw.read_table("train.csv")
    >>> cw.save(cw.GaussianClassifier().fit(train.X, train.y), "model.cw")
    """
    check_outputs([path])
    write_model(as_model(model), path)


def load(path: PathLike) -> "Classifier":  # noqa: UP037 (inspect.signature would evaluate it)
    """The fitted estimator that a model file holds.

    Parameters
    ----------
    path : path

    Examples
    --------
    >>> cw.train("train.csv", "model.cw")
    >>> cw.load("model.cw").classes_
    """
    from classwise.estimators import Classifier

    return Classifier.of(read_model(path))
