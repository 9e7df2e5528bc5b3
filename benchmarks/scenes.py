"""The Gaussian, Euclidean and start-up targets."""

import logging
import shutil
import sys

import numpy as np
import rasterio
import spectral
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.neighbors import NearestCentroid

import classwise as cw
from benchmarks.contest import Contest, same_labels
from benchmarks.inputs import BANDS, POLYGONS, WORK, blobs, made, scene, scene_pixels

spectral.settings.show_progress = False
logging.getLogger("spectral").disabled = True


def scene_to_map():
    def same_maps(*_):
        ours, theirs = (rasterio.open(WORK / f"{name}.tif").read() for name in ("ours", "spectral"))
        return same_labels()(ours, {"Spectral Python": theirs})

    peer = f"OPENBLAS_NUM_THREADS=1 {sys.executable} -m benchmarks.tiled_peer"
    peers = {
        name: f"{peer} {library} {scene()} {POLYGONS} {WORK}/{library}.tif"
        for name, library in (("Spectral Python", "spectral"), ("scikit-learn", "gaussian"))
    }
    if shutil.which("grass"):
        steps = (
            f"r.external {scene()} out=s && g.region raster=s.1 && v.in.ogr -o {POLYGONS} out=v && "
            "v.reclass v out=w column=class && v.to.rast w out=t use=cat && "
            "i.group group=g subgroup=g input=s.1,s.2,s.3,s.4,s.5,s.6 && "
            "i.gensig trainingmap=t group=g subgroup=g signaturefile=sig && "
            "i.maxlik group=g subgroup=g signaturefile=sig output=m && "
            f"r.out.gdal m out={WORK}/grass.tif createopt=COMPRESS=DEFLATE --overwrite"
        )
        peers["GRASS"] = f"grass --tmp-location {scene()} --exec sh -c '{steps}'"
    ours = f"classwise map {scene()} --labels {POLYGONS} -o {WORK}/ours.tif"
    yield Contest("Gaussian, the scene, file to file", ours, peers, 6, same_maps)
    copying = {"only reading and writing": f"{peer} none {scene()} {POLYGONS} {WORK}/none.tif"}
    yield Contest("The same, beside no classifier at all", ours, copying, 1 / 1.4)


def _gaussian_contest(name, X, y, pixels, target):
    model = cw.GaussianClassifier().fit(X, y)
    theirs = spectral.GaussianClassifier(spectral.create_training_classes(X[:, None].astype(float), y[:, None]))
    qda = QuadraticDiscriminantAnalysis(priors=np.full(y.max(), 1 / y.max())).fit(X, y)
    tiles = np.array_split(pixels, len(pixels) // 16384)  # Both peers are faster on tiles that fit the cache.
    peers = {
        "Spectral Python": lambda: np.concatenate([theirs.classify_image(tile[:, None]) for tile in tiles]),
        "scikit-learn": lambda: np.concatenate([qda.predict(tile) for tile in tiles]),
    }
    if X.shape[1] == 1:
        del peers["Spectral Python"]  # It fails on a single band.
    return Contest(name, lambda: model.predict(pixels), peers, target, same_labels())


def gaussian_predict():
    X, y, pixels = scene_pixels(4_000_000)
    yield _gaussian_contest("Gaussian predict, 4M scene pixels", X, y.astype(np.uint8), pixels, 25)
    for bands in (4, 12):
        X, y = blobs(2_000_000, bands, 8, seed=bands)
        X, y = (X * 200 + 3000).astype(np.uint16), (y + 1).astype(np.uint8)
        yield _gaussian_contest(f"Gaussian predict, 2M pixels, {bands} bands, 8 classes", X[:20_000], y[:20_000], X, 25)


def band_counts():
    for bands in (*range(1, 33), 48, 64, 100, 177, 250):
        X, y = blobs(max(40_000, 3_000_000 // (bands + 4)), bands, 8, seed=bands)
        X, y = (X * 200 + 3000).astype(np.uint16), (y + 1).astype(np.uint8)
        yield _gaussian_contest(f"Gaussian predict, {bands} bands", X[:40_000], y[:40_000], X, 2)


def euclidean_predict():
    X, y, pixels = scene_pixels(4_000_000)
    ours, theirs = cw.EuclideanClassifier().fit(X, y), NearestCentroid().fit(X.astype(np.float32), y)
    single = pixels.astype(np.float32)
    peers = {"NearestCentroid": lambda: theirs.predict(single)}
    yield Contest("Euclidean predict, 4M scene pixels", lambda: ours.predict(pixels), peers, 20, same_labels())


def start_up():
    libraries = {"importing NumPy and Click": f"{sys.executable} -c 'import numpy, click'"}
    yield Contest("--help", "classwise --help", libraries, 1 / 2)
    source = "import numba, numpy\nnumba.njit(cache=True)(lambda x: x.sum())(numpy.zeros(3))\n"
    load = {
        "loading one cached Numba kernel": f"{sys.executable} {made('cached.py', lambda path: path.write_text(source))}"
    }
    tiny = f"classwise map {' '.join(map(str, BANDS))} --labels {POLYGONS} -o {WORK}/tiny.tif"
    yield Contest("A tiny map, validated", tiny, load, 1 / 1.5)
    yield Contest(
        "The same, compiling its kernels",
        f"d=$(mktemp -d) && NUMBA_CACHE_DIR=$d {tiny} && rm -r $d",
        {},
        None,
        repeats=1,
    )


TARGETS = [scene_to_map, gaussian_predict, euclidean_predict, start_up]
WIDE = [band_counts]
