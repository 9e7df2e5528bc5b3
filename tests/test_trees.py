"""Forests and boosted trees, against slow references and scikit-learn."""

import numpy as np
import pytest
from scipy import sparse, special
from sklearn.ensemble import RandomForestClassifier

import classwise as cw
from classwise.methods.trees.ranking import ranked
from tests.support import blobs

pytestmark = pytest.mark.kernels


def plain_totals(rule, X):
    """Follows each tree with NumPy, and adds up its leaves."""
    X = ((X - rule.centre) * rule.gain).astype(np.float32)
    totals, rows = np.zeros((len(X), rule.class_count)), np.arange(len(X))
    for root in rule.roots[:-1]:
        at = np.full(len(X), root)
        while (moving := rule.lefts[at] > 0).any():
            right = X[rows, rule.features[at] * moving] > rule.thresholds[at]
            at = np.where(moving, root + rule.lefts[at] + right, at)
        for outcome in np.unique(rule.features[at]):
            reached, mixed = rule.features[at] == outcome, int(outcome) - rule.class_count
            if mixed < 0:
                totals[reached, outcome] += 1
            else:
                span = slice(*rule.starts[mixed : mixed + 2])
                totals[np.ix_(reached, rule.classes[span])] += rule.shares[span]
    return totals


@pytest.mark.parametrize("rows", [1, 700, 5000])  # Few rows walk the trees, and many are sliced.
@pytest.mark.parametrize("options", [{}, {"depth": 3}, {"min_leaf": 7}, {"min_leaf": 10**6}], ids=str)
def test_a_forest_gives_the_mean_of_its_leaves(rows, options):
    X, y = blobs(3000, 19, 5)
    X[:, 1::2] = X[:, 1::2].round()
    forest, queries = cw.ForestClassifier(21, **options).fit(X, y), blobs(5000, 19, seed=1)[0][:rows].round(2)
    expected = plain_totals(forest.model_.rule, queries) / 21
    assert np.allclose(forest.predict_proba(queries), expected, atol=1e-10)
    assert (forest.model_.rule._sliced is not None) == (rows == 5000)
    assert np.allclose(expected[np.arange(rows), forest.predict(queries)], expected.max(axis=1), atol=1e-14)


@pytest.mark.parametrize("rows", [700, 5000])
@pytest.mark.parametrize(("classes", "depth"), [(2, 6), (4, 1), (4, 9)])
def test_boosted_trees_give_the_softmax_of_their_leaves(rows, classes, depth):
    X, y = blobs(6000, 7, classes)
    booster, queries = cw.BoostedTreesClassifier(6, depth).fit(X, y), blobs(rows, 7, seed=1)[0]
    rule = booster.model_.rule
    expected = special.softmax(-(plain_totals(rule, queries) + rule.offsets) / 2, axis=1)
    assert np.allclose(booster.predict_proba(queries), expected, atol=1e-12)
    queries[5, 3] = np.nan
    assert np.flatnonzero(booster.model_.classify(queries).codes < 0).tolist() == [5]


def plain_boosting(X, y, rounds, depth, rate=0.15):
    """Newton boosting by exhaustive search."""
    scores = np.tile(np.log(np.bincount(y)), (len(y), 1))
    sides = [X[:, j] <= value for j in range(X.shape[1]) for value in np.unique(X[:, j])[:-1]]

    def grow(rows, g, h, depth, out):
        def merit(part):
            return g[part].sum() ** 2 / (h[part].sum() + 1)

        def weight(part):
            return h[part].sum() + abs(g[part].sum())

        allowed = [side for side in sides if depth and min(weight(rows & side), weight(rows & ~side)) >= 0.1]
        side = max(allowed, key=lambda side: merit(rows & side) + merit(rows & ~side), default=None)
        if side is None or merit(rows & side) + merit(rows & ~side) <= 1.0001 * merit(rows):
            out[rows] += rate * np.clip(-g[rows].sum() / (h[rows].sum() + 1), -2, 2)
        else:
            grow(rows & side, g, h, depth - 1, out)
            grow(rows & ~side, g, h, depth - 1, out)

    for _ in range(rounds):
        for k, p in enumerate(special.softmax(scores, axis=1).T):
            grow(np.ones(len(y), bool), p - (y == k), p * (1 - p), depth, scores[:, k])
    return special.softmax(scores, axis=1)


def test_boosted_trees_equal_plain_newton_boosting():
    X, y = blobs(600, 4, 3)
    X = (X * 2).round()
    found = cw.BoostedTreesClassifier(4, 2).fit(X, y).predict_proba(X)
    assert np.allclose(found, plain_boosting(X, y, 4, 2), atol=1e-4)


def test_a_small_node_takes_the_split_with_the_best_gini_gain():
    X = np.column_stack([np.arange(24.0), np.arange(24) % 5, np.arange(24) % 7])
    forest = cw.ForestClassifier(30, depth=1, split_features=3).fit(X, X[:, 0] > 11)
    assert set(forest.model_.rule.features[forest.model_.rule.roots[:-1]]) == {0}
    assert set(forest.predict_proba(X[[0, 23]]).ravel().round(9)) == {0, 1}


def test_a_forest_is_as_accurate_as_scikit_learns():
    X, y = blobs(9000, 12, 5, spread=3)
    ours, theirs = (kind().fit(X[:3000], y[:3000]) for kind in (cw.ForestClassifier, RandomForestClassifier))
    assert ours.score(X[3000:], y[3000:]) > theirs.score(X[3000:], y[3000:]) - 0.012


def test_ranks_keep_the_order_and_their_edges_give_them_back():
    random = np.random.default_rng(0)
    X = np.column_stack([random.lognormal(0, 8, 5000), random.integers(-3, 4, 5000), 1e9 + random.random(5000)])
    ranking = ranked(cw.Samples.of(X, random.integers(0, 3, 5000)), 256)
    values = ((X - ranking.centre) * ranking.gain).astype(np.float32)
    for j, ranks in enumerate(ranking.columns(np.arange(3), 5000)):
        edges = ranking.ranks.edges[ranking.ranks.offsets[j] : ranking.ranks.offsets[j + 1]]
        assert np.array_equal(np.searchsorted(edges, values[:, j]), ranks)
        assert min(len(np.unique(X[:, j])), 250) <= len(edges) <= 256


def test_a_forest_resolves_a_16_bit_feature():
    x = np.random.default_rng(0).integers(0, 2**16, (40_000, 1)).astype(np.uint16)
    y = x[:, 0] // 100 % 2
    assert cw.ForestClassifier(5).fit(x[:30_000], y[:30_000]).score(x[30_000:], y[30_000:]) > 0.96


@pytest.mark.parametrize("kind", [cw.ForestClassifier, cw.BoostedTreesClassifier])
def test_six_rows_in_a_long_tail_are_not_lost(kind):
    random = np.random.default_rng(0)
    X, y = random.lognormal(0, 1, (40_012, 4)), random.integers(0, 2, 40_012)
    X[y == 1, 1] *= 3
    X[-12:, 0], y[-12:] = random.uniform(300, 400, 12), 2
    X[[-12, -11], 0] = 300, 400
    assert np.mean(kind().fit(X[:-6], y[:-6]).predict(X[-6:]) == 2) > 0.8


def test_balanced_weights_help_a_rare_class():
    random = np.random.default_rng(0)
    y = (random.random(20_000) < 0.02).astype(int)
    X = random.standard_normal((20_000, 4)) + y[:, None]

    def recall(class_weight):
        return cw.ForestClassifier(50, class_weight).fit(X[:8000], y[:8000]).predict(X[8000:][y[8000:] == 1]).mean()

    assert recall("balanced") > recall(None) + 0.2


@pytest.mark.parametrize("kind", [cw.ForestClassifier, cw.BoostedTreesClassifier, cw.BoostedStumpsClassifier])
def test_sparse_rows_grow_the_trees_of_dense_ones(kind):
    X, y = blobs(500, 60, spread=12)
    X[abs(X) < 4.5] = 0
    assert np.mean(X != 0) < 0.05
    expected = kind().fit(X, y).predict_proba(X)
    assert np.allclose(kind().fit(sparse.csr_matrix(X), y).predict_proba(X), expected, atol=1e-4)
