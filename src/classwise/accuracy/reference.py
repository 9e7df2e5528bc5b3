"""Reference labels for a finished map: which of its classes they mean, and by what design they were drawn."""

import numpy as np

from classwise.accuracy.areas import Design
from classwise.accuracy.testing import check_labels
from classwise.core.errors import DataError, listing, note
from classwise.formats.spreadsheet import from_spreadsheet
from classwise.raster.class_map import ClassMap
from classwise.raster.vectors import VectorLayer
from classwise.samples.labels import Labels, label_key

_FULL_COVER = 0.99


def on_legend(labels: Labels, class_map: ClassMap, source: str) -> Labels:
    """Reference labels as the map's classes, by name or else by pixel value; any others follow those."""
    legend = class_map.cover.legend
    classes = legend.classes.tolist()
    by_key = {str(value): name for value, name in zip(legend.values, classes, strict=True)}
    stayed = [name.removeprefix("stable ") for name in map(str, classes) if name.startswith("stable ")]
    by_key |= {label_key(f"{name} to {name}"): f"stable {name}" for name in stayed}  # In a map of change.
    by_key |= {label_key(name): name for name in classes}
    named = [by_key.get(label_key(name), name) for name in labels.classes.tolist()]
    if pairs := [
        f"{own} = {name}" for own, name in zip(labels.classes, named, strict=True) if label_key(own) != label_key(name)
    ]:
        note(f"{source}: labels are taken for the map's classes ({listing(pairs, 30)})")
    matched = Labels(np.array(named), labels.codes).among(legend.classes)
    unknown = matched.classes[len(classes) :]
    if lost := [name for name in unknown.tolist() if label_key(name) in map(label_key, class_map.nodata_names)]:
        raise DataError(
            f"{source} has the class {lost[0]}, which {class_map.scene.name} declares as nodata; "
            "pass --nodata none if it is a class, or clear those labels if it is not"
        )
    if len(unknown) == len(named):
        raise DataError(
            f"{source} has the labels {listing(unknown)}, which are not among the map's classes ({listing(classes)}); "
            "use their names or pixel values, or another --field"
        )
    check_labels(matched.classes, legend.classes, source, "map")
    return matched


def check_numbering(labels: Labels, cells: np.ndarray, classes: np.ndarray, source: str) -> None:
    """Refuse numbers that fit a map's named classes far better in another order than that of its pixel values."""
    if labels.classes.dtype.kind == "U" or classes.dtype.kind != "U":
        return
    counts, correct = cells[cells.any(axis=1), :-1], np.trace(cells)
    likeliest = counts.argmax(axis=1)
    if len(set(likeliest.tolist())) == len(likeliest) and counts.max(axis=1).sum() - correct > 0.3 * counts.sum():
        raise DataError(
            f"{source} seems to number its classes otherwise than the map's pixel values; "
            f"label it with the names {listing(classes)}"
        )


def design_of(
    class_map: ClassMap, points: VectorLayer, owners: np.ndarray, on_map: np.ndarray
) -> tuple[Design, list[str], str]:
    """The strata that the points record, or else the map's classes; their names; and the basis that they give."""
    by_map = Design(on_map, class_map.areas), class_map.names
    stratum, pixels, hectares = (_column(points, name) for name in ("stratum", "stratum_size", "stratum_ha"))
    if stratum is None or pixels is None:
        return *by_map, "points taken for a random sample within each map class"
    names, first_points, strata = np.unique(
        [from_spreadsheet(str(name)) for name in stratum[owners]], return_index=True, return_inverse=True
    )
    sizes, areas = (
        _of_each_stratum(values[owners], strata, first_points, points.name)
        for values in (pixels, pixels if hectares is None else hectares)
    )
    is_by_map = (
        (on_map >= 0).all()
        and len(np.unique([on_map, strata], axis=1).T) == len(names) == len(np.unique(on_map))
        and np.array_equal(class_map.pixels[on_map], sizes[strata])
    )
    covered = areas.sum() / (class_map.pixels if hectares is None else class_map.areas).sum()
    if covered < _FULL_COVER:
        raise DataError(
            f"the strata of {points.name} cover only {covered:.0%} of {class_map.scene.name}, so they cannot estimate "
            "all of it; give the --mask and --nodata that they were drawn with, and points of every stratum"
        )
    if is_by_map:
        return *by_map, "probability sample, stratified by the map's classes"
    return Design(strata, areas, sizes), names.tolist(), "probability sample, with strata other than the map's classes"


def _column(points: VectorLayer, name: str) -> np.ndarray | None:
    """A shapefile cuts names to ten letters."""
    return next((values for key, values in points.columns.items() if key.lower() in (name, name[:10])), None)


def _of_each_stratum(values: np.ndarray, strata: np.ndarray, first_points: np.ndarray, source: str) -> np.ndarray:
    try:
        numbers = values.astype(float)
    except TypeError, ValueError:
        numbers = np.full(len(values), np.nan)
    if not ((numbers > 0).all() and (numbers == numbers[first_points[strata]]).all()):
        raise DataError(
            f"{source}: every point of a stratum must have the same, positive stratum_size; remove points added by hand"
        )
    return numbers[first_points]
