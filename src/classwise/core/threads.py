"""The one thread pool. Kernels are serial and release the GIL; this runs them side by side.

No result depends on the thread count: where the cut could matter, work is cut into pieces of a fixed size.
A pool lives for one call only, which makes it safe to fork and to call from several threads.
"""

import math
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence, Sized
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar, copy_context
from typing import Any

from classwise.core.errors import OptionError
from classwise.core.machine import core_count, keep_freed_memory
from classwise.core.progress import counted_steps

_THREAD_OPERATIONS = 500_000

_requested: ContextVar[int | None] = ContextVar("threads", default=None)
_runner: ContextVar[Any] = ContextVar("runner", default=None)
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


@contextmanager
def use_threads(count: int | None) -> Iterator[None]:
    """Inside a `with` block, jobs use so many threads. No result depends on it.

    Parameters
    ----------
    count : int or None
        None changes nothing, and -1 is all cores, as in scikit-learn.

    Examples
    --------
    >>> with cw.use_threads(1):
    ...     cw.train("train.csv")
    """
    if count == 0:
        raise OptionError("the number of threads cannot be 0; give a positive number, or -1 for all cores")
    token = _requested.set(count or _requested.get())
    try:
        yield
    finally:
        _requested.reset(token)


def thread_count() -> int:
    requested = _requested.get() or -1
    if requested > 0:
        return requested
    return max(1, core_count() + 1 + requested)


def stream[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 2, operations: float = math.inf
) -> Generator[Result]:
    """Yield function(item) in order, with at most `ahead` results a thread waiting.

    Nested calls run serially. So do items of few `operations` each, for which threads would only queue for the GIL.
    """
    return _counted(_pooled(function, items, ahead, operations), items)


def _counted[Result](results: Generator[Result], items: Iterable[Any]) -> Generator[Result]:
    with closing(results), counted_steps(len(items) if isinstance(items, Sized) else 0) as status:
        for result in results:
            status.done += 1
            yield result


def _pooled[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], ahead: int, operations: float
) -> Generator[Result]:
    keep_freed_memory()
    is_small = operations < _THREAD_OPERATIONS or (isinstance(items, Sized) and len(items) < 2)
    threads = 1 if is_small else thread_count()
    if threads == 1:
        for item in items:
            stop_if_abandoned()
            yield function(item)
        return

    abandoned, caller = threading.Event(), copy_context()

    def become_worker() -> None:
        for variable, value in caller.items():
            variable.set(value)
        _runner.set(None)
        _requested.set(1)
        _abandoned.set(abandoned)

    pool = ThreadPoolExecutor(threads, initializer=become_worker)
    pending: deque[Future[Result]] = deque()
    # rasterio silences all warnings for a moment. Threads that do so at once would leave them silenced for good.
    with warnings.catch_warnings():
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) >= ahead * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)


def run_all[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], operations: float = math.inf
) -> list[Result]:
    return list(stream(function, items, 64, operations))


def side_by_side[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """A few long tasks all at once, each with its share of the threads."""
    threads = thread_count()
    if threads == 1 or len(items) < 2:
        return [function(item) for item in items]
    together = min(len(items), 3 * threads)

    def run(item: Item) -> Result:
        with use_threads(math.ceil(threads / together)):
            return function(item)

    with use_threads(together):
        return run_all(run, items)


@contextmanager
def use_runner(runner: Callable[[Any, Iterable[Any], int], Generator[Any]]) -> Iterator[None]:
    """Inside the block, `distribute` hands its work to `runner`."""
    token = _runner.set(runner)
    try:
        yield
    finally:
        _runner.reset(token)


def is_distributed() -> bool:
    return _runner.get() is not None


def distribute[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], together: int = 1
) -> Generator[Result]:
    """`stream` for work that can be pickled, and so can go to a cluster if one is in use, `together` items a task."""
    runner = _runner.get()
    return _counted(runner(function, items, together), items) if runner else stream(function, items)


class Team(ExitStack):
    """Threads kept for many short steps, where starting a pool for each would cost more than the step."""

    def __init__(self) -> None:
        super().__init__()
        self._size = thread_count()
        self._pool = self.enter_context(ThreadPoolExecutor(max(self._size - 1, 1)))

    def run[Result](self, function: Callable[[int], Result], count: int) -> list[Result]:
        """function(0) to function(count - 1), with the calling thread doing its share."""
        stop_if_abandoned()
        first, *rest = (range(span.start, span.stop) for span in slices(count, -(-count // self._size)))
        shares = [self._pool.submit(list, map(function, numbers)) for numbers in rest]
        return [*map(function, first), *(result for share in shares for result in share.result())]


def interruptibly[Result](function: Callable[[], Result]) -> Result:
    """Run one long call into a library on a thread of its own, as Python sees no signal until such a call returns."""
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    while worker.is_alive():
        worker.join(0.1)  # On Windows an endless wait cannot be interrupted.
    return outcome.result()


def stop_if_abandoned() -> None:
    """End a worker's task early once its caller has failed or been interrupted."""
    abandoned = _abandoned.get()
    if abandoned is not None and abandoned.is_set():
        raise CancelledError


def slices(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
