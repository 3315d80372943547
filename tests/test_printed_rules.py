"""Applying the printed rules to a table gives the model's predictions."""

import json
import operator
import re

import numpy as np
import pandas as pd
import pytest
import synoro
from click.testing import CliRunner
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import preprocessing
from sklearn.base import is_classifier
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from synoro.cli import main
from synoro.comparison.tuned import TunedRegressor
from synoro.tables.selector import ColumnSelector

COSTS = {("bad", "good"): 5}
COMPARISONS = {"<=": operator.le, ">": operator.gt}


def make_loans(n_samples=300):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "income": rng.integers(10, 90, n_samples) * 0.3,
            "age": rng.integers(18, 70, n_samples).astype(float),
            "home": rng.choice(["own", "rent", "free"], n_samples),
        }
    )
    risk = 0.08 + 0.3 * (X["income"] < 12) + 0.2 * (X["home"] == "rent") + 0.1 * (X["age"] < 30)
    return X, np.where(rng.random(n_samples) < risk, "bad", "good")


def make_tree(**parameters):
    return synoro.DecisionTreeClassifier(max_depth=3, min_samples_leaf=10, **parameters)


def evaluate_condition(condition, X):
    """Returns the mask of the rows that satisfy one printed condition."""
    name, relation, operand, or_missing = re.fullmatch(r"(\S+) (\S+) (.+?)( or missing)?", condition).groups()
    if name in X:
        column = X[name]
    elif name.endswith(":month"):
        column = X[name.removesuffix(":month")].dt.month
    else:
        source, category = name.split("=")
        column = (X[source] == category).astype(float)
    if relation == "is":
        mask = column.isna() == (operand == "missing")
    elif relation in COMPARISONS:
        mask = COMPARISONS[relation](column, pd.Timestamp(operand) if column.dtype.kind == "M" else float(operand))
    else:
        mask = column.isin(operand.strip("{}").split(", "))
    return (mask | column.isna() if or_missing else mask).to_numpy()


def apply_rules(rules, X):
    """`rules` holds (conditions, prediction) pairs, of which exactly one must match each row."""
    masks = np.array([np.all([evaluate_condition(text, X) for text in conditions], axis=0) for conditions, _ in rules])
    assert_array_equal(masks.sum(axis=0), 1)
    return np.array([prediction for _, prediction in rules])[masks.argmax(axis=0)]


def parse_text(text):
    rules = []
    conditions = []
    for line in text.splitlines():
        indent, condition, prediction = re.fullmatch(r"((?:\|  )*)(.+?)(?:: (\S+) \(.*\))?", line).groups()
        conditions = [*conditions[: len(indent) // 3], condition]
        if prediction:
            rules.append((conditions, prediction))
    return rules


def parse_records(records):
    return [(record["rule"].split(" and "), record["prediction"]) for record in records]


def run_show(model, directory, *options):
    synoro.save(model, directory / "model.synoro")
    return CliRunner().invoke(main, ["show", str(directory / "model.synoro"), *options], catch_exceptions=False).stdout


def assert_shown_rules_match(model, X, directory, model_input=None):
    expected = model.predict(X if model_input is None else model_input)
    from_text = apply_rules(parse_text(run_show(model, directory).split("\n\n")[1]), X)
    from_json = apply_rules(parse_records(json.loads(run_show(model, directory, "--json"))["rules"]), X)
    assert_array_equal(from_json, expected)
    if is_classifier(model):
        assert_array_equal(from_text, expected.astype(str))
    else:
        assert_allclose([float(text.replace(",", "")) for text in from_text], expected, atol=np.ptp(expected) / 200)


WRAPPED_TREES = {
    "costs": synoro.CostSensitiveClassifier(make_tree(), COSTS, calibrate=False),
    "costs and calibration": synoro.CostSensitiveClassifier(make_tree(), COSTS, calibrate=True),
    "calibrated class weights": synoro.CostSensitiveClassifier(make_tree(class_weight={"bad": 8}), calibrate=True),
    "restored priors": synoro.ResampledClassifier(make_tree(), restore_priors=True, random_state=0),
    "costs and resampling": synoro.CostSensitiveClassifier(
        synoro.ResampledClassifier(make_tree(), random_state=0), {("good", "bad"): 2}, calibrate=True
    ),
    "costs around a search": synoro.CostSensitiveClassifier(
        synoro.GridSearchCV(make_tree(), {"criterion": ["gini", "entropy"]}, cv=2), COSTS, calibrate=False
    ),
}


@pytest.mark.parametrize("name", WRAPPED_TREES)
def test_rules_follow_wrappers_that_change_the_decision(name, tmp_path):
    X, y = make_loans()
    model = WRAPPED_TREES[name].fit(X, y)
    expected = model.predict(X)
    inner_model = getattr(model.model_, "model_", model.model_)
    assert (inner_model.predict(X) != expected).any()
    assert_shown_rules_match(model, X, tmp_path)
    assert_array_equal(apply_rules(parse_text(str(model.rules())), X), expected)


def test_rules_follow_class_weights(tmp_path):
    X, y = make_loans()
    assert_shown_rules_match(make_tree(class_weight="balanced").fit(X, y), X, tmp_path)


@pytest.mark.parametrize(
    "options", [{"costs": COSTS}, {"metric": "f1"}, {"metric": "balanced_accuracy"}, {"resample": "under"}], ids=str
)
def test_rules_follow_the_decisions_of_a_compared_tree(options, tmp_path):
    X, y = make_loans()
    result = synoro.compare(X, y, {"tree": make_tree()}, cv=2, repeats=1, refit="tree", explain=False, **options)
    assert_shown_rules_match(result.best_model, X, tmp_path)


def test_rules_follow_costs_for_three_classes(tmp_path):
    X, y = make_loans()
    y = np.where((X["age"] > 55) & (y == "good"), "best", y)
    model = synoro.CostSensitiveClassifier(make_tree(), {("bad", "good"): 5, ("bad", "best"): 9}).fit(X, y)
    assert_shown_rules_match(model, X, tmp_path)


def test_share_is_that_of_the_predicted_class():
    X = pd.DataFrame({"late": [0] * 10 + [1] * 10})
    model = synoro.CostSensitiveClassifier(make_tree(), COSTS, calibrate=False).fit(X, ["good"] * 16 + ["bad"] * 4)
    assert str(model.rules()).splitlines() == [
        "late <= 0.5: good (100% of 10 rows)",
        "late > 0.5: bad (40% of 10 rows)",
    ]
    assert model.rules().to_frame()["share"].tolist() == [1, 0.4]
    labels = [text.get_text() for text in model.rules().plot(Figure().subplots()).texts]
    assert any("late > 0.5\nbad" in label for label in labels)


def test_wrapper_has_rules_only_if_its_model_does():
    assert not hasattr(synoro.CostSensitiveClassifier(synoro.SVC()), "rules")
    with pytest.raises(AttributeError, match="not fitted"):
        synoro.CostSensitiveClassifier(make_tree()).rules()


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_regression_rules_are_in_the_units_of_the_target(standardize, offset, tmp_path):
    X, _ = make_loans()
    model = TunedRegressor(synoro.DecisionTreeRegressor(max_depth=3), standardize=standardize)
    assert_shown_rules_match(model.fit(X, offset + X["income"] / 100), X, tmp_path)


@pytest.mark.parametrize(
    ("values", "queries"),
    [
        ([0.3, 0.6], [0.45]),
        ([0.1, 0.2], [0.15, 0.15000000000000002]),
        ([1, 1 + 2**-51], [1 + 2**-52]),
        ([2.0**52 + 6, 2.0**52 + 8], []),
        (pd.to_datetime([1_700_000_000_000_001, 1_700_000_000_000_002], unit="us", utc=True), []),
        (pd.to_datetime([1_700_000_000_000_000, 1_700_000_000_000_003], unit="us"), []),
    ],
)
def test_thresholds_have_enough_digits(values, queries, tmp_path):
    model = synoro.DecisionTreeClassifier().fit(pd.DataFrame({"x": values}), ["low", "high"])
    assert_shown_rules_match(model, pd.DataFrame({"x": [*values, *queries]}), tmp_path)


SCALERS = [
    [synoro.TableEncoder()],
    [synoro.TableEncoder(scale="range").set_output(transform="pandas")],
    [preprocessing.StandardScaler()],
    [preprocessing.StandardScaler(with_mean=False)],
    [preprocessing.MinMaxScaler((-1, 1))],
    [preprocessing.MaxAbsScaler()],
    [preprocessing.RobustScaler(), synoro.TableEncoder()],
    [ColumnSelector([1]), preprocessing.StandardScaler()],
]


@pytest.mark.parametrize("has_names", [True, False])
@pytest.mark.parametrize("steps", SCALERS, ids=str)
def test_thresholds_are_in_the_units_of_the_input(steps, has_names, tmp_path):
    X, y = make_loans()
    X = X[["income", "age"]].set_axis(["income", "age"] if has_names else ["x0", "x1"], axis=1)
    model = make_pipeline(*steps, synoro.DecisionTreeClassifier(max_depth=5))
    model.fit(X if has_names else X.to_numpy(), y)
    # Midpoints fall on the thresholds, where rounding decides.
    queries = pd.concat([X, (X + X[::-1].to_numpy()) / 2])
    assert_shown_rules_match(model, queries, tmp_path, queries if has_names else queries.to_numpy())


@pytest.mark.parametrize("n_features", [2, 2**17])
def test_thresholds_are_in_the_units_of_sparse_input(n_features, tmp_path):
    X, y = make_loans()
    table = sparse.hstack([sparse.csr_array((len(X), n_features - 2)), X[["income", "age"]].to_numpy()], format="csr")
    model = make_pipeline(synoro.TableEncoder(), make_tree()).fit(table, y)
    columns = X[["income", "age"]].set_axis([f"x{n_features - 2}", f"x{n_features - 1}"], axis=1)
    assert_shown_rules_match(model, columns, tmp_path, table)


def test_rules_describe_encoded_categories_dates_and_imputed_values(tmp_path):
    X, y = make_loans()
    X["opened"] = pd.date_range("2024-01-01", periods=len(X), freq="31h", tz="Europe/Athens")
    X["income"] = X["income"].mask(X.index % 7 == 0)
    encoder = synoro.TableEncoder(date_parts=["time", "month"])
    tree = synoro.DecisionTreeClassifier(max_depth=7)
    model = synoro.CostSensitiveClassifier(make_pipeline(encoder, tree), COSTS, calibrate=False).fit(X, y)
    assert re.search("(?s)(?=.*home=rent)(?=.*opened <= 2024-)(?=.*income .* or missing)", str(model.rules()))
    assert_shown_rules_match(model, X, tmp_path)


def test_rules_name_the_columns_that_a_first_stage_selects(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=["x0", "x1", "x2"])
    model = synoro.SequentialClassifier(make_tree(), make_tree(), mode="columns", n_columns=1, cv=2)
    assert_shown_rules_match(model.fit(X.to_numpy(), X["x2"] > 0), X, tmp_path, X.to_numpy())


def test_outputs_of_other_transformers_are_not_named_as_input_columns():
    X, y = make_loans()
    X = X[["income", "age"]].to_numpy()
    model = synoro.CostSensitiveClassifier(make_pipeline(PCA(), make_tree()), COSTS, calibrate=False).fit(X, y)
    components = pd.DataFrame(model.model_[0].transform(X), columns=["PCA[0]", "PCA[1]"])
    assert_array_equal(apply_rules(parse_text(str(model.rules())), components), model.predict(X))


def test_fuzzy_rules_conclude_the_cheapest_class(tmp_path):
    X, y = make_loans()
    model = synoro.CostSensitiveClassifier(synoro.NeuroFuzzyClassifier(6), {("bad", "good"): 200}, calibrate=False)
    conclusions = pd.DataFrame(json.loads(run_show(model.fit(X, y), tmp_path, "--json"))["conclusions"])
    odds_of_bad = np.exp(conclusions["score:bad"] - conclusions["score:good"])
    expected = np.where(200 * odds_of_bad > 1, "bad", "good").tolist()

    assert model.model_.rules().conclusions["prediction"].tolist() != expected
    assert conclusions["prediction"].tolist() == expected
    assert re.findall(r"THEN (\w+)", run_show(model, tmp_path)) == expected


def test_fuzzy_rules_are_in_the_units_of_the_input():
    X, y = make_loans()
    pipeline = make_pipeline(preprocessing.StandardScaler(), synoro.NeuroFuzzyClassifier(3))
    model = synoro.CostSensitiveClassifier(pipeline, calibrate=False).fit(X[["income"]], y)
    actual = model.rules().to_frame()
    scaled = model.model_[-1].rules().to_frame()
    assert set(actual["column"]) == {"income"}
    assert_allclose(actual["centre"], X["income"].mean() + X["income"].std(ddof=0) * scaled["centre"])
    assert_allclose(actual["width"], X["income"].std(ddof=0) * scaled["width"])


@pytest.mark.parametrize(
    ("model", "table_name"),
    [
        (synoro.RandomForestClassifier(3, max_features=None), "importances"),
        (synoro.SVC(kernel="linear"), "coefficients"),
    ],
)
def test_show_lists_only_the_used_columns_of_a_wide_table(model, table_name, tmp_path):
    X = sparse.csr_array((np.arange(1.0, 21), (np.arange(20), np.full(20, 7))), shape=(20, 2**20))
    shown = json.loads(run_show(model.fit(X, np.arange(20) > 9), tmp_path, "--json"))
    assert shown["column_count"] == 2**20
    assert {record["column"] for record in shown[table_name]} - {"(intercept)"} == {"x7"}


@pytest.mark.parametrize("scaler", [preprocessing.StandardScaler(), preprocessing.Normalizer()], ids=str)
def test_show_states_that_coefficients_are_in_the_units_of_a_scaler(scaler, tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 2))
    model = make_pipeline(synoro.TableEncoder(scale="range"), scaler, synoro.LinearRegression()).fit(X, X[:, 0] ** 2)
    assert f"Coefficients per: unit of the output of {type(scaler).__name__}" in run_show(model, tmp_path)
