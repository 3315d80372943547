"""The columns and rows that a classifier shows to be worth keeping. It is never asked about its own training rows."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from synoro._utils.introspection import get_neighbor_count
from synoro.ensemble.held_out import out_of_fold
from synoro.ensemble.members import fit_sub_estimator, votes
from synoro.resampling import Data, Split
from synoro.tables import row_weights, take_rows
from synoro.tables._stored_columns import find_stored_columns
from synoro.tables.levels import expecting_unseen_levels
from synoro.tables.selector import width_of
from synoro.threads import raise_if_stopped
from synoro.validation.importance import permutation_importances
from synoro.validation.measures import classification_measures

Rows = NDArray[np.intp]
_GROWTH = 0.1


def useful_columns(model: Any, data: Data, splits: list[Split], count: int | None, seed: int) -> list[int]:
    """The `count` whose shuffling hurts most, or else those for which it hurts by more than its standard error."""
    labels = np.unique(data.y).tolist()
    stored_columns = find_stored_columns(data.X)
    places = range(width_of(data.X)) if stored_columns is None else stored_columns.tolist()
    present = list(range(len(labels)))
    measures = classification_measures(present, present, False, False, True, None)
    measure = measures["brier" if hasattr(model, "predict_proba") else "accuracy"]
    frame = permutation_importances(
        model, data, splits, {place: place for place in places}, labels, measure, seed, None
    )
    clear = frame.index[frame["importance"] > (frame["high"] - frame["low"]) / 4]
    return sorted(frame.index[:count] if count else clear if len(clear) else frame.index)


def edited_rows(model: Any, data: Data, classes: NDArray[Any], labels: NDArray[np.uint32], splits: list[Split]) -> Rows:
    """Without those that the model gets wrong out of fold (Wilson, 1972), unless a class would lose over half."""
    [answers] = out_of_fold([model], [partial(votes, classes=classes)], data, splits, None)
    tested = np.concatenate([split.test for split in splits])
    is_live = row_weights(data.fit_params.get("sample_weight"), data.rows) > 0
    is_kept = is_live.copy()
    is_kept[tested[answers != labels[tested]]] = False
    return np.flatnonzero(
        is_kept | (is_live & (2 * np.bincount(labels, is_kept) < np.bincount(labels, is_live))[labels])
    )


def condensed_rows(
    model: Any, data: Data, classes: NDArray[Any], labels: NDArray[np.uint32], second: Any, seed: int
) -> Rows:
    """A set of rows from which the model gets all the others right (Hart, 1968), grown a tenth at a time."""
    weights = row_weights(data.fit_params.get("sample_weight"), data.rows)
    order = np.random.default_rng(seed).permutation(np.flatnonzero(weights))
    fewest = max(get_neighbor_count(model), get_neighbor_count(second))
    kept = np.concatenate([order[labels[order] == label][:fewest] for label in np.unique(labels[order])])
    while len(rest := order[~np.isin(order, kept)]):
        raise_if_stopped()
        kept.sort()
        own = fit_sub_estimator(clone(model), take_rows(data.X, kept), data.targets(kept), data.params(kept))
        with expecting_unseen_levels():
            wrong = rest[votes(own, take_rows(data.X, rest), classes) != labels[rest]]
        if not len(wrong):
            break
        kept = np.append(kept, wrong[: 1 + int(_GROWTH * len(kept))])
    return np.sort(kept)
