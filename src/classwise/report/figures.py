"""The report's plots. Each returns a Matplotlib figure, and none needs pyplot or a display."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

if TYPE_CHECKING:
    from classwise.raster.legend import Legend
    from classwise.raster.scene import Scene

Arguments = ParamSpec("Arguments")

_INK, _FAINT, _ACCENT = "#1f2933", "#d9dee4", "#1f6f8b"
STYLE: Any = {
    "text.parse_math": False,  # A class called $x$ is text.
    "font.size": 9.5,
    "text.color": _INK,
    "axes.edgecolor": "#9aa5b1",
    "axes.labelcolor": _INK,
    "axes.titlesize": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": _FAINT,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def _styled(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    @wraps(draw)
    def styled(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Figure:
        with matplotlib.rc_context(STYLE):
            return draw(*arguments, **keywords)

    return styled


def _short(name: Any, most: int = 28) -> str:
    text = str(name)
    return text if len(text) <= most else text[: most - 1] + "…"


@_styled
def maps_figure(
    scene: "Scene | None", maps: Sequence[tuple[str, str]], legend: "Legend", title: str = "Image"
) -> Figure:
    """The image beside each (title, path) of `maps`, over their legend."""
    from classwise.raster.legend import rgb
    from classwise.raster.preview import band_picture, scene_picture

    panels = []
    if scene:
        picture, bands = scene_picture(scene)
        panels.append((f"{title} ({_short(bands, 60)})", picture))
    for name, path in maps:
        values = band_picture(path)
        painted = np.zeros((*values.shape, 4), np.uint8)
        for value, _, colour in legend.entries():
            painted[values == value] = (*rgb(colour), 255)
        panels.append((name, painted))
    entries = legend.entries()[:60]
    labels = [_short(name) for _, name, _ in entries]
    width = 4.8 * max(len(panels), 2)
    columns = min(len(entries), int(width / (0.55 + 0.075 * max(map(len, labels)))))
    tall = np.clip(4.7 * panels[0][1].shape[0] / panels[0][1].shape[1], 1.5, 6.5)
    figure = Figure((width, tall + 0.55 + 0.24 * -(-len(entries) // columns)))
    for axes, (name, picture) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        axes.imshow(picture, interpolation="nearest")
        axes.set_title(name)
        axes.set_axis_off()
    swatches = [Patch(facecolor=colour, edgecolor="#00000030") for *_, colour in entries]
    figure.legend(swatches, labels, loc="outside lower center", ncols=columns, handlelength=1.1, columnspacing=1.4)
    return figure
