"""A forest trained, validated and mapped by oneDAL on all cores: forest_peer SCENE LABELS CAP MAP."""

import sys

import numpy as np
import rasterio
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearnex.ensemble import RandomForestClassifier

from benchmarks.tiled_peer import on_threads


def main(scene, labels, cap, output):
    with rasterio.open(labels) as dataset:
        y = dataset.read(1)
    with rasterio.open(scene) as dataset:
        X = dataset.read(window=((0, y.shape[0]), (0, y.shape[1]))).reshape(dataset.count, -1).T.astype(np.float32)
        windows = [window for _, window in dataset.block_windows()]
        profile = dataset.profile | {"count": 1, "zlevel": 1}
    random = np.random.default_rng(0)
    rows = np.concatenate([random.permutation(np.flatnonzero(y == k))[: int(cap)] for k in np.unique(y[y > 0])])
    blocks = rows // y.shape[1] // 50 * 100 + rows % y.shape[1] // 50
    forest = RandomForestClassifier(n_jobs=-1, random_state=0)
    print(cross_val_score(forest, X[rows], y.flat[rows], groups=blocks, cv=GroupKFold()).mean())
    forest.fit(X[rows], y.flat[rows])

    def classify(tile):
        return forest.predict(tile.reshape(-1, tile.shape[2]).astype(np.float32)).reshape(tile.shape[:2])

    with rasterio.open(output, "w", **profile) as out:
        for window, classes in zip(windows, on_threads(classify, scene, windows), strict=True):
            out.write(classes, 1, window=window)


if __name__ == "__main__":
    main(*sys.argv[1:])
