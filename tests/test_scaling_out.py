import shutil
import subprocess
import sys

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import rasterio
import xarray as xr
from distributed import Client
from sklearn.datasets import dump_svmlight_file

import classwise as cw
from tests.support import ENVIRONMENT, blobs, fields_scene, read_raster, run, run_json

X, Y = blobs(30_000, 4, 3)
STREAMING = [
    cw.EuclideanClassifier(),
    cw.MahalanobisClassifier(),
    cw.GaussianClassifier(),
    cw.NaiveBayesClassifier(),
    cw.SpectralAngleClassifier(),
    cw.SVMClassifier(loss="least-squares"),
]


def assert_same_model(model, X, y, estimator):
    assert np.allclose(
        model.predict_proba(X[:500]),
        type(estimator)(**estimator.get_params()).fit(X, y).predict_proba(X[:500]),
        atol=1e-8,
    )


@pytest.mark.parametrize("estimator", STREAMING)
def test_batches_and_dask_chunks_give_the_model_of_all_rows(estimator):
    order = np.argsort(-Y, kind="stable")  # Classes turn up one by one, and a repeated feature calls for tuning.
    rows, labels = np.column_stack([X, X[:, 0]])[order], Y[order]
    batched = type(estimator)(**estimator.get_params())
    for part in np.array_split(np.arange(len(rows)), 7):
        batched.partial_fit(rows[part], labels[part])
    assert_same_model(batched, rows, labels, estimator)
    lazy = type(estimator)(**estimator.get_params()).fit(da.from_array(rows, (4000, 2)), labels)
    assert_same_model(lazy, rows, labels, estimator)
    assert np.array_equal(lazy.predict(da.from_array(rows, 7000)).compute(), lazy.predict(rows))
    assert np.array_equal(lazy.predict_proba(da.from_array(rows, 7000)).compute(), lazy.predict_proba(rows))


def test_partial_fit_goes_on_from_fit_and_keeps_declared_classes():
    estimator = cw.GaussianClassifier().fit(X[:9000], Y[:9000]).partial_fit(X[9000:], Y[9000:], classes=[0, 1, 2, 3])
    assert np.allclose(
        estimator.predict_proba(X), np.pad(cw.GaussianClassifier().fit(X, Y).predict_proba(X), ((0, 0), (0, 1)))
    )
    assert not hasattr(cw.SVMClassifier(), "partial_fit")


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("tables"), X.astype(np.float32).astype(float)
    rows[:20_000, 3] = 0  # The LIBSVM file grows wider on the way.
    frame = pd.DataFrame(rows, columns=list("abcd")).assign(**{"class": Y})
    frame.to_csv(folder / "t.csv", index=False)
    cw.convert(folder / "t.csv", folder / "t.parquet")
    dump_svmlight_file(rows, Y, str(folder / "t.libsvm"), zero_based=False)
    return folder, rows


@pytest.fixture
def small_batches(monkeypatch):
    for name in (
        "formats.tables.libsvm._BLOCK_BYTES",
        "formats.tables.frames.BLOCK_BYTES",
        "jobs.streaming._LEAST_BATCH_BYTES",
        "formats.tables.partitions.PARTITION_BYTES",
    ):
        monkeypatch.setattr(f"classwise.{name}", 100_000)


@pytest.mark.parametrize("name", ["t.csv", "t.libsvm"])
def test_a_streamed_table_gives_the_results_of_the_whole(tables, small_batches, tmp_path, name):
    folder, rows = tables
    cw.train(folder / name, tmp_path / "m.cw", method="svm", loss="least-squares")
    model = cw.load(tmp_path / "m.cw")
    assert_same_model(model, rows, Y, STREAMING[-1])
    cw.predict(model, folder / name, tmp_path / "p.csv")
    assert np.array_equal(pd.read_csv(tmp_path / "p.csv").predicted, model.predict(rows))
    assert cw.evaluate(model, folder / name).scores.correct == np.sum(model.predict(rows) == Y)
    assert cw.train(folder / name, method="knn", max_per_class=70).model.counts.tolist() == [70] * 3


def test_other_methods_say_when_the_rows_will_not_fit(tables, monkeypatch):
    monkeypatch.setattr("classwise.core.limits.memory_bytes", lambda: 10**6)
    monkeypatch.setattr("classwise.core.limits._ALWAYS_FITS", 0)
    with pytest.raises(cw.DataError, match="--max-per-class"):
        cw.train(tables[0] / "t.csv", method="forest")


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two worker processes on loopback."""

    def start(*words):
        return subprocess.Popen(
            [
                sys.executable,
                "-m",
                "dask",
                *words,
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
                "--scheduler-file",
                tmp_path / "scheduler.json",
            ],
            env=ENVIRONMENT,
            stderr=subprocess.DEVNULL,
            cwd="/",
        )

    processes = [
        start("scheduler", "--port", "0"),
        *(start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)),
    ]
    try:
        with Client(scheduler_file=tmp_path / "scheduler.json", timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_same_results_even_when_a_worker_is_killed(
    cluster, tables, fields, small_batches, monkeypatch, tmp_path
):
    (client, workers), (folder, rows), (image, areas, _) = cluster, tables, fields
    alone = cw.map_scene(image, areas, tmp_path / "alone.tif", majority=3)
    shared = run_json(
        "map",
        image.name,
        "--labels",
        areas,
        "-o",
        tmp_path / "a.tif",
        "--majority",
        "3",
        "--scheduler",
        client.scheduler.address,
        cwd=image.parent,
    )
    assert shared["validation"] == alone.to_dict()["validation"]
    assert np.array_equal(read_raster(tmp_path / "a.tif"), read_raster(tmp_path / "alone.tif"))

    def trained(name):
        cw.train(folder / name, tmp_path / "m.cw", method="svm", loss="least-squares")
        assert_same_model(model := cw.load(tmp_path / "m.cw"), rows, Y, STREAMING[-1])
        return model

    with cw.use_cluster(client):
        for name in ("t.csv", "t.libsvm", "t.parquet"):
            cw.predict(model := trained(name), folder / name, tmp_path / "p.csv")
            assert np.array_equal(pd.read_csv(tmp_path / "p.csv").predicted, model.predict(rows))
        (tmp_path / "bad").write_text((folder / "t.libsvm").read_text("utf-8") + "1 1:x\n")
        with pytest.raises(cw.DataError, match="line 30001"):
            cw.train(tmp_path / "bad")

        def kill_midway(done, total):
            if done == total // 4:
                workers[0].kill()

        monkeypatch.setattr("classwise.pipeline.painting._TASK_BYTES", 1)
        monkeypatch.setattr("classwise.raster.scene._WINDOW_BYTES", 1)
        cw.classify_raster(alone.model, image, tmp_path / "b.tif", majority=3, progress=kill_midway)
        assert workers[0].wait(10) != 0
        assert np.array_equal(read_raster(tmp_path / "b.tif"), read_raster(tmp_path / "alone.tif"))
        trained("t.csv")


def test_a_local_cluster(fields, tmp_path):
    cw.map_scene(*fields[:2], tmp_path / "alone.tif", save_model=tmp_path / "m.cw")
    run("classwise", "predict", "m.cw", fields[0], "-o", "a.tif", "--scheduler", "local", cwd=tmp_path)
    assert np.array_equal(read_raster(tmp_path / "a.tif"), read_raster(tmp_path / "alone.tif"))


def test_xarray_is_classified_lazily_by_name(tmp_path):
    names = ["blue", "green", "red", "nir"]
    image, areas, _ = fields_scene(tmp_path, 180, names=names, nodata=100)
    model = cw.map_scene(image, areas, tmp_path / "map.tif", probabilities=tmp_path / "p.tif").model
    coordinates = {"band": [1, 2, 3, 4], "y": np.arange(180.0), "x": np.arange(180.0), "spatial_ref": 0}
    stack = xr.DataArray(
        read_raster(image), coordinates, ("band", "y", "x"), attrs={"_FillValue": 100, "long_name": tuple(names)}
    )
    stack.encoding["grid_mapping"] = "spatial_ref"
    variables = xr.Dataset({name: stack.sel(band=4 - at, drop=True) for at, name in enumerate(names[::-1])})
    for scene in (
        stack,
        stack.isel(band=[3, 0, 2, 1]).chunk(x=50, band=1),
        variables.assign(scl=variables.red).chunk(y=70),
    ):
        result = cw.classify_xarray(model, scene)
        assert (
            bool(result.chunks) == bool(scene.chunks)
            and result.dims == ("y", "x")
            and set(result.coords) == {"x", "y", "spatial_ref"}
        )
        assert (
            np.array_equal(result, read_raster(tmp_path / "map.tif"))
            and result.attrs["nodata"] == 0
            and not result.values.all()
        )
        assert np.array_equal(
            cw.classify_xarray(model, scene, probabilities=True), read_raster(tmp_path / "p.tif"), equal_nan=True
        )
    assert cw.classify_xarray(model, stack).encoding == {"grid_mapping": "spatial_ref"}


def test_each_scene_is_mapped_once_and_a_bad_one_is_reported(fields, tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("a.tif", "c.tif"):
        shutil.copy(fields[0], tmp_path / "in" / name)
    (tmp_path / "in/b.tif").write_bytes(b"II*\0 not an image")
    cw.map_scene(*fields[:2], tmp_path / "map.tif", save_model=tmp_path / "m.cw")

    def outcomes(status):
        scenes = run_json("predict", "m.cw", "in", "--each", "-o", "out", "--cog", cwd=tmp_path, status=status)[
            "scenes"
        ]
        return [outcome.split(":")[0] for outcome in scenes.values()]

    assert outcomes(1) == ["mapped", "failed", "mapped"]
    shutil.copy(fields[0], tmp_path / "in/b.tif")
    assert outcomes(0) == ["already done", "mapped", "already done"]
    with rasterio.open(tmp_path / "out/c_map.tif") as written:
        assert (
            written.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
            and written.overviews(1)
            and written.tags()["CLASS_1"] == "crop"
        )
        assert np.array_equal(written.read(1), read_raster(tmp_path / "map.tif"))
    cw.train(fields[0], tmp_path / "m.cw", labels=fields[1], method="euclidean")
    assert outcomes(0) == ["mapped"] * 3 and len(list((tmp_path / "out").iterdir())) == 6


def test_partial_fit_keeps_apart_the_labels_that_fit_does():
    estimator = cw.EuclideanClassifier().partial_fit([[0]], ["A"]).partial_fit([[5], [9]], ["a", "b"])
    assert estimator.predict([[0], [5], [9]]).tolist() == ["A", "a", "b"]


def test_partial_fit_takes_whole_floats_for_the_same_classes():
    X, y = blobs()
    assert cw.GaussianClassifier().partial_fit(X, y).partial_fit(X, y.astype(float)).model_.counts.tolist() == [400] * 3
