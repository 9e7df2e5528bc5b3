"""Layers whose numbers are only names, such as soil types."""

import numpy as np
from rasterio.windows import Window

from classwise.core import limits
from classwise.core.errors import DataError
from classwise.core.threads import stream
from classwise.raster.bands import Band
from classwise.raster.class_names import declared_names
from classwise.raster.grid import Grid
from classwise.raster.stack import Mosaic, coding_of

_PALETTE_CATEGORIES = 32  # A palette with more colours in use is a ramp.


def names_of(band: Band) -> dict[int, str]:
    return declared_names(band.raster, band.index) if band.siblings == 1 and not band.is_of_product else {}


def categories_of(bands: tuple[Band, ...], grid: Grid, is_given: bool) -> tuple[tuple[int, str], ...]:
    """Each value on the grid with its name, in reading order so that the numbering changes nothing.

    Unless the user says so, only a layer with names or a palette has any.
    """
    names = names_of(bands[0])
    if not (is_given or names or bands[0].colour == "palette"):
        return ()
    most = limits.CATEGORIES if is_given or names else _PALETTE_CATEGORIES
    reader = Mosaic([bands], coding_of(bands[:1]), grid, (), hides_fill=True)

    def in_order(window: Window) -> list[float]:
        values = reader.read(window).values.ravel()
        runs = values[np.append(True, values[1:] != values[:-1]) & ~np.isnan(values)]
        distinct, firsts = np.unique(runs, return_index=True)
        return distinct[np.argsort(firsts)][: most + 1].tolist()

    found: dict[float, None] = {}
    try:
        for values in stream(in_order, grid.windows(max(2**21 // grid.width // 256 * 256, 64), grid.width)):
            found |= dict.fromkeys(values)
            if len(found) > most or any(value % 1 for value in values):
                if not (is_given or names):
                    return ()
                raise DataError(
                    f"{bands[0].raster.name} has fractions, or over {most} values, so it is no layer of categories; "
                    "merge some, or pass --categorical none"
                )
    finally:
        reader.close()
    labels = [names.get(int(value), f"{value:.0f}") for value in found]
    return tuple(
        (int(value), label if labels.count(label) == 1 else f"{label} ({value:.0f})")
        for value, label in zip(found, labels, strict=True)
    )
