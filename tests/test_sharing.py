"""Shared work changes no answer, and lets no held-out row into a model."""

import os

import numpy as np
import pandas as pd
import pytest
import synoro as sy
from numpy.testing import assert_allclose, assert_array_equal
from processes import linux_only, run
from scipy import sparse
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold, LeaveOneOut, ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from synoro.resampling import Data, Split, fit_on_splits, sharing_for


def table(rows, columns, classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    signal = X[:, 0] + X[:, 1] ** 2 + 0.5 * rng.normal(size=rows)
    X[-10:] = X[:10]
    return X, signal.argsort().argsort() * classes // rows if classes else signal


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


PENALTIES = [0.1, 1, 300, 10]


@pytest.mark.parametrize(("columns", "form"), [(5, np.array), (30, np.array), (120, np.array), (120, sparse.csr_array)])
@pytest.mark.parametrize(
    ("model", "grid", "classes"),
    [
        (sy.SVC(), {"C": PENALTIES, "gamma": ["scale", 0.002, 0.3]}, 2),
        (sy.SVC(class_weight="balanced", decision_function_shape="ovo"), {"C": PENALTIES, "gamma": [0.01, 0.1]}, 4),
        (sy.SVC(multi_class="ovr", kernel="poly", coef0=1), {"C": [0.1, 1, 10], "gamma": [0.01, 0.03]}, 3),
        (sy.SVC(), {"C": [0.01, 0.1, 1], "kernel": ["linear", "inverse_multiquadric", "sigmoid"]}, 2),
        (sy.SVC(gamma=1), {"C": [1, np.inf, 5]}, 2),
        (sy.SVR(), {"C": PENALTIES, "epsilon": [0.05, 0.5]}, 0),
        (sy.NuSVC(), {"nu": [0.4, 0.5, 0.8]}, 2),
        (sy.NuSVR(), {"nu": [0.2, 0.7], "C": [1, 5]}, 0),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else "",
)
def test_each_svm_is_the_one_that_a_lone_fit_gives(model, grid, classes, columns, form):
    X, y = table(330, columns, classes)
    X, y = (form(X[:-10]), y[:-10]) if np.inf in grid.get("C", ()) else (form(X), y)
    candidates = [clone(model).set_params(tol=1e-5, **point) for point in ParameterGrid(grid)]
    splits = [Split(train, test, len(y)) for train, test in KFold(4).split(y)]
    shared, serial = (
        fit_on_splits(
            candidates, Data(X, y), splits, lambda trial: values(trial.model, trial.fold.X_test), n_jobs=n_jobs
        )
        for n_jobs in (3, 1)
    )
    for candidate, outcomes, again in zip(candidates, shared, serial, strict=True):
        for split, outcome, other in zip(splits, outcomes, again, strict=True):
            assert_array_equal(outcome.response, other.response)
            assert_allclose(
                outcome.response, values(candidate.fit(X[split.train], y[split.train]), X[split.test]), atol=1e-3
            )


def test_a_wild_held_out_row_does_not_reach_gamma():
    X, y = table(100, 120, 2)
    X[0] *= 1000
    gammas = fit_on_splits(
        [sy.SVC(C=C) for C in PENALTIES],
        Data(X, y),
        [Split(None, [1], 100), Split(None, [0], 100)],
        lambda trial: trial.model.gamma_,
    )
    assert_allclose([outcomes[1].response for outcomes in gammas], 1 / (120 * X[1:].var()))


@pytest.mark.parametrize("columns", [4, 30, 100])
@pytest.mark.parametrize(
    ("model", "classes", "is_short"),
    [
        (sy.SVC(C=5, gamma=0.1, class_weight={1: 2}), 2, True),
        (sy.SVC(C=1e-3, gamma="auto"), 2, True),
        (sy.SVC(kernel="linear", C=0.3), 3, True),
        (sy.SVC(gamma=0.1, multi_class="ovr"), 3, True),
        (sy.SVR(gamma=0.1, epsilon=0.5), 0, True),
        (sy.KNeighborsClassifier(4, weights="distance"), 3, True),
        (sy.KNeighborsRegressor(metric="cosine"), 0, True),
        (sy.SVC(), 2, False),
        (sy.SVC(gamma=0.1, class_weight="balanced"), 2, False),
        (sy.KNeighborsClassifier(scale="range"), 2, False),
        (sy.KNeighborsClassifier(metric="gower"), 2, False),
    ],
    ids=str,
)
def test_leave_one_out(model, classes, is_short, columns):
    X, y = table(60, columns, classes)
    is_svm = hasattr(model, "tol")
    model = clone(model).set_params(tol=1e-6) if is_svm else model
    weights = np.random.default_rng(0).integers(1, 3, size=60) if is_svm else None
    assert (sharing_for(model).leave_one_out(model, Data(X, y)) is not None) == is_short
    result = sy.evaluate(model, X, y, LeaveOneOut(), sample_weight=weights)
    for row, kept in enumerate(~np.eye(60, dtype=bool)):
        alone = clone(model).fit(X[kept], y[kept], *([weights[kept]] if is_svm else []))
        if is_svm and classes:
            assert_allclose(result.scores[row], alone.decision_function(X[[row]])[0], atol=1e-4)
        assert result.predictions[row] == pytest.approx(alone.predict(X[[row]])[0], abs=1e-4)


def test_a_row_with_its_own_level_is_left_out_with_it():
    X, y = table(40, 2, 2)
    frame = pd.DataFrame({"x": X[:, 0], "level": ["lone", *"abc" * 13]})
    result = sy.evaluate(sy.SVC(gamma=1, tol=1e-6), frame, y, "loo")
    with pytest.warns(UserWarning, match="'lone'"):
        assert result.scores[0] == pytest.approx(
            sy.SVC(gamma=1, tol=1e-6).fit(frame[1:], y[1:]).decision_function(frame[:1])[0], abs=1e-4
        )


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_leading_steps_are_fitted_once_for_each_fold(n_jobs):
    fits = []

    class Counted(StandardScaler):
        def fit(self, X, y=None):
            fits.append(len(X))
            return super().fit(X)

    grid = {"svc__C": PENALTIES, "svc__gamma": [0.1, 1, 3], "counted__with_std": [True, False]}
    sy.GridSearchCV(make_pipeline(Counted(), sy.SVC()), grid, n_jobs=n_jobs).fit(*table(100, 3, 2))
    assert fits == [80] * 10 + [100]


def test_one_query_answers_every_k(monkeypatch):
    asked, nearest = [], sy.neighbors.index.Index.nearest
    monkeypatch.setattr(
        sy.neighbors.index.Index,
        "nearest",
        lambda self, rows, k, threads: asked.append(k) or nearest(self, rows, k, threads),
    )
    sy.GridSearchCV(sy.KNeighborsClassifier(), {"n_neighbors": [1, 9, 3], "weights": ["uniform", "distance"]}).fit(
        *table(100, 3, 2)
    )
    assert asked == [9] * 5


@linux_only
def test_ctrl_c_stops_every_thread_of_a_search():
    script = """
        X, y = rng.normal(size=(300_000, 30)), rng.integers(2, size=300_000)
        signal.siginterrupt(signal.SIGINT, False)  # As importing Polars does.
        search = synoro.GridSearchCV(synoro.SVC(), {"gamma": [0.1, 1]}, n_jobs=2)
        threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            search.fit(X, y)
        except KeyboardInterrupt:
            print("stopped")
        for thread in threading.enumerate():
            if thread.name.startswith("synoro"):
                thread.join(60)
                assert not thread.is_alive()
        print([name for name in vars(search) if name.endswith("_")])
    """
    assert run(script) == "stopped\n[]"


@linux_only
def test_a_grid_on_fifty_thousand_rows_is_bounded_in_memory():
    script = """
        X = rng.normal(size=(50_000, 8))
        synoro.GridSearchCV(synoro.SVC(), {"C": [1, 3, 10]}, cv=3, n_jobs=2).fit(X, X[:, 0] > X[:, 1] ** 2)
        print(peak_megabytes())
    """
    assert float(run(script)) < 1000


def test_other_libraries_move_to_processes_when_the_work_is_long(monkeypatch):
    monkeypatch.setattr("synoro.resampling.workers._WORTH_PROCESSES", 0)
    splits = [Split(None, [row], 30) for row in range(4)]
    [outcomes] = fit_on_splits(
        [DummyClassifier()], Data(*table(30, 2, 2)), splits, lambda trial: (trial.split, os.getpid()), n_jobs=2
    )
    assert [(split, process == os.getpid()) for split, process in (o.response for o in outcomes)] == [
        (0, True),
        (1, False),
        (2, False),
        (3, False),
    ]
