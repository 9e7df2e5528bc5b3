"""Map many scenes with one model."""

import hashlib
import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

from classwise.core.errors import ClasswiseError, DataError, listing, warn
from classwise.core.outputs import PathLike, Paths, as_paths, check_outputs
from classwise.formats.model_file import encoded
from classwise.jobs.models import as_model, model_file
from classwise.methods.model import Model
from classwise.raster.pipeline import MapOutputs, Progress, write_map
from classwise.raster.products import is_product
from classwise.raster.scene import Scene, open_scene
from classwise.raster.source import is_raster, open_raster
from classwise.reading import Reading
from classwise.report.content import Report

_IMAGES = (".tif", ".tiff", ".gtif", ".jp2", ".vrt", ".img", ".bsq", ".bil", ".bip", ".dat", ".nc")
_ENDINGS = {"output": "_map.tif", "probabilities": "_probabilities.tif", "confidence": "_confidence.tif"}
_JOB_TAG = "CLASSWISE_JOB"


def classify_each(
    model: Any, scenes: Paths, output: PathLike, *, progress: Progress | None = None, **options: Any
) -> Report:
    """Write NAME_map.tif into the folder `output` for each scene, going on past any that fails.

    `scenes` are files, folders of them, or .txt lists of them. `probabilities` and `confidence` are folders too.
    A scene is skipped if its map was made from the same files, model and options.
    """
    classifier, folders = (
        as_model(model),
        {"output": output} | {key: options.pop(key) for key in _ENDINGS if options.get(key)},
    )
    paths = [path for source in as_paths(scenes) for path in _scenes_in(Path(source))]
    stems = [path.parent.stem if path.name.startswith("MTD_") else path.stem.removesuffix("_MTL") for path in paths]
    if not paths or len(set(stems)) < len(stems):
        problem = f"several scenes are called {listing(sorted({stem for stem in stems if stems.count(stem) > 1}))}"
        raise DataError(
            f"{problem}; map them into separate folders"
            if paths
            else f"there is no scene in {listing(as_paths(scenes))}"
        )
    template, reading = MapOutputs.split("map.tif", options)
    for folder in folders.values():
        Path(folder).mkdir(parents=True, exist_ok=True)
    fingerprint = _fingerprint(classifier, sorted(options.items(), key=str), sorted(map(str, folders.items())))

    outcomes = []
    for done, (path, stem) in enumerate(zip(paths, stems, strict=True), 1):
        files: dict[str, Any] = {key: Path(folder) / (stem + _ENDINGS[key]) for key, folder in folders.items()}
        outputs = replace(template, **files)
        try:
            scene = open_scene(path, Reading(**reading), classifier.features)
            check_outputs(outputs.paths, [*scene.files, *paths, model_file(model)])
            job = _job(fingerprint, scene)
            is_done = all(Path(file).exists() for file in outputs.paths) and _job_of(outputs.output) == job
            if not is_done:
                write_map(classifier, scene, outputs, {_JOB_TAG: job})
            outcomes.append("already done" if is_done else "mapped")
        except ClasswiseError as error:
            warn(f"{path} failed: {error}")
            outcomes.append(f"failed: {error}")
        if progress:
            progress(done, len(paths))
    failures = tuple(str(path) for path, outcome in zip(paths, outcomes, strict=True) if outcome.startswith("failed"))
    names = list(map(str, paths))
    return Report(
        "Scenes",
        facts={f"Maps in {output}": {"Scene": names, "Outcome": outcomes}},
        summary={"scenes": dict(zip(names, outcomes, strict=True))},
        failures=failures,
    )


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
    return products + [
        image for image in images if not (image.name.endswith(tuple(_ENDINGS.values())) and _job_of(image))
    ]


def _fingerprint(model: Model, *settings: Any) -> bytes:
    digest = hashlib.sha256(repr(settings).encode())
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
