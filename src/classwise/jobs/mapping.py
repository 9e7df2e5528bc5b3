"""Classify a scene."""

from contextlib import ExitStack
from typing import Any

from classwise.core.outputs import PathLike, check_outputs, whole_file
from classwise.formats.model_file import write_model
from classwise.inputs.images import open_image
from classwise.inputs.models import as_model
from classwise.inputs.sources import Data, paths_among
from classwise.jobs.boundary import job
from classwise.jobs.image_study import ImageStudy
from classwise.jobs.training import trained
from classwise.options.outputs import MapOptions
from classwise.options.reading import AreaOptions, ImageOptions, MatchOptions
from classwise.options.training import MethodOptions, ModelFileOptions, TrainingOptions
from classwise.pipeline.mapping import map_files, write_map
from classwise.pipeline.painting import Progress
from classwise.report.results import MapReport, TrainedMapReport


@job
def map_scene(
    image: Data,
    labels: Data,
    output: PathLike,
    *,
    progress: Progress | None = None,
    methods: MethodOptions,
    model_file: ModelFileOptions,
    outputs: MapOptions,
    training: TrainingOptions,
    areas: AreaOptions,
    image_options: ImageOptions,
) -> TrainedMapReport:
    """Train on an image under labelled areas, validate, and write its map.

    Parameters
    ----------
    image : path, list of paths, rasterio dataset, xarray object, or array of (bands, rows, columns)
    labels : path, GeoDataFrame, or label raster in any of the image's forms
    output : path
        The map, a GeoTIFF.
    progress : callable, optional
        Is given the windows done and their total.

    Examples
    --------
    >>> report = cw.map_scene("scene.tif", "areas.gpkg", "map.tif", field="class")
    >>> report.validation.accuracy
    """
    candidates = methods.candidates(training.seed)
    study = ImageStudy(
        image, labels, training.verify, candidates, areas, image_options, training, outputs, methods.auto
    )
    check_outputs([*map_files(output, outputs), model_file.save_model], study.files)
    report = trained(study, candidates, training)
    model = report.model
    with ExitStack() as stack:
        if model_file.save_model:  # It takes its name only once the map has.
            write_model(model, stack.enter_context(whole_file(model_file.save_model)))
        cover, seen = write_map(model, study.image.scene, output, outputs, checks_units=False, progress=progress)
    parts: dict[str, Any] = vars(report) | {"title": MapReport.title}
    return TrainedMapReport(**parts, cover=cover, seen=seen, scene=study.image.scene, applied=model)


@job
def classify_raster(
    model: Any,
    image: Data,
    output: PathLike,
    *,
    progress: Progress | None = None,
    outputs: MapOptions,
    image_options: ImageOptions,
    match: MatchOptions,
) -> MapReport:
    """Write the map of an image by a model that is already trained.

    Parameters
    ----------
    model : path, Model, or fitted classifier from classwise or scikit-learn
    image : path, list of paths, rasterio dataset, xarray object, or array of (bands, rows, columns)
    output : path
        The map, a GeoTIFF.
    progress : callable, optional
        Is given the windows done and their total.

    Examples
    --------
    >>> cw.train("scene.tif", "model.cw", labels="areas.gpkg")
    >>> cw.classify_raster("model.cw", "scene.tif", "map.tif", confidence="confidence.tif")
    """
    return mapped(model, image, output, progress, outputs, image_options, match)


def mapped(
    model: Any,
    image: Data,
    output: PathLike,
    progress: Progress | None,
    outputs: MapOptions,
    image_options: ImageOptions,
    match: MatchOptions,
) -> MapReport:
    classifier = as_model(model).with_context(**outputs.fixed())
    scene = open_image(image, image_options, classifier.recipe, match.by_position)
    files = (*scene.files, *paths_among(model))
    check_outputs(map_files(output, outputs), files)
    cover, seen = write_map(classifier, scene, output, outputs, checks_units=not match.as_is, progress=progress)
    return MapReport(source=scene.name, files=files, cover=cover, seen=seen, scene=scene, applied=classifier)
