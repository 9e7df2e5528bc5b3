"""For each method, the options under which it does the same job as another library's estimator, and that estimator.

As a script, it is the whole job on tables with pandas: peers.py METHOD TRAIN.csv TEST.csv OUTPUT.csv.
"""

import sys

import numpy as np

OPTIONS = {"mixture": {"components": 2}, "boosted-stumps": {"rounds": 50}, "boosted-bayes": {"rounds": 10}}


class Mixtures:
    def fit(self, X, y):
        from sklearn.mixture import GaussianMixture

        self.classes_ = np.unique(y)
        self.mixtures = [GaussianMixture(2, random_state=0).fit(X[y == k].astype(float)) for k in self.classes_]
        return self

    def _scores(self, X):
        return np.column_stack([mixture.score_samples(X) for mixture in self.mixtures])

    def predict(self, X):
        return self.classes_[self._scores(X).argmax(axis=1)]

    def predict_proba(self, X):
        from scipy.special import softmax

        return softmax(self._scores(X), axis=1)


class Angles:
    """It has no probabilities, so the angles stand in for them."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.means = np.array([X[y == k].mean(axis=0) for k in self.classes_])
        return self

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X):
        from spectral import spectral_angles

        return -spectral_angles(X[:, None].astype(np.float32), self.means)[:, 0]


def _one_vs_one():
    from sklearn.multiclass import OneVsOneClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MaxAbsScaler
    from sklearn.svm import LinearSVC

    return make_pipeline(MaxAbsScaler(), OneVsOneClassifier(LinearSVC()))


def peer_for(method, classes, jobs=-1):
    """Each library is imported only when it is needed, since scripts are timed whole."""
    equal = np.full(classes, 1 / classes)
    match method:
        case "euclidean":
            from sklearn.neighbors import NearestCentroid

            return NearestCentroid()
        case "mahalanobis":
            from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

            return LinearDiscriminantAnalysis("lsqr", priors=equal)
        case "gaussian":
            from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

            return QuadraticDiscriminantAnalysis(priors=equal)
        case "naive-bayes":
            from sklearn.naive_bayes import GaussianNB

            return GaussianNB(priors=equal)
        case "knn":
            from sklearn.neighbors import KNeighborsClassifier

            return KNeighborsClassifier(n_jobs=jobs)
        case "boosted-stumps":
            from lightgbm import LGBMClassifier

            return LGBMClassifier(max_depth=1, n_estimators=50, learning_rate=0.3, verbose=-1, n_jobs=jobs)
        case "boosted-bayes":
            from sklearn.ensemble import AdaBoostClassifier
            from sklearn.naive_bayes import GaussianNB

            return AdaBoostClassifier(GaussianNB(), n_estimators=10)
        case "boosted-trees":
            from lightgbm import LGBMClassifier

            return LGBMClassifier(verbose=-1, n_jobs=jobs)
        case "kernel-svm":
            from sklearn.pipeline import make_pipeline
            from sklearn.preprocessing import StandardScaler
            from sklearn.svm import SVC

            return make_pipeline(StandardScaler(), SVC(C=10, gamma="auto"))
        case "forest":
            from sklearn.ensemble import RandomForestClassifier

            return RandomForestClassifier(n_jobs=jobs, random_state=0)
    return {"mixture": Mixtures, "spectral-angle": Angles, "svm": _one_vs_one}[method]()


def main(method, train, test, output):
    import pandas as pd

    known = pd.read_csv(train)
    y = known.pop("class").to_numpy()
    model = peer_for(method, len(np.unique(y))).fit(known.to_numpy(), y)
    pd.DataFrame({"predicted": model.predict(pd.read_csv(test)[known.columns].to_numpy())}).to_csv(output, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
