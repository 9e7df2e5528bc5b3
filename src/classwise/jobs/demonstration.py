"""Map a simulated scene with two methods, and compare them."""

import time
from pathlib import Path

from classwise.core.errors import DataError
from classwise.core.outputs import PathLike, whole_file
from classwise.jobs.mapping import classify_raster
from classwise.jobs.simulation import SIDE, simulate
from classwise.jobs.training import train
from classwise.report import figures
from classwise.report.sections import REAL, SHARE, TEXT, Table
from classwise.report.text import table_text


def demo(folder: PathLike = "classwise-demo") -> str:
    """Write a simulated scene, its polygons, two maps and a picture, and return a summary.

    Parameters
    ----------
    folder : path
        It is made if need be.

    Examples
    --------
    >>> print(cw.demo())
    """
    folder = Path(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(f"cannot make the folder {folder}: {error.strerror}; choose another") from error
    image, areas, picture = (folder / f"simulated_{name}" for name in ("scene.tif", "areas.gpkg", "maps.png"))
    simulate(image, areas)

    rows, panels = [], []
    for method in ("euclidean", "gaussian"):
        trained = train(image, labels=areas, field="class", method=method)
        assert trained.validation
        output = folder / f"simulated_{method}.tif"
        for _ in range(2):  # The first time may have kernels to compile.
            start = time.perf_counter()
            mapped = classify_raster(trained.model, image, output)
        rows.append((method, trained.validation.accuracy, time.perf_counter() - start, output))
        panels.append((f"{method.title()}: {trained.validation.accuracy:.1%} on held-out polygons", mapped.cover))
    with whole_file(picture) as draft:
        figures.maps(mapped.scene, panels, "Simulated scene").savefig(draft, dpi=110)

    headings = [("Method", TEXT), ("Accuracy on held-out polygons", SHARE), ("Seconds to map", REAL), ("Map", TEXT)]
    columns = [(*heading, values) for heading, values in zip(headings, zip(*rows, strict=True), strict=True)]
    table = Table.of(f"A simulated scene of {SIDE} x {SIDE} pixels, 4 bands and 8 classes", columns)
    return (
        f"{table_text(table)}\n\nSee {picture}, "
        f"then try:\n  classwise map {image} --labels {areas} -o {folder / 'map.tif'}"
    )
