"""Dividing a loop's thread budget among its concurrent tasks."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition
from time import perf_counter

# How long a task waits for its planned threads, as a fraction of the duration of the latest task.
_MAX_WAIT_FRACTION = 0.25


class ThreadAllocator:
    """Grants threads to tasks, never more than `budget` in total at a time.

    Tasks run in waves of `budget`, on one thread each. The tasks of an incomplete last wave divide all the threads.
    """

    def __init__(self, budget: int, task_count: int) -> None:
        self._budget = budget
        self._last_wave_size = task_count % budget
        self._last_wave_start = task_count - self._last_wave_size
        self._free_count = budget
        self._latest_duration = 0.0
        self._condition = Condition()

    @contextmanager
    def allocate(self, task_index: int) -> Iterator[int]:
        """Yields the task's thread count. It is lower than planned if a slow task still holds the other threads."""
        planned_count = self._plan_thread_count(task_index)
        with self._condition:
            timeout = _MAX_WAIT_FRACTION * self._latest_duration
            self._condition.wait_for(lambda: self._free_count >= planned_count, timeout)
            self._condition.wait_for(lambda: self._free_count > 0)
            granted_count = min(planned_count, self._free_count)
            self._free_count -= granted_count
        start = perf_counter()
        try:
            yield granted_count
        finally:
            with self._condition:
                self._free_count += granted_count
                self._latest_duration = perf_counter() - start
                self._condition.notify_all()

    def _plan_thread_count(self, task_index: int) -> int:
        if task_index < self._last_wave_start:
            return 1
        quotient, remainder = divmod(self._budget, self._last_wave_size)
        return quotient + (task_index - self._last_wave_start < remainder)
