"""Every method, through every interface, on simulated inputs of many shapes."""

import sys
from functools import partial

import numpy as np
import pandas as pd
import rasterio
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearnex import ensemble, neighbors, svm
from xgboost import XGBClassifier

from benchmarks.contest import Contest, installed, same_labels
from benchmarks.inputs import POLYGONS, WORK, blobs, made, scene
from benchmarks.peers import OPTIONS, peer_for
from classwise.estimators import Classifier
from classwise.methods.registry import METHODS

SHAPES = {
    "tiny": (150, 4, 3, np.float64),
    "usual": (15_000, 9, 5, np.int16),
    "tenfold": (150_000, 9, 5, np.float32),
    "wide": (6000, 150, 4, np.float32),
    "many classes": (12_000, 13, 40, np.float64),
}
SPARSE_METHODS = ("euclidean", "knn", "svm", "boosted-stumps", "forest")  # Those whose peers take sparse rows.
SAME_RULE = ("euclidean", "mahalanobis", "gaussian", "naive-bayes", "spectral-angle")
MOST_QUERIES = 15_000  # For the methods whose time grows with the training rows.
FASTER_PEERS = {
    "knn": ("oneDAL", neighbors.KNeighborsClassifier),
    "forest": ("oneDAL", partial(ensemble.RandomForestClassifier, n_jobs=-1, random_state=0)),
    "boosted-trees": ("XGBoost", XGBClassifier),
    "kernel-svm": ("oneDAL", lambda: make_pipeline(StandardScaler(), svm.SVC(C=10, gamma="auto"))),
}


def dense_rows(rows, features, classes, dtype):
    X, y = blobs(2 * rows, features, classes, seed=rows, spread=4)
    X = (X * 150 + 400).astype(dtype)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def sparse_rows(rows=4000, features=20_000, classes=6, words=60):
    random = np.random.default_rng(0)
    y = np.arange(2 * rows) % classes
    topical = random.random((2 * rows, words)) < 0.3
    columns = (random.zipf(1.2, topical.shape) + topical * 997 * (y[:, None] + 1)) % features
    X = sparse.csr_matrix((np.ones(columns.size), (np.repeat(np.arange(2 * rows), words), columns.ravel())))
    return X[:rows], y[:rows], X[rows:], y[rows:]


def agreement(method, truth):
    """The same labels where both use one rule; elsewhere, about as many right."""
    if method in SAME_RULE:
        return same_labels(0.97)

    def check(ours, peers):
        right, theirs = np.mean(ours == truth), max(np.mean(labels == truth) for labels in peers.values())
        assert right >= theirs - 0.05, f"{right:.1%} are right, against {theirs:.1%}"
        return f"{right:.1%} right, peer {theirs:.1%}"

    return check


def _cells(method, shape, X, y, rows, truth):
    peers = {"peer": peer_for(method, y.max() + 1)}
    if method in FASTER_PEERS and not sparse.issparse(X):
        name, make = FASTER_PEERS[method]
        peers = {name: make()} | ({} if shape == "tenfold" and method != "knn" else peers)  # It would take minutes.
    if method in ("knn", "kernel-svm"):
        rows, truth = rows[:MOST_QUERIES], truth[:MOST_QUERIES]
    if method == "kernel-svm":
        X, y = X[: 2 * MOST_QUERIES], y[: 2 * MOST_QUERIES]
    ours, agree = Classifier.for_method(method)(**OPTIONS.get(method, {})), agreement(method, truth)

    def cell(job, call, labels):
        def check(answer, answers):
            return agree(labels(answer), {name: labels(other) for name, other in answers.items()})

        calls = {name: partial(call, peer) for name, peer in peers.items()}
        return Contest(f"{method}, {job}, {shape}", partial(call, ours), calls, 2, labels and check, repeats=3)

    def probabilities(model):
        return getattr(model, "predict_proba", None) or model.decision_function

    # NearestCentroid's probabilities follow another rule than its labels.
    most_probable = None if method == "euclidean" else partial(np.argmax, axis=1)
    # A library is indexed at its first search, so fitting alone would flatter k-NN.
    if method == "knn":
        yield cell("fit and predict", lambda model: model.fit(X, y).predict(rows), np.asarray)
    else:
        yield cell("fit", lambda model: model.fit(X, y), None)
    yield cell("predict", lambda model: model.predict(rows), np.asarray)
    yield cell("probabilities", lambda model: probabilities(model)(rows), most_probable)
    if shape == "usual":
        yield cell("200 single rows", lambda model: [model.predict(rows[at : at + 1]) for at in range(200)], None)


def estimators():
    for method in METHODS:
        for shape, size in SHAPES.items():
            yield from _cells(method, shape, *dense_rows(*size))
        if method in SPARSE_METHODS:
            yield from _cells(method, "sparse", *sparse_rows())


def _flags(method):
    return " ".join([f"--method {method}", *(f"--{key} {value}" for key, value in OPTIONS.get(method, {}).items())])


def _csv_files(shape):
    X, y, rows, truth = dense_rows(*SHAPES[shape])
    tables = {"train": (X, y), "test": (rows, truth)}
    frames = {key: pd.DataFrame(X).add_prefix("x").assign(**{"class": y}) for key, (X, y) in tables.items()}
    return *(made(f"{shape}-{key}.csv", partial(frame.to_csv, index=False)) for key, frame in frames.items()), truth


def _same_tables(method, truth, *_):
    ours, theirs = (pd.read_csv(WORK / name)["predicted"].to_numpy() for name in ("ours.csv", "peer.csv"))
    return agreement(method, truth)(ours, {"peer": theirs})


def _same_maps(*_):
    ours, theirs = (rasterio.open(WORK / name).read() for name in ("ours.tif", "peer.tif"))
    return same_labels(0.85)(ours, {"peer": theirs})


def commands():
    for method in METHODS:
        for shape in ("tiny", "usual"):
            train, test, truth = _csv_files(shape)
            ours = (
                f"classwise train {train} {_flags(method)} -o {WORK}/m.cw && "
                f"classwise predict {WORK}/m.cw {test} -o {WORK}/ours.csv"
            )
            peer = {"peer script": f"{sys.executable} -m benchmarks.peers {method} {train} {test} {WORK}/peer.csv"}
            check = partial(_same_tables, method, truth)
            yield Contest(f"{method}, train and predict commands, {shape} CSV", ours, peer, None, check, repeats=1)
        ours = f"classwise map {scene(1500)} --labels {POLYGONS} {_flags(method)} --folds 0 -o {WORK}/ours.tif"
        peer = {
            "peer script": (
                f"{sys.executable} -m benchmarks.tiled_peer {method} {scene(1500)} {POLYGONS} {WORK}/peer.tif"
            )
        }
        yield Contest(f"{method}, map command, 1,500 x 1,500 scene", ours, peer, None, _same_maps, repeats=1)


def drop_ins():
    for shape in ("tiny", "usual", "tenfold"):
        X, y, *_ = dense_rows(*SHAPES[shape])
        data = made(
            f"{shape}.libsvm", lambda path, X=X, y=y: dump_svmlight_file(X / 500, y, str(path), zero_based=False)
        )
        peers = installed({"liblinear-train": f"liblinear-train -q -s 2 {data} {WORK}/peer.model"})
        yield Contest(f"learn2classify, {shape}", f"learn2classify {data} {WORK}/m.cw", peers, None, repeats=2)
        peers = installed({"liblinear-predict": f"liblinear-predict {data} {WORK}/peer.model {WORK}/peer.out"})
        yield Contest(f"classify, {shape}", f"classify {data} {WORK}/m.cw {WORK}/results", peers, None, repeats=2)
        train, test, _ = _csv_files(shape)
        peers = {"peer script": f"{sys.executable} -m benchmarks.peers knn {train} {test} {WORK}/peer.csv"}
        yield Contest(f"vclasf, {shape}", f"vclasf kf={train} uf={test} nn=5 of={WORK}/o.vx", peers, None, repeats=1)


def processors():
    for cpu in ("haswell", "generic"):
        ours = f"NUMBA_CPU_NAME={cpu} classwise map {scene()} --labels {POLYGONS} -o {WORK}/ours.tif"
        yield Contest(f"Gaussian, the scene, kernels built for a {cpu} CPU", ours, {}, repeats=2)


WIDE = [estimators, commands, drop_ins, processors]
