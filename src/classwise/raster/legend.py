"""How classes appear in a map: pixel values, names and colours."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import numpy as np

from classwise.core.errors import DataError
from classwise.core.records import record
from classwise.raster.colours import class_colours, rgb

REJECTED_NAME = "(unclassified)"
REJECTED_COLOUR = "#303030"
_DTYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "int64")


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
    ) -> Legend:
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
            if limits.min <= min(values) and max(values) <= limits.max and len(free) >= (2 if rejects else 1):
                painted = class_colours(classes, colours or {}, shown)
                return Legend(classes, tuple(values), painted, dtype, free[0], free[1] if rejects else None, shown)
        raise DataError(f"the label {max(values)} is too large for a raster; use smaller class numbers")

    def of_only(self, codes: np.ndarray) -> Legend:
        values, colours = tuple(self.values[at] for at in codes), tuple(self.colours[at] for at in codes)
        return replace(self, classes=self.classes[codes], values=values, colours=colours, names=())

    def writable(self) -> Legend:
        """Of a map that was read: with a type of whole numbers, and a nodata value that is no class."""
        values = self.entry_values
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

    @property
    def entry_values(self) -> list[int]:
        return [value for value, *_ in self.entries()]

    def entries_of(self, values: np.ndarray) -> np.ndarray:
        """The place of each pixel value among the entries, or -1."""
        known = np.array(self.entry_values)
        order = np.argsort(known)
        places = order[np.searchsorted(known, values, sorter=order).clip(max=len(order) - 1)]
        return np.where(known[places] == values, places, -1)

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
