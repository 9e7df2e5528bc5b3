"""Benchmark inputs, made once from the reference data in CLASSWISE_SHARED (default: ../shared)."""

import os
import subprocess
import sys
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


def scene(side=7000):
    script = SHARED / "tools/make_scene.py"
    return made(
        f"scene{side}.tif", lambda path: subprocess.run([sys.executable, script, path, str(side), *BANDS], check=True)
    )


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
