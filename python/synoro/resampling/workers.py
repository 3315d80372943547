"""Where tasks run: on threads, in processes, or on whatever joblib backend the user has chosen, such as Dask."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from queue import Empty, SimpleQueue
from time import perf_counter
from types import SimpleNamespace
from typing import Any, TypeVar

import joblib
import sklearn

from synoro.reporting import is_recording_warnings, record_warnings, warn
from synoro.resampling._thread_allocator import ThreadAllocator
from synoro.tables._full_table import get_full_table, use_full_table
from synoro.tables.levels import expecting_unseen_levels
from synoro.threads import Share, current_share, get_joblib_config, is_dask_backend, thread_count, within

Answer = TypeVar("Answer")

# Starting processes takes a second or two, so they are used only if the work left would take longer than this.
_WORTH_PROCESSES = 4.0


def run_tasks(
    function: Callable[[Any, Any], Answer], common: Any, tasks: Sequence[Any], n_jobs: int | None, on_threads: bool
) -> Iterator[Answer]:
    """`function(common, task)` for each task, as they finish. Closing the iterator stops those under way."""
    # The table travels in `common`, which usually holds it already and is sent to each process once.
    # Dask would pickle the elements of a tuple separately, and so send the table twice.
    common = SimpleNamespace(full_table=get_full_table(), function_common=common)
    function = partial(_call_with_full_table, function)
    if not is_recording_warnings():
        return _dispatch_tasks(function, common, tasks, n_jobs, on_threads)
    recording_function = partial(_call_recording_warnings, function)
    return _forward_warnings(_dispatch_tasks(recording_function, common, tasks, n_jobs, on_threads))


def _call_with_full_table(function: Callable[[Any, Any], Answer], common: Any, task: Any) -> Answer:
    with use_full_table(common.full_table):
        return function(common.function_common, task)


def _call_recording_warnings(
    function: Callable[[Any, Any], Answer], common: Any, task: Any
) -> tuple[Answer, list[Warning]]:
    with record_warnings() as recorded:
        return function(common, task), recorded


def _forward_warnings(results: Iterator[tuple[Answer, list[Warning]]]) -> Iterator[Answer]:
    """Passes the warnings of tasks in other threads and processes to the caller's recorder."""
    with closing(results):  # type: ignore[type-var]
        for result, recorded in results:
            for warning in recorded:
                warn(str(warning), type(warning))
            yield result


def _dispatch_tasks(
    function: Callable[[Any, Any], Answer], common: Any, tasks: Sequence[Any], n_jobs: int | None, on_threads: bool
) -> Iterator[Answer]:
    budget = thread_count(n_jobs)
    if current_share():
        return _on_threads(function, common, tasks, budget if on_threads else 1, budget)
    backend, configured_n_jobs = get_joblib_config()
    if _shares_memory(joblib.parallel.get_active_backend()[0]):
        return _on_threads(function, common, tasks, budget, budget)
    # A preference replaces only the default backend.
    is_default_backend = _shares_memory(joblib.parallel.get_active_backend(prefer="threads")[0])
    if is_default_backend and on_threads:
        return _on_threads(function, common, tasks, budget, budget)
    if is_default_backend:
        return _here_then_in_processes(function, common, tasks, budget)
    backend_n_jobs = n_jobs or configured_n_jobs or -1
    if backend.effective_n_jobs(backend_n_jobs) == 1:
        # joblib too runs the tasks of a single worker in this process.
        return _on_threads(function, common, tasks, 1, budget)
    is_local = isinstance(backend, (joblib.parallel.LokyBackend, joblib.parallel.MultiprocessingBackend))
    task_budget = max(1, budget // max(1, len(tasks))) if is_local else None
    return _on_backend(function, common, tasks, backend_n_jobs, backend, task_budget)


def _shares_memory(backend: Any) -> bool:
    return getattr(backend, "uses_threads", False) and getattr(backend, "supports_sharedmem", False)


def _run(function: Callable[[Any, Any], Answer], common: Any, task: Any, share: Share, config: Any) -> Answer:
    with within(share), expecting_unseen_levels(), ExitStack() as stack:
        if config != sklearn.get_config():
            stack.enter_context(sklearn.config_context(**config))
        return function(common, task)


def _run_in_worker(
    function: Callable[[Any, Any], Answer], common: Any, task: Any, budget: int | None, config: Any
) -> Answer:
    return _run(function, common, task, Share(budget or thread_count(-1), ()), config)


def _on_threads(
    function: Callable[[Any, Any], Answer], common: Any, tasks: Sequence[Any], max_workers: int, budget: int
) -> Iterator[Answer]:
    worker_count = min(max_workers, len(tasks))
    stop = threading.Event()
    outer = current_share()
    stops = (stop, *(outer.stops if outer else ()))
    config = sklearn.get_config()
    if worker_count <= 1:
        yield from (_run(function, common, task, Share(budget, stops), config) for task in tasks)
        return
    allocator = ThreadAllocator(budget, len(tasks))

    def run_task(task_index: int) -> Answer:
        with allocator.allocate(task_index) as task_budget:
            return _run(function, common, tasks[task_index], Share(task_budget, stops), config)

    # joblib's own threads would do, but it looks for their results only every 10 ms.
    pool = ThreadPoolExecutor(worker_count, "synoro-task")
    finished: SimpleQueue[Future[Answer]] = SimpleQueue()
    try:
        for task_index in range(len(tasks)):
            _submit(pool, partial(run_task, task_index)).add_done_callback(finished.put)
        yield from (_next_of(finished).result() for _ in tasks)
    finally:
        stop.set()
        pool.shutdown(wait=False, cancel_futures=True)


def _submit(pool: ThreadPoolExecutor, call: Callable[[], Answer]) -> Future[Answer]:
    try:
        return pool.submit(call)
    except RuntimeError as error:
        raise MemoryError(f"Could not start a thread for a task ({error}). Lower n_jobs.") from error


def _next_of(queue: SimpleQueue[Answer]) -> Answer:
    """Ctrl-C cannot end a wait with no time limit on Windows, or once Polars has installed its signal handler."""
    while True:
        with suppress(Empty):
            return queue.get(timeout=0.1)


def _here_then_in_processes(
    function: Callable[[Any, Any], Answer], common: Any, tasks: Sequence[Any], cores: int
) -> Iterator[Answer]:
    started = perf_counter()
    for done, answer in enumerate(_on_threads(function, common, tasks, 1, cores), 1):
        yield answer
        left, elapsed = len(tasks) - done, perf_counter() - started
        if cores > 1 and left > 1 and elapsed > 0.1 * _WORTH_PROCESSES and elapsed / done * left > _WORTH_PROCESSES:
            yield from _on_backend(function, common, tasks[done:], min(cores, left), None, cores // min(cores, left))
            return


def _on_backend(
    function: Callable[[Any, Any], Answer],
    common: Any,
    tasks: Sequence[Any],
    n_jobs: int,
    backend: Any,
    task_budget: int | None,
) -> Iterator[Answer]:
    """`backend` is None for joblib's default. Without a `task_budget`, each worker uses the cores that it has."""
    if is_dask_backend(backend):
        import dask

        # Scattered data dies with its worker. The scheduler keeps this, and each worker fetches it once.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            common = backend.client.submit(_same, common, pure=False)
    streams = backend is None or backend.supports_return_generator
    parallel = joblib.Parallel(n_jobs, return_as="generator_unordered" if streams else "list", batch_size=1)
    config = sklearn.get_config()
    answers = parallel(joblib.delayed(_run_in_worker)(function, common, task, task_budget, config) for task in tasks)
    try:
        for answer in answers:  # noqa: UP028 (that would pass on the closing)
            yield answer
    except GeneratorExit:
        # joblib warns when its generator is closed early, but not when an exception ends it.
        if streams:
            with suppress(InterruptedError, StopIteration):
                answers.throw(InterruptedError())


def _same(value: Any) -> Any:
    return value
