"""A final estimator's columns, in the names and units of the table that the outermost model is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from synoro._utils.introspection import get_column_origin, walk_prediction_path
from synoro.tables import Floats, Schema
from synoro.tables.sources import Zone

_MAGNITUDE_BITS = np.int64(2**63 - 1)


@dataclass
class InputColumn:
    name: str
    is_date: bool = False
    time_zone: Zone = None
    # Non-decreasing functions that lead from the input's units to the final estimator's, in order.
    scalings: list[Callable[[Floats], Floats]] = field(default_factory=list)
    # What the final estimator is given for a missing value.
    imputed_value: float = np.nan

    def scale(self, values: Floats) -> Floats:
        for scaling in self.scalings:
            values = scaling(values)
        return values

    def unscale(self, thresholds: Floats) -> Floats:
        """Returns the largest input values that are scaled to at most `thresholds`.

        Inverting the formula would round differently, and move values on a threshold to its other side. So this
        bisects the float64 values.
        """
        if not self.scalings:
            return thresholds
        low = _reorder_bits(np.full(len(thresholds), -np.inf).view(np.int64))
        high = np.full(len(thresholds), np.inf).view(np.int64)
        with np.errstate(over="ignore"):
            for _ in range(64):
                middle = (low >> 1) + (high >> 1) + ((low | high) & 1)
                is_at_most = self.scale(_reorder_bits(middle).view(np.float64)) <= thresholds
                low = np.where(is_at_most, middle, low)
                high = np.where(is_at_most, high, middle)
        return _reorder_bits(low).view(np.float64)


def trace_input_column(model: Any, schema: Schema, index: int) -> InputColumn:
    """Follows column `index` of the final estimator, whose schema is `schema`, back through the steps of `model`."""
    column = InputColumn(schema.name(index), index in schema.zones, schema.zones.get(index))
    suffix = ""
    *steps, _ = walk_prediction_path(model)
    for step in reversed(steps):
        origin = get_column_origin(step, index)
        if origin is None:
            continue
        column.name = origin.name
        # A derived column, such as a month or a one-hot indicator, is not in the units of its source.
        if not suffix:
            if origin.scaling is not None:
                column.scalings.insert(0, origin.scaling)
            if not np.isnan(origin.fill_value):
                [column.imputed_value] = column.scale(np.array([origin.fill_value]))
            if origin.is_date:
                column.is_date = True
                column.time_zone = origin.time_zone
        suffix = origin.suffix + suffix
        if origin.column_index is None:
            break
        index = origin.column_index
    column.name += suffix
    return column


def _reorder_bits(bits: NDArray[np.int64]) -> NDArray[np.int64]:
    """Maps the bits of float64 values to integers that sort in the same order, and those integers back."""
    return np.where(bits < 0, bits ^ _MAGNITUDE_BITS, bits)
