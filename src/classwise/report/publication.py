"""A map for print, with its legend, a scale bar and a north arrow."""

import math
import textwrap
import warnings
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from classwise.core.errors import listing, warn
from classwise.core.outputs import PathLike, whole_file
from classwise.pipeline.preview import map_picture, painted
from classwise.raster.class_map import ClassAreas
from classwise.raster.grid import Grid, reprojected
from classwise.raster.hectares import pixel_metres
from classwise.report.figures import short, styled
from classwise.report.fonts import add_fallback_fonts
from classwise.report.text import text_width

_SIDE = 2400
_WIDTH, _LINE, _MARGIN = 7.2, 0.19, 0.15  # Inches. It fills the width of a page.
_MOST_ENTRIES = 90


def write_figure(report: Any, path: PathLike) -> None:
    figure = map_figure(report.cover)
    if missing := add_fallback_fonts(figure):
        warn(f"{path}: no font on this computer has {listing(sorted(missing), 5)}; install one, such as Noto Sans")
    with whole_file(path) as draft, warnings.catch_warnings(action="ignore", category=UserWarning):
        figure.savefig(draft, dpi=300)


@styled
def map_figure(cover: ClassAreas) -> Figure:
    places, grid = map_picture(cover, _SIDE)
    entries = cover.legend.entries()
    present = sorted(np.flatnonzero(cover.pixels[: len(entries)]), key=lambda at: -cover.pixels[at])
    shown = [entries[at] for at in sorted(present[:_MOST_ENTRIES])]
    labels = [textwrap.fill(short(name, 80), 40 * len(name) // max(text_width(name), 1) or 40) for _, name, _ in shown]
    widest = max((text_width(line) for label in labels for line in label.splitlines()), default=1)
    columns = max(min(len(labels), int((_WIDTH - 2 * _MARGIN) / (0.45 + 0.072 * widest))), 1)
    lines = max(sum(own.count("\n") + 1 for own in part) for part in np.array_split(np.array(labels, object), columns))

    metres = pixel_metres(grid)
    aspect = grid.height / grid.width * (metres[1] / metres[0] if metres else 1)
    width = min(_WIDTH - 2 * _MARGIN, 7.4 / aspect)
    below = 0.25 + _LINE * lines + (0.6 if metres else 0)
    figure = Figure((_WIDTH, _MARGIN + width * aspect + below))
    figure.set_layout_engine("none")
    height = figure.get_figheight()
    left = (_WIDTH - width) / 2
    axes = figure.add_axes((left / _WIDTH, below / height, width / _WIDTH, width * aspect / height))
    axes.imshow(painted(places, [colour for *_, colour in entries]), interpolation="none", aspect="auto")
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(True)
    if metres:
        strip = figure.add_axes((0, (below - 0.6) / height, 1, 0.6 / height), xlim=(0, _WIDTH), ylim=(0, 0.6))
        strip.set_axis_off()
        start, end = (left, left + width) if width > 4 else (_MARGIN, _WIDTH - _MARGIN)
        _scale_bar(strip, start + 0.05, grid.width * metres[0] / width)
        _north_arrow(strip, end - 0.2, _north(grid, metres))
    swatches = [Patch(facecolor=colour, edgecolor="#00000070", linewidth=0.5) for *_, colour in shown]
    figure.legend(
        swatches,
        labels,
        loc="lower center",
        ncols=columns,
        handlelength=1.3,
        columnspacing=1.3,
        fontsize=9,
        labelspacing=0.35,
    )
    return figure


def _scale_bar(strip: Any, left: float, metres_an_inch: float) -> None:
    power = 10 ** math.floor(math.log10(2.2 * metres_an_inch))
    length = max(step * power for step in (1, 2, 5) if step * power <= 2.2 * metres_an_inch)
    size, unit = (1000, "km") if length >= 1000 else (1, "m")
    inches = length / metres_an_inch
    for part in range(4):
        fill = "white" if part % 2 else "black"
        strip.add_patch(Rectangle((left + part * inches / 4, 0.36), inches / 4, 0.07, fc=fill, ec="black", lw=0.6))
    for share in (0, 0.5, 1):
        label = f"{share * length / size:,g}" + (f" {unit}" if share == 1 else "")
        strip.text(left + share * inches, 0.3, label, ha="center", va="top", size=8.5)


def _north(grid: Grid, metres: tuple[float, float]) -> np.ndarray:
    """The way to true north on the page, from the middle of the map."""
    middle = np.array([[grid.width / 2], [grid.height / 2]])
    longitude, latitude = reprojected(grid.crs, "EPSG:4326", *grid.coordinates(*middle))
    ahead = grid.pixels(*reprojected("EPSG:4326", grid.crs, longitude, np.minimum(latitude + 1e-3, 90)))
    way = (np.array(ahead) - middle)[:, 0] * [metres[0], -metres[1]]
    return way / np.hypot(*way) if way.any() else np.array([0.0, 1.0])


def _north_arrow(strip: Any, x: float, way: np.ndarray) -> None:
    centre, across = np.array([x, 0.3]), np.array([way[1], -way[0]])
    tip, notch = centre + 0.2 * way, centre - 0.1 * way
    for side, fill in ((-1, "black"), (1, "white")):
        strip.fill(*np.array([tip, notch, centre - 0.2 * way + side * 0.09 * across]).T, fc=fill, ec="black", lw=0.6)
    strip.text(x - 0.24, 0.3, "N", ha="center", va="center", size=11, weight="bold")
