"""How classes appear in a map: pixel values, names and colours."""

import colorsys
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from classwise.core.errors import DataError, OptionError, listing
from classwise.core.records import record
from classwise.raster.source import Raster
from classwise.samples.labels import Labels

REJECTED_NAME = "(unclassified)"
REJECTED_COLOUR = "#303030"
_DTYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "int64")
# Past the first six, each is the farthest from those before it, also to eyes that confuse red and green.
_PALETTE = re.findall(
    r"\S+",
    "#7b5ea7 #e69f00 #56b4e9 #d55e00 #009e73 #f0e442 #78ff87 #691e00 #ff96b4 #2d0f87 #e11e4b #a50069 #a5b45a #b478ff "
    "#00e1e1 #a5f0b4 #4b692d #005ad2 #5a005a #2d8796 #d278c3 #d2b487 #0f3c87 #a51e00 #96d24b #4b5a78 #0078d2 #5a961e "
    "#a53c5a #f06978 #0f4b2d #96a596",
)
# The colours that a reader of land-cover maps expects.
_CUSTOMARY = {
    r"water|lake|river|sea\b|ocean|reservoir": ("#2b6cb0", "#7fb8e6"),
    r"forest|tree|wood": ("#1b7837", "#0b4420"),
    r"grass|herb|pasture|meadow|veget": ("#a6d96a", "#66bd63"),
    r"crop|agri|farm|paddy": ("#f0d04f", "#c9d94a"),
    r"urban|built|village|settle|roof|imperv": ("#c8372d", "#f08a80"),
    r"bare|barren|soil|sand|cleared": ("#dcc08c", "#b08d57"),
    r"wetland|marsh|swamp": ("#4fb3a5",),
    r"shrub|scrub": ("#9a9a45",),
    r"road|pave": ("#8f8f8f",),
    r"snow|\bice\b|cloud": ("#e8eef5",),
}


@record
class Legend:
    classes: np.ndarray
    values: tuple[int, ...]
    colours: tuple[str, ...]
    dtype: str
    nodata: int
    rejected: int | None
    names: tuple[str, ...] = ()  # If they are other than the classes.

    @staticmethod
    def of(
        classes: np.ndarray,
        rejects: bool = False,
        colours: Mapping[Any, str] | None = None,
        codes: Sequence[tuple[int, str]] = (),
    ) -> "Legend":
        """Integer labels are their own pixel values, and others become 1 to K, unless `codes` pairs the two."""
        whole = classes.dtype.kind in "iub" or (classes.dtype.kind == "f" and (classes == np.floor(classes)).all())
        values = [int(label) for label in classes] if whole else list(range(1, len(classes) + 1))
        names, numbers = dict(codes), {name: code for code, name in codes}
        if codes and not whole and all(name in numbers for name in classes.tolist()):
            values = [numbers[name] for name in classes.tolist()]
        shown = tuple(
            names.get(value, str(name)) if whole else str(name)
            for value, name in zip(values, classes.tolist(), strict=True)
        )
        used = set(values)
        for dtype in _DTYPES:
            limits = np.iinfo(dtype)
            # GeoTIFF keeps nodata as a double, which cannot hold the largest 64-bit integers.
            top = min(limits.max, 2**53)
            free = [value for value in (0, *range(top, max(top - len(values) - 2, 0), -1)) if value not in used]
            if limits.min <= min(values) and max(values) <= limits.max and len(free) > rejects:
                painted = class_colours(classes, colours or {}, shown)
                return Legend(classes, tuple(values), painted, dtype, free[0], free[1] if rejects else None, shown)
        raise DataError(f"the label {max(values)} is too large for a raster; use smaller class numbers")

    def of_only(self, codes: np.ndarray) -> "Legend":
        values, colours = tuple(self.values[at] for at in codes), tuple(self.colours[at] for at in codes)
        return replace(self, classes=self.classes[codes], values=values, colours=colours, names=())

    def writable(self) -> "Legend":
        """Of a map that was read: with a type of whole numbers, and a nodata value that is no class."""
        values = [value for value, *_ in self.entries()]
        limits = np.iinfo(self.dtype) if np.dtype(self.dtype).kind in "iu" else None
        if limits and self.nodata not in values and limits.min <= self.nodata <= limits.max:
            return self
        plain = Legend.of(np.array(values))
        return replace(self, dtype=plain.dtype, nodata=plain.nodata)

    @property
    def table(self) -> np.ndarray:
        """Pixel values by class code, with REJECTED and MISSING counting from the end."""
        return np.array(
            [*self.values, self.nodata if self.rejected is None else self.rejected, self.nodata], self.dtype
        )

    def entries(self) -> list[tuple[int, str, str]]:
        """The value, name and colour of everything but nodata."""
        entries = list(zip(self.values, self.names or map(str, self.classes.tolist()), self.colours, strict=True))
        return entries if self.rejected is None else [*entries, (self.rejected, REJECTED_NAME, REJECTED_COLOUR)]

    def tags(self) -> dict[str, str]:
        tags = {f"CLASS_{value}": name for value, name, _ in self.entries()}
        return tags if self.rejected is None else tags | {"REJECTED": str(self.rejected)}

    def colour_table(self) -> dict[int, tuple[int, ...]] | None:
        if self.dtype not in ("uint8", "uint16"):
            return None
        return {self.nodata: (0, 0, 0, 0)} | {value: (*rgb(colour), 255) for value, _, colour in self.entries()}

    def sidecar(self, earlier: bytes) -> str:
        """GDAL's .aux.xml, from which QGIS takes the names: categories where values allow, and an attribute table."""
        root = ElementTree.fromstring(earlier)
        band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
        entries = [(value, re.sub(r"[\x00-\x1f]", " ", name), colour) for value, name, colour in self.entries()]
        if self.colour_table():
            names = {value: name for value, name, _ in entries}
            categories = ElementTree.SubElement(band, "CategoryNames")
            for value in range(max(names) + 1):
                ElementTree.SubElement(categories, "Category").text = names.get(value, "")
        table = ElementTree.SubElement(band, "GDALRasterAttributeTable", tableType="thematic")
        # GDAL's codes for each column's type and use.
        columns = [
            ("Value", int(self.dtype in ("uint32", "int64")), 5),
            ("Class", 2, 2),
            ("Red", 0, 6),
            ("Green", 0, 7),
            ("Blue", 0, 8),
        ]
        for index, column in enumerate(columns):
            definition = ElementTree.SubElement(table, "FieldDefn", index=str(index))
            for tag, text in zip(("Name", "Type", "Usage"), column, strict=True):
                ElementTree.SubElement(definition, tag).text = str(text)
        for index, (value, name, colour) in enumerate(entries):
            row = ElementTree.SubElement(table, "Row", index=str(index))
            for cell in (value, name, *rgb(colour)):
                ElementTree.SubElement(row, "F").text = str(cell)
        ElementTree.indent(root)
        return ElementTree.tostring(root, encoding="unicode") + "\n"


def tagged_names(tags: Mapping[str, str]) -> tuple[dict[int, str], int | None]:
    """What `Legend.tags` wrote: each class's name by pixel value, and the value for rejected pixels."""
    rejected = int(tags["REJECTED"]) if tags.get("REJECTED", "").isdecimal() else None
    names = {int(key[6:]): name for key, name in tags.items() if re.fullmatch(r"CLASS_-?\d+", key)}
    return {value: name for value, name in names.items() if value != rejected}, rejected


def declared_names(raster: Raster, index: int = 1) -> dict[int, str]:
    """Of a band's values: from our tags, or else from GDAL's sidecar or an ENVI header."""
    with raster.opened() as dataset:
        tagged = tagged_names(dataset.tags())[0]
        listed = dataset.tags(ns="ENVI").get("class_names", "").strip("{}").split(",")
    names = tagged or _sidecar_names(Path(f"{raster.name}.aux.xml"), index) or dict(enumerate(listed))
    return {value: name.strip() for value, name in names.items() if name.strip()}


def _sidecar_names(sidecar: Path, index: int) -> dict[int, str]:
    """Its categories or, from its attribute table, the first column of text by the first of numbers."""
    if not os.path.isfile(sidecar):  # noqa: PTH113 - an address can be too long for Path
        return {}
    try:
        band = ElementTree.parse(sidecar).find(f"PAMRasterBand[@band='{index}']")
        if band is None:
            return {}
        kinds = [field.findtext("Type") for field in band.iter("FieldDefn")]
        rows = [[cell.text or "" for cell in row] for row in band.iter("Row")] if {"0", "2"} <= set(kinds) else []
        categories = dict(enumerate(category.text or "" for category in band.iter("Category")))
        return categories or {int(row[kinds.index("0")]): row[kinds.index("2")] for row in rows}
    except (ElementTree.ParseError, ValueError, IndexError) as error:
        raise DataError(f"{sidecar} is damaged ({error}); delete it") from error


def rgb(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))


def class_colours(classes: np.ndarray, chosen: Mapping[Any, str], names: Sequence[str] = ()) -> tuple[str, ...]:
    """The user's colours, then customary ones by name, then a palette."""
    colours: dict[int, str] = {}
    if chosen:
        labels = dict(zip(names, classes.tolist(), strict=False))
        chosen = {labels.get(name, name): colour for name, colour in chosen.items()}
        named = Labels(np.array([str(name) for name in chosen]), np.arange(len(chosen))).among(classes)
        if len(named.classes) > len(classes):
            raise OptionError(
                f"a colour is given for {listing(named.classes[len(classes) :])}, "
                f"but the classes are {listing(classes)}"
            )
        colours = dict(zip(named.codes.tolist(), map(_hex_colour, chosen.values()), strict=True))
    spare = 0
    for code, name in enumerate(names or classes.tolist()):
        if code in colours:
            continue
        customary = [
            colour for words, shades in _CUSTOMARY.items() if re.search(words, str(name).lower()) for colour in shades
        ]
        unused = [colour for colour in customary if colour not in colours.values()]
        colours[code] = unused[0] if unused else _nth_colour(spare)
        spare += not unused
    return tuple(colours[code] for code in range(len(classes)))


def _nth_colour(position: int) -> str:
    if position < len(_PALETTE):
        return _PALETTE[position]
    channels = colorsys.hls_to_rgb(position * 0.618034 % 1, (0.3, 0.5, 0.72)[position % 3], 0.6)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def _hex_colour(colour: str) -> str:
    if re.fullmatch(r"#[0-9a-f]{6}", colour):
        return colour
    from matplotlib.colors import to_hex

    try:
        return to_hex(colour.strip())
    except ValueError:
        raise OptionError(f"{colour!r} is not a colour; use a name such as navy, or a code such as #1b7837") from None
