"""Classify a scene."""

from dataclasses import replace
from typing import Any

from classwise.core.outputs import PathLike, Paths, as_paths, check_outputs
from classwise.formats.model_file import write_model
from classwise.jobs.models import as_model, model_file
from classwise.jobs.training import train
from classwise.raster.pipeline import MapOutputs, Progress, write_map
from classwise.raster.scene import open_scene
from classwise.reading import Reading
from classwise.report.content import Report


def classify_raster(
    model: Any,
    image: Paths,
    output: PathLike,
    *,
    progress: Progress | None = None,
    **options: Any,
) -> Report:
    """Write the map of an image, by a model file, a classwise estimator or any fitted scikit-learn classifier.

    Keywords are probabilities, confidence, colors and majority, and those for the image, such as bands and mask.
    """
    outputs, options = MapOutputs.split(output, options)
    classifier = as_model(model)
    scene = open_scene(image, Reading(**options), classifier.features)
    check_outputs(outputs.paths, [*scene.files, model_file(model)])
    return Report(
        "Land-cover map", cover=write_map(classifier, scene, outputs, {}, progress), scene=scene, applied=classifier
    )


def map_scene(
    image: Paths,
    labels: PathLike,
    output: PathLike,
    *,
    save_model: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Report:
    """Train on an image under `labels`, validate, and write its map.

    Other keywords are those of `train` and `classify_raster`.
    """
    outputs, options = MapOutputs.split(output, options)
    check_outputs([*outputs.paths, save_model], [*as_paths(image), labels, options.get("verify"), options.get("mask")])
    report = train(image, labels=labels, **options)
    assert report.model and report.scene
    check_outputs([*outputs.paths, save_model], report.scene.files)
    # The model comes from this very scene, so there is no drift to look for.
    cover = write_map(replace(report.model, profile=report.model.profile[:, :0]), report.scene, outputs, {}, progress)
    if save_model:
        write_model(report.model, save_model)
    remarks = ("The accuracy is that of single pixels, before the majority filter.",) * bool(
        outputs.majority and report.main_scores
    )
    return replace(report, remarks=remarks, title="Land-cover map", cover=cover, applied=report.model)
