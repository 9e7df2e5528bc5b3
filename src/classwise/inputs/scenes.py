"""Finds the scenes in folders and lists."""

from collections import Counter
from pathlib import Path

from classwise.core.errors import DataError, OptionError, listing
from classwise.core.outputs import PathLike, Paths, as_paths
from classwise.inputs.sources import is_path, sources_of
from classwise.raster.products import is_product
from classwise.raster.source import is_raster, open_raster
from classwise.recipe.stages.layers import LAYERS

_IMAGES = (".tif", ".tiff", ".gtif", ".jp2", ".vrt", ".img", ".bsq", ".bil", ".bip", ".dat", ".nc")
JOB_TAG = "CLASSWISE_JOB"


def scenes_by_name(scenes: Paths) -> dict[str, Path]:
    if not all(map(is_path, sources_of(scenes))):
        raise OptionError("classify_each names its maps after files; for a scene in memory, use classify_raster")
    paths = [path for source in as_paths(scenes) for path in _scenes_in(Path(source))]
    if not paths:
        raise DataError(f"there is no scene in {listing(as_paths(scenes))}")
    names = [path.parent.stem if path.name.startswith("MTD_") else path.stem.removesuffix("_MTL") for path in paths]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"several scenes are called {listing(repeated)}; map them into separate folders")
    return dict(zip(names, paths, strict=True))


def _scenes_in(source: Path) -> list[Path]:
    if is_product(str(source)):
        return [source]
    if source.suffix.lower() == ".txt":
        return [
            source.parent / line.strip() for line in source.read_text(encoding="utf-8-sig").splitlines() if line.strip()
        ]
    if not source.is_dir():
        return [source]
    entries = sorted(entry for entry in source.iterdir() if not entry.name.startswith("."))
    products = [*(entry for entry in entries if is_product(str(entry))), *sorted(source.glob("*/*MTL.txt"))]
    own_bands = tuple(product.name.removesuffix("MTL.txt") for product in products)
    images = [entry for entry in entries if entry.suffix.lower() in _IMAGES and not entry.name.startswith(own_bands)]
    endings = tuple(f"_{name}.tif" for name in ("map", *LAYERS))
    return products + [image for image in images if not (image.name.endswith(endings) and stamp_of(image))]


def stamp_of(path: PathLike) -> str | None:
    if not is_raster(path):
        return None
    with open_raster(path) as dataset:
        return dataset.tags().get(JOB_TAG)
