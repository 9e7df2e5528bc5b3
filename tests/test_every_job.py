"""Each job that writes from a scene or a map: on a cluster, a full disk or a damaged input, and when killed."""

import shutil

import geopandas
import numpy as np
import pytest
from distributed import Client

import classwise as cw
from tests.support import posix_only, read_raster, run, write_raster
from tests.test_faults import visible

COMMANDS = [
    "clean {map} --majority 3 --min-area 9px -o out.tif",
    "change first.tif {map} -o out.tif",
    "convert {map} -o out.gpkg",
    "convert {map} -o out.shp",
    "cluster {image} -o out.tif",
    "suggest model.cw {image} -o out.geojson",
    "predict model.cw {image} --objects areas.gpkg -o out.gpkg",
    "predict model.cw {image} --smooth 3 --applicability far.tif -o out.tif",
]


@pytest.fixture(scope="module")
def prepared(fields, tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    shutil.copy(fields[0], folder / "image.tif")
    shutil.copy(fields[1], folder / "areas.gpkg")
    cw.map_scene(*fields[:2], folder / "first.tif", save_model=folder / "model.cw")
    for name in ("image", "first"):
        content = (folder / f"{name}.tif").read_bytes()
        middle, size = len(content) // 2, len(content) // 8
        (folder / f"bad_{name}.tif").write_bytes(content[:middle] + bytes(size) + content[middle + size :])
    return folder


@posix_only("ulimit")
@pytest.mark.parametrize("command", COMMANDS)
def test_a_full_disk_or_a_damaged_input_leaves_nothing(prepared, tmp_path, command):
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    before = visible(tmp_path)
    sound = command.format(map="first.tif", image="image.tif")
    damaged = command.format(map="bad_first.tif", image="bad_image.tif")
    assert "cannot write" in run("bash", "-c", f"ulimit -f 1; classwise {sound}", cwd=tmp_path, status=1).stderr
    assert "is damaged" in run("bash", "-c", f"classwise {damaged}", cwd=tmp_path, status=1).stderr
    assert visible(tmp_path) == before and not list(tmp_path.glob(".*"))


def test_series_features_and_the_finishing_jobs_are_the_same_on_a_cluster(prepared, tmp_path, monkeypatch):
    monkeypatch.setattr("classwise.raster.scene.Scene.window_shape", lambda *_: (256, 256))
    bands, random = read_raster(prepared / "image.tif")[:2], np.random.default_rng(0)
    cloudy = [np.where(random.random(bands.shape[1:]) < 0.3, np.nan, bands + 9 * month) for month in (3, 4, 5)]
    dates = [write_raster(tmp_path / f"s_2020-0{at + 3}-01.tif", values) for at, values in enumerate(cloudy)]
    areas, first = prepared / "areas.gpkg", prepared / "first.tif"

    def results(folder):
        folder.mkdir()
        model = cw.map_scene(dates, areas, folder / "a.tif", features="std:3,time:max", smooth=3, min_area="9px").model
        cw.clean(first, folder / "b.tif", majority=5)
        cw.change(first, folder / "a.tif", folder / "c.tif")
        cw.predict(model, dates, folder / "d.gpkg", objects=areas)
        maps = [read_raster(folder / f"{name}.tif") for name in "abc"]
        return *maps, geopandas.read_file(folder / "d.gpkg")["confidence"], cw.inspect(first, zones=areas).areas

    alone = results(tmp_path / "alone")
    client = Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None)
    with client, cw.use_cluster(client):
        shared = results(tmp_path / "shared")
    assert all(np.array_equal(one, other) for one, other in zip(alone, shared, strict=True))


_SIGNALLED_BEFORE_THE_FIRST_MOVE = """
import os, pathlib, signal, sys
from classwise.cli import main
number, replace = getattr(signal, sys.argv.pop(1)), pathlib.Path.replace
pathlib.Path.replace = lambda old, new: replace(old, new) if old.suffix == ".o" else os.kill(os.getpid(), number)
main()
"""


@posix_only("signals")
@pytest.mark.parametrize("command", COMMANDS)
def test_a_killed_job_shows_nothing_and_a_stopped_one_leaves_nothing(prepared, tmp_path, command):
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    before, words = visible(tmp_path), command.format(map="first.tif", image="image.tif").split()
    run("python", "-c", _SIGNALLED_BEFORE_THE_FIRST_MOVE, "SIGTERM", *words, cwd=tmp_path, status=130)
    assert not list(tmp_path.glob(".*"))
    run("python", "-c", _SIGNALLED_BEFORE_THE_FIRST_MOVE, "SIGKILL", *words, cwd=tmp_path, status=-9)
    assert visible(tmp_path) == before
