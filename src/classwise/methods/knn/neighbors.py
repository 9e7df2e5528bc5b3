"""The neighbours behind a k-NN model's verdicts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from classwise.core.errors import OptionError
from classwise.methods.knn.rule import Library, Neighbors
from classwise.methods.model import Model, Prediction
from classwise.samples import Matrix


class Neighborhoods(NamedTuple):
    """A row for each query, nearest first. Where there is no neighbour, `rows` is -1 and the distance NaN."""

    distances: np.ndarray
    rows: np.ndarray
    classes: np.ndarray
    ids: np.ndarray | None
    prediction: Prediction


def library_of(model: Model) -> Library:
    if not isinstance(model.rule, Library):
        raise OptionError(f"neighbours and leave-one-out need the method knn, not {model.method}")
    return model.rule


def nearest_rows(model: Model, X: Matrix | None, k: int | None = None, groups: np.ndarray | None = None) -> Neighbors:
    """The neighbours of the rows of X or, without X, of each library row among those outside its group."""
    library = library_of(model)
    count = library.k if k is None else k
    if not 1 <= count <= len(library.codes):
        raise OptionError(f"k must be from 1 to the library's {len(library.codes):,} rows, not {count}")
    if X is None:
        if groups is not None and np.shape(groups) != library.codes.shape:
            raise OptionError(f"groups must have one entry for each of the library's {len(library.codes):,} rows")
        return library.own_neighbors(count, groups)
    searched = library if count == library.k else replace(library, k=count)  # An index serves only its own k.
    found = Neighbors.unset(X.shape[0], count)
    replace(model, rule=searched).each_chunk(X, lambda span, rows: found.fill(span, searched.nearest(rows)))
    return found


def find_neighbors(
    model: Model, X: Matrix | None, k: int | None = None, groups: np.ndarray | None = None
) -> Neighborhoods:
    return with_classes(model, nearest_rows(model, X, k, groups))


def with_classes(model: Model, found: Neighbors) -> Neighborhoods:
    library, (distances, rows) = library_of(model), found
    prediction = Prediction(np.empty(len(rows), np.int32), np.empty((len(rows), len(model.classes))))
    library.vote(rows, rows.shape[1], *prediction)
    ids = library.row_ids()
    classes = model.classes[library.codes[rows]]
    return Neighborhoods(distances, rows, classes, None if ids is None else ids[rows], prediction)
