"""A finished map, by classwise or any other tool: its classes and their areas, its values at points, and samples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from rasterio.windows import Window

from classwise.core import limits
from classwise.core.errors import DataError
from classwise.core.progress import phase
from classwise.core.records import record
from classwise.core.threads import run_all
from classwise.kernels.batch import MISSING, REJECTED
from classwise.kernels.maps import look_up
from classwise.raster.class_names import declared_names, tagged_names
from classwise.raster.colours import class_colours
from classwise.raster.fill import note_fill
from classwise.raster.hectares import PixelAreas, measured
from classwise.raster.legend import Legend
from classwise.raster.opening import Raster
from classwise.raster.scene import Scene
from classwise.recipe.stages.block import Block
from classwise.samples.fill import WHOLE_FILLS
from classwise.samples.footprint import Footprint
from classwise.samples.labels import rows_by_class

_TRAINED_AREAS_TAG = "CLASSWISE_TRAINED_AREAS"


@record
class ClassAreas:
    """How much of a map each class covers. Counts are by class code, with rejected and then nodata pixels last."""

    raster: Raster
    legend: Legend
    pixels: np.ndarray
    hectares: np.ndarray | None

    @property
    def path(self) -> str:
        return self.raster.name

    @property
    def areas(self) -> np.ndarray:
        """Of each class and then the rejected pixels: in hectares or, without a coordinate system, in pixels."""
        return (self.pixels if self.hectares is None else self.hectares)[:-1]


class ReadClasses:
    """From a block of a map's values to one of class codes."""

    halo = 0

    def __init__(self, codes: dict[int, int], dtype: np.dtype) -> None:
        self._values = np.array(sorted(codes))
        self._codes = np.array([*map(codes.get, self._values.tolist()), MISSING], np.int32)
        self._table = self._searched(np.arange(np.iinfo(dtype).max + 1)) if dtype.kind == "u" else None

    def __call__(self, block: Block) -> Block:
        values = np.ascontiguousarray(block.values[0])
        if self._table is None:
            codes = self._searched(values)
        else:
            codes = np.empty(block.shape, np.int32)
            look_up(values.reshape(-1), self._table, codes.reshape(-1))
        if block.hidden is not None:
            codes[block.hidden] = MISSING
        return replace(block, codes=codes)

    def _searched(self, values: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self._values, values).clip(max=len(self._values) - 1)
        return self._codes[np.where(self._values[places] == values, places, -1)]


@record
class ClassMap:
    """Strata are the classes in the legend's order, and then the rejected pixels."""

    scene: Scene
    cover: ClassAreas
    pixel_areas: PixelAreas | None
    trained_areas: list[Footprint]  # Of each model that had a part in it.
    nodata_names: list[str]  # What the map calls its nodata: the number, and any name that it lists for that.
    windows: list[Window]
    by_window: np.ndarray  # (windows, strata): pixels

    @property
    def values(self) -> list[int]:
        return self.cover.legend.entry_values

    @property
    def names(self) -> list[str]:
        return [name for _, name, _ in self.cover.legend.entries()]

    @property
    def pixels(self) -> np.ndarray:
        return self.by_window.sum(axis=0)

    @property
    def areas(self) -> np.ndarray:
        """Of each stratum: in hectares or, without a coordinate system, in pixels."""
        return self.cover.areas[: self.by_window.shape[1]]

    def strata_of(self, values: np.ndarray) -> np.ndarray:
        """The stratum of each pixel value, or -1 for nodata."""
        return self.cover.legend.entries_of(values)

    def reader(self, codes: Sequence[int] | None = None) -> ReadClasses:
        """The stage that gives each class its position or, with `codes`, its own of those."""
        legend = self.cover.legend
        pairs = dict(zip(legend.values, range(len(legend.values)) if codes is None else codes, strict=True))
        return ReadClasses(pairs if legend.rejected is None else pairs | {legend.rejected: REJECTED}, self.scene.dtype)

    def values_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The stored values of some pixels, with NaN under a mask or off the map. Only their windows are read."""
        grid, values = self.scene.grid, np.full(len(rows), np.nan)
        inside = (rows >= 0) & (rows < grid.height) & (columns >= 0) & (columns < grid.width)
        cells, cell = np.unique(np.where(inside, rows // 512 * grid.width + columns // 512, -1), return_inverse=True)

        def fetch(members: np.ndarray) -> None:
            top, left = int(rows[members].min()), int(columns[members].min())
            place = rows[members] - top, columns[members] - left
            block = self.scene.read(Window(left, top, int(place[1].max()) + 1, int(place[0].max()) + 1))
            values[members] = block.values[0][place]
            if block.hidden is not None:
                values[members[block.hidden[place]]] = np.nan

        with self.scene.opened():
            run_all(fetch, [own for own in rows_by_class(cell, len(cells)) if inside[own[0]]])
        return values

    def draw(self, counts: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The strata, rows and columns of so many different pixels of each stratum, at random and in random order."""
        random, ends = np.random.default_rng(seed), self.by_window.cumsum(axis=0)
        ranks = [random.choice(size, count, replace=False) for size, count in zip(self.pixels, counts, strict=True)]
        homes = [np.searchsorted(ends[:, stratum], own, "right") for stratum, own in enumerate(ranks)]

        def locate(number: int) -> np.ndarray:
            window = self.windows[number]
            block, found = self.scene.read(window), []
            usable = block.usable()
            for stratum, (own, home) in enumerate(zip(ranks, homes, strict=True)):
                if (home == number).any():
                    members = np.flatnonzero((block.values[0] == self.values[stratum]) & usable)
                    rows, columns = np.divmod(members[own[home == number] - ends[number, stratum]], window.width)
                    found.append([np.full(len(rows), stratum), rows + window.row_off, columns + window.col_off])
            return np.hstack(found)

        with self.scene.opened():
            strata, rows, columns = random.permutation(
                np.hstack(run_all(locate, np.unique(np.concatenate(homes)))), axis=1
            )
        return strata, rows, columns


def read_class_map(scene: Scene, is_nodata_given: bool) -> ClassMap:
    """`scene` hides no fill of its own accord, since only the legend can tell that from a class."""
    if len(scene.bands) != 1:
        raise DataError(f"{scene.name} has {len(scene.bands)} bands, but a map has one; give the map, not the image")
    windows, pixel_areas = scene.grid.windows(512, 4096), PixelAreas.of(scene.grid)
    phase("Reading the map")
    with scene.opened():
        found = run_all(partial(_census, scene, pixel_areas), windows)
    pixels: Counter[int] = Counter()
    hectares: Counter[int] = Counter()
    for own in found:
        pixels.update({value: count for value, (count, _) in own.items()})
        hectares.update({value: area for value, (_, area) in own.items()})

    names, rejected, palette, tags = _described(scene)
    nodata = scene.bands[0].nodata
    if not is_nodata_given:
        fill: Counter[float] = Counter(
            {value: pixels.pop(value) for value in WHOLE_FILLS if value in pixels and value not in {*names, rejected}}
        )
        note_fill(scene.name, fill)
        if nodata == 0 and set(pixels) == {1} and not tagged_names(tags)[0]:
            raise DataError(
                f"{scene.name} holds only 1 and 0, and declares 0 as nodata; pass --nodata none if 0 is a class, "
                "or --nodata 0 if it is not"
            )
    if not pixels:
        raise DataError(f"every pixel of {scene.name} is nodata or masked")
    legend = _legend(scene, sorted({*pixels, *tagged_names(tags)[0]} - {rejected}), names, rejected, palette)
    order = legend.entry_values
    by_window = np.array([[own.get(value, (0, 0))[0] for value in order] for own in found])
    spare = [0] if rejected is None else []
    counts = np.array([*by_window.sum(axis=0), *spare, scene.grid.width * scene.grid.height - by_window.sum()])
    areas = np.array([*(hectares[value] for value in order), *spare, 0.0]) if pixel_areas else None
    nodata_names = [] if nodata is None else [f"{nodata:.0f}", names.get(legend.nodata, "")]
    cover = ClassAreas(scene.bands[0].raster, legend, counts, areas)
    return ClassMap(scene, cover, pixel_areas, _trained_areas(tags, scene.name), nodata_names, windows, by_window)


def _census(scene: Scene, pixel_areas: PixelAreas | None, window: Window) -> dict[int, tuple[int, float]]:
    """The pixels and the hectares of each value."""
    block = scene.read(window)
    band = block.values[0]
    if band.dtype.kind == "u":
        values, codes = np.arange(int(band.max()) + 1), band
    else:
        values, codes = np.unique(band, return_inverse=True)
    if block.hidden is not None:
        codes = np.where(block.hidden, np.int32(-1), codes)
    pixels, hectares = measured(codes, len(values) + 1, pixel_areas, window)
    present = np.flatnonzero((pixels[:-1] > 0) & (abs(values) < 2**63) & (values != scene.coding[0, 2]))
    if len(present) > limits.CLASSES or (values[present] % 1).any():
        raise DataError(f"{scene.name} holds continuous values, not classes; give a map of whole class numbers")
    return {int(values[at]): (pixels[at], hectares[at]) for at in present}


def _described(scene: Scene) -> tuple[dict[int, str], int | None, dict[int, tuple[int, ...]], dict[str, str]]:
    """The names of values, that of rejected pixels, the palette and the tags."""
    raster = scene.bands[0].raster
    with raster.opened() as dataset:
        tags = dataset.tags()
        palette = dataset.colormap(1) if dataset.colorinterp[0].name == "palette" else {}
    return declared_names(raster), tagged_names(tags)[1], palette, tags


def trained_areas_tag(*footprints: Footprint) -> dict[str, str]:
    texts = dict.fromkeys(own.as_text() for own in footprints if own.rows)
    return {_TRAINED_AREAS_TAG: ";".join(texts)} if texts else {}


def _trained_areas(tags: dict[str, str], source: str) -> list[Footprint]:
    try:
        return [Footprint.of_text(text) for text in tags.get(_TRAINED_AREAS_TAG, "").split(";") if text]
    except ValueError as error:
        raise DataError(f"{source}: its tag {_TRAINED_AREAS_TAG} is damaged; remove it, as with gdal_edit") from error


def _legend(
    scene: Scene, values: list[int], names: dict[int, str], rejected: int | None, palette: dict[int, tuple[int, ...]]
) -> Legend:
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
        int(nodata) if nodata is not None and abs(nodata) < 2**63 else 0,
        rejected,
    )
