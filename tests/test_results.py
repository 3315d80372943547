"""Every result prints, converts and plots, and keeps users' labels as text."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
import synoro as sy

HOSTILE = np.array(["<b>$x^$</b>", "_red\x1b[31m", "Ωμέγα"])
rng = np.random.default_rng(0)
X = rng.normal(size=(90, 3))
CODES = (X + rng.normal(size=X.shape)).argmax(axis=1)
Y, SHARES = HOSTILE[CODES], np.exp(X) / np.exp(X).sum(axis=1, keepdims=True)

RESULTS = {
    "confusion": lambda: sy.ConfusionMatrix(Y, HOSTILE[X.argmax(axis=1)]),
    "roc": lambda: sy.roc(Y, X[:, 0], HOSTILE[0]),
    "rocs": lambda: sy.roc(Y, X),
    "precision": lambda: sy.precision_recall(Y, X[:, 1], HOSTILE[1]),
    "precisions": lambda: sy.precision_recall(Y, X),
    "calibration": lambda: sy.calibration_curve(Y, SHARES, HOSTILE[0]),
    "errors": lambda: sy.RegressionErrors(X[:, 0], X[:, 0] + X[:, 1]),
    "evaluation": lambda: sy.evaluate(sy.KNeighborsClassifier(), X, Y, positive=HOSTILE[1]),
    "regression": lambda: sy.evaluate(sy.SVR(), X, CODES, "bootstrap"),
    "learning": lambda: sy.learning_curve(sy.SVC(), X, Y, train_sizes=[0.3, 0.6, 1.0]),
    "validation": lambda: sy.validation_curve(sy.SVC(), X, Y, param_name="gamma", param_range=["scale", 9]),
}


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_text_html_frame_and_plot(make):
    result = make()
    assert "\x1b" not in str(result) + result._repr_html_()
    assert "<b>" not in result._repr_html_()
    assert len(result.to_frame())
    ax = result.plot()
    ax.figure.savefig(io.BytesIO())
    assert ax.lines or ax.images
    assert not ax.get_legend() or len(ax.get_legend().texts) == len(ax.lines)
    plt.close(ax.figure)
