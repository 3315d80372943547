"""Members' answers for rows that they were not fitted on, from the one resampling loop."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from synoro._utils.groups import is_user_defined
from synoro._utils.inner_splits import make_inner_splits, make_unsplittable_error
from synoro._utils.routing import FitParams
from synoro.resampling import Data, Split, Trial, fit_on_splits, make_splits
from synoro.tables import Floats, row_weights

Ask = Callable[[Any, Any], NDArray[Any]]


def _respond(asks: Sequence[Ask], trial: Trial) -> NDArray[Any]:
    return asks[trial.candidate](trial.model, trial.fold.X_test)


def out_of_fold(
    models: Sequence[Any], asks: Sequence[Ask], data: Data, splits: Sequence[Split], n_jobs: int | None
) -> list[NDArray[Any]]:
    """For each model, `ask(fitted, rows)` for the splits' test rows, end to end."""
    outcomes = fit_on_splits(models, data, splits, partial(_respond, asks), n_jobs=n_jobs)
    return [np.concatenate([outcome.response for outcome in model_outcomes]) for model_outcomes in outcomes]


def make_class_folds(
    labels: NDArray[np.uint32], fit_params: FitParams, fold_count: int = 5, seed: int = 0, *, is_required: bool = True
) -> list[Split]:
    """Returns inner folds for the weights and groups in `fit_params`. If `is_required`, raises when there are none."""
    groups = fit_params.get("groups")
    index_pairs = make_inner_splits(
        labels,
        is_classification=True,
        fold_count=fold_count,
        sample_weight=fit_params.get("sample_weight"),
        groups=groups,
        random_state=seed,
    )
    if not index_pairs and (is_required or is_user_defined(groups)):
        raise make_unsplittable_error(len(labels), groups)
    return make_splits(index_pairs, len(labels))


def with_lone_rows(
    splits: Sequence[Split], scores: Floats, labels: NDArray[np.uint32], weights: Floats | None
) -> tuple[NDArray[np.intp], Floats]:
    """The splits' test rows and their scores, and also the rows of any class that no split held out, in row order.

    Those get the mean scores, which say nothing. A model's own scores for them would promise too much.
    """
    tested = np.concatenate([split.test for split in splits])
    lone = np.flatnonzero(~np.isin(labels, labels[tested]) & (row_weights(weights, len(labels)) > 0))
    rows, scores = np.append(tested, lone), np.vstack([scores, np.tile(scores.mean(axis=0), (len(lone), 1))])
    return np.sort(rows), scores[rows.argsort(kind="stable")]
