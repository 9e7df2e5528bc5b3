"""The colours of classes."""

import colorsys
import re
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from classwise.core.errors import OptionError, listing
from classwise.samples.labels import Labels

# Past the first six, each is the farthest from those before it, also to eyes that confuse red and green.
_PALETTE = (
    "#7b5ea7", "#e69f00", "#56b4e9", "#d55e00", "#009e73", "#f0e442", "#78ff87", "#691e00",
    "#ff96b4", "#2d0f87", "#e11e4b", "#a50069", "#a5b45a", "#b478ff", "#00e1e1", "#a5f0b4",
    "#4b692d", "#005ad2", "#5a005a", "#2d8796", "#d278c3", "#d2b487", "#0f3c87", "#a51e00",
    "#96d24b", "#4b5a78", "#0078d2", "#5a961e", "#a53c5a", "#f06978", "#0f4b2d", "#96a596",
)  # fmt: skip
# The colours that a reader of land-cover maps expects.
_CUSTOMARY = {
    r"water|lake|river|sea\b|ocean|reservoir": ("#2b6cb0", "#7fb8e6"),
    r"forest|tree|wood": ("#1b7837", "#0b4420"),
    r"grass|herb|pasture|meadow|veget": ("#a6d96a", "#66bd63"),
    r"crop|agri|farm|paddy": ("#f0d04f", "#c9d94a"),
    r"urban|built|village|settle|roof|imperv": ("#c8372d", "#f08a80"),
    r"bare|barren|soil|sand|cleared": ("#dcc08c", "#b08d57"),
    r"wetland|marsh|swamp": ("#4fb3a5",),
    r"shrub|scrub": ("#9a9a45",),
    r"road|pave": ("#8f8f8f",),
    r"snow|\bice\b|cloud": ("#e8eef5",),
}


def rgb(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))


def class_colours(classes: np.ndarray, chosen: Mapping[Any, str], names: Sequence[str] = ()) -> tuple[str, ...]:
    """The user's colours, then customary ones by name, then a palette."""
    colours: dict[int, str] = {}
    if chosen:
        labels = dict(zip(names, classes.tolist(), strict=False))
        chosen = {labels.get(name, name): colour for name, colour in chosen.items()}
        named = Labels(np.array([str(name) for name in chosen]), np.arange(len(chosen))).among(classes)
        if len(named.classes) > len(classes):
            raise OptionError(
                f"a colour is given for {listing(named.classes[len(classes) :])}, "
                f"but the classes are {listing(classes)}"
            )
        colours = dict(zip(named.codes.tolist(), map(_hex_colour, chosen.values()), strict=True))
    spares = count()
    for code, name in enumerate(names or classes.tolist()):
        if code in colours:
            continue
        customary = [
            colour for words, shades in _CUSTOMARY.items() if re.search(words, str(name).lower()) for colour in shades
        ]
        unused = [colour for colour in customary if colour not in colours.values()]
        colours[code] = unused[0] if unused else _nth_colour(next(spares))
    return tuple(colours[code] for code in range(len(classes)))


def _nth_colour(position: int) -> str:
    if position < len(_PALETTE):
        return _PALETTE[position]
    channels = colorsys.hls_to_rgb(position * 0.618034 % 1, (0.3, 0.5, 0.72)[position % 3], 0.6)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def _hex_colour(colour: str) -> str:
    if re.fullmatch(r"#[0-9a-f]{6}", colour):
        return colour
    from matplotlib.colors import to_hex

    try:
        return to_hex(colour.strip())
    except ValueError:
        raise OptionError(f"{colour!r} is not a colour; use a name such as navy, or a code such as #1b7837") from None
