"""Finds the scenes in folders and lists."""

import re
from collections import Counter
from pathlib import Path

from classwise.core.errors import DataError, OptionError, listing
from classwise.core.outputs import PathLike, Paths, as_paths
from classwise.inputs.sources import is_path, sources_of
from classwise.raster.opening import is_raster, open_raster
from classwise.raster.products.finding import IMAGES, is_product
from classwise.recipe.stages.layers import LAYERS

JOB_TAG = "CLASSWISE_JOB"


def scenes_by_name(scenes: Paths) -> dict[str, Path]:
    if not all(map(is_path, sources_of(scenes))):
        raise OptionError("classify_each names its maps after files; for a scene in memory, use classify_raster")
    paths = [path for source in as_paths(scenes) for path in _scenes_in(Path(source))]
    if not paths:
        raise DataError(f"there is no scene in {listing(as_paths(scenes))}")
    names = [_name_of(path) for path in paths]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"several scenes are called {listing(repeated)}; map them into separate folders")
    return dict(zip(names, paths, strict=True))


def _name_of(path: Path) -> str:
    name = path.parent.name if path.name.startswith("MTD_") else path.name
    return re.sub(r"(?i)(_MTL|\.SAFE|\.tar)$", "", Path(name).stem)


def _is_one_product(path: Path) -> bool:
    return path.suffix.upper() == ".SAFE" if path.is_dir() else is_product(str(path))


def _scenes_in(source: Path) -> list[Path]:
    if _is_one_product(source):
        return [source]
    if source.suffix.lower() == ".txt":
        return [
            source.parent / line.strip() for line in source.read_text(encoding="utf-8-sig").splitlines() if line.strip()
        ]
    if not source.is_dir():
        return [source]
    entries = sorted(entry for entry in source.iterdir() if not entry.name.startswith("."))
    found = [*filter(_is_one_product, entries), *sorted(source.glob("*/*MTL.*"))]
    # A Landsat product has its metadata in three forms, and STAC items beside those.
    own_bands = tuple(path.name.rpartition("MTL.")[0] for path in found if "MTL." in path.name)
    found = [path for path in found if "MTL." in path.name or not path.name.startswith(own_bands)]
    products = list({(path.parent, _name_of(path)): path for path in found}.values())
    images = [
        entry for entry in entries if re.fullmatch(IMAGES, entry.name, re.I) and not entry.name.startswith(own_bands)
    ]
    endings = tuple(f"_{name}.tif" for name in ("map", *LAYERS))
    return products + [image for image in images if not (image.name.endswith(endings) and stamp_of(image))]


def stamp_of(path: PathLike) -> str | None:
    if not is_raster(path):
        return None
    with open_raster(path) as dataset:
        return dataset.tags().get(JOB_TAG)
