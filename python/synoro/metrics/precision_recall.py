"""Precision against recall."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from synoro import plots
from synoro._blas import sum_products
from synoro.metrics.inputs import read_truth
from synoro.metrics.ranking import Ranking, rankings
from synoro.reporting import shortened
from synoro.results import Result, Section, figure

if TYPE_CHECKING:
    import pandas as pd


def precision_recall(
    y_true: Any, scores: Any, positive: Any = None, *, labels: Sequence[Any] | None = None, sample_weight: Any = None
) -> Any:
    """A `PrecisionRecall`, or a `PrecisionRecallByClass` for more than two classes. The parameters are `roc`'s."""
    found = rankings(read_truth(y_true, labels, sample_weight), scores, positive)
    curves = {label: PrecisionRecall(ranking, label) for label, ranking in found.items()}
    return PrecisionRecallByClass(curves) if len(curves) > 1 else next(iter(curves.values()))


class PrecisionRecall(Result):
    """A precision-recall curve, with a point for each distinct score from the highest down.

    Attributes
    ----------
    precision, recall, thresholds : arrays
    average_precision : float
        The precision at each point, weighted by the recall that it adds. Nothing is interpolated.
    prevalence : float
        The positive class's share, which is the precision of scores that know nothing.
    """

    def __init__(self, ranking: Ranking, positive: Any) -> None:
        steps = ranking.steps
        counted = steps.positives + steps.negatives > 0
        thresholds, positives, negatives = steps if counted.all() else (values[counted] for values in steps)
        hits = positives.cumsum()
        self.positive, self.thresholds = positive, thresholds
        self.precision, self.recall = hits / (hits + negatives.cumsum()), hits / hits[-1]
        self.average_precision = float(sum_products(self.precision, positives) / hits[-1])
        self.prevalence = float(self.precision[-1])

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({"threshold": self.thresholds, "recall": self.recall, "precision": self.precision})

    def plot(self, ax: Any = None, name: object = None) -> Any:
        """`name` labels the curve, for several on the same axes."""
        chance = plots.Line("chance", [0, 1], [self.prevalence] * 2)
        return plots.lines(ax, [self._line(name)], "recall", "precision", reference=chance)

    def _line(self, name: object = None) -> plots.Line:
        name = f"{self.positive if name is None else name} (average precision {self.average_precision:.3f})"
        return plots.Line(name, np.append(0, self.recall), np.append(self.precision[0], self.precision), style="steps")

    def _sections(self) -> list[Section]:
        return [
            f"Average precision for class {shortened(self.positive)}: {figure(self.average_precision)}, where chance "
            f"gives {figure(self.prevalence)}."
        ]


class PrecisionRecallByClass(Result):
    """Each class's curve against the rest, in `curves` by label. `average_precision` is their plain mean."""

    def __init__(self, curves: dict[Any, PrecisionRecall]) -> None:
        self.curves = curves
        self.average_precision = float(np.mean([curve.average_precision for curve in curves.values()]))

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [(curve.average_precision, curve.prevalence) for curve in self.curves.values()]
        return pd.DataFrame(rows, pd.Index(list(self.curves), name="class"), ["average_precision", "prevalence"])

    def plot(self, ax: Any = None) -> Any:
        return plots.lines(ax, [curve._line() for curve in self.curves.values()], "recall", "precision")

    def _sections(self) -> list[Section]:
        return [f"Mean average precision: {figure(self.average_precision)}.", self.to_frame()]
