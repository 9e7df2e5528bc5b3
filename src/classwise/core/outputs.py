"""Outputs appear whole or not at all, and never replace an input."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from classwise.core.errors import DataError

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]

_STANDARD_STREAMS = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}


def as_paths(paths: Paths) -> list[str]:
    return [str(path) for path in paths] if isinstance(paths, Sequence) and not isinstance(paths, str) else [str(paths)]


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, outputs that cannot be written or that would replace something in use."""
    sources = [path for path in inputs if path and os.path.exists(path)]  # noqa: PTH110 - URLs can be too long for Path
    seen = set()
    for path in (Path(output) for output in outputs if output):
        if path.is_file() and any(path.samefile(source) for source in sources):
            raise DataError(f"{path} is an input of this job and would be overwritten; choose another output name")
        if is_stream(path):
            continue
        if (place := os.path.normcase(os.path.realpath(path))) in seen:
            raise DataError(f"{path} is given for two outputs; choose a name for each")
        seen.add(place)
        _check_writable(path)


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise DataError(f"{path} is a folder; give a file name for the output")
    if not path.parent.is_dir():
        raise DataError(f"cannot write {path}: the folder {path.parent} does not exist; create it first")
    if path.exists() and not os.access(path, os.W_OK):
        raise DataError(f"cannot write {path}: it is read-only; choose another name")
    with _draft_folder(path) as folder:
        (folder / _followed(path).name).touch()
        if path.exists() and sys.platform == "win32":
            path.rename(path)  # Fails if a program has the file open, as replacing it later would.


def descriptor_of(path: PathLike) -> int | None:
    """The open file that a name such as "-" or /dev/stdout stands for."""
    if numbered := re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", str(path)):
        return int(numbered[1])
    return _STANDARD_STREAMS.get(str(path))


def is_stream(path: PathLike) -> bool:
    """Whether an output is an open file, a pipe or a device, which must be written to and never replaced."""
    path = Path(path)
    return descriptor_of(path) is not None or (path.exists() and not path.is_file() and not path.is_dir())


@contextmanager
def open_stream(path: PathLike) -> Iterator[IO[bytes]]:
    descriptor = descriptor_of(path)
    if descriptor == 1:
        if sys.__stdout__ is None:
            raise DataError("standard output is closed; give a file name for the output")
        sys.stdout.flush()
    if str(path) == "-" and hasattr(sys.stdout, "buffer"):  # Follows a program's own redirection.
        yield sys.stdout.buffer
        return
    # Opening /dev/stdout anew would empty the file that it is redirected to.
    with _reporting(path), Path(path).open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as file:
        yield file


@contextmanager
def whole_file(path: PathLike, sidecars: Sequence[str] = ()) -> Iterator[Path]:
    """Give a draft to write, which takes the place of `path` only if the block succeeds.

    The draft is alone in a folder, and whatever is written beside it moves with it. Files left from the earlier
    output, named `path` plus one of `sidecars`, are removed.
    """
    path = Path(path)
    if is_stream(path):
        with tempfile.TemporaryDirectory() as scratch:
            yield (draft := Path(scratch, f"draft{path.suffix}"))
            with draft.open("rb") as source, open_stream(path) as stream:
                shutil.copyfileobj(source, stream)
        return
    final = _followed(path)
    with _draft_folder(path) as folder:
        yield (draft := folder / final.name)
        companions = [file for file in folder.iterdir() if file != draft]
        if final.exists():
            for file in (draft, *companions):
                shutil.copymode(final, file)
        draft.replace(final)
        for stale in (Path(f"{name}{suffix}") for name in (path, final) for suffix in sidecars):
            stale.unlink(missing_ok=True)
        for companion in companions:
            if final != path:  # Programs look beside whichever name they are given.
                shutil.copy(companion, path.with_name(_renamed(companion.name, final, path)))
            companion.replace(final.with_name(companion.name))


def write_text(path: PathLike, text: str) -> None:
    with whole_file(path) as draft:
        draft.write_bytes(text.encode(errors="backslashreplace"))


def _followed(path: Path) -> Path:
    return Path(os.path.realpath(path)) if path.is_symlink() else path


def _renamed(companion: str, old: Path, new: Path) -> str:
    if companion.startswith(old.name):
        return new.name + companion.removeprefix(old.name)
    return new.stem + companion.removeprefix(old.stem)


@contextmanager
def _draft_folder(path: Path) -> Iterator[Path]:
    """It is on the output's own disk, so that a move is atomic, and private if the earlier output is."""
    final = _followed(path)
    folder = final.with_name(f".{final.stem[:40]}.{os.urandom(4).hex()}.partial")
    is_private = final.exists() and not final.stat().st_mode & 0o004
    try:
        with _reporting(path, folder):
            folder.mkdir(0o700 if is_private else 0o777)
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _reporting(path: PathLike, drafts: Path | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_ours = error.filename is None or str(error.filename).startswith((str(path), str(drafts)))
        if not is_ours or isinstance(error, BrokenPipeError):
            raise
        remedy = "check the folder and the space left on its disk"
        if isinstance(error, PermissionError):
            remedy = "close it in any program that has it open, or choose another folder"
        raise DataError(f"cannot write {path}: {error.strerror or error}; {remedy}") from error
