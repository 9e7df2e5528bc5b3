"""Map many scenes with one model."""

import hashlib
import os
import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

from classwise.core.errors import ClasswiseError, warn
from classwise.core.outputs import PathLike, Paths, check_outputs
from classwise.formats.model_file import encoded
from classwise.inputs.images import open_image
from classwise.inputs.models import as_model
from classwise.inputs.scenes import JOB_TAG, scenes_by_name, stamp_of
from classwise.inputs.sources import paths_among
from classwise.jobs.boundary import job
from classwise.methods.model import Model
from classwise.options.outputs import MapOptions
from classwise.options.reading import ImageOptions, MatchOptions
from classwise.pipeline.mapping import map_files, write_map
from classwise.pipeline.painting import Progress
from classwise.raster.scene import Scene
from classwise.report.file_results import BatchReport


@job
def classify_each(
    model: Any,
    scenes: Paths,
    output: PathLike,
    *,
    progress: Progress | None = None,
    outputs: MapOptions,
    image_options: ImageOptions,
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
    classifier, paths = as_model(model).with_context(**outputs.fixed()), scenes_by_name(scenes)
    outputs.refuse("--each makes many maps", only=["figure"])
    for folder in (output, *outputs.layers.values()):
        Path(folder).mkdir(parents=True, exist_ok=True)
    fingerprint = _fingerprint(classifier, vars(outputs), vars(image_options), vars(match))

    def outcome_of(name: str, path: Path) -> str:
        layers = {key: Path(folder, f"{name}_{key}.tif") for key, folder in outputs.layers.items()}
        own_map, own_outputs = Path(output, f"{name}_map.tif"), replace(outputs, layers=layers)
        files = map_files(own_map, own_outputs)
        scene = open_image(path, image_options, classifier.recipe, match.by_position)
        check_outputs(files, [*scene.files, *paths.values(), *paths_among(model)])
        stamp = _stamp(fingerprint, scene)
        if all(Path(file).exists() for file in files) and stamp_of(own_map) == stamp:
            return "already done"
        write_map(classifier, scene, own_map, own_outputs, checks_units=not match.as_is, tags={JOB_TAG: stamp})
        return "mapped"

    outcomes, failures = {}, []
    for done, (name, path) in enumerate(paths.items(), 1):
        try:
            outcomes[str(path)] = outcome_of(name, path)
        except ClasswiseError as error:
            warn(f"{path} failed: {error}")
            outcomes[str(path)] = f"failed: {error}"
            failures.append(str(path))
        if progress:
            progress(done, len(paths))
    return BatchReport(folder=str(output), outcomes=outcomes, failures=tuple(failures), files=tuple(outcomes))


def _fingerprint(model: Model, *settings: Any) -> bytes:
    digest = hashlib.sha256(pickle.dumps(settings))
    try:
        parts = encoded(model) if hasattr(model.rule, "kind") else [pickle.dumps(model)]
    except pickle.PicklingError, AttributeError, TypeError:  # Then it cannot be known again, and nothing is skipped.
        return os.urandom(32)
    for part in parts:
        digest.update(part)
    return digest.digest()


def _stamp(fingerprint: bytes, scene: Scene) -> str:
    states = [
        (status.st_size, status.st_mtime_ns)
        for file in scene.files
        if Path(file).is_file() and (status := Path(file).stat())
    ]
    return hashlib.sha256(fingerprint + repr(states).encode()).hexdigest()
