"""The thread pool, thread budgets, and joblib's and Dask's settings."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import joblib
import pytest
from processes import linux_only, run
from synoro.resampling._thread_allocator import ThreadAllocator
from synoro.resampling.workers import run_tasks
from synoro.threads import count_available_cores, thread_count

POOL_PRELUDE = """
        import pathlib
        X = rng.normal(size=(3000, 8))
        y = X[:, 0] * X[:, 1] > 0
        def count_pool_threads():
            names = [path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
            return sum(name.startswith("synoro-") for name in names)
"""


def get_budget(common, task):
    return thread_count(None)


def get_process_id(common, task):
    return os.getpid()


@linux_only
def test_the_pool_has_as_many_threads_as_the_largest_n_jobs_and_results_agree():
    script = """
        forests = [RandomForestClassifier(8, random_state=0, n_jobs=n_jobs) for n_jobs in (1, 3, 7, 2, 5, 6, 4)]
        probabilities = {forest.fit(X, y).predict_proba(X).tobytes() for forest in forests}
        print(count_pool_threads(), len(probabilities))
    """
    assert run(POOL_PRELUDE + script) == "7 1"


@linux_only
@pytest.mark.parametrize(("n_jobs", "expected_count"), [(2, 6), (None, 2)])
def test_concurrent_fits_have_their_own_threads_unless_they_ask_for_every_core(n_jobs, expected_count):
    script = f"""
        import time
        from synoro import threads
        threads.count_available_cores = lambda: 2
        stop, started = threading.Event(), set()
        class CallRecorder:
            def is_set(self):
                started.add(threading.get_ident())
                return stop.is_set()
        def fit_until_stopped():
            with threads.within(threads.Share(threads.thread_count({n_jobs}), (CallRecorder(),))):
                try:
                    RandomForestClassifier(100_000).fit(X, y)
                except KeyboardInterrupt:
                    pass
        callers = [threading.Thread(target=fit_until_stopped) for _ in range(3)]
        for caller in callers:
            caller.start()
        while len(started) < 3:
            time.sleep(0.01)
        print(count_pool_threads())
        stop.set()
    """
    assert int(run(POOL_PRELUDE + script)) == expected_count


@linux_only
def test_parallel_config_sets_the_threads_of_a_direct_fit():
    script = """
        import joblib
        for n_jobs in 1, 3:
            with joblib.parallel_config(n_jobs=n_jobs):
                RandomForestClassifier(8).fit(X, y)
            print(count_pool_threads())
    """
    assert run(POOL_PRELUDE + script) == "0\n3"


@pytest.mark.parametrize(
    ("config", "expected_count"),
    [
        ({"n_jobs": 5}, 5),
        ({"n_jobs": 5, "prefer": "threads"}, 5),
        ({"backend": "loky", "n_jobs": 1}, 1),
        ({"backend": "sequential"}, 1),
        ({"backend": "threading"}, None),
        ({"require": "sharedmem"}, None),
    ],
    ids=str,
)
def test_parallel_config_replaces_only_the_default_n_jobs(config, expected_count):
    with joblib.parallel_config(**config):
        assert thread_count(None) == (expected_count or count_available_cores())
        assert thread_count(3) == 3


@pytest.mark.parametrize("config", [{"backend": "loky", "n_jobs": 1}, {"backend": "sequential"}], ids=str)
def test_a_backend_with_one_worker_runs_tasks_in_this_process(config):
    with joblib.parallel_config(**config):
        assert set(run_tasks(get_process_id, None, range(3), None, True)) == {os.getpid()}


def test_the_threading_backend_runs_third_party_tasks_on_threads():
    barrier = threading.Barrier(3, timeout=60)
    with joblib.parallel_config("threading", n_jobs=3):
        assert sorted(run_tasks(lambda common, task: barrier.wait(), None, range(3), None, False)) == [0, 1, 2]


def test_concurrent_tasks_divide_the_whole_budget():
    assert sorted(run_tasks(get_budget, None, range(10), 32, True)) == [3] * 8 + [4] * 2


def test_the_last_task_does_not_take_the_threads_of_running_tasks():
    allocator = ThreadAllocator(budget=4, task_count=5)
    with ExitStack() as running_tasks:
        for task_index in range(2):
            running_tasks.enter_context(allocator.allocate(task_index))
        assert running_tasks.enter_context(allocator.allocate(4)) == 2
    with allocator.allocate(4) as granted_count:
        assert granted_count == 4


def test_a_task_waits_until_a_thread_is_free():
    allocator = ThreadAllocator(budget=4, task_count=6)
    events = []

    def run_second_task():
        with allocator.allocate(5):
            events.append("second task started")

    with ThreadPoolExecutor(1) as pool, allocator.allocate(0), allocator.allocate(1), allocator.allocate(4):
        pool.submit(run_second_task)
        events.append("first task finished")
    assert events == ["first task finished", "second task started"]


@linux_only
def test_a_one_thread_dask_cluster_works_and_does_not_limit_the_client(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    script = """
        import joblib
        from distributed import Client, LocalCluster
        from synoro.threads import thread_count
        X = rng.normal(size=(90, 3))
        options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
        with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
            with joblib.parallel_config("dask"):
                accuracy = evaluate(SVC(), X, X[:, 0] > 0, cv=3)["accuracy"]
            print(accuracy > 0.8, client.submit(thread_count, None).result(), thread_count(None))
        print(thread_count(None))
    """
    assert run(script) == f"True 1 {joblib.cpu_count()}\n{joblib.cpu_count()}"
