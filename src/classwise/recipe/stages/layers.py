"""What can be written beside the classes. A new layer is a line in LAYERS, which gives it its flag and its keyword."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from classwise.kernels.batch import REJECTED


class Layer(NamedTuple):
    help: str
    band_names: Callable[[Sequence[str]], Sequence[str]]  # From the names of the classes.
    values: Callable[[np.ndarray, np.ndarray], np.ndarray]  # From (classes, ...) probabilities and codes, to bands.


def _confidence(probabilities: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """A filter may have chosen another class than the most probable."""
    chosen = np.take_along_axis(probabilities, np.maximum(codes, 0)[None], axis=0)
    is_rejected = codes == REJECTED
    chosen[0, is_rejected] = probabilities[:, is_rejected].max(axis=0)
    return chosen


LAYERS = {
    "probabilities": Layer("Also write the probability of each class.", list, lambda probabilities, _: probabilities),
    "confidence": Layer(
        "Also write the probability of the chosen class.",
        lambda _: ["confidence"],
        _confidence,
    ),
}
