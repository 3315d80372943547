"""The estimators answer as scikit-learn's do."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn.svm
import synoro
from numpy.testing import assert_allclose, assert_array_equal
from oracle import KERNELS, MACHINES, blobs, gram, gram_of, libsvm, table
from scipy import sparse
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def expected_failures(model):
    weight_checks = ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"]
    if isinstance(model, synoro.NuSVC):
        return dict.fromkeys([*weight_checks, "check_class_weight_classifiers"], "the weights make nu infeasible")
    return dict.fromkeys(weight_checks, "folds are drawn at random") if getattr(model, "probability", False) else {}


@parametrize_with_checks(
    [
        *(getattr(synoro, name)() for name in MACHINES),
        synoro.SVC(multi_class="ovr"),
        synoro.SVC(probability=True),
        synoro.SVC(kernel="linear"),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", MACHINES)
def test_defaults_are_scikit_learns(name):
    theirs = getattr(sklearn.svm, name)().get_params()
    theirs.pop("probability", None)
    assert theirs.items() <= getattr(synoro, name)().get_params().items()


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize(("name", "classes"), [*((name, 2) for name in MACHINES), ("SVC", 4), ("NuSVC", 3)])
def test_fitted_attributes_and_answers(name, classes, kernel):
    X, y = table(name, 120, seed=2) if classes == 2 else blobs(classes, 120, spread=1.2)
    # With a whole number of rows at the bound, the optimum may be a range, of which LIBSVM takes either end.
    penalty = {"nu": 0.47} if name == "NuSVC" else {}
    model = getattr(synoro, name)(kernel=kernel, coef0=1, tol=1e-9, **penalty).fit(X, y)
    reference = libsvm(model).fit(X, y)
    for attribute in "support_", "n_support_", "support_vectors_", "shape_fit_", "fit_status_", "n_features_in_":
        assert_array_equal(getattr(model, attribute), getattr(reference, attribute))
    for attribute in "dual_coef_", "intercept_", "coef_", "offset_", "class_weight_", "classes_":
        assert hasattr(model, attribute) == hasattr(reference, attribute)
        if hasattr(model, attribute):
            assert_allclose(getattr(model, attribute), getattr(reference, attribute), rtol=1e-4, atol=2e-3, strict=True)
    assert np.shape(model.n_iter_) == np.shape(reference.n_iter_)
    new = X + 0.3
    assert_allclose(values(model, new), values(reference, new), rtol=1e-4, atol=1e-3, strict=True)
    assert_allclose(model.predict(new), reference.predict(new), atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"decision_function_shape": "ovo"},
        {"break_ties": True},
        {"class_weight": "balanced"},
        {"class_weight": {1: 5, 3: 0.2}},
        {"gamma": "auto"},
    ],
    ids=str,
)
def test_classifier_options(options):
    X, y = blobs(5, 303, spread=0.7)
    model = synoro.SVC(tol=1e-8, **options).fit(X, y)
    reference, new = libsvm(model).fit(X, y), blobs(5, 2000, seed=1, spread=0.7)[0]
    assert_allclose(model.decision_function(new), reference.decision_function(new), atol=1e-4)
    assert_array_equal(model.predict(new), reference.predict(new))


@pytest.mark.parametrize("columns", [4, 120])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
def test_many_classes(scheme, kernel, columns):
    X, y = blobs(4, 900, columns, spread=2 / columns**0.5)
    model = synoro.SVC(kernel=kernel, multi_class=scheme, tol=1e-6).fit(X, y)
    reference = libsvm(model, gamma=model.gamma_ or 1)
    reference = (OneVsRestClassifier(reference) if scheme == "ovr" else reference).fit(X, y)
    assert_allclose(model.decision_function(X), reference.decision_function(X), atol=2e-3)
    assert_array_equal(model.predict(X + 0.1), reference.predict(X + 0.1))
    assert model.slack_.shape == (900, 4 if scheme == "ovr" else 3)


def test_slack_follows_the_rows_of_dual_coef():
    X, y = blobs(3, 150, spread=0.8)
    model = synoro.SVC(tol=1e-8, decision_function_shape="ovo").fit(X, y)
    first_second, first_third, second_third = model.decision_function(X).T
    margins = np.choose(
        y[:, None],
        [np.c_[first_second, first_third], np.c_[-first_second, second_third], np.c_[-first_third, -second_third]],
    )
    assert_allclose(model.slack_, (1 - margins).clip(0), atol=1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
def test_decisions_follow_from_the_fitted_attributes(kernel):
    X, y = table("SVC", 700)
    model = synoro.SVC(kernel=kernel, coef0=0.3).fit(X, y)
    expected = gram_of(model, X, model.support_vectors_) @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(X), expected, atol=1e-10)


@pytest.mark.parametrize("C", [1, 300])
def test_classes_agree_with_decisions_at_the_very_boundary(C):
    X, y = table("SVC", 500)
    model = synoro.SVC(C=C).fit(X, y)
    low, high = X[model.predict(X) == 0][:200], X[model.predict(X) == 1][:200]
    for _ in range(35):
        middle = (low + high) / 2
        above = model.decision_function(middle) > 0
        assert_array_equal(model.predict(middle), above)
        low, high = np.where(above[:, None], low, middle), np.where(above[:, None], middle, high)


@pytest.mark.parametrize("name", MACHINES)
@pytest.mark.parametrize("cache_size", [200, 0.5])
def test_precomputed_and_callable_kernels(name, cache_size):
    X, y = table(name, 400)
    calls = []

    def function(A, B):
        calls.append(len(A) * len(B))
        return gram(A, B, "rbf", 0.2)

    make, new = getattr(synoro, name), X[:50] + 0.1
    expected = values(make(gamma=0.2, tol=1e-8).fit(X, y), new)
    called = make(kernel=function, tol=1e-8, cache_size=cache_size).fit(X, y)
    assert (calls == [400 * 400]) == (cache_size == 200)
    assert_allclose(values(called, new), expected, atol=1e-6)
    precomputed = make(kernel="precomputed", tol=1e-8).fit(function(X, X), y)
    assert_allclose(values(precomputed, function(new, X)), expected, atol=1e-6)


def test_a_callable_kernel_takes_strings():
    def shared_letters(words, others):
        return [[len(set(word) & set(other)) for other in others] for word in words]

    words, y = ["aab", "abb", "ba", "cab", "bac", "xyz", "zy", "yyx", "zxw", "wy"], [0] * 5 + [1] * 5
    model = synoro.SVC(kernel=shared_letters, probability=True, random_state=0).fit(words, y)
    assert model.predict(["abc", "xz"]).tolist() == [0, 1]


def test_precomputed_kernels_are_split_both_ways():
    X, y = blobs(3)
    expected = cross_val_score(synoro.SVC(gamma=0.2), X, y)
    assert_array_equal(cross_val_score(synoro.SVC(kernel="precomputed"), gram(X, X, "rbf", 0.2), y), expected)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("columns", "density"), [(8, 0.6), (60, 0.1), (3000, 0.005)])
def test_sparse_input_stays_sparse_and_gives_the_dense_answer(kernel, columns, density):
    X = sparse.random_array((300, columns), density=density, format="csr", rng=0)
    y = np.arange(300) % 3
    model = synoro.SVC(kernel=kernel, tol=1e-9, decision_function_shape="ovo", gamma=0.1)
    expected = model.fit(X.toarray(), y).decision_function(X.toarray())
    assert_allclose(model.decision_function(X), expected, atol=1e-12)
    model.fit(X.tocoo(), y)
    assert sparse.issparse(model.support_vectors_)
    assert sparse.issparse(model.dual_coef_)
    assert_allclose(model.decision_function(X), expected, atol=1e-6)
    assert_allclose(model.decision_function(X.toarray()), expected, atol=1e-6)


def test_unsorted_and_repeated_sparse_entries_are_summed_in_a_copy():
    X = sparse.csr_matrix(([1.0, 2, 3, 4, 5, 6], [2, 0, 2, 1, 1, 0], [0, 3, 5, 6]), shape=(3, 3))
    model = synoro.SVR(tol=1e-9).fit(X, [0, 1, 2])
    assert X.indices.tolist() == [2, 0, 2, 1, 1, 0]
    assert_allclose(model.predict(X), synoro.SVR(tol=1e-9).fit(X.toarray(), [0, 1, 2]).predict(X.toarray()))


def test_frames_pipelines_and_searches():
    X, y = blobs(3)
    frame, labels = pd.DataFrame(X, columns=list("abcd")), pd.Series(np.array(["x", "y", "z"])[y])
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), module.SVC()), {"svc__C": [0.1, 10]}).fit(frame, labels)
        for module in (synoro, sklearn.svm)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    model = synoro.SVC().fit(frame, labels)
    assert model.feature_names_in_.tolist() == list("abcd")
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_pickle_gives_the_same_bits_in_a_new_process(tmp_path, kernel):
    X, y = blobs(3)
    model = synoro.SVC(kernel=kernel, gamma=1 / 3, probability=True).fit(X, y)
    methods = ["predict", "decision_function", "predict_proba"]
    (tmp_path / "model").write_bytes(pickle.dumps((model, X, {name: getattr(model, name)(X) for name in methods})))
    script = """if True:
        import pickle, sys
        model, X, answers = pickle.load(open(sys.argv[1], "rb"))
        assert all((getattr(model, name)(X) == answer).all() for name, answer in answers.items())
    """
    subprocess.run([sys.executable, "-c", script, tmp_path / "model"], check=True)


def test_verbose_reports_to_standard_error(capsys):
    synoro.SVC(verbose=True, C=1000).fit(*table("SVC", 6000))
    out, err = capsys.readouterr()
    assert not out
    assert "steps, gap" in err
    assert "support vectors" in err.splitlines()[-1]


def test_with_no_free_coefficient_the_level_is_the_middle_of_its_range():
    X, y = table("NuSVC", 120, seed=2)
    ours = 1 / synoro.NuSVC(kernel="linear", tol=1e-9).fit(X, y).dual_coef_.max()
    # LIBSVM gives one or the other of these, by the order of the rows.
    assert ours == pytest.approx((1 / 0.553798 + 1 / 0.560717) / 2, rel=1e-5)
