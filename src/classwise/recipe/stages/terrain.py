"""Slope and aspect, in degrees as gdaldem gives them."""

from collections.abc import Sequence

import numpy as np

from classwise.core.errors import OptionError
from classwise.kernels.windows import gradients
from classwise.recipe.inputs import Input
from classwise.recipe.stages.feature import Canvas, Feature, places_of


class Terrain(Feature):
    halo = 1
    needs_spacing = True

    def __init__(self, kind: str, band: str, bands: Sequence[Input], _: Sequence[Input]) -> None:
        if not band:
            raise OptionError(f"{kind} takes the band of heights in metres, as in {kind}:dem")
        is_numbered = band.isdecimal() and 1 <= int(band) <= len(bands)
        self.places = [int(band) - 1] if is_numbered else list(places_of(band, bands, kind).values())
        self.kind = kind
        self.outputs = [bands[at].derived(f"{kind}_{bands[at].band.name}") for at in self.places]

    def compute(self, canvas: Canvas, out: np.ndarray) -> None:
        block = canvas.block
        assert block.spacing is not None
        for place, plane in zip(self.places, out, strict=True):
            east, north = np.empty((2, *block.shape))
            gradients(np.pad(block.band(place), 1, constant_values=np.nan), east, north)
            east, north = (east / block.spacing[..., 0]).astype("f4"), (north / block.spacing[..., 1]).astype("f4")
            if self.kind == "slope":
                plane[:] = np.degrees(np.arctan(np.sqrt(east * east + north * north)))
            else:  # The way that it faces, clockwise from north. Flat ground has 0, as adding 0 leaves no -0.
                plane[:] = np.degrees(np.arctan2(0 - east + 0, 0 - north + 0)) % 360
