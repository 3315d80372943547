"""Threads, signals, forks and memory. Each test that needs a process of its own gets one."""

import os
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
import synoro
from numpy.testing import assert_array_equal
from oracle import table
from processes import linux_only, run
from synoro.threads import thread_count


@linux_only
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_long_calls_and_leaves_no_half_fitted_model(n_jobs):
    # The signal comes from a Python thread, which can only run because the GIL is released.
    script = f"""
        X, y = rng.normal(size=(600_000, 30)), rng.integers(2, size=600_000)
        model, fitted = synoro.SVC(n_jobs={n_jobs}), synoro.SVR(n_jobs={n_jobs}).fit(X[:20_000], y[:20_000])
        for call in lambda: model.fit(X, y), lambda: fitted.predict(X):
            threading.Timer(0.4, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                call()
            except KeyboardInterrupt:
                print("stopped")
        print([name for name in vars(model) if name.endswith("_")], model.fit(X[:9], y[:9]).shape_fit_)
    """
    assert run(script) == "stopped\nstopped\n[] (9, 30)"


@linux_only
def test_a_forked_child_can_fit():
    script = """
        X, y = rng.normal(size=(3000, 5)), rng.integers(2, size=3000)
        model = synoro.SVC(n_jobs=2).fit(X, y)
        expected = model.decision_function(X)
        if os.fork() == 0:
            signal.alarm(100)
            os._exit(int((model.fit(X, y).decision_function(X) != expected).any()))
        print(os.wait()[1])
    """
    assert run(script) == "0"


@linux_only
def test_memory_is_bounded_for_a_long_table():
    script = """
        X = rng.normal(size=(200_000, 10))
        model = synoro.SVC().fit(X, X[:, 0] + X[:, 1] ** 2 + 0.1 * rng.normal(size=200_000) > 1)
        model.predict(X)
        print(peak_megabytes())
    """
    assert float(run(script)) < 600


@linux_only
def test_cache_size_bounds_memory_and_sparse_input_stays_sparse():
    script = """
        from scipy import sparse
        X = sparse.random_array((20_000, 1_000_000), density=2e-5, format="csr", rng=0)
        before = peak_megabytes()
        synoro.SVC(cache_size=100).fit(X, np.arange(20_000) % 2).predict(X[:100])
        print(peak_megabytes() - before)
    """
    assert float(run(script)) < 220


@linux_only
def test_running_out_of_memory_is_a_memory_error():
    script = """
        X, y = rng.normal(size=(100_000, 400)), rng.integers(2, size=100_000)
        synoro.SVC().fit(X[:2000], y[:2000])
        limit_address_space(150)
        for call in lambda: synoro.SVC().fit(X, y), lambda: synoro.kernel_matrix(X):
            try:
                call()
            except MemoryError:
                print("refused")
    """
    assert run(script) == "refused\nrefused"


def test_python_threads_can_fit_and_predict_at_once():
    X, y = table("SVC", 2000)
    shared = synoro.SVC().fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda turn: (shared if turn % 2 else synoro.SVC().fit(X, y)).predict(X), range(8)))
    assert_array_equal(answers, [shared.predict(X)] * 8)


def test_thread_counts(monkeypatch):
    # An earlier Dask cluster leaves this variable, which marks OMP_NUM_THREADS=1 as a setting for its workers.
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = joblib.cpu_count()
    assert [thread_count(n) for n in (None, -1, -2, 3, -1000)] == [cores, cores, max(1, cores - 1), 3, 1]
    monkeypatch.setitem(os.environ, "OMP_NUM_THREADS", "1")
    assert thread_count(None) == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_joblib_workers_share_the_cores(monkeypatch, backend):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    counts = joblib.Parallel(2, backend)(joblib.delayed(thread_count)(None) for _ in range(2))
    assert sum(counts) <= max(2, joblib.cpu_count())
