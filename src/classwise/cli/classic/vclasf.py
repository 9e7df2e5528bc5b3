"""VisionX's `vclasf`: k nearest neighbours on feature files."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from classwise.cli.classic.visionx import parse
from classwise.cli.process import run
from classwise.core.errors import DataError, OptionError, counted, warn
from classwise.core.outputs import check_outputs

if TYPE_CHECKING:
    from classwise.formats.visionx import Element
    from classwise.methods.model import Model
    from classwise.samples import Samples

_HELP = """usage: vclasf kf=LIBRARY [uf=UNKNOWN] [of=OUTPUT] [nn=N] [os=STATS] [s=STATS] [-b] [-l] [-v] [-d]

Classify vectors by their nearest neighbours in a library. Inputs are VisionX feature files or any other table.
  kf=  the library of known vectors
  uf=  the vectors to classify (default: standard input; not used with -l)
  of=  the results (default: standard output); vxltovf -i turns them into CSV
  nn=  how many neighbours vote (default 1)
  -b   balance: standardise each feature by the library's statistics, or by those of s=
  os=  write the means and standard deviations
  s=   balance by the statistics in this file
  -l   classify each library vector by all the others
  -v   report on each frame; -d also on each vector

Example: vclasf kf=known.vx uf=unknown.vx nn=3 -b of=results.vx"""


class _Vectors(NamedTuple):
    samples: Samples
    frame: int | None = None


def main() -> None:
    run(_classify)


def _classify() -> None:
    files, flags = parse(_HELP, ["kf", "uf", "of", "nn", "os", "s"], "blvd")
    k = files.pop("nn", "1")
    if "kf" not in files or not (k.isdecimal() and int(k) > 0):
        raise OptionError(f"give the library as kf=, and a whole number from 1 as nn=; {_HELP.splitlines()[0]}")
    if "l" not in flags and "uf" not in files and sys.stdin.isatty():
        raise OptionError("give the vectors to classify as uf=, or pass -l for leave-one-out")
    check_outputs([files.get("of"), files.get("os")], [files.get(key) for key in ("kf", "uf", "s")])
    from classwise.formats.streams import open_output
    from classwise.formats.tables.vectors import framed
    from classwise.formats.visionx import Code, Element, preamble, write_elements
    from classwise.methods.knn import KNN

    libraries, history = _read(files["kf"], None)
    statistics = _statistics(files, libraries)
    balanced = "b" in flags or "s" in files
    models = [
        KNN(int(k), statistics=pair if balanced else None).train(library.samples)
        for library, pair in zip(libraries, statistics, strict=True)
    ]
    unknowns = libraries if "l" in flags else _read(files.get("uf", "-"), models[0])[0]
    if len(unknowns) != len(libraries):
        warn(
            f"kf= has {counted(len(libraries), 'frame')} and uf= has {len(unknowns)}, "
            f"so only the first {min(len(libraries), len(unknowns))} are used"
        )
    results = [
        framed(_results(model, unknown, flags), unknown.frame) for model, unknown in zip(models, unknowns, strict=False)
    ]

    with ExitStack() as stack:
        if "os" in files:
            pairs = [
                framed([Element(Code.FLOATS, row) for row in pair], library.frame if len(libraries) > 1 else None)
                for library, pair in zip(libraries, statistics, strict=True)
            ]
            write_elements(stack.enter_context(open_output(files["os"])), chain(preamble(files["os"], history), *pairs))
        output = files.get("of", "-")
        elements = list(chain(preamble(output, history), *results))
        write_elements(stack.enter_context(open_output(output)), elements)


def _read(path: str, model: Model | None) -> tuple[list[_Vectors], str]:
    """The frames of a library or, given its model, of the unknown vectors; and the file's history."""
    from classwise.formats.streams import open_input
    from classwise.formats.tables.reading import batches_of
    from classwise.formats.tables.request import Need, Request
    from classwise.formats.tables.vectors import read_frames
    from classwise.formats.visionx import MAGIC
    from classwise.samples import Samples

    with open_input(path) as source:
        if source.head[:6] in MAGIC:
            frames, history = read_frames(source.read_all(), source.name)
            places = [f"{source.name}, frame {at + 1}" if len(frames) > 1 else source.name for at in range(len(frames))]
            read = [_Vectors(frame.samples(place), frame.number) for frame, place in zip(frames, places, strict=True)]
        else:
            batches = batches_of(source, Request(labels=Need.IF_FOUND if model else Need.REQUIRED, model=model))
            read, places, history = [_Vectors(Samples.joined(list(batches)))], [source.name], ""
    for (samples, *_), place in zip(read, places, strict=True):
        if not (complete := samples.complete_rows()).all():
            raise DataError(f"{place}: vector {complete.argmin() + 1} has a missing value; remove or complete it")
        if model is None and (samples.labels is None or samples.codes.min() < 0):
            number = 1 if samples.labels is None else samples.codes.argmin() + 1
            raise DataError(f"{place}: vector {number} has no class; every vector of a library needs one")
    return read, history


def _statistics(files: dict[str, str], libraries: list[_Vectors]) -> list[Any]:
    """Each frame's means and standard deviations, in the float32 that a file keeps, so that a rerun with s= agrees."""
    import numpy as np

    from classwise.formats.streams import open_input
    from classwise.formats.visionx import Code, read_elements
    from classwise.methods.moments import Moments

    if "s" not in files:
        return [np.array(Moments.of(library.samples, full=False).overall(), np.float32) for library in libraries]
    with open_input(files["s"]) as source:
        rows = [
            value
            for code, value in read_elements(source.read_all(), source.name)
            if code in (Code.FLOATS, Code.FEATURES)
        ]
    pairs = [rows[:2] if len(rows) == 2 else rows[2 * at : 2 * at + 2] for at in range(len(libraries))]
    for pair, library in zip(pairs, libraries, strict=True):
        if [len(row) for row in pair] != [library.samples.width] * 2 or not (
            np.isfinite(pair).all() and pair[1].min() >= 0
        ):
            raise DataError(
                f"{files['s']} must hold {library.samples.width} means and as many standard deviations, "
                "as os= writes them"
            )
    return pairs


def _results(model: Model, unknown: _Vectors, flags: set[str]) -> Iterator[Element]:
    import numpy as np

    from classwise.formats.tables.vectors import vector_elements, whole_numbers
    from classwise.formats.visionx import Code
    from classwise.methods.knn.neighbors import find_neighbors, library_of

    samples, library = unknown.samples, library_of(model)
    if samples.width != model.n_features:
        raise DataError(
            f"the unknown vectors have {samples.width} features, but those of the library have {model.n_features}"
        )
    if "l" in flags and library.k >= len(samples):
        raise DataError(
            f"nn={library.k} is more than the {len(samples) - 1} other vectors that leave-one-out leaves; lower it"
        )
    found = find_neighbors(model, None if "l" in flags else samples.X)
    verdicts = whole_numbers(model.classes, "classes")[found.prediction.codes]
    to_verdict = found.distances[np.arange(len(samples)), (found.classes == verdicts[:, None]).argmax(axis=1)]
    arrays = [
        (Code.INTEGERS, np.column_stack([verdicts, found.classes])),
        (Code.DISTANCES, np.column_stack([to_verdict, found.distances])),
    ]
    if found.ids is not None:
        arrays.append((Code.IDS, whole_numbers(np.column_stack([found.ids[:, 0], found.ids]), "ids")))
    if flags & {"v", "d"}:
        agreement = f"; {np.sum(verdicts == samples.y)} agree with their own class" if samples.labels else ""
        print(
            f"vclasf: {len(samples)} vectors classified by {len(library.codes)} of {samples.width} "
            f"features, nn={library.k}{agreement}",
            file=sys.stderr,
        )
    for row in range(len(samples) if "d" in flags else 0):
        print(
            f"vector {row + 1}: class {verdicts[row]}, neighbours {found.classes[row]} at {found.distances[row]}",
            file=sys.stderr,
        )
    return vector_elements(samples, arrays)
