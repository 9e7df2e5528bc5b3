"""Values that wait on disk, in a file that has no name and so outlives no run."""

import os
import pickle
import tempfile
import threading
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

from classwise.core.errors import DataError


class Spool:
    """A mapping that threads may share. Close it after use."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._places: dict[Hashable, tuple[int, int]] = {}
        self._lock = threading.Lock()

    def __setitem__(self, key: Hashable, value: Any) -> None:
        content = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        with self._lock:
            try:
                self._places[key] = self._file.seek(0, os.SEEK_END), len(content)
                self._file.write(content)
                self._file.flush()
            except OSError as error:
                raise DataError(
                    f"cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}; "
                    "check the space left on its disk, or set TMPDIR to another folder"
                ) from error

    def __getitem__(self, key: Hashable) -> Any:
        start, length = self._places[key]
        with self._lock:
            self._file.seek(start)
            content = self._file.read(length)
        return pickle.loads(content)

    def close(self) -> None:
        with suppress(OSError):  # What could not be written is tried again here, and nothing needs it now.
            self._file.close()
