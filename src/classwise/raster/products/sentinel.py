"""Sentinel-2 at Level-1C or Level-2A, in the SAFE layout."""

import re
from pathlib import PurePosixPath
from xml.etree import ElementTree

from classwise.raster.dates import split_date
from classwise.raster.products.folders import Folder
from classwise.raster.products.listing import Listed, Product
from classwise.raster.quality import SCL, Scheme, named_scheme
from classwise.raster.sensors import spectrum_of
from classwise.recipe import Input

METADATA = r"MTD_MSIL\w+\.xml"
# In the order of the metadata's band_id.
_BANDS = ("B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B10", "B11", "B12")
_ENDINGS = (".jp2", ".tif", ".tiff", ".TIF")


def sentinel_product(folder: Folder, metadata: str, name: str) -> Product:
    """Reflectance is (count + offset) / quantification. Each band comes from its finest file."""
    root, home = ElementTree.fromstring(folder.read(metadata)), PurePosixPath(metadata).parent

    def elements(pattern: str) -> list[ElementTree.Element]:
        return [element for element in root.iter() if re.fullmatch(pattern, element.tag.rpartition("}")[2])]

    if not (found := elements("(L2A_)?(BOA_)?QUANTIFICATION_VALUE")):
        raise KeyError("QUANTIFICATION_VALUE")
    quantification = float(found[0].text or "")
    offsets = {int(item.attrib["band_id"]): float(item.text or "") for item in elements("(BOA|RADIO)_ADD_OFFSET")}
    stems = sorted(home / (item.text or "").strip() for item in elements("IMAGE_FILE(_2A)?"))
    files = {stem: next(filter(None, (folder.address(f"{stem}{end}") for end in _ENDINGS)), None) for stem in stems}
    # A download may leave out a whole resolution. Within one, every band belongs.
    sizes = {stem.parent for stem in stems if files[stem] and re.search(r"_B\w\w(_\d\dm)?$", stem.name)}

    def finest(band: str) -> list[PurePosixPath]:
        own = [stem for stem in stems if re.search(rf"_{band}(_\d\dm)?$", stem.name)]
        return sorted(own, key=lambda stem: (stem.parent not in sizes, stem.name[-3:]))

    bands = []
    for position, band in enumerate(_BANDS):
        for stem in finest(band)[:1]:
            item, offset = Input(band, True, *spectrum_of("MSI", band)), offsets.get(position, 0) / quantification
            is_left_out = bool(sizes) and stem.parent not in sizes
            bands.append(Listed(item, files[stem], 1 / quantification, offset, optional=is_left_out))
    if not bands:
        raise KeyError("IMAGE_FILE")

    quality: tuple[str | None, str, Scheme] | None = None
    if classes := finest("SCL"):
        quality = next(filter(None, map(files.get, classes)), None), classes[0].name, SCL
    elif flags := folder.find(r"MSK_CLASSI_B00\.jp2", str(home / "GRANULE")):
        quality = folder.address(flags[0]), flags[0], named_scheme("MSK_CLASSI") or SCL
    times = [item.text or "" for item in elements("PRODUCT_START_TIME")]
    return Product(name, bands, split_date(times[0] if times else stems[0].name)[0], quality)
