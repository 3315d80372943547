"""Which columns depend on which, besides the class: learning that, checking it, and showing it."""

from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.special import xlogy

from synoro import plots
from synoro.bayes.densities import Codes, code_weights
from synoro.reporting import listed
from synoro.results import Result, Section
from synoro.tables import Schema
from synoro.tables.statistics import Labelled
from synoro.threads import raise_if_stopped

if TYPE_CHECKING:
    import pandas as pd

Edge = tuple[int, int]

MOST_CELLS = 10**7
MOST_LINKED = 1000


def information(codes: dict[int, Codes], levels: dict[int, int], edge: Edge, rows: Labelled) -> float:
    """The two columns' mutual information given the class, in bits, over the rows that have both."""
    raise_if_stopped()
    (first, second), shape = (codes[place] for place in edge), (rows.classes, *(levels[place] for place in edge))
    if np.prod(shape) > MOST_CELLS:
        return 0.0
    both = code_weights(
        rows, np.where((first | second) >= 0, first * shape[2] + second, -1), shape[1] * shape[2]
    ).reshape(shape)
    terms = [xlogy(part, part).sum() for part in (both, both.sum(axis=(1, 2)), both.sum(axis=1), both.sum(axis=2))]
    return max(float(terms[0] + terms[1] - terms[2] - terms[3]) / (both.sum() or 1) / np.log(2), 0.0)


def tree_edges(codes: dict[int, Codes], levels: dict[int, int], rows: Labelled) -> list[Edge]:
    """The tree of Friedman, Geiger and Goldszmidt (1997), directed away from the first column."""
    places = sorted(place for place in codes if levels[place] > 1)
    if len(places) > MOST_LINKED:
        raise ValueError(f"structure='tan' takes {MOST_LINKED:,} columns at most, and X has {len(places):,}.")
    if len(places) < 2:
        return []
    lengths = np.zeros((len(places), len(places)))
    for a, b in combinations(range(len(places)), 2):
        lengths[a, b] = 100 - round(information(codes, levels, (places[a], places[b]), rows), 10)
    order, parents = breadth_first_order(minimum_spanning_tree(lengths), 0, directed=False)
    return [(places[parents[child]], places[child]) for child in order[1:]]


def given_edges(edges: Iterable[Sequence[Any]], schema: Schema) -> list[Edge]:
    found = list(
        dict.fromkeys(
            (schema.place_of(parent, "structure"), schema.place_of(child, "structure")) for parent, child in edges
        )
    )
    try:
        _in_order(found)
    except CycleError as error:
        raise ValueError(
            f"structure has a cycle, through {listed([schema.name(place) for place in error.args[1]])}."
        ) from None
    return found


def parents_of(column: int, edges: Sequence[Edge]) -> tuple[int, ...]:
    return tuple(parent for parent, child in edges if child == column)


def _in_order(edges: Sequence[Edge]) -> list[int]:
    return list(TopologicalSorter({child: parents_of(child, edges) for _, child in edges}).static_order())


class Structure(Result):
    """`edges` lists (parent, child) by name. The class is a parent of every column besides."""

    def __init__(self, schema: Schema, strengths: dict[Edge, float]) -> None:
        self._schema, self._strengths = schema, strengths
        self.edges = [(schema.name(parent), schema.name(child)) for parent, child in strengths]

    def to_frame(self) -> "pd.DataFrame":
        """`bits` is the mutual information of the two columns, given the class."""
        import pandas as pd

        return pd.DataFrame(self.edges, columns=["parent", "child"]).assign(
            bits=np.array(list(self._strengths.values()), float)
        )

    def plot(self, ax: Any = None) -> Any:
        """The class's arrows are drawn only to the columns that have no other parent."""
        edges, depths = list(self._strengths), {-1: 0}
        for column in [*_in_order(edges), *range(min(self._schema.width, MOST_LINKED))]:
            depths[column] = 1 + max(depths[parent] for parent in parents_of(column, edges) or [-1])
        parents = {
            column: sorted(parents_of(column, edges), key=lambda parent: -depths[parent]) or [-1]
            for column in depths
            if column >= 0
        }
        order, pending = [], [-1]
        while pending:
            order.append(pending.pop())
            pending += sorted((column for column, own in parents.items() if own[0] == order[-1]), reverse=True)
        boxes = [plots.Box([self._schema.name(at)], [*map(order.index, parents[at])], depths[at]) for at in order[1:]]
        return plots.diagram(ax, [plots.Box(["class"], [], 0, colour=1), *boxes])

    def _sections(self) -> list[Section]:
        if not self.edges:
            return ["Each column depends on the class alone."]
        return ["Each column depends on the class, and these also on a parent:", self.to_frame()]
