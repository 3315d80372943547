"""Memory follows a sparse table's stored values, and empty columns change no result."""

import numpy as np
import pytest
import synoro as sy
from numpy.testing import assert_allclose, assert_array_equal
from processes import linux_only, run
from scipy import sparse
from sklearn import naive_bayes, preprocessing
from synoro.tables._stored_columns import select_columns

WIDTH = 600_000
COLUMNS = np.arange(12) * 50_000 + 7


def widen(table):
    table = sparse.csr_array(table)
    return sparse.csr_array((table.data, COLUMNS[table.indices], table.indptr), (table.shape[0], WIDTH))


def make_table():
    rng = np.random.default_rng(0)
    narrow = rng.random((80, 12)) * (rng.random((80, 12)) < 0.3)
    return narrow, narrow[:, :4].sum(axis=1) > 0.5


def add_unseen_column(table, value):
    return table + sparse.csr_array(([value], ([0], [99])), table.shape)


@linux_only
def test_estimators_fit_predict_and_reload_a_billion_columns_in_little_memory(tmp_path):
    script = f"""
        import warnings
        import scipy.optimize, sklearn.cluster
        from scipy import sparse
        from sklearn.base import is_regressor
        warnings.simplefilter("ignore")
        narrow = sparse.random_array((90, 15), density=0.3, format="csr", rng=0)
        X = sparse.csr_array((narrow.data, narrow.indices * 2**26, narrow.indptr), (90, 2**30))
        y = np.arange(90) % 3 == 0
        tree = DecisionTreeClassifier()
        members = [("tree", tree), ("svm", SVC())]
        models = [
            tree, DecisionTreeRegressor(), RandomForestClassifier(3, max_features=0.5, oob_score=True),
            RandomForestRegressor(3), AdaBoostClassifier(n_estimators=3), BaggingClassifier(), BaggingRegressor(),
            SVC(probability=True), SVC(kernel="linear"), NuSVC(), SVR(kernel="poly"), NuSVR(), OneClassSVM(),
            KNeighborsClassifier(), KNeighborsRegressor(metric="cosine", scale="range"),
            NaiveBayes(), NaiveBayes(counts=False),
            LinearRegression(), LogisticRegression(), LogisticRegression(l1_ratio=1), TableEncoder(mark_gaps=True),
            ResampledClassifier(tree), CostSensitiveClassifier(tree, {{(True, False): 3}}), VotingClassifier(members),
            StackingClassifier(members), SelectedEnsemble(members), GridSearchCV(SVC(), {{"C": [1, 2]}}, cv=2),
            EvolutionarySearchCV(n_iter=2, cv=2), EvolvedNetworkClassifier(generations=2),
            NeuroFuzzyClassifier(max_iter=3), SequentialClassifier(tree, mode="columns", cv=2),
            ClusterClassifier(), ClusterClassifier(mode="experts"),
        ]
        os.environ["OMP_NUM_THREADS"] = "1"
        limit_address_space(400)
        for model in models:
            model.fit(X, y * 1.0 if is_regressor(model) else y)
            save(model, {str(tmp_path / "model.synoro")!r})
            loaded = load({str(tmp_path / "model.synoro")!r})
            method = "predict" if hasattr(model, "predict") else "transform"
            assert (getattr(loaded, method)(X) != getattr(model, method)(X)).sum() == 0, model
        print(kernel_matrix(X).shape, len(evaluate(SVC(), X, y, cv=3).predictions))
    """
    assert run(script) == "(90, 90) 90"


@pytest.mark.parametrize(
    "model",
    [
        sy.DecisionTreeClassifier(),
        sy.SVC(kernel="linear", tol=1e-9),
        sy.LogisticRegression(tol=1e-10),
        sy.NaiveBayes(counts=False),
        sy.KNeighborsRegressor(scale="range", weights="distance"),
        sy.LinearRegression(),
    ],
    ids=repr,
)
def test_empty_columns_do_not_change_a_fit(model):
    narrow, y = make_table()
    method = next(name for name in ("decision_function", "predict_proba", "predict") if hasattr(model, name))
    expected = getattr(model.fit(narrow, y), method)(narrow)
    assert_allclose(getattr(model.fit(widen(narrow), y), method)(widen(narrow)), expected, atol=1e-6)
    assert_allclose(getattr(model, method)(widen(narrow[:2]).toarray()), expected[:2], atol=1e-6)


@pytest.mark.parametrize("model", [sy.LogisticRegression(tol=1e-10), sy.SVC(kernel="linear", tol=1e-9)], ids=repr)
def test_coefficients_have_the_original_columns(model):
    narrow, y = make_table()
    expected = widen(model.fit(narrow, y).coef_).toarray()
    assert_allclose(sparse.csr_array(model.fit(widen(narrow), y).coef_).toarray(), expected, atol=1e-6)


@pytest.mark.parametrize("method", ["mutual_information", "relieff"])
def test_learned_feature_weights_are_zero_for_empty_columns(method):
    narrow, y = make_table()
    model = sy.KNeighborsClassifier(feature_weights=method)
    expected = model.fit(sparse.csr_array(narrow), y).feature_weights_
    assert_allclose(model.fit(widen(narrow), y).feature_weights_, widen([expected]).toarray()[0] * WIDTH / 12)


def test_a_tree_reports_the_original_columns():
    narrow, y = make_table()
    expected = sy.DecisionTreeClassifier(max_depth=2).fit(narrow, y).feature_importances_
    actual = sy.DecisionTreeClassifier(max_depth=2).fit(widen(narrow), y).feature_importances_
    assert_allclose(actual[COLUMNS], expected)


def test_max_features_counts_the_empty_columns():
    narrow, _ = make_table()
    forest = sy.RandomForestRegressor(400, max_features=0.5, max_depth=1, random_state=0)
    forest.fit(widen(narrow), narrow[:, 0] > 0)
    root_columns = np.array([tree.tree_.feature[0] for tree in forest.estimators_])
    assert np.mean(root_columns == COLUMNS[0]) == pytest.approx(0.5, abs=0.1)


def test_default_gamma_counts_the_empty_columns():
    narrow, y = make_table()
    variance = np.sum(narrow**2) / (80 * WIDTH) - (narrow.sum() / (80 * WIDTH)) ** 2
    assert sy.SVC().fit(widen(narrow), y).gamma_ == pytest.approx(1 / (WIDTH * variance), rel=1e-12)


def test_multinomial_smoothing_counts_the_empty_columns():
    narrow, y = make_table()
    queries = add_unseen_column(widen(narrow), 50.0)
    expected = naive_bayes.MultinomialNB(alpha=1e-4).fit(widen(narrow), y).predict_log_proba(queries)
    assert_allclose(sy.NaiveBayes(alpha=1e-4).fit(widen(narrow), y).predict_log_proba(queries), expected, atol=1e-10)


def test_the_encoder_scales_stored_columns_and_passes_on_the_others():
    X = widen(make_table()[0])
    queries = add_unseen_column(X[:3], 5.0)
    expected = preprocessing.StandardScaler(with_mean=False).fit(X).transform(queries).toarray()
    encoder = sy.TableEncoder().fit(X)
    assert_allclose(encoder.transform(queries).toarray(), expected)
    assert_allclose(encoder.transform(queries.toarray()), expected)


def test_the_encoder_fills_and_marks_missing_values():
    narrow, _ = make_table()
    narrow[1, 2] = np.nan
    encoder = sy.TableEncoder(impute="mean", scale=None, mark_gaps=True).fit(widen(narrow))
    encoded = encoder.transform(add_unseen_column(widen(narrow[:2]), np.nan)).toarray()
    assert_allclose(encoded[1, COLUMNS[2]], np.nanmean(narrow[:, 2]))
    assert_array_equal(encoded[:, [99, WIDTH]], [[0, 0], [0, 1]])
    assert encoder.get_feature_names_out()[[99, WIDTH]].tolist() == ["x99", f"x{COLUMNS[2]}:missing"]


@pytest.mark.parametrize(
    "model", [sy.DecisionTreeClassifier(), sy.LogisticRegression(), sy.SVC(kernel="linear")], ids=repr
)
def test_an_error_names_the_original_column(model):
    narrow, y = make_table()
    with pytest.raises(ValueError, match="infinity in row 0, column 99"):
        model.fit(add_unseen_column(widen(narrow), np.inf), y)
    with pytest.raises(ValueError, match="infinity in row 0, column 99"):
        model.fit(widen(narrow), y).predict(add_unseen_column(widen(narrow), np.inf))


@pytest.mark.parametrize("columns", [[], [0], [7, 8, 100_007], [*COLUMNS, WIDTH - 1]], ids=len)
def test_select_columns_equals_indexing(columns):
    X = widen(make_table()[0])
    columns = np.array(columns, np.intp)
    assert_array_equal(select_columns(X, columns).toarray(), X[:, columns].toarray())
