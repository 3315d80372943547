"""What a comparison tells its reader about the table and about its own method."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from synoro._utils.introspection import walk_prediction_path
from synoro.comparison.goal import BY_PROBABILITY, Goal
from synoro.comparison.leaks import LeakScan
from synoro.comparison.screening import Screened
from synoro.reporting import listed, shortened
from synoro.results import figure
from synoro.validation.schemes import Scheme

_RARE = 5
_MANY = 0.1
_DECISIONS = {
    "balanced": "Each model decides as if all classes were equally common.",
    "tuned": "Each model's threshold between the classes is tuned for the metric, within each training part.",
}


def describe_leaks(table: Screened, scan: LeakScan, outcome: str) -> str:
    """`outcome` says how the best model does without these columns."""
    single_columns = [table.names[index] for index in scan.single_columns]
    column_sets = [[table.names[index] for index in indices] for indices in scan.column_sets]
    sentences = []
    if single_columns:
        subject = "Each of the columns" if single_columns[1:] else "The column"
        sentences.append(f"{subject} {listed(single_columns)} alone predicts the target almost perfectly.")
    for columns in column_sets:
        sentences.append(f"The columns {', '.join(map(shortened, columns))} together determine the target.")
    is_plural = bool(column_sets or single_columns[1:])
    subject, pronoun = ("they are", "them") if is_plural else ("it is", "it")
    sentences.append(f"That is target leakage, unless {subject} known before the outcome.")
    sentences.append(f"Without {pronoun}, {outcome}.")
    return " ".join(sentences)


def goal_notes(goal: Goal, is_default: bool, resample: str | None) -> list[str]:
    """Where the models' decisions are not made for the metric."""
    if goal.costs and goal.metric not in ("cost", "auc", *BY_PROBABILITY):
        return [f"The models decide by cost, which lowers their {goal.title}. Rank by cost to judge those decisions."]
    if not is_default and goal.decisions(resample, False) and not goal.decisions(resample, True):
        return [f"Your models decide as they are given; no threshold is moved to suit {goal.title}."]
    return []


def table_notes(table: Screened, has_independent_splits: bool) -> list[str]:
    notes = list(table.notes)
    if table.is_serially_dependent and has_independent_splits:
        notes.append(
            "Consecutive rows have similar features and targets. If they are in time order or describe one subject, "
            "shuffled folds inflate the scores: give time or groups."
        )
    if table.identifiers:
        notes.append(f"Not used as features, being identifiers or free text: {listed(table.identifiers)}.")
        notes[-1] += " To use a column of numbers or categories, name it in keep."
    if count := len(table.without_target):
        rows = listed(table.without_target.tolist())
        notes.append(f"Left out, with no target: {count:,} row{'s' * (count > 1)} ({rows}, counting from 0).")
        if table.has_classes and count > _MANY * len(table.y):
            notes[-1] += " If a class is spelt like a gap, as NA is, read the file with other marks for missing values."
    if table.has_classes:
        classes, counts = np.unique(table.y, return_counts=True)
        if rare := classes[counts < _RARE].tolist():
            notes.append(f"With under {_RARE} rows, little can be learned or measured of the classes {listed(rare)}.")
    return notes


def method_notes(
    goal: Goal, rows: int, scheme: Scheme, is_default: bool, resample: str | None, noise: float
) -> list[str]:
    """The first says the most."""
    about = f" for class {shortened(goal.positive)}" if goal.metric == "f1" else ""
    method = [
        f"Ranked by {goal.title}{about} on {rows:,} rows, under {scheme.description}. {goal.reason}".strip(),
        "All models meet the same splits. Gaps are filled, levels coded and columns scaled inside each training part.",
    ]
    if scheme.is_forward:
        method.append("Each split tests rows that come after its training rows, so the earliest rows are never tested.")
    if is_default:
        method.append("Parameters are tuned, and probabilities calibrated, by further folds within each training part.")
    if resample:
        method.append(f"Each training part is resampled by the method {resample!r}, and no held-out row is.")
    if goal.costs:
        costs = "; ".join(
            f"predicting {shortened(predicted)} for {shortened(actual)} costs {cost:g}"
            for (actual, predicted), cost in goal.costs.items()
        )
        method.append(f"Each model decides by least expected cost: {costs}; any other error costs 1.")
    elif rule := goal.decisions(resample, not is_default):
        method.append(_DECISIONS[str(rule)])
    if noise:
        method.append(f"For the figure with noise, the targets of {noise:.0%} of the training rows are shuffled.")
    units = ("rows" if scheme.groups is None else "groups") + " and over blocks of time" * scheme.is_forward
    return [
        *method,
        f"Intervals and paired tests come from a jackknife over the {units}, with Nadeau and Bengio's correction for "
        "overlapping training parts. P-values are two-sided, adjusted by Holm's method, and count below 0.05.",
        "The best model's figure is a little optimistic, having been picked for being the best. That model is then "
        "fitted on all the rows.",
    ]


def choices(model: Any) -> str:
    """The parameters that tuning chose for a fitted model."""
    chosen: Mapping[str, Any] = {
        name: value
        for layer in walk_prediction_path(model)
        for name, value in vars(layer).get("best_params_", {}).items()
    }
    return ", ".join(f"{name}={figure(value) if type(value) is float else value}" for name, value in chosen.items())
