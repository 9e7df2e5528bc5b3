"""The targets for forests, boosted trees and kernel SVMs, on data whose classes overlap."""

import sys
from functools import cache, partial

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearnex import ensemble as onedal_ensemble
from sklearnex import svm as onedal_svm
from xgboost import XGBClassifier

import classwise as cw
from benchmarks.contest import Contest, accuracy_check
from benchmarks.inputs import WORK, covtype, hard_pixels, hard_scene, table
from classwise.samples import dense

TABLES = ["satimage", "letter", "usps"]
ACCURACY = {
    "forest": {"satimage": 91.1, "letter": 96.2, "usps": 95.6, "covtype": 92.2},
    "boosted-trees": {"satimage": 91.0, "letter": 96.8, "usps": 96.3},
    "kernel-svm": {"satimage": 90.4, "letter": 97.1, "usps": 97.6},
}


@cache
def data(name):
    """Training rows and labels, then test rows and labels: float32, which suits every peer, and labels from 0."""
    if name.endswith("pixels"):
        X, y, rows, labels = hard_pixels(int(name.split()[0].replace(",", "")))
    else:
        X, y, rows, labels = covtype() if name == "covtype" else table(name)
    classes = np.unique(y)
    X, rows = (dense(part).astype(np.float32, "C") for part in (X, rows))
    return X, np.searchsorted(classes, y), rows, np.searchsorted(classes, labels)


@cache
def standardised(name):
    X, y, rows, labels = data(name)
    scaler = StandardScaler().fit(X)
    return scaler.transform(X), y, scaler.transform(rows), labels


def queries(rows, count):
    """Test rows, repeated with noise where there are too few."""
    if len(rows) >= count:
        return rows[:count]
    random = np.random.default_rng(0)
    return (random.choice(rows, count) + random.normal(0, 0.05, (count, rows.shape[1])) * rows.std(axis=0)).astype("f4")


def forests():
    return cw.ForestClassifier(), {
        "oneDAL": onedal_ensemble.RandomForestClassifier(n_jobs=-1, random_state=0),
        "scikit-learn": RandomForestClassifier(n_jobs=-1, random_state=0),
    }


def boosters():
    return cw.BoostedTreesClassifier(), {"XGBoost": XGBClassifier(), "LightGBM": LGBMClassifier(verbose=-1)}


def machines():
    options = {"C": 10, "gamma": "auto"}
    return cw.KernelSVMClassifier(), {"oneDAL": onedal_svm.SVC(**options), "scikit-learn": SVC(**options)}


def contests(entrants, name, load, fit_target, count=0, targets=None):
    """A fit, and then each way to predict with the models that it left."""
    (ours, peers), (X, y, rows, labels) = entrants(), load(name)
    check = accuracy_check(rows[:20_000], labels[:20_000], ACCURACY[ours.name].get(name, 0))
    fits = {peer: partial(model.fit, X, y) for peer, model in peers.items()}
    yield Contest(f"{ours.name} fit, {name}", partial(ours.fit, X, y), fits, fit_target, check)
    for call, target in (targets or {}).items():
        many = queries(rows, count)
        calls = {peer: partial(getattr(model, call), many) for peer, model in peers.items()}
        yield Contest(f"{ours.name} {call}, {count:,} rows, {name}", partial(getattr(ours, call), many), calls, target)


def forest():
    for name in ("satimage", "letter", "5,000 pixels", "100,000 pixels"):
        yield from contests(forests, name, data, 3, 200_000, {"predict": 5, "predict_proba": 3})
    for name in ("usps", "covtype"):
        yield from contests(forests, name, data, 2)


def boosted_trees():
    for name in (*TABLES, "5,000 pixels", "20,000 pixels", "100,000 pixels"):
        yield from contests(boosters, name, data, 2, 50_000, {"predict": 5})


def kernel_svm():
    for name in (*TABLES, "5,000 pixels", "20,000 pixels"):
        yield from contests(machines, name, standardised, 2, 50_000, {"predict": 6})


def forest_scene():
    scene, labels = hard_scene()
    ours = f"classwise map {scene} --labels {labels} --method forest --max-per-class 20000 -o {WORK}/ours.tif"
    peer = f"{sys.executable} -m benchmarks.forest_peer {scene} {labels} 20000 {WORK}/onedal.tif"
    yield Contest("forest, the hard scene, file to file", ours, {"oneDAL and rasterio": peer}, 4)


def large_fits():
    yield from contests(boosters, "covtype", data, None)
    yield from contests(machines, "100,000 pixels", standardised, 2)


TARGETS = [forest, boosted_trees, kernel_svm, forest_scene]
WIDE = [large_fits]
