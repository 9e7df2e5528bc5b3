"""One class for each field or parcel."""

from dataclasses import replace
from typing import Any

import numpy as np

from classwise.core.errors import DataError, counted, listing, warn
from classwise.core.names import distinct_names
from classwise.core.outputs import PathLike
from classwise.inputs.images import open_image
from classwise.inputs.models import as_model
from classwise.inputs.shapes import files_among, read_shapes
from classwise.inputs.sources import Data, paths_among
from classwise.options.outputs import MapOptions
from classwise.options.reading import ImageOptions, MatchOptions
from classwise.pipeline.mapping import check_units
from classwise.pipeline.zonal import summed_probabilities
from classwise.raster.legend import Legend
from classwise.raster.spans import Polygons
from classwise.raster.vector_files import check_vector_output, write_layer
from classwise.raster.vectors import VectorLayer
from classwise.report.finishing_results import ObjectsReport

_ADDED = ["predicted", "confidence", "pixels"]


def classify_objects(
    model: Any,
    image: Data,
    objects: Data,
    layer: str | None,
    output: PathLike,
    outputs: MapOptions,
    image_options: ImageOptions,
    match: MatchOptions,
) -> ObjectsReport:
    """Each takes the class with the highest mean probability over its pixels, unless most of them are rejected."""
    outputs.refuse("--objects writes polygons, and no map", but=["smooth"])
    classifier = as_model(model).with_context(min_area="0px", majority=1, smooth=outputs.fixed()["smooth"])
    scene = open_image(image, image_options, classifier.recipe, match.by_position)
    parcels, crs = read_shapes(objects, layer)
    files = (*scene.files, *paths_among(model), *files_among(objects))
    check_vector_output(output, files)
    sums, seen = summed_probabilities(classifier, scene, Polygons(parcels.on(scene.grid, crs)))
    pixels = sums.pixels
    if not pixels.any():
        raise DataError(f"no polygon of {parcels.name} holds a usable pixel of {scene.name}; check where both lie")
    if not match.as_is:
        check_units(classifier, scene, seen.features[:, : len(scene.inputs)])
    seen.explain(scene, classifier)
    if empty := int((pixels == 0).sum()):
        warn(f"{parcels.name}: {counted(empty, 'polygon')} without a usable pixel, and so without a class")

    codes, classes = sums.probabilities.argmax(axis=1), classifier.classes
    if classifier.recipe.legend:
        classes = np.array(Legend.of(classes, codes=classifier.recipe.legend).names)
    if classifier.rule.rejects:
        codes[2 * sums.rejected > pixels] = len(classes)
        classes = np.append(classes, replace(classifier, classes=classes).rejected_label)
    added = [
        np.ma.array(classes[codes].astype(object if classes.dtype.kind == "U" else classes.dtype), mask=pixels == 0),
        np.ma.array(sums.probabilities.max(axis=1) / np.maximum(pixels, 1), mask=pixels == 0),
        pixels,
    ]
    write_layer(output, parcels.shapes, _fields(parcels, added), crs or scene.grid.crs, parcels.time_zones)
    counts = np.bincount(codes[pixels > 0], minlength=len(classes))
    return ObjectsReport(
        source=scene.name,
        files=files,
        output=str(output),
        classes=classes,
        counts=counts,
        empty=empty,
        outside_training=seen.outside_training,
    )


def _fields(parcels: VectorLayer, added: list[np.ndarray]) -> dict[str, np.ndarray]:
    """The parcels' ids where their users see those, their own fields, and then ours."""
    taken, source = [name.lower() for name in parcels.columns], parcels.name.lower()
    names = distinct_names([*taken, *_ADDED])[len(taken) :]
    if names != _ADDED:
        warn(f"{parcels.name} has fields of those names already, so the results are in {listing(names)}")
    ids = {}
    if source.endswith(".gpkg") and "fid" not in taken:
        ids = {"fid": parcels.ids}
    elif source.endswith("json") and "id" not in taken and (parcels.ids != np.arange(len(parcels.ids))).any():
        ids = {"id": parcels.ids}
    return ids | parcels.stored_columns() | dict(zip(names, added, strict=True))
