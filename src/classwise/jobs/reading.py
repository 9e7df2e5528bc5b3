"""Samples, for a program's own use."""

from typing import Any

from classwise.core.errors import counted, warn
from classwise.formats.tables.request import Need
from classwise.inputs.models import as_model
from classwise.inputs.sources import Data
from classwise.inputs.tables import open_tables
from classwise.jobs.boundary import job
from classwise.options.reading import AreaOptions, ImageOptions, MatchOptions, TableOptions
from classwise.options.training import SamplingOptions
from classwise.samples import Samples


@job
def read_samples(
    image: Data, labels: Data, *, areas: AreaOptions, bands: ImageOptions, sampling: SamplingOptions
) -> Samples:
    """The pixels of an image under labelled areas, as `.X`, `.y` and `.groups`.

    The groups are the polygons or patches or, of wall-to-wall labels, square blocks.

    Parameters
    ----------
    image : path, list of paths, rasterio dataset, xarray object or array
    labels : path, GeoDataFrame, or label raster in any of those forms

    Examples
    --------
    >>> samples = cw.read_samples("scene.tif", "areas.gpkg", bands="red,nir")
    >>> cw.GaussianClassifier().fit(samples.X, samples.y, groups=samples.groups)
    """
    from classwise.inputs.labelled import open_labelled, read_pixels

    labelled = open_labelled(image, labels, bands, areas, features=tuple(sampling.features))
    pixels = read_pixels(labelled, sampling)
    return pixels.samples if labelled.areas.has_separate_parts else pixels.units(labelled.areas).samples


@job
def read_table(path: Data, *, model: Any = None, table: TableOptions, match: MatchOptions) -> Samples:
    """One table, or several joined, as `.X` and `.y`.

    Parameters
    ----------
    path : path, data frame, Samples, or a list of them
    model : path, Model or fitted classifier, optional
        The features are made to match it.

    Examples
    --------
    >>> train = cw.read_table("train.csv", field="class")
    >>> train.X.shape, train.feature_names
    """
    if model is None:
        match.refuse("no model is given")
    tables = open_tables(path, table, Need.IF_FOUND, None if model is None else as_model(model), match)
    samples = tables.whole()
    if gaps := len(samples) - int(samples.complete_rows().sum()):
        warn(f"{tables.name}: {counted(gaps, 'row')} with a missing value, which X holds as NaN")
    return samples
