"""What can be written beside the classes. A new layer is a line in LAYERS, which gives it its flag and its keyword."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np


class Layer(NamedTuple):
    help: str
    band_names: Callable[[Sequence[str]], Sequence[str]]  # From the names of the classes.
    values: Callable[[np.ndarray], np.ndarray]  # From probabilities to bands, both along the first axis.


LAYERS = {
    "probabilities": Layer("Also write the probability of each class.", list, lambda probabilities: probabilities),
    "confidence": Layer(
        "Also write the probability of the chosen class.",
        lambda _: ["confidence"],
        lambda probabilities: probabilities.max(axis=0, keepdims=True),
    ),
}
