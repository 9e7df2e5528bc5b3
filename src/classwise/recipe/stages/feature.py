"""What a derived feature is."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from classwise.core.errors import DataError, listing
from classwise.core.names import find_name
from classwise.recipe.inputs import Catalogue, Input, nearest_to_role
from classwise.recipe.stages.block import Block


class Canvas:
    """A block that has room for its features, and what they share while they are computed."""

    def __init__(self, bands: Block, block: Block) -> None:
        self._bands, self.block = bands, block
        self.places: dict[Feature, np.ndarray] = {}  # The planes of each, in order.
        self.done: set[Feature] = set()  # Those that another computed along with itself.

    @cached_property
    def hidden(self) -> np.ndarray:
        """The pixels that lack any band."""
        return ~self._bands.usable()

    @property
    def planes(self) -> np.ndarray:
        return self.block.values.reshape(len(self.block.values), -1)


class Feature:
    outputs: list[Input]
    halo = 0
    needs_spacing = False

    def compute(self, canvas: Canvas, out: np.ndarray) -> None:
        """Fill a plane for each output, with NaN where there is no value.

        Values are rounded to float32, so that they are the same whatever type the bands are stored in.
        """
        raise NotImplementedError


def places_of(band: str, inputs: Sequence[Input], user: str) -> dict[str | None, int]:
    """Where a band is on each of its dates, or under None if it has none."""
    bands = list(dict.fromkeys(item.band for item in inputs if item.category is None))
    at = Catalogue(bands).find(Input.called(band))
    if at is None:
        at = nearest_to_role(bands, Input.called(band).role)
    spellings = [re.sub(r"\W+", "_", item.name).strip("_") for item in bands]  # As a formula can have them.
    if at is None:
        at = find_name(band, spellings)
    if at is None:
        raise DataError(
            f"{user} needs the band {band}, but there are only {listing(spellings)}; write a formula on those"
        )
    return {item.date: place for place, item in enumerate(inputs) if item.band == bands[at]}
