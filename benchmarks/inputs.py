"""Benchmark inputs, made once from the reference data in CLASSWISE_SHARED (default: ../shared)."""

import bz2
import lzma
import os
import subprocess
import sys
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import rasterio

import classwise as cw

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("CLASSWISE_SHARED", ROOT.parent / "shared"))
WORK = ROOT / "benchmarks" / "data"
LANDSAT = SHARED / "data/scenes/landsat5_amazon"
BANDS = sorted(LANDSAT.glob("*_B[123457].TIF"))
POLYGONS = LANDSAT / "training_polygons.gpkg"


def made(name, make):
    path = WORK / name
    if not path.exists():
        WORK.mkdir(exist_ok=True)
        draft = path.with_name(f"draft-{name}")
        make(draft)
        draft.rename(path)
    return path


def grown(name, side, *bands):
    script = SHARED / "tools/make_scene.py"
    return made(name, lambda path: subprocess.run([sys.executable, script, path, str(side), *bands], check=True))


def scene(side=7000):
    return grown(f"scene{side}.tif", side, *BANDS)


def _placed(source, path, unlabelled=None):
    """A copy of an image of Dubai on a made-up grid."""
    with warnings.catch_warnings(action="ignore"):
        values = rasterio.open(SHARED / "data/scenes/dubai_dense/tile2" / source).read()
    values[values == unlabelled] = 0
    count, height, width = values.shape
    grid = {"crs": "EPSG:32640", "transform": rasterio.Affine(2, 0, 300_000, 0, -2, 2_800_000)}
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype="uint8", **grid) as out:
        out.write(values)


def hard_scene(side=7000):
    """Grown from an image of Dubai, and the labels of its first copy."""
    image = made("dubai.tif", lambda path: _placed("image_part_005.jpg", path))
    labels = made("dubai_labels.tif", lambda path: _placed("labels_part_005.tif", path, unlabelled=6))
    return grown(f"dubai{side}.tif", side, image), labels


@cache
def scene_pixels(count):
    """Training pixels and labels, and `count` pixels to classify, as rows of uint8."""
    samples = cw.read_samples(scene(), POLYGONS, field="class")
    with rasterio.open(scene()) as dataset:
        image = dataset.read(window=((0, -(-count // 7000)), (0, 7000)))
    return samples.X, samples.codes + 1, np.ascontiguousarray(image.reshape(6, -1).T[:count])


def blobs(rows, features, classes, seed=0, spread=2.0):
    """Simulated overlapping classes with correlated features."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    centres = random.standard_normal((classes, features)) * spread / features**0.5
    mixing = np.eye(features) + random.standard_normal((features, features)) / (2 * features**0.5)
    random.shuffle(y)
    return (centres[y] + random.standard_normal((rows, features))) @ mixing, y


TABLES = {
    "usps": ("usps_gpml/usps_gpml_tr.txt.xz", "usps_gpml/usps_gpml_te.txt.xz"),
    "satimage": ("satimage/satimage.train.xz", "satimage/satimage.test.xz"),
    "letter": ("letter/letter.scale", "letter/letter.scale.t"),
    "dna": ("dna/dna.scale", "dna/dna.scale.t"),
    "mnist": ("mnist/mnist.xz", "mnist/mnist.t.xz"),
    "sector": ("sector/sector.scale.bz2", "sector/sector.t.scale.bz2"),
    "r8": ("reuters_r8/r8.train.xz", "reuters_r8/r8.test.xz"),
}


def table_files(name):
    """The training and the test file, unpacked so that every entrant can read them."""

    def unpack(source):
        content = {".xz": lzma.decompress, ".bz2": bz2.decompress}.get(source.suffix, bytes)
        return made(f"{source.name}.libsvm", lambda path: path.write_bytes(content(source.read_bytes())))

    return [unpack(SHARED / "data/tables" / file) for file in TABLES[name]]


@cache
def table(name):
    """Training rows and labels, then test rows and labels."""
    train, test = (cw.read_table(path) for path in table_files(name))
    rows = test.widened(train.width, 1).X if test.width < train.width else test.X[:, : train.width]
    return train.X, train.y, rows, test.y


@cache
def covtype():
    samples = cw.read_table(SHARED / "data/tables/covtype_part/covtype_part.csv.gz", field="Cover_Type")
    return samples.X[:75_000], samples.y[:75_000], samples.X[75_000:], samples.y[75_000:]


@cache
def hard_pixels(count):
    """`count` training pixels of Dubai, and 200,000 others. Two local means join the three bands."""
    from scipy.ndimage import uniform_filter

    folder, parts = SHARED / "data/scenes/dubai_dense/tile2", []
    for part in (4, 5):
        with warnings.catch_warnings(action="ignore"):
            image, labels = (
                rasterio.open(next(folder.glob(f"{kind}_part_00{part}.*"))).read() for kind in ("image", "labels")
            )
        means = [uniform_filter(image.mean(axis=0), size).round() for size in (3, 9)]
        parts.append(np.vstack([image, means, labels]).reshape(6, -1).T)
    pixels = np.random.default_rng(0).permutation(np.concatenate(parts)).astype(np.uint8)
    pixels = pixels[pixels[:, 5] != 6]
    train, test = pixels[:count], pixels[-200_000:]
    return train[:, :5].copy(), train[:, 5].copy(), test[:, :5].copy(), test[:, 5].copy()


def dubai_part(tile, part):
    """The image's path, and its labels with 0 for the class that means "unlabelled"."""
    folder = SHARED / "data/scenes/dubai_dense" / tile
    with warnings.catch_warnings(action="ignore"):
        labels = rasterio.open(folder / f"labels_part_00{part}.tif").read(1)
    return folder / f"image_part_00{part}.jpg", np.where(labels == 6, 0, labels)


def sparse_labels(tile, part, count=20_000):
    image, labels = dubai_part(tile, part)
    labels.flat[np.random.default_rng(0).permutation(np.flatnonzero(labels))[count:]] = 0
    return image, labels
