"""Runs the windows of a scene, and the partitions of a table, on a Dask cluster."""

import logging
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from typing import Any

from classwise.core.blas import serial_blas
from classwise.core.errors import DataError, OptionError, recorded_warnings, warn
from classwise.core.threads import thread_count, use_runner, use_threads

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60
_TASKS_A_THREAD = 3  # In flight. This bounds the results that wait to be written.


@contextmanager
def use_cluster(scheduler: Any) -> Iterator[None]:
    """Inside a `with` block, jobs run on a Dask cluster.

    Workers need classwise, and must see the input files under the same paths.

    Parameters
    ----------
    scheduler : Dask client, a scheduler's address, or "local" to start a cluster here

    Examples
    --------
    >>> with cw.use_cluster("tcp://scheduler-host:8786"):  # doctest: +SKIP
    ...     cw.classify_raster("model.cw", "country.vrt", "map.tif")
    """
    try:
        from distributed import Client, LocalCluster
    except ImportError as error:
        raise OptionError(
            "a cluster needs Dask; install classwise with its extra, as in pip install '.[dask]'"
        ) from error
    with ExitStack() as stack:
        if scheduler == "local":
            threads = max(thread_count() // 8, 1)
            local = LocalCluster(
                n_workers=thread_count() // threads,
                threads_per_worker=threads,
                host="127.0.0.1",
                dashboard_address=None,
                silence_logs=logging.CRITICAL,
            )
            scheduler = stack.enter_context(local).scheduler_address
        try:
            client = (
                stack.enter_context(Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False))
                if isinstance(scheduler, str)
                else scheduler
            )
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except (OSError, ValueError) as error:
            raise DataError(
                f"no Dask scheduler with a worker answers at {scheduler}; start 'dask scheduler' and 'dask worker'"
            ) from error
        with use_runner(partial(_on_cluster, client)):
            yield


def _on_cluster(client: Any, function: Callable[[Any], Any], items: Iterable[Any], together: int) -> Generator[Any]:
    from distributed import KilledWorker

    # As a task's result, the function reaches each worker once, and is made again if the workers that hold it die.
    with warnings.catch_warnings(action="ignore"):
        shared = client.submit(pickle.loads, pickle.dumps(function), pure=False)
    remaining, pending = iter(items), deque[Any]()
    try:
        while True:
            if not len(pending) % _TASKS_A_THREAD:
                room = _TASKS_A_THREAD * max(sum(client.nthreads().values()), 1)
                while len(pending) < room and (batch := list(islice(remaining, together))):
                    pending.append(client.submit(_task, shared, batch, pure=False))
            if not pending:
                return
            results, messages = pending.popleft().result()
            for message in messages:
                warn(message)
            yield from results
    except KilledWorker as error:
        raise DataError("one task brought down several workers; give them more memory") from error


def _task(function: Callable[[Any], Any], batch: list[Any]) -> tuple[list[Any], list[str]]:
    """Dask already runs a task on each core, so each keeps to one thread."""
    with use_threads(1), serial_blas(), recorded_warnings(silent=True) as messages:
        return [function(item) for item in batch], messages
