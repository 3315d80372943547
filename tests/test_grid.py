"""Each invariance and each kind of fault, against every estimator that it can touch."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synoro as sy
from numpy.testing import assert_allclose, assert_array_equal
from processes import linux_only, run
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

MEMBERS = [("tree", sy.DecisionTreeClassifier(max_depth=3)), ("logit", sy.LogisticRegression())]
EXACT = [
    *(kind(gamma=0.3, tol=1e-7) for kind in (sy.SVC, sy.NuSVC, sy.SVR, sy.NuSVR, sy.OneClassSVM)),
    *(kind() for kind in (sy.KNeighborsClassifier, sy.KNeighborsRegressor, sy.NearestNeighbors)),
    *(kind() for kind in (sy.LinearRegression, sy.PolynomialRegression, sy.Logit, sy.NaiveBayes)),
    sy.LogisticRegression(tol=1e-9),
    *(kind(max_depth=3) for kind in (sy.DecisionTreeClassifier, sy.DecisionTreeRegressor)),
    sy.AdaBoostClassifier(n_estimators=5),
    sy.VotingClassifier(MEMBERS, voting="soft"),
    sy.CostSensitiveClassifier(sy.LogisticRegression(tol=1e-9)),
]
NETWORKS = [kind(5, max_iter=5, random_state=0) for kind in (sy.MLPClassifier, sy.MLPRegressor)]
ALL = [
    *EXACT,
    *NETWORKS,
    *(kind(5, random_state=0) for kind in (sy.RandomForestClassifier, sy.RandomForestRegressor)),
    *(kind(n_estimators=5, random_state=0) for kind in (sy.BaggingClassifier, sy.BaggingRegressor)),
    sy.StackingClassifier(MEMBERS),
    sy.ResampledClassifier(sy.NaiveBayes(), random_state=0),
    sy.TableEncoder(),
    sy.GridSearchCV(sy.SVC(gamma=0.3), {"C": [1, 10]}, cv=2),
    sy.EvolutionarySearchCV(n_iter=3, cv=2),
    sy.EvolvedNetworkClassifier(population=6, generations=4),
    sy.SequentialClassifier(*dict(MEMBERS).values()),
    sy.ClusterClassifier(mode="experts", n_clusters=2),
    sy.NeuroFuzzyClassifier(max_iter=5),
    sy.SelectedEnsemble(MEMBERS),
]


def among(models):
    return pytest.mark.parametrize("model", models, ids=lambda model: type(model).__name__)


def table(model, rows=120, columns=3):
    """Multiples of 1/256, which float32 holds exactly and which an offset does not round."""
    rng = np.random.default_rng(rows)
    X = rng.integers(-400, 400, (rows, columns)) / 256
    y = X[:, 0] - X[:, 1] ** 2 + rng.normal(size=rows)
    return X, y if is_regressor(model) else np.where(y > -0.5, "good", "bad")


def answer(model, X):
    """The finest that it gives."""
    name = next(
        name
        for name in ("predict_proba", "decision_function", "predict", "kneighbors", "transform")
        if hasattr(model, name)
    )
    return np.column_stack(found) if isinstance(found := getattr(model, name)(X), tuple) else found


def fitted_answer(model, X, y, **more):
    return answer(clone(model).fit(X, y, **more), X)


def test_every_estimator_is_in_the_grid():
    public = {name for name in sy.__all__ if hasattr(getattr(sy, name), "fit")}
    assert public == {type(model).__name__ for model in ALL}


@among(ALL)
def test_layout_byte_order_alignment_and_batches_change_nothing(model):
    X, y = table(model)
    expected, before = fitted_answer(model, X, y), X.copy()
    odd = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    for form in (
        np.asfortranarray(X),
        X.astype(">f8"),
        X.astype(np.float32),
        odd,
        X.repeat(2, axis=1)[:, ::2],
        X.tolist(),
    ):
        assert_array_equal(fitted_answer(model, form, y), expected)
    fitted = pickle.loads(pickle.dumps(clone(model).fit(X, y)))
    assert_allclose(np.concatenate([answer(fitted, X[row : row + 1]) for row in range(9)]), expected[:9], rtol=1e-12)
    assert_array_equal(X, before)


@among([model for model in ALL if model not in NETWORKS])
def test_a_unix_time_as_an_offset_changes_nothing(model):
    X, y = table(model)
    assert_allclose(fitted_answer(model, X + np.array([1.7e9, 0, 0]), y), fitted_answer(model, X, y), atol=2e-3)


@among([model for model in EXACT if has_fit_parameter(model, "sample_weight")])
def test_a_weight_equals_repeating_or_dropping_a_row(model):
    X, y = table(model)
    weights = np.arange(len(y)) % 3
    repeated = clone(model).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(fitted_answer(model, X, y, sample_weight=weights), answer(repeated, X), atol=1e-4)


@among([model for model in ALL if is_classifier(model)])
def test_labels_are_only_names_and_predictions_follow_probabilities(model):
    X, y = table(model)
    fitted = clone(model).fit(X, y)
    assert_array_equal(clone(model).fit(X, np.where(y == "good", 7, -2)).predict(X) == 7, fitted.predict(X) == "good")
    if hasattr(fitted, "predict_proba"):
        assert_array_equal(fitted.classes_[fitted.predict_proba(X).argmax(axis=1)], fitted.predict(X))


@among(ALL)
def test_levels_are_matched_by_value(model):
    X, y = table(model)
    frame = pd.DataFrame({"x": X[:, 0], "housing": np.where(X[:, 1] > 0, "own", "rent")})
    fitted, row = clone(model).fit(frame, y), frame[frame["housing"] == "rent"][:1]
    for level in pd.Categorical(["rent"]), " Rent":
        assert_array_equal(answer(fitted, row.assign(housing=level)), answer(fitted, row))
    with pytest.warns(UserWarning, match="'boat'"):
        assert np.isfinite(answer(fitted, row.assign(housing="boat"))).all()


@among(ALL)
def test_bad_values_are_refused_and_leave_the_model_as_it_was(model):
    X, y = table(model)
    fitted = clone(model).fit(X, y)
    expected, gaps = answer(fitted, X), [] if get_tags(model).input_tags.allow_nan else [np.nan]
    for value in np.inf, *gaps:
        spoilt = X.copy()
        spoilt[:, 1] = value
        with pytest.raises(ValueError, match=r"(?i)inf|nan"):
            answer(fitted, spoilt)
    for rows, targets in (X[:0], y[:0]), (X * np.array([1, 1, np.inf]) + 1, y):
        with pytest.raises(ValueError, match=r"(?i)inf|0 sample|samples=0|no rows"):
            fitted.fit(rows, targets)
    assert_array_equal(answer(fitted, X), expected)


@among(ALL)
def test_a_refit_forgets_the_last_fit(model):
    (X, y), (other, targets) = table(model), table(model, 90, 5)
    used = clone(model).fit(pd.DataFrame(other).add_prefix("c"), targets)
    answer(used, pd.DataFrame(other).add_prefix("c"))
    assert_array_equal(answer(used.fit(X, y), X), fitted_answer(model, X, y))
    assert not hasattr(used, "feature_names_in_")


@among(ALL)
def test_python_threads_may_fit_and_predict_at_once(model):
    X, y = table(model, 600)
    shared = clone(model).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(answer, shared, X) for _ in range(4)] + [
            pool.submit(fitted_answer, model, X, y) for _ in range(3)
        ]
    for call in calls:
        assert_array_equal(call.result(), answer(shared, X))


GRID = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); from test_grid import *"


@linux_only
def test_every_estimator_works_in_a_forked_child():
    assert (
        run(f"""
        {GRID}
        expected = [fitted_answer(model, *table(model, 3000, 12)) for model in ALL]
        if not os.fork():
            signal.alarm(120)
            again = [fitted_answer(model, *table(model, 3000, 12)) for model in ALL]
            os._exit(not all(map(np.array_equal, again, expected)))
        print(os.wait()[1])
    """)
        == "0"
    )


@linux_only
def test_ctrl_c_stops_every_fit_and_leaves_the_model_as_it_was():
    finished_anyway = run(f"""
        {GRID}
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for model in ALL:
            (X, y), large = table(model), table(model, 200_000, 30)
            fitted = clone(model).fit(X, y)
            expected = answer(fitted, X)
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.01)
                fitted.fit(*large)
                signal.setitimer(signal.ITIMER_REAL, 0)
                print(type(model).__name__)
            except KeyboardInterrupt:
                assert np.array_equal(answer(fitted, X), expected), model
    """)
    assert "SVC" not in finished_anyway.split()
