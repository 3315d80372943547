"""Trees, Bayes, networks and the wrappers as scikit-learn estimators, and the invariances that they share."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.ensemble
import sklearn.neural_network
import sklearn.tree
import synoro as sy
from numpy.testing import assert_allclose, assert_array_equal
from processes import linux_only, run
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import parametrize_with_checks

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

MEMBERS = [("tree", sy.DecisionTreeClassifier()), ("logit", sy.LogisticRegression())]
EXACT = [
    sy.DecisionTreeClassifier(),
    sy.DecisionTreeClassifier(criterion="gain_ratio"),
    sy.DecisionTreeRegressor(),
    sy.NaiveBayes(),
    sy.NaiveBayes(structure="tan"),
    sy.AdaBoostClassifier(n_estimators=10),
]
WRAPPERS = [
    sy.VotingClassifier(MEMBERS),
    sy.VotingClassifier(MEMBERS, voting="dempster-shafer"),
    sy.CostSensitiveClassifier(sy.LogisticRegression()),
]
RANDOM = [
    sy.RandomForestClassifier(8, random_state=0),
    sy.RandomForestRegressor(8, random_state=0),
    sy.BaggingClassifier(random_state=0),
    sy.BaggingClassifier(sy.NaiveBayes(), 4, voting="borda", random_state=0),
    sy.BaggingRegressor(max_features=0.9, n_estimators=20, random_state=0),
    sy.MLPClassifier(20, learning_rate_init=0.02, max_iter=60, random_state=0),
    sy.MLPRegressor(20, learning_rate_init=0.02, max_iter=60, random_state=0),
    sy.StackingClassifier(MEMBERS),
    sy.ResampledClassifier(sy.LogisticRegression(), random_state=0),
    sy.CostSensitiveClassifier(sy.SVC()),
]
ALL = EXACT + WRAPPERS + RANDOM


def expected_failures(model):
    checks = ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"]
    return (
        dict.fromkeys(checks, "rows, folds or batches are drawn at random") if repr(model) in map(repr, RANDOM) else {}
    )


@parametrize_with_checks(ALL, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("module", [sklearn.tree, sklearn.ensemble, sklearn.neural_network])
def test_defaults_are_scikit_learns(module):
    for name in set(module.__all__) & set(sy.__all__):
        arguments = [[]] if name.startswith(("Voting", "Stacking")) else []
        theirs, ours = (getattr(library, name)(*arguments).get_params() for library in (module, sy))
        assert theirs.items() <= ours.items()


def mixed(rows=400):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"age": rng.integers(80, size=rows) / 16, "city": rng.choice(list("abcd"), rows), "z": rng.normal(size=rows)}
    )
    return frame, np.digitize(frame["age"] + 2 * (frame["city"] == "b") + rng.normal(size=rows) / 2, [3, 5])


@pytest.mark.parametrize("model", ALL, ids=repr)
def test_frames_threads_pickles_and_label_names_change_nothing(model):
    frame, y = mixed()
    fitted = clone(model).fit(frame, y)
    expected = fitted.predict(frame)
    assert fitted.score(frame, y) > 0.6
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(frame[frame.columns[::-1]]), expected)
    assert_allclose([fitted.predict(frame[at : at + 1])[0] for at in range(5)], expected[:5], rtol=1e-12)
    alone = clone(model).set_params(**{"n_jobs": 1} if "n_jobs" in model.get_params() else {})
    for other in pl.from_pandas(frame), pa.Table.from_pandas(frame):
        assert_array_equal(alone.fit(other, y).predict(other), expected)
    if is_classifier(model):
        names = np.array(["high", "low", "mid"])
        assert_array_equal(clone(model).fit(frame, names[y]).predict(frame), names[expected])
    if hasattr(fitted, "predict_proba"):
        assert_array_equal(fitted.predict_proba(frame).argmax(axis=1), expected)


@pytest.mark.parametrize("model", [*EXACT, *RANDOM[:5]], ids=repr)
@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 1), (0, 2.0**-600), (0, 2.0**600)])
def test_offsets_and_units_change_nothing(model, offset, unit):
    frame, y = mixed()
    moved, method = (
        frame.assign(age=frame["age"] * unit + offset),
        "predict_proba" if is_classifier(model) else "predict",
    )
    assert_allclose(
        *(getattr(clone(model).fit(each[:300], y[:300]), method)(each) for each in (frame, moved)), atol=1e-12
    )


@pytest.mark.parametrize("model", EXACT + WRAPPERS, ids=repr)
def test_weights_equal_repeated_rows(model):
    frame, y = mixed()
    counts = np.random.default_rng(0).integers(3, size=len(y))
    weighted, repeated = (
        clone(model).fit(frame, y, counts),
        clone(model).fit(frame.loc[frame.index.repeat(counts)], y.repeat(counts)),
    )
    assert_allclose(weighted.predict(frame), repeated.predict(frame))


@linux_only
def test_ctrl_c_stops_long_fits():
    script = """
        import time
        X, y = rng.normal(size=(400_000, 30)), rng.integers(2, size=400_000)
        names = "DecisionTreeClassifier RandomForestClassifier BaggingClassifier AdaBoostClassifier MLPClassifier"
        for model in [getattr(synoro, name)() for name in names.split()]:
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                model.fit(X, y)
                time.sleep(1)
            except KeyboardInterrupt:
                print([name for name in vars(model) if name.endswith("_")], end="")
    """
    assert run(script) == "[]" * 5
