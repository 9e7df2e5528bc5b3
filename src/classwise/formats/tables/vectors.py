"""VisionX feature files: in each frame the names, then each vector's id, class, description and values."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import IO, Any

import numpy as np

from classwise.core.errors import DataError, listing, warn
from classwise.formats.visionx import PREAMBLE, Code, Element, preamble, read_elements, write_elements
from classwise.samples import Samples, dense
from classwise.samples.labels import Labels

SUFFIXES = (".vx", ".vf", ".vg")
_RESULTS: dict[int, str] = {Code.INTEGERS: "classes", Code.DISTANCES: "distances", Code.IDS: "ids"}


@dataclass
class Frame:
    """Lists have an entry for each vector, None where it lacks one."""

    number: int | None = None  # None in a file without frame markers.
    names: list[str] | None = None
    ids: list[int | None] = field(default_factory=list)
    classes: list[int | None] = field(default_factory=list)
    descriptions: list[str | None] = field(default_factory=list)
    features: list[np.ndarray] = field(default_factory=list)
    results: dict[str, list[np.ndarray]] = field(default_factory=dict)  # What vclasf puts in place of the features.

    def samples(self, source: str) -> Samples:
        if not self.features:
            hint = "; it holds vclasf's results, which vxltovf -i turns into CSV" if self.results else ""
            raise DataError(f"{source} has no feature vectors{hint}")
        width = len(self.features[0])
        for number, vector in enumerate(self.features, 1):
            if len(vector) != width or not width:
                raise DataError(
                    f"{source}: vector {number} has {len(vector)} features and the first has {width}; "
                    "all need the same length, above 0"
                )
        if None in self.ids and set(self.ids) != {None}:
            raise DataError(
                f"{source}: vector {self.ids.index(None) + 1} has no id, but others have one; "
                "give ids to all or to none"
            )
        names = self.names or []
        names = (
            [name for name in names if name.lower() not in ("id", "class", "description")]
            if len(names) > width
            else names
        )
        labels = Labels.read(np.array(self.classes, float), source)
        return Samples(
            np.array(self.features, np.float32),
            labels if len(labels.classes) else None,
            tuple(names) if len(set(names)) == len(names) == width and all(names) else None,
            ids=None if None in self.ids else np.array(self.ids),
            descriptions=np.array([text or "" for text in self.descriptions]) if any(self.descriptions) else None,
        )


def read_frames(content: bytes, source: str) -> tuple[list[Frame], str]:
    """The frames in order, and the history for a file made from this one."""
    frames, about = [Frame()], {}
    pending: dict[int, Any] = {}
    for code, value in read_elements(content, source):
        frame = frames[-1]
        if code in (Code.FEATURES, Code.FLOATS, Code.INTEGERS):
            frame.ids.append(pending.get(Code.ID))
            frame.classes.append(pending.get(Code.CLASS))
            frame.descriptions.append(pending.get(Code.TEXT))
            pending = {}
        if code in (Code.FEATURES, Code.FLOATS):
            frame.features.append(value)
        elif code in _RESULTS:
            frame.results.setdefault(_RESULTS[code], []).append(value)
        elif code in (Code.ID, Code.CLASS):
            pending[code] = value
        elif code == Code.FRAME:
            frames.append(Frame(value, frames[0].names))
            pending = {}
        elif code == Code.NAMES:
            frame.names = [name.strip() for name in re.split("\t" if "\t" in value else ",", value.strip("\0\r\n"))]
        elif code in PREAMBLE:
            about[code] = value
        elif isinstance(value, str):
            pending[Code.TEXT] = value
    frames = frames[1:] if len(frames) > 1 and not frames[0].ids else frames
    if any(
        frame.results and (frame.features or set(map(len, frame.results.values())) != {len(frame.ids)})
        for frame in frames
    ):
        raise DataError(f"{source} mixes feature vectors with other arrays, which is no layout that classwise knows")
    return frames, about.get(Code.HISTORY, "") + about.get(Code.COMMAND, "")


def whole_numbers(values: np.ndarray, what: str) -> np.ndarray:
    if len(values) and (values.dtype.kind not in "iu" or not -(2**31) <= values.min() <= values.max() < 2**31):
        raise DataError(
            f"VisionX {what} are 32-bit whole numbers, and these are not ({listing(values[:3])}); number them first"
        )
    return values


def vector_elements(samples: Samples, arrays: Sequence[tuple[int, np.ndarray]]) -> Iterator[Element]:
    """For each row its id, class and description where it has them, then its row of each (code, array)."""
    ids = None if samples.ids is None else whole_numbers(samples.ids, "ids").tolist()
    classes, codes = samples.labels_or_blanks
    names = whole_numbers(classes, "classes").tolist()
    for row, code in enumerate(codes.tolist()):
        if ids:
            yield Element(Code.ID, ids[row])
        if code >= 0:
            yield Element(Code.CLASS, names[code])
        if samples.descriptions is not None and samples.descriptions[row]:
            yield Element(Code.TEXT, samples.descriptions[row])
        for kind, array in arrays:
            yield Element(kind, array[row])


def framed(elements: Iterable[Element], number: int | None) -> Iterator[Element]:
    yield from [] if number is None else [Element(Code.FRAME, number)]
    yield from elements
    yield from [] if number is None else [Element(Code.END_FRAME, number)]


def write_vectors(samples: Samples, file: IO[bytes], name: str = "-", frame: int | None = None) -> None:
    samples = replace(samples, labels=samples.labels and samples.labels.numbered("VisionX"))
    if samples.groups is not None:
        warn("VisionX files have no place for groups, so validation on this one cannot keep them whole")
    with np.errstate(over="ignore"):
        values = dense(samples.X).astype(np.float32)
    if np.isinf(values).any():
        raise DataError("VisionX features are float32, and a value is beyond that range; rescale it")
    names = samples.column_names
    header = Element(Code.NAMES, ("\t" if any("," in name for name in names) else ",").join(names))
    write_elements(
        file, chain(preamble(name), framed(chain([header], vector_elements(samples, [(Code.FEATURES, values)])), frame))
    )
