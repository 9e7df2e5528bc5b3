"""The files of a folder or an archive, which GDAL reads in place."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath

from rasterio.env import set_gdal_config

from classwise.core import limits
from classwise.core.errors import DataError

_DEPTHS = ("*", "*/*", "*/*/*")


def is_archive(path: str) -> bool:
    return path.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz")) and "://" not in path


def opened_folder(path: str) -> Folder:
    return Archive(path) if is_archive(path) else Folder(path)


class Folder:
    """A file's name is its path within, with forward slashes."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)

    def find(self, pattern: str, under: str = ".") -> list[str]:
        """The files whose own names match, at the least depth where any do. Hidden ones are left out."""
        for names in self._levels(PurePosixPath(under)):
            visible = [name for name in names if not re.search(r"(^|/)(\.|__MACOSX)", name)]
            if found := sorted(name for name in visible if re.fullmatch(pattern, name.rpartition("/")[2], re.I)):
                return found
        return []

    def address(self, name: str | PurePosixPath) -> str | None:
        file = self.path / name
        return str(file) if ".." not in PurePosixPath(name).parts and file.is_file() else None

    def read(self, name: str) -> bytes:
        with _reporting(self.path / name), (self.path / name).open("rb") as file:
            return _within_limit(file.read(limits.METADATA_BYTES + 1), self.path / name)

    def _levels(self, under: PurePosixPath) -> Iterator[list[str]]:
        for depth in _DEPTHS:
            yield [file.relative_to(self.path).as_posix() for file in (self.path / under).glob(depth)]


class Archive(Folder):
    def address(self, name: str | PurePosixPath) -> str | None:
        if str(name) not in self._members:
            return None
        set_gdal_config("CPL_VSIL_GZIP_WRITE_PROPERTIES", "NO")  # Or it leaves a file beside the archive.
        return f"/vsi{'zip' if self._is_zip else 'tar'}/{{{self.path.absolute()}}}/{name}"

    def read(self, name: str) -> bytes:
        import tarfile
        import zipfile

        with _reporting(self.path / name), (zipfile.ZipFile if self._is_zip else tarfile.open)(self.path) as archive:
            opener = archive.open if isinstance(archive, zipfile.ZipFile) else archive.extractfile
            member = opener(self._members[name])
            assert member
            return _within_limit(member.read(limits.METADATA_BYTES + 1), self.path / name)

    @property
    def _is_zip(self) -> bool:
        return self.path.suffix.lower() == ".zip"

    @cached_property
    def _members(self) -> dict[str, str]:
        """What the archive calls each of its files."""
        import tarfile
        import zipfile

        with _reporting(self.path):
            if self._is_zip:
                with zipfile.ZipFile(self.path) as zipped:
                    names = [item.filename for item in zipped.infolist() if not item.is_dir()]
            else:
                with tarfile.open(self.path) as tarred:
                    members = zip(range(limits.ARCHIVE_MEMBERS + 1), tarred, strict=False)
                    names = [item.name for _, item in members if item.isfile()]
        if len(names) >= limits.ARCHIVE_MEMBERS:
            raise DataError(f"{self.path} is past the limit of {limits.ARCHIVE_MEMBERS:,} files; unpack what you need")
        return {str(PurePosixPath(name)): name for name in names}

    def _levels(self, under: PurePosixPath) -> Iterator[list[str]]:
        inside = [path for path in map(PurePosixPath, self._members) if path.is_relative_to(under)]
        for depth in range(1, len(_DEPTHS) + 1):
            yield [str(path) for path in inside if len(path.relative_to(under).parts) == depth]


def _within_limit(content: bytes, file: Path) -> bytes:
    if len(content) > limits.METADATA_BYTES:
        raise DataError(f"{file} is past the limit of {limits.METADATA_BYTES >> 20} MB for metadata; get a fresh copy")
    return content


@contextmanager
def _reporting(file: Path) -> Iterator[None]:
    import tarfile
    import zipfile
    import zlib

    try:
        yield
    except FileNotFoundError as error:
        raise DataError(f"{file} does not exist; check the name") from error
    except (OSError, EOFError, RuntimeError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise DataError(f"{file} is damaged or incomplete ({cause}); download it again") from error
