"""Small inputs built on the spot, and a way to run commands."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pyogrio.raw
import pytest
import rasterio
import shapely
from affine import Affine

SHARED = Path(os.environ.get("CLASSWISE_SHARED", Path(__file__).parents[2] / "shared"))
SCENES, TABLES = SHARED / "data/scenes", SHARED / "data/tables"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the reference data (../shared) is absent")
ENVIRONMENT = os.environ | {"PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])}


def posix_only(what):
    return pytest.mark.skipif(sys.platform == "win32", reason=f"Windows has no {what}")


# Table T: two squares of four points.
T_X = np.array([[0, 0], [2, 0], [0, 2], [2, 2], [10, 10], [12, 10], [10, 12], [12, 12]], float)
T_Y = np.repeat([1, 2], 4)
# Grid G: 4 x 4 pixels of 10 m, with T's first class on the left and its second on the right.
G = np.concatenate([np.tile(half.T.reshape(2, 2, 2), (1, 2, 1)) for half in (T_X[:4], T_X[4:])], axis=2)
G_MAP = np.tile([1, 1, 2, 2], (4, 1))
EAST, NORTH, CRS = 500_000, 4_000_000, "EPSG:32633"


def blobs(rows=600, features=5, classes=3, seed=0, spread=2.0):
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(rows) % classes)
    shapes = np.eye(features) + random.normal(0, 0.5 / features**0.5, (classes, features, features))
    centres = random.normal(0, spread / features**0.5, (classes, features))
    X = random.standard_normal((rows, features))
    for k in range(classes):
        X[y == k] = X[y == k] @ shapes[k] + centres[k]
    return X, y


def write_raster(path, values=G, dtype="float32", size=10, names=None, scale=None, offset=None, left=EAST, **profile):
    """A raster whose lower-left corner is G's."""
    values = np.asarray(values).reshape(-1, *np.shape(values)[-2:]).astype(dtype)
    count, height, width = values.shape
    profile = {
        "driver": "GTiff",
        "crs": CRS,
        "transform": Affine(size, 0, left, 0, -size, NORTH + size * height),
    } | profile
    with rasterio.open(path, "w", count=count, height=height, width=width, dtype=dtype, **profile) as out:
        out.write(values)
        if names:
            out.descriptions = names
        if scale is not None:
            out.scales, out.offsets = [scale] * count, [offset or 0] * count
    return path


def read_raster(path, masked=False):
    with rasterio.open(path) as dataset:
        return dataset.read(masked=masked).squeeze(0) if dataset.count == 1 else dataset.read(masked=masked)


def box(left, bottom, right, top):
    return shapely.box(EAST + left, NORTH + bottom, EAST + right, NORTH + top)


def point(x, y):
    return shapely.Point(EAST + x, NORTH + y)


HALVES = box(0, 0, 20, 40), box(20, 0, 40, 40)


def write_shapes(path, shapes=HALVES, labels=(1, 2), crs=CRS, layer=None, **more):
    columns = {}
    for name, values in [*([] if labels is None else [("class", labels)]), *more.items()]:
        columns[name] = np.array(values, object if any(isinstance(value, str) for value in values) else None)
    pyogrio.raw.write(
        str(path),
        shapely.to_wkb(shapes),
        list(columns.values()),
        list(columns),
        geometry_type="Unknown",
        crs=crs,
        layer=layer,
    )
    return path


def fields_scene(folder, side=600, bands=4, seed=0, dtype="uint16", **profile):
    """A scene of square fields of three classes, a polygon in each of the first 18, and the true classes."""
    random = np.random.default_rng(seed)
    cells = side // 30
    truth = np.kron((np.arange(cells)[:, None] + np.arange(cells)) % 3, np.ones((30, 30), int))
    centres = random.uniform(90, 150, (3, bands))
    image = centres[truth].transpose(2, 0, 1) + random.normal(0, 12, (bands, side, side))
    places = [(row, column) for row in range(3) for column in range(6)]
    shapes = [
        box(300 * column + 50, 10 * side - 300 * row - 250, 300 * column + 250, 10 * side - 300 * row - 50)
        for row, column in places
    ]
    names = [("crop", "forest", "water")[(row + column) % 3] for row, column in places]
    scene = write_raster(folder / profile.pop("name", "scene.tif"), image.round().clip(1, 254), dtype, **profile)
    return scene, write_shapes(folder / "areas.gpkg", shapes, names), truth + 1


def command_line(program, *arguments):
    return [shutil.which(program, path=ENVIRONMENT["PATH"]), *map(str, arguments)]


def run(*arguments, status=0, stdin=None, cwd=None, text=True, **environment):
    """Run an installed command, and check its exit status and that it shows no traceback."""
    if arguments[0] in ("sh", "bash") and sys.platform == "win32":
        pytest.skip("Windows has no POSIX shell")
    done = subprocess.run(
        command_line(*arguments),
        input=stdin,
        capture_output=True,
        encoding="utf-8" if text else None,
        cwd=cwd,
        env=ENVIRONMENT | environment,
    )
    errors = done.stderr if text else done.stderr.decode()
    assert done.returncode == status, errors
    assert "Traceback" not in errors and "error: unexpected" not in errors, errors
    return done


def run_json(*arguments, **keywords):
    return json.loads(run("classwise", *arguments, "--json", **keywords).stdout)


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path
