"""The SVM and LIBSVM targets."""

import os
import re

import numpy as np
from liblinear import liblinearutil
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.linear_model import RidgeClassifier
from sklearn.multiclass import OneVsOneClassifier
from sklearn.svm import SVC, LinearSVC

import classwise as cw
from benchmarks.contest import Contest, accuracy_check, installed, same_labels
from benchmarks.inputs import WORK, blobs, made, scene_pixels, table, table_files


def liblinear(X, y, solver):
    """Training alone: the rows are put in LIBLINEAR's form beforehand."""
    problem = liblinearutil.problem(y, sparse.csr_matrix(X))
    return lambda: liblinearutil.train(problem, f"-q -s {solver} -m {os.cpu_count()}")


def svm_fit():
    X, y, *test = table("mnist")
    scaled = X / 255
    linear = {"LIBLINEAR multicore -s 2": liblinear(scaled, y, 2)}
    ridge = {"one-vs-one ridge": lambda: OneVsOneClassifier(RidgeClassifier()).fit(rows, y) and None}
    rows = scaled.toarray().astype(np.float32)
    ours = cw.SVMClassifier(loss="least-squares")
    yield Contest("Least-squares SVM fit, MNIST", lambda: ours.fit(X, y), linear | ridge, 10, accuracy_check(*test))
    paired = {"one-vs-one LinearSVC": lambda: OneVsOneClassifier(LinearSVC(), n_jobs=-1).fit(scaled, y) and None}
    yield Contest(
        "Squared-hinge SVM fit, MNIST",
        lambda: cw.SVMClassifier().fit(X, y),
        linear | paired,
        4,
        accuracy_check(*test, 94.2),
    )


def sparse_svm_fit():
    X, y, *test = table("sector")
    ours = cw.SVMClassifier(ensemble="1vr", scale="none")
    peers = {"LIBLINEAR multicore -s 1": liblinear(X, y, 1), "LinearSVC": lambda: LinearSVC(tol=0.1).fit(X, y)}
    yield Contest("SVM fit, 1vr, unscaled, sector", lambda: ours.fit(X, y), peers, 4, accuracy_check(*test, 94.1))
    train, _ = table_files("sector")
    yield Contest(
        "SVM train, 1v1, 105 classes x 55,197 features",
        f"classwise train {train} --method svm -o {WORK}/m.cw",
        {},
        repeats=1,
    )


def svm_predict():
    X, y, rows, _ = table("letter")
    ours, theirs = cw.SVMClassifier().fit(X, y), SVC(kernel="linear", probability=True).fit(X, y)
    peers = {"SVC": lambda: theirs.predict_proba(rows).argmax(axis=1)}
    yield Contest(
        "SVM probabilities, letter", lambda: ours.predict_proba(rows).argmax(axis=1), peers, 10, same_labels(0.9)
    )
    X, y, pixels = scene_pixels(4_000_000)
    ours, theirs = cw.SVMClassifier().fit(X, y), OneVsOneClassifier(LinearSVC()).fit(X, y)
    peers = {"one-vs-one LinearSVC, labels only": lambda: theirs.predict(pixels)}
    yield Contest("SVM probabilities, 4M scene pixels", lambda: ours.predict_proba(pixels), peers, 12)


def nafla_commands():
    train, _ = table_files("mnist")
    peers = installed({"liblinear-train -s 2": f"liblinear-train -q -s 2 {train} {WORK}/peer.model"})
    yield Contest("learn2classify, MNIST", f"learn2classify {train} {WORK}/m.cw", peers, 10)

    train, test = table_files("usps")
    ours = f"learn2classify {train} {WORK}/m.cw && classify {test} {WORK}/m.cw {WORK}/results"
    theirs = (
        f"svm-train -q -t 0 -b 1 {train} {WORK}/peer.model && svm-predict -b 1 {test} {WORK}/peer.model {WORK}/peer.out"
    )

    def correct(*_):
        return re.match(r"\d+ out of \d+", (WORK / "results").read_text())[0]

    yield Contest(
        "learn2classify then classify, USPS", ours, installed({"svm-train and svm-predict": theirs}), 2, correct
    )

    for rows in (122_397, 1_223_970):
        X, y = blobs(rows, 27, 5)
        train = made(
            f"tones{rows}.libsvm",
            lambda path, X=X, y=y: dump_svmlight_file(X.round(5), y + 1, str(path), zero_based=False),
        )
        peers = installed({"liblinear-train -s 2": f"liblinear-train -q -s 2 {train} {WORK}/peer.model"})
        yield Contest(
            f"learn2classify, simulated {rows:,} x 27, 5 classes", f"learn2classify {train} {WORK}/m.cw", peers
        )


def read_libsvm():
    def equal(ours, peers):
        assert abs(ours.X - peers["load_svmlight_file"][0]).max() == 0
        return "equal to the bit"

    for name in ("mnist", "usps", "sector"):
        path = table_files(name)[0]
        peers = {"load_svmlight_file": lambda path=path: load_svmlight_file(path)}
        yield Contest(
            f"Read LIBSVM, {name}, {path.stat().st_size / 1e6:.0f} MB",
            lambda path=path: cw.read_table(path),
            peers,
            15,
            equal,
        )


TARGETS = [svm_fit, sparse_svm_fit, svm_predict, nafla_commands, read_libsvm]
