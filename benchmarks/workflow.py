"""Series, derived features, --auto, and the jobs that finish a map."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import cv2
import geopandas
import numpy as np
import rasterio
import shapely
from rasterio.windows import Window
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score

import classwise as cw
from benchmarks.contest import Contest, same_labels
from benchmarks.inputs import SHARED, WORK, hard_scene, made, scene, sparse_labels
from classwise.core.threads import run_all
from classwise.recipe import Recipe
from classwise.recipe.inputs import Input
from classwise.recipe.stages.block import Block
from classwise.recipe.stages.smoothing import Smooth

PEER = f"OPENBLAS_NUM_THREADS=1 {sys.executable} -m benchmarks.workflow_peers"
SLOVENIA = SHARED / "data/scenes/slovenia_s2"


def cloudy_dates(side):
    """24 dates of Slovenia's NDVI without their clouds, mirrored to this side and given a little noise."""

    def make(folder):
        folder.mkdir()
        random = np.random.default_rng(0)
        for path in sorted(SLOVENIA.glob("ndvi_201[67]-??-??.tif"))[:24]:
            with rasterio.open(path) as source, rasterio.open(str(path).replace("ndvi_", "cloud_")) as clouds:
                grow = partial(np.pad, pad_width=[(0, side - size) for size in source.shape], mode="symmetric")
                values = grow(source.read(1) * source.scales[0] * 1e4) + random.integers(-20, 20, (side, side))
                values[grow(clouds.read(1)) == 1] = -32768
                layout = {"crs": source.crs, "transform": source.transform, "tiled": True, "compress": "deflate"}
            with rasterio.open(folder / path.name, "w", "GTiff", side, side, 1, dtype="int16", **layout) as out:
                out.write(values.astype(np.int16), 1)
                out.nodata = -32768

    return made(f"dates{side}", make), SLOVENIA / "lulc.tif"


def series():
    def same_maps(*_):
        ours, theirs = (rasterio.open(WORK / f"{name}.tif").read() for name in ("ours", "theirs"))
        return same_labels()(ours, {"xarray": theirs})

    for side in (2000, 6400):
        folder, labels = cloudy_dates(side)
        ours = f"classwise map {folder}/*.tif --labels {labels} --method euclidean -o {WORK}/ours.tif"
        name = f"24 cloudy dates, {side:,} x {side:,}"
        peers = {"xarray, Dask and NearestCentroid": f"{PEER} series {folder} {labels} {WORK}/theirs.tif"}
        yield Contest(name, ours, peers, 8, same_maps) if side == 2000 else Contest(name, ours, {}, repeats=2)


def _on_all(function, tiles):
    with ThreadPoolExecutor() as pool:
        return sum(1 for _ in pool.map(lambda tile: function(tile) is None, tiles))


def _filter_contests(name, ours, blocks, tiles, peers):
    def run():
        return len(run_all(lambda block: ours(block) is None, blocks))

    for library, peer in peers.items():
        yield Contest(name, run, {library: partial(_on_all, peer, tiles)}, 1 if library == "OpenCV" else 3)


def _moments(box, size, tile):
    """In float64, as float32 loses the deviation of 16-bit values."""
    planes = []
    for band in tile.astype(np.float64):
        mean = box(band, size)
        planes += [mean, np.sqrt(np.maximum(box(band * band, size) - mean * mean, 0))]
    return planes


def _indices(tile):
    _, green, red, nir, swir1, _ = tile.astype(np.float32)
    with np.errstate(invalid="ignore"):
        return [np.nan_to_num((a - b) / (a + b), copy=False) for a, b in ((nir, red), (green, nir), (swir1, nir))]


def features():
    """On 64 tiles of 512 x 512 pixels, already in memory."""
    cv2.setNumThreads(1)  # The tiles are on all cores already.
    with rasterio.open(scene()) as dataset:
        tiles = [dataset.read(window=Window(512 * x, 512 * y, 512, 512)) for y, x in np.ndindex(8, 8)]
    inputs = tuple(map(Input.called, ("blue", "green", "red", "nir", "swir1", "swir2")))
    blocks = [Block(tile, np.tile([1, 0, np.nan], (6, 1))) for tile in tiles]
    boxes = {"SciPy": ndimage.uniform_filter, "OpenCV": lambda values, size: cv2.blur(values, (size, size))}

    def stage(*texts):
        return Recipe(6, inputs, texts).feature_stages[0]

    yield from _filter_contests("Three indices", stage("ndvi", "ndwi", "ndbi"), blocks, tiles, {"NumPy": _indices})
    for size in (5, 31):
        peers = {name: partial(_moments, box, size) for name, box in boxes.items()}
        ours = stage(f"mean:{size}", f"std:{size}")
        yield from _filter_contests(f"Mean and deviation, {size} pixels", ours, blocks, tiles, peers)
    shares = [np.ascontiguousarray((tile / tile.sum(axis=0)).transpose(1, 2, 0), np.float32) for tile in tiles]
    blocks = [replace(blocks[0], probabilities=own, codes=own.argmax(axis=2).astype(np.int32)) for own in shares]
    for size in (5, 31):
        peers = {
            "SciPy": lambda own, size=size: ndimage.uniform_filter(own, (size, size, 1)).argmax(axis=2),
            "OpenCV": lambda own, size=size: cv2.blur(own, (size, size)).argmax(axis=2),
        }
        yield from _filter_contests(f"Smoothing 6 classes, {size} pixels", Smooth(size), blocks, shares, peers)


def auto():
    image, labels = sparse_labels("tile2", 5)
    samples = cw.read_samples(image, labels)

    def forest():
        model = RandomForestClassifier(n_jobs=-1)
        return cross_val_score(model, samples.X, samples.y), model.fit(samples.X, samples.y)

    peers = {"five folds and a fit of a scikit-learn forest": forest}
    yield Contest("--auto, 20,000 pixels", lambda: cw.train(image, labels=labels, auto=True), peers, 0.5)


def _cells(image, count):
    """Polygons that cover the image, with a vertex every 20 pixels."""

    def make(path):
        with rasterio.open(image) as dataset:
            box, crs, step = shapely.box(*dataset.bounds), dataset.crs, 20 * dataset.res[0]
        seeds = np.random.default_rng(0).uniform(box.bounds[:2], box.bounds[2:], (count, 2))
        cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(seeds), extend_to=box))
        shapes = shapely.segmentize(shapely.intersection(cells, box), step)
        geopandas.GeoDataFrame({"name": [f"cell {at}" for at in range(count)]}, geometry=shapes, crs=crs).to_file(path)

    return made(f"{image.stem}_cells{count}.gpkg", make)


def finishing(side=7000, with_peers=True):
    image, labels = hard_scene(side)
    model = made("dubai.cw", lambda path: cw.train(image, path, labels=labels, folds=0))
    first = made(f"first{side}.tif", lambda path: cw.predict(model, image, path))
    second = made(f"second{side}.tif", lambda path: cw.predict(model, image, path, smooth=3))
    districts, parcels, numpy = _cells(image, 300), _cells(image, 20_000), "NumPy and rasterio"
    jobs = {
        "change": (
            f"change {first} {second} -o {WORK}/ours.tif",
            {numpy: f"{PEER} change {first} {second} {WORK}/theirs.tif"},
        ),
        "inspect --zones, 300 polygons": (
            f"inspect {first} --zones {districts}",
            {numpy: f"{PEER} zones {first} {districts}", "exactextract": f"{PEER} exact_zones {first} {districts}"},
        ),
        "predict --objects, 20,000 polygons": (
            f"predict {model} {image} --objects {parcels} -o {WORK}/ours.gpkg",
            {"scikit-learn and rasterio": f"{PEER} objects {image} {labels} {parcels} {WORK}/theirs.gpkg"},
        ),
        "clean --majority 5": (
            f"clean {first} --majority 5 -o {WORK}/ours.tif",
            {"OpenCV and rasterio": f"{PEER} majority {first} 5 {WORK}/theirs.tif"},
        ),
        "clean --min-area 20px": (
            f"clean {first} --min-area 20px -o {WORK}/ours.tif",
            {"GDAL's sieve": f"{PEER} sieve {first} 20 {WORK}/theirs.tif"},
        ),
        "cluster": (
            f"cluster {image} -o {WORK}/ours.tif",
            {"scikit-learn and rasterio": f"{PEER} cluster {image} {WORK}/theirs.tif"},
        ),
        "predict --smooth 5": (f"predict {model} {image} --smooth 5 -o {WORK}/ours.tif", {}),
    }
    for name, (ours, peers) in jobs.items():
        yield Contest(f"{name}, {side * side / 1e6:.0f}M pixels", f"classwise {ours}", peers if with_peers else {})


def small_finishing():
    yield from finishing(1500)
    first, peer = WORK / "second1500.tif", "rasterio and GeoPandas"
    ours = f"classwise convert {first} -o {WORK}/polygons.gpkg"
    yield Contest("convert to polygons, 2M pixels", ours, {peer: f"{PEER} polygons {first} {WORK}/theirs.gpkg"})


def finishing_tenfold():
    yield from finishing(22_000, with_peers=False)


TARGETS = [series, features, auto, finishing]
WIDE = [small_finishing]
SCALING = [finishing_tenfold]
