"""The pictures of reports, as Matplotlib figures."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator, PercentFormatter, StrMethodFormatter

from classwise.accuracy.areas import Estimated
from classwise.accuracy.measures import CALIBRATION_BINS, Agreement
from classwise.methods.model import Model
from classwise.methods.moments import Moments
from classwise.recipe import Input
from classwise.recipe.timeline import moment_of
from classwise.report.fonts import add_fallback_fonts
from classwise.report.text import text_width

if TYPE_CHECKING:
    from classwise.accuracy.importance import Importance
    from classwise.raster.class_map import ClassAreas
    from classwise.raster.scene import Scene


_INK, _FAINT, _ACCENT = "#1f2933", "#d9dee4", "#1f6f8b"
_MARKERS = "osD^v<>"  # Lines differ in more than their colour.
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


def styled[**Arguments](draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    @wraps(draw)
    def in_style(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Figure:
        with matplotlib.rc_context(STYLE):
            drawn = draw(*arguments, **keywords)
        add_fallback_fonts(drawn)
        return drawn

    return in_style


def short(name: Any, most: int = 28) -> str:
    text = str(name)
    return text if len(text) <= most else text[: most - 1] + "…"


@styled
def maps(scene: Scene | None, covers: Sequence[tuple[str, ClassAreas]], title: str = "Image") -> Figure:
    """The image beside each (title, map) of `covers`, over the legend of the first."""
    from classwise.pipeline.preview import map_picture, painted, scene_picture

    panels, legend = [], covers[0][1].legend
    if scene:
        picture, bands = scene_picture(scene)
        panels.append((f"{title} ({short(bands, 60)})", picture))
    for name, cover in covers:
        panels.append((name, painted(map_picture(cover)[0], [colour for *_, colour in cover.legend.entries()])))
    entries = legend.entries()[:60]
    labels = [short(name) for _, name, _ in entries]
    width = 4.8 * max(len(panels), 2)
    columns = min(len(entries), int(width / (0.55 + 0.075 * max(map(text_width, labels)))))
    tall = np.clip(4.7 * panels[0][1].shape[0] / panels[0][1].shape[1], 1.5, 6.5)
    figure = Figure((width, tall + 0.55 + 0.24 * -(-len(entries) // columns)))
    for axes, (name, picture) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        axes.imshow(picture, interpolation="nearest")
        axes.set_title(name)
        axes.set_axis_off()
    swatches = [Patch(facecolor=colour, edgecolor="#00000030") for *_, colour in entries]
    figure.legend(swatches, labels, loc="outside lower center", ncols=columns, handlelength=1.1, columnspacing=1.4)
    return figure


@styled
def confidence(scene: Scene, model: Model) -> Figure:
    from classwise.pipeline.preview import trust_pictures

    picture = trust_pictures(scene, model)[..., 0]
    figure = Figure((5.1, np.clip(4.1 * picture.shape[0] / picture.shape[1], 2, 6)))
    axes = figure.subplots()
    figure.colorbar(
        axes.imshow(picture, "magma", vmin=min(0.5, 1 / len(model.classes) + 0.2), vmax=1),
        shrink=0.8,
        format=PercentFormatter(1),
    )
    axes.set_axis_off()
    return figure


@styled
def confusion(classes: np.ndarray, cells: np.ndarray) -> Figure:
    count, rejects = len(classes), bool(cells[:, -1].any())
    shares = Agreement(cells).row_shares[:, : count + rejects]
    names = [short(name, 20) for name in classes]
    side = np.clip(0.6 + 0.5 * count, 3.4, 7.6) + 0.055 * max(map(text_width, names))
    figure = Figure((side + 1.2, side))
    axes = figure.subplots()
    # The square root shows small errors, which matter most.
    image = axes.imshow(shares, matplotlib.colormaps["Blues"].with_extremes(bad="#f0f0f0"), norm=PowerNorm(0.5, 0, 1))
    every = -(-count // 40)
    slanted = max(map(len, names)) > 3 or rejects
    axes.set_xticks(
        range(0, count + rejects, every),
        [*names, "(unclassified)"][: count + rejects : every],
        rotation=40 if slanted else 0,
        ha="right" if slanted else "center",
        rotation_mode="anchor",
    )
    axes.set_yticks(range(0, count, every), names[::every])
    axes.set(xlabel="Predicted", ylabel="Reference")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=9.5 if count <= 20 else 7)
    for (row, column), value in np.ndenumerate(cells[:, : count + rejects]):
        if value and count <= 20 and (cells.dtype.kind != "f" or value >= 5e-4):
            axes.text(
                column,
                row,
                f"{value:.1%}" if cells.dtype.kind == "f" else f"{value:,}",
                ha="center",
                va="center",
                size=9 if count <= 10 else 7,
                color="white" if shares[row, column] > 0.35 else _INK,
            )
    figure.colorbar(
        image, shrink=0.7, format=PercentFormatter(1, 0), ticks=[0, 0.05, 0.25, 0.5, 1]
    ).outline.set_visible(False)
    return figure


@styled
def reliability(calibration_sums: np.ndarray) -> Figure:
    rows, confidence, correct = calibration_sums[:, calibration_sums[0] > 0]
    figure = Figure((4.4, 4.3))
    curve, histogram = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    curve.plot([0, 1], [0, 1], "--", color="#9aa5b1", linewidth=1)
    curve.plot(confidence / rows, correct / rows, "o-", color=_ACCENT, markersize=4, clip_on=False)
    curve.set(xlim=(0, 1), ylim=(0, 1), ylabel="Share that was right")
    curve.grid()
    histogram.bar(
        np.linspace(0.05, 0.95, CALIBRATION_BINS), calibration_sums[0], 0.09, color=_ACCENT, alpha=0.5, log=True
    )
    histogram.set(xlabel="Confidence", ylabel="Samples", ylim=(0.5, None))
    for axis in (curve.yaxis, histogram.xaxis):
        axis.set_major_formatter(PercentFormatter(1))
    histogram.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    histogram.yaxis.set_minor_locator(NullLocator())
    return figure


@styled
def signatures(inputs: Sequence[Input], classes: np.ndarray, moments: Moments, colours: Sequence[str] | None) -> Figure:
    """Across the bands or, for a series, over time for each of its first few bands."""
    from classwise.raster.colours import class_colours

    colours, deviations = colours or class_colours(classes, {}), np.sqrt(moments.squares / moments.counts[:, None])
    series: dict[str, list[int]] = {}
    for at, item in enumerate(inputs):
        if item.date:
            series.setdefault(item.band.name, []).append(at)
    panels = list(series.items())[:4] or [("Value", list(range(len(inputs))))]
    figure = Figure((9.6, max(1.5 + 2.2 * len(panels) ** 0.8, 0.22 * min(len(classes), 32) + 0.4)))
    for axes, (name, columns) in zip(figure.subplots(len(panels), squeeze=False)[:, 0], panels, strict=True):
        x: Any = [moment_of(str(inputs[at].date)) for at in columns] if series else columns
        lines = []
        for at, colour in enumerate(colours):
            mean, deviation = moments.means[at, columns], deviations[at, columns]
            look = {"marker": _MARKERS[at % len(_MARKERS)], "markevery": len(columns) // 16 + 1, "markersize": 4}
            lines += axes.plot(x, mean, color=colour, linewidth=1.4, **look)
            if len(colours) <= 10:
                axes.fill_between(x, mean - deviation, mean + deviation, color=colour, alpha=0.12, linewidth=0)
        if series:
            _date_axis(axes)
        else:
            shown = columns[:: -(-len(columns) // 10)]
            axes.set_xticks(
                shown,
                [short(inputs[at].name.split(" (")[0].replace("band_", "band "), 105 // len(shown)) for at in shown],
            )
        axes.set(ylabel=short(name), xmargin=0.02)
        axes.grid(axis="y")
    figure.legend(lines[:32], [short(name, 26) for name in classes[:32]], loc="outside right upper")
    return figure


@styled
def areas(classes: np.ndarray, estimated: Estimated, mapped: np.ndarray, unit: str) -> Figure:
    places = np.arange(len(classes))
    figure = Figure((8.5, 1.2 + min(0.5 * len(places), 14)))
    axes = figure.subplots()
    axes.barh(
        places - 0.19,
        estimated.value,
        0.36,
        xerr=abs(np.array([estimated.low, estimated.high]) - estimated.value),
        color=_ACCENT,
        capsize=3,
        label="Estimated, with 95% interval",
    )
    axes.barh(places + 0.19, mapped, 0.36, color="#c3ccd5", label="On the map")
    axes.set_yticks(places, map(short, classes))
    axes.set(xlabel=f"Area ({unit})", ylim=(len(places) - 0.5, -0.5), xlim=(0, None))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


@styled
def comparison(methods: list[str], held_out: list[float], spreads: list[float], fits: list[float]) -> Figure:
    places = np.arange(len(methods))
    figure = Figure((8.5, 1.3 + 0.33 * len(methods)))
    axes = figure.subplots()
    axes.errorbar(held_out, places, xerr=np.nan_to_num(spreads), fmt="o", color=_ACCENT, capsize=3, label="Held out")
    axes.plot(fits, places, "x", color="#9aa5b1", label="Training fit")
    axes.set_yticks(places, methods)
    axes.set(xlabel="Accuracy", ylim=(len(methods) - 0.5, -0.5), xlim=(None, min(axes.get_xlim()[1], 1.002)))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


@styled
def importance(losses: Importance) -> Figure:
    """The features that matter most or, for a series, its bands beside its dates."""
    shown = losses.bands or losses.features
    names = sorted(shown, key=lambda name: -shown[name])[:15]
    if losses.dates:
        figure = Figure((9.6, 1.1 + 0.25 * max(len(names), 7)))
        panels = figure.subplots(1, 2, width_ratios=(1, 2))
    else:
        figure = Figure((7, 1.1 + 0.25 * len(names)))
        panels = [figure.subplots()]
    panels[0].barh(range(len(names)), [shown[name] for name in names], 0.7, color=_ACCENT)
    panels[0].set_yticks(range(len(names)), map(short, names))
    panels[0].set(xlabel="Accuracy lost", ylim=(len(names) - 0.3, -0.7))
    panels[0].xaxis.set_major_formatter(PercentFormatter(1))
    if losses.dates:
        panels[1].vlines([*map(moment_of, losses.dates)], 0, list(losses.dates.values()), _ACCENT, linewidth=2.5)
        panels[1].set_ylabel("Accuracy lost")
        panels[1].yaxis.set_major_formatter(PercentFormatter(1))
        _date_axis(panels[1])
    return figure


def _date_axis(axes: Any) -> None:
    axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
