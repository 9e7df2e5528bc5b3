"""STAC items and item collections, in files or at addresses."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import pystac
from pystac.utils import make_absolute_href

from classwise.core import limits
from classwise.core.errors import DataError, listing, note
from classwise.core.names import name_key
from classwise.raster.opening import is_remote, shown
from classwise.raster.products.listing import Listed, Product
from classwise.raster.quality import Scheme, is_auxiliary, named_scheme
from classwise.raster.sensors import sensor_of, spectrum_of
from classwise.recipe import Input

_TIMEOUT_SECONDS = 60
_MOST_PAGES = 100


def stac_products(address: str) -> list[Product]:
    products, pages = [], [address]
    for page in pages:
        content = _fetched(page)
        for feature in content["features"] if content["type"] == "FeatureCollection" else [content]:
            try:
                item = pystac.Item.from_dict(feature, migrate=True)
            except (pystac.STACError, pystac.STACTypeError) as error:
                raise ValueError("it is not a STAC item") from error
            products.append(_product(item, page))
        following = [link for link in content.get("links", ()) if link["rel"] == "next" and is_remote(page)]
        if following and (len(pages) == _MOST_PAGES or following[0].get("method", "GET") != "GET"):
            raise DataError(f"{shown(address)} has more pages than can be followed; save its items in one file")
        pages += [_address(link["href"], page) for link in following[:1]]
    if not products:
        raise DataError(f"{shown(address)} lists no item; widen the search")
    return products


def _fetched(address: str) -> Any:
    try:
        with urlopen(address, timeout=_TIMEOUT_SECONDS) if is_remote(address) else Path(address).open("rb") as file:
            return json.loads(file.read(limits.METADATA_BYTES))
    except OSError as error:
        raise DataError(f"cannot fetch {shown(address)} ({error}); check the address") from error


def _address(href: str, base: str) -> str:
    """What a server sends may point at no file of this computer."""
    address = make_absolute_href(href, base if is_remote(base) else str(Path(base).absolute()))
    if is_remote(base) and not re.match(r"(?i)(https?|s3|gs|az)://", address):
        raise DataError(f"{shown(base)} points at {shown(href)}, which is no web address; check the catalogue")
    return address


def _product(item: pystac.Item, base: str) -> Product:
    name = f"{item.id} of {shown(base)}"
    # Of an asset's copies in other resolutions and formats, the one with the plainest key is the finest.
    assets = sorted(item.assets.items(), key=lambda pair: bool(re.search(r"(_\d+m|-jp2)$", pair[0])))
    bands: dict[str, Listed] = {}
    quality: tuple[str | None, str, Scheme] | None = None
    for key, asset in assets:
        stem = re.sub(r"(?i)(_\d+m|-jp2|\.tiff?)$", "", key)
        if not _is_image(asset) or is_auxiliary(stem) or stem in bands:
            continue
        address = _address(asset.href, base)
        present = address if is_remote(address) or Path(address).is_file() else None
        if scheme := named_scheme(f"{item.id}_{stem}"):
            quality = quality or (present, key, scheme)
        elif listed := _listed(item, asset, stem, present):
            bands[stem] = listed
    if not bands:
        raise DataError(f"{name} has no asset that is one band of an image; give its files themselves")
    return Product(name, _with_defaults(list(bands.values()), name), _date(item), quality)


def _is_image(asset: pystac.Asset) -> bool:
    is_picture = bool({"visual", "thumbnail", "overview"} & set(asset.roles or ()))
    kind = asset.media_type or asset.href.partition("?")[0].rpartition(".")[2]
    return not is_picture and re.search(r"(?i)tif|jp2", kind) is not None


def _listed(item: pystac.Item, asset: pystac.Asset, key: str, address: str | None) -> Listed | None:
    """STAC 1.1 has one list of bands, with the prefixes on their fields, where 1.0 has a list for each prefix."""
    facts = dict(asset.extra_fields)
    for field in ("eo:bands", "raster:bands", "bands"):
        described = facts.get(field) or [{}]
        if len(described) > 1:
            return None
        facts |= described[0]
    facts = {field.rpartition(":")[2]: value for field, value in facts.items()}
    token = re.search(r"(?i)(?:^|[_./])(B\d\d?A?)(?:_\d+m)?(?:\.\w+)?$", asset.href.partition("?")[0])
    name = token[1].upper() if token else key
    role, wavelength = spectrum_of(sensor_of(item.id, []), name)
    role = role or Input.called(key).role or Input.called(str(facts.get("common_name"))).role
    wavelength = wavelength or 1000 * float(facts.get("center_wavelength") or 0) or None
    scale, offset, nodata = facts.get("scale"), float(facts.get("offset", 0)), facts.get("nodata")
    if item.properties.get("earthsearch:boa_offset_applied"):
        offset = 0.0
    elif scale is None and "s2:processing_baseline" in item.properties:
        scale, offset, nodata = 1e-4, -0.1 if float(item.properties["s2:processing_baseline"]) >= 4 else 0.0, 0
    return Listed(
        Input(name, True, role, wavelength),
        address,
        None if scale is None else float(scale),
        offset,
        None if nodata is None else float(nodata),
        optional=role in ("thermal", "pan"),
    )


def _with_defaults(bands: list[Listed], name: str) -> list[Listed]:
    """The spectral bands, in order of wavelength; and of those, only the downloaded ones if any are."""
    if any(band.input.role for band in bands):
        bands = [
            band._replace(optional=band.optional or not (band.input.role or band.input.wavelength)) for band in bands
        ]
    bands.sort(key=lambda band: (band.input.wavelength or 1e9, name_key(band.input.name)))
    remote = [band for band in bands if is_remote(str(band.address)) and not band.optional]
    if remote and any(band.address and not is_remote(band.address) for band in bands):
        note(f"{name}: {listing(band.input.name for band in remote)} are not downloaded, so only --bands fetches them")
        bands = [band._replace(optional=band.optional or band in remote) for band in bands]
    return bands


def _date(item: pystac.Item) -> Any:
    moment = item.datetime or item.common_metadata.start_datetime
    return moment and moment.replace(tzinfo=None, microsecond=0)
