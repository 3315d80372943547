"""Running small problems on one BLAS thread.

OpenBLAS uses every core for some routines at any size, and its threads then spin. On a busy machine, a fit that makes
many such calls runs ten times slower.
"""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import Lock, get_ident
from typing import Any

import numpy as np
from numpy.typing import NDArray

# In multiply-adds. One core needs about 50 ms for this many.
_MIN_WORK_FOR_THREADS = 2**30


@cache
def get_threadpool_controller() -> Any:
    """Scanning the loaded libraries takes milliseconds, so it is done once, after importing those that fits use."""
    import scipy.linalg  # noqa: F401
    import sklearn  # noqa: F401 (it loads OpenMP)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _is_thread_local(library: Any) -> bool:
    """Whether threadpoolctl sets the library's thread count for the calling thread alone."""
    return library.internal_api == "mkl" or (library.internal_api == "openblas" and library.threading_layer == "openmp")


def _set_thread_count(library: Any, count: int) -> None:
    library.set_num_threads(count)
    if library.internal_api == "openblas":
        # Until then, threadpoolctl ignores the calls of every other thread.
        library.clear_controlling_thread()


def _lower_thread_counts(original_counts: list[tuple[Any, int]], thread_local: bool) -> None:
    for library in get_threadpool_controller().lib_controllers:
        is_selected = library.user_api == "blas" and _is_thread_local(library) == thread_local
        if is_selected and (original_count := library.get_num_threads()) > 1:
            original_counts.append((library, original_count))
            _set_thread_count(library, 1)


def _restore_thread_counts(original_counts: list[tuple[Any, int]]) -> None:
    while original_counts:
        _set_thread_count(*original_counts.pop())


class _SharedLimit:
    """Where the thread count is process-wide, the first holder lowers it and the last one restores it."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._holder_ids: list[int] = []
        self._process_counts: list[tuple[Any, int]] = []

    @contextmanager
    def hold(self) -> Iterator[None]:
        thread_local_counts: list[tuple[Any, int]] = []
        self._holder_ids.append(get_ident())
        try:
            with self._lock:
                if not self._process_counts:
                    _lower_thread_counts(self._process_counts, thread_local=False)
            _lower_thread_counts(thread_local_counts, thread_local=True)
            yield
        finally:
            self._holder_ids.remove(get_ident())
            self._restore_if_unheld()
            _restore_thread_counts(thread_local_counts)

    def reset_after_fork(self) -> None:
        """Only the thread that forked exists in the child."""
        self._lock = Lock()
        self._holder_ids = [holder_id for holder_id in self._holder_ids if holder_id == get_ident()]
        self._restore_if_unheld()

    def _restore_if_unheld(self) -> None:
        with self._lock:
            if not self._holder_ids:
                _restore_thread_counts(self._process_counts)


_LIMIT = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_LIMIT.reset_after_fork)


def limit_blas_threads(work: float = 0) -> AbstractContextManager[None]:
    """Keeps BLAS on one thread inside the block, unless `work`, in multiply-adds, is enough to repay more."""
    return _LIMIT.hold() if work < _MIN_WORK_FOR_THREADS else nullcontext()


def sum_products(first: NDArray[Any], second: NDArray[Any]) -> float:
    """The dot product of two vectors without BLAS, which would start its threads for over 10,000 entries."""
    return float(np.einsum("i,i", first, second))
