"""The models in tests/models, which every later version must load and predict the same with.

`python -m tests.stored_models` adds any that are missing. Never change or delete one.
"""

from pathlib import Path

import numpy as np
from scipy import sparse

import classwise as cw
from classwise.formats.model_file import VERSION
from classwise.methods.registry import METHODS, method_named
from tests.support import blobs

FOLDER = Path(__file__).parent / "models"
OPTIONS = {
    "forest": {"trees": 4},
    "boosted-stumps": {"rounds": 10},
    "mixture": {"components": 2},
    "gaussian": {"reject": 0.1},
}


def queries(width):
    """Simulated rows, made without a random generator so that they never change."""
    return np.pad(np.sin(np.arange(60.0) ** 2).reshape(20, 3) * 2, ((0, 0), (0, width - 3)))


def series_model():
    """With every part of a recipe, and a domain."""
    labels = np.indices((12, 12))[1] // 6 + 1
    values = labels + np.random.default_rng(0).normal(0, 0.3, (4, 12, 12))
    series = {"dates": "2020-03-01,2020-04-01", "period": "month", "features": "time:max,mean:3"}
    return cw.train(values, labels=labels, method="euclidean", smooth=3, majority=3, min_area="4px", **series).model


def add_missing():
    X, y = blobs(60, 3, 6, spread=4)
    narrow = cw.Samples.of(
        X, np.array(["crop", "forêt", "water"])[y % 3], feature_names=("a", "b", "c"), ids=np.arange(60)
    )
    wide = cw.Samples.of(sparse.csr_matrix(np.pad(X, ((0, 0), (0, 2050)))), y)
    models = {name: method_named(name, **OPTIONS.get(name, {})).train(narrow) for name in METHODS}
    models["svm-1vr"] = method_named("svm", ensemble="1vr").train(narrow)
    models |= {f"{name}-sparse": method_named(name).train(wide) for name in ("svm", "knn")}
    models["series"] = series_model()
    for name, model in models.items():
        if not (path := FOLDER / f"format{VERSION}-{name}.cw").exists():
            cw.save(model, path)
            np.savetxt(
                path.with_suffix(".txt"),
                np.column_stack(model.classify(queries(model.n_features), probabilities=True)),
                "%.12g",
            )


if __name__ == "__main__":
    add_missing()
