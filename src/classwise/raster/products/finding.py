"""The products or the images that a path stands for."""

import re
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

from classwise.core.errors import DataError
from classwise.raster.opening import is_raster, shown
from classwise.raster.products import landsat, sentinel
from classwise.raster.products.folders import Folder, is_archive, opened_folder
from classwise.raster.products.listing import Product

IMAGES = r".*\.(tiff?|gtif|jp2|vrt|img|bsq|bil|bip|dat|nc)"
_METADATA = f"{landsat.METADATA}|{sentinel.METADATA}"


def is_product(path: str) -> bool:
    """Whether it is laid out or named as one, which does not say that it is whole."""
    if re.fullmatch(_METADATA, Path(path).name, re.I) or path.rstrip("/\\").upper().endswith(".SAFE") or _is_stac(path):
        return True
    if is_archive(path):
        return True
    return Path(path).is_dir() and not is_raster(path)  # Some formats are folders.


def _is_stac(path: str) -> bool:
    if re.match(r"(?i)https?://", path):
        return not re.fullmatch(IMAGES + r"|.*\.(png|jpe?g)", path.partition("?")[0], re.I)
    if not path.lower().endswith((".json", ".geojson")) or not Path(path).is_file():
        return False
    return b'"stac_version"' in Path(path).read_bytes()


def contents_of(path: str) -> list[Product | str]:
    """Its products or, if it holds none, the addresses of its images."""
    if re.fullmatch(_METADATA, Path(path).name, re.I):
        return [_product(Folder(str(Path(path).parent)), Path(path).name, path)]
    if _is_stac(path):
        from classwise.raster.products.stac import stac_products

        return _checked(lambda: [*stac_products(path)], shown(path))
    if not Path(path).exists():
        raise DataError(f"{path} does not exist; check the name")
    contents = _inside(path)
    if not contents and is_raster(path):
        return [path]
    if not contents:
        raise DataError(
            f"{path} holds no image, no Landsat MTL file and no Sentinel-2 MTD_MSIL file; check that it is whole"
        )
    return contents


def _inside(path: str) -> list[Product | str]:
    """Products come first, then loose images, and then those of archives, which may as well hold no imagery."""
    folder = opened_folder(path)
    # A Landsat product has its metadata in three forms.
    metadata = {name.rpartition(".")[0]: name for name in folder.find(_METADATA)}.values()
    products: list[Product | str] = [
        _product(folder, name, path if len(metadata) == 1 else str(Path(path, name))) for name in metadata
    ]
    packed: list[Product | str] = []
    if not is_archive(path):
        unpacked = " ".join(metadata)
        for archive in sorted(Path(path).iterdir()):
            if is_archive(str(archive)) and archive.name.partition(".")[0] not in unpacked:
                packed += _inside(str(archive))
    products += [item for item in packed if isinstance(item, Product)]
    if products or path.rstrip("/\\").upper().endswith((".SAFE", ".SAFE.ZIP")):
        return products
    return [*(str(folder.address(name)) for name in folder.find(IMAGES))] or packed


def _product(folder: Folder, metadata: str, name: str) -> Product:
    is_landsat = re.fullmatch(landsat.METADATA, metadata, re.I)
    read = landsat.landsat_product if is_landsat else sentinel.sentinel_product
    return _checked(lambda: [read(folder, metadata, name)], name)[0]


def _checked(read: Callable[[], list], name: str) -> list:
    try:
        return read()
    except DataError:
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        StopIteration,
        ArithmeticError,
        ElementTree.ParseError,
    ) as error:
        raise DataError(
            f"{name} has missing or damaged metadata ({error}); get a fresh copy, or give the band files"
        ) from error
