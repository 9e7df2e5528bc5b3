"""Outputs appear whole or not at all, and never replace an input."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from classwise.core.errors import DataError

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


def as_paths(paths: Paths) -> list[str]:
    return [str(path) for path in paths] if isinstance(paths, Sequence) and not isinstance(paths, str) else [str(paths)]


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, outputs that cannot be written or that would replace something in use."""
    sources = [Path(path) for path in inputs if path and os.path.exists(path)]  # noqa: PTH110 - URLs can be too long for Path
    seen = set()
    for path in (Path(output) for output in outputs if output and output != "-"):
        if path.is_dir():
            raise DataError(f"{path} is a folder; give a file name for the output")
        if not path.parent.is_dir():
            raise DataError(f"cannot write {path}: the folder {path.parent} does not exist; create it first")
        if path.is_file() and any(path.samefile(source) for source in sources):
            raise DataError(f"{path} is an input of this job and would be overwritten; choose another output name")
        if path.resolve() in seen:
            raise DataError(f"{path} is given for two outputs; choose a name for each")
        seen.add(path.resolve())


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Give a draft to write, which takes the place of `path` only if the block succeeds."""
    if Path(path).exists() and not Path(path).is_file():
        yield Path(path)  # A device or a pipe must be written to, never replaced.
        return
    final = Path(path).resolve()
    draft = final.with_name(f".{final.stem[:100]}.{os.urandom(4).hex()}.partial{final.suffix}")
    try:
        try:
            draft.touch()
            draft.unlink()
        except OSError as error:
            raise DataError(f"cannot write {path}: {error.strerror}; choose another folder") from error
        yield draft
        draft.replace(final)
    except OSError as error:
        if error.filename not in (None, str(draft)) or isinstance(error, BrokenPipeError):
            raise
        raise DataError(f"cannot write {path}: {error.strerror or error}; check the space left on its disk") from error
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with whole_file(path) as draft:
        draft.write_text(text, encoding="utf-8")
