"""What a job asks of a table's reader."""

from dataclasses import field
from enum import Enum, auto

from classwise.core.records import record
from classwise.methods.model import Model
from classwise.options.reading import TableOptions

_COLUMNS = ("field", "drop", "drop_text", "keep", "group")
_LAYOUT = ("decimal", "skip_rows", "header")
# The options that each format has a use for.
_OPTIONS = {
    "delimited text": (*_COLUMNS, *_LAYOUT, "separator", "encoding"),
    "a workbook": (*_COLUMNS, *_LAYOUT, "layer"),
    "ARFF": (*_COLUMNS, "encoding"),
    "Parquet": _COLUMNS,
    "a data frame": _COLUMNS,
    "LIBSVM text": ("index_base", "encoding"),
    "a NumPy archive": ("field",),
    "a VisionX file": (),
    "a matrix": (),
}


class Need(Enum):
    """Of the labels."""

    REQUIRED = auto()
    IF_FOUND = auto()
    IF_NAMED = auto()  # Only a column named like labels is taken for them.
    IGNORED = auto()  # Labels and groups are recognised, but not read.


@record
class Request:
    options: TableOptions = field(default_factory=TableOptions)
    labels: Need = Need.REQUIRED
    model: Model | None = None  # Whose inputs the features are to be.
    by_position: bool = False
    mixes_formats: bool = False  # Then an option that one table has no use for may be meant for another.

    def check_options(self, source: str, form: str) -> None:
        reason, unused = f"{source} is {form}", {*self.options.given()} - {*_OPTIONS[form]}
        if self.options.field == "none":
            unused.discard("field")
        self.options.refuse(reason, only=unused & {"drop", "group"} if self.mixes_formats else unused)
