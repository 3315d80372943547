"""A table made ready once, on which any number of trees are grown."""

import math
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from synoro import _core
from synoro.parameters import COUNT, NONE, NOT_NEGATIVE, SEED, Rule, integer, number, one_of
from synoro.tables import Floats, class_labels, class_weights, for_core, numeric_targets, row_weights
from synoro.tables.rows import native_to_fit
from synoro.tree._rare_categories import apply_pools, expand_pools, find_pools
from synoro.tree.nodes import Nodes, level_counts

MOST_CLASSES = 1000
FRACTION = Rule(
    "a float above 0 and at most 1", lambda value: isinstance(value, (float, np.floating)) and bool(0 < value <= 1)
)
CLASS_CRITERIA = one_of("gini", "entropy", "log_loss", "gain_ratio")
VALUE_CRITERIA = one_of("squared_error", "friedman_mse")
GROWTH_RULES: Mapping[str, Rule] = {
    "max_depth": COUNT | NONE,
    "min_samples_split": integer("an integer that is at least 2", lambda value: value >= 2) | FRACTION,
    "min_samples_leaf": COUNT | FRACTION,
    "min_weight_fraction_leaf": number("a number from 0 to 0.5", lambda value: 0 <= value <= 0.5),
    "max_features": COUNT | FRACTION | one_of("sqrt", "log2") | NONE,
    "random_state": SEED,
    "max_leaf_nodes": integer("an integer that is at least 2", lambda value: value >= 2) | NONE,
    "min_impurity_decrease": NOT_NEGATIVE,
    "ccp_alpha": NOT_NEGATIVE,
    "monotonic_cst": Rule("None, since monotonic constraints are not supported", lambda value: value is None),
}
_UNLIMITED = 2**31


def _unit(largest: float) -> float:
    """A power of two that brings extreme values to where their products can neither overflow nor vanish."""
    return 1.0 if 1e-20 < largest < 1e20 else math.ldexp(1.0, math.frexp(largest)[1] - 1)


class Nursery:
    """Has `model`, a tree or a forest, remember the table's columns and classes."""

    def __init__(self, model: Any, X: Any, y: Any, sample_weight: Any, min_signal_ratio: float) -> None:
        self.native = native_to_fit(model, X)
        (rows, width), schema = self.native.shape, model._schema
        self.weights, self._threads, self._unit, factors = row_weights(sample_weight, rows), model._threads, 1.0, None
        if is_classifier(model):
            model.classes_, self.labels = class_labels(y, rows)
            model.n_classes_ = self._outputs = len(model.classes_)
            if self._outputs > MOST_CLASSES:
                raise ValueError(f"y has {self._outputs:,} classes, of at most {MOST_CLASSES:,}. Is it a quantity?")
            targets: Any = self.labels, self._outputs
            if model.class_weight != "balanced_subsample":
                totals: Any = np.bincount(self.labels, self.weights)
                factors = class_weights(model.class_weight, model.classes_, totals)
        else:
            self.values, self._outputs = numeric_targets(y, rows), 1
            self._unit = _unit(np.abs(self.values).max())
            targets = self.values / self._unit
        if schema.names or schema.levels:
            schema.refuse_infinity(self.native)
        row_targets = self.labels if isinstance(targets, tuple) else targets
        self._pools = find_pools(schema, self.native, row_targets, self.weights, min_signal_ratio)
        pooled = apply_pools(self.native, self._pools)
        self._ranked = _core.Ranked(for_core(pooled), level_counts(schema), self._threads)
        self.gappy = self._ranked.gappy()
        live = np.count_nonzero(self.weights)

        def in_rows(value: float) -> int:
            return min(math.ceil(value * live) if isinstance(value, (float, np.floating)) else int(value), _UNLIMITED)

        named = {"sqrt": math.isqrt(width), "log2": int(math.log2(width)), None: width}
        share = (
            model.max_features * width if isinstance(model.max_features, (float, np.floating)) else model.max_features
        )
        self.max_features = max(1, min(int(named.get(model.max_features, share)), width))
        self._class_unit = 1.0 if factors is None else _unit(factors.max())
        self._growth = SimpleNamespace(
            criterion=model.criterion,
            max_depth=min(model.max_depth or _UNLIMITED, _UNLIMITED),
            min_samples_split=in_rows(model.min_samples_split),
            min_samples_leaf=in_rows(model.min_samples_leaf),
            min_weight_leaf=model.min_weight_fraction_leaf,
            min_gain=model.min_impurity_decrease / self._unit / self._unit,
            max_features=self.max_features,
            max_leaves=model.max_leaf_nodes and min(model.max_leaf_nodes, _UNLIMITED),
            ccp_alpha=model.ccp_alpha / self._unit / self._unit,
            targets=targets,
            class_weights=None if factors is None else (factors / self._class_unit).tolist(),
        )
        model.n_outputs_ = 1

    def grow(
        self, seeds: Sequence[int], weights: Floats | None = None, draws: int | None = None, report: Any = None
    ) -> list[Nodes]:
        """A tree for each seed, on these weights in place of the table's, or on `draws` rows drawn by them."""
        weights = self.weights if weights is None else weights
        unit, trees = _unit(weights.max()), []
        grown = self._ranked.grow(
            self._growth, weights if unit == 1 else weights / unit, seeds, draws, self._threads, report
        )
        for *splits, values, impurities, counts, totals in grown:
            for array, factor in (totals, self._class_unit * (1 if draws else unit)), (values, self._unit):
                if factor != 1:
                    array *= factor
            if self._unit != 1:
                # An impurity that float64 cannot hold stays in the unit that it was computed in.
                impurities *= self._unit**2 if 1e-100 < self._unit < 1e100 else 1
            columns, _, thresholds, level_bits, _ = splits
            expand_pools(self._pools, columns, thresholds, level_bits)
            arrays: Any = *splits, values.reshape(-1, self._outputs), impurities, counts, totals, self.native.shape[1]
            trees.append(Nodes(*arrays))
        return trees
