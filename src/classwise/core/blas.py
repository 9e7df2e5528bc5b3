"""Keeps NumPy's linear algebra to one thread while ours fill the cores."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_BLAS_SETTINGS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_blas_users: list[Any] = []
_blas_lock = threading.Lock()


def load_blas_serial() -> None:
    """For a process of our own, before NumPy loads. Finding the libraries to limit them later takes a while."""
    if "numpy" not in sys.modules and all(os.environ.setdefault(name, "1") == "1" for name in _BLAS_SETTINGS):
        _blas_users.append(None)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread, since ours already fill the cores. The last caller to leave restores it."""
    with _blas_lock:
        _blas_users.append(_blas_users[0] if _blas_users else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_users.pop()
            if not _blas_users:
                limit.restore_original_limits()
