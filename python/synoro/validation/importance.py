"""Permutation importance: how much worse a model does on held-out rows when an original column is shuffled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synoro.resampling import Data, Split, Trial, fit_on_splits
from synoro.resampling.sampling import sample_rows
from synoro.tables import take_rows
from synoro.tables.editing import with_column_of
from synoro.threads import raise_if_stopped
from synoro.validation.answers import Answers, Asker
from synoro.validation.measures import Judged, Measure
from synoro.validation.uncertainty import Uncertainty

MOST_COLUMNS = 100
_ROWS = 3000  # held-out rows in all, counting each shuffle
_MOST_SPLITS = 10
_MOST_SHUFFLES = 5


@dataclass
class _Shuffler:
    asker: Asker
    places: NDArray[np.intp]
    tests: list[NDArray[np.intp]]  # for each split, its rows, once for each shuffle
    seed: int

    def __call__(self, trial: Trial) -> list[Answers]:
        """For the rows as they are, and then with each column's values drawn from other rows."""
        X, rows, model = trial.fold.data.X, self.tests[trial.split], trial.whole()
        random = np.random.default_rng([self.seed, trial.split])
        own, others = take_rows(X, rows), take_rows(X, random.choice(trial.fold.train, len(rows)))
        answers = [self.asker.ask(model, own.copy())]
        for place in self.places:
            raise_if_stopped()
            answers.append(self.asker.ask(model, with_column_of(own, others, place)))
        return answers


def permutation_importances(
    model: Any,
    data: Data,
    splits: list[Split],
    columns: dict[int, Any],
    labels: list[Any] | None,
    measure: Measure,
    seed: int,
    n_jobs: int | None,
) -> pd.DataFrame:
    """For the columns at these places, by name. A positive value is a loss, whichever way the metric runs."""
    actual = data.y if labels is None else np.unique(data.y, return_inverse=True)[1]
    ends = np.cumsum([len(split.test) for split in splits[:_MOST_SPLITS]])
    splits = splits[: 1 + min(len(ends) - 1, int(ends.searchsorted(min(2 * _ROWS, data.rows))))]
    tests = [
        split.test[sample_rows(len(split.test), _ROWS, None if labels is None else actual[split.test], seed)]
        for split in splits
    ]
    tested = sum(map(len, tests))
    tests = [np.tile(rows, int(np.clip(_ROWS // tested, 1, _MOST_SHUFFLES))) for rows in tests]
    shuffler = _Shuffler(Asker(labels), np.array(list(columns)), tests, seed)
    [outcomes] = fit_on_splits([model], data, splits, shuffler, n_jobs=n_jobs)

    weights = data.params(np.concatenate(tests)).get("sample_weight")

    def judged(at: int) -> tuple[float, Uncertainty]:
        rows = Judged.of([actual[rows] for rows in tests], [each.response[at] for each in outcomes], labels, weights)
        return measure(rows), Uncertainty(rows, np.concatenate(tests), tested, data.rows, {"": measure}, most_blocks=20)

    intact, losses = judged(0), []
    for at in range(1, 1 + len(columns)):
        better, worse = (intact, judged(at)) if measure.higher_is_better else (judged(at), intact)
        losses.append(better[1].difference(worse[1], "", better[0] - worse[0], 0.95)[:3])
    frame = pd.DataFrame(
        losses, pd.Index(list(columns.values()), name="column", tupleize_cols=False), ["importance", "low", "high"]
    )
    return frame.sort_values("importance", ascending=False, kind="stable")
