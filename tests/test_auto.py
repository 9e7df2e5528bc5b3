"""The choice of method, features and smoothing."""

import numpy as np
from sklearn.metrics import f1_score

import classwise as cw
from tests.support import SCENES, needs_shared, read_raster, write_raster


def test_auto_finds_texture_where_labels_have_boundaries_and_not_in_drawn_areas(fields, out, tmp_path):
    random = np.random.default_rng(0)
    truth = np.kron(random.integers(0, 2, (6, 6)), np.ones((25, 25), int))
    image = write_raster(tmp_path / "i.tif", random.normal(0, 1 + truth))
    report = cw.map_scene(
        image, write_raster(tmp_path / "l.tif", truth + 1, "uint8"), out, auto=True, max_per_class=1500
    )
    assert any(feature.startswith("std") for feature in report.model.recipe.features)
    assert report.validation.accuracy > 0.9 and (read_raster(out) == truth + 1).mean() > 0.9
    assert {trial["step"] for trial in report.to_dict()["search"]["trials"]} == {"features", "method", "smoothing"}
    drawn = cw.train(fields[0], labels=fields[1], auto=True, method="gaussian")
    assert not drawn.model.recipe.features and max(trial.choice.smooth for trial in drawn.search.trials) == 5


def test_choosing_does_not_inflate_the_accuracy(tmp_path):
    """On noise, the best of the trials is above chance, and what is reported lacks that gain."""
    best, reported = [], []
    for seed in range(6):
        random = np.random.default_rng(seed)
        image = write_raster(tmp_path / "i.tif", random.normal(size=(3, 10, 10)))
        labels = write_raster(tmp_path / "l.tif", random.integers(1, 3, (10, 10)), "uint8")
        report = cw.train(image, labels=labels, auto=True, trees=10, rounds=10)
        best.append(max(trial.scores.accuracy for trial in report.search.trials))
        reported.append(report.validation.accuracy)
    assert np.mean(reported) < np.mean(best) - 0.03


@needs_shared
def test_auto_reaches_its_target_on_dubai(out):
    folder = SCENES / "dubai_dense/tile2"
    labels = read_raster(folder / "labels_part_005.tif")
    chosen = np.random.default_rng(0).choice(np.flatnonzero(labels != 6), 20_000, replace=False)
    sparse = np.zeros_like(labels)
    sparse.flat[chosen] = labels.flat[chosen]
    cw.predict(
        cw.train(folder / "image_part_005.jpg", labels=sparse, auto=True).model, folder / "image_part_004.jpg", out
    )
    truth = read_raster(folder / "labels_part_004.tif")
    truth, found = truth[truth != 6], read_raster(out)[truth != 6]
    assert (truth == found).mean() > 0.84 and f1_score(truth, found, labels=np.unique(truth), average="macro") > 0.66
