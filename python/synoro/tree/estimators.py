"""The decision trees. `docs/trees.md` describes their parameters."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import Bunch

from synoro.estimator import Explanation
from synoro.parameters import CLASS_WEIGHT, N_JOBS, Rule, one_of, seeds_from
from synoro.tree.base import ByMeans, ByShares, TreeModel
from synoro.tree.growing import CLASS_CRITERIA, GROWTH_RULES, VALUE_CRITERIA, Nursery
from synoro.tree.nodes import Nodes, Woods
from synoro.tree.rules import Rules

# Rows of the rarest class for each leaf. On German credit with costs, calibration raised a tree's cost by about 0.05 at
# 15 or more, and lowered it below 8.
_MIN_EVENTS_PER_CALIBRATED_LEAF = 10


class BaseTree(TreeModel):
    _rules: ClassVar[Mapping[str, Rule]] = {**GROWTH_RULES, "splitter": one_of("best"), "n_jobs": N_JOBS}
    _explanation = Explanation.RULES

    # Replaced whenever a fitted tree is fitted again, so that a forest need not inspect its trees at each prediction.
    _refit_token: ClassVar[object] = object()

    random_state: Any
    _nodes: Nodes

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._fitting():
            nursery = self._nursery(X, y, sample_weight)
            # With every column in play, chance only breaks ties, so the same table gives the same tree.
            is_settled = self.random_state is None and nursery.max_features == self.n_features_in_
            is_refit = "_nodes" in self.__dict__
            self._adopt(*nursery.grow([0] if is_settled else seeds_from(self.random_state, 1)))
            if is_refit:
                BaseTree._refit_token = object()
        return self

    @property
    def tree_(self) -> Nodes:
        """The nodes, as read-only arrays."""
        [nodes] = self._fitted().trees
        nodes.freeze_arrays()
        return nodes

    def apply(self, X: Any) -> NDArray[np.int64]:
        """The number of each row's leaf."""
        return self._leaves(X)[:, 0]

    def decision_path(self, X: Any) -> Any:
        """A sparse matrix that marks the nodes that each row passes."""
        leaves = self.apply(X)
        return self.tree_.paths(leaves)

    def get_depth(self) -> int:
        return self._fitted().trees[0].max_depth

    def get_n_leaves(self) -> int:
        return self._fitted().trees[0].n_leaves

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the tree loses a branch, and the `impurities` of its leaves from there on."""
        alphas, impurities = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).tree_.pruning_path()
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def rules(self, max_depth: int | None = None) -> Rules:
        """The tree in the columns' own names and levels. It prints, converts with `to_frame()`, and plots."""
        return self._build_rules(self, max_depth)

    def plot(self, ax: Any = None, max_depth: int | None = None) -> Any:
        return self.rules(max_depth).plot(ax)

    def _build_rules(self, model: Any, max_depth: int | None = None) -> Rules:
        if not (max_depth is None or (isinstance(max_depth, (int, np.integer)) and max_depth >= 0)):
            raise ValueError(f"max_depth must be None or an integer that is at least 0. Got {max_depth!r}.")
        return Rules(model, self.tree_, self._schema, self._gappy, getattr(self, "classes_", None), max_depth)

    def _nursery(self, X: Any, y: Any, sample_weight: Any, min_signal_ratio: float = 1.0) -> Nursery:
        """Learn all but the tree itself."""
        nursery = Nursery(self, X, y, sample_weight, min_signal_ratio)
        self.max_features_, self._gappy = nursery.max_features, nursery.gappy
        return nursery

    def _adopt(self, tree: Nodes) -> None:
        self._nodes = tree
        self._woods = Woods([tree], self._schema)

    def _sibling(self, tree: Nodes, seed: int) -> Self:
        """A fitted estimator for another tree from this one's nursery."""
        sibling = object.__new__(type(self))
        sibling.__dict__.update(self.__dict__, random_state=seed)
        sibling._adopt(tree)
        return sibling


class DecisionTreeClassifier(ByShares, BaseTree):
    """A tree of binary splits on numbers, levels and gaps, by Gini impurity, entropy or gain ratio."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **BaseTree._rules,
        "criterion": CLASS_CRITERIA,
        "class_weight": CLASS_WEIGHT,
    }

    class_weight: Any

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _has_calibrated_probabilities(self) -> bool:
        """True for a fitted tree that stopped growing while its leaves were large."""
        if self.class_weight is not None or "_woods" not in self.__dict__:
            return False
        nodes = self.tree_
        rarest_class_size = nodes.values[0].min() * nodes.n_node_samples[0]
        has_impure_leaf = nodes.impurity[nodes.children_left < 0].any()
        return bool(has_impure_leaf and rarest_class_size >= _MIN_EVENTS_PER_CALIBRATED_LEAF * nodes.n_leaves)


class DecisionTreeRegressor(ByMeans, BaseTree):
    """A tree of binary splits on numbers, levels and gaps, by squared error."""

    _rules: ClassVar[Mapping[str, Rule]] = {**BaseTree._rules, "criterion": VALUE_CRITERIA}

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())
