"""Threads.

Inside `threads`, BLAS runs on one thread and we spread the work ourselves. Work is always cut the
same way and summed in the same order, so the number of threads never changes a result.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Team:
    """The threads of one fit. `idle` counts the cores that nobody is using."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.idle = threading.Semaphore(size - 1)
        # Threads that only wait for nested work use no core, so there may be more than `size`.
        self.pool = ThreadPoolExecutor(max_workers=size**3 + 8, thread_name_prefix="pacbayes")
        self.failure: BaseException | None = None


def _cpu_count() -> int:
    import joblib  # slow to import

    return int(joblib.cpu_count())


@functools.cache
def _blas_libraries(with_scipy: bool) -> ThreadpoolController:
    """Those that are loaded. The search is slow, and only SciPy's can join NumPy's later."""
    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """Holds BLAS to one thread for as long as any fit in this process needs it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.usual_threads = 1
        self.limiter: Any = None

    def __enter__(self) -> int:
        with self.lock:
            if self.users == 0:
                libraries = _blas_libraries("scipy.linalg" in sys.modules)
                counts = [library.num_threads for library in libraries.lib_controllers]
                self.usual_threads = min(counts, default=0) or _cpu_count()
                self.limiter = libraries.limit(limits=1)
            self.users += 1
            return self.usual_threads

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                self.limiter.restore_original_limits()


_serial_blas = _SerialBlas()
_team: contextvars.ContextVar[_Team | None] = contextvars.ContextVar("team", default=None)


@contextlib.contextmanager
def threads(n_jobs: int | None, *, numpy_only: bool = False) -> Iterator[None]:
    """Let `run_threads` use n_jobs threads: None is as many as BLAS would use, −1 is all cores.

    SciPy's own BLAS must be loaded to be held to one thread. `numpy_only` work saves that time.
    """
    if not numpy_only:
        import scipy.linalg  # noqa: F401
    if _team.get() is not None:
        yield
        return
    with _serial_blas as usual:
        if n_jobs is None:
            n_jobs = usual
        team = _Team(n_jobs if n_jobs > 0 else max(1, _cpu_count() + 1 + n_jobs))
        token = _team.set(team)
        try:
            yield
        finally:
            _team.reset(token)
            team.pool.shutdown()


def thread_count() -> int:
    """How many threads may run at once. For scheduling only: no result may depend on it."""
    team = _team.get()
    return 1 if team is None else team.size


def stop_if_cancelled() -> None:
    """Call in long loops, so that Ctrl-C or a failure in one thread soon stops the others."""
    team = _team.get()
    if team is not None and team.failure is not None:
        raise CancelledError


def run_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[function(item) for item in items]`, shared with whichever threads are idle. It may nest.

    An exception cancels the whole fit, so catch expected ones inside `function`.
    """
    tasks, team = list(items), _team.get()
    if team is None or team.size == 1 or len(tasks) < 2:
        return [function(task) for task in tasks]
    results: list[Any] = [None] * len(tasks)
    queue, queue_lock = iter(range(len(tasks))), threading.Lock()

    def work() -> None:
        try:
            while team.failure is None:
                with queue_lock:
                    index = next(queue, None)
                if index is None:
                    return
                results[index] = function(tasks[index])
        except BaseException as error:
            team.failure = team.failure or error
        finally:
            team.idle.release()

    helpers: list[Future[None]] = []
    try:
        while len(helpers) < len(tasks) - 1 and team.idle.acquire(blocking=False):
            helpers.append(team.pool.submit(contextvars.copy_context().run, work))
        work()
        wait(helpers)
        team.idle.acquire()
    except BaseException as error:
        team.failure = team.failure or error
    if team.failure is not None:
        raise team.failure
    return results
