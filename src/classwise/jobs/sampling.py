"""Draw the points at which a map is to be checked."""

from pathlib import Path

import numpy as np

from classwise.accuracy.areas import allocation, sample_size
from classwise.core.errors import DataError, OptionError, listing
from classwise.core.outputs import PathLike, check_outputs
from classwise.formats.spreadsheet import as_spreadsheet_text
from classwise.inputs.images import open_class_map
from classwise.inputs.shapes import read_shapes
from classwise.inputs.sources import Data
from classwise.jobs.boundary import job
from classwise.options.outputs import DesignOptions
from classwise.options.reading import MaskOptions
from classwise.raster.class_map import ClassMap
from classwise.raster.source import files_of
from classwise.raster.vectors import VECTOR_DRIVERS, write_layer
from classwise.report.results import SampleReport


@job
def sample_map(map: Data, output: PathLike, *, design: DesignOptions, masks: MaskOptions) -> SampleReport:
    """Write a stratified random sample of a map: `count` points, or enough for a `standard_error` of its accuracy.

    Parameters
    ----------
    map : path, rasterio dataset, xarray object or array
        A class map from any tool.
    output : path
        The points: .gpkg, .geojson, .shp, .fgb or .csv.

    Examples
    --------
    >>> cw.map_scene("scene.tif", "areas.gpkg", "map.tif")
    >>> cw.sample_map("map.tif", "points.gpkg", count=500)
    """
    import shapely

    suffix = Path(output).suffix.lower()
    if (design.count is None) == (design.standard_error is None):
        raise OptionError("give the size of the sample as either -n COUNT or --standard-error")
    if design.count:
        design.refuse("-n gives the size of the sample", only=["expected_accuracy"])
    if suffix not in VECTOR_DRIVERS:
        raise OptionError(f"{output}: end the name in one of {listing(VECTOR_DRIVERS)}")
    check_outputs([output])
    class_map = open_class_map(map, masks)
    scene, names, pixels = class_map.scene, class_map.names, class_map.pixels
    check_outputs(files_of(output) if suffix == ".shp" else [output], scene.files)
    _refuse_to_lose_labels(Path(output))

    counts = allocation(design.count or _size_for(class_map, design), pixels, class_map.areas)
    strata, rows, columns = class_map.draw(counts, design.seed)
    written = [as_spreadsheet_text(name) for name in names] if suffix == ".csv" else names
    fields = {"stratum": np.array(written, object)[strata], "stratum_size": pixels[strata]}
    if class_map.pixel_areas:
        fields["stratum_ha"] = class_map.areas[strata]
    fields["reference"] = np.full(len(strata), None, object)
    write_layer(
        output, shapely.points(*scene.grid.coordinates(columns + 0.5, rows + 0.5)), fields, scene.grid.crs, "Point"
    )

    advice = (
        "Fill in the field 'reference' without looking at the map, "
        f"then run: classwise assess {scene.name} --labels {output}"
    )
    return SampleReport(
        source=scene.name,
        files=scene.files,
        remarks=(advice,),
        output=str(output),
        strata=names,
        pixels=pixels,
        points=counts,
    )


def _size_for(class_map: ClassMap, design: DesignOptions) -> int:
    expected, strata = np.ravel(design.expected_accuracy), len(class_map.names)
    if len(expected) not in (1, strata) or not 0 < expected.min() <= expected.max() < 1:
        raise OptionError(
            f"--expected-accuracy is a share above 0 and below 1, or one for each of {listing(class_map.names)}"
        )
    assert design.standard_error
    return max(sample_size(class_map.areas, np.broadcast_to(expected, strata), design.standard_error), 2 * strata)


def _refuse_to_lose_labels(path: Path) -> None:
    if path.is_file() and path.stat().st_size:
        columns = read_shapes(path, None, "choose another name")[0].columns
        own = [values for name, values in columns.items() if not name.startswith("stratum") and name not in ("X", "Y")]
        is_labelled = any(value not in (None, "") and value == value for values in own for value in values)
        if "reference" not in columns or is_labelled:
            raise DataError(
                f"{path} exists and is not an unlabelled sample, so its content would be lost; choose another name"
            )
