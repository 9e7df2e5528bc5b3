"""A finished map, by classwise or any other tool: its classes and their areas, its values at points, and samples of
it.
"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from rasterio.windows import Window

from classwise.core import limits
from classwise.core.errors import DataError, warn
from classwise.core.outputs import PathLike
from classwise.core.threads import run_all
from classwise.raster.legend import Legend, class_colours, tagged_names
from classwise.raster.pipeline import Cover, measured
from classwise.raster.radiometry import FILL_VALUES
from classwise.raster.scene import Scene, open_scene
from classwise.raster.source import open_raster
from classwise.raster.survey import pixels_at
from classwise.reading import Reading


@dataclass(frozen=True, eq=False)
class Classified:
    """Strata are the classes in the legend's order, and then the rejected pixels."""

    scene: Scene
    cover: Cover
    windows: list[Window]
    by_window: np.ndarray  # (windows, strata): pixels

    @property
    def values(self) -> list[int]:
        return [value for value, *_ in self.cover.legend.entries()]

    @property
    def names(self) -> list[str]:
        return [name for _, name, _ in self.cover.legend.entries()]

    @property
    def pixels(self) -> np.ndarray:
        return self.by_window.sum(axis=0)

    def strata_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The stratum of each pixel, or -1 where there is no data or no map."""
        grid, strata = self.scene.grid, np.full(len(rows), -1)
        inside = (rows >= 0) & (rows < grid.height) & (columns >= 0) & (columns < grid.width)
        stored, shown = pixels_at(self.scene, rows[inside], columns[inside])
        position = {value: at for at, value in enumerate(self.values)}
        strata[inside] = np.where(shown, [position.get(value, -1) for value in stored[:, 0].tolist()], -1)
        return strata

    def draw(self, counts: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The strata, rows and columns of so many different pixels of each stratum, at random and in random order."""
        random, ends = np.random.default_rng(seed), self.by_window.cumsum(axis=0)
        ranks = [random.choice(size, count, replace=False) for size, count in zip(self.pixels, counts, strict=True)]
        homes = [np.searchsorted(ends[:, stratum], own, "right") for stratum, own in enumerate(ranks)]

        def locate(number: int) -> np.ndarray:
            window = self.windows[number]
            tile, found = self.scene.read(window), []
            for stratum, (own, home) in enumerate(zip(ranks, homes, strict=True)):
                if (home == number).any():
                    members = np.flatnonzero(
                        (tile.values[0] == self.values[stratum]) & (True if tile.hidden is None else ~tile.hidden)
                    )
                    rows, columns = np.divmod(members[own[home == number] - ends[number, stratum]], window.width)
                    found.append([np.full(len(rows), stratum), rows + window.row_off, columns + window.col_off])
            return np.hstack(found)

        with self.scene.opened():
            strata, rows, columns = random.permutation(
                np.hstack(run_all(locate, np.unique(np.concatenate(homes)))), axis=1
            )
        return strata, rows, columns


def read_classified(path: PathLike, reading: Reading) -> Classified:
    scene = open_scene(path, reading)
    if len(scene.bands) != 1:
        raise DataError(f"{path} has {len(scene.bands)} bands, but a map has one; give the map, not the image")
    windows, row_hectares = scene.grid.windows(512, 4096), scene.grid.row_hectares

    def census(window: Window) -> dict[int, tuple[int, float]]:
        tile = scene.read(window)
        band = tile.values[0]
        if band.dtype.kind == "u":
            values, codes = np.arange(int(band.max()) + 1), band
        else:
            values, codes = np.unique(band, return_inverse=True)
        codes = codes if tile.hidden is None else np.where(tile.hidden, np.int32(-1), codes)
        pixels, hectares = measured(codes, len(values) + 1, row_hectares, window)
        present = np.flatnonzero((pixels[:-1] > 0) & np.isfinite(values) & (values != scene.coding[0, 2]))
        if len(present) > limits.CLASSES or (values[present] % 1).any():
            raise DataError(f"{path} holds continuous values, not classes; give a map of whole class numbers")
        return {int(values[at]): (pixels[at], hectares[at]) for at in present}

    with scene.opened():
        found = run_all(census, windows)
    totals: Counter[int] = Counter()
    for own in found:
        totals.update({value: hectares for value, (_, hectares) in own.items()})
    if not totals:
        raise DataError(f"every pixel of {path} is nodata or masked")
    if fills := sorted(set(totals) & set(FILL_VALUES)):
        warn(f"{path} holds {fills[0]}, which looks like undeclared nodata; if so, pass --nodata={fills[0]}")
    legend = _legend(str(path), set(totals), scene)
    order = [value for value, *_ in legend.entries()]
    by_window = np.array([[own.get(value, (0, 0))[0] for value in order] for own in found])
    spare = [0] * (legend.rejected is None)
    pixels = np.array([*by_window.sum(axis=0), *spare, scene.grid.width * scene.grid.height - by_window.sum()])
    hectares = None if row_hectares is None else np.array([*(totals[value] for value in order), *spare, 0.0])
    return Classified(scene, Cover(str(path), legend, pixels, hectares), windows, by_window)


def _legend(path: str, present: set[int], scene: Scene) -> Legend:
    """Names come from our tags, or else from GDAL's sidecar or an ENVI header."""
    with open_raster(path) as dataset:
        tagged, rejected = tagged_names(dataset.tags())
        listed = [name.strip() for name in dataset.tags(ns="ENVI").get("class_names", "").strip("{}").split(",")]
        palette = dataset.colormap(1) if dataset.colorinterp[0].name == "palette" else {}
    names = tagged or _sidecar_names(Path(f"{path}.aux.xml")) or dict(enumerate(listed))
    values = sorted((present | set(tagged)) - {rejected})
    labels = [names.get(value) or str(value) for value in values]
    labels = [
        f"{label} ({value})" if labels.count(label) > 1 else label for value, label in zip(values, labels, strict=True)
    ]
    classes = np.array(values if labels == list(map(str, values)) else labels)
    colours = tuple(
        "#" + bytes(palette[value][:3]).hex() if value in palette else usual
        for value, usual in zip(values, class_colours(classes, {}), strict=True)
    )
    nodata = scene.bands[0].nodata
    return Legend(
        classes,
        tuple(values),
        colours,
        scene.bands[0].dtype,
        0 if nodata is None or np.isnan(nodata) else int(nodata),
        rejected,
    )


def _sidecar_names(sidecar: Path) -> dict[int, str]:
    """Its categories or, from its attribute table, the first column of text by the first of numbers."""
    if not sidecar.is_file():
        return {}
    try:
        root = ElementTree.parse(sidecar)
        kinds = [field.findtext("Type") for field in root.iter("FieldDefn")]
        rows = [[cell.text or "" for cell in row] for row in root.iter("Row")] if {"0", "2"} <= set(kinds) else []
        categories = dict(enumerate(category.text or "" for category in root.iter("Category")))
        return categories or {int(row[kinds.index("0")]): row[kinds.index("2")] for row in rows}
    except (ElementTree.ParseError, ValueError, IndexError) as error:
        raise DataError(f"{sidecar} is damaged ({error}); delete it") from error
