"""From the files that a user names to samples."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from classwise.core.errors import OptionError, counted, warn
from classwise.core.outputs import PathLike, Paths, as_paths
from classwise.formats.tables import is_surely_table
from classwise.jobs.models import as_model
from classwise.jobs.tables import Tables, gathered, names_of
from classwise.methods.model import Model
from classwise.reading import Reading
from classwise.samples import Samples

if TYPE_CHECKING:
    from classwise.raster.survey import Survey


class Labelled(NamedTuple):
    samples: Samples  # Grouped into the units that validation must hold out whole.
    unit: str
    survey: "Survey | None" = None
    parts: np.ndarray | None = None  # The polygon, point or patch of each sample.


def read_samples(image: Paths, labels: PathLike, **options: Any) -> Samples:
    """The pixels of an image under labelled areas, as `.X`, `.y` and `.groups` (the polygon or patch of each)."""
    return _survey(image, labels, Reading(**options), None).samples


def read_table(path: Paths, *, model: Any = None, **options: Any) -> Samples:
    """One table, or several joined, as `.X` and `.y`. Given a `model`, the features are made to match it."""
    samples = Tables(path, Reading(**options), None if model is None else as_model(model), needs_labels=False).whole()
    if gaps := len(samples) - int(samples.complete_rows().sum()):
        warn(f"{names_of(path)}: {counted(gaps, 'row')} with a missing value, which X holds as NaN")
    return samples


def is_image(data: Paths) -> bool:
    path = as_paths(data)[0]
    if path.lower().endswith((".tif", ".tiff", ".jp2")):
        return True
    if is_surely_table(path):
        return False
    from classwise.raster.products import is_product
    from classwise.raster.source import is_raster

    return is_product(path) or is_raster(path)


def read_labelled(data: Paths, labels: PathLike | None, reading: Reading, model: Model | None = None) -> Labelled:
    """Complete, labelled samples, with their features in the order of `model` if one is given."""
    if labels is not None:
        survey = _survey(data, labels, reading, model)
        samples, unit = survey.for_validation(reading.block_size)
        return Labelled(samples, unit, survey, survey.samples.groups)
    return held_by_row_or_group(gathered(tables_of(data, reading, model).usable(), data))


def held_by_row_or_group(samples: Samples) -> Labelled:
    return Labelled(samples, "rows" if samples.groups is None else "groups")


def tables_of(data: Paths, reading: Reading, model: Model | None = None, needs_labels: bool = True) -> Tables:
    if is_image(data):
        raise OptionError(f"{as_paths(data)[0]} is an image, so it needs labelled areas; give them with --labels")
    return Tables(data, reading, model, needs_labels)


def _survey(image: Paths, labels: PathLike, reading: Reading, model: Model | None) -> "Survey":
    from classwise.raster.scene import open_scene
    from classwise.raster.survey import survey

    if str(as_paths(image)[0]).lower().endswith((".csv", ".tsv", ".parquet", ".libsvm")):
        raise OptionError(
            f"{as_paths(image)[0]} is a table, which holds its own labels; name their column with --field, not --labels"
        )
    return survey(open_scene(image, reading, model.features if model else None), labels, reading)
