"""From one table format to another, from the pixels under areas to a table, and from a map to polygons."""

from collections.abc import Iterator
from typing import Any

from classwise.core.errors import OptionError
from classwise.core.outputs import PathLike, check_outputs
from classwise.formats.tables.request import Need
from classwise.formats.tables.writers import table_writer
from classwise.inputs.sources import Data, is_image, name_of, paths_among
from classwise.inputs.tables import open_tables
from classwise.jobs.boundary import job
from classwise.jobs.study import refuse_image_options
from classwise.options.reading import LABEL_OPTIONS, MASK_OPTIONS, AreaOptions, ImageOptions, MaskOptions, TableOptions
from classwise.options.training import BlockOptions
from classwise.report.file_results import ConversionReport
from classwise.report.finishing_results import PolygonsReport
from classwise.samples.splits import capped


@job
def convert(
    data: Data,
    output: PathLike,
    *,
    labels: Data = None,
    sampling: BlockOptions,
    areas: AreaOptions,
    image: ImageOptions,
    table: TableOptions,
) -> ConversionReport | PolygonsReport:
    """Write tables, or the pixels of an image under labelled areas, as a table; or a map as polygons.

    Parameters
    ----------
    data : path, list of paths, data frame, Samples, rasterio dataset, xarray object or array
    output : path
        Its ending picks the format: .csv, .tsv, .libsvm, .parquet, .arff, .npz or .vx; or for polygons .gpkg, .shp,
        .geojson or .fgb.
    labels : path, GeoDataFrame, or label raster, optional
        The labelled areas of an image.

    Examples
    --------
    >>> cw.convert("scene.tif", "pixels.parquet", labels="areas.gpkg", max_per_class=200)
    >>> cw.convert("first.tif", "polygons.gpkg")
    """
    if labels is None and is_image(data):
        for group in (sampling, areas, table):
            group.refuse(f"{name_of(data)} is a map")
        image.refuse(f"{name_of(data)} is a map", but=MASK_OPTIONS)
        return _polygonised(data, output, image)
    write, features, files = table_writer(output), tuple(sampling.features), tuple(paths_among(data))
    if labels is None:
        tables = open_tables(data, table, Need.IF_FOUND, features=features)
        refuse_image_options(tables.name, areas, image)
        sampling.refuse(f"{tables.name} is a table", only=["block_size"])
        check_outputs([output], files)
        samples = tables.whole()
        if sampling.max_per_class:
            samples = capped(samples, sampling.max_per_class, sampling.seed)
    else:
        from classwise.inputs.labelled import open_labelled, read_pixels

        labelled = open_labelled(data, labels, image, areas, features=features)
        table.refuse(f"{labelled.scene.name} is an image", but=LABEL_OPTIONS)
        check_outputs([output], files := labelled.files)
        samples = read_pixels(labelled, sampling).units(labelled.areas, sampling.block_size).samples
    write(samples)
    return ConversionReport(
        source=name_of(data), files=files, output=str(output), rows=len(samples), n_features=samples.width
    )


def _polygonised(data: Data, output: PathLike, masks: MaskOptions) -> PolygonsReport:
    from classwise.inputs.class_maps import open_class_map
    from classwise.pipeline.polygons import polygon_batches
    from classwise.raster.vector_files import check_vector_output, write_batches

    if not str(output).lower().endswith((".gpkg", ".shp", ".geojson", ".fgb")):
        raise OptionError(
            f"{name_of(data)} is an image; give --labels for a table of its pixels, or for the polygons of a map "
            "end the output in .gpkg, .shp, .geojson or .fgb"
        )
    class_map, counts = open_class_map(data, masks), []
    check_vector_output(output, class_map.scene.files)

    def batches() -> Iterator[Any]:
        for batch in polygon_batches(class_map):
            counts.append(len(batch[0]))
            yield batch

    write_batches(output, batches(), class_map.scene.grid.crs, "Polygon")
    scene = class_map.scene
    return PolygonsReport(
        source=scene.name, files=scene.files, cover=class_map.cover, output=str(output), count=sum(counts)
    )
