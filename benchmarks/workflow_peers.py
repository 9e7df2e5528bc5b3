"""The steps of an analyst's work as scripts on other libraries: workflow_peers STEP ARGUMENTS."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import rasterio


def by_tiles(function, *paths):
    """Yields each window with the function of what the files hold there, on all cores."""
    local = threading.local()

    def task(window):
        if not hasattr(local, "datasets"):
            local.datasets = [rasterio.open(path) for path in paths]
        return window, function(window, *(dataset.read(window=window) for dataset in local.datasets))

    with rasterio.open(paths[0]) as first, ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(task, [window for _, window in first.block_windows()])


def written_like(path, output):
    with rasterio.open(path) as source:
        changes = {"count": 1, "dtype": "uint8", "nodata": 0, "compress": "deflate", "zlevel": 1, "predictor": 1}
        return rasterio.open(output, "w", **source.profile | changes)


def series(folder, labels, output):
    import dask.array as da
    import xarray as xr
    from sklearn.neighbors import NearestCentroid

    def read(block_info):
        _, rows, columns = block_info[None]["array-location"]
        tiles = [rasterio.open(path).read(1, window=(rows, columns), masked=True) for path in paths]
        return np.ma.stack(tiles).astype(np.float32).filled(np.nan)

    def filled(values):
        cube = xr.DataArray(values, {"time": dates}, ("time", "y", "x"))
        return cube.interpolate_na("time", fill_value=(None, None)).transpose("y", "x", "time").data

    paths = sorted(Path(folder).glob("*.tif"))
    dates = np.array([path.stem[5:15] for path in paths], "datetime64[ns]")
    truth, shape = rasterio.open(labels).read(1), rasterio.open(paths[0]).shape
    cube = da.map_blocks(read, chunks=da.core.normalize_chunks((-1, 256, 256), (len(paths), *shape)), dtype=np.float32)
    training = filled(cube[:, : truth.shape[0], : truth.shape[1]]).compute()
    rule = NearestCentroid().fit(training[truth > 0], truth[truth > 0])

    def classify(tile):
        return rule.predict(tile.reshape(-1, len(paths))).reshape(tile.shape[:2])

    classes = filled(cube).map_blocks(classify, drop_axis=2, dtype=np.uint8).compute()
    with written_like(paths[0], output) as out:
        out.write(classes.astype(np.uint8), 1)


def change(before, after, output):
    def paired(_, first, second):
        pairs = np.where((first > 0) & (second > 0), (first - 1) * np.uint8(15) + second, 0)
        return pairs, np.bincount(pairs.ravel(), minlength=256)

    counts = 0
    with written_like(before, output) as out:
        for window, (pairs, own) in by_tiles(paired, before, after):
            out.write(pairs, window=window)
            counts += own
    print(counts)


def majority(map, size, output):
    """Tile by tile without a halo, which leaves seams but only helps its time."""
    import cv2

    def filtered(_, tile):
        classes, square = np.flatnonzero(np.bincount(tile.ravel())), (int(size), int(size))
        votes = [cv2.boxFilter((tile[0] == own).view(np.uint8), -1, square, normalize=False) for own in classes]
        return classes.astype(np.uint8)[np.argmax(votes, axis=0)]

    with written_like(map, output) as out:
        for window, classes in by_tiles(filtered, map):
            out.write(classes, 1, window=window)


def sieve(map, pixels, output):
    from rasterio import features

    classes = rasterio.open(map, num_threads="all_cpus").read(1)
    with written_like(map, output) as out:
        out.write(features.sieve(classes, int(pixels), mask=classes > 0), 1)


def cluster(scene, output):
    from sklearn.cluster import KMeans

    def pixels(bands):
        return bands.reshape(len(bands), -1).T.astype(np.float32)

    with rasterio.open(scene) as dataset:
        means = KMeans(8, random_state=0).fit(pixels(dataset.read(out_shape=(316, 316))))
    with written_like(scene, output) as out:
        for window, codes in by_tiles(lambda _, bands: means.predict(pixels(bands)), scene):
            out.write(codes.reshape(window.height, window.width).astype(np.uint8) + 1, 1, window=window)


def polygons(map, output):
    import geopandas
    import shapely
    from rasterio.features import shapes

    with rasterio.open(map) as dataset:
        outlines, values = zip(*shapes(dataset.read(1), transform=dataset.transform), strict=True)
        layer = geopandas.GeoDataFrame(
            {"class": values}, geometry=[shapely.geometry.shape(own) for own in outlines], crs=dataset.crs
        )
    layer.assign(hectares=layer.area / 1e4).to_file(output)


def _numbered(path, polygons):
    """The number of polygons, and a function from a window to the polygon of each of its pixels, counting from 1."""
    import pyogrio.raw
    import shapely
    from rasterio.features import rasterize

    shapes = shapely.from_wkb(pyogrio.raw.read(polygons)[2])
    tree, transform = shapely.STRtree(shapes), rasterio.open(path).transform

    def numbers(window):
        near = tree.query(shapely.box(*rasterio.windows.bounds(window, transform)))
        out = np.zeros((window.height, window.width), np.int32)
        if len(near):
            placed = rasterio.windows.transform(window, transform)
            rasterize(zip(shapes[near], near + 1, strict=True), out=out, transform=placed)
        return out.ravel()

    return len(shapes), numbers


def zones(map, polygons):
    count, numbers = _numbered(map, polygons)

    def tally(window, classes):
        return np.bincount(numbers(window) * 16 + classes.ravel(), minlength=16 * (count + 1))

    print(sum(own for _, own in by_tiles(tally, map)))


def exact_zones(map, polygons):
    import geopandas
    from exactextract import exact_extract

    print(len(exact_extract(map, geopandas.read_file(polygons), ["unique", "frac", "count"])))


def objects(scene, labels, polygons, output):
    import geopandas
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

    truth = rasterio.open(labels).read(1)
    image = rasterio.open(scene).read(window=((0, truth.shape[0]), (0, truth.shape[1])))
    model = QuadraticDiscriminantAnalysis().fit(image[:, truth > 0].T, truth[truth > 0])
    count, numbers = _numbered(scene, polygons)

    def sums(window, bands):
        owners, shares = numbers(window), model.predict_proba(bands.reshape(len(bands), -1).T)
        return np.array([np.bincount(owners, share, count + 1) for share in shares.T])

    totals = sum(own for _, own in by_tiles(sums, scene))[:, 1:]
    geopandas.read_file(polygons).assign(predicted=model.classes_[totals.argmax(axis=0)]).to_file(output)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
