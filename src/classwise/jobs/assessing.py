"""Score a finished map against reference labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from classwise.accuracy.areas import Design, estimate
from classwise.accuracy.measures import Scores
from classwise.core.errors import DataError, counted, listing, warn
from classwise.core.names import find_name
from classwise.core.outputs import PathLike
from classwise.formats.spreadsheet import from_spreadsheet
from classwise.kernels.batch import MISSING, REJECTED
from classwise.kernels.posterior import NO_PROBABILITIES
from classwise.methods.model import Prediction
from classwise.raster.areas import read_areas
from classwise.raster.classified import Classified, read_classified
from classwise.raster.features import Features, read_features
from classwise.raster.source import is_raster
from classwise.reading import Reading
from classwise.report.content import Report
from classwise.samples.labels import Labels, label_key


def assess(map: PathLike, labels: PathLike, **options: Any) -> Report:
    """Area-adjusted accuracy and class areas with 95% intervals from reference points; plain scores from areas."""
    import shapely

    reading = Reading(**options)
    classified = read_classified(map, reading)
    report = Report("Map assessment", cover=classified.cover)
    features = None if is_raster(labels) else read_features(labels, reading.layer, classified.scene.grid)
    if features and (shapely.get_dimensions(features.shapes) <= 0).all():
        return _from_points(report, classified, features, reading.field)
    areas = read_areas(labels, reading, classified.scene.grid)
    truth = _on_legend(areas.parts.labels.take(areas.groups), classified, areas.path)
    scores = _scores(
        "drawn areas, which are no probability sample",
        truth,
        classified.strata_at(areas.rows, areas.columns),
        classified,
        areas.path,
    )
    return replace(
        report,
        scores=scores,
        remarks=(
            "Drawn areas give no valid intervals or area estimates. For those, label the points from classwise sample.",
        ),
    )


def _from_points(report: Report, classified: Classified, features: Features, field: str | None) -> Report:
    import shapely

    path, cover, grid = features.path, classified.cover, classified.scene.grid
    places, owners = shapely.get_coordinates(features.shapes, return_index=True)
    field = features.label_column(
        field or ("reference" if find_name("reference", list(features.columns)) is not None else None)
    )
    truth = Labels.read(features.columns[field], f"{path}, column {field!r},").take(owners)
    if not (labelled := truth.codes >= 0).any():
        raise DataError(f"{path}: the column {field!r} is empty; fill in each point's true class first")
    truth = _on_legend(truth, classified, path)
    columns, rows = np.floor(places.clip(-1, 2**31)).astype(np.int64).T
    on_map = classified.strata_at(rows, columns)
    scores = _scores("sample counts, not weighted by area", truth, on_map, classified, path)

    areas = (cover.pixels if cover.hectares is None else cover.hectares)[:-1]
    design, names, basis = _design(classified, features, owners, on_map, areas)
    used = labelled & (design.strata >= 0)
    sizes = np.bincount(design.strata[used], minlength=len(names))
    if lacking := [name for name, size, area in zip(names, sizes, design.areas, strict=True) if area and not size]:
        raise DataError(
            f"{path} has no labelled point in {listing(lacking)}, so that area cannot be estimated; "
            "draw points with classwise sample"
        )
    point_areas = None if grid.row_hectares is None else grid.row_hectares[rows.clip(0, grid.height - 1)][used]
    count, known = len(truth.classes), len(cover.legend.classes)
    mapped = np.where(on_map == known, count, on_map)[used]
    result = estimate(
        basis,
        truth.classes,
        design._replace(strata=design.strata[used], point_areas=point_areas),
        mapped,
        truth.codes[used],
        np.insert(areas, [known] * (count - known), 0),
        "pixels" if cover.hectares is None else "ha",
    )
    remarks = {
        (
            f"{counted(int((~labelled).sum()), 'point')} without a reference label left out, as if missed at random."
        ): not labelled.all(),
        f"{counted(int((on_map < 0).sum()), 'point')} outside the map, on nodata or masked.": (on_map < 0).any(),
        f"{listing(np.array(names)[sizes == 1])} has only one point, so the intervals are undefined.": np.isnan(
            result.overall.error
        ),
        "No point shows an error, so the intervals have no width. That understates the uncertainty.": scores.correct
        == scores.n,
    }
    summary = {"blank": int((~labelled).sum()), "off_map": int((on_map < 0).sum())}
    return replace(
        report,
        scores=scores,
        estimate=result,
        summary=summary,
        remarks=tuple(text for text, holds in remarks.items() if holds),
    )


def _design(
    classified: Classified, features: Features, owners: np.ndarray, on_map: np.ndarray, areas: np.ndarray
) -> tuple[Design, list[str], str]:
    """The strata that the points record, or else the map's classes."""
    by_map = Design(on_map, areas[: len(classified.names)]), classified.names
    # A shapefile cuts names to ten letters.
    stratum, pixels, hectares = (
        next((values[owners] for key, values in features.columns.items() if key.lower() in (name, name[:10])), None)
        for name in ("stratum", "stratum_size", "stratum_ha")
    )
    if stratum is None or pixels is None:
        return *by_map, "points taken for a random sample within each map class"
    names, firsts, strata = np.unique(
        [from_spreadsheet(str(name)) for name in stratum], return_index=True, return_inverse=True
    )
    try:
        sizes = np.array([pixels, pixels if hectares is None else hectares]).astype(float)
        if not ((sizes > 0).all() and (sizes == sizes[:, firsts[strata]]).all()):
            raise ValueError
    except (TypeError, ValueError):
        raise DataError(
            f"{features.path}: every point of a stratum must have the same, positive stratum_size; "
            "remove points added by hand"
        ) from None
    if (
        (on_map >= 0).all()
        and np.array_equal(np.array(classified.names)[on_map], names[strata])
        and np.array_equal(classified.pixels[on_map], sizes[0])
    ):
        return *by_map, "probability sample, stratified by the map's classes"
    if (sizes[0, firsts].sum() < 0.99 * classified.pixels.sum() and hectares is None) or (
        hectares is not None and sizes[1, firsts].sum() < 0.99 * areas.sum()
    ):
        warn(
            f"the strata of {features.path} cover less than the map, "
            "so the estimates may not hold for all of it; give the --mask that they were drawn with"
        )
    return (
        Design(strata, sizes[1, firsts], sizes[0, firsts]),
        names.tolist(),
        "probability sample, with strata other than the map's classes",
    )


def _on_legend(labels: Labels, classified: Classified, source: str) -> Labels:
    """Reference labels as the map's classes, by name or else by pixel value; any others follow those."""
    legend = classified.cover.legend
    classes = legend.classes.tolist()
    by_key = {str(value): name for value, name in zip(legend.values, classes, strict=True)} | {
        label_key(name): name for name in classes
    }
    named = [by_key.get(label_key(name), name) for name in labels.classes.tolist()]
    by_value = [
        f"{own} = {name}"
        for own, name in zip(labels.classes.tolist(), named, strict=True)
        if label_key(own) != label_key(name)
    ]
    if by_value:
        warn(
            f"{source}: numbers are taken for the map's pixel values ({listing(by_value, 30)}); "
            "if they mean other classes, use names"
        )
    matched = Labels(np.array(named), labels.codes).among(legend.classes)
    if len(unknown := matched.classes[len(classes) :]):
        problem = (
            f"{source} has the labels {listing(unknown)}, which are not among the map's classes ({listing(classes)})"
        )
        if len(unknown) == len(named):
            raise DataError(f"{problem}; use their names or pixel values, or another --field")
        warn(f"{problem}; they count as classes that the map missed, so check their spelling")
    return matched


def _scores(basis: str, truth: Labels, strata: np.ndarray, classified: Classified, source: str) -> Scores:
    classes = classified.cover.legend.classes
    codes = np.select([strata < 0, strata == len(classes)], [MISSING, REJECTED], strata)
    scores = Scores.of(basis, classes, truth, Prediction(codes, NO_PROBABILITIES))
    if not scores.n:
        raise DataError(
            f"no label of {source} lies on a classified pixel of {classified.scene.name}; check both coordinate systems"
        )
    return scores
