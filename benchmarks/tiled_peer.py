"""A scene mapped tile by tile with another library, on all cores: tiled_peer.py LIBRARY SCENE POLYGONS MAP."""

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


def classifier(library, image, labels):
    if library == "spectral":
        import spectral

        spectral.settings.show_progress = False
        return spectral.GaussianClassifier(spectral.create_training_classes(image, labels)).classify_image
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

    model = QuadraticDiscriminantAnalysis(priors=np.full(labels.max(), 1 / labels.max()))
    model.fit(image[labels > 0], labels[labels > 0])
    return lambda tile: model.predict(tile.reshape(-1, tile.shape[2])).reshape(tile.shape[:2])


def main(library, scene, polygons, output):
    local = threading.local()

    def classified(window):
        if not hasattr(local, "dataset"):
            local.dataset = rasterio.open(scene)
        return classify(local.dataset.read(window=window).transpose(1, 2, 0)).astype(np.uint8)

    with rasterio.open(scene) as dataset:
        classify = classifier(library, *training_pixels(dataset, polygons))
        windows = [window for _, window in dataset.block_windows()]
        profile = dataset.profile | {"count": 1, "zlevel": 1}
    with rasterio.open(output, "w", **profile) as out, ThreadPoolExecutor(os.cpu_count()) as pool:
        for window, labels in zip(windows, pool.map(classified, windows), strict=True):
            out.write(labels, 1, window=window)


if __name__ == "__main__":
    main(*sys.argv[1:])
