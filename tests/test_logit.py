"""Logit against statsmodels, a general optimiser and hand calculations."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import synoro as sy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from real_tables import german_credit
from scipy import optimize, sparse
from scipy.special import softmax
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning

X, Y = load_breast_cancer(return_X_y=True)
X = X[:, [0, 1, 4, 8, 9]]
WINE, GRAPES = load_wine(return_X_y=True)
WINE = WINE[:, [0, 1, 4]]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("table", "y", "kind"), [(X, Y, sm.Logit), (WINE, GRAPES, sm.MNLogit)], ids=["two", "three"])
def test_statistics_are_statsmodels(table, y, kind, form):
    model, design = sy.Logit().fit(form(table), y), sm.add_constant(table)
    ours, theirs = model.summary(form(table), y, level=0.9), kind(y, design).fit(disp=False, tol=1e-12)
    pairs = {"coefficients": "params", "std_errors": "bse", "z_values": "tvalues", "log_likelihood": "llf"}
    pairs |= {"lr_statistic": "llr", "pseudo_r2": "prsquared", "aic": "aic", "bic": "bic", "df_model": "df_model"}
    for name, other in pairs.items():
        assert_allclose(getattr(ours, name), getattr(theirs, other), rtol=1e-6, err_msg=name)
    assert_allclose([*ours.p_values.flat, ours.lr_p_value], [*theirs.pvalues.flat, theirs.llr_pvalue], rtol=1e-4)
    assert_allclose(np.log(ours.to_frame()[["low", "high"]]), theirs.conf_int(0.1).reshape(-1, 2), rtol=1e-5)
    assert_allclose(model.predict_proba(table)[:, -1], theirs.predict().reshape(len(y), -1)[:, -1], atol=1e-9)
    for at in range(table.shape[1]):
        without = kind(y, np.delete(design, at + 1, axis=1)).fit(disp=False)
        picked = np.eye(theirs.params.size)[at + 1 :: design.shape[1]]
        expected = theirs.wald_test(picked, scalar=True).statistic, 2 * (theirs.llf - without.llf)
        assert_allclose(ours.terms[["wald", "lr"]].iloc[at], expected, rtol=1e-5)
    nested = sy.nested_test(sy.Logit().fit(table[:, :-1], y), model)
    assert nested.p_value == pytest.approx(ours.terms["lr_p"].iloc[-1])


def test_german_credit(data):
    summary = sy.Logit().fit(*german_credit(data)).summary()
    assert summary.log_likelihood == pytest.approx(-447.909, abs=5e-4)
    terms = summary.terms.loc[["checking_status", "credit_history", "purpose"]]
    assert terms["df"].tolist() == [3, 4, 9]
    assert_allclose(terms["wald"], [59.54, 20.75, 32.94], atol=0.005)
    assert summary.notes == []


@pytest.mark.parametrize("name", ["magic", "htru2", "credit_default"])
def test_long_real_tables_are_statsmodels(data, name):
    frame = pd.read_parquet(data / f"tables/{name}.parquet")
    table, y = frame.drop(columns="target").select_dtypes("number").to_numpy(float), pd.factorize(frame["target"])[0]
    ours, theirs = sy.Logit().fit(table, y).summary(), sm.Logit(y, sm.add_constant(table)).fit(disp=False)
    assert_allclose([ours.coefficients, ours.std_errors], [theirs.params, theirs.bse], rtol=1e-6)


@pytest.mark.parametrize(("table", "y"), [(X, Y), (WINE, GRAPES)], ids=["two", "three"])
def test_the_baseline_changes_the_summary_but_no_prediction(table, y):
    names = np.array(["a", "b", "c"])[y]
    plain, turned = sy.Logit().fit(table, names), sy.Logit(baseline="b").fit(table, names)
    assert_allclose(turned.predict_proba(table), plain.predict_proba(table), atol=1e-9)
    assert_allclose(
        turned.summary().to_frame()["coefficient"].iloc[:4], -plain.summary().to_frame()["coefficient"].iloc[:4]
    )
    assert_allclose(np.squeeze(table @ turned.coef_.T + turned.intercept_), turned.decision_function(table), atol=1e-9)
    assert "against 'b'" in str(turned.summary())
    with pytest.raises(ValueError, match="baseline 'z' is not among"):
        sy.Logit(baseline="z").fit(table, names)


@pytest.mark.parametrize("firth", [False, True])
def test_weights_are_counts(firth):
    counts = np.random.default_rng(0).integers(4, size=len(Y))
    weighted = sy.Logit(firth=firth).fit(X, Y, counts).summary(X, Y, counts)
    table, y = X.repeat(counts, axis=0), Y.repeat(counts)
    repeated = sy.Logit(firth=firth).fit(table, y).summary(table, y)
    assert_allclose(weighted.std_errors, repeated.std_errors, rtol=1e-6)
    assert_allclose([*weighted.terms["lr"], weighted.bic], [*repeated.terms["lr"], repeated.bic], rtol=1e-6)


def test_units_offsets_and_nearly_collinear_columns_change_nothing():
    rng = np.random.default_rng(0)
    years, other = rng.integers(1990, 2026, 800).astype(float), rng.integers(100, size=800).astype(float)
    y = rng.random(800) < 1 / (1 + np.exp((years - 2005) ** 2 / 100 - other / 50))
    tables = [np.column_stack([x, x**2, x**3, x**4, z]) for x, z in ((years - 2008, other), (years, other + 1.7e9))]
    calm, wild = (sy.Logit().fit(table, y) for table in tables)
    assert_allclose(wild.predict_proba(tables[1]), calm.predict_proba(tables[0]), atol=1e-6)
    assert_allclose(wild.summary(tables[1], y).terms[3:], calm.summary(tables[0], y).terms[3:], rtol=1e-4)


def test_an_aliased_column_is_named_and_untested():
    frame = pd.DataFrame({"flag": X[:, 1] > 19, "complement": X[:, 1] <= 19, "size": X[:, 0]})
    summary, without = sy.Logit().fit(frame, Y).summary(frame, Y), sy.Logit().fit(frame[["flag", "size"]], Y).summary()
    assert_allclose(summary.p_values, np.insert(without.p_values, 2, np.nan))
    assert "'complement' is aliased" in str(summary)
    assert summary.terms.loc["complement"].isna().tolist() == [False, True, True, True, True]


def test_separation_is_named_and_firth_gives_the_textbook_answer():
    frame, y = pd.DataFrame({"treated": [0] * 10 + [1] * 5}), [0] * 6 + [1] * 9
    with pytest.warns(ConvergenceWarning, match=r"No finite estimate exists for 'treated'.*Logit\(firth=True\)"):
        model = sy.Logit().fit(frame, y)
    summary = model.summary(frame, y)
    assert_allclose(summary.coefficients, [np.log(4 / 6), np.nan])
    assert_allclose(summary.std_errors, [(1 / 4 + 1 / 6) ** 0.5, np.nan], rtol=1e-6)
    assert np.isnan([summary.terms["wald"].iloc[0], summary.wald_p_value, summary.odds_ratios[1]]).all()
    assert summary.terms["lr"].iloc[0] == pytest.approx(2 * (15 - 10) * -(0.4 * np.log(0.4) + 0.6 * np.log(0.6)))
    assert "quasi-complete" in str(summary)
    assert_allclose(model.predict_proba(frame)[[0, -1], 1], [0.4, 1])
    # In a saturated model, Firth's method adds a half to each cell.
    firth = sy.Logit(firth=True).fit(frame, y).summary()
    assert_allclose(firth.coefficients, [np.log(4.5 / 6.5), np.log(5.5 / 0.5) - np.log(4.5 / 6.5)], rtol=1e-6)


def test_what_separation_spares_keeps_its_error():
    frame = pd.DataFrame(
        {"size": X[:, 0], "ward": np.where((Y == 1) & (X[:, 1] < 13), "a", np.where(X[:, 1] > 20, "b", "c"))}
    )
    with pytest.warns(ConvergenceWarning, match="'ward=[bc]', 'ward=[bc]':"):
        summary = sy.Logit().fit(frame, Y).summary()
    rest = sy.Logit().fit(frame[frame["ward"] != "a"], Y[frame["ward"] != "a"]).summary()
    assert_allclose(summary.std_errors, [np.nan, rest.std_errors[1], np.nan, np.nan], rtol=1e-5)
    flowers, species = load_iris(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="quasi-complete"):
        summary = sy.Logit(baseline=1).fit(flowers, species).summary()
    assert np.isnan(summary.coefficients[:, 0]).all()
    assert_allclose(
        summary.std_errors[:, 1], sy.Logit().fit(flowers[50:], species[50:]).summary().std_errors, rtol=1e-4
    )


@given(st.integers(0, 100_000), st.integers(5, 30), st.integers(1, 4), st.integers(2, 3), st.booleans())
def test_separation_is_found_just_when_a_linear_programme_finds_it(seed, rows, columns, classes, discrete):
    rng = np.random.default_rng(seed)
    table = rng.integers(3, size=(rows, columns)) if discrete else rng.normal(size=(rows, columns))
    y = np.append(
        range(classes),
        (table @ rng.normal(size=(columns, classes)) + rng.gumbel(size=(rows, classes))).argmax(1)[classes:],
    )
    design, own = np.column_stack([np.ones(rows), table]), np.eye(classes)
    margins = np.array(
        [np.kron(own[label] - other, row) for row, label in zip(design, y, strict=True) for other in own]
    )
    best = optimize.linprog(-margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        sy.Logit().fit(table, y)
    assert [str(warning.message)[:9] for warning in caught] == ["No finite"] * (best.fun < -1e-7)


def test_one_separated_row_in_a_long_table_and_a_far_row_that_is_not():
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.normal(size=100_000), np.arange(100_000) > 0])
    y = table[:, 0] + rng.logistic(size=100_000) > 0
    with pytest.warns(ConvergenceWarning, match="exists for 'x1':"):
        assert np.isnan(sy.Logit().fit(table, y).summary().p_values).tolist() == [True, False, True]
    table[0, 0], y[0] = 1e6, True
    far, rest = sy.Logit().fit(table[:, :1], y).summary(), sy.Logit().fit(table[1:, :1], y[1:]).summary()
    assert_allclose([far.coefficients, far.std_errors], [rest.coefficients, rest.std_errors], rtol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_firth_maximises_the_penalised_likelihood(classes):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(30, 2))
    y, design = np.digitize(table[:, 0], [-0.4, 0.5][: classes - 1]), sm.add_constant(table)

    def objective(flat, free):
        shares = softmax(np.column_stack([np.zeros(30), design * free @ flat.reshape(3, -1)]), axis=1)
        spreads = (np.diag(p) - np.outer(p, p) for p in shares[:, 1:])
        information = sum(np.kron(spread, np.outer(row, row)) for spread, row in zip(spreads, design, strict=True))
        return -np.log(shares[range(30), y]).sum() - np.linalg.slogdet(information)[1] / 2

    full, fewer, null = (
        optimize.minimize(objective, np.zeros(3 * (classes - 1)), (np.array(free),), tol=1e-7)
        for free in ([1, 1, 1], [1, 1, 0], [1, 0, 0])
    )
    summary = sy.Logit(firth=True).fit(table, y).summary(table, y)
    assert_allclose(summary.coefficients.ravel(), full.x, atol=1e-3)
    assert_allclose(
        [summary.terms["lr"]["x1"], summary.lr_statistic], 2 * (np.array([fewer.fun, null.fun]) - full.fun), atol=1e-6
    )


@given(st.integers(0, 10_000))
def test_rare_levels_in_a_long_table_do_not_derail_the_solver(seed):
    rng = np.random.default_rng(seed)
    levels = np.append(rng.integers(3, size=12_000), np.arange(3, 20).repeat(12))
    rng.shuffle(levels)
    y = rng.random(len(levels)) < np.where(levels < 3, 0.02, 0.7)
    y[np.unique(levels, return_index=True)[1]], y[-1 - np.unique(levels[::-1], return_index=True)[1]] = True, False
    frame = pd.DataFrame({"level": pd.Categorical(levels)})
    shares = (np.bincount(levels, y) / np.bincount(levels))[levels]
    assert_allclose(sy.Logit().fit(frame, y).predict_proba(frame)[:, 1], shares, rtol=1e-6)
    assert_allclose(sy.LogisticRegression(C=1e9).fit(frame, y).predict_proba(frame)[:, 1], shares, rtol=1e-4)


def test_the_adult_table_has_one_aliased_and_one_separated_column(data):
    frame = pd.read_parquet(data / "tables/adult.parquet").dropna()
    with pytest.warns(ConvergenceWarning, match="exists for 'native-country=Holand-Netherlands':"):
        summary = sy.Logit().fit(frame.drop(columns="target"), frame["target"]).summary()
    withheld = np.array(summary.names)[np.isnan(summary.p_values)]
    assert withheld.tolist() == ["education-num", "native-country=Holand-Netherlands"]


@pytest.mark.parametrize("far", [200, 999_999, 1e11])
def test_one_far_row_that_agrees_with_the_rest_changes_little(far):
    rng = np.random.default_rng(0)
    x = np.append(far, rng.normal(size=300))[:, None]
    y = x[:, 0] + rng.logistic(size=301) > 0
    for model in sy.Logit(), sy.LogisticRegression(), sy.LogisticRegression(l1_ratio=1), sy.Logit(firth=True):
        assert model.fit(x, y).coef_[0, 0] == pytest.approx(model.fit(x[1:], y[1:]).coef_[0, 0], rel=1e-4)


def test_separation_among_large_counts_or_in_the_reference_level():
    with pytest.warns(ConvergenceWarning, match="exists for 'x0'"):
        sy.Logit().fit([[0], [0], [1]], [0, 1, 0], [1e7, 1e7, 3])
    with pytest.warns(ConvergenceWarning, match="reference level 'g=a'"):
        sy.Logit().fit(pd.DataFrame({"g": list("abbcc")}), [0, 0, 1, 0, 1])
    assert sy.Logit(firth=True, fit_intercept=False).fit(np.zeros((6, 1)), [0, 1] * 3).coef_ == 0


@pytest.mark.parametrize(
    ("name", "rows", "model"),
    [
        ("covertype_sample", 1000, sy.LogisticRegression(l1_ratio=1)),
        ("shuttle", 3000, sy.LogisticRegression(l1_ratio=1)),
        ("shuttle", 3000, sy.Logit(firth=True)),
    ],
)
def test_raw_tables_with_rare_classes_converge(data, name, rows, model):
    frame = pd.read_parquet(data / f"tables/{name}.parquet")
    frame = frame.iloc[np.random.default_rng(0).permutation(len(frame))[:rows]]
    assert model.fit(frame.drop(columns="target"), frame["target"]).n_iter_ < 100


def test_an_unfinished_fit_withholds_its_statistics():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        summary = sy.Logit(max_iter=2).fit(X, Y).summary()
    assert np.isnan([*summary.p_values, summary.aic, summary.lr_p_value]).all()
    assert "stopped short" in str(summary)


def test_other_rows_are_refused_and_the_plot_has_each_odds_ratio():
    model = sy.Logit().fit(WINE, GRAPES)
    with pytest.raises(ValueError, match="was fitted on"):
        model.summary(WINE[::-1], GRAPES)
    assert_array_equal(model.summary().plot().lines[0].get_xdata(), model.summary().odds_ratios[1:].T.ravel())
