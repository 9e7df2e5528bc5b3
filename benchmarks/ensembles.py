"""The boosting and forest targets."""

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier

import classwise as cw
from benchmarks.contest import Contest, accuracy_check, same_labels
from benchmarks.inputs import table
from classwise.inputs.models import as_model


def stumps_fit():
    for name in ("usps", "letter"):
        X, y, *test = table(name)
        peers = {
            "LightGBM": lambda X=X, y=y: LGBMClassifier(
                max_depth=1, n_estimators=200, learning_rate=0.3, verbose=-1
            ).fit(X, y),
            "AdaBoost": lambda X=X, y=y: AdaBoostClassifier(n_estimators=200).fit(X, y),
        }
        ours = cw.BoostedStumpsClassifier(rounds=200)
        yield Contest(
            f"Boosted stumps fit, 200 rounds, {name}",
            lambda X=X, y=y, ours=ours: ours.fit(X, y),
            peers,
            4,
            accuracy_check(*test),
        )


def forest_contest(name, X, y, rows, target):
    forest, single = RandomForestClassifier(n_jobs=-1, random_state=0).fit(X, y), rows.astype(np.float32)
    return Contest(
        name,
        lambda: as_model(forest).predict(rows),
        {"scikit-learn": lambda: forest.predict(single)},
        target,
        same_labels(1),
    )


def deep_forests():
    for name in ("satimage", "letter"):
        X, y, rows, _ = table(name)
        random = np.random.default_rng(0)
        rows = random.choice(rows, 100_000) + random.normal(0, 0.05, (100_000, X.shape[1])) * X.std(axis=0)
        yield forest_contest(f"Forest predict, 100 deep trees, 100,000 rows like {name}", X, y, rows, 2)


TARGETS = [stumps_fit]
WIDE = [deep_forests]
