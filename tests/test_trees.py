"""Trees against brute force, scikit-learn and hand calculations."""

from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sklearn.tree
import synoro as sy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import entropy

WEATHER = pd.DataFrame(
    {
        "outlook": [{"s": "sunny", "o": "overcast", "r": "rainy"}[day] for day in "ssorrrossrsoor"],
        "humidity": [85, 90, 86, 96, 80, 70, 65, 95, 70, 80, 70, 90, 75, 91],
        "windy": list("nynnnyynnnyyny"),
    }
)
PLAY = np.array(["no", "yes"])[[0, 0, 1, 1, 1, 0, 1, 0, 1, 1, 1, 1, 1, 0]]


def risk(criterion, y, weights):
    if criterion == "squared_error":
        return weights @ (y - np.average(y, weights=weights)) ** 2
    shares = np.bincount(y, weights) / weights.sum()
    return weights.sum() * (1 - shares @ shares if criterion == "gini" else entropy(shares, base=2))


def divisions(column, is_nominal):
    gaps, values = np.isnan(column), np.unique(column[~np.isnan(column)])
    if is_nominal:
        sides = (np.isin(column, some) for size in range(1, len(values) + 1) for some in combinations(values, size))
    else:
        sides = (column <= value for value in values)
    return [left for side in sides for left in (side, side | gaps)]


@settings(max_examples=100)
@given(
    st.integers(0, 10**6),
    st.sampled_from(
        [
            ("gini", 2),
            ("gini", 2),
            ("gini", 4),
            ("entropy", 2),
            ("entropy", 3),
            ("squared_error", 0),
            ("squared_error", 0),
        ]
    ),
    st.sampled_from([5, 30, 150, 700]),
    st.sampled_from([1, 1, 4]),
    st.booleans(),
)
def test_every_split_is_the_best_by_brute_force(seed, task, rows, least, has_levels):
    (criterion, classes), rng = task, np.random.default_rng(seed)
    kinds = [
        rng.normal(size=rows),
        rng.integers(50, size=rows),
        rng.standard_cauchy(rows).round(1),
        rng.normal(size=rows) * (rng.random(rows) < 0.1),
    ]
    X = np.column_stack(
        [*kinds, np.where(rng.random(rows) < 0.2, np.nan, rng.integers(9, size=rows)), rng.integers(5, size=rows)]
    )
    X[rng.random(rows) < 0.1, 5] = np.nan
    signal = np.nan_to_num(np.tanh(X - X[0])) @ rng.normal(size=6) * rng.random() + rng.standard_t(2, rows)
    y, weights = (
        np.digitize(signal, np.arange(classes - 1)) if classes else signal,
        rng.exponential(size=rows) ** rng.integers(4),
    )
    is_nominal = has_levels and least == 1
    frame = pd.DataFrame(X).astype({5: "category"} if is_nominal else {})
    kind = sy.DecisionTreeClassifier if classes else sy.DecisionTreeRegressor
    model = kind(criterion=criterion, max_depth=2, min_samples_leaf=least).fit(frame, y, weights)
    tree, paths = model.tree_, model.decision_path(frame).toarray().astype(bool)
    assert_array_equal(paths.sum(axis=0), tree.n_node_samples)
    for node in np.flatnonzero(tree.children_left > 0):
        own = paths[:, node]

        def after(left, own=own):
            return sum(risk(criterion, y[own][side], weights[own][side]) for side in (left, ~left))

        every = (left for at in range(6) for left in divisions(X[own, at], is_nominal and at == 5))
        best = min(after(left) for left in every if least <= left.sum() <= len(left) - least)
        before = risk(criterion, y[own], weights[own])
        assert after(paths[own, node + 1]) == pytest.approx(best, abs=1e-8 * before)
        assert tree.impurity[node] * tree.weighted_n_node_samples[node] == pytest.approx(before)


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "DecisionTreeRegressor"])
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 3},
        {"max_leaf_nodes": 9},
        {"ccp_alpha": 0.004, "min_samples_leaf": 70},
        {"min_impurity_decrease": 0.004},
        {"min_samples_leaf": 0.03},
        {"min_samples_split": 300},
        {"min_weight_fraction_leaf": 0.04},
    ],
    ids=str,
)
def test_limits_and_pruning_are_scikit_learns(name, limits):
    rng = np.random.default_rng(1)
    X, weights = rng.normal(size=(2000, 5)).astype("f4"), rng.uniform(0.5, 2, 2000)
    y = np.digitize(X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=2000) / 2, [-0.5, 0.5])
    ours, theirs = (
        getattr(module, name)(**{"min_samples_leaf": 12, **limits}).fit(X, y, weights) for module in (sy, sklearn.tree)
    )
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)
    paths = [model.cost_complexity_pruning_path(X, y, weights) for model in (ours, theirs)]
    assert_allclose(*([path.ccp_alphas, path.impurities] for path in paths), atol=1e-12)
    assert ours.set_params(ccp_alpha=paths[0].ccp_alphas[-1]).fit(X, y, weights).get_n_leaves() == 1


def test_gain_ratio_by_hand():
    # Of 8 against 8, column 0 parts (7, 2) from (1, 6): a gain of 0.311 bits, on a split of 0.989, for 0.315.
    # Column 1 parts (4, 0) from (4, 8): a gain of 0.311 too, but on a split of 0.811, for 0.384.
    # Column 2 parts (1, 0) from (7, 8), with a gain below the mean.
    y = np.arange(16) >= 8
    X = np.column_stack([np.isin(range(16), [7, *range(10, 16)]), np.arange(16) >= 4, np.arange(16) >= 1])
    gains = [
        1 - sum(side.mean() * entropy(np.bincount(y[side]), base=2) for side in (column, ~column)) for column in X.T
    ]
    assert_allclose(gains, [0.3113, 0.3113, 0.0655], atol=1e-4)
    assert {
        sy.DecisionTreeClassifier(criterion="gain_ratio", max_depth=1, random_state=seed).fit(X, y).tree_.feature[0]
        for seed in range(9)
    } == {1}
    X[9, 0] = True  # Now (7, 1) from (1, 7): a gain of 0.456, for a ratio of 0.456.
    assert sy.DecisionTreeClassifier(criterion="gain_ratio", max_depth=1).fit(X, y).tree_.feature[0] == 0


def test_tiny_steps_and_large_targets_take_one_split():
    X, is_high = 1 + 1e-9 * np.arange(40)[:, None], np.arange(40) >= 17
    for model, y in (
        (sy.DecisionTreeClassifier(), is_high),
        (sy.DecisionTreeRegressor(), 1e9 + is_high),
        (sy.DecisionTreeRegressor(), 1e250 * is_high),
    ):
        assert model.fit(X, y).get_n_leaves() == 2
        assert_array_equal(model.predict(X), y)
    adjacent = np.array([[1.0], [np.nextafter(1, 2)], [1.7e308], [1.79e308]])
    assert_array_equal(sy.DecisionTreeClassifier().fit(adjacent, [0, 1, 0, 1]).predict(adjacent), [0, 1, 0, 1])


@pytest.mark.parametrize(
    "model",
    [sy.DecisionTreeClassifier(), sy.DecisionTreeRegressor(), sy.RandomForestClassifier(5, random_state=0)],
    ids=repr,
)
def test_sparse_rows_and_threads_give_the_same_trees(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 30)) * (rng.random((6000, 30)) < np.linspace(0.01, 0.6, 30))
    y = np.digitize(X.sum(axis=1) + rng.normal(size=6000), [-1, 1])
    expected = model.set_params(n_jobs=1).fit(X, y).apply(X)
    assert_array_equal(model.set_params(n_jobs=2).fit(X, y).apply(X), expected)
    assert_array_equal(model.fit(sparse.csr_array(X), y).apply(sparse.csc_array(X)), expected)


def test_a_very_deep_tree_needs_no_recursion():
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    model = sy.DecisionTreeClassifier().fit(X, y)
    assert (model.get_depth(), model.score(X, y), len(model.rules().to_frame())) == (2999, 1, 3000)


def test_rules_are_in_the_users_names():
    model = sy.DecisionTreeClassifier(max_depth=2).fit(WEATHER, PLAY)
    assert str(model.rules()).splitlines() == [
        "outlook in {rainy, sunny}",
        "|  humidity <= 82.5: yes (80% of 5 rows)",
        "|  humidity > 82.5: no (80% of 5 rows)",
        "outlook = overcast: yes (100% of 4 rows)",
    ]
    assert (
        model.rules().to_frame().loc[model.apply(WEATHER[:1]), "rule"].item()
        == "outlook in {rainy, sunny} and humidity > 82.5"
    )
    assert len(model.plot().texts) == 5 + 4
    plt.close("all")


def test_gaps_and_unseen_levels():
    frame = pd.DataFrame({"x": [1, 2, np.nan, 8, 9, 9, 9], "c": ["a"] * 7})
    model = sy.DecisionTreeClassifier().fit(frame, [0, 0, 0, 1, 1, 1, 1])
    assert str(model.rules()).startswith("x <= 5 or missing: 0")
    assert model.predict(frame).tolist() == [0, 0, 0, 1, 1, 1, 1]
    assert "x is missing: 1" in str(model.fit(frame, np.arange(7) * frame["x"].isna() // 2).rules())
    model.fit(WEATHER[["outlook"]], WEATHER["outlook"] == "overcast")
    with pytest.warns(UserWarning, match="match no single"):
        assert not model.predict(pd.DataFrame({"outlook": ["foggy", None]})).any()
    with pytest.raises(ValueError, match="infinity in row 0, column 'x'"):
        model.fit(frame.assign(x=np.inf), range(7))


def test_a_forest_on_very_sparse_rows_answers_as_on_dense_ones():
    rng = np.random.default_rng(0)
    X = sparse.random_array((600, 2500), density=0.01, format="csr", rng=rng, data_sampler=rng.standard_normal)
    y = X @ rng.normal(size=2500) > 0
    X.data[::50] = np.nan
    forest = sy.RandomForestClassifier(10, random_state=0).fit(X[:400], y[:400])
    answers = forest.predict_proba(X)
    assert_array_equal(answers, forest.predict_proba(X.toarray()))
    assert_array_equal(answers[:1], forest.predict_proba(X[:1]))
    assert_array_equal(answers, forest.fit(X[:400].toarray(), y[:400]).predict_proba(X))
