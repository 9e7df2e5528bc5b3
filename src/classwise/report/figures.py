"""The report's plots. Each `plot_` function gives a Matplotlib figure, or None if the report lacks what it shows."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import matplotlib
import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator, PercentFormatter, StrMethodFormatter

from classwise.accuracy.measures import CALIBRATION_BINS
from classwise.report.content import Report

if TYPE_CHECKING:
    from classwise.raster.legend import Legend
    from classwise.raster.scene import Scene

Arguments = ParamSpec("Arguments")
Drawn = TypeVar("Drawn")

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


def _styled(draw: Callable[Arguments, Drawn]) -> Callable[Arguments, Drawn]:
    @wraps(draw)
    def styled(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Drawn:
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


def plot_map(report: Report) -> Figure | None:
    """The image beside the map, over its legend."""
    return maps_figure(report.scene, [("Map", report.cover.path)], report.cover.legend) if report.cover else None


@_styled
def plot_confidence(report: Report) -> Figure | None:
    """Where the model is sure of its map."""
    if not (report.cover and report.scene and report.applied):
        return None
    from classwise.raster.preview import confidence_picture

    picture = confidence_picture(report.scene, report.applied)
    figure = Figure((5.1, np.clip(4.1 * picture.shape[0] / picture.shape[1], 2, 6)))
    axes = figure.subplots()
    figure.colorbar(
        axes.imshow(picture, "magma", vmin=min(0.5, 1 / len(report.applied.classes) + 0.2), vmax=1),
        shrink=0.8,
        format=PercentFormatter(1),
    )
    axes.set_axis_off()
    return figure


@_styled
def plot_confusion(report: Report) -> Figure | None:
    """The confusion matrix, shaded by the share of each row."""
    if not (scores := report.main_scores) or not scores.n:
        return None
    count, rejects = len(scores.classes), bool(scores.cells[:, -1].any())
    shares = scores.agreement.row_shares[:, : count + rejects]
    names = [_short(name, 20) for name in scores.classes]
    side = np.clip(1.6 + 0.5 * count, 4.2, 8.4)
    figure = Figure((side + 1.2, side))
    axes = figure.subplots()
    # The square root shows small errors, which matter most.
    image = axes.imshow(shares, matplotlib.colormaps["Blues"].with_extremes(bad="#f0f0f0"), norm=PowerNorm(0.5, 0, 1))
    every = -(-count // 40)
    slanted = max(map(len, names)) > 3 or rejects
    axes.set_xticks(
        range(0, count + rejects, every),
        [*names, "(unclassified)"][: count + rejects : every],
        rotation=40 * slanted,
        ha="right" if slanted else "center",
        rotation_mode="anchor",
    )
    axes.set_yticks(range(0, count, every), names[::every])
    axes.set(xlabel="Predicted", ylabel="Reference")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=9.5 if count <= 20 else 7)
    for (row, column), value in np.ndenumerate(scores.cells[:, : count + rejects] * (count <= 20)):
        if value:
            axes.text(
                column,
                row,
                f"{value:,}",
                ha="center",
                va="center",
                size=9 if count <= 10 else 7,
                color="white" if shares[row, column] > 0.35 else _INK,
            )
    figure.colorbar(
        image, shrink=0.7, format=PercentFormatter(1, 0), ticks=[0, 0.05, 0.25, 0.5, 1]
    ).outline.set_visible(False)
    return figure


@_styled
def plot_reliability(report: Report) -> Figure | None:
    """How often predictions of each confidence were right."""
    if not (scores := report.main_scores) or not scores.calibration_sums.any():
        return None
    rows, confidence, correct = scores.calibration_sums[:, scores.calibration_sums[0] > 0]
    figure = Figure((4.4, 4.3))
    curve, histogram = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    curve.plot([0, 1], [0, 1], "--", color="#9aa5b1", linewidth=1)
    curve.plot(confidence / rows, correct / rows, "o-", color=_ACCENT, markersize=4, clip_on=False)
    curve.set(xlim=(0, 1), ylim=(0, 1), ylabel="Share that was right")
    curve.grid()
    histogram.bar(
        np.linspace(0.05, 0.95, CALIBRATION_BINS), scores.calibration_sums[0], 0.09, color=_ACCENT, alpha=0.5, log=True
    )
    histogram.set(xlabel="Confidence", ylabel="Samples", ylim=(0.5, None))
    for axis in (curve.yaxis, histogram.xaxis):
        axis.set_major_formatter(PercentFormatter(1))
    histogram.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    histogram.yaxis.set_minor_locator(NullLocator())
    return figure


@_styled
def plot_signatures(report: Report) -> Figure | None:
    """Each class's mean and standard deviation in each band."""
    if not report.audit:
        return None
    from classwise.raster.legend import class_colours

    samples, moments = report.audit.survey.samples, report.audit.moments
    colours = report.cover.legend.colours if report.cover else class_colours(samples.classes, {})
    deviations, bands = np.sqrt(moments.squares / moments.counts[:, None]), np.arange(samples.width)
    figure = Figure((9.6, 3.9))
    axes = figure.subplots()
    lines = []
    for mean, deviation, colour in zip(moments.means, deviations, colours, strict=True):
        lines += axes.plot(
            bands, mean, "o-" if samples.width <= 20 else "-", color=colour, markersize=3.5, linewidth=1.4
        )
        axes.fill_between(
            bands, mean - deviation, mean + deviation, color=colour, alpha=0.9 / max(len(colours), 6), linewidth=0
        )
    every = -(-samples.width // 12)
    axes.set_xticks(
        bands[::every],
        [_short(name.split(" (")[0].replace("band_", "band "), 14) for name in samples.feature_names or ()][::every],
    )
    axes.set(ylabel="Value", xmargin=0.02)
    axes.grid(axis="y")
    figure.legend(
        lines[:32],
        [_short(name, 20) for name in samples.classes[:32]],
        loc="outside right upper",
        ncols=1 + (len(lines) > 16),
    )
    return figure


@_styled
def plot_areas(report: Report) -> Figure | None:
    """Each class's estimated area and its 95% interval, beside its area on the map."""
    if not (estimate := report.estimate):
        return None
    places = np.arange(len(estimate.classes))
    figure = Figure((8.5, 1.2 + min(0.5 * len(places), 14)))
    axes = figure.subplots()
    axes.barh(
        places - 0.19,
        estimate.areas.value,
        0.36,
        xerr=np.nan_to_num(estimate.areas.half_width),
        color=_ACCENT,
        capsize=3,
        label="Estimated, with 95% interval",
    )
    axes.barh(places + 0.19, estimate.mapped, 0.36, color="#c3ccd5", label="On the map")
    axes.set_yticks(places, map(_short, estimate.classes))
    axes.set(xlabel=f"Area ({estimate.unit})", ylim=(len(places) - 0.5, -0.5), xlim=(0, None))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


@_styled
def plot_comparison(report: Report) -> Figure | None:
    """Each method's held-out accuracy and its spread, beside its fit to the training data."""
    if not (comparison := report.comparison):
        return None
    trials, places = comparison.trials, np.arange(len(comparison.trials))
    figure = Figure((8.5, 1.3 + 0.33 * len(trials)))
    axes = figure.subplots()
    spreads = np.nan_to_num([comparison.spread(trial) for trial in trials])
    axes.errorbar(
        [trial.scores.accuracy for trial in trials],
        places,
        xerr=spreads,
        fmt="o",
        color=_ACCENT,
        capsize=3,
        label="Held out",
    )
    axes.plot([trial.training_accuracy for trial in trials], places, "x", color="#9aa5b1", label="Training fit")
    axes.set_yticks(places, [trial.model.method for trial in trials])
    axes.set(xlabel="Accuracy", ylim=(len(trials) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x")
    figure.legend(loc="outside upper center", ncols=2)
    return figure
