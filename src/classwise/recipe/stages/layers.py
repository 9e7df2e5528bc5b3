"""What can be written beside the classes. A new layer is a line in LAYERS, which gives it its flag and its keyword."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from classwise.kernels.batch import MISSING, REJECTED
from classwise.recipe.stages.block import Block


class Layer(NamedTuple):
    help: str
    band_names: Callable[[Sequence[str]], Sequence[str]]  # From the names of the classes.
    values: Callable[[Block, Any], np.ndarray]  # From a finished block and its model, to (bands, rows, columns).
    needs_probabilities: bool = True


def _probabilities(block: Block, _: Any) -> np.ndarray:
    assert block.probabilities is not None
    return block.probabilities.transpose(2, 0, 1)


def _confidence(block: Block, _: Any) -> np.ndarray:
    """A filter may have chosen another class than the most probable."""
    assert block.probabilities is not None and block.codes is not None
    chosen = np.take_along_axis(block.probabilities, np.maximum(block.codes, 0)[..., None], axis=2)[..., 0]
    is_rejected = block.codes == REJECTED
    chosen[is_rejected] = block.probabilities[is_rejected].max(axis=1)
    return chosen[None]


def _dissimilarity(block: Block, model: Any) -> np.ndarray:
    assert block.codes is not None
    is_mapped, values = block.codes != MISSING, np.full(block.shape, np.nan, np.float32)
    values[is_mapped] = model.domain.dissimilarity(block.decoded_at(is_mapped))
    return values[None]


LAYERS = {
    "probabilities": Layer("Also write the probability of each class.", list, _probabilities),
    "confidence": Layer("Also write the probability of the chosen class.", lambda _: ["confidence"], _confidence),
    "applicability": Layer(
        "Also write how unlike the training data each pixel is. Past 1, the model does not apply.",
        lambda _: ["dissimilarity"],
        _dissimilarity,
        needs_probabilities=False,
    ),
}
