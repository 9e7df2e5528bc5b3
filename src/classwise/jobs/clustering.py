"""A first look at a scene, before any labels exist."""

from dataclasses import replace

import numpy as np

from classwise.core.outputs import PathLike, check_outputs
from classwise.inputs.images import open_image
from classwise.inputs.sources import Data
from classwise.jobs.boundary import job
from classwise.methods.kmeans import k_means
from classwise.options.outputs import KMeansOptions, MapFileOptions, MapOptions
from classwise.options.reading import ImageOptions
from classwise.pipeline.mapping import map_files, write_map
from classwise.pipeline.painting import Progress
from classwise.pipeline.scattered import scattered_pixels
from classwise.recipe import Recipe
from classwise.report.results import MapReport

_SAMPLED_PIXELS = 100_000


@job
def cluster(
    image: Data,
    output: PathLike,
    *,
    progress: Progress | None = None,
    wanted: KMeansOptions,
    outputs: MapFileOptions,
    image_options: ImageOptions,
) -> MapReport:
    """Map an image's clusters of alike pixels, by k-means on a seeded sample of its bands as they are.

    Parameters
    ----------
    image : path, list of paths, rasterio dataset, xarray object, or array of (bands, rows, columns)
    output : path
        The map, a GeoTIFF. Its clusters are numbered from 1, the darkest first.
    progress : callable, optional
        Is given the windows done and their total.

    Examples
    --------
    >>> cw.cluster("scene.tif", "clusters.tif", clusters=6)
    """
    scene = open_image(image, image_options)
    check_outputs(map_files(output, outputs), scene.files)
    recipe = Recipe(len(scene.inputs), scene.inputs, timeline=scene.timeline)
    X = scattered_pixels(scene, recipe, _SAMPLED_PIXELS, wanted.seed).features
    scene.check_offsets(X)
    model = k_means(X, wanted.clusters, wanted.seed)
    model = replace(model, recipe=recipe, counts=np.bincount(model.classify(X).codes, minlength=wanted.clusters))
    cover, seen = write_map(model, scene, output, MapOptions.of(vars(outputs)), checks_units=False, progress=progress)
    advice = "Clusters are no classes. Draw training areas in each, or name them with classwise clean --merge."
    return MapReport(
        title="Clusters",
        source=scene.name,
        files=scene.files,
        remarks=(advice,),
        cover=cover,
        scene=scene,
        seen=seen,
        applied=model,
    )
