"""Memory and work follow the job. These count bytes and calls; the benchmarks time them."""

import tracemalloc
from collections import Counter

import numpy as np
import pytest
import rasterio

import classwise as cw
from tests.support import blobs, box, write_raster, write_shapes

SIDE = 3000


def peak_bytes(function):
    tracemalloc.start()
    try:
        with cw.use_threads(2):
            function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dense")
    labels = 1 + (np.arange(SIDE)[:, None] // 300 + np.arange(SIDE) // 300) % 3
    image = labels * 40 + np.random.default_rng(0).integers(0, 50, (2, SIDE, SIDE))
    halves = [box(0, 0, 15_000, 30_000), box(15_000, 0, 30_000, 30_000)]
    return {
        "image": write_raster(folder / "i.tif", image, "uint8", tiled=True),
        "raster": write_raster(folder / "l.tif", labels, "uint8", tiled=True),
        "polygons": write_shapes(folder / "a.gpkg", halves),
    }


@pytest.mark.parametrize("labels", ["raster", "polygons"])
@pytest.mark.parametrize("options", [{"max_per_class": 1000}, {}], ids=["capped", "streamed"])
def test_56_dense_labels_take_memory_for_the_samples_that_are_kept(dense, labels, options):
    assert peak_bytes(lambda: cw.train(dense["image"], labels=dense[labels], **options)) < 30 * SIDE**2


def test_56_a_forest_of_many_classes_keeps_no_table_of_nodes_by_classes():
    X, y = blobs(20_000, 6, 250)
    cw.ForestClassifier(trees=1).fit(X[:1000], y[:1000])
    assert peak_bytes(lambda: cw.ForestClassifier(trees=4).fit(X, y)) < 20e6


def test_56_a_single_strip_is_decoded_once(fields, tmp_path, out, monkeypatch):
    values = np.random.default_rng(0).integers(1, 255, (4, 2000, 2000))
    image = write_raster(tmp_path / "i.tif", values, "uint8", compress="deflate", blockysize=2000)
    model = cw.train(fields[0], labels=fields[1]).model
    monkeypatch.setattr("classwise.raster.scene._WINDOW_BYTES", 2**20)
    opened, open_dataset = Counter(), rasterio.open
    monkeypatch.setattr(
        rasterio, "open", lambda path, *a, **k: opened.update([str(path)]) or open_dataset(path, *a, **k)
    )
    with cw.use_threads(8):
        cw.classify_raster(model, image, out)
    assert 0 < opened[str(image)] <= 3
