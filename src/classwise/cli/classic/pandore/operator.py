"""Pandore's command line: `operator parameters... [-m mask] inputs... output`, with pipes for files left out."""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from classwise.core.errors import DataError, OptionError, listing
from classwise.core.outputs import whole_file
from classwise.formats.pandore import Collection, Image, kind_of, read_object, write_object


class Input(NamedTuple):
    name: str
    value: Any

    def collection(self) -> Collection:
        if not isinstance(self.value, dict):
            raise DataError(
                f"{self.name} holds a {kind_of(self.value)}, but a collection is needed; pim2array makes one"
            )
        return self.value

    def image(self, families: tuple[str, ...], what: str) -> Image:
        if not kind_of(self.value).startswith(families):
            raise DataError(f"{self.name} holds a {kind_of(self.value)}, but {what} is needed")
        return self.value

    def array(self, name: str) -> np.ndarray:
        """An entry of any numeric type. A single number counts as an array of one."""
        if not isinstance(entry := self.collection().get(name), np.ndarray) or not entry.size:
            raise DataError(f"{self.name} has no array {name!r}; it has {listing(self.collection()) or 'no entries'}")
        return entry.reshape(-1)

    def table(self, name: str) -> list[np.ndarray]:
        """The arrays name.1, name.2 and so on; or `name` alone, as pim2array calls a single band."""
        count = next(at for at in range(len(self.collection()) + 1) if f"{name}.{at + 1}" not in self.collection())
        if not count:
            return [self.array(name if name in self.collection() else f"{name}.1")]
        return [self.array(f"{name}.{at + 1}") for at in range(count)]


def operate(function: Callable[..., Any]) -> None:
    """Run a function whose arguments are its parameters (str), its inputs (Input) and, if it takes one, a `mask`."""
    arguments = inspect.signature(function).parameters
    parameters, inputs = (
        [name for name, item in arguments.items() if item.annotation is kind] for kind in (str, Input)
    )
    files = [f"[{name}|-]" for name in (*inputs, "output")]
    flags = ["[-m mask]"] if "mask" in arguments else []
    usage = " ".join(["usage:", function.__name__, *parameters, *flags, *files])
    words = sys.argv[1:]
    if words[:1] in (["-h"], ["--help"], ["-p"]):
        counts = f"{function.__name__} {len(parameters)} {len(inputs)} 1"
        print(counts if words[0] == "-p" else f"{usage}\n\n{inspect.getdoc(function)}")
        return
    if len(words) < len(parameters) or words[len(parameters) :] == ["-m"]:
        raise OptionError(f"too few parameters; {usage}")
    given: dict[str, Any] = dict(zip(parameters, words, strict=False))
    words = words[len(parameters) :]
    if words[:1] == ["-m"]:
        mask, words = _read(words[1]), words[2:]
        given |= {"mask": mask} if "mask" in arguments else {}
    *sources, output = (words + ["-"] * len(files))[: len(files)]
    if any(path.startswith("-") for path in sources) and sys.stdin.isatty():
        raise OptionError(f"give the input as a file or through a pipe; {usage}")
    result = function(**given, **dict(zip(inputs, map(_read, sources), strict=True)))
    if output.startswith("-"):
        write_object(sys.stdout.buffer, result)
    else:
        with whole_file(output) as draft, draft.open("wb") as file:
            write_object(file, result)


def _read(path: str) -> Input:
    """Unbuffered, so that the rest of a pipe stays for the next reader."""
    piped = path.startswith("-")
    name = "standard input" if piped else path
    with open(0, "rb", buffering=0, closefd=False) if piped else Path(path).open("rb") as file:
        return Input(name, read_object(file, name))
