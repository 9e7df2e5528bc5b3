"""The writer for each kind of file name."""

from functools import partial
from typing import Any

from classwise.core.errors import OptionError, warn
from classwise.core.outputs import PathLike
from classwise.formats.streams import open_output, plain_suffix
from classwise.formats.tables import libsvm, vectors
from classwise.formats.tables.reading import DELIMITED
from classwise.samples import Samples


def table_writer(path: PathLike) -> Any:
    """The function that writes samples in the format that a name asks for."""
    from classwise.formats.tables import npz, writing

    suffix = ".csv" if path == "-" else plain_suffix(path)
    writers: dict[str, Any] = {
        **dict.fromkeys(DELIMITED, partial(writing.write_delimited, suffix=suffix)),
        **dict.fromkeys((*libsvm.SUFFIXES, ".txt"), libsvm.write_libsvm),
        **dict.fromkeys(vectors.SUFFIXES, partial(vectors.write_vectors, name=str(path))),
        ".parquet": writing.write_parquet,
        ".arff": writing.write_arff,
        ".npz": npz.write_npz,
    }
    if suffix not in writers:
        raise OptionError(f"{path}: the name must say the format; end it in one of {', '.join(writers)}")

    def write(samples: Samples) -> None:
        if samples.weights is not None and suffix != ".arff":
            warn(f"{path} has no place for the rows' weights; only ARFF keeps them")
        with open_output(path) as file:
            writers[suffix](samples, file)

    return write
