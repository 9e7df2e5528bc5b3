"""Test accuracy with default options, against plain float64 implementations and peers."""

from functools import cache

import numpy as np
import pytest

import classwise as cw
from classwise.methods.registry import method_named
from tests.support import TABLES, needs_shared

FILES = {
    "usps": ("usps_gpml/usps_gpml_tr.txt.xz", "usps_gpml/usps_gpml_te.txt.xz"),
    "satimage": ("satimage/satimage.train.xz", "satimage/satimage.test.xz"),
    "letter": ("letter/letter.scale", "letter/letter.scale.t"),
    "mnist": ("mnist/mnist.xz", "mnist/mnist.t.xz"),
    "sector": ("sector/sector.scale.bz2", "sector/sector.t.scale.bz2"),
}
TARGETS = [
    ("boosted-stumps", {}, {"usps": 95.3, "satimage": 87.7, "letter": 85.4}),
    ("kernel-svm", {}, {"usps": 97.6, "satimage": 90.4, "letter": 97.1}),
    ("boosted-bayes", {}, {"usps": 78.2 + 10, "satimage": 79.7 + 4, "letter": 64.0 + 10}),  # Clearly above naive Bayes.
    ("mixture", {}, {"satimage": 85.7 + 1, "letter": 88.7 + 1}),  # Clearly above the Gaussian.
    ("knn", {"k": 1}, {"usps": 97.0, "satimage": 89.3, "letter": 95.7, "mnist": 96.9}),
    ("gaussian", {}, {"usps": 96.4, "satimage": 85.7, "letter": 88.7, "mnist": 94.8}),
    ("svm", {}, {"usps": 95.4, "satimage": 85.2, "letter": 84.5, "mnist": 94.2}),
    ("svm", {"ensemble": "1vr", "scale": "none"}, {"sector": 94.1}),
    ("svm", {"loss": "least-squares", "scale": "none", "regularization": 1}, {"satimage": 84.6, "letter": 82.7}),
]


@cache
def tables(name):
    train, test = (cw.read_table(TABLES / file) for file in FILES[name])
    return train, test.widened(max(train.width, test.width), 1)


@needs_shared
@pytest.mark.parametrize(
    ("method", "options", "table", "target"),
    [(method, options, *item) for method, options, targets in TARGETS for item in targets.items()],
)
def test_accuracy(method, options, table, target):
    train, test = tables(table)
    labels = method_named(method, **options).train(train).predict(test.X[:, : train.width])
    assert 100 * (labels == test.y).mean() >= target - 0.3


@needs_shared
@pytest.mark.parametrize(
    ("method", "targets"),
    [
        ("forest", {"usps": 95.6, "satimage": 91.1, "letter": 96.2}),
        ("boosted-trees", {"usps": 96.3, "satimage": 91.0, "letter": 96.8}),
    ],
)
def test_mean_accuracy_of_random_trees(method, targets):
    """One seed alone moves the figure by as much as the tolerance."""
    for table, target in targets.items():
        train, test = tables(table)
        models = [method_named(method, seed=seed).train(train) for seed in range(4)]
        assert 100 * np.mean([model.predict(test.X) == test.y for model in models]) >= target - 0.3
