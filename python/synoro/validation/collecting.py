"""Fitting one model on a scheme's splits, and collecting its answers."""

from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from synoro._utils.routing import get_fit_keywords
from synoro.resampling import Data, Sharing, Split, Trial, fit_on_splits, sharing_for
from synoro.tables import Floats, class_labels, take_rows
from synoro.tables.levels import expecting_unseen_levels
from synoro.threads import limited_to
from synoro.validation.answers import Answers, Asker
from synoro.validation.schemes import Scheme, everything

# Predicting every training row of every split would often take longer than the rest together.
_MOST_TRAINING_ROWS = 2000


class OnTrainingRows(NamedTuple):
    rows: NDArray[np.intp]
    answers: Answers


class Collected(NamedTuple):
    held_out: list[Answers]
    training: list[OnTrainingRows]
    times: Floats  # (fit, predict) for each split


class _SplitAnswers(NamedTuple):
    held_out: Answers
    training: OnTrainingRows | None
    predict_time: float


def collect(
    model: Any,
    data: Data,
    scheme: Scheme,
    asker: Asker,
    X_test: Any,
    n_jobs: int | None,
    verbose: bool,
    max_training_splits: int,
) -> Collected:
    """`X_test`, if there is one, stands in for each split's test rows. Some splits also predict their training rows."""
    splits = scheme.splits

    def run(splits: list[Split], with_training: range) -> list[tuple[_SplitAnswers, float]]:
        [outcomes] = fit_on_splits(
            [model], data, splits, _Respond(asker, X_test, with_training), n_jobs=n_jobs, verbose=verbose
        )
        return [(outcome.response, outcome.fit_time) for outcome in outcomes]

    is_mostly_single_rows = 2 * sum(split.leaves_one_out for split in splits) > data.rows
    is_partition = is_mostly_single_rows and np.bincount(np.concatenate([split.test for split in splits])).max() == 1
    if is_partition and (at_once := _all_left_out(model, data, asker, n_jobs, verbose)):
        # Only the splits that hold out more than one row, such as a row with its copies, need fits of their own.
        other_splits = [split for split in splits if not split.leaves_one_out]
        refitted = run(other_splits, range(0)) if other_splits else []
        parts = [*at_once.held_out, *(result.held_out for result, _ in refitted)]
        # Each row's position in the concatenated parts.
        positions = np.arange(data.rows)
        if other_splits:
            refitted_rows = np.concatenate([split.test for split in other_splits])
            positions[refitted_rows] = data.rows + np.arange(len(refitted_rows))
        held_out = _gather_answers(parts, positions[np.concatenate([split.test for split in splits])])
        return Collected([held_out], at_once.training, at_once.times.repeat(len(splits), axis=0))

    # A draw may hold one class alone. Most models refuse that, but there is only one thing to learn from it.
    lone = _lone_classes(data, splits) if asker.labels else {}
    fitted = [split for number, split in enumerate(splits) if number not in lone]
    step = -(-len(fitted) // max_training_splits)
    results = run(fitted, range(0, 0 if scheme.bootstrap else len(fitted), step))
    for number, label in lone.items():
        constant = asker.constant(label, len(splits[number].test), results[0][0].held_out)
        results.insert(number, (_SplitAnswers(constant, None, 0.0), 0.0))
    # The .632 estimates need the fit on all the rows.
    trained = run([everything(data.rows)], range(1)) if scheme.bootstrap else results
    return Collected(
        [answers.held_out for answers, _ in results],
        [answers.training for answers, _ in trained if answers.training],
        np.array([(fit_time, answers.predict_time) for answers, fit_time in results]),
    )


def _lone_classes(data: Data, splits: list[Split]) -> dict[int, Any]:
    """The splits that train on one class, with that class. Empty if they all do, as the model should then say so."""
    classes, codes = class_labels(data.y, data.rows)
    may_be_lone = np.bincount(codes).max() >= data.rows - 1
    trained = (
        (number, codes[split.train]) for number, split in enumerate(splits) if may_be_lone or not split.leaves_one_out
    )
    lone = {number: classes.tolist()[own[0]] for number, own in trained if (own == own[0]).all()}
    return lone if len(lone) < len(splits) else {}


@dataclass
class _Respond:
    asker: Asker
    X_test: Any
    with_training: range

    def __call__(self, trial: Trial) -> _SplitAnswers:
        fold, started, own = trial.fold, perf_counter(), self.X_test is None
        with expecting_unseen_levels(own):
            answers = self.asker.ask(trial.model, fold.X_test) if own else self.asker.ask(trial.whole(), self.X_test)
        elapsed = perf_counter() - started + own * fold.head_test_time
        if trial.split not in self.with_training:
            return _SplitAnswers(answers, None, elapsed)
        if own and np.array_equal(fold.train, fold.test):
            return _SplitAnswers(answers, OnTrainingRows(fold.train, answers), elapsed)
        rows = _sample(fold.train, trial.split)
        return _SplitAnswers(answers, OnTrainingRows(rows, self.asker.ask(trial.model, fold.seen(rows))), elapsed)


def _all_left_out(model: Any, data: Data, asker: Asker, n_jobs: int | None, verbose: bool) -> Collected | None:
    started = perf_counter()
    with limited_to(n_jobs):
        sharing = sharing_for(model)
        if sharing is Sharing:
            return None
        left_out = sharing.leave_one_out(model, Data(data.X, data.y, get_fit_keywords(model, data.fit_params)), verbose)
        if left_out is None:
            return None
        times = np.array([[(perf_counter() - started) / data.rows, np.nan]])
        rows = _sample(np.arange(data.rows), 0)
        training = OnTrainingRows(rows, asker.ask(left_out.model, take_rows(data.X, rows)))
    return Collected([asker.tidy(left_out.model, left_out.predictions, left_out.scores)], [training], times)


def _gather_answers(parts: list[Answers], positions: NDArray[np.intp]) -> Answers:
    scores = [part.scores for part in parts if part.scores is not None]
    return parts[0]._replace(
        predicted=np.concatenate([part.predicted for part in parts])[positions],
        scores=np.concatenate(scores)[positions] if scores else None,
    )


def _sample(rows: NDArray[np.intp], seed: int) -> NDArray[np.intp]:
    return (
        rows
        if len(rows) <= _MOST_TRAINING_ROWS
        else np.sort(np.random.default_rng(seed).choice(rows, _MOST_TRAINING_ROWS, False))
    )
