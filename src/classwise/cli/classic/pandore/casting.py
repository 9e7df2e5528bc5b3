"""The operators that only move values between images and collections."""

import math
from typing import Any

import numpy as np

from classwise.cli.classic.pandore.operator import Input
from classwise.core.errors import DataError, OptionError, listing, warn
from classwise.formats.pandore import ITEM_TYPES, PIXEL_TYPES, Collection, Image


def pim2array(name: str, image: Input, mask: Input | None = None) -> Collection:
    """Turn each band into an array: name.1, name.2 and so on, or `name` for a single band.

    Example: pim2array ind beans.pan pixels.pan
    """
    values = image.image(("Im",), "an image").values
    bands = values[:, _selected(mask, values)] if mask else values.reshape(len(values), -1)
    if not bands.size:
        raise DataError("the mask selects no pixel")
    return {name: bands[0]} if len(bands) == 1 else {f"{name}.{at}": band for at, band in enumerate(bands, 1)}


def parray2array(name: str, type: str, collection: Input) -> Collection:
    """Convert one array to another type, cutting fractions and wrapping integers as C does.

    Example: parray2array ind.1 Float pixels.pan floats.pan
    """
    if type.capitalize() not in ITEM_TYPES:
        raise OptionError(f"there is no type {type!r}; choose from {listing(ITEM_TYPES)}")
    return collection.collection() | {name: _cast(collection.array(name), ITEM_TYPES[type.capitalize()])}


def parray2im(w: str, h: str, d: str, name: str, collection: Input) -> Image:
    """Make an image of w x h pixels, and d planes unless d is 0, from the array `name` or from name.1, name.2, ...

    Example: parray2im 48 32 0 ind classes.pan image.pan
    """
    if not all(size.isdecimal() for size in (w, h, d)) or not int(w) * int(h):
        raise OptionError(f"w and h must be whole numbers from 1, and d from 0, not {w} {h} {d}")
    shape = [int(size) for size in (d, h, w) if int(size)]
    entries = collection.collection()
    bands = [collection.array(name)] if name in entries and f"{name}.3" not in entries else collection.table(name)
    if (count := min(map(len, bands))) < math.prod(shape):
        raise DataError(
            f"{collection.name}: {name!r} has {count:,} items, too few for {math.prod(shape):,} pixels; "
            "check w, h and d"
        )
    dtype = np.result_type(*bands)
    if any(band.dtype.kind != "f" and band.itemsize == 8 for band in bands):
        raise DataError(f"{collection.name}: no image holds 64-bit integers; convert {name!r} with parray2array")
    pixel = "sf" if dtype.kind == "f" else "uc" if dtype.itemsize == 1 else "sl"
    values = np.stack([_cast(band[: math.prod(shape)], PIXEL_TYPES[pixel]).reshape(shape) for band in bands])
    return Image(f"{ {1: 'Img', 3: 'Imc'}.get(len(bands), 'Imx') }{len(shape)}d{pixel}", values)


def pim2rg(image: Input, mask: Input | None = None) -> Image:
    """Make a region map: of a grey image's values, or of a colour image's colours numbered as they are met. Black is 0.

    Example: pim2rg image.pan regions.pan
    """
    values = image.image(("Img2d", "Img3d", "Imc"), "a grey or colour image of 2 or 3 dimensions").values
    values = np.where(_selected(mask, values), values, 0) if mask else values
    if len(values) == 1:
        labels: Any = np.nan_to_num(values.astype(np.float64)).clip(0, 2**32 - 1).astype(np.uint32)
    else:
        colours = np.column_stack([np.zeros(3, values.dtype), values.reshape(3, -1)]).T
        _, firsts, numbers = np.unique(colours, axis=0, return_index=True, return_inverse=True)
        labels = firsts.argsort().argsort()[numbers.ravel()[1:]].reshape(values[:1].shape)
    return Image(f"Reg{values.ndim - 1}d", labels, int(labels.max()))


def pcolcatenateitem(first: Input, second: Input) -> Collection:
    """Join two collections. Where both have a name, the first one's items are followed by the second's.

    Example: pcolcatenateitem class.pan base.pan base.pan
    """
    joined = second.collection() | first.collection()
    for name in first.collection().keys() & second.collection().keys():
        pair = first.value[name], second.value[name]
        if all(isinstance(entry, np.ndarray) for entry in pair) and pair[0].dtype == pair[1].dtype:
            joined[name] = np.concatenate([entry.reshape(-1) for entry in pair])
        else:
            warn(f"{name!r} is not of one numeric type in both inputs, so only that of {first.name} is kept")
    return joined


def _selected(mask: Input, values: np.ndarray) -> np.ndarray:
    labels = mask.image(("Reg", "Img"), "a region map").values[0]
    if labels.shape != values.shape[1:]:
        raise DataError(f"the mask {mask.name} has the size {labels.shape}, but the image has {values.shape[1:]}")
    return labels != 0


def _cast(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if values.dtype.kind == "f" and dtype.kind != "f":
        values = np.nan_to_num(values.astype(np.float64)).clip(-(2.0**63), 2.0**63 - 1024).astype(np.int64)
    return values.astype(dtype)
