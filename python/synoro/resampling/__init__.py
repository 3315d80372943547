"""The one loop that fits candidates on splits."""

from synoro.resampling.folds import Data, Fold, Split, make_splits
from synoro.resampling.loop import Outcome, Trial, fit_on_splits
from synoro.resampling.sharing import LeftOut, Sharing, sharing_for

__all__ = [
    "Data",
    "Fold",
    "LeftOut",
    "Outcome",
    "Sharing",
    "Split",
    "Trial",
    "fit_on_splits",
    "make_splits",
    "sharing_for",
]
