"""Reading a table and its target as they come: which rows and columns can be learned from, and what the task is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from synoro.comparison.identifiers import Identifier, choose_groups, find_identifiers, find_index_identifiers
from synoro.comparison.target import read_target
from synoro.comparison.time_order import TimeOrder, find_time_order, is_serially_dependent, read_time_order
from synoro.reporting import listed
from synoro.tables import Schema, row_count, take_rows
from synoro.tables.arrays import take_columns
from synoro.tables.editing import as_editable, with_column_of
from synoro.tables.levels import lookalikes
from synoro.tables.selector import ColumnSelector


@dataclass(eq=False)
class Screened:
    X: Any  # a pandas frame, an array of numbers or a CSR matrix
    y: NDArray[Any]
    has_classes: bool
    rows: NDArray[np.intp]  # the row indices in the table as it was given
    names: Sequence[Any]
    usable: Sequence[int]  # the indices of the columns that are not identifiers
    without_target: NDArray[np.intp]
    identifiers: list[Any]
    group_columns: list[Any]  # the repeated identifiers that define `groups`
    groups: NDArray[np.intp] | None
    time_order: TimeOrder | None
    selector: ColumnSelector | None
    stays_whole: bool
    is_sparse: bool
    is_complete: bool  # with no missing values or dates
    is_serially_dependent: bool
    spread: float  # about the sum of the columns' variances, once they are encoded
    notes: list[str]

    def sort_by_time(self) -> "Screened":
        assert self.time_order is not None
        order = self.time_order.times.argsort(kind="stable")
        return replace(
            self,
            X=take_rows(self.X, order),
            y=self.y[order],
            rows=self.rows[order],
            groups=None if self.groups is None else self.groups[order],
            time_order=self.time_order._replace(times=self.time_order.times[order]),
        )

    def drop_columns(self, indices: Collection[int]) -> "Screened":
        """If a model may refer to the columns, they stay in the table but become constant."""
        if self.stays_whole:
            X = self.X
            for index in indices:
                X = with_column_of(X, take_rows(X, np.full(len(self.y), _find_present_row(X, index))), index)
            return replace(self, X=X)
        kept = np.setdiff1d(np.arange(len(self.names)), list(indices), assume_unique=True)
        X = take_columns(self.X, kept)
        is_named = isinstance(X, pd.DataFrame)
        return replace(
            self,
            X=X,
            names=list(X.columns) if is_named else range(len(kept)),
            usable=range(len(kept)),
            spread=self.spread if sparse.issparse(X) else len(kept),
        )

    def get_features(self) -> Any:
        """The columns that are not identifiers."""
        return self.X if len(self.usable) == len(self.names) else take_columns(self.X, np.array(self.usable, np.intp))


def screen(X: Any, y: Any, has_classes: bool | None, keep: Collection[Any], time: Any, stays_whole: bool) -> Screened:
    """With `stays_whole`, identifiers are found but not taken out."""
    X = as_editable(X)
    values, has_classes, is_missing, notes = read_target(y, has_classes)
    if len(is_missing) != row_count(X):
        raise ValueError(f"X has {row_count(X):,} rows and y has {len(is_missing):,}.")
    require_same_order(X, y, "y")
    require_same_order(X, time, "time")
    names: Sequence[Any] = list(X.columns) if isinstance(X, pd.DataFrame) else range(X.shape[1])
    if unknown := [name for name in keep if name not in names]:
        raise ValueError(f"keep names {listed(unknown)}, which X does not have.")
    rows = np.flatnonzero(~is_missing)
    time_order = None if time is None else read_time_order(X, names, time)
    if is_missing.any():
        X = take_rows(X, rows)
        time_order = time_order and time_order._replace(times=time_order.times[rows])

    is_sparse = sparse.issparse(X) or all(hasattr(kind, "fill_value") for kind in getattr(X, "dtypes", [None]))
    identifiers: list[Identifier] = []
    if not is_sparse:
        identifiers = find_identifiers(X, [index for index, name in enumerate(names) if name not in keep])
    identifier_indices = {identifier.column_index for identifier in identifiers}
    identifier_names = [names[identifier.column_index] for identifier in identifiers]
    index_names, index_identifiers = find_index_identifiers(X)
    group_indices, groups = choose_groups([*identifiers, *index_identifiers], values)
    group_columns = [names[index] if index < len(names) else index_names[index - len(names)] for index in group_indices]
    usable: Sequence[int] = range(len(names))
    if identifiers:
        usable = [index for index in usable if index not in identifier_indices]
    if not (usable or stays_whole):
        raise ValueError(
            f"No column is left to learn from: {listed(identifier_names)} holds identifiers or free text. Turn text "
            "into counts first, or name a numeric feature in keep."
        )
    selector = ColumnSelector(list(usable)).fit(X) if identifiers and usable else None
    features = selector.transform(X) if selector else X if usable else np.zeros((len(rows), 1))

    schema, native = Schema.learn(features)
    schema.refuse_infinity(native)
    for index, levels in schema.levels.items():
        if spellings := lookalikes(levels.values):
            notes.append(f"Column {schema.title(index)} has the categories {listed(spellings)}, which count as two.")
    is_selected = selector is not None and not stays_whole
    return Screened(
        X=features if is_selected else X,
        y=values,
        has_classes=has_classes,
        rows=rows,
        names=[names[index] for index in usable] if is_selected else names,
        usable=range(len(usable)) if is_selected else usable,
        without_target=np.flatnonzero(is_missing),
        identifiers=identifier_names,
        group_columns=group_columns,
        groups=groups,
        time_order=time_order or find_time_order(X),
        selector=selector if is_selected else None,
        stays_whole=stays_whole,
        is_sparse=is_sparse,
        is_complete=not (schema.zones or np.isnan(native.data if sparse.issparse(native) else native).any()),
        is_serially_dependent=is_serially_dependent(native, values),
        spread=max(native.nnz / len(rows) / 2, 1) if sparse.issparse(native) else len(usable),
        notes=notes,
    )


def _find_present_row(X: Any, column_index: int) -> int:
    if sparse.issparse(X):
        return 0
    return int(pd.DataFrame(X, copy=False).iloc[:, column_index].notna().argmax())


def require_same_order(X: Any, column: Any, name: str) -> None:
    are_indexed = isinstance(X, pd.DataFrame) and isinstance(column, pd.Series)
    if are_indexed and not X.index.equals(column.index) and X.index.isin(column.index).all():
        raise ValueError(
            f"X and {name} have the same index in different orders. Give {name}.loc[X.index] to pair rows by the "
            f"index, or {name}.to_numpy() to pair them by position."
        )
