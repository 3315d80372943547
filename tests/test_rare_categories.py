"""Trees pool the rare categories that are noise, and keep those that carry signal."""

import numpy as np
import pandas as pd
import pytest
import synoro as sy
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from synoro.tree._rare_categories import _sum_class_products, _sum_value_products
from test_grid import among

TRAIN_COUNT = 1000
MODELS = [
    sy.DecisionTreeClassifier(max_leaf_nodes=4),
    sy.DecisionTreeRegressor(min_samples_leaf=50),
    sy.RandomForestClassifier(20, random_state=0),
    sy.RandomForestRegressor(20, random_state=0),
    sy.BaggingClassifier(random_state=0),
    sy.BaggingRegressor(random_state=0),
    sy.AdaBoostClassifier(sy.DecisionTreeClassifier(max_depth=3), n_estimators=10, random_state=0),
]


def make_data(model, slope, category_scale, row_count=2 * TRAIN_COUNT):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 300, row_count)
    X = pd.DataFrame({"x": rng.normal(size=row_count), "code": pd.Categorical(codes)})
    y = slope * X["x"].to_numpy() + category_scale * rng.normal(size=300)[codes] + rng.normal(size=row_count)
    return X, y > np.quantile(y, 0.7) if is_classifier(model) else y


def score_held_out(model, X, y):
    fitted = clone(model).fit(X[:TRAIN_COUNT], y[:TRAIN_COUNT])
    is_seen = X["code"].isin(X["code"][:TRAIN_COUNT]) if "code" in X else True
    is_test = (np.arange(len(y)) >= TRAIN_COUNT) & is_seen
    return fitted.score(X[is_test], y[is_test])


@among(MODELS)
def test_noise_column_does_not_lower_the_score(model):
    X, y = make_data(model, slope=0.7, category_scale=0)
    assert score_held_out(model, X, y) > score_held_out(model, X[["x"]], y) - 0.02


@among(MODELS)
def test_column_of_rare_categories_with_signal_is_used(model):
    X, y = make_data(model, slope=0, category_scale=3)
    assert score_held_out(model, X, y) > (0.8 if is_classifier(model) else 0.7)


@pytest.mark.parametrize("partner_type", [float, str])
@pytest.mark.parametrize("model", [sy.DecisionTreeClassifier(), sy.DecisionTreeRegressor(), MODELS[2]], ids=str)
def test_categories_that_matter_only_through_an_interaction_are_used(model, partner_type):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 40, 2 * TRAIN_COUNT)
    flags = rng.random(len(codes)) < 0.5
    X = pd.DataFrame({"code": pd.Categorical(codes), "flag": flags.astype(partner_type)})
    assert score_held_out(model, X, (codes % 2 == flags).astype(int)) > 0.95


@pytest.mark.parametrize("seed", range(5))
def test_noise_column_stays_pooled_beside_many_columns_with_main_effects(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.exponential(size=(1000, 30)) ** 2).add_prefix("x")
    y = 5 * (X["x0"] > 4) + rng.standard_t(3, size=1000)
    X["code"] = pd.Categorical(rng.integers(0, 100, 1000))
    assert sy.DecisionTreeRegressor(min_samples_leaf=20).fit(X, y).feature_importances_[-1] == 0


def test_infinity_beside_pooled_categories_is_reported_in_its_own_row_and_column():
    X = np.array([[f"code {index % 50}", 1.0] for index in range(500)], object)
    X[7, 1] = np.inf
    with pytest.raises(ValueError, match="infinity in row 7, column 1"):
        sy.DecisionTreeRegressor().fit(X, np.random.default_rng(0).normal(size=500))


def test_forest_uses_a_weak_signal():
    model = sy.RandomForestRegressor(30, max_features=1, random_state=0)
    X, y = make_data(model, slope=0.5, category_scale=0.6)
    assert score_held_out(model, X, y) > score_held_out(model, X[["x"]], y) + 0.2


@pytest.mark.parametrize("model", [sy.DecisionTreeClassifier(), sy.DecisionTreeRegressor()], ids=str)
def test_default_tree_does_not_split_on_a_noise_column(model):
    X, y = make_data(model, slope=0, category_scale=0)
    assert model.fit(X[["code"]], y).get_n_leaves() == 1


@pytest.mark.parametrize("class_count", [2, 7])
def test_categories_that_determine_the_class_are_all_kept(class_count):
    codes = np.random.default_rng(0).integers(0, 400, 600)
    X = pd.DataFrame({"code": pd.Categorical(codes)})
    assert sy.DecisionTreeClassifier().fit(X, codes % class_count).score(X, codes % class_count) == 1


def test_pooled_categories_share_a_leaf_apart_from_exceptional_and_missing_ones():
    codes = np.arange(6000) % 300
    y = np.random.default_rng(0).normal(size=6000) + 2 * (codes == 123) - 2 * (codes == 5)
    X = pd.DataFrame({"code": pd.Series(codes.astype(str), dtype="category").mask(codes == 5)})
    is_pooled = ~np.isin(codes, [5, 123])
    expected = np.select([is_pooled, codes == 5], [y[is_pooled].mean(), y[codes == 5].mean()], y[codes == 123].mean())
    assert_allclose(sy.DecisionTreeRegressor().fit(X, y).predict(X), expected)


@pytest.mark.filterwarnings("ignore:Column 'code' has values")
def test_zero_weight_equals_dropping_the_row():
    model = sy.DecisionTreeRegressor(max_depth=4)
    X, y = make_data(model, slope=0.5, category_scale=0.8)
    is_kept = np.arange(len(y)) % 3 > 0
    expected = clone(model).fit(X[is_kept], y[is_kept]).apply(X[is_kept])
    assert_array_equal(model.fit(X, y, sample_weight=is_kept).apply(X[is_kept]), expected)


def test_sums_of_products_match_brute_force():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 6, 40)
    labels = rng.integers(0, 3, 40)
    values = rng.normal(size=40)
    is_pair = (codes[:, None] == codes) & ~np.eye(40, dtype=bool)
    for sum_products, targets, vectors in (
        (_sum_class_products, labels, np.eye(3)[labels]),
        (_sum_value_products, values, values[:, None]),
    ):
        residuals = vectors - vectors.mean(axis=0)
        products, variance = sum_products(codes, targets, 7)
        assert_allclose(products, np.bincount(codes, (residuals @ residuals.T * is_pair).sum(axis=1), 7), atol=1e-12)
        assert_allclose(variance, vectors.var(axis=0).sum())


@pytest.mark.parametrize("model", MODELS[:2], ids=["classification", "regression"])
def test_tree_of_compare_matches_the_baseline_on_noise(model):
    X, y = make_data(model, slope=0, category_scale=0, row_count=1000)
    result = sy.compare(X, y, ["tree"], cv=3, repeats=1, explain=False)
    metric = "accuracy" if is_classifier(model) else "rmse"
    assert result["tree"][metric] == pytest.approx(result["baseline"][metric], rel=0.02)
