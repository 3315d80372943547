"""How many threads a call may use, and whether it should stop."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from multiprocessing import parent_process
from threading import Event
from typing import Any, NamedTuple, TypeAlias

import joblib

Threads: TypeAlias = Callable[[], int]
"""Gives the number of threads. The core asks only when the work is worth sharing."""

MOST_THREADS = 512


class CoreCount(int):
    """The thread budget that means "every available core". Concurrent jobs with this budget share the same threads."""


class Share(NamedTuple):
    """What a task of the resampling loop may use, and the events by which the loops around it call it off."""

    threads: int
    stops: tuple[Event, ...]


_share: ContextVar[Share | None] = ContextVar("share", default=None)
current_share = _share.get


@contextmanager
def within(share: Share) -> Iterator[None]:
    token = _share.set(share)
    try:
        yield
    finally:
        _share.reset(token)


def limited_to(n_jobs: int | None) -> AbstractContextManager[None]:
    """Keeps the calls inside it to the threads that `n_jobs` allows."""
    outer = _share.get()
    return within(Share(thread_count(n_jobs), outer.stops if outer else ()))


def raise_if_stopped() -> None:
    share = _share.get()
    if share and any(stop.is_set() for stop in share.stops):
        raise KeyboardInterrupt


def thread_count(n_jobs: int | None) -> int:
    """The thread budget for `n_jobs`: -1 is every available core, -2 all but one, and so on.

    None is the `n_jobs` of `joblib.parallel_config`, or else -1. Inside a task, the task's budget is the limit.
    """
    share = _share.get()
    if n_jobs is None:
        n_jobs = -1 if share else _get_configured_n_jobs()
    if n_jobs > 0:
        return min(int(n_jobs), share.threads if share else MOST_THREADS)
    available = share.threads if share else CoreCount(count_available_cores())
    return available if n_jobs == -1 else max(1, available + 1 + int(n_jobs))


def get_joblib_config() -> tuple[Any, int | None]:
    """The backend and `n_jobs` of `joblib.parallel_config`. The backend is loky unless another is named."""
    # joblib would report n_jobs=1 whenever `prefer` or `require` selects the backend.
    return joblib.parallel.get_active_backend(prefer=None, require=None)


def is_dask_backend(backend: Any) -> bool:
    return hasattr(backend, "client")


def _get_configured_n_jobs() -> int:
    backend, n_jobs = get_joblib_config()
    if isinstance(backend, joblib.parallel.SequentialBackend):
        return 1
    if n_jobs and is_dask_backend(backend):
        # It counts the cluster's workers, which can far exceed the local cores.
        return min(n_jobs, count_available_cores())
    return n_jobs or -1


def count_available_cores() -> int:
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    cores = _cores(affinity)
    # joblib's default workers, Dask's and Ray's each get their fraction of the cores in this variable.
    limit = _get_omp_num_threads().partition(",")[0].strip()
    if limit.isdecimal() and int(limit) > 0:
        return min(cores, int(limit))
    return 1 if _is_untold_joblib_process() else cores


def _get_omp_num_threads() -> str:
    """Dask sets its workers' variables in the process that starts them, and never restores that environment."""
    value = os.environ.get("OMP_NUM_THREADS", "")
    if not value or "distributed.nanny" not in sys.modules or parent_process() is not None:
        return value
    import dask

    worker_environment = dask.config.get("distributed.nanny.pre-spawn-environ")
    has_every_variable = all(name in os.environ for name, default in worker_environment.items() if default is not None)
    is_set_by_dask = has_every_variable and value == str(worker_environment.get("OMP_NUM_THREADS"))
    return _read_initial_omp_num_threads() if is_set_by_dask else value


@cache
def _read_initial_omp_num_threads() -> str:
    """The value with which the process started. Windows does not keep it."""
    import psutil  # A dependency of Dask.

    return "" if os.name == "nt" else psutil.Process().environ().get("OMP_NUM_THREADS", "")


@lru_cache
def _cores(affinity: int) -> int:
    """Reading container quotas is slow, so it is repeated only when the affinity changes."""
    return joblib.cpu_count()


def _is_untold_joblib_process() -> bool:
    """True under joblib's "multiprocessing" backend. Its threads need no limit: they share one `CoreCount`."""
    return parent_process() is not None and bool(joblib.parallel.get_active_backend()[0].nesting_level)
