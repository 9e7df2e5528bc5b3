"""Draw the points at which a map is to be checked."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from classwise.accuracy.areas import allocation, sample_size
from classwise.core.errors import DataError, OptionError, listing
from classwise.core.outputs import PathLike, check_outputs, whole_file
from classwise.formats.spreadsheet import as_spreadsheet_text
from classwise.raster.classified import read_classified
from classwise.raster.features import read_features
from classwise.raster.grid import Grid
from classwise.raster.source import files_of
from classwise.reading import Reading
from classwise.report.content import Report

_SUFFIXES = (".gpkg", ".geojson", ".shp", ".fgb", ".csv")


def sample_map(
    map: PathLike,
    output: PathLike,
    *,
    count: int | None = None,
    standard_error: float | None = None,
    expected_accuracy: float | Sequence[float] = 0.8,
    seed: int = 0,
    **options: Any,
) -> Report:
    """Write a stratified random sample of a map: `count` points, or enough for a `standard_error` of its accuracy."""
    if (count is None) == (standard_error is None):
        raise OptionError("give the size of the sample as either -n COUNT or --standard-error")
    if Path(output).suffix.lower() not in _SUFFIXES:
        raise OptionError(f"{output}: end the name in one of {listing(_SUFFIXES)}")
    reading = Reading(**options)
    check_outputs([output], [map, reading.mask])
    classified = read_classified(map, reading)
    grid, pixels, hectares = classified.scene.grid, classified.pixels, classified.cover.hectares
    check_outputs(files_of(output) if Path(output).suffix.lower() == ".shp" else [output], classified.scene.files)
    _refuse_to_lose_labels(Path(output), grid)
    areas = pixels if hectares is None else hectares[: len(pixels)]
    if standard_error is not None:
        expected = np.ravel(expected_accuracy)
        if (
            len(expected) not in (1, len(pixels))
            or not 0 < expected.min() <= expected.max() < 1
            or not 0 < standard_error < 1
        ):
            raise OptionError(
                "--standard-error and --expected-accuracy are shares above 0 and below 1; the latter one, "
                f"or one for each of {listing(classified.names)}"
            )
        count = max(sample_size(areas, np.broadcast_to(expected, len(pixels)), standard_error), 2 * len(pixels))
    counts = allocation(count or 0, pixels, areas)
    strata, rows, columns = classified.draw(counts, seed)
    names = (
        [as_spreadsheet_text(name) for name in classified.names]
        if str(output).lower().endswith(".csv")
        else classified.names
    )
    fields = {"stratum": np.array(names, object)[strata], "stratum_size": pixels[strata]}
    fields |= {} if hectares is None else {"stratum_ha": areas[strata]}
    _write_points(Path(output), grid, rows, columns, fields | {"reference": np.full(len(strata), None, object)})

    table = {"Stratum": classified.names, "Pixels": pixels.tolist(), "Points": counts.tolist()}
    advice = (
        f"Fill in the field 'reference' without looking at the map, then run: classwise assess {map} --labels {output}"
    )
    return Report(
        "Sample",
        facts={f"{count:,} points in {output}": table},
        summary={"n": count, "strata": classified.names, "stratum_sizes": pixels, "points": counts},
        remarks=(advice,),
    )


def _refuse_to_lose_labels(path: Path, grid: Grid) -> None:
    if path.is_file() and path.stat().st_size:
        columns = read_features(path, None, grid, "choose another name").columns
        own = [values for name, values in columns.items() if not name.startswith("stratum") and name not in ("X", "Y")]
        if "reference" not in columns or any(value not in (None, "") for values in own for value in values):
            raise DataError(
                f"{path} exists and is not an unlabelled sample, so its content would be lost; choose another name"
            )


def _write_points(path: Path, grid: Grid, rows: np.ndarray, columns: np.ndarray, fields: dict[str, np.ndarray]) -> None:
    import pyogrio.raw
    import shapely
    from pyogrio.errors import DataLayerError, DataSourceError

    points = shapely.to_wkb(shapely.points(*grid.coordinates(columns + 0.5, rows + 0.5)))
    options = {"GEOMETRY": "AS_XY"} if path.suffix.lower() == ".csv" else {}
    if path.suffix.lower() == ".geojson" and grid.crs and not grid.crs.to_epsg(100):  # It could not name the system.
        options = {"RFC7946": "YES", "COORDINATE_PRECISION": "9"}
    crs = grid.crs.to_wkt() if grid.crs else None
    layer = {"geometry_type": "Point", "crs": crs, "layer_options": options}
    with whole_file(path) as draft, warnings.catch_warnings(action="ignore"):
        try:
            pyogrio.raw.write(str(draft), points, list(fields.values()), list(fields), **layer)
        except (DataSourceError, DataLayerError) as error:
            raise DataError(f"cannot write {path} ({error}); check the space left on its disk") from error
