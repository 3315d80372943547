"""Random forests (Breiman, 2001). `docs/ensembles.md` describes their parameters."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro import _core
from synoro.ensemble.draws import OOB_SCORE, SAMPLE_SIZE, OutOfBag, get_data_layout, members_to_keep, sample_size
from synoro.ensemble.members import ListsMembers
from synoro.ensemble.report import ReportsMembers
from synoro.parameters import CLASS_WEIGHT, COUNT, FLAG, N_JOBS, NONE, VERBOSITY, Rule, one_of, seeds_from
from synoro.reporting import Ticker, shortened
from synoro.tables import Floats
from synoro.tree._rare_categories import FOREST_MIN_SIGNAL_RATIO
from synoro.tree.base import ByMeans, ByShares, TreeModel
from synoro.tree.estimators import BaseTree, DecisionTreeClassifier, DecisionTreeRegressor
from synoro.tree.growing import CLASS_CRITERIA, GROWTH_RULES, VALUE_CRITERIA, Nursery
from synoro.tree.nodes import Nodes, Woods

_LEARNED = "_schema", "n_features_in_", "feature_names_in_", "classes_", "n_classes_", "n_outputs_"
# About 37% of the trees leave out a row. With few, its out-of-bag probabilities are much noisier than the forest's.
_MIN_TREES_FOR_OUT_OF_BAG = 50


class BaseForest(ListsMembers, TreeModel):
    _rules: ClassVar[Mapping[str, Rule]] = {
        **GROWTH_RULES,
        "n_estimators": COUNT,
        "bootstrap": FLAG,
        "oob_score": OOB_SCORE,
        "n_jobs": N_JOBS,
        "verbose": VERBOSITY,
        "warm_start": FLAG,
        "max_samples": SAMPLE_SIZE | NONE,
    }
    _tree: ClassVar[type[BaseTree]]

    n_estimators: int
    bootstrap: bool
    oob_score: Any
    verbose: int
    random_state: Any
    max_samples: float | None
    estimators_: list[BaseTree]

    def _splits_internally(self) -> bool:
        return bool(self.oob_score)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row's weight is its chance of being drawn or, without `bootstrap`, its weight in each tree."""
        with self._fitting():
            if not self.bootstrap and (self.oob_score or self.max_samples is not None):
                raise ValueError("oob_score and max_samples need bootstrap=True.")
            template = self._tree(**{name: getattr(self, name) for name in self._tree._rules if name != "splitter"})
            nursery = template._nursery(X, y, sample_weight, FOREST_MIN_SIGNAL_RATIO)
            if getattr(self, "class_weight", None) == "balanced_subsample":
                template.set_params(class_weight="balanced")
            kept = members_to_keep(self, template)
            for name in _LEARNED:
                self.__dict__.pop(name, None)
            self.__dict__.update({name: vars(template)[name] for name in _LEARNED if name in vars(template)})
            draws = sample_size(self.max_samples, nursery.weights) if self.bootstrap else None
            seeds, ticker = seeds_from(self.random_state, self.n_estimators)[len(kept) :], Ticker(type(self).__name__)
            report = (lambda done, total, *_: ticker.write(f"{done:,} of {total:,} trees")) if self.verbose else None
            self.estimators_ = [*kept, *map(template._sibling, nursery.grow(seeds, None, draws, report), seeds)]
            self._woods = Woods(self._collect_trees(), self._schema)
            is_plain = nursery.weights.min() == nursery.weights.max()
            self._draws = len(nursery.weights), None if is_plain else nursery.weights.copy(), draws
            self._score_out_of_bag(nursery)
        return self

    @property
    def estimators_samples_(self) -> list[NDArray[np.intp]]:
        """For each tree, the rows that it drew."""
        self._fitted()
        return [np.arange(len(counts)).repeat(counts.astype(np.intp)) for counts in self._counts()]

    def apply(self, X: Any) -> NDArray[np.int64]:
        """The number of each row's leaf in each tree."""
        return self._leaves(X)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.intp]]:
        """The trees' decision paths side by side, and the column at which each starts."""
        paths = [tree.paths(leaves) for tree, leaves in zip(self._fitted().trees, self._leaves(X).T, strict=True)]
        return sparse.hstack(paths, format="csr"), np.cumsum([0, *(path.shape[1] for path in paths)])

    def _fitted(self) -> Woods:
        # `estimators_` is a plain list that users may edit, and its trees may be refitted.
        woods = super()._fitted()
        cache_key = [BaseTree._refit_token, *self.estimators_]
        if woods.cache_key != cache_key:
            trees = self._collect_trees()
            if trees != woods.trees:
                woods = self._woods = Woods(trees, self._schema)
            woods.cache_key = cache_key
        return woods

    def _collect_trees(self) -> list[Nodes]:
        """Returns the nodes of each of `estimators_`, after checking that it fits the forest."""
        if not len(self.estimators_):
            raise ValueError("estimators_ is empty, but a forest needs at least one tree.")
        expected_layout = get_data_layout(self)
        for index, estimator in enumerate(self.estimators_):
            if not isinstance(estimator, self._tree) or not hasattr(estimator, "_nodes"):
                raise ValueError(
                    f"estimators_[{index}] must be a fitted synoro.{self._tree.__name__}. Got {shortened(estimator)}."
                )
            if estimator._schema is not self._schema and get_data_layout(estimator) != expected_layout:
                raise ValueError(
                    f"estimators_[{index}] was fitted on other columns, categories or classes than the forest. "
                    "Fit it on a table with the same ones, or remove it."
                )
        return [estimator._nodes for estimator in self.estimators_]

    def _counts(self) -> Iterator[Floats]:
        rows, weights, draws = self._draws
        weights = np.ones(rows) if weights is None else weights / weights.max()
        for member in self.estimators_:
            yield _core.bootstrap_counts(weights, draws, member.random_state) if draws else np.ceil(weights)

    def _iterate_out_of_bag(self, table: Any) -> Iterator[tuple[NDArray[np.intp], Floats]]:
        """Yields the indices of each tree's out-of-bag rows, and its predictions for them."""
        for member, counts in zip(self.estimators_, self._counts(), strict=True):
            if len(rows := np.flatnonzero(counts == 0)):
                yield rows, Woods([member._nodes], self._schema).means(table[rows], self._threads)

    def _score_out_of_bag(self, nursery: Nursery) -> None:
        tally = OutOfBag(self, nursery.weights)
        for rows, predictions in self._iterate_out_of_bag(nursery.native) if self.oob_score else ():
            tally.add(rows, predictions)
        tally.finish(nursery.labels if hasattr(self, "classes_") else nursery.values)


class RandomForestClassifier(ReportsMembers, ByShares, BaseForest):
    """Trees on bootstrap samples, each split chosen among a few random columns. Their probabilities are averaged."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **BaseForest._rules,
        "criterion": CLASS_CRITERIA,
        "class_weight": CLASS_WEIGHT | one_of("balanced_subsample"),
    }
    _tree = DecisionTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: Any = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def _predict_out_of_bag(self, X: Any) -> Floats | None:
        if not self.bootstrap or self.n_estimators < _MIN_TREES_FOR_OUT_OF_BAG:
            return None
        table = self._native(X)
        sums = np.zeros((table.shape[0], len(self.classes_)))
        for rows, probabilities in self._iterate_out_of_bag(table):
            sums[rows] += probabilities
        totals = sums.sum(axis=1, keepdims=True)
        return sums / totals if totals.all() else None

    def _member_votes(self, X: Any) -> dict[Any, NDArray[np.intp]]:
        pairs = zip(self._fitted().trees, self._leaves(X).T, strict=True)
        return dict(enumerate(tree.values.argmax(axis=1)[leaves] for tree, leaves in pairs))


class RandomForestRegressor(ByMeans, BaseForest):
    """Trees on bootstrap samples. Their predictions are averaged."""

    _rules: ClassVar[Mapping[str, Rule]] = {**BaseForest._rules, "criterion": VALUE_CRITERIA}
    _tree = DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: Any = False,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())
