"""The contract by which `TableEncoder` tells the next estimator what its output columns mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from synoro.tables._declarations import get_declaration
from synoro.tables.levels import UNSEEN
from synoro.tables.schema import Schema


@dataclass(eq=False)
class OutputSchema:
    """Maps the features of `schema` to output columns. A categorical feature has a block of one-hot columns."""

    schema: Schema
    output_names: list[str]
    starts: NDArray[np.int64]  # Each feature's first output column.
    indicators: dict[int, int]  # The output column that marks a categorical feature as missing, if it has one.

    def get_block(self, feature: int) -> slice:
        start = int(self.starts[feature])
        return slice(start, start + len(self.schema.levels[feature].values))

    def decode(self, output: Any) -> Any:
        """The native form of the features, in which a block of zeros is `UNSEEN`."""
        if not self.schema.levels:
            return output
        native = output.take(self.starts, axis=1, mode="clip")
        for feature, levels in self.schema.levels.items():
            positions = np.arange(len(levels.values)) - UNSEEN
            native[:, feature] = np.einsum("ij,j->i", output[:, self.get_block(feature)], positions) + UNSEEN
        return native

    def describes(self, schema: Schema, output: Any) -> bool:
        """False if the output, whose own schema is `schema`, has been edited in place since it was declared."""
        if schema.width != len(self.output_names) or schema.names not in (None, tuple(self.output_names)):
            return False
        return schema.is_numeric and all(self._is_one_hot(output, feature) for feature in self.schema.levels)

    def _is_one_hot(self, output: Any, feature: int) -> bool:
        block = output[:, self.get_block(feature)]
        totals = block.sum(axis=1)
        if feature in self.indicators and not np.array_equal(output[:, self.indicators[feature]], 1 - totals):
            return False
        return bool(((block == 0) | (block == 1)).all() and totals.max() <= 1)


def get_output_schema(X: Any, schema: Schema, native: Any) -> OutputSchema | None:
    """What `TableEncoder` declared, if `X` is its output. `schema` and `native` are what a fit made of `X`."""
    output_schema = get_declaration(X)
    return output_schema if output_schema and output_schema.describes(schema, native) else None
