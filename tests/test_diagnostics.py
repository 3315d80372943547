"""Regression diagnostics against statsmodels and simulation."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import synoro as sy
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from statsmodels.stats.diagnostic import het_breuschpagan, linear_reset
from statsmodels.stats.outliers_influence import variance_inflation_factor
from statsmodels.stats.stattools import durbin_watson, jarque_bera

X, Y = load_diabetes(return_X_y=True, scaled=False)
DESIGN = sm.add_constant(X)


def diagnosed(X, y, weights=None, **settings):
    return sy.LinearRegression(**settings).fit(X, y, weights).diagnostics(X, y, weights)


@pytest.mark.parametrize("intercept", [True, False])
def test_statistics_are_statsmodels(intercept):
    ours, fit = diagnosed(X, Y / 100, fit_intercept=intercept), sm.OLS(Y / 100, DESIGN if intercept else X).fit()
    tests, reset, influence = ours.to_frame().drop(columns="test"), linear_reset(fit, use_f=True), fit.get_influence()
    assert_allclose(tests.loc["linearity"], [reset.fvalue, reset.pvalue], rtol=1e-6)
    assert_allclose(tests.loc["constant variance"], het_breuschpagan(fit.resid, DESIGN)[:2])
    assert_allclose(tests["statistic"]["independence"], durbin_watson(fit.resid))
    assert_allclose(tests.loc["normality"], jarque_bera(fit.resid)[:2])
    assert_allclose(ours.leverage, influence.hat_matrix_diag)
    assert_allclose(ours.studentized, influence.resid_studentized_internal)
    assert_allclose(ours.cooks_distance, influence.cooks_distance[0])


def test_collinearity():
    ours = diagnosed(X, Y)
    assert_allclose(ours.vif["vif"], [variance_inflation_factor(DESIGN, at) for at in range(1, 11)])
    assert ours.condition_number == pytest.approx(np.linalg.cond(np.corrcoef(X.T)) ** 0.5)
    assert ours.drop == "x4"
    frame = pd.DataFrame(X[:, 1:5]).assign(band=pd.qcut(X[:, 5], 4, labels=list("abcd")))
    links = pd.get_dummies(frame, drop_first=True).corr().to_numpy()
    expected = np.linalg.det(links[:4, :4]) * np.linalg.det(links[4:, 4:]) / np.linalg.det(links)
    assert diagnosed(frame, Y).vif.loc["band"].tolist() == pytest.approx([3, expected, expected ** (1 / 3)])


def test_precisions_are_diagnosed_on_the_weighted_rows_and_counts_on_repeated_ones():
    counts = np.random.default_rng(0).integers(4, size=len(Y))
    live, roots = counts > 0, np.sqrt(counts)
    weighted, fit = diagnosed(X, Y, counts), sm.OLS((Y * roots)[live], (DESIGN * roots[:, None])[live]).fit()
    assert_allclose(weighted.cooks_distance[live], fit.get_influence().cooks_distance[0])
    expected = het_breuschpagan(fit.resid, DESIGN[live])[0], durbin_watson(fit.resid), jarque_bera(fit.resid)[0]
    assert_allclose(weighted.to_frame()["statistic"][1:], expected)
    counted, repeated = diagnosed(X, Y, counts, weighting="frequency"), diagnosed(X.repeat(counts, 0), Y.repeat(counts))
    assert_allclose(counted.to_frame()["p_value"], repeated.to_frame()["p_value"] * [1, 1, np.nan, 1])
    assert_allclose(counted.cooks_distance.repeat(counts), repeated.cooks_distance)


@pytest.mark.parametrize("values_per_batch", [2**22, 16 * 3 * 7])
def test_the_durbin_watson_p_value_matches_simulation(monkeypatch, values_per_batch):
    monkeypatch.setattr("synoro.linear.basis.BATCH_VALUES", values_per_batch)
    rng = np.random.default_rng(3)
    table = np.column_stack([np.arange(25.0), rng.normal(size=25).cumsum()])
    statistic, p_value = diagnosed(table, rng.normal(size=25)).to_frame().iloc[2, 1:]
    noise, basis = rng.normal(size=(25, 100_000)), np.linalg.qr(sm.add_constant(table))[0]
    below = np.mean(durbin_watson(noise - basis @ (basis.T @ noise)) < statistic)
    assert p_value == pytest.approx(2 * min(below, 1 - below), abs=0.015)


def test_each_fault_is_found_and_put_in_words():
    rng = np.random.default_rng(0)
    table, noise = rng.uniform(1, 5, (400, 2)), rng.normal(size=400)
    faults = {
        None: noise,
        "Linearity": noise + table[:, 0] ** 2,
        "Constant variance": noise * table[:, 0],
        "Independence": np.convolve(noise, [1, 1], "same"),
        "Normality": rng.exponential(size=400),
    }
    for name, errors in faults.items():
        text = str(diagnosed(table, table[:, 0] + errors))
        assert f"{name} fails" in text if name else "fails" not in text
    table[7], noise[7] = 30, -50
    assert diagnosed(table, noise).influential.tolist() == [7]


def test_tests_that_cannot_be_made_say_why():
    groups = pd.DataFrame({"group": list("aabbc")})
    result = diagnosed(groups, [1, 2, 4, 7, 3])
    assert result.findings[0].startswith("Linearity is not tested")
    assert np.isnan(result.cooks_distance[4])
    assert 4 in result.influential
    assert "no column" in diagnosed(np.ones((9, 1)), Y[:9]).findings[1]


def test_other_rows_are_refused():
    model = sy.LinearRegression().fit(X, Y)
    for arguments in (X[:300], Y[:300]), (X, Y[::-1]), (X, Y, np.linspace(1, 2, len(Y))):
        with pytest.raises(ValueError, match="was fitted on"):
            model.diagnostics(*arguments)


def test_plots():
    result = diagnosed(X, Y)
    axes = result.plot()
    assert [ax.get_xlabel() for ax in axes.flat] == ["fitted", "normal quantile", "fitted", "leverage"]
    assert f"row {result.cooks_distance.argmax()}" in [text.get_text() for text in axes[1, 1].texts]
    assert len(result.plot(plt.subplots()[1]).lines[0].get_xdata()) == len(Y)
    plt.close("all")
