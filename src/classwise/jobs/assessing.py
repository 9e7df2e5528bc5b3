"""Score a finished map against reference labels."""

from dataclasses import replace

import numpy as np

from classwise.accuracy.areas import estimate
from classwise.accuracy.measures import Scores
from classwise.accuracy.reference import check_numbering, design_of, on_legend
from classwise.accuracy.testing import with_overlap
from classwise.core.errors import DataError, counted, listing
from classwise.core.names import find_name
from classwise.inputs.class_maps import open_class_map
from classwise.inputs.labelled import open_areas
from classwise.inputs.shapes import files_among, is_shapes, open_labels
from classwise.inputs.sources import Data, sources_of
from classwise.jobs.boundary import job
from classwise.kernels.batch import MISSING, REJECTED
from classwise.kernels.posterior import NO_PROBABILITIES
from classwise.methods.model import Prediction
from classwise.options.reading import AreaOptions, MaskOptions
from classwise.pipeline.sampling import LabelledImage
from classwise.raster.areas import Areas, place_keys
from classwise.raster.class_map import ClassMap
from classwise.raster.vectors import VectorLayer
from classwise.recipe import Recipe
from classwise.report.accuracy_results import AssessmentReport
from classwise.samples.labels import Labels


@job
def assess(map: Data, labels: Data, *, areas: AreaOptions, masks: MaskOptions) -> AssessmentReport:
    """Estimate a map's accuracy and class areas, with 95% intervals, from reference points.

    Polygons or a label raster give plain scores. Labels that the map's model was trained on are recognised.

    Parameters
    ----------
    map : path, rasterio dataset, xarray object or array
        A class map from any tool.
    labels : path, GeoDataFrame, or label raster
        Best the points of `sample_map`, with their field `reference` filled in.

    Examples
    --------
    >>> report = cw.assess("first.tif", "reference.gpkg")
    >>> report.estimate.areas.low, report.estimate.areas.high
    """
    import shapely

    class_map = open_class_map(map, masks)
    scene = class_map.scene
    sources = sources_of(labels)
    layer = open_labels(sources, areas.layer, areas.field, scene.grid)[0] if is_shapes(sources[0]) else None
    if layer and (shapely.get_dimensions(layer.shapes) <= 0).all():
        areas.refuse(f"{layer.name} holds points", only=["all_touched", "unlabelled"])
        report = _from_points(class_map, layer, areas.field)
    else:
        report = _from_areas(class_map, open_areas(labels, areas, scene.grid))
    files = (*scene.files, *files_among(labels))
    return replace(report, source=scene.name, files=files)


def _from_areas(class_map: ClassMap, areas: Areas) -> AssessmentReport:
    classes = class_map.cover.legend.classes
    truth = on_legend(areas.parts.labels, class_map, areas.name)
    basis = with_overlap("drawn areas, which are no probability sample", _overlap(class_map, areas.keys), areas.name)
    image, scores = LabelledImage(class_map.scene, areas, Recipe(1)), Scores.empty(basis, classes)
    for samples, _ in image.batches():
        scores += _scores(basis, truth.take(samples.groups), class_map.strata_of(samples.X[:, 0]), classes)
    scores = replace(scores, skipped=scores.skipped + int(image.counts.unusable.sum()))
    _check(scores, areas.parts.labels, class_map, areas.name)
    remark = "Drawn areas give no valid intervals or area estimates. For those, label the points from classwise sample."
    return AssessmentReport(cover=class_map.cover, scores=scores, remarks=(remark,))


def _from_points(class_map: ClassMap, points: VectorLayer, field: str | None) -> AssessmentReport:
    import shapely

    classes, grid = class_map.cover.legend.classes, class_map.scene.grid
    places, owners = shapely.get_coordinates(points.shapes, return_index=True)
    if field is None and find_name("reference", list(points.columns)) is not None:
        field = "reference"
    field = points.label_column(field)
    given = Labels.read(points.columns[field], f"{points.name}, column {field!r},").take(owners)
    is_labelled = given.codes >= 0
    if not is_labelled.any():
        raise DataError(f"{points.name}: the column {field!r} is empty; fill in each point's true class first")
    truth = on_legend(given, class_map, points.name)
    columns, rows = np.floor(places.clip(-1, 2**31)).astype(np.int64).T
    on_map = class_map.strata_of(class_map.values_at(rows, columns))
    scores = _scores("sample counts, not weighted by area", truth, on_map, classes)
    _check(scores, given, class_map, points.name)

    design, names, basis = design_of(class_map, points, owners, on_map)
    if trained := with_overlap("", _overlap(class_map, place_keys(grid, *places[on_map >= 0].T)), points.name):
        basis, scores = trained, replace(scores, basis=f"{trained}; {scores.basis}")
    used = is_labelled & (design.strata >= 0)
    point_areas = class_map.pixel_areas.at(rows[used], columns[used]) if class_map.pixel_areas else None
    design = design._replace(strata=design.strata[used], point_areas=point_areas)
    if lacking := [
        name for name, size, area in zip(names, design.sizes, design.areas, strict=True) if area and not size
    ]:
        raise DataError(
            f"{points.name} has no labelled point in {listing(lacking)}, so that area cannot be estimated; "
            "draw points with classwise sample"
        )
    # The reference's own classes come between the map's and the rejected pixels.
    extra = len(truth.classes) - len(classes)
    mapped = np.where(on_map == len(classes), len(truth.classes), on_map)[used]
    areas = np.insert(class_map.areas, [len(classes)] * extra, 0)
    result = estimate(
        basis, truth.classes, design, mapped, truth.codes[used], areas, "ha" if class_map.pixel_areas else "pixels"
    )

    blank, off_map, remarks = int((~is_labelled).sum()), int((on_map < 0).sum()), []
    if blank:
        remarks.append(f"{counted(blank, 'point')} without a reference label left out, as if missed at random.")
    if off_map:
        remarks.append(f"{counted(off_map, 'point')} outside the map, on nodata or masked.")
    if np.isnan(result.overall.error):
        remarks.append(
            f"{listing(np.array(names)[design.sizes == 1])} has only one point, so standard errors are undefined."
        )
    return AssessmentReport(
        cover=class_map.cover, scores=scores, estimate=result, blank=blank, off_map=off_map, remarks=tuple(remarks)
    )


def _overlap(class_map: ClassMap, keys: np.ndarray) -> float:
    return max((own.overlap(own.matches(keys), allow_for_repeats=False) for own in class_map.trained_areas), default=0)


def _scores(basis: str, truth: Labels, strata: np.ndarray, classes: np.ndarray) -> Scores:
    codes = np.select([strata < 0, strata == len(classes)], [MISSING, REJECTED], strata)
    return Scores.of(basis, classes, truth, Prediction(codes, NO_PROBABILITIES))


def _check(scores: Scores, given: Labels, class_map: ClassMap, source: str) -> None:
    if not scores.n:
        raise DataError(
            f"no label of {source} lies on a classified pixel of {class_map.scene.name}; check both coordinate systems"
        )
    check_numbering(given, scores.cells, class_map.cover.legend.classes, source)
