"""The names that a raster declares for its values."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from classwise.core.errors import DataError
from classwise.raster.opening import Raster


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
    """Its categories or, without those, its attribute table."""
    if not os.path.isfile(sidecar):  # noqa: PTH113 - an address can be too long for Path
        return {}
    try:
        band = ElementTree.parse(sidecar).find(f"PAMRasterBand[@band='{index}']")
        if band is None:
            return {}
        categories = dict(enumerate(category.text or "" for category in band.iter("Category")))
        return categories or _table_names(band)
    except (ElementTree.ParseError, ValueError, IndexError) as error:
        raise DataError(f"{sidecar} is damaged ({error}); delete it") from error


def _table_names(band: ElementTree.Element) -> dict[int, str]:
    """Columns go by their declared use, then by their name or type. Without one of values, a row is a value."""
    fields = [{part.tag: (part.text or "").lower() for part in field} for field in band.iter("FieldDefn")]

    def first(*tests: dict[str, str]) -> int | None:
        return next((at for test in tests for at, own in enumerate(fields) if test.items() <= own.items()), None)

    value = first({"Usage": "5"}, {"Name": "value"}, {"Type": "0", "Usage": "0"})
    name = first({"Usage": "2"}, {"Type": "2"})
    if name is None:
        return {}
    rows = [[cell.text or "" for cell in row] for row in band.iter("Row")]
    return {at if value is None else int(float(row[value])): row[name] for at, row in enumerate(rows)}
