"""Least squares against NIST, statsmodels, scikit-learn and exact arithmetic."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sklearn.linear_model
import statsmodels.api as sm
import statsmodels.formula.api as smf
import synoro as sy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from processes import linux_only, run
from real_tables import NIST, german_credit, nist
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import PolynomialFeatures

X, Y = load_diabetes(return_X_y=True, scaled=False)
WEIGHTS = np.random.default_rng(0).uniform(0.2, 5, len(Y))


def mixed(rows=120):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {"x": rng.normal(size=rows), "city": rng.choice(list("abcd"), rows), "z": rng.normal(size=rows)}
    )
    return frame, (2 * frame["x"] + 3 * (frame["city"] == "c") + rng.normal(size=rows)).rename("price")


def digits(found, certified):
    return -np.log10(np.max(np.abs(found - certified) / np.where(certified == 0, 1, np.abs(certified))) + 1e-17)


@pytest.mark.parametrize("name", NIST)
@pytest.mark.parametrize("polynomial", [False, True])
def test_nist(data, name, polynomial):
    X, y, coefficients, errors, r2 = nist(data, name)
    settings = {"fit_intercept": "NoInt" not in name}
    if polynomial:
        summary = sy.PolynomialRegression(NIST[name], **settings).fit(X, y).summary()
    else:
        powers = np.hstack([X**power for power in range(1, NIST[name] + 1)])
        summary = sy.LinearRegression(**settings).fit(powers, y).summary()
    # Rounding Filip's powers to float64 already costs all but 7.6 digits.
    is_rounded = name == "Filip" and not polynomial
    assert digits(summary.coefficients, coefficients) >= (7 if is_rounded else 13)
    assert digits(summary.std_errors, errors) >= (7 if is_rounded else 13)
    assert summary.r2 == pytest.approx(r2, rel=1e-10)


def assert_summaries_agree(ours, theirs):
    pairs = {
        **{"coefficients": "params", "std_errors": "bse", "t_values": "tvalues", "p_values": "pvalues"},
        **{
            "r2": "rsquared",
            "adjusted_r2": "rsquared_adj",
            "sse": "ssr",
            "mse": "mse_resid",
            "aic": "aic",
            "bic": "bic",
        },
        **{"f_statistic": "fvalue", "f_p_value": "f_pvalue", "log_likelihood": "llf"},
        **{"df_model": "df_model", "df_residual": "df_resid", "rows": "nobs"},
    }
    for name, other in pairs.items():
        assert_allclose(getattr(ours, name), getattr(theirs, other), rtol=1e-7, atol=1e-300, err_msg=name)
    assert_allclose(ours.intervals, theirs.conf_int(1 - ours.level), rtol=1e-7)
    assert_allclose(ours.anova["sum_of_squares"][:2], [theirs.ess, theirs.ssr])


@pytest.mark.parametrize("covariance", ["classical", "HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("intercept", [True, False])
def test_statistics_and_intervals_are_statsmodels(covariance, weights, intercept):
    model = sy.LinearRegression(fit_intercept=intercept, covariance=covariance).fit(X, Y, weights)
    design = sm.add_constant(X) if intercept else X
    reference = sm.WLS(Y, design, 1 if weights is None else weights)
    reference = reference.fit(cov_type=covariance.replace("classical", "nonrobust"), use_t=True)
    assert_summaries_agree(model.summary(level=0.9), reference)
    theirs = reference.get_prediction(design[:7] + 0, weights=WEIGHTS[:7]).summary_frame(alpha=0.2)
    assert_allclose(
        model.predict_intervals(X[:7], level=0.8, sample_weight=WEIGHTS[:7]), theirs.drop(columns="mean_se")
    )


def test_a_real_table_with_nominal_columns_is_statsmodels(data):
    frame, _ = german_credit(data)
    frame, y = frame.drop(columns="credit_amount"), frame["credit_amount"]
    blocks = [pd.get_dummies(c.astype(str), drop_first=True) if c.dtype == "category" else c for _, c in frame.items()]
    reference = sm.OLS(y, sm.add_constant(pd.concat(blocks, axis=1).to_numpy(float))).fit()
    assert_summaries_agree(sy.LinearRegression().fit(frame, y).summary(), reference)


def test_a_nominal_column_is_one_term_against_a_chosen_reference():
    frame, y = mixed()
    model = sy.LinearRegression(reference={"city": "c"}).fit(frame, y)
    reference = smf.ols("price ~ C(city, Treatment('c')) + x + z", frame.assign(price=y)).fit()
    summary = model.summary()
    assert summary.names == ["intercept", "x", "city=a", "city=b", "city=d", "z"] == ["intercept", *model.coef_names_]
    assert_allclose(summary.coefficients, reference.params.iloc[[0, 4, 1, 2, 3, 5]])
    assert_allclose(summary.terms, sm.stats.anova_lm(reference, typ=2).iloc[[1, 0, 2], 1:])
    assert_allclose(model.predict(frame), sy.LinearRegression().fit(frame, y).predict(frame))
    with pytest.warns(UserWarning, match="match no single"):
        unseen = model.predict(frame[:1].assign(city="new"))
    assert_allclose(unseen, model.predict(frame.assign(x=frame["x"][0], z=frame["z"][0])).mean())
    for wrong, message in ({"x": 1}, "nominal columns are: 'city'"), ({"city": "q"}, "no training row"):
        with pytest.raises(ValueError, match=message):
            sy.LinearRegression(reference=wrong).fit(frame, y)


def test_many_levels_take_the_sparse_route_to_the_same_answer():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"shop": rng.integers(60, size=900).astype("U2").astype(object) + "s", "t": rng.random(900) + 1e6}
    )
    y, flags = rng.normal(size=900), pd.get_dummies(frame["shop"], drop_first=True).assign(t=frame["t"])
    ours, dense = (sy.LinearRegression(covariance="HC1").fit(table, y) for table in (frame, flags))
    assert_allclose(ours.summary().to_frame(), dense.summary().to_frame())
    assert_allclose(ours.predict(frame), dense.predict(flags), atol=1e-12)


def test_standardised_coefficients_are_those_of_standardised_data():
    scaled = sm.OLS((Y - Y.mean()) / Y.std(), (X - X.mean(axis=0)) / X.std(axis=0)).fit().params
    assert_allclose(sy.LinearRegression().fit(X, Y).summary().standardized, [np.nan, *scaled])


@pytest.mark.parametrize("covariance", ["classical", "HC1", "HC3"])
def test_frequencies_equal_repeated_rows(covariance):
    counts = np.random.default_rng(0).integers(4, size=len(Y))
    weighted = sy.LinearRegression(weighting="frequency", covariance=covariance).fit(X, Y, counts)
    repeated = sm.OLS(Y.repeat(counts), sm.add_constant(X.repeat(counts, axis=0)))
    assert_summaries_agree(
        weighted.summary(), repeated.fit(cov_type=covariance.replace("classical", "nonrobust"), use_t=True)
    )


def test_rows_of_zero_weight_are_dropped():
    frame, y = mixed(40)
    frame.loc[10:, "x"], frame.loc[39, "city"] = 1e300, "A"
    weights = np.arange(40) < 10
    assert sy.LinearRegression().fit(frame[["z"]], y, weights).summary().df_residual == 8
    weighted, dropped = sy.LinearRegression().fit(frame, y, weights), sy.LinearRegression().fit(frame[:10], y[:10])
    pd.testing.assert_frame_equal(weighted.summary().to_frame(), dropped.summary().to_frame())


def test_unix_times():
    seconds = 1.7e9 + np.arange(100.0)[:, None]
    model = sy.LinearRegression().fit(seconds, 2 * seconds[:, 0])
    assert (model.coef_[0], model.intercept_) == (pytest.approx(2, rel=1e-15), pytest.approx(0, abs=1e-12))
    rng = np.random.default_rng(0)
    table = np.column_stack([1.7e9 + rng.uniform(0, 3.15e7, 500), rng.integers(2, size=500)])
    assert sy.LinearRegression().fit(table, 5 * table[:, 1]).coef_[1] == pytest.approx(5, rel=1e-14)


@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 1), (0, 1e-200), (0, 1e200), (-1e15, 1)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_offsets_and_units_change_nothing(offset, unit, form):
    moved = np.column_stack([X[:, 0] * unit + offset, X[:, 1:]])
    plain, model = sy.LinearRegression().fit(X, Y), sy.LinearRegression().fit(form(moved), Y * unit)
    assert_allclose(model.predict(form(moved)) / unit, plain.predict(X), rtol=1e-12)
    assert_allclose(model.summary().p_values[1:], plain.summary().p_values[1:], rtol=1e-10)
    assert model.summary().f_statistic == pytest.approx(plain.summary().f_statistic)


@given(st.integers(0, 10_000), st.integers(1, 5), st.integers(0, 7))
def test_coefficients_match_rational_arithmetic_however_collinear(seed, columns, closeness):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(20, 1)) + rng.normal(size=(20, columns)) / 10**closeness + 10.0 ** rng.integers(4)
    y = rng.normal(size=20)
    rows = np.vectorize(Fraction)(np.column_stack([np.ones(20), table, y]))
    system = (rows.T @ rows)[:-1]
    for at in range(len(system)):
        system[at] = system[at] / system[at, at]
        system -= np.outer(np.where(np.arange(len(system)) == at, 0, system[:, at]), system[at])
    exact, found = system[:, -1].astype(float), sy.LinearRegression().fit(table, y).summary().coefficients
    assert_allclose(found, exact, atol=1e-11 * np.abs(exact).max(), rtol=0)


def test_an_aliased_column_is_named_and_untested():
    frame, y = mixed()
    frame = pd.DataFrame({"flag": frame["x"] > 0, "complement": frame["x"] <= 0, "z": frame["z"], "one": 0.1})
    model, without = (sy.LinearRegression().fit(frame[names], y) for names in (frame.columns, ["flag", "z"]))
    summary = model.summary()
    assert "'complement' is aliased: it is a linear function of 'flag'" in str(summary)
    assert "'one' is aliased: it is constant" in str(summary)
    assert_allclose(summary.p_values, np.insert(without.summary().p_values, [2, 3], np.nan))
    assert_allclose(model.predict(frame), without.predict(frame))
    with pytest.warns(UserWarning, match="withheld for 1 of the rows"):
        intervals = model.predict_intervals(frame[:2].assign(flag=True, complement=[False, True]))
    assert intervals["low"].isna().tolist() == [False, True]


def test_collinearity_within_the_datas_rounding_is_aliasing():
    rng = np.random.default_rng(0)
    start, duration = 1.7e9 + rng.uniform(0, 1e5, 200), rng.random(200)
    for table in [start, start + duration, duration], [duration, duration**2, 0.1 * duration + 0.7 * duration**2]:
        summary = sy.LinearRegression().fit(np.transpose(table), rng.normal(size=200)).summary()
        assert np.isnan(summary.p_values).tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("model", "table", "y", "reason"),
    [
        (sy.LinearRegression(), X[:11], Y[:11], "no residual degrees of freedom"),
        (sy.LinearRegression(), X[:5], Y[:5], "do not determine"),
        (sy.LinearRegression(), X, 0.1 * X[:, 2] - 7, "the fit is exact"),
        (sy.LinearRegression(covariance="robust"), X, 0 * Y + 0.3, "the target is constant"),
        (sy.LinearRegression(positive=True), X, Y, "constrained"),
        (sy.PolynomialRegression(), X[:1], Y[:1], "do not determine"),
    ],
)
def test_statistics_that_do_not_exist_are_withheld_with_the_reason(model, table, y, reason):
    summary = model.fit(table, y).summary()
    assert np.isnan([*summary.p_values, summary.f_p_value, summary.aic, *summary.terms["p_value"]]).all()
    assert reason in str(summary)
    assert not {"nan", "inf"} & set(str(summary).lower().split())
    assert np.isfinite(model.predict(X)).all()
    assert summary.plot().get_xlabel()
    with pytest.raises(ValueError, match="no residuals to examine"):
        model.diagnostics(table, y)


def test_a_levels_only_row_has_no_robust_error():
    frame, y = mixed()
    frame.loc[0, "city"] = "lone"
    summary = sy.LinearRegression(covariance="robust").fit(frame, y).summary()
    rest = sy.LinearRegression(covariance="robust").fit(frame[1:], y[1:]).summary()
    assert_allclose(summary.std_errors, np.insert(rest.std_errors, 5, np.nan))
    assert "withheld for 'city=lone'" in summary.notes[0]


@pytest.mark.parametrize("rows", [6, 442])
@pytest.mark.parametrize("settings", [{}, {"fit_intercept": False}, {"positive": True}])
@pytest.mark.parametrize("y", [Y, Y[:, None], np.column_stack([Y, np.log(Y)])], ids=["flat", "column", "two"])
def test_attributes_are_scikit_learns(rows, settings, y):
    kinds = sy.LinearRegression, sklearn.linear_model.LinearRegression
    ours, theirs = (kind(**settings).fit(X[:rows], y[:rows], WEIGHTS[:rows]) for kind in kinds)
    for name in "coef_", "intercept_", *(["rank_", "singular_"] if rows > 6 and "positive" not in settings else []):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-6, atol=1e-9, err_msg=name)
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-6, strict=True)


def test_a_wide_sparse_table_is_solved_by_iteration():
    table = sparse.random_array((6000, 4200), density=0.003, rng=0)
    table = sparse.hstack([table, 1.7e9 + 1e4 * np.arange(6000.0)[:, None]], format="csr")
    truth = np.append(np.random.default_rng(0).normal(size=4200), 1e-7)
    model = sy.LinearRegression().fit(table, table @ truth)
    assert_allclose(model.coef_, truth, atol=1e-4)
    assert "over 4,096 columns" in model.summary().notes[0]


@pytest.mark.parametrize("interactions", [True, False])
def test_a_polynomial_is_the_regression_on_its_products(interactions):
    table, products = X[:, [2, 3, 8]], PolynomialFeatures(3).fit(X[:, :3])
    columns = products.transform(table)[:, interactions | (np.count_nonzero(products.powers_, axis=1) <= 1)]
    model = sy.PolynomialRegression(3, interactions=interactions).fit(table, Y)
    assert_summaries_agree(model.summary(), sm.OLS(Y, columns).fit(method="qr"))
    assert_allclose(model.summary().standardized, sy.LinearRegression().fit(columns[:, 1:], Y).summary().standardized)
    assert model.coef_names_[3:6] == (["x0^2", "x0*x1", "x0*x2"] if interactions else ["x0^2", "x1^2", "x2^2"])
    without = sy.PolynomialRegression(3, interactions=interactions).fit(table[:, 1:], Y)
    assert model.summary().terms["p_value"]["x0"] == pytest.approx(sy.nested_test(without, model).p_value)


def test_a_polynomial_in_calendar_years():
    years = pd.DataFrame({"year": np.arange(1990.0, 2026), "region": list("nsw") * 12})
    y = (years["year"] - 2000) ** 5 - 3 * (years["year"] - 2000) + 7 * (years["region"] == "s")
    model = sy.PolynomialRegression(5).fit(years, y)
    assert_allclose(model.coef_, [5 * 2000**4 - 3, -10 * 2000**3, 10 * 2000**2, -5 * 2000, 1, 7, 0], 1e-14, 1e-12)
    assert model.predict(years[:1].assign(year=2030)) == pytest.approx(30**5 - 90, rel=1e-13)
    with pytest.raises(ValueError, match="has 184,755 terms"):
        sy.PolynomialRegression(10).fit(X, Y)
    with pytest.raises(ValueError, match="powers overflow"):
        model.predict(years.assign(year=1e200))


def test_the_equation_reproduces_the_predictions():
    years = np.arange(1990.0, 2026)[:, None]
    model = sy.PolynomialRegression(3).fit(years, Y[:36])
    text = model.summary().equation.removeprefix("y = ").replace(" x0", " * x0").replace("^", "**")
    assert_allclose(eval(text, {"x0": years[:, 0]}), model.predict(years), atol=0.01)


def test_nested_models():
    frame, y = mixed()
    small, large = sy.LinearRegression().fit(frame[["x"]], y), sy.LinearRegression().fit(frame, y)
    fits = (smf.ols(f"price ~ {terms}", frame.assign(price=y)).fit() for terms in ("x + city + z", "x"))
    test = sy.nested_test(small, large)
    assert_allclose([test.statistic, test.p_value, test.df], next(fits).compare_f_test(next(fits)))
    assert str(test).startswith("F(4, 114) = ")
    summed = sy.LinearRegression().fit(frame[["x"]].assign(x=frame["x"] + frame["z"]), y)
    assert sy.nested_test(summed, large, assume_nested=True).df == 4
    for first, second, message in [
        (large, small, "must have more"),
        (summed, large, "lacks 'x'"),
        (sy.PolynomialRegression().fit(frame[["x"]], y), large, r"lacks 'x\*x'"),
        (sy.LinearRegression().fit(frame[["x"]], np.exp(y)), large, "same rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            sy.nested_test(first, second)


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("criterion", ["aic", "bic", 0.05])
def test_selection_matches_refitting_every_candidate(direction, criterion):
    frame = pd.DataFrame(X).add_prefix("c").assign(c3=pd.qcut(X[:, 3], 4, labels=list("abcd")))
    model = sy.LinearRegression(select=direction, criterion=criterion).fit(frame, Y)
    chosen, steps = set() if direction == "forward" else set(frame), []

    def fitted(terms):
        return smf.ols(" + ".join(["y ~ 1", *sorted(terms)]), frame.assign(y=Y)).fit()

    def worth(term):
        within, without = fitted(chosen | {term}), fitted(chosen - {term})
        if isinstance(criterion, str):
            return getattr(without, criterion) - getattr(within, criterion)
        return np.log(criterion / within.compare_f_test(without)[1])

    while True:
        term = max(set(frame) - chosen, key=worth) if direction == "forward" else min(chosen, key=worth)
        if (worth(term) > 0) != (direction == "forward"):
            break
        chosen, steps = chosen ^ {term}, [*steps, term]
    assert model.selection_.index.tolist() == steps
    assert_allclose(model.predict(frame), fitted(chosen).fittedvalues)
    assert set(model.summary().terms.index) == chosen


def test_nested_models_are_told_apart_by_any_one_row():
    rng = np.random.default_rng(0)
    table, y = rng.normal(size=(20_000, 2)), rng.normal(size=20_000)
    small, edited = sy.LinearRegression().fit(table[:, :1], y), table.copy()
    edited[7, 0] += 1
    with pytest.raises(ValueError, match="same rows"):
        sy.nested_test(small, sy.LinearRegression().fit(table, y + (np.arange(20_000) == 7)))
    with pytest.raises(ValueError, match="lacks 'x0'"):
        sy.nested_test(small, sy.LinearRegression().fit(edited, y))


def test_backward_selection_drops_an_aliased_term_and_keeps_every_level():
    frame = pd.DataFrame({"size": np.repeat([1.0, 2, 3, 4], 100), "g": np.repeat(list("abcd"), 100)})
    y = np.repeat([0, 5, -5, 0], 100) + np.random.default_rng(0).normal(size=400)
    model = sy.LinearRegression(select="backward").fit(frame, y)
    assert model.selection_["action"].to_dict() == {"size": "dropped as aliased"}
    assert_allclose(model.predict(frame), y.reshape(4, 100).mean(axis=1).repeat(100))


def test_rows_without_residuals_give_no_robust_test_and_idle_columns_cost_nothing():
    frame = pd.DataFrame({"g": list("aaabbbb" + "c" * 20)})
    summary = sy.LinearRegression(covariance="robust").fit(frame, [1] * 3 + [2] * 4 + [*Y[:20]]).summary()
    assert np.isnan([*summary.p_values, summary.f_p_value]).tolist() == [True, True, False, True]
    assert "have no residuals" in summary.notes[0]
    assert sy.LinearRegression().fit(np.pad(X[:8, :1], [(0, 0), (0, 8)]), Y[:8]).summary().df_residual == 6


def test_a_model_keeps_no_rows_and_threads_change_no_bit():
    rng = np.random.default_rng(0)
    table, y = rng.normal(size=(60_000, 12)), rng.normal(size=60_000)
    one, two = (sy.LinearRegression(n_jobs=threads, covariance="robust").fit(table, y) for threads in (1, 2))
    assert len(pickle.dumps(one)) < 8000
    assert_array_equal(one.summary().to_frame(), pickle.loads(pickle.dumps(two)).summary().to_frame())
    assert_array_equal(one.predict(table)[:5], [one.predict(row[None])[0] for row in table[:5]])


@linux_only
@pytest.mark.parametrize("form", ["X", "pd.DataFrame({at: X[:, at] for at in range(30)}, copy=False)"])
def test_memory_stays_within_one_and_a_half_times_the_data(form):
    script = f"""
        import pandas as pd, resource
        X, y = rng.random(size=(1_000_000, 30)), rng.random(size=1_000_000)
        table, before = {form}, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        str(synoro.LinearRegression(covariance="robust").fit(table, y).summary())
        print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / X.nbytes)
    """
    assert float(run(script)) < 1.5


@pytest.mark.parametrize("shape", [(17, 2), (5000, 21), (300, 700), (600_000, 8)])
def test_a_table_that_lies_by_columns_gives_the_same_bits(shape):
    X = np.random.default_rng(0).normal(size=shape) + 1e6 * (np.arange(shape[1]) == 1)
    y, labels = X[:200, :2] * 3, np.arange(len(X[:200])) % 3
    for model, target, methods in (
        (sy.LinearRegression(), y, ["predict"]),
        (sy.LogisticRegression(), labels, ["decision_function", "predict_proba"]),
        (sy.LogisticRegression(), labels > 0, ["decision_function", "predict_proba"]),
    ):
        model.fit(X[:200], target)
        for method in map(model.__getattribute__, methods):
            expected = method(X)
            assert_array_equal(method(np.asfortranarray(X)), expected)
            assert_array_equal(method(pd.DataFrame(np.asfortranarray(X))), expected)
            assert_array_equal(method(pd.DataFrame(np.asfortranarray(X))[3:-5]), expected[3:-5])
            assert_array_equal(method(np.asfortranarray(X[:, ::-1])[:, ::-1]), expected)
            assert_array_equal(method(np.asfortranarray(X)[::-2]), expected[::-2])


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_bad_cell_far_down_a_frame_is_named_even_where_its_coefficient_is_zero(value, word):
    frame = pd.DataFrame({"size": np.arange(50_000.0), "flat": 1.0})
    model = sy.LinearRegression().fit(frame[["size"]].assign(flat=0.0), frame["size"])
    frame.loc[40_000, "flat"] = value
    with pytest.raises(ValueError, match=f"{word} in row 40000, column 'flat'"):
        model.predict(frame)
