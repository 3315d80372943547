"""Naive Bayes against hand calculations and scikit-learn."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import synoro as sy
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import norm
from sklearn.datasets import load_wine
from sklearn.naive_bayes import GaussianNB, MultinomialNB

FRAME = pd.DataFrame({"sky": ["sun", "sun", "rain", None, "rain", "fog"], "heat": [1, 3, np.nan, 6, 8, 10]})
Y = list("aaabbb")


def test_a_mixed_table_with_gaps_by_hand():
    asked = pd.DataFrame({"sky": ["sun", None, "sun"], "heat": [4, 4, np.nan]})
    skies, heats = np.array([(2 + 1) / (3 + 3), (0 + 1) / (2 + 3)]), norm.pdf(4, [2, 8], [1, (8 / 3) ** 0.5])
    for priors, shares in (None, [0.5, 0.5]), ({"b": 9, "a": 1}, [0.1, 0.9]):
        odds = np.array([skies * heats, heats, skies]) * shares
        assert_allclose(
            sy.NaiveBayes(priors=priors).fit(FRAME, Y).predict_proba(asked),
            odds / odds.sum(axis=1, keepdims=True),
            rtol=1e-6,
        )
    with pytest.raises(ValueError, match="must give each of the classes"):
        sy.NaiveBayes(priors={"a": 1, "B": 1}).fit(FRAME, Y)


def test_numbers_and_counts_are_scikit_learns():
    X, y = load_wine(return_X_y=True)
    weights = np.linspace(0.1, 2, len(y))
    pairs = [
        (GaussianNB(var_smoothing=0), {"var_smoothing": 0}, X),
        (MultinomialNB(), {}, sparse.csr_array(X)),
        (MultinomialNB(), {"counts": True}, X),
    ]
    for theirs, settings, table in pairs:
        ours = sy.NaiveBayes(**settings).fit(table, y, weights)
        assert_allclose(
            ours.predict_log_proba(table), theirs.fit(table, y, weights).predict_log_proba(table), atol=1e-8
        )
    with pytest.raises(ValueError, match="cannot be counts"):
        sy.NaiveBayes(counts=[0]).fit(-X, y)


def test_a_timestamp_does_no_harm_and_constant_columns_give_the_priors():
    X, y = load_wine(return_X_y=True)
    stamped = np.column_stack([X, 1.7e9 + np.random.default_rng(0).uniform(0, 3e7, len(y))])
    assert sy.NaiveBayes().fit(stamped, y).score(stamped, y) > 0.97
    assert_allclose(sy.NaiveBayes().fit(0 * X + 0.1, y).predict_proba(X[:1])[0], np.bincount(y) / len(y))


def test_a_class_with_one_value_is_not_ruled_out_by_another():
    X, y = np.array([[0, 0.0], [0, 0.2], [0, 10], [1, 10.2], [0, 9.9]]), [0, 0, 1, 1, 1]
    assert sy.NaiveBayes().fit(X, y).predict([[1, 0.1]]) == 0


def linked(rows=3000):
    rng = np.random.default_rng(0)
    a, y = rng.integers(2, size=(2, rows))
    b = (a ^ y) ^ (rng.random(rows) < 0.05)
    return pd.DataFrame(
        {
            "a": pd.Categorical(a),
            "noise": rng.normal(size=rows),
            "b": pd.Categorical(b),
            "c": b + rng.normal(size=rows) / 3,
        }
    ), y


def test_the_tree_is_found_and_shown():
    frame, y = linked()
    model = sy.NaiveBayes(structure="tan").fit(frame, y)
    assert {("a", "b"), ("b", "c")} < set(model.structure_.edges)
    assert model.score(frame, y) > 0.93 > 0.55 > sy.NaiveBayes().fit(frame, y).score(frame, y)
    assert model.structure_.to_frame().set_index("child")["bits"]["b"] == pytest.approx(0.714, abs=0.03)
    assert {text.get_text() for text in model.structure_.plot().texts} == {"class", *frame, ""}
    plt.close("all")


def test_the_users_own_edges_by_hand():
    frame, y = pd.DataFrame({"p": list("uuvvuv"), "q": list("xxyxyy")}), [0, 0, 0, 0, 1, 1]
    model = sy.NaiveBayes(structure=[("p", "q")]).fit(frame, y)
    plain, parent, priors = np.array([4 / 6, 1 / 4]), np.array([3 / 6, 2 / 4]), np.array([4 / 6, 2 / 6])
    odds = priors * np.array([parent * ([2, 0] + 5 * plain) / np.array([2 + 5, 1 + 5]), plain])
    assert_allclose(
        model.predict_proba(pd.DataFrame({"p": ["u", None], "q": "x"})), odds / odds.sum(axis=1, keepdims=True)
    )
    for edges, message in ([("p", "q"), ("q", "p")], "cycle"), ([("p", "r")], "'r', which is not a column"):
        with pytest.raises(ValueError, match=message):
            sy.NaiveBayes(structure=edges).fit(frame, y)
