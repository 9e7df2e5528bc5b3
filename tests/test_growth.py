"""Memory and work follow the job. These count bytes and calls; the benchmarks time them."""

import tracemalloc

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
def test_dense_labels_take_memory_for_the_samples_that_are_kept(dense, labels, options):
    assert peak_bytes(lambda: cw.train(dense["image"], labels=dense[labels], **options)) < 30 * SIDE**2


def test_a_forest_of_many_classes_keeps_no_table_of_nodes_by_classes():
    X, y = blobs(20_000, 6, 250)
    cw.ForestClassifier(trees=1).fit(X[:1000], y[:1000])
    assert peak_bytes(lambda: cw.ForestClassifier(trees=4).fit(X, y)) < 20e6


def test_a_single_strip_is_decoded_once(fields, tmp_path, out, monkeypatch):
    values = np.random.default_rng(0).integers(1, 255, (4, 3000, 3000))
    image = write_raster(tmp_path / "i.tif", values, "uint8", compress="deflate", blockysize=3000)
    model = cw.train(fields[0], labels=fields[1]).model
    monkeypatch.setattr("classwise.raster.scene._WINDOW_BYTES", 2**20)
    decoders, read = set(), rasterio.io.DatasetReader.read

    class Watched(rasterio.io.DatasetReader):
        def read(self, *arguments, **keywords):
            decoders.add(self.name)
            return read(self, *arguments, **keywords)

    monkeypatch.setattr(rasterio, "DatasetReader", Watched)
    cw.classify_raster(model, image, out)
    assert decoders
    assert str(image) not in decoders  # Windows come from a copy, which was unpacked in one pass.


def test_knn_searches_only_the_copies_of_a_row_that_can_be_neighbours():
    from classwise.methods.knn.duplicates import index_without_copies

    X, y = blobs(20, 3)
    rows, labels = np.tile(X, (1000, 1)), np.tile(y, 1000)
    assert len(index_without_copies(rows, labels.astype(np.int32), 5).rows) == 100
    assert np.array_equal(cw.KNNClassifier().fit(rows, labels).predict(X), y)
