"""Fill, stray values and other units, which would spoil a model or a map unseen."""

import numpy as np
import pytest

import classwise as cw
from tests.support import (
    T_X,
    T_Y,
    read_raster,
    run,
    saved,
    write_raster,
)


@pytest.mark.parametrize("method", ["gaussian", "euclidean", "mixture", "svm", "knn", "boosted-bayes", "auto"])
@pytest.mark.parametrize("stray", [1e20, -3.4e38])
def test_one_stray_value_spoils_no_model(table, tmp_path, method, stray):
    clean = saved(table[200:], tmp_path / "test.csv")
    expected = cw.train(saved(table[:200], tmp_path / "a.csv"), method=method, verify=clean).scores.accuracy
    table.loc[17, "b"] = stray
    found = cw.train(saved(table[:200], tmp_path / "b.csv"), method=method, verify=clean).scores.accuracy
    assert found == pytest.approx(expected, abs=0.031)


@pytest.mark.parametrize(
    ("fill", "dtype"),
    [
        (-9999, "float32"),
        (-32768, "int16"),
        (32767, "int16"),
        (-9999.9, "float32"),
        (-3.4e38, "float32"),
        (0, "uint16"),
    ],
)
def test_undeclared_fill_is_nodata(fields, tmp_path, out, fill, dtype):
    values = read_raster(fields[0]).astype(dtype)
    values[:, :, :15] = fill
    image = write_raster(tmp_path / "i.tif", values, dtype)
    done = run("classwise", "map", image, "--labels", fields[1], "-o", out)
    assert "--nodata none" in done.stderr
    assert (read_raster(out)[:, :15] == 0).all()
    assert np.mean(read_raster(out)[:, 15:] == fields[2][:, 15:]) > 0.9
    cw.classify_raster(cw.train(fields[0], labels=fields[1]).model, image, out, nodata="none", as_is=True)
    assert read_raster(out).all()


@pytest.mark.parametrize("change", [lambda x: x + 1000, lambda x: x * 10_000.0], ids=["offset", "scale"])
def test_a_scene_in_other_units_stops_the_job(fields, tmp_path, out, change):
    cw.train(fields[0], tmp_path / "m.cw", labels=fields[1])
    image = write_raster(tmp_path / "i.tif", change(read_raster(fields[0])))
    assert "--band-" in run("classwise", "predict", tmp_path / "m.cw", image, "-o", out, status=1).stderr
    assert not out.exists()


def test_fill_in_a_table_is_neither_trained_on_nor_classified(table, tmp_path):
    table.loc[::10, "a"] = -3.4e38
    report = cw.train(saved(table, tmp_path / "t.csv"), method="euclidean", folds=3)
    assert report.model.counts.sum() == 270
    assert report.validation.accuracy > 0.9
    assert sum(cw.predict(report.model, tmp_path / "t.csv", tmp_path / "p.csv").predicted.values()) == 270


def test_the_lowest_int16_is_fill(tmp_path):
    model = cw.GaussianClassifier().fit(T_X + 1000, T_Y)
    np.savez(tmp_path / "rows.npz", X=np.array([[1000, 1000], [-32768, 1000], [1011, 1011]], np.int16))
    with pytest.warns(cw.ClasswiseWarning, match="1 row with a missing value"):
        cw.predict(model, tmp_path / "rows.npz", tmp_path / "o.csv")
