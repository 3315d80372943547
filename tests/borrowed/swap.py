"""A pytest plug-in that runs the installed scikit-learn's own tests on synoro's classes: `make borrowed-tests`.

Each failure must be listed in `outcomes.toml`, as a difference that is on purpose or as a test that does not apply.
"""

import importlib
import re
import tomllib
from collections import Counter
from pathlib import Path

import pytest
import synoro

NAMES = {
    "svm": ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"],
    "neighbors": ["KNeighborsClassifier", "KNeighborsRegressor", "NearestNeighbors"],
    "tree": ["DecisionTreeClassifier", "DecisionTreeRegressor"],
    "ensemble": [name for name in synoro.__all__ if re.match("Bagging|RandomForest|AdaBoost|Voting|Stacking", name)],
}
LISTED = tomllib.loads((Path(__file__).parent / "outcomes.toml").read_text(encoding="utf-8"))
made, counts = [], Counter()


def noting(initialiser):
    def store(self, arguments):
        made.append(type(self))
        initialiser(self, arguments)

    return store


def pytest_configure():
    # scikit-learn's other classes have bound their own by now, so only the tests see ours.
    modules = {name: importlib.import_module(f"sklearn.{name}") for name in NAMES}
    for name, classes in NAMES.items():
        for each in classes:
            setattr(modules[name], each, getattr(synoro, each))
    base = importlib.import_module("synoro.estimator").Estimator
    base._store = noting(base._store)


def listed_as(name):
    return next(
        (
            kind
            for kind, reasons in LISTED.items()
            for patterns in reasons.values()
            if re.fullmatch("|".join(patterns), name)
        ),
        None,
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when == "setup":
        made.clear()
    if call.when == "call" and not report.skipped:
        is_ours = made or any(
            type(value).__module__.startswith("synoro")
            for value in getattr(getattr(item, "callspec", None), "params", {}).values()
        )
        outcome = (
            (listed_as(item.name) or "unexplained")
            if report.failed
            else "pass"
            if is_ours
            else "never reach our classes"
        )
        counts[outcome] += 1
        if report.failed and outcome != "unexplained":
            report.outcome, report.wasxfail = "skipped", outcome
    return report


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line("; ".join(f"{count:,} {outcome}" for outcome, count in counts.most_common()))
