"""How accurate an ensemble's members are, and how differently they err (Kuncheva and Whitaker, 2003)."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from synoro import plots
from synoro.metrics.inputs import read_truth
from synoro.results import Result, Section, figure

if TYPE_CHECKING:
    import pandas as pd

_MOST_PAIRS_DRAWN = 5000
_RUN = 8192


class MemberReport(Result):
    """`docs/ensembles.md` lists the attributes."""

    def __init__(self, votes: dict[Any, NDArray[Any]], joint: NDArray[Any], truth: NDArray[Any], classes: int) -> None:
        self.names, table, rows = list(votes), np.array(list(votes.values())), len(truth)
        is_right = table == truth
        self.accuracy, self.member_accuracies = float(np.mean(joint == truth)), is_right.mean(axis=1)
        self.oracle_accuracy = float(is_right.any(axis=0).mean())
        both_right, alike = _shares_in_common(is_right), sum(_shares_in_common(table == at) for at in range(classes))
        only = self.member_accuracies[:, None] - both_right
        both_wrong = np.maximum(1 - both_right - only - only.T, 0).round(12)
        habits = np.array([np.bincount(own, minlength=classes) for own in table]) / rows
        with np.errstate(divide="ignore", invalid="ignore"):
            self._pairs = {
                "disagreement": 1 - alike,
                "double_fault": both_wrong,
                "q": (both_right * both_wrong - only * only.T) / (both_right * both_wrong + only * only.T),
                "kappa": 1 - (1 - alike) / (1 - habits @ habits.T),
            }
        for measure in self._pairs.values():
            np.fill_diagonal(measure, np.nan)
        self.diversity = {name: float(_mean(measure, None)) for name, measure in self._pairs.items()}

    def pairs(self, measure: str = "disagreement") -> "pd.DataFrame":
        import pandas as pd

        if measure not in self._pairs:
            raise ValueError(f"measure must be one of {', '.join(map(repr, self._pairs))}. Got {measure!r}.")
        return pd.DataFrame(self._pairs[measure], index=self.names, columns=self.names)

    def to_frame(self) -> "pd.DataFrame":
        """Each member's accuracy, and its mean diversity from the others."""
        import pandas as pd

        means = {name: _mean(measure, 1) for name, measure in self._pairs.items()}
        return pd.DataFrame({"accuracy": self.member_accuracies, **means}, index=self.names)

    def plot(self, ax: Any = None) -> Any:
        """A point for each pair of members. The pairs that help most, accurate and unlike, lie to the lower left."""
        first, second = np.triu_indices(len(self.names), 1)
        first, second = (side[:: 1 + len(first) // _MOST_PAIRS_DRAWN] for side in (first, second))
        errors = 1 - (self.member_accuracies[first] + self.member_accuracies[second]) / 2
        marks = {at: f"{self.names[a]}, {self.names[b]}" for at, (a, b) in enumerate(zip(first, second, strict=True))}
        kappas, names = self._pairs["kappa"][first, second], ("agreement of a pair (kappa)", "mean error of the pair")
        return plots.points(ax, kappas, errors, *names, marks=marks if len(marks) <= 10 else None)

    def _sections(self) -> list[Section]:
        best, mean = self.member_accuracies.max(), self.member_accuracies.mean()
        sections: list[Section] = [
            f"The ensemble's accuracy is {figure(self.accuracy)}. Its members ({len(self.names):,}) average "
            f"{figure(mean)}, the best has {figure(best)}, and some member is right on "
            f"{self.oracle_accuracy:.1%} of the rows."
        ]
        if self.names[1:]:
            sections.append(
                f"Two members disagree on {self.diversity['disagreement']:.1%} of the rows on average, and are both "
                f"wrong on {self.diversity['double_fault']:.1%}."
            )
        return [*sections, self.to_frame()]


def _shares_in_common(flags: NDArray[np.bool_]) -> Any:
    runs = (flags[:, start : start + _RUN].astype(np.float32) for start in range(0, flags.shape[1], _RUN))
    return sum((run @ run.T).astype(float) for run in runs) / flags.shape[1]


def _mean(values: NDArray[Any], axis: int | None) -> Any:
    """Over the values that are defined."""
    counts = np.isfinite(values).sum(axis=axis)
    return np.where(np.isfinite(values), values, 0).sum(axis=axis) / np.where(counts > 0, counts, np.nan)


class ReportsMembers:
    classes_: NDArray[Any]

    def report(self, X: Any, y: Any) -> MemberReport:
        """Each member's accuracy, and their diversity. Give it rows that the ensemble was not fitted on."""
        joint, labels = self.predict(X), self.classes_.tolist()  # type: ignore[attr-defined]
        truth = read_truth(y, labels).codes
        if len(truth) != len(joint):
            raise ValueError(f"X has {len(joint)} rows and y has {len(truth)}; they need the same.")
        return MemberReport(self._member_votes(X), self.classes_.searchsorted(joint), truth, len(labels))

    def _member_votes(self, X: Any) -> dict[Any, NDArray[np.intp]]:
        """For each member's name, the place among the classes of its prediction for each row."""
        raise NotImplementedError
