"""Where to put the line between classes, for a metric that the most probable class does not serve."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from synoro.tables import Floats
from synoro.validation.measures import Judged, classification_measures

_STEPS = 21


def best_prices(probabilities: Floats, actual: NDArray[Any], metric: str, positive: int | None) -> Floats:
    """The price of missing each class, under which the cheapest decisions do best on these held-out rows."""
    classes = list(range(probabilities.shape[1]))
    counts = np.maximum(np.bincount(actual, minlength=len(classes)), 1)
    if positive is None:
        choices = (counts.max() / counts) ** np.linspace(0, 1, 5)[:, None]
    else:
        reach = 3 * max(len(actual) / counts[positive], len(actual) / max(len(actual) - counts[positive], 1))
        choices = np.ones((_STEPS, len(classes)))
        # The mildest come first, and win a tie.
        choices[:, positive] = reach ** np.array(sorted(np.linspace(-1, 1, _STEPS), key=abs))
    places = classes if positive is None else [positive]
    measure = classification_measures(classes, places, False, False, False, None)[metric]
    decisions = ((probabilities * prices).argmax(axis=1) for prices in choices)
    scores = [measure(Judged(actual, predicted, None, None, classes, actual)) for predicted in decisions]
    return choices[np.nan_to_num(scores, nan=-np.inf).argmax()]
