"""Reading a target as it comes: its gaps, and whether it holds classes or a quantity."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from synoro.reporting import listed, shortened
from synoro.tables import class_labels, numeric_targets
from synoro.tables.kinds import MOST_CODES, is_gap
from synoro.tables.levels import lookalikes

_FEWEST_ROWS = 6
_MOST_CLASSES = 200


class Target(NamedTuple):
    values: NDArray[Any]  # without the gaps
    has_classes: bool
    is_missing: NDArray[np.bool_]
    notes: list[str]


def read_target(y: Any, has_classes: bool | None) -> Target:
    series = _as_series(y)
    codes, distinct = series.factorize()
    is_missing = np.array([*map(is_gap, distinct.tolist()), True])[codes]
    # Without its gaps, a column of objects may turn out to hold numbers or flags.
    present = pd.Series(series[~is_missing].tolist())
    values, count, rows, notes = present.to_numpy(), present.nunique(), len(present), []
    if rows < _FEWEST_ROWS:
        raise ValueError(f"Only {rows} rows have a target, and a comparison needs {_FEWEST_ROWS} at least.")
    if count < 2:
        raise ValueError(
            f"Every row has the same target, {shortened(present.tolist()[0])}, so there is nothing to learn."
        )
    is_nominal = series.dtype.name == "category" or values.dtype.kind in "Ob"
    is_whole = values.dtype.kind in "fiu" and bool((np.abs(values) < 2**53).all() and not (values % 1).any())
    if has_classes is None:
        has_classes = is_nominal or (is_whole and count <= min(MOST_CODES, rows / 3))
        if is_whole and not is_nominal and 2 < count <= 5 * MOST_CODES:
            taken, other = ("classes", "regression") if has_classes else ("a quantity", "classification")
            notes = [f"The target's {count} whole numbers are taken as {taken}; set task to {other} if they are not."]
    if not has_classes:
        return Target(numeric_targets(values, rows, "The target"), False, is_missing, notes)
    if count > min(_MOST_CLASSES, max(MOST_CODES, rows / 2)) or count == rows:
        raise ValueError(
            f"The target has {count:,} classes in {rows:,} rows, too many to compare models on. If it is a quantity, "
            "it must hold only numbers, and the task must be regression."
        )
    if values.dtype.kind != "b":
        values = values.astype(np.int64) if is_whole else present.astype(str).to_numpy()
    classes, places = class_labels(values, rows)
    if series.dtype.name != "category" and (twins := lookalikes(classes.tolist())):
        raise ValueError(
            f"The target has the classes {listed(twins)}, which look like one. Spell them alike or, if they really "
            "differ, make the column categorical."
        )
    return Target(classes[places], True, is_missing, notes)


def _as_series(y: Any) -> pd.Series:
    if y is None or isinstance(y, str):
        raise ValueError("y must hold the target's values, as table['class'] does, and X the other columns.")
    if isinstance(y, (pd.Series, pd.Categorical)):
        return pd.Series(y)
    values: Any = (
        np.where(y.mask, None, y.data) if np.ma.is_masked(y) else np.asarray(y, object if type(y) is list else None)
    )
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise ValueError(f"y must be one column, but its shape is {values.shape}.")
    return pd.Series(values.ravel())
