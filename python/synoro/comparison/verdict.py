"""Paired tests among evaluated models, and what they mean in words."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from synoro.comparison.field import BASELINE
from synoro.results import figure
from synoro.tables import Floats
from synoro.validation.evaluation import Evaluation
from synoro.validation.measures import Measure

ALPHA = 0.05


def holm(p_values: Sequence[float]) -> Floats:
    """Adjusted so that the chance of any false finding in the family is at most the level. An unknown counts as 1."""
    values = np.nan_to_num(np.array(p_values, float), nan=1.0)
    order, adjusted = values.argsort(kind="stable"), np.empty(len(values))
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1)).clip(max=1)
    return adjusted


def ranking(evaluations: Mapping[str, Evaluation], metric: str, higher_is_better: bool) -> pd.DataFrame:
    """Best first, with the adjusted p-values against the best and against the baseline. A tie goes to the earlier."""
    rows = {name: (each[metric], *each.interval(metric)) for name, each in evaluations.items()}
    frame = pd.DataFrame(rows.values(), pd.Index(list(rows), name="model"), ["score", "low", "high"])
    frame = frame.sort_values("score", ascending=not higher_is_better, kind="stable", key=_without_rounding)
    for column, rival in ("p_best", frame.index[0]), ("p_baseline", BASELINE):
        others = frame.index.drop(rival)
        p_values = [evaluations[name].compare(evaluations[rival], metric).p_value for name in others]
        frame[column] = pd.Series(holm(p_values), others)
    return frame


def _without_rounding(scores: pd.Series) -> pd.Series:
    return scores.map(lambda score: float(f"{score:.12g}"))


def above_baseline(frame: pd.DataFrame) -> list[str]:
    better = frame.iloc[: frame.index.get_loc(BASELINE)]
    return list(better.index[better["p_baseline"] < ALPHA])


def find_far_below_baseline(frame: pd.DataFrame, measure: Measure) -> list[str]:
    """The models that rank below a baseline which the best one beats, or lie far on its wrong side.

    A few huge errors widen a model's interval so much that no paired test can reject it.
    """
    worse = frame.iloc[frame.index.get_loc(BASELINE) + 1 :]
    if above_baseline(frame):
        return list(worse.index)
    baseline = frame.loc[BASELINE]
    ideal = measure.highest if measure.higher_is_better else measure.lowest
    losses = (worse["score"] - ideal).abs()
    limit = np.fmin(
        abs(baseline["low" if measure.higher_is_better else "high"] - ideal), 2 * abs(baseline["score"] - ideal)
    )
    return list(worse.index[~(losses <= limit)])


def find_tied_with_best(frame: pd.DataFrame, measure: Measure) -> list[str]:
    excluded = find_far_below_baseline(frame, measure)
    return [name for name in frame.index[frame["p_best"] >= ALPHA] if name not in excluded]


def describe_ranking(frame: pd.DataFrame, measure: Measure, title: str, baseline_rule: str) -> str:
    """`title` names the metric, and `baseline_rule` says what the baseline predicts."""
    best = frame.index[0]
    score, low, high = map(figure, frame.iloc[0, :3])
    baseline = f"the baseline, which {baseline_rule} ({figure(frame.loc[BASELINE, 'score'])})"
    if not above_baseline(frame):
        lead = "" if best == BASELINE else f" The lead of {best} ({score}) could be chance."
        return f"Nothing beats the baseline. By {title}, no model is reliably better than {baseline}.{lead}"
    sentences = [f"The best is {best}, with {title} {score} (95% interval {low} to {high})."]
    if best in above_baseline(frame):
        sentences.append(f"It beats {baseline}.")
    else:
        sentences.append(
            f"It is not reliably better than {baseline}, but {_joined(above_baseline(frame), 'is', 'are')}."
        )
    tied = [name for name in find_tied_with_best(frame, measure) if name != BASELINE]
    below_baseline = find_far_below_baseline(frame, measure)
    worse = [name for name in frame.index[1:] if name not in (*tied, *below_baseline, BASELINE)]
    if tied:
        sentences.append(f"These cannot be told apart: {_joined([best, *tied])}.")
    if worse:
        is_alone = not (tied or below_baseline)
        sentences.append(
            "It is reliably better than all the others." if is_alone else f"Reliably worse: {_joined(worse)}."
        )
    if below_baseline:
        sentences.append(f"No better than the baseline: {_joined(below_baseline)}.")
    return " ".join(sentences)


def _joined(names: Sequence[str], one: str = "", many: str = "") -> str:
    return (f"{', '.join(names[:-1])} and {names[-1]} {many}" if names[1:] else f"{names[0]} {one}").rstrip()
