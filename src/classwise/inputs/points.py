"""Tables whose rows are places."""

import re

import numpy as np
from rasterio.crs import CRS

from classwise.core.errors import DataError, listing
from classwise.core.outputs import PathLike
from classwise.formats.streams import open_input
from classwise.options.reading import TableOptions

_DEGREES = (
    r"(decimal|gps|point|center|centre)?(lon|lng|long|longitude)",
    r"(decimal|gps|point|center|centre)?(lat|latitude)",
)
_AROUND = r"(point|coord|coordinate|utm|map|pos|centroid|center|centre)?{}(coord|coordinate|utm|m)?"
_METRES = (_AROUND.format("(x|east|easting)") + "|utme", _AROUND.format("(y|north|northing)") + "|utmn")
_UNITS = r"(dd|deg|degrees|wgs84|wgs)?"


def table_columns(path: PathLike, sheet: str | None) -> dict[str, np.ndarray]:
    """Of a delimited file or a workbook: numbers, with NaN for a gap, or else text."""
    import polars as pl

    from classwise.formats.tables import frames
    from classwise.formats.tables.numbers import as_numbers
    from classwise.formats.tables.text import Text

    options = TableOptions(layer=sheet)
    with open_input(path) as source:
        if source.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            heading, parts = frames.workbook_frames(source.read_all(), source.name, options)
        else:
            options.refuse(f"{source.name} has no layers")
            heading, parts = frames.delimited_frames(Text(source, None), options)
        read = [frame for frame, _ in parts]
    if not read:
        raise DataError(f"{path} holds no shapes; add points to it, or give another file")
    table = pl.concat(read, how="vertical_relaxed").filter(~pl.all_horizontal(pl.all().is_null()))
    columns = {}
    for name, cells in zip(heading.names, table.iter_columns(), strict=True):
        numbers = as_numbers(cells, heading.decimal) if cells.dtype == pl.String else cells
        columns[name] = numbers.to_numpy() if numbers.count() == cells.count() else np.array(cells.to_list(), object)
    return columns


def shapes_in(columns: dict[str, np.ndarray], source: str) -> tuple[np.ndarray, CRS | None]:
    """Takes the coordinates out of `columns`. Those with a known system come first."""
    import shapely

    squeezed = {name: re.sub(r"[\W_]+", "", name.lower()) for name in columns}
    found = []
    for words, crs in ((_DEGREES, CRS.from_epsg(4326)), (_METRES, None)):
        names = [
            next((name for name, key in squeezed.items() if re.fullmatch(f"({own}){_UNITS}", key)), "") for own in words
        ]
        if all(names):
            found.append((shapely.points(*(_coordinates(columns.pop(name), name, source) for name in names)), crs))
    if found:
        points, crs = found[0]
        points[np.isnan(shapely.get_x(points) + shapely.get_y(points))] = None
        return points, crs
    if text := next((name for name, key in squeezed.items() if key in ("wkt", "geometry", "geom", "wktgeom")), None):
        try:
            return shapely.from_wkt(columns.pop(text)), None
        except (shapely.errors.GEOSException, TypeError) as error:
            raise DataError(f"{source}: the column {text!r} does not hold well-known text ({error})") from error
    raise DataError(
        f"{source} has no shapes among {listing(columns)}; give it columns x and y, or longitude and latitude"
    )


def _coordinates(values: np.ndarray, name: str, source: str) -> np.ndarray:
    try:
        return values.astype(float)
    except (ValueError, TypeError) as error:
        raise DataError(f"{source}: the column {name!r} must hold plain numbers ({error})") from error
