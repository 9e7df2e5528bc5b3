"""The nearest-neighbour targets. Every time includes building the index."""

import faiss
import numpy as np
from pykdtree.kdtree import KDTree
from sklearn.neighbors import KNeighborsClassifier
from sklearnex.neighbors import KNeighborsClassifier as OneDALClassifier

import classwise as cw
from benchmarks.contest import Contest
from benchmarks.inputs import hard_pixels, table
from classwise.samples import dense


def knn_contest(name, X, y, queries, k, target, entrants=("oneDAL", "faiss", "scikit-learn"), classify=False):
    library, asked = (np.ascontiguousarray(rows, np.float32) for rows in (X, queries))

    def answer(model, library, queries):
        return model.fit(library, y).predict(queries) if classify else model.fit(library, y).kneighbors(queries)[0]

    def by_faiss():
        index = faiss.IndexFlatL2(library.shape[1])
        index.add(library)
        return index.search(asked, k)[0] ** 0.5

    peers = {
        "oneDAL": lambda: answer(OneDALClassifier(k, algorithm="brute"), library, asked),
        "oneDAL kd-tree": lambda: answer(OneDALClassifier(k, algorithm="kd_tree"), library, asked),
        "scikit-learn": lambda: answer(KNeighborsClassifier(k, n_jobs=-1), library, asked),
        "faiss": by_faiss,
        "pykdtree": lambda: KDTree(library).query(asked, k)[0].reshape(-1, k),
    }

    def check(ours, peers):
        theirs = [other for other in peers.values() if other.shape == ours.shape]
        share = max(np.isclose(ours, other, rtol=1e-3).mean() for other in theirs)
        assert share > 0.99
        return f"{share:.2%} of {'labels' if classify else 'distances'} agree"

    return Contest(
        name, lambda: answer(cw.KNNClassifier(k), X, queries), {key: peers[key] for key in entrants}, target, check
    )


def random_rows(rows, queries, features):
    random = np.random.default_rng(features)
    return (
        random.standard_normal((rows, features), np.float32),
        np.arange(rows) % 10,
        random.standard_normal((queries, features), np.float32),
    )


TREES = ("oneDAL kd-tree", "pykdtree", "scikit-learn")


def knn_mnist():
    X, y, queries, _ = table("mnist")
    yield knn_contest("Exact 5-NN, MNIST", dense(X).astype(np.float32), y, dense(queries).astype(np.float32), 5, 6)


def knn_random():
    for features in (16, 128, 784):
        yield knn_contest(
            f"Exact 5-NN, random 51,200 x 8,000, {features} features", *random_rows(51_200, 8000, features), 5, 2
        )


def knn_pixels():
    for rows in (5000, 100_000):
        for k, target in ((5, 4), (50, 2)):
            name = f"Exact {k}-NN, 200,000 hard pixels among {rows:,}"
            yield knn_contest(name, *hard_pixels(rows)[:3], k, target, TREES)


def knn_extremes():
    for k in (1, 50):
        yield knn_contest(f"Exact {k}-NN, random 51,200 x 8,000, 64 features", *random_rows(51_200, 8000, 64), k, 2)
    yield knn_contest("Exact 5-NN, one query, 51,200 x 128", *random_rows(51_200, 1, 128), 5, 2)
    yield knn_contest("Exact 5-NN, 1M x 50,000, 6 features", *random_rows(1_000_000, 50_000, 6), 5, 2, TREES)
    yield knn_contest("Exact 5-NN, 1M x 2,000, 32 features", *random_rows(1_000_000, 2000, 32), 5, 2)


TARGETS = [knn_mnist, knn_random, knn_pixels]
WIDE = [knn_extremes]
