"""The bootstrap as a validation scheme."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from synoro.parameters import COUNT, SEED, check_parameters, one_of
from synoro.tables import row_count

_RULES = {
    "n_resamples": COUNT,
    "method": one_of("oob", ".632", ".632+"),
    "random_state": SEED,
}


class Bootstrap:
    """Trains on rows drawn with replacement, and tests on those never drawn. Given groups, it draws whole groups.

    Parameters
    ----------
    n_resamples : int
    method : "oob", ".632" or ".632+"
        What `evaluate` reports. The out-of-bag value is pessimistic, as each model sees 63.2% of the rows. ".632" mixes
        it with the value on the training rows, which is optimistic for a model that overfits; ".632+" (Efron and
        Tibshirani, 1997) allows for that. Used as a plain splitter, it always gives the out-of-bag rows.
    random_state : int or RandomState, optional
    """

    def __init__(self, n_resamples: int = 50, method: str = ".632+", random_state: Any = 0) -> None:
        self.n_resamples, self.method, self.random_state = n_resamples, method, random_state
        check_parameters("Bootstrap", vars(self), _RULES)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        units = np.arange(row_count(X)) if groups is None else np.unique(groups, return_inverse=True)[1]
        count, rng = units.max(initial=0) + 1, check_random_state(self.random_state)
        if count < 2:
            raise ValueError("The bootstrap needs at least two rows, or two groups.")
        for _ in range(self.n_resamples):
            times = np.ones(count, np.intp)
            while times.all():
                times = np.bincount(rng.randint(count, size=count), minlength=count)
            yield np.arange(len(units)).repeat(times[units]), np.flatnonzero(times[units] == 0)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_resamples

    def __repr__(self) -> str:
        return f"Bootstrap({self.n_resamples}, {self.method!r}, random_state={self.random_state!r})"


def blend_632(out_of_bag: float, training: float, no_information: float | None) -> float:
    """The .632 estimate of a loss or, given its value when predictions know nothing of the target, the .632+."""
    estimate = 0.368 * training + 0.632 * out_of_bag
    if no_information is None or min(out_of_bag, no_information) <= training:
        return estimate
    excess = min(out_of_bag, no_information) - training
    overfit = excess / (no_information - training)
    return estimate + excess * 0.368 * 0.632 * overfit / (1 - 0.368 * overfit)
