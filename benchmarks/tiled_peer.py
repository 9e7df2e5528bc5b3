"""A scene mapped tile by tile with another library, on all cores: tiled_peer METHOD SCENE POLYGONS MAP [dask]."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyogrio.raw
import rasterio
import shapely
from rasterio.features import geometry_window, rasterize


def training_pixels(dataset, polygons):
    about, _, shapes, columns = pyogrio.raw.read(polygons)
    codes = np.unique(columns[list(about["fields"]).index("class")], return_inverse=True)[1] + 1
    shapes = shapely.from_wkb(shapes)
    window = geometry_window(dataset, shapes)
    image = dataset.read(window=window).transpose(1, 2, 0)
    return image, rasterize(
        zip(shapes, codes, strict=True), image.shape[:2], transform=dataset.window_transform(window)
    )


def classifier(method, image, labels):
    if method == "none":
        return lambda tile: tile[..., 0] // 32
    if method == "spectral":
        import spectral

        spectral.settings.show_progress = False
        return spectral.GaussianClassifier(spectral.create_training_classes(image, labels)).classify_image
    from benchmarks.peers import peer_for

    model = peer_for(method, labels.max(), jobs=1).fit(image[labels > 0], labels[labels > 0])
    return lambda tile: model.predict(tile.reshape(-1, tile.shape[2])).reshape(tile.shape[:2])


def on_threads(classify, scene, windows):
    local = threading.local()

    def classified(window):
        if not hasattr(local, "dataset"):
            local.dataset = rasterio.open(scene)
        return classify(local.dataset.read(window=window).transpose(1, 2, 0)).astype(np.uint8)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(classified, windows)


def on_dask(classify, scene, windows):
    from distributed import Client

    def classified(batch):
        with rasterio.open(scene) as dataset:
            return [classify(dataset.read(window=window).transpose(1, 2, 0)).astype(np.uint8) for window in batch]

    with Client(n_workers=os.cpu_count(), threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        for task in client.map(classified, [windows[at : at + 16] for at in range(0, len(windows), 16)]):
            yield from task.result()


def main(method, scene, polygons, output, runner="threads"):
    with rasterio.open(scene) as dataset:
        classify = classifier(method, *training_pixels(dataset, polygons))
        windows = [window for _, window in dataset.block_windows()]
        profile = dataset.profile | {"count": 1, "zlevel": 1}
    tiles = {"threads": on_threads, "dask": on_dask}[runner](classify, scene, windows)
    with rasterio.open(output, "w", **profile) as out:
        for window, labels in zip(windows, tiles, strict=True):
            out.write(labels, 1, window=window)


if __name__ == "__main__":
    main(*sys.argv[1:])
