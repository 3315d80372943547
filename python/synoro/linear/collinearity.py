"""How nearly a model's columns are combinations of each other."""

from typing import NamedTuple

import numpy as np

from synoro.linear.least_squares import Fit
from synoro.linear.uncertainty import factor_of
from synoro.tables import Floats


class Inflation(NamedTuple):
    df: int
    vif: float
    vif_per_df: float


def _unit_columns(fit: Fit) -> Floats:
    """The factor of the columns' correlations; with no intercept, of their cosines."""
    assert fit.factor is not None
    kept = np.flatnonzero(fit.kept)[fit.basis.first :]
    factor = fit.factor[np.ix_(kept, kept)]
    return factor / np.linalg.norm(factor, axis=0)


def condition_number(fit: Fit) -> float:
    return float(np.linalg.cond(_unit_columns(fit))) if fit.rank > fit.basis.first else np.nan


def inflations(fit: Fit) -> dict[str, Inflation]:
    """Fox and Monette's generalised factor for each term, which does not depend on how its levels are coded."""
    factor, places = _unit_columns(fit), fit.kept.cumsum() - 1 - fit.basis.first
    inverse, found = np.linalg.inv(factor), {}
    for name, members in fit.basis.members().items():
        own = places[members[fit.kept[members]]]
        if len(own):
            log = 2 * (_log_volume(factor[:, own]) + _log_volume(inverse[own].T))
            found[name] = Inflation(len(own), float(np.exp(log)), float(np.exp(log / len(own))))
    return found


def _log_volume(columns: Floats) -> float:
    return float(np.log(np.abs(factor_of(columns).diagonal())).sum())
