"""Map many scenes with one model."""

import hashlib
import pickle
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from classwise.core.errors import ClasswiseError, DataError, OptionError, listing, warn
from classwise.core.outputs import PathLike, Paths, as_paths, check_outputs
from classwise.formats.model_file import encoded
from classwise.inputs.images import open_image
from classwise.inputs.models import as_model
from classwise.inputs.sources import is_path, paths_among, sources_of
from classwise.jobs.boundary import job
from classwise.methods.model import Model
from classwise.options.outputs import MapOptions
from classwise.options.reading import ImageOptions, MatchOptions
from classwise.pipeline.mapping import Progress, map_files, write_map
from classwise.raster.products import is_product
from classwise.raster.scene import Scene
from classwise.raster.source import is_raster, open_raster
from classwise.recipe.stages.layers import LAYERS
from classwise.report.results import BatchReport

_IMAGES = (".tif", ".tiff", ".gtif", ".jp2", ".vrt", ".img", ".bsq", ".bil", ".bip", ".dat", ".nc")
_JOB_TAG = "CLASSWISE_JOB"


@job
def classify_each(
    model: Any,
    scenes: Paths,
    output: PathLike,
    *,
    progress: Progress | None = None,
    outputs: MapOptions,
    bands: ImageOptions,
    match: MatchOptions,
) -> BatchReport:
    """Write NAME_map.tif into a folder for each scene, going on past any that fails.

    A scene is skipped if its map was made from the same files, model and options.

    Parameters
    ----------
    model : path, Model, or fitted classifier from classwise or scikit-learn
    scenes : path or list of paths
        Files, folders of them, or .txt lists of them.
    output : path
        The folder for the maps. `probabilities` and `confidence` are folders too.
    progress : callable, optional
        Is given the scenes done and their total.

    Examples
    --------
    >>> model = cw.train("scene.tif", labels="areas.gpkg").model
    >>> cw.classify_each(model, "scenes", "maps").failures
    """
    classifier, paths = as_model(model).with_majority(outputs.majority), _scenes_by_name(scenes)
    for folder in (output, *outputs.layers.values()):
        Path(folder).mkdir(parents=True, exist_ok=True)
    fingerprint = _fingerprint(classifier, vars(outputs), vars(bands), vars(match))

    def outcome_of(name: str, path: Path) -> str:
        layers = {key: Path(folder, f"{name}_{key}.tif") for key, folder in outputs.layers.items()}
        own_map, own_outputs = Path(output, f"{name}_map.tif"), replace(outputs, layers=layers)
        files = map_files(own_map, own_outputs)
        scene = open_image(path, bands, classifier.recipe, match.by_position)
        check_outputs(files, [*scene.files, *paths.values(), *paths_among(model)])
        stamp = _job(fingerprint, scene)
        if all(Path(file).exists() for file in files) and _job_of(own_map) == stamp:
            return "already done"
        write_map(classifier, scene, own_map, own_outputs, checks_units=not match.as_is, tags={_JOB_TAG: stamp})
        return "mapped"

    outcomes = {}
    for done, (name, path) in enumerate(paths.items(), 1):
        try:
            outcomes[str(path)] = outcome_of(name, path)
        except ClasswiseError as error:
            warn(f"{path} failed: {error}")
            outcomes[str(path)] = f"failed: {error}"
        if progress:
            progress(done, len(paths))
    return BatchReport(folder=str(output), outcomes=outcomes, files=tuple(outcomes))


def _scenes_by_name(scenes: Paths) -> dict[str, Path]:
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
    return products + [image for image in images if not (image.name.endswith(endings) and _job_of(image))]


def _fingerprint(model: Model, *settings: Any) -> bytes:
    digest = hashlib.sha256(pickle.dumps(settings))
    for part in encoded(model) if hasattr(model.rule, "kind") else [pickle.dumps(model)]:
        digest.update(part)
    return digest.digest()


def _job(fingerprint: bytes, scene: Scene) -> str:
    states = [
        (status.st_size, status.st_mtime_ns)
        for file in scene.files
        if Path(file).is_file() and (status := Path(file).stat())
    ]
    return hashlib.sha256(fingerprint + repr(states).encode()).hexdigest()


def _job_of(path: PathLike) -> str | None:
    if not is_raster(path):
        return None
    with open_raster(path) as dataset:
        return dataset.tags().get(_JOB_TAG)
