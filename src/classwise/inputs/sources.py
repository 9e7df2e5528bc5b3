"""What an input is."""

import glob
import os
from typing import Any

from classwise.core.errors import DataError, OptionError, listing
from classwise.formats.streams import display_name
from classwise.formats.tables.reading import is_surely_table
from classwise.samples import Samples

Data = Any  # A path, an object in memory, or a list of them.


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def sources_of(data: Data) -> list[Any]:
    sources = list(data) if isinstance(data, list | tuple) else [data]
    if not sources:
        raise OptionError("no input was given; check that the pattern matches some files")
    return [os.fspath(source) if is_path(source) else source for source in sources]


def paths_among(*inputs: Data) -> list[str]:
    """The files that are named, for outputs to keep clear of."""
    return [source for data in inputs for source in sources_of(data) if is_path(source)]


def name_of(data: Data) -> str:
    names = [display_name(source) if is_path(source) else f"the {type(source).__name__}" for source in sources_of(data)]
    return listing(names, 3)


def library_of(source: Any) -> set[str]:
    """The packages that an object's type comes from, which tells what it is without importing any."""
    return {kind.__module__.partition(".")[0] for kind in type(source).__mro__}


def is_frame(source: Any) -> bool:
    return bool(library_of(source) & {"pandas", "polars"}) and hasattr(source, "columns")


def is_image(data: Data) -> bool:
    """A plain array is an image if it has three dimensions, and a table if it has two."""
    source = sources_of(data)[0]
    if not is_path(source):
        return bool(library_of(source) & {"xarray", "rasterio"}) or getattr(source, "ndim", 0) == 3
    if source.lower().endswith((".tif", ".tiff", ".jp2")):
        return True
    if is_surely_table(source):
        return False
    from classwise.raster.opening import is_raster
    from classwise.raster.products.finding import is_product

    source = matches_of(source)[0]
    return is_product(source) or is_raster(source)


def is_plainly_table(data: Data) -> bool:
    source = sources_of(data)[0]
    if is_path(source):
        return source.lower().endswith((".csv", ".tsv", ".parquet", ".libsvm", ".xlsx", ".arff"))
    return is_frame(source) or isinstance(source, Samples)


def is_pattern(source: Any) -> bool:
    is_local = isinstance(source, str) and "://" not in source and not source.startswith("/vsi")
    return is_local and glob.has_magic(source) and not os.path.exists(source)  # noqa: PTH110


def matches_of(source: Any) -> list[Any]:
    """The files that a pattern such as cloud_*.tif stands for. Anything else stands for itself."""
    if not is_pattern(source):
        return [source]
    if not (found := sorted(glob.glob(source, recursive=True))):  # noqa: PTH207
        raise DataError(f"no file matches {source}; check the pattern")
    return found
