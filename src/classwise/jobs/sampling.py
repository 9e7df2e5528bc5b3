"""Draw the points at which a map is to be checked."""

import numpy as np

from classwise.accuracy.sample_design import allocation, sample_size
from classwise.core.errors import OptionError, listing
from classwise.core.outputs import PathLike
from classwise.inputs.class_maps import open_class_map
from classwise.inputs.shapes import refuse_to_lose_labels
from classwise.inputs.sources import Data
from classwise.jobs.boundary import job
from classwise.options.outputs import DesignOptions
from classwise.options.reading import MaskOptions
from classwise.raster.class_map import ClassMap
from classwise.raster.vector_files import check_vector_output, write_layer
from classwise.report.accuracy_results import SampleReport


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

    if (design.count is None) == (design.standard_error is None):
        raise OptionError("give the size of the sample as either -n COUNT or --standard-error")
    if design.count:
        design.refuse("-n gives the size of the sample", only=["expected_accuracy"])
    check_vector_output(output, ())
    class_map = open_class_map(map, masks)
    scene, names, pixels = class_map.scene, class_map.names, class_map.pixels
    check_vector_output(output, scene.files)
    refuse_to_lose_labels(output, "reference", ["stratum", "stratum_size", "stratum_ha"])

    counts = allocation(design.count or _size_for(class_map, design), pixels, class_map.areas)
    strata, rows, columns = class_map.draw(counts, design.seed)
    # Whoever interprets the points must not be told what the map says.
    codes = np.array(
        [f"S{number}" for number in np.random.default_rng(design.seed + 1).permutation(len(names)) + 1], object
    )
    fields = {"stratum": codes[strata], "stratum_size": pixels[strata]}
    if class_map.pixel_areas:
        fields["stratum_ha"] = class_map.areas[strata]
    fields["reference"] = np.full(len(strata), None, object)
    write_layer(output, shapely.points(*scene.grid.coordinates(columns + 0.5, rows + 0.5)), fields, scene.grid.crs)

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
        codes=codes.tolist(),
    )


def _size_for(class_map: ClassMap, design: DesignOptions) -> int:
    expected, strata = np.ravel(design.expected_accuracy), len(class_map.names)
    if len(expected) not in (1, strata) or not 0 < expected.min() <= expected.max() < 1:
        raise OptionError(
            f"--expected-accuracy is a share above 0 and below 1, or one for each of {listing(class_map.names)}"
        )
    assert design.standard_error
    return max(sample_size(class_map.areas, np.broadcast_to(expected, strata), design.standard_error), 2 * strata)
