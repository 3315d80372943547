"""Small problems run on one BLAS thread, and the process's setting is restored."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from processes import linux_only, run
from synoro._blas import get_threadpool_controller, limit_blas_threads


def get_blas_thread_counts():
    return {library["num_threads"] for library in get_threadpool_controller().select(user_api="blas").info()}


@pytest.fixture
def two_blas_threads():
    with get_threadpool_controller().limit(limits=2, user_api="blas"):
        if get_blas_thread_counts() != {2}:
            pytest.skip("this BLAS has no adjustable threads")
        yield


def test_only_small_problems_are_limited(two_blas_threads):
    with limit_blas_threads(10**6):
        assert get_blas_thread_counts() == {1}
    with limit_blas_threads(10**12):
        assert get_blas_thread_counts() == {2}


def test_the_thread_count_is_restored_after_an_exception(two_blas_threads):
    with pytest.raises(KeyboardInterrupt), limit_blas_threads():
        raise KeyboardInterrupt
    assert get_blas_thread_counts() == {2}


def test_overlapping_limits_last_until_the_last_one_ends(two_blas_threads):
    second_started = threading.Event()
    first_ended = threading.Event()

    def hold_second_limit():
        with limit_blas_threads():
            second_started.set()
            first_ended.wait(60)
            return get_blas_thread_counts()

    with ThreadPoolExecutor(1) as pool:
        with limit_blas_threads():
            counts_in_second = pool.submit(hold_second_limit)
            second_started.wait(60)
        first_ended.set()
    assert counts_in_second.result() == {1}
    assert get_blas_thread_counts() == {2}


@linux_only
def test_small_fits_never_wake_the_blas_threads(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    script = """
        import pathlib, time, warnings
        import scipy.linalg
        warnings.simplefilter("ignore")
        other_threads = [path for path in pathlib.Path("/proc/self/task").iterdir() if path.name != str(os.getpid())]
        blas_threads = [path for path in other_threads if "jemalloc" not in (path / "comm").read_text()]
        def count_sleeps():
            while any("(sleeping)" not in (path / "status").read_text() for path in blas_threads):
                time.sleep(0.01)
            lines = [line for path in blas_threads for line in (path / "status").read_text().splitlines()]
            return sum(int(line.split()[1]) for line in lines if line.startswith("voluntary_ctxt_switches"))
        X = rng.normal(size=(600, 130))
        target = X[:, 0] + rng.normal(size=600)
        y = target > 0
        fits = {
            "network": lambda: MLPClassifier(4, solver="lbfgs", max_iter=5).fit(X, y),
            "fuzzy rules": lambda: NeuroFuzzyClassifier(max_iter=5).fit(X, y),
            "clusters": lambda: ClusterClassifier().fit(X, y),
            "calibration": lambda: SVC(probability=True).fit(X, y),
            "logistic": lambda: LogisticRegression().fit(X, y),
            "logit": lambda: Logit(firth=True).fit(X, y).summary(),
            "robust errors": lambda: str(LinearRegression(covariance="robust").fit(X[:, :9], target).summary()),
            "diagnostics": lambda: LinearRegression().fit(X, target).diagnostics(X, target),
            "underdetermined": lambda: LinearRegression().fit(X[:70], target[:70]),
        }
        for name, fit in fits.items():
            sleeps_before = count_sleeps()
            fit()
            if count_sleeps() != sleeps_before:
                print(name)
    """
    assert run(script) == ""
