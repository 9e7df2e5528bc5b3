"""From one table format to another, and from the pixels under areas to a table."""

from classwise.core.outputs import PathLike, check_outputs
from classwise.formats.tables.request import Need
from classwise.formats.tables.writers import table_writer
from classwise.inputs.sources import Data, name_of, paths_among
from classwise.inputs.tables import open_tables
from classwise.jobs.boundary import job
from classwise.jobs.study import refuse_image_options
from classwise.options.reading import LABEL_OPTIONS, AreaOptions, ImageOptions, TableOptions
from classwise.options.training import BlockOptions
from classwise.report.results import ConversionReport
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
) -> ConversionReport:
    """Write tables, or the pixels of an image under labelled areas, as a table.

    Parameters
    ----------
    data : path, list of paths, data frame, Samples, rasterio dataset, xarray object or array
    output : path
        Its ending picks the format: .csv, .tsv, .libsvm, .parquet, .arff, .npz or .vx.
    labels : path, GeoDataFrame, or label raster, optional
        The labelled areas of an image.

    Examples
    --------
    >>> cw.convert("scene.tif", "pixels.parquet", labels="areas.gpkg", max_per_class=200)
    """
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
