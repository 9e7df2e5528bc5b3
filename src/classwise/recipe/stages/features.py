"""Features derived from a source's inputs. A new kind is a module, and a line in FEATURES."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from classwise.core.errors import OptionError, listing
from classwise.core.names import name_key
from classwise.recipe.inputs import Input
from classwise.recipe.stages.block import Block
from classwise.recipe.stages.feature import Canvas, Feature
from classwise.recipe.stages.formulas import INDICES, Formula, index
from classwise.recipe.stages.over_time import OverTime
from classwise.recipe.stages.terrain import Terrain
from classwise.recipe.stages.windows import WindowMoment

# By the word that asks for it. Each takes what follows a colon, as in word:5, the bands, and the features before it.
FEATURES: dict[str, Callable[[str, Sequence[Input], Sequence[Input]], Feature]] = {
    **{name: partial(index, name) for name in INDICES},
    "mean": partial(WindowMoment, "mean"),
    "std": partial(WindowMoment, "std"),
    "slope": partial(Terrain, "slope"),
    "aspect": partial(Terrain, "aspect"),
    "time": OverTime,
}


def _feature(text: str, bands: Sequence[Input], earlier: Sequence[Input]) -> Feature:
    if "=" in text:
        name, _, formula = text.partition("=")
        return Formula(name.strip(), formula, [*bands, *earlier])
    word, _, argument = (part.strip() for part in text.partition(":"))
    if word.lower() == "auto":
        raise OptionError("--features auto stands alone, and chooses by validating an image; name the features here")
    if word.lower() not in FEATURES:
        raise OptionError(
            f"there is no feature {word!r}; use {listing(FEATURES, 30)}, or a formula as in ratio=nir/red"
        )
    return FEATURES[word.lower()](argument, bands, earlier)


class AddFeatures:
    """The stage that puts derived features after a block's bands."""

    def __init__(self, texts: Sequence[str], inputs: Sequence[Input]) -> None:
        if not inputs:
            raise OptionError("--features needs bands or columns with names; convert the table to CSV first")
        self.features: list[Feature] = []
        self.outputs: list[Input] = []
        for text in texts:
            self.features.append(_feature(text, inputs, self.outputs))
            self.outputs += self.features[-1].outputs
        self.halo = max(feature.halo for feature in self.features)
        self.needs_spacing = any(feature.needs_spacing for feature in self.features)
        taken = {name_key(item.name) for item in inputs}
        for item in self.outputs:
            if name_key(item.name) in taken:
                raise OptionError(f"the feature {item.name!r} is there already; leave it out, or give it another name")
            taken.add(name_key(item.name))

    def __call__(self, block: Block) -> Block:
        bands = len(block.values)
        values = np.empty((bands + len(self.outputs), *block.shape), np.result_type(block.values, np.float32))
        values[:bands] = block.values
        coding = np.vstack([block.coding, np.tile([1.0, 0.0, np.nan], (len(self.outputs), 1))])
        canvas, start = Canvas(block, replace(block, values=values, coding=coding)), bands
        for feature in self.features:
            canvas.places[feature] = values[start : start + len(feature.outputs)]
            start += len(feature.outputs)
        for feature, out in canvas.places.items():
            feature.compute(canvas, out)
        return canvas.block
