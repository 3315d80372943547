"""Column checks and types come from the full table, never from a fold or a sample of its rows."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import synoro as sy
from sklearn.base import clone, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from test_grid import ALL, among

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ROW_COUNT = 120
FIRST_ROWS_SPLIT = [(np.arange(40), np.arange(40, ROW_COUNT))]
PREDICTORS = [model for model in ALL if hasattr(model, "predict") and not isinstance(model, sy.OneClassSVM)]
# Each column is categorical, but its first 40 rows alone would be rejected or get another type.
COLUMNS = {
    "identifiers": [f"N{index % 40}" for index in range(ROW_COUNT)],
    "numbers": [1, 2] * 20 + ["many", "few", "none", 1] * 20,
    "numerals": ["1.5", "2.5"] * 20 + ["many", "few", "none", "1.5"] * 20,
    "dates": ["2024-01-01", "2024-01-02"] * 20 + ["never", "soon", "unknown", "2024-01-01"] * 20,
}


def make_table(values):
    x = np.random.default_rng(0).normal(size=ROW_COUNT)
    return pd.DataFrame({"x": x, "column": pd.Series(values, dtype=object)}), x > 0


def get_encoder_names(X, y):
    """The output columns of an encoder that is fitted on the first 40 rows, as a fold."""
    names = []

    def record_names(model, X, y):
        names.extend(model[0].get_feature_names_out())
        return 0.0

    pipeline = make_pipeline(sy.TableEncoder(), sy.DecisionTreeClassifier())
    sy.GridSearchCV(pipeline, {}, scoring=record_names, cv=FIRST_ROWS_SPLIT, error_score="raise").fit(X, y)
    return names


@pytest.mark.filterwarnings("ignore:Column 'column' has values")
@among(PREDICTORS)
def test_fold_of_distinct_categories_is_accepted(model):
    X, y = make_table(COLUMNS["identifiers"])
    y = X["x"] if is_regressor(model) else y
    assert len(sy.evaluate(model, X, y, cv=FIRST_ROWS_SPLIT).predictions) == 80


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("convert", [pd.DataFrame, pd.DataFrame.to_numpy, lambda X: X.to_numpy().tolist()])
def test_fold_has_the_column_type_of_the_full_table(name, convert):
    X, y = make_table(COLUMNS[name])
    names = get_encoder_names(convert(X), y)
    assert [name.partition("=")[2] for name in names[1:]] == sorted(map(str, set(COLUMNS[name][:40])))


def test_fold_of_a_string_array_keeps_numerals_as_categories():
    X = np.array([["01", "02"] * 20 + ["a", "b", "c", "01"] * 20]).T
    assert get_encoder_names(X, np.arange(ROW_COUNT) % 2) == ["x0=01", "x0=02"]


def test_fold_without_values_keeps_a_date_column():
    X, y = make_table([None] * 40 + ["2024-01-01"] * 80)
    names = get_encoder_names(pl.DataFrame(X.to_dict("list")), y)
    assert names == sy.TableEncoder().fit(X).get_feature_names_out().tolist()


@pytest.mark.parametrize("name", COLUMNS)
def test_renamed_column_is_found_by_its_values(name):
    X, y = make_table(COLUMNS[name])
    reorder = make_column_transformer(("passthrough", ["column", "x"]))
    assert sy.evaluate(make_pipeline(reorder, sy.NaiveBayes()), X, y, cv=FIRST_ROWS_SPLIT)["accuracy"] > 0.5


def test_full_table_reaches_worker_processes():
    X, y = make_table(COLUMNS["numbers"])
    with joblib.parallel_config("loky", n_jobs=2):
        assert sy.evaluate(sy.DecisionTreeClassifier(max_depth=1), X, y, cv=FIRST_ROWS_SPLIT)["accuracy"] > 0.9


def test_learning_curve_accepts_its_smallest_training_size():
    X, y = make_table(COLUMNS["identifiers"])
    curve = sy.learning_curve(sy.NaiveBayes(), X, y, train_sizes=[25, 80], cv=3, error_score="raise")
    assert np.isfinite(curve[2]).all()


@pytest.mark.filterwarnings("ignore:Column 'column' has values")
@among(
    [
        sy.BaggingClassifier(
            make_pipeline(sy.TableEncoder(), sy.KNeighborsClassifier()), max_samples=22, bootstrap=False
        ),
        sy.ResampledClassifier(sy.NaiveBayes(), method="under"),
        sy.SequentialClassifier(sy.KNeighborsClassifier(11), sy.NaiveBayes(), mode="condense"),
        sy.ClusterClassifier(mode="experts", n_clusters=4),
    ]
)
def test_sample_of_an_ensemble_is_accepted(model):
    X, _ = make_table([f"N{index % 100}" for index in range(ROW_COUNT)])
    y = X["x"].rank() <= 12
    assert len(clone(model).set_params(random_state=0).fit(X, y).predict(X)) == ROW_COUNT


def test_compare_accepts_the_first_fold_of_a_time_series():
    X, y = make_table([f"N{index % 30}" for index in range(ROW_COUNT)])
    assert sy.compare(X, y, ["tree"], cv=TimeSeriesSplit(4), explain=False).best_score > 0.9


@among([sy.DecisionTreeClassifier(), sy.StackingClassifier([("bayes", sy.NaiveBayes())]), sy.BaggingClassifier()])
@pytest.mark.parametrize("cv", [5, [(np.arange(10), np.arange(10, 20))]])
def test_identifier_column_is_rejected_with_the_counts_of_the_full_table(model, cv):
    X, y = make_table([f"N{index}" for index in range(ROW_COUNT)])
    with pytest.raises(ValueError, match="Column 'column' has 120 different values in 120 rows"):
        sy.evaluate(model, X, y, cv=cv)


@pytest.mark.parametrize(
    ("values", "repair"),
    [
        ([f"N{index}" for index in range(ROW_COUNT)], lambda X: X[["x"]]),
        ([f"N{index}" for index in range(ROW_COUNT)], lambda X: X.assign(column=X["column"].str[:2])),
        (["?", *np.linspace(0, 1, ROW_COUNT - 1).tolist()], lambda X: X.mask(X == "?")),
    ],
)
def test_column_that_a_pipeline_repairs_is_accepted(values, repair):
    X, y = make_table(values)
    assert sy.evaluate(make_pipeline(FunctionTransformer(repair), sy.DecisionTreeClassifier()), X, y)["accuracy"] > 0.9
