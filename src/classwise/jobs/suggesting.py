"""Where to draw more training areas."""

from itertools import cycle
from typing import Any

import numpy as np

from classwise.core.errors import DataError
from classwise.core.outputs import PathLike
from classwise.inputs.images import open_image
from classwise.inputs.models import as_model
from classwise.inputs.shapes import refuse_to_lose_labels
from classwise.inputs.sources import Data, paths_among
from classwise.jobs.boundary import job
from classwise.options.outputs import SuggestionOptions
from classwise.options.reading import ImageOptions, MatchOptions
from classwise.pipeline.mapping import check_units
from classwise.pipeline.scattered import scattered_pixels
from classwise.raster.vector_files import check_vector_output, write_layer
from classwise.report.finishing_results import SuggestionReport

_CANDIDATES = 50_000
_REASONS = ("the model is unsure", "unlike the training data")


@job
def suggest(
    model: Any,
    image: Data,
    output: PathLike,
    *,
    wanted: SuggestionOptions,
    image_options: ImageOptions,
    match: MatchOptions,
) -> SuggestionReport:
    """Write spread-out points where a model is unsure, or where the image is unlike its training data.

    Parameters
    ----------
    model : path, Model, or fitted classifier from classwise or scikit-learn
    image : path, list of paths, rasterio dataset, xarray object, or array of (bands, rows, columns)
    output : path
        The points: .gpkg, .geojson, .shp, .fgb or .csv. Their field `class` is for you to fill in.

    Examples
    --------
    >>> cw.suggest(cw.train("scene.tif", labels="areas.gpkg").model, "scene.tif", "next.gpkg", count=20)
    """
    import shapely

    classifier = as_model(model)
    scene = open_image(image, image_options, classifier.recipe, match.by_position)
    files = (*scene.files, *paths_among(model))
    check_vector_output(output, files)
    refuse_to_lose_labels(output, "class", ("reason", "predicted", "confidence", "unlike"))
    candidates = max(_CANDIDATES, 20 * wanted.count)
    X, rows, columns = scattered_pixels(scene, classifier.recipe, candidates, wanted.seed)
    if len(X) < wanted.count:
        raise DataError(f"{scene.name} has too few usable pixels for {wanted.count:,} points; ask for fewer")
    if not match.as_is:
        check_units(classifier, scene, X[:, : len(scene.inputs)])
    probabilities = classifier.classify(X, probabilities=True).probabilities
    confidence, unlike = probabilities.max(axis=1), np.full(len(X), np.nan)
    if classifier.domain:
        classifier.domain.prepare()
        unlike = classifier.domain.dissimilarity(X)
    needs = [1 - confidence, np.where(unlike > 1, unlike, -np.inf)]
    usable_share = len(X) / min(candidates, scene.grid.width * scene.grid.height)
    spacing = 0.5 * (usable_share * scene.grid.width * scene.grid.height / wanted.count) ** 0.5
    chosen, reasons = _spread(needs, rows, columns, wanted.count, spacing)
    fields = {
        "class": np.full(len(chosen), None, object),
        "reason": np.array(_REASONS, object)[reasons],
        "predicted": classifier.classes[probabilities[chosen].argmax(axis=1)].astype(str).astype(object),
        "confidence": confidence[chosen],
        "unlike": unlike[chosen],
    }
    x, y = scene.grid.coordinates(columns[chosen] + 0.5, rows[chosen] + 0.5)
    write_layer(output, shapely.points(x, y), fields, scene.grid.crs)
    return SuggestionReport(source=scene.name, files=files, output=str(output), points={"x": x, "y": y} | fields)


def _spread(
    needs: list[np.ndarray], rows: np.ndarray, columns: np.ndarray, count: int, spacing: float
) -> tuple[list[int], list[int]]:
    """The neediest places by each measure in turn, a spacing apart while there is room; and the measure of each."""
    chosen, reasons, nearest = [], [], np.full(len(rows), np.inf)
    for reason in cycle(range(len(needs))):
        need = np.where(nearest >= spacing**2, needs[reason], -np.inf)
        if need.max() > -np.inf:
            at = int(need.argmax())
            chosen.append(at)
            reasons.append(reason)
            nearest = np.minimum(nearest, (rows - rows[at]) ** 2 + (columns - columns[at]) ** 2)
        elif reason == 0:
            spacing /= 2
        if len(chosen) == count:
            break
    return chosen, reasons
