"""The rules by which members' opinions are joined. Each sums weighted evidence, and turns it into shares."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from synoro.ensemble.members import as_flags, votes
from synoro.ensemble.wrapper import refuse_costs
from synoro.parameters import one_of
from synoro.tables import Floats
from synoro.validation.answers import Asker

VOTING = one_of("hard", "weighted", "soft", "borda", "dempster-shafer")
BY_VOTES = "hard", "weighted"
_SUREST = 1 - 1e-9


def check_members(rule: str, models: Sequence[Any]) -> None:
    if rule not in BY_VOTES:
        refuse_costs(models, f"voting={rule!r}", ", or use voting='hard'")


def evidence(rule: str, member: Any, X: Any, classes: NDArray[Any]) -> Floats:
    """What a member gives each class. One with no probabilities is sure of its vote, but Borda ranks any scores."""
    opinion = None
    if rule not in BY_VOTES and (rule == "borda" or hasattr(member, "predict_proba")):
        opinion = Asker(classes.tolist()).scores(member, X)
    if opinion is None:
        return evidence_of(rule, as_flags(votes(member, X, classes), len(classes)))
    return evidence_of(rule, opinion)


def evidence_of(rule: str, opinion: Floats) -> Floats:
    if rule == "borda":
        return rankdata(opinion, axis=1) - 1
    if rule == "dempster-shafer":
        return -np.log1p(-np.minimum(opinion, _SUREST))
    return opinion


def align_weights(weights: Floats, n_estimators: int) -> Floats:
    """Returns a weight for each estimator. The user can resize `estimators_` only if the weights are equal."""
    return weights if len(weights) == n_estimators else np.full(n_estimators, weights[0])


def joined(rule: str, weights: Floats, opinions: Iterable[Floats]) -> Floats:
    sums: Any = sum(map(np.multiply, weights, opinions))
    return shares(rule, sums)


def shares(rule: str, sums: Floats) -> Floats:
    """From the weighted sums of the evidence. For Dempster-Shafer the weights should average one."""
    if rule == "dempster-shafer":
        # Shlien (1990): a class's basic assignment is b = 1 - Π(1 - p), and belief in it goes as b / (1 - b).
        sums = -np.expm1(-sums) * np.exp(sums - sums.max(axis=1, keepdims=True))
    totals = sums.sum(axis=1, keepdims=True)
    # Sums that are equal but for the order of their terms are a tie, which the first class wins.
    return np.divide(sums, totals, out=np.full(sums.shape, 1 / sums.shape[1]), where=totals > 0).round(14)


def averaging_one(weights: Any) -> Floats:
    weights = np.asarray(weights, float)
    return weights / weights[weights > 0].mean() if weights.any() else np.ones(len(weights))
