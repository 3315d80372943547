"""Distances for levels, numbers and gaps, and weights on columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import synoro
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

TRAIN = pd.DataFrame({"age": [20, 30, 60, np.nan], "home": ["own", "rent", "own", None]})
CLASSES = ["good", "bad", "bad", "good"]
QUERY = pd.DataFrame({"age": [40], "home": ["own"]})


def all_distances(X, Q, y=None, **parameters):
    return synoro.NearestNeighbors(**parameters).fit(X, y).kneighbors_graph(Q, len(X), "distance").toarray()


# The range of age is 40, and its variance 2600 / 9. Half of "own" is good, and none of "rent".
@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, [0.5, (1 / 16 + 1) ** 0.5, 0.5, 2**0.5]),
        ({"metric": "heom", "p": 1}, [0.5, 1.25, 0.5, 2]),
        ({"feature_weights": {"home": 4}}, [0.5, (1 / 16 + 4) ** 0.5, 0.5, 5**0.5]),
        ({"metric": "overlap"}, [1, 2, 1, 2]),
        ({"metric": "gower"}, [0.25, 0.625, 0.25, 1]),
        ({"metric": "gower", "feature_weights": [3, 1]}, [1.5 / 4, 1.75 / 4, 1.5 / 4, 1]),
        ({"metric": "hvdm"}, np.sqrt([3600 / 41600, 900 / 41600 + 0.5, 3600 / 41600, 2])),
    ],
)
def test_by_hand(algorithm, parameters, expected):
    assert_allclose(all_distances(TRAIN, QUERY, CLASSES, algorithm=algorithm, **parameters), [expected])


def mixed_table(seed, rows, gaps):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "a": rng.normal(size=rows) - 50,
            "b": rng.choice(list("xyz"), rows),
            "c": rng.exponential(size=rows) + 1.7e9,
            "d": rng.choice(list("pqrst"), rows),
            "e": rng.normal(size=rows),
        }
    )
    return table.mask(rng.random(table.shape) < gaps), rng.integers(rng.choice([2, 7]), size=rows)


def by_definition(metric, X, Q, y, weights):
    sizes, gaps = [], []
    for name, column in X.items():
        ours, theirs = Q[name].to_numpy()[:, None], column.to_numpy()
        gaps.append(pd.isna(ours) | pd.isna(theirs))
        if metric == "hvdm" and name in "bd":
            shares = pd.crosstab(column, y, normalize="index")
            sizes.append(
                np.linalg.norm(shares.reindex(Q[name]).to_numpy()[:, None] - shares.reindex(column).to_numpy(), axis=2)
            )
        elif metric == "overlap" or name in "bd":
            sizes.append(ours != theirs)
        else:
            span = 4 * (column - column.min()).std(ddof=0) if metric == "hvdm" else column.max() - column.min()
            sizes.append(np.abs(ours - theirs) / span)
    sizes, gaps = np.stack(sizes, axis=2), np.stack(gaps, axis=2)
    if metric == "gower":
        totals = ~gaps @ weights
        return np.divide(np.where(gaps, 0, sizes) @ weights, totals, out=np.ones_like(totals), where=totals > 0)
    sums = np.where(gaps, 1, sizes) ** 2 @ weights
    return sums if metric == "overlap" else np.sqrt(sums)


@pytest.mark.parametrize("metric", ["heom", "hvdm", "gower", "overlap"])
@settings(max_examples=12)
@given(seed=st.integers(0, 999), gaps=st.sampled_from([0, 0.05, 0.5]), k=st.sampled_from([1, 9, 700]))
def test_against_the_definitions(metric, seed, gaps, k):
    (X, y), (Q, _), weights = mixed_table(seed, 700, gaps), mixed_table(seed + 1, 40, 0.2), np.array([1, 2, 1, 0.5, 3])
    tree, brute = (
        synoro.NearestNeighbors(metric=metric, algorithm=algorithm, feature_weights=weights).fit(X, y).kneighbors(Q, k)
        for algorithm in ("kd_tree", "brute")
    )
    assert_array_equal(tree, brute)
    expected = by_definition(metric, X, Q, y, weights)
    assert_allclose(tree[0], np.sort(expected, axis=1)[:, :k], atol=1e-13)
    assert_array_equal(tree[1], np.argsort(expected.round(13), axis=1, kind="stable")[:, :k])


@pytest.mark.parametrize("metric", ["heom", "hvdm", "gower"])
def test_constant_negative_and_empty_columns_with_one_query(metric):
    X = pd.DataFrame({"constant": 5.0, "negative": [-9.0, -5, -1], "empty": np.nan, "level": list("aab")})
    Q = pd.DataFrame({"constant": [8.0, 5], "negative": [-17.0, 1000], "empty": 1.0, "level": "a"})
    alone = all_distances(X, Q[:1], [0, 1, 1], metric=metric)
    assert_array_equal(alone, all_distances(X, Q, [0, 1, 1], metric=metric)[:1])
    first = {"heom": 2**0.5, "hvdm": (64 / (16 * 32 / 3) + 1) ** 0.5, "gower": 1 / 3}[metric]
    assert alone[0, 0] == pytest.approx(first)
    assert (np.isfinite(alone) & (alone > 0)).all()


@pytest.mark.parametrize("metric", ["heom", "hvdm", "gower", "overlap"])
def test_an_unseen_level_counts_as_a_gap(metric):
    with pytest.warns(UserWarning, match="'home'.*'boat'"):
        unseen = all_distances(TRAIN, QUERY.assign(home="boat"), CLASSES, metric=metric)
    assert_array_equal(unseen, all_distances(TRAIN, QUERY.assign(home=None), CLASSES, metric=metric))


def test_the_default_follows_the_table():
    tables = [TRAIN[:3], TRAIN[["age"]], TRAIN[["age"]].to_numpy(), TRAIN[["age"]][:3]]
    assert [synoro.NearestNeighbors().fit(X).effective_metric_ for X in tables] == ["heom"] + ["euclidean"] * 3
    assert_allclose(
        all_distances(TRAIN[:3], QUERY, metric="euclidean", scale="range"), [[0.5, (1 / 16 + 2) ** 0.5, 0.5]]
    )


def test_weights_by_name_and_by_position():
    forms = [[1, 4], {"home": 4}, {1: 4}, pd.Series({"home": 4, "age": 1})]
    assert_array_equal(
        [all_distances(TRAIN, QUERY, feature_weights=form) for form in forms[1:]],
        [all_distances(TRAIN, QUERY, feature_weights=forms[0])] * 3,
    )


@pytest.mark.parametrize("method", ["mutual_information", "relieff"])
@pytest.mark.parametrize("model", [synoro.KNeighborsClassifier, synoro.KNeighborsRegressor])
def test_learned_weights_find_the_useful_columns(method, model):
    X = mixed_table(0, 1500, 0.02)[0].join(
        pd.DataFrame(np.random.default_rng(1).random((1500, 12))).add_prefix("noise")
    )
    y = (X["a"] > -50) * 1 + (X["b"] == "x") * 2
    plain, weighted = (model(feature_weights=weights).fit(X[:1000], y[:1000]) for weights in (None, method))
    assert set(np.argsort(weighted.feature_weights_)[-2:]) == {0, 1}
    assert weighted.score(X[1000:], y[1000:]) > plain.score(X[1000:], y[1000:]) + 0.05


def test_mutual_information_by_hand():
    y = np.arange(80) % 4
    X = np.column_stack([y, y // 2, np.arange(80) // 40])
    scores = np.array([np.log(4) - 9 / 160, np.log(2) - 3 / 160, 0])
    for form in np.asarray, sparse.csr_array:
        model = synoro.KNeighborsClassifier(feature_weights="mutual_information").fit(form(X), y)
        assert_allclose(model.feature_weights_, scores / scores.mean(), atol=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_relieff_against_a_plain_loop(form):
    rng = np.random.default_rng(0)
    X = rng.random((90, 4))
    y = (X[:, 0] > 0.5) * 1 + (X[:, 1] > 0.8) * (X[:, 0] > 0.5)
    shares, scores = np.bincount(y) / 90, np.zeros(4)
    for row in range(90):
        sizes = np.abs(X - X[row]) / np.ptp(X, axis=0)
        order = [other for other in sizes.sum(axis=1).argsort() if other != row]
        for label in range(3):
            mean = sizes[[other for other in order if y[other] == label][:10]].mean(axis=0)
            scores += -mean if label == y[row] else mean * shares[label] / (1 - shares[y[row]])
    scores = scores.clip(0)
    assert_allclose(
        synoro.KNeighborsClassifier(feature_weights="relieff").fit(form(X), y).feature_weights_, scores / scores.mean()
    )


def test_the_raw_adult_table_from_each_library(data):
    path, answers = data / "tables/adult.parquet", []
    for table in pd.read_parquet(path), pl.read_parquet(path), pl.read_parquet(path).to_arrow():
        y, X = (
            np.asarray(table["target"]),
            table.drop(columns="target") if hasattr(table, "iloc") else table.drop(["target"]),
        )
        answers.append(synoro.KNeighborsClassifier(15).fit(X[:39_000], y[:39_000]).predict(X[39_000:]))
    assert answers[0].tolist() == answers[1].tolist() == answers[2].tolist()
    assert np.mean(answers[0] == y[39_000:]) > 0.82


def test_ranges_divide_exactly():
    assert synoro.NearestNeighbors(scale="range").fit([[0], [3], [10]]).radius_neighbors([[0]], 0.3)[1][0].tolist() == [
        0,
        1,
    ]
    table = pd.DataFrame({"a": [0, 49, 0], "c": ["v", "u", "u"]})
    assert synoro.NearestNeighbors().fit(table).kneighbors(table[2:], 3)[1].tolist() == [[2, 0, 1]]


@pytest.mark.parametrize("metric", ["euclidean", "heom", "cosine"])
def test_a_column_of_weight_zero_is_as_if_absent(metric):
    # Rows that differ only there must be merged, or this takes minutes.
    X = np.column_stack([np.arange(200_000) % 2 - 0.5, np.random.default_rng(0).normal(size=200_000) * 1e200])
    weighted = synoro.NearestNeighbors(metric=metric, feature_weights=[1, 0]).fit(X).kneighbors(X)
    assert_array_equal(weighted, synoro.NearestNeighbors(metric=metric).fit(X[:, :1]).kneighbors(X[:, :1]))
