"""The pictures of a report, one by one."""

from matplotlib.figure import Figure

from classwise.report import figures
from classwise.report.report import Report
from classwise.report.sections import Detail, Explorer, Picture


def _drawn(report: Report, name: str) -> Figure | None:
    for section in report.sections(Detail.PAGE):
        if isinstance(section, Picture) and section.name == name:
            return section.draw(figures)
    return None


def _explorer(report: Report) -> Explorer:
    return next((section for section in report.sections() if isinstance(section, Explorer)), Explorer())


def plot_map(report: Report) -> Figure | None:
    """The image beside the map, over its legend.

    Parameters
    ----------
    report : Report
        If it has no such picture, the result is None.

    Examples
    --------
    >>> cw.plot_map(cw.map_scene("scene.tif", "areas.gpkg", "map.tif")).savefig("map.png")
    """
    shown = _explorer(report)
    return figures.maps(shown.scene, [("Map", shown.cover)]) if shown.cover else None


def plot_confidence(report: Report) -> Figure | None:
    """Where the model is sure of its map.

    Parameters
    ----------
    report : Report
        If it has no such picture, the result is None.

    Examples
    --------
    >>> cw.plot_confidence(cw.map_scene("scene.tif", "areas.gpkg", "map.tif")).savefig("confidence.png")
    """
    shown = _explorer(report)
    return figures.confidence(shown.scene, shown.model) if shown.model else None


def plot_signatures(report: Report) -> Figure | None:
    """Each class's mean and standard deviation in each band.

    Parameters
    ----------
    report : Report
        If it has no such picture, the result is None.

    Examples
    --------
    >>> cw.plot_signatures(cw.train("scene.tif", labels="areas.gpkg")).savefig("signatures.png")
    """
    return _drawn(report, "signatures")


def plot_confusion(report: Report) -> Figure | None:
    """The confusion matrix, shaded by the share of each row.

    Parameters
    ----------
    report : Report
        If it has no such picture, the result is None.

    Examples
    --------
    >>> cw.plot_confusion(cw.train("train.csv", folds=5)).savefig("confusion.png")
    """
    return _drawn(report, "confusion")


def plot_reliability(report: Report) -> Figure | None:
    """How often predictions of each confidence were right.

    Parameters
    ----------
    report : Report
        If it has no such picture, the result is None.

    Examples
    --------
    >>> cw.plot_reliability(cw.train("train.csv", folds=5)).savefig("reliability.png")
    """
    return _drawn(report, "reliability")


def plot_comparison(report: Report) -> Figure | None:
    """Each method's held-out accuracy and its spread, beside its fit to the training data.

    Parameters
    ----------
    report : Report
        If it has no such picture, the result is None.

    Examples
    --------
    >>> cw.plot_comparison(cw.compare("train.csv", methods="gaussian,knn")).savefig("comparison.png")
    """
    return _drawn(report, "comparison")


def plot_areas(report: Report) -> Figure | None:
    """Each class's estimated area and its 95% interval, beside its area on the map.

    Parameters
    ----------
    report : Report
        If it has no such picture, the result is None.

    Examples
    --------
    >>> cw.plot_areas(cw.assess("first.tif", "reference.gpkg")).savefig("areas.png")
    """
    return _drawn(report, "areas")
