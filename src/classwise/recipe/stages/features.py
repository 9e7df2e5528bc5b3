"""Features derived from a source's inputs. A new kind is a module, and a line in FEATURES."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from classwise.core.errors import OptionError, listing
from classwise.core.names import name_key
from classwise.recipe.inputs import Input
from classwise.recipe.stages.block import Block
from classwise.recipe.stages.formulas import INDICES, Formula, index


class Feature(Protocol):
    names: list[str]
    halo: int

    def compute(self, block: Block) -> list[np.ndarray]:
        """An array of the block's shape for each name, with NaN where there is no value."""


# By the word that asks for it. Each takes what follows a colon, as in word:5, and the inputs.
FEATURES: dict[str, Callable[[str, Sequence[Input]], Feature]] = {
    **{name: partial(index, name) for name in INDICES},
}


def _feature(text: str, inputs: Sequence[Input]) -> Feature:
    if "=" in text:
        name, _, formula = text.partition("=")
        return Formula(name.strip(), formula, inputs)
    word, _, argument = text.partition(":")
    if word.lower() not in FEATURES:
        raise OptionError(
            f"there is no feature {word!r}; use {listing(FEATURES, 30)}, or a formula as in ratio=nir/red"
        )
    return FEATURES[word.lower()](argument, inputs)


class AddFeatures:
    """The stage that puts derived features after a block's bands."""

    def __init__(self, texts: Sequence[str], inputs: Sequence[Input]) -> None:
        if not inputs:
            raise OptionError("--features needs bands or columns with names; convert the table to CSV first")
        self.features = [_feature(text, inputs) for text in texts]
        self.names = [name for feature in self.features for name in feature.names]
        self.halo = max(feature.halo for feature in self.features)
        taken = {name_key(item.name) for item in inputs}
        for name in self.names:
            if name_key(name) in taken:
                raise OptionError(f"the feature {name!r} is there already; leave it out, or give it another name")
            taken.add(name_key(name))

    def __call__(self, block: Block) -> Block:
        bands = len(block.values)
        values = np.empty((bands + len(self.names), *block.shape), np.result_type(block.values, np.float32))
        values[:bands] = block.values
        derived = (array for feature in self.features for array in feature.compute(block))
        for target, array in zip(values[bands:], derived, strict=True):
            with np.errstate(over="ignore"):
                target[:] = array.astype(np.float32)  # The same, whatever type the bands are stored in.
        coding = np.vstack([block.coding, np.tile([1.0, 0.0, np.nan], (len(self.names), 1))])
        return replace(block, values=values, coding=coding)
