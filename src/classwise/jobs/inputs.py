"""From the files that a user names to samples."""

from typing import TYPE_CHECKING, Any, NamedTuple

from classwise.errors import OptionError
from classwise.methods.model import Model
from classwise.outputs import PathLike, Paths, as_paths
from classwise.reading import Reading
from classwise.samples import Samples

if TYPE_CHECKING:
    from classwise.raster.survey import Survey


class Labelled(NamedTuple):
    samples: Samples  # Grouped into the units that validation must hold out whole.
    unit: str
    survey: "Survey | None" = None


def read_samples(image: Paths, labels: PathLike, **options: Any) -> Samples:
    """The pixels of an image under labelled areas, as `.X`, `.y` and `.groups` (the polygon or patch of each)."""
    return _survey(image, labels, Reading(**options), None).samples


def read_labelled(data: Paths, labels: PathLike | None, reading: Reading, model: Model | None = None) -> Labelled:
    """Labelled samples, with their features in the order of `model` if one is given."""
    if labels is None:
        raise OptionError(f"{as_paths(data)[0]} is an image, so it needs labelled areas; give them with --labels")
    survey = _survey(data, labels, reading, model)
    return Labelled(*survey.for_validation(reading.block_size), survey)


def _survey(image: Paths, labels: PathLike, reading: Reading, model: Model | None) -> "Survey":
    from classwise.raster.scene import open_scene
    from classwise.raster.survey import survey

    return survey(open_scene(image, reading, model.features if model else None), labels, reading)
