"""Categorical columns in the linear models, directly and after `TableEncoder`. statsmodels is the oracle."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
import synoro as sy
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from synoro.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:Column '.*' has values that match no")

ROW_COUNT = 400
ENCODERS = {
    "direct": None,
    "array": sy.TableEncoder(scale=None),
    "marked": sy.TableEncoder(scale=None, mark_gaps=True),
    "pandas": sy.TableEncoder(scale=None).set_output(transform="pandas"),
    "polars": sy.TableEncoder(scale=None, mark_gaps=True).set_output(transform="polars"),
}
UNPENALIZED = [sy.LinearRegression(), sy.PolynomialRegression(), sy.Logit(), sy.LogisticRegression(C=np.inf, tol=1e-7)]

with_encoders = pytest.mark.parametrize("encoder", ENCODERS.values(), ids=ENCODERS)
with_models = pytest.mark.parametrize("model", UNPENALIZED, ids=lambda model: type(model).__name__)
with_intercepts = pytest.mark.parametrize("fit_intercept", [True, False])
with_missing_values = pytest.mark.parametrize("has_missing", [True, False])


def make_data(has_missing):
    rng = np.random.default_rng(0)
    codes = rng.choice(4, ROW_COUNT, p=[0.1, 0.5, 0.3, 0.1] if has_missing else [0.1, 0.5, 0.4, 0])
    X = pd.DataFrame(
        {
            "age": rng.normal(size=ROW_COUNT),
            "home": np.array(["free", "own", "rent", None])[codes],
            "job": rng.choice(["no", "yes"], ROW_COUNT),
        }
    )
    scores = 0.5 * X["age"] + np.array([1, 0, -1, 0.5])[codes] + rng.logistic(size=ROW_COUNT)
    return X, 100 + scores, (scores > 0).astype(int)


def fit_pipeline(encoder, model, X, y, **parameters):
    steps = [] if encoder is None else [clone(encoder)]
    return make_pipeline(*steps, clone(model).set_params(**parameters)).fit(X, y)


def get_scores(model, X):
    return model.decision_function(X) if is_classifier(model) else model.predict(X)


@with_encoders
@with_intercepts
@with_missing_values
@pytest.mark.parametrize(("model", "oracle"), [(sy.LinearRegression(), smf.ols), (sy.Logit(), smf.logit)])
def test_summary_matches_statsmodels(model, oracle, has_missing, fit_intercept, encoder):
    X, targets, labels = make_data(has_missing)
    y = labels if is_classifier(model) else targets
    summary = fit_pipeline(encoder, model, X, y, fit_intercept=fit_intercept)[-1].summary()
    data = X.fillna("zz").assign(y=y)
    expected = oracle(f"y ~ {int(fit_intercept)} + home + job + age", data).fit(**({"disp": 0} if y is labels else {}))
    names = expected.params.index.str.replace(r"\[(?:T\.)?(.*)\]", r"=\1", regex=True).str.replace("=zz", ":missing")
    frame = summary.to_frame().loc[names.str.lower()]
    assert len(summary.names) == len(names)
    assert_allclose(frame["coefficient"], expected.params, rtol=1e-6)
    assert_allclose(frame["std_error"], expected.bse, rtol=1e-5)
    expected_tests = expected.wald_test_terms(scalar=True).table.loc[["age", "home", "job"]]
    assert_array_equal(summary.terms["df"], expected_tests["df_constraint"])
    assert_allclose(summary.terms.iloc[:, 1], expected_tests["statistic"].astype(float), rtol=1e-5)


@with_encoders
@with_intercepts
@with_missing_values
@with_models
def test_unseen_category_counts_as_missing(model, has_missing, fit_intercept, encoder):
    X, targets, labels = make_data(has_missing)
    y = labels if is_classifier(model) else targets
    pipeline = fit_pipeline(encoder, model, X, y, fit_intercept=fit_intercept)
    queries = X.head(5)
    if has_missing:
        oracle = fit_pipeline(None, model, X.fillna("zz"), y)
        expected = get_scores(oracle, queries.assign(home="zz"))
    else:
        frequencies = X["home"].value_counts(normalize=True).items()
        expected = sum(frequency * get_scores(pipeline, queries.assign(home=home)) for home, frequency in frequencies)
    for value in None, "boat":
        assert_allclose(get_scores(pipeline, queries.assign(home=value)), expected, atol=1e-5)


@pytest.mark.parametrize("encoder", [None, sy.TableEncoder(scale=None)])
@with_missing_values
def test_penalized_logistic_regression_matches_scikit_learn_on_all_zero_patterns(has_missing, encoder):
    X, _, y = make_data(has_missing)
    queries = pd.concat([X.head(5), X.head(5).assign(home="boat"), X.head(5).assign(job=None)])
    expected = fit_pipeline(ENCODERS["array"], linear_model.LogisticRegression(tol=1e-10), X, y).predict_proba(queries)
    assert_allclose(fit_pipeline(encoder, sy.LogisticRegression(tol=1e-9), X, y).predict_proba(queries), expected, 1e-5)


@with_encoders
@with_intercepts
@pytest.mark.parametrize("model", UNPENALIZED[:3], ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("missing_count", [0, 20])
def test_slope_that_is_aliased_with_the_categories_is_not_extrapolated(missing_count, model, fit_intercept, encoder):
    # The first and last cities differ by one inhabitant, so the fitted slope is their whole difference in y.
    cities = np.repeat(["a", "b", "c", None], [20, 20, 20, missing_count])
    populations = np.repeat([1000, 90_000, 1001, 1001], [20, 20, 20, missing_count])
    X = pd.DataFrame({"population": populations, "city": cities})
    y = np.concatenate([np.arange(20) < 5, np.arange(20) < 10, np.arange(20) < 15, np.arange(missing_count) < 12])
    pipeline = fit_pipeline(encoder, model, X, y.astype(int), fit_intercept=fit_intercept)
    queries = pd.DataFrame({"population": [40_000, 5, 1000], "city": ["new", None, "a"]})
    predictions = pipeline.predict_proba(queries)[:, 1] if is_classifier(model) else pipeline.predict(queries)
    assert_allclose(predictions, [0.6, 0.6, 0.25] if missing_count else [0.5, 0.5, 0.25], atol=1e-4)


@with_encoders
@with_intercepts
@pytest.mark.parametrize("model", UNPENALIZED[:3], ids=lambda model: type(model).__name__)
def test_known_category_with_new_value_of_an_aliased_column_gets_its_category_mean(model, fit_intercept, encoder):
    X = pd.DataFrame({"population": np.repeat([1000, 90_000, 1001], 20), "city": np.repeat(["a", "b", "c"], 20)})
    y = (np.tile(np.arange(20), 3) < np.repeat([5, 10, 15], 20)).astype(int)
    pipeline = fit_pipeline(encoder, model, X, y, fit_intercept=fit_intercept)
    queries = pd.DataFrame({"population": [1200, 95_000, 900], "city": ["a", "b", "c"]})
    predictions = pipeline.predict_proba(queries)[:, 1] if is_classifier(model) else pipeline.predict(queries)
    assert_allclose(predictions, [0.25, 0.5, 0.75], atol=1e-4)


@pytest.mark.parametrize("convert", [StandardScaler(), FunctionTransformer(sparse.csr_array)], ids=["scaled", "sparse"])
@pytest.mark.parametrize("model", UNPENALIZED[:3], ids=lambda model: type(model).__name__)
def test_aliased_slope_is_not_extrapolated_when_one_hot_columns_arrive_as_numbers(model, convert):
    X = pd.DataFrame({"population": np.repeat([90_000, 1000, 1001], 20), "city": np.repeat(["a", "b", "c"], 20)})
    y = (np.tile(np.arange(20), 3) < np.repeat([5, 10, 15], 20)).astype(int)
    pipeline = make_pipeline(sy.TableEncoder(), clone(convert), clone(model)).fit(X, y)
    queries = pd.DataFrame({"population": [40_000, 2000], "city": ["new", "b"]})
    predictions = pipeline.predict_proba(queries)[:, 1] if is_classifier(model) else pipeline.predict(queries)
    assert 0 < predictions[0] < 1
    assert predictions[1] == pytest.approx(0.5, abs=1e-4)


def test_numeric_column_that_is_aliased_with_another_numeric_column_is_ignored():
    X = pd.DataFrame({"meters": np.arange(12.0), "centimeters": 100 * np.arange(12.0), "city": ["a", "b"] * 6})
    model = sy.LinearRegression().fit(X, 3 * X["meters"])
    assert_allclose(model.predict(pd.DataFrame({"meters": 2, "centimeters": 0, "city": ["a", None]})), 6)


def test_constant_column_stays_the_intercept_when_two_categorical_columns_are_aliased():
    X = pd.DataFrame({"constant": 1, "city": ["a", "b"] * 4, "country": ["y", "x"] * 4})
    model = sy.LinearRegression(fit_intercept=False).fit(X, [999, 1009, 1001, 1011] * 2)
    assert_allclose(model.predict(pd.DataFrame({"constant": [1], "city": ["b"], "country": ["y"]})), 1010)


@with_encoders
@with_intercepts
def test_rare_reference_that_is_aliased_with_a_flag_stays_in_range(fit_intercept, encoder):
    X = pd.DataFrame({"flag": [1] + [0] * 99, "state": ["bad"] + ["good"] * 89 + [None] * 10})
    y = np.repeat([90, 100, 70], [1, 89, 10]) + np.append(0, np.resize([-1, 1], 99))
    pipeline = fit_pipeline(encoder, sy.LinearRegression(), X, y, fit_intercept=fit_intercept)
    queries = pd.DataFrame({"flag": [0, 1, 0, 1], "state": ["new", "new", None, None]})
    assert_allclose(pipeline.predict(queries), y[-10:].mean())


@pytest.mark.parametrize("encoder", [*ENCODERS.values()][1:], ids=[*ENCODERS][1:])
@with_intercepts
@with_missing_values
@pytest.mark.parametrize("model", [UNPENALIZED[0], *UNPENALIZED[2:]], ids=lambda model: type(model).__name__)
def test_coefficients_multiply_the_columns_of_the_encoder(model, has_missing, fit_intercept, encoder):
    X, targets, labels = make_data(has_missing)
    pipeline = fit_pipeline(encoder, model, X, labels if is_classifier(model) else targets, fit_intercept=fit_intercept)
    encoded = np.asarray(pipeline[0].transform(X))
    assert pipeline[-1].coef_names_ == pipeline[0].get_feature_names_out().tolist()
    assert_allclose(encoded @ pipeline[-1].coef_.ravel() + pipeline[-1].intercept_, get_scores(pipeline, X), atol=1e-9)


def test_prediction_is_linear_between_one_hot_patterns():
    X, y, _ = make_data(has_missing=True)
    encoded = sy.TableEncoder().fit_transform(X)
    assert_allclose(sy.LinearRegression().fit(encoded, y).predict(encoded.mean(axis=0, keepdims=True)), y.mean())


def test_refit_after_the_encoder_replaces_the_predictions():
    X, y, _ = make_data(has_missing=True)
    pipeline = make_pipeline(sy.TableEncoder(), sy.LinearRegression())
    predictions = pipeline.fit(X, y).predict(X)
    assert_allclose(pipeline.fit(X, -y).predict(X), -predictions)


def test_output_that_is_edited_in_place_is_read_as_numbers():
    X, y, _ = make_data(has_missing=False)
    encoded = sy.TableEncoder().fit_transform(X)
    encoded[:, 1] = np.arange(ROW_COUNT)
    expected = linear_model.LinearRegression().fit(encoded, y).predict(encoded)
    assert_allclose(sy.LinearRegression().fit(encoded, y).predict(encoded), expected)


@with_encoders
def test_reference_names_a_column_of_the_table(encoder):
    X, _, y = make_data(has_missing=True)
    pipeline = fit_pipeline(encoder, sy.Logit(reference={"home": "rent"}), X, y)
    assert "Reference levels: home=rent, job=no." in str(pipeline[-1].summary())


def test_methods_that_take_the_training_rows_work_after_the_encoder():
    X, targets, labels = make_data(has_missing=True)
    encoded = sy.TableEncoder(scale=None).fit_transform(X)
    direct = sy.Logit().fit(X, labels)
    model = sy.Logit().fit(encoded, labels)
    pd.testing.assert_frame_equal(model.summary(encoded, labels).terms, direct.summary(X, labels).terms)
    assert sy.nested_test(sy.Logit().fit(X[["home"]], labels), model).df == 2
    diagnostics = sy.LinearRegression().fit(encoded, targets).diagnostics(encoded, targets)
    pd.testing.assert_frame_equal(diagnostics.vif, sy.LinearRegression().fit(X, targets).diagnostics(X, targets).vif)


def test_constant_column_serves_as_the_intercept():
    X, y, _ = make_data(has_missing=False)
    model = sy.LinearRegression(fit_intercept=False).fit(X.assign(constant=1), y)
    assert model.coef_names_ == ["age", "home=own", "home=rent", "job=yes", "constant"]


@pytest.mark.parametrize(
    ("reference", "names"),
    [
        ({"home": "own"}, ["home=free", "home=rent", "job=no", "job=yes"]),
        ({"home": "own", "job": "yes"}, ["home=free", "home=own", "home=rent", "job=no"]),
    ],
)
def test_reference_does_not_change_predictions_without_an_intercept(reference, names):
    X, y, _ = make_data(has_missing=False)
    model = sy.LinearRegression(fit_intercept=False, reference=reference).fit(X, y)
    assert model.coef_names_ == ["age", *names]
    assert_allclose(model.predict(X), sy.LinearRegression().fit(X, y).predict(X))


@with_encoders
def test_missing_category_without_weight_is_dropped(encoder):
    X, y, _ = make_data(has_missing=True)
    is_complete = X["home"].notna()
    pipeline = Pipeline([("encoder", encoder and clone(encoder)), ("model", sy.LinearRegression())])
    expected = clone(pipeline).fit(X[is_complete], y[is_complete]).predict(X)
    assert_allclose(pipeline.fit(X, y, model__sample_weight=is_complete).predict(X), expected)


@with_encoders
@with_intercepts
def test_column_without_any_category_changes_nothing(fit_intercept, encoder):
    X, y, _ = make_data(has_missing=False)
    expected = sy.LinearRegression(fit_intercept=fit_intercept).fit(X, y).predict(X)
    X.insert(0, "empty", None)
    assert_allclose(
        fit_pipeline(encoder, sy.LinearRegression(), X, y, fit_intercept=fit_intercept).predict(X), expected
    )


DOSES = ["unused", "placebo", "low", "high"]
DOSE_COLUMN = pd.Categorical(["high", "low", "placebo", None] * 5, DOSES, ordered=True)
DOSE_TABLE = pa.table({"dose": pa.array(DOSE_COLUMN)})
ORDERED_TABLES = {
    "pandas": pd.DataFrame({"dose": DOSE_COLUMN}),
    "pandas with more categories than rows": pd.DataFrame(
        {"dose": DOSE_COLUMN.add_categories(list("abcdefghijklmnopqrstu"))}
    ),
    "pandas arrow": DOSE_TABLE.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame({"dose": pl.Series(["high", "low", "placebo", None] * 5, dtype=pl.Enum(DOSES))}),
    "arrow": DOSE_TABLE,
    "arrow chunks": pa.concat_tables([DOSE_TABLE[:1], DOSE_TABLE[1:]]),
}


@pytest.mark.parametrize("encoder", [None, sy.TableEncoder()])
@pytest.mark.parametrize("X", ORDERED_TABLES.values(), ids=ORDERED_TABLES)
def test_first_category_of_an_ordered_categorical_is_the_reference(X, encoder):
    y = np.tile([7, 3, 1, 2], 5) + np.repeat([-2, -1, 0, 1, 2], 4)
    pipeline = fit_pipeline(encoder, sy.LinearRegression(), X, y)
    compared = sy.compare(X, y, {"model": pipeline}, cv=2, repeats=1, explain=False, refit="model").best_model
    for summary in pipeline[-1].summary(), compared[-1].summary():
        assert summary.names == ["intercept", "dose=low", "dose=high", "dose:missing"]
        assert_allclose(summary.coefficients, [1, 2, 6, 1])


def test_terms_reach_the_folds_of_a_search_after_the_encoder():
    X, _, y = make_data(has_missing=True)
    search = sy.GridSearchCV(sy.Logit(reference={"home": "own"}), {"firth": [False]}, cv=2, error_score="raise")
    pipeline = make_pipeline(sy.TableEncoder(), search)
    assert sy.evaluate(pipeline, X, y, cv=2)["accuracy"] > 0.55
    assert pipeline.fit(X, y)[-1].best_estimator_.summary().terms["df"].tolist() == [1, 3, 1]


def test_compare_keeps_the_terms_of_a_logit_with_costs():
    X, _, y = make_data(has_missing=True)
    logit = sy.Logit(reference={"home": "own"})
    best = sy.compare(X, y, {"logit": logit}, costs={(0, 1): 2}, cv=2, explain=False, refit="logit").best_model
    assert best[-1].model_.model_.summary().terms["df"].tolist() == [1, 3, 1]


@with_models
def test_saved_and_pickled_models_keep_their_predictions(model, tmp_path):
    X, targets, labels = make_data(has_missing=True)
    X.insert(0, "is_owner", X["home"] == "own")
    pipeline = fit_pipeline(ENCODERS["marked"], model, X, labels if is_classifier(model) else targets)
    sy.save(pipeline, tmp_path / "model.synoro")
    queries = X.assign(home=X["home"].replace("own", "boat"))
    for restored in sy.load(tmp_path / "model.synoro"), pickle.loads(pickle.dumps(pipeline)):
        assert_array_equal(get_scores(restored, queries), get_scores(pipeline, queries))


def test_show_prints_the_terms_of_a_trained_logit(tmp_path, monkeypatch):
    X, _, y = make_data(has_missing=True)
    monkeypatch.chdir(tmp_path)
    X.assign(y=y).to_csv("table.csv", index=False)
    result = CliRunner().invoke(main, ["train", "table.csv", "--target=y", "--model=logit", "--save=model.synoro"])
    assert result.exit_code == 0, result.output
    output = CliRunner().invoke(main, ["show", "model.synoro"]).output
    assert "Reference levels: home=free, job=no." in output
    assert "home:missing" in output
    assert "aliased" not in output
