"""From a raw table to a ranking of models."""

from collections.abc import Collection
from typing import Any

from sklearn.base import clone, is_classifier

from synoro._utils.groups import encode_groups
from synoro._utils.introspection import get_explanation, selects_columns
from synoro.comparison import notes
from synoro.comparison.contest import Contest
from synoro.comparison.effort import MOST_COMPARED_ROWS, Effort
from synoro.comparison.field import BASELINE, Field, full_name
from synoro.comparison.goal import choose_goal
from synoro.comparison.leaks import scan_for_leaks
from synoro.comparison.result import Comparison
from synoro.comparison.screening import Screened, require_same_order, screen
from synoro.comparison.splitting import apply_time_order, choose_splitting
from synoro.comparison.verdict import describe_ranking, ranking
from synoro.ensemble.named import named_models
from synoro.metrics.inputs import Costs
from synoro.parameters import (
    COUNT,
    FLAG,
    N_JOBS,
    NONE,
    SEED,
    VERBOSITY,
    Rule,
    check_parameters,
    number,
    one_of,
    seeds_from,
)
from synoro.reporting import shortened
from synoro.resampling.sampling import sample_rows
from synoro.results import figure
from synoro.tables import declare_full_table, row_count
from synoro.validation.schemes import is_fold_count

_RULES = {
    "task": NONE | one_of("classification", "regression"),
    "repeats": NONE | COUNT,
    "resample": NONE | one_of("smote", "over", "under"),
    "noise": FLAG | number("a number from 0 to 1", lambda value: 0 <= value <= 1),
    "keep": Rule("a list of columns", lambda value: isinstance(value, (list, tuple, set))),
    "explain": FLAG,
    "random_state": SEED,
    "n_jobs": N_JOBS,
    "verbose": VERBOSITY,
}
_USUAL_NOISE = 0.3


def compare(
    X: Any,
    y: Any,
    models: Any = None,
    *,
    metric: str | None = None,
    costs: Costs | None = None,
    task: str | None = None,
    cv: Any = None,
    repeats: int | None = None,
    groups: Any = None,
    time: Any = None,
    positive: Any = None,
    resample: str | None = None,
    noise: bool | float = False,
    keep: Collection[Any] = (),
    explain: bool = True,
    refit: str | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Comparison:
    """Rank models on a raw table, say which differences are real, and fit the best on all the rows.

    Parameters
    ----------
    X, y : table, and array of shape (rows,)
        With numbers, levels, dates, gaps and identifiers as they come.
    models : dict or list of estimators, optional
        In place of the default field. Each gets encoded and scaled rows, unless it takes raw ones or has a pipeline.
        A list of names, such as ["SVM", "forest"], picks from the default field.
    metric : str, optional
        By default the cost if there are costs, else accuracy (balanced, if one class has over 80% of the rows) or RMSE.
    costs : dict, optional
        `{(actual, predicted): cost}`. An unlisted error costs 1. Every model then decides by least expected cost.
    task : "classification" or "regression", optional
        By default text, flags and up to 20 different whole numbers are classes.
    cv, repeats, groups
        As for `evaluate`. By default 10 folds: three times over up to 300 rows, and only 5 above 10,000.
        Duplicate rows, and rows that share an identifier such as `patient_id`, are held out together, and a table that
        is sorted by date is validated forward in time. A splitter or `groups` overrides these defaults.
    time : column, or array of shape (rows,), optional
        Dates or numbers that order the rows. Each model is then tested only on rows later than its training rows.
    positive : label, optional
        The class that F1 and the curves are for, as in `evaluate`.
    resample : "smote", "over" or "under", optional
        Balance the classes in each training fold, as `ResampledClassifier` does.
    noise : bool or float
        Also measure each model with this share of its training targets shuffled. True is 0.3.
    keep : list of columns
        Use these as features, and never as identifiers or groups.
    explain : bool
        Whether to measure the importance of each column to the best model.
    refit : str, optional
        The name of the model to fit on all the rows and to explain, in place of the best.
    random_state, n_jobs, verbose
        As for `evaluate`. The seed also goes to the models.
    """
    check_parameters("compare", locals(), _RULES)
    models, seed = [models] if isinstance(models, str) else models, seeds_from(random_state, 1)[0]
    are_names = isinstance(models, (list, tuple)) and {type(model) for model in models} == {str}
    own = None if models is None or are_names else named_models(models, "models", [BASELINE])
    has_classes = _task_of_models(task, own) if own else task_of(task, costs, positive)
    table = screen(X, y, has_classes, keep, time, stays_whole=any(map(selects_columns, (own or {}).values())))
    require_same_order(X, groups, "groups")
    goal = choose_goal(table.y, table.has_classes, metric, costs, positive)
    effort = Effort(len(table.y))
    if resample and not table.has_classes:
        raise ValueError("resample applies to classes, but the target is a quantity.")
    if len(table.without_target) and not (is_fold_count(cv) or isinstance(cv, str) or hasattr(cv, "split")):
        raise ValueError("cv lists rows by number, but some rows have no target. Drop those first.")
    noise = _USUAL_NOISE if noise is True else float(noise)

    table = apply_time_order(table, cv, has_groups=groups is not None)
    groups = None if groups is None else encode_groups(groups, row_count(X))[table.rows]
    max_rows = MOST_COMPARED_ROWS if own is None and (is_fold_count(cv) or isinstance(cv, str)) else None
    rows = sample_rows(len(table.y), max_rows, table.y if table.has_classes else None, seed)
    default_repeats = effort.repeats if cv is None else None
    splitting = choose_splitting(
        table, rows, groups, effort.folds if cv is None else cv, repeats, default_repeats, random_state
    )
    contest = Contest(table, goal, rows, splitting, seed, n_jobs, bool(verbose))

    def make_candidates(table: Screened) -> dict[str, Any]:
        field = Field(table, goal, resample, seed)
        return field.default(effort, models) if own is None else field.own(own)

    with declare_full_table(table.X):
        candidates = {BASELINE: contest.choose_baseline(), **make_candidates(table)}
        refit = None if refit is None else full_name(refit, list(candidates))
        evaluations = contest.evaluate_all(candidates, may_fail=own is None)
        measure = evaluations[BASELINE]._measures[goal.metric]
        frame = ranking(evaluations, goal.metric, measure.higher_is_better)
        best = refit or frame.index[0]
        if noise:
            frame["with_noise"] = [contest.score_with_noise(name, candidates[name], noise) for name in frame.index]
        best_model = contest.refit(best, candidates[best])
        scan = scan_for_leaks(table, splitting.groups, splitting.uses_time_order, seed)
        importances = None
        if explain and best != BASELINE:
            importances = contest.compute_importances(candidates[best], measure, scan.by_relevance.tolist())

    verdict = [describe_ranking(frame, measure, goal.title, _describe_baseline(candidates[BASELINE], contest))]
    score_without_leaks = None
    if scan.columns:
        remaining_model = BASELINE if len(scan.columns) == len(table.usable) else best
        score_without_leaks = evaluations[BASELINE][goal.metric]
        if remaining_model != BASELINE:
            reduced_table = table.drop_columns(scan.columns)
            score_without_leaks = contest.score_on_table(best, make_candidates(reduced_table)[best], reduced_table.X)
        subject = "the baseline" if remaining_model == BASELINE else best
        outcome = f"{subject} has {goal.title} {figure(score_without_leaks)}"
        verdict.insert(0, notes.describe_leaks(table, scan, outcome))

    mean_test_size = evaluations[BASELINE]._sizes[:, 1].mean()
    frame["fit_s"] = [evaluations[name].fit_time for name in frame.index]
    frame["predict_us"] = [1e6 * evaluations[name].predict_time / mean_test_size for name in frame.index]
    frame["explains"] = [get_explanation(candidates[name]).value for name in frame.index]
    method = notes.method_notes(goal, len(rows), contest.scheme, own is None, resample, noise)
    if chosen := notes.choices(best_model):
        method.append(f"On all the rows, tuning chose {chosen}.")
    uses_identifiers = contest.scheme.groups_are_inferred and contest.scheme.groups is not None
    has_independent_splits = groups is None and not table.group_columns and not contest.scheme.is_forward
    return Comparison(
        verdict=" ".join([*verdict, *splitting.statements]),
        best_name=best,
        best_model=best_model,
        evaluations={name: evaluations[name] for name in frame.index},
        importances=importances,
        identifiers=table.identifiers,
        leaks=[table.names[index] for index in scan.columns],
        score_without_leaks=score_without_leaks,
        group_columns=table.group_columns if uses_identifiers else [],
        rows=table.rows[rows],
        rows_without_target=table.without_target,
        notes=[
            *notes.goal_notes(goal, own is None, resample),
            *notes.table_notes(table, has_independent_splits),
            *(effort.notes(len(rows)) if own is None else []),
            *contest.notes,
        ],
        method=method,
        goal=goal,
        _ranking=frame,
    )


def _describe_baseline(baseline: Any, contest: Contest) -> str:
    if baseline.window == 1:
        return "repeats the last training target"
    if baseline.window:
        return f"predicts from the last {baseline.window:,} training targets alone"
    if contest.scheme.is_forward:
        return "predicts from the training targets alone"
    constant = clone(baseline).fit(None, contest.y).answer_
    return f"always answers {shortened(constant) if is_classifier(baseline) else figure(constant)}"


def task_of(task: str | None, costs: Costs | None, positive: Any) -> bool | None:
    """Whether the target holds classes. None if only the target can tell."""
    if task is None:
        return None if costs is None and positive is None else True
    return task == "classification"


def _task_of_models(task: str | None, models: dict[str, Any]) -> bool:
    are_classifiers = is_classifier(next(iter(models.values())))
    if task_of(task, None, None) not in (None, are_classifiers):
        raise ValueError(
            f"The task is {task}, but the models are {'classifiers' if are_classifiers else 'regressors'}."
        )
    return are_classifiers
