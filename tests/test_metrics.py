"""Each metric against scikit-learn, SciPy, a plain loop or a hand calculation."""

import numpy as np
import pandas as pd
import pytest
import synoro as sy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import calibration, metrics

NAMES = np.array(["b", "a", "d", "c"])
cases = given(seed=st.integers(0, 999), classes=st.integers(2, 4), weighted=st.booleans())


def sample(seed, classes, weighted, rows=120):
    rng = np.random.default_rng(seed)
    codes = np.arange(rows) % classes
    logits = np.round(rng.normal(size=(rows, classes)) + np.eye(classes)[codes], 1)
    probabilities = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    labels = np.sort(NAMES[:classes])
    return (
        labels[codes],
        labels[logits.argmax(axis=1)],
        probabilities,
        rng.integers(4, size=rows) / 2 if weighted else None,
    )


@cases
def test_confusion_matrix(seed, classes, weighted):
    y, predicted, _, w = sample(seed, classes, weighted)
    matrix, keywords = sy.ConfusionMatrix(y, predicted, sample_weight=w), {"sample_weight": w}
    assert_allclose(matrix.counts, metrics.confusion_matrix(y, predicted, **keywords))
    theirs = (
        metrics.accuracy_score,
        metrics.balanced_accuracy_score,
        metrics.cohen_kappa_score,
        metrics.matthews_corrcoef,
    )
    assert_allclose(
        [matrix.accuracy, matrix.balanced_accuracy, matrix.kappa, matrix.mcc],
        [f(y, predicted, **keywords) for f in theirs],
    )
    for average in None, "macro", "weighted", "micro":
        ours = (
            matrix.precision(average=average),
            matrix.recall(average=average),
            matrix.f_score(beta=2, average=average),
        )
        assert_allclose(
            ours, metrics.precision_recall_fscore_support(y, predicted, beta=2, average=average, **keywords)[:3]
        )
    (tn, fp), (fn, _) = metrics.multilabel_confusion_matrix(y, predicted, **keywords).transpose(1, 2, 0)
    assert_allclose(
        [matrix.specificity(), matrix.fp_rate(), matrix.npv()], [tn / (tn + fp), fp / (tn + fp), tn / (tn + fn)]
    )


def test_counts_costs_and_intervals_by_hand():
    matrix = sy.ConfusionMatrix.from_counts([[60, 10], [12, 18]], ["good", "bad"])
    assert (matrix.sensitivity("bad"), matrix.tp_rate("good"), matrix.accuracy) == (0.6, 6 / 7, 0.78)
    assert matrix.cost({("bad", "good"): 5}) == 0.7
    assert_allclose(matrix.interval(), stats.binomtest(78, 100).proportion_ci(method="wilson"))
    assert_allclose(
        matrix.interval("precision", "bad", level=0.9), stats.binomtest(18, 28).proportion_ci(0.9, "wilson")
    )
    shuffled = pd.DataFrame([[10, 60], [18, 12]], ["good", "bad"], ["bad", "good"])
    assert_allclose(sy.ConfusionMatrix.from_counts(shuffled).counts, matrix.counts)
    y, predicted, *_ = sample(0, 2, False)
    assert_allclose(
        sy.ConfusionMatrix(y, predicted, sample_weight=np.full(120, 9)).interval(),
        sy.ConfusionMatrix(y, predicted).interval(),
    )


def test_an_undefined_value_names_its_class_and_is_never_zero():
    matrix = sy.ConfusionMatrix(["a", "b", "c"], ["a", "b", "b"])
    for keywords in {"label": "c"}, {"average": "macro"}:
        with pytest.warns(UserWarning, match="precision is undefined, as no row is predicted as class 'c'"):
            assert np.isnan(matrix.precision(**keywords))
    assert (matrix.precision("b"), matrix.f_score("c")) == (0.5, 0)
    assert "no row is predicted as class 'c'" in str(matrix)


NEGATIVES = [0.3, 0.4, 0.5, 0.5, 0.5, 0.6, 0.7, 0.7, 0.8, 0.9]
POSITIVES = [0.5, 0.6, 0.6, 0.8, 0.9, 0.9, 0.9, 1.0, 1.2, 1.4]


def test_roc_with_ties():
    curve = sy.roc([0] * 10 + [1] * 10, NEGATIVES + POSITIVES)
    assert_allclose(curve.fpr, [0, 0, 0, 0, 0.1, 0.2, 0.4, 0.5, 0.8, 0.9, 1])
    assert_allclose(curve.tpr, [0, 0.1, 0.2, 0.3, 0.6, 0.7, 0.7, 0.9, 1, 1, 1])
    assert curve.auc == 0.815
    assert sy.roc([0] * 10 + [1] * 10, NEGATIVES + POSITIVES, positive=0).auc == 0.185


@cases
def test_curves_and_probabilities(seed, classes, weighted):
    y, _, table, w = sample(seed, classes, weighted)
    scores, keywords = table[:, 1] if classes == 2 else table, {"sample_weight": w}
    assert sy.roc(y, table, **keywords).auc == pytest.approx(
        metrics.roc_auc_score(y, scores, multi_class="ovr", **keywords)
    )
    expected = metrics.average_precision_score(y[:, None] == np.unique(y), table, average=None, **keywords)
    assert sy.precision_recall(y, scores, **keywords).average_precision == pytest.approx(
        expected[1] if classes == 2 else expected.mean()
    )
    assert sy.log_loss(y, scores, **keywords) == pytest.approx(metrics.log_loss(y, table, **keywords))
    squares = np.average((table - (y[:, None] == np.unique(y))) ** 2, axis=0, weights=w)
    assert sy.brier_score(y, scores, **keywords) == pytest.approx(squares[1] if classes == 2 else squares.sum())
    for strategy in "uniform", "quantile":
        curve = sy.calibration_curve(y, table, "a", n_bins=7, strategy=strategy)
        assert_allclose(
            [curve.observed, curve.predicted],
            calibration.calibration_curve(y == "a", table[:, 0], n_bins=7, strategy=strategy),
        )


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_a_long_calibration_curve_with_values_on_the_edges(strategy):
    rng = np.random.default_rng(0)
    chances = rng.integers(17, size=5000) / 16
    y = rng.random(5000) < chances
    curve = sy.calibration_curve(y, chances, n_bins=8, strategy=strategy)
    expected = calibration.calibration_curve(y, chances, n_bins=8, strategy=strategy)
    assert_allclose([curve.observed, curve.predicted], expected)


def test_many_scores_with_ties_and_infinities():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300_000)
    scores = np.round(y + rng.normal(size=len(y)), 2)
    expected = metrics.roc_auc_score(y, scores.clip(-1, 2))
    assert sy.roc(y, np.where(scores <= -1, -np.inf, np.where(scores >= 2, np.inf, scores))).auc == pytest.approx(
        expected, abs=1e-12
    )


@given(seed=st.integers(0, 999))
def test_delong_against_all_pairs(seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(70) < 25
    both = np.round(rng.normal(size=70) + rng.normal(size=(2, 70)) + y)
    wins = np.sign(both[:, y, None] - both[:, None, ~y]) / 2 + 0.5
    covariance = np.cov(wins.mean(axis=2)) / 25 + np.cov(wins.mean(axis=1)) / 45
    first, second = (sy.roc(y, scores) for scores in both)
    assert first.std_error == pytest.approx(covariance[0, 0] ** 0.5)
    z = (wins[0].mean() - wins[1].mean()) / np.sqrt([1, -1] @ covariance @ [1, -1])
    assert first.compare(second).p_value == pytest.approx(2 * stats.norm.sf(abs(z)))
    assert first.compare(first).p_value == 1


@pytest.mark.parametrize(("rows", "share", "shift"), [(40, 0.5, 1), (60, 0.3, 2.8), (300, 0.05, 1.5), (30, 0.5, 0)])
def test_intervals_cover_the_truth(rows, share, shift):
    rng, y, covered = np.random.default_rng(0), np.arange(rows) < share * rows, []
    truths = stats.norm.cdf(shift / 2**0.5), stats.norm.cdf(shift / 2)
    for _ in range(400):
        scores = rng.normal(size=rows) + shift * y
        intervals = sy.roc(y, scores).interval(), sy.ConfusionMatrix(y, scores > shift / 2).interval()
        covered.append([low <= truth <= high for truth, (low, high) in zip(truths, intervals, strict=True)])
    assert np.mean(covered, axis=0).min() >= 0.9


@pytest.mark.parametrize(("positive", "negative"), [("bad", "good"), ("good", "bad")])
def test_the_threshold_of_least_cost(positive, negative):
    y, scores, costs = [negative] * 10 + [positive] * 10, np.array(NEGATIVES + POSITIVES), {(positive, negative): 10}
    best = sy.roc(y, scores, positive).best_threshold(costs)
    assert best == pytest.approx((0.5, 0.4, 0.8, 1))
    assert sy.ConfusionMatrix(y, np.where(scores >= best.threshold, positive, negative)).cost(costs) == pytest.approx(
        0.4
    )


def test_regression_errors():
    y, predicted, w = np.random.default_rng(0).random((3, 50))
    errors = sy.RegressionErrors(y + 1e6, predicted + 1e6, sample_weight=w)
    theirs = metrics.mean_squared_error, metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    assert_allclose(
        [errors.mse, errors.rmse, errors.mae, errors.r2], [f(y, predicted, sample_weight=w) for f in theirs]
    )
    assert np.isnan(sy.RegressionErrors([0.1] * 3, [0, 1, 2]).r2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sy.ConfusionMatrix([0, 1], [0]), "2 rows and y_pred has 1"),
        (lambda: sy.ConfusionMatrix([0, 1], ["0", "1"]), "labels such as 0"),
        (lambda: sy.ConfusionMatrix([0, 1], [0.2, 0.7]), "continuous"),
        (lambda: sy.ConfusionMatrix([], []), "no rows"),
        (lambda: sy.ConfusionMatrix([0, 1], [0, 2], labels=[0, 1]), "no class 2"),
        (lambda: sy.ConfusionMatrix([0, 1], [0, 1]).cost({("bad", 1): 5}), "no class 'bad'"),
        (lambda: sy.ConfusionMatrix([0, 1], [0, 1]).cost([[0, 1], [5, 0]]), "dict"),
        (lambda: sy.ConfusionMatrix([0, 1], [0, 1]).interval(level=95), "between 0 and 1"),
        (lambda: sy.ConfusionMatrix.from_counts([[1, -1], [0, 1]]), "not negative"),
        (lambda: sy.roc([1, 1], [0.1, 0.2]), "Two are needed"),
        (lambda: sy.roc([0, 1, 2], [1, 2, 3]), "Name the positive one"),
        (lambda: sy.roc([0, 1], [0.1, np.nan]), "NaN in row 1"),
        (lambda: sy.roc([0, 1], np.eye(2, 3)), "labels= names the columns"),
        (lambda: sy.roc([0, 1], np.eye(2, 3), labels=[0, 1, 2]), "no row has class 2"),
        (lambda: sy.roc([0, 1], [1, 2]).compare(sy.roc([1, 0], [1, 2])), "same rows"),
        (lambda: sy.log_loss([0, 1], [-2, 3]), "from 0 to 1"),
        (lambda: sy.brier_score([0, 1], [[0.5, 0.9], [0.5, 0.5]]), "row 0 add up to 1.4"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_labels_name_columns_and_positive_picks_one():
    y, _, table, _ = sample(0, 2, False)
    assert (
        sy.roc(y, table[:, 1], labels=["b", "a"]).auc
        == sy.roc(y, table[:, ::-1], labels=["b", "a"]).auc
        == sy.roc(y, table).auc
    )
    y, _, table, _ = sample(0, 3, False)
    assert sy.brier_score(y, table, "b") == pytest.approx(metrics.brier_score_loss(y == "b", table[:, 1]))
    assert len(sy.calibration_curve(y, table, "b", n_bins=4, sample_weight=table[:, 1] > 0.3).rows) == 4
