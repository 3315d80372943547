"""A fitted tree as plain arrays, and trees packed for prediction."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from synoro import _core
from synoro.tables import Floats, Schema, Table, for_core
from synoro.tables.arrays import make_read_only
from synoro.threads import Threads

LEAF = -1


def level_counts(schema: Schema) -> NDArray[np.uint32]:
    """For each column, its number of levels, or zero if it is numeric. Trailing zeros are omitted."""
    counts = np.zeros(max(schema.levels, default=-1) + 1, np.uint32)
    counts[list(schema.levels)] = [len(levels.values) for levels in schema.levels.values()]
    return counts


@dataclass(eq=False)
class Nodes:
    """In depth-first order; `tree/nodes.rs` describes the arrays. The properties have scikit-learn's names."""

    columns: NDArray[np.int32]
    rights: NDArray[np.int32]
    thresholds: Floats
    level_bits: NDArray[np.uint8]
    gaps_left: NDArray[np.bool_]
    values: Floats  # of shape (nodes, classes), or (nodes, 1)
    impurity: Floats
    n_node_samples: NDArray[np.uint32]
    weighted_n_node_samples: Floats
    n_features: int

    n_outputs = 1

    def freeze_arrays(self) -> None:
        """Rejects in-place edits, which would not reach the packed copy that prediction uses."""
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                make_read_only(value)

    def apply(self, X: Any) -> NDArray[np.int64]:
        """The leaf of each row of numbers. The estimator's own `apply` takes levels too."""
        if len(self.level_bits):
            raise ValueError("This tree splits on levels; use the estimator's apply.")
        schema = Schema(self.n_features)
        return Woods([self], schema).leaves(schema.read(X, "the tree"), lambda: 1)[:, 0]

    def decision_path(self, X: Any) -> Any:
        return self.paths(self.apply(X))

    @property
    def node_count(self) -> int:
        return len(self.columns)

    @property
    def n_leaves(self) -> int:
        return (self.node_count + 1) // 2

    @property
    def n_classes(self) -> NDArray[np.intp]:
        return np.array(self.values.shape[1:])

    @property
    def children_left(self) -> NDArray[np.intp]:
        return make_read_only(np.where(self.rights == LEAF, LEAF, np.arange(1, self.node_count + 1)))

    @property
    def children_right(self) -> NDArray[np.intp]:
        return make_read_only(self.rights.astype(np.intp))

    @property
    def feature(self) -> NDArray[np.intp]:
        return make_read_only(np.where(self.rights == LEAF, -2, self.columns).astype(np.intp))

    @property
    def threshold(self) -> Floats:
        return make_read_only(np.where(self.rights == LEAF, -2, self.thresholds))

    @property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        return make_read_only(self.gaps_left.astype(np.uint8))

    @property
    def value(self) -> Floats:
        return self.values[:, None, :]

    @property
    def max_depth(self) -> int:
        depth, level = -1, np.zeros(1, np.intp)
        while len(level):
            level = level[self.rights[level] != LEAF]
            depth, level = depth + 1, np.append(level + 1, self.rights[level])
        return depth

    def levels_left(self, node: int, count: int) -> NDArray[np.bool_]:
        """For each level of a nominal split's column, whether it goes left."""
        return np.unpackbits(self.level_bits[int(self.thresholds[node]) :], count=count, bitorder="little").view(bool)

    def gains(self) -> tuple[NDArray[np.intp], Floats]:
        """The splits, and the fall in impurity at each, as a share of the whole weight."""
        splits, risks = np.flatnonzero(self.rights != LEAF), self._risks()
        return splits, np.maximum(risks[splits] - risks[splits + 1] - risks[self.rights[splits]], 0)

    def pruning_path(self) -> tuple[Floats, Floats]:
        """The alphas at which cost-complexity pruning cuts a branch, and the impurity of the leaves from there on."""
        cuts: dict[int, list[tuple[float, float, int]]] = {}  # for a branch: minus alpha, gain and splits, as a heap
        for node, gain in reversed(list(zip(*(part.tolist() for part in self.gains()), strict=True))):
            fewer, own = sorted((cuts.pop(child, []) for child in (node + 1, int(self.rights[node]))), key=len)
            for cut in fewer:
                heapq.heappush(own, cut)
            count = 1
            # A branch below that would outlast this one goes with it.
            while own and -own[0][0] >= gain / count:
                _, more, splits = heapq.heappop(own)
                gain, count = gain + more, count + splits
            heapq.heappush(own, (-gain / count, gain, count))
            cuts[node] = own
        alphas, gains, _ = np.array([(0, 0, 0), *sorted(cuts.get(0, []), reverse=True)], float).T
        return np.abs(alphas), self._risks()[self.rights == LEAF].sum() + gains.cumsum()

    def paths(self, leaves: NDArray[np.int64]) -> Any:
        """For each of these leaves, a sparse row that marks the nodes on the way to it."""
        parents, splits = np.full(self.node_count, LEAF), np.flatnonzero(self.rights != LEAF)
        parents[splits + 1] = parents[self.rights[splits]] = splits
        steps = [np.stack([np.arange(len(leaves)), leaves])]
        while steps[-1].size:
            rows, nodes = steps[-1][:, steps[-1][1] > 0]
            steps.append(np.stack([rows, parents[nodes]]))
        rows, nodes = np.hstack(steps)
        return sparse.csr_matrix((np.ones(len(rows), np.intp), (rows, nodes)), (len(leaves), self.node_count))

    def _risks(self) -> Floats:
        return self.impurity * (self.weighted_n_node_samples / self.weighted_n_node_samples[0])


class Woods:
    """Trees on one schema. The packed form is a cache, which is not pickled."""

    def __init__(self, trees: Sequence[Nodes], schema: Schema) -> None:
        self.trees, self.schema = trees, schema

    def means(self, native: Table, threads: Threads) -> Floats:
        return self._packed.means(self._checked(native), threads)

    def leaves(self, native: Table, threads: Threads) -> NDArray[np.int64]:
        return self._packed.leaves(self._checked(native), threads)

    @cached_property
    def cache_key(self) -> list[Any]:
        """Filled by a forest with the objects for which it last found `trees` to be current."""
        return []

    def _checked(self, native: Table) -> Any:
        # The core finds infinity in passing, but knows columns only by their place.
        if self.schema.names:
            self.schema.refuse_infinity(native)
        return for_core(native)

    @cached_property
    def _packed(self) -> _core.Forest:
        return _core.Forest(self.trees, level_counts(self.schema), self.schema.width, self.trees[0].values.shape[1])

    def __getstate__(self) -> dict[str, Any]:
        return {"trees": self.trees, "schema": self.schema}
