"""The minimum mapping unit."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from classwise.core.errors import DataError
from classwise.recipe.stages.block import Block
from classwise.recipe.stages.patches import Patches, chain_ends

SCORED_PIXELS = 10_000  # The largest minimum area for which the halo is wide enough.
_NEAR = 48


def area(value: object) -> str:
    """Hectares or pixels, as in 0.5ha or 20px. Square metres become hectares."""
    parts = re.fullmatch(r"(\d{1,9}(?:[.,]\d*)?|\.\d+) ?(ha|px|pixels?|m2|m²|km2|km²)", str(value).strip().lower())
    if str(value) == "0":
        return "0px"
    if not parts or re.search(r",\d{3}$", parts[1]):
        raise ValueError("an area with its unit, as in 0.5ha or 20px")
    amount, unit = float(parts[1].replace(",", ".")), parts[2]
    if unit.startswith("p"):
        return f"{amount:.0f}px"
    hectares = amount * {"h": 1, "m": 1e-4, "k": 100}[unit[0]]
    return f"{hectares:.10f}".rstrip("0").rstrip(".") + "ha"


def least_pixels(min_area: str | None, pixel_hectares: float | None) -> int:
    """The smallest patch that stays."""
    if min_area is None:
        return 0
    if min_area.endswith("px"):
        return int(min_area[:-2])
    if pixel_hectares is None:
        raise DataError("the image has no coordinate system, so give --min-area in pixels, as in 20px")
    return math.ceil(float(min_area[:-2]) / pixel_hectares - 1e-6)


@dataclass(frozen=True)
class Sieve:
    """Gives each patch of fewer pixels the class of its largest neighbour or, if that is small too, the class it gets.

    That is GDAL's rule. Which neighbour is largest depends on the whole map, so `pipeline.sieving` applies it to maps,
    and this stage and its halo serve for scoring.
    """

    pixels: int

    @property
    def halo(self) -> int:
        """With three times the side of the least patch, about 97% of pixels fare as they do in the whole map."""
        return max(min(self.pixels, _NEAR), 3 * math.isqrt(min(self.pixels, SCORED_PIXELS)))

    def __call__(self, block: Block) -> Block:
        assert block.codes is not None
        patches = Patches.of(block.codes)
        ends = chain_ends(patches.neighbours(self.pixels).largest)
        given = np.where(patches.sizes >= self.pixels, patches.codes, -1)
        return replace(block, codes=patches.painted(given[ends]))
