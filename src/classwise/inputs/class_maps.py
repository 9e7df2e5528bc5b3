"""Opens a finished map."""

from typing import Any

from classwise.inputs.images import open_image
from classwise.inputs.sources import Data
from classwise.options.reading import MASK_OPTIONS, ImageOptions, MaskOptions
from classwise.raster.class_map import ClassMap, read_class_map


def open_class_map(data: Data, options: MaskOptions, grid: Any = None) -> ClassMap:
    given = {name: getattr(options, name) for name in MASK_OPTIONS}
    image = ImageOptions.of(given | {"band_scale": 1, "band_offset": 0, "grid": grid, "keep_clouds": True})
    return read_class_map(open_image(data, image, is_class_map=True), options.nodata is not None)
