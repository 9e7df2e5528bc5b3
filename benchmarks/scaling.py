"""Time and memory as inputs grow, and the cost of a cluster."""

import sys
from functools import partial

import numpy as np
import pandas as pd
import rasterio

import classwise as cw
from benchmarks.contest import Contest
from benchmarks.inputs import POLYGONS, WORK, blobs, made, scene
from classwise.core.threads import distribute

LARGE = 22_136  # Ten times the pixels of the standard scene.
MEMORY_CAP = 600 * 2**20


def _map(side, name, flags=""):
    return f"classwise map {scene(side)} --labels {POLYGONS} -o {WORK}/{name}.tif {flags}"


def large_scene():
    def same_maps(*_):
        with rasterio.open(WORK / "threads.tif") as one, rasterio.open(WORK / "cluster.tif") as other:
            assert np.array_equal(one.read(), other.read())
        return "the same map"

    yield Contest("The scene, 49M pixels", _map(7000, "threads"), {}, repeats=2)
    yield Contest("Ten times the pixels", _map(LARGE, "threads"), {}, repeats=1)
    peer = f"{sys.executable} -m benchmarks.tiled_peer gaussian {scene(LARGE)} {POLYGONS} {WORK}/peer.tif dask"
    ours = _map(LARGE, "cluster", "--scheduler local")
    yield Contest("The same on a local cluster", ours, {"scikit-learn under Dask": peer}, 2, same_maps, repeats=1)


def long_table():
    """One file, piped in again and again, under a cap on the memory that the process may allocate."""

    def write(path):
        X, y = blobs(250_000, 12, 5)
        pd.DataFrame(X).assign(y=y).to_csv(path, header=False, index=False)

    part = made("part.csv", write)
    for multiple in (1, 10):
        copies = -(-multiple * MEMORY_CAP // part.stat().st_size)
        piped = f"ulimit -d {MEMORY_CAP // 1024}; for i in $(seq {copies}); do cat {part}; done | classwise"
        size = f"{copies * part.stat().st_size / 1e9:.1f} GB of CSV in {MEMORY_CAP / 1e9:.1f} GB"
        yield Contest(f"Train on {size}", f"{piped} train - --field 13 -o {WORK}/m.cw", {}, repeats=1)
        yield Contest(f"Evaluate {size}", f"{piped} evaluate {WORK}/m.cw - --field 13", {}, repeats=1)


def task_cost():
    def tasks(result_bytes):
        return sum(map(len, distribute(bytes, [result_bytes] * 500)))

    with cw.use_cluster("local"):
        for size in (0, 2**22):
            yield Contest(
                f"500 idle cluster tasks that return {size:,} bytes each", partial(tasks, size), {}, repeats=2
            )


SCALING = [large_scene, long_table, task_cost]
