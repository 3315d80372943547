"""Naive Bayes on mixed tables."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from synoro.bayes.densities import Codes, Counts, Discrete, Gaussians, bin_edges
from synoro.bayes.structure import MOST_CELLS, Edge, Structure, given_edges, information, parents_of, tree_edges
from synoro.estimator import Estimator, Explanation
from synoro.parameters import FLAG, N_JOBS, NONE, NOT_NEGATIVE, POSITIVE, Rule, integer, one_of
from synoro.tables import Floats, Schema, Table, class_labels, row_weights
from synoro.tables._stored_columns import find_stored_columns, select_columns
from synoro.tables.rows import native_to_fit, native_to_predict
from synoro.tables.statistics import Labelled


def _are_edges(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and all(
        isinstance(edge, (list, tuple)) and len(edge) == 2 for edge in value
    )


def _extract_columns(table: Table, indices: Collection[int]) -> dict[int, Floats]:
    """Each of these columns as a dense vector, in the order of `indices`."""
    if isinstance(table, np.ndarray) or not indices:
        return {index: table[:, index] for index in indices}
    sorted_indices = np.array(sorted(indices), np.intp)
    dense = select_columns(table, sorted_indices).toarray()
    return {index: dense[:, sorted_indices.searchsorted(index)] for index in indices}


class NaiveBayes(ClassifierMixin, Estimator):
    """Gaussian numbers, smoothed levels and multinomial counts, with gaps skipped. See `docs/bayes.md`."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "priors": NONE
        | one_of("uniform")
        | Rule("a dict from classes to numbers", lambda value: isinstance(value, Mapping)),
        "alpha": POSITIVE,
        "var_smoothing": NOT_NEGATIVE,
        "counts": one_of("auto") | FLAG | Rule("a list of columns", lambda value: isinstance(value, (list, tuple))),
        "structure": NONE | one_of("tan") | Rule("a list of (parent, child) columns", _are_edges),
        "bins": integer("an integer that is at least 2", lambda value: value >= 2),
        "n_jobs": N_JOBS,
    }
    _explanation = Explanation.EVIDENCE

    priors: Mapping[Any, float] | str | None
    alpha: float
    var_smoothing: float
    counts: Any
    structure: Any
    bins: int
    n_jobs: int | None
    _schema: Schema

    def __init__(
        self,
        *,
        priors: Mapping[Any, float] | str | None = None,
        alpha: float = 1.0,
        var_smoothing: float = 1e-9,
        counts: bool | str | Sequence[Any] = "auto",
        structure: str | Sequence[tuple[Any, Any]] | None = None,
        bins: int = 8,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._fitting():
            native = native_to_fit(self, X)
            self._schema.refuse_infinity(native)
            self.classes_, labels = class_labels(y, native.shape[0])
            weights = row_weights(sample_weight, len(labels))
            if not weights.all():
                native, labels, weights = native[weights > 0], labels[weights > 0], weights[weights > 0]
            rows = Labelled(labels, weights, len(self.classes_))
            self.class_count_ = np.bincount(labels, weights, rows.classes)
            self.class_prior_ = self._priors()
            stored_columns = find_stored_columns(native)
            columns = np.arange(self._schema.width) if stored_columns is None else stored_columns
            counted, n_empty_counted = self._counted(native, columns)
            self._counts = Counts.learn(native, counted, n_empty_counted, rows, self.alpha, self._threads)
            others = np.setdiff1d(columns, counted, assume_unique=True)
            edges = [] if self.structure in (None, "tan") else given_edges(self.structure, self._schema)
            linked = set(others.tolist()) if self.structure == "tan" else {place for edge in edges for place in edge}
            if linked and (n_empty_counted or linked & set(counted.tolist())):
                raise ValueError("A column of counts cannot have an edge; leave it out of counts or of structure.")
            binned = _extract_columns(native, linked - set(self._schema.levels))
            self._bin_ends = {place: bin_edges(values, weights, self.bins) for place, values in binned.items()}
            numeric = np.setdiff1d(others, [*self._bin_ends, *self._schema.levels]).astype(np.intp)
            self._gaussians = Gaussians.learn(native, numeric, rows, self.var_smoothing, self._threads)
            self._learn_discrete(self._codes(native), edges, rows)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        winners = self._scores(X).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> Floats:
        scores = self._scores(X)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def predict_log_proba(self, X: Any) -> Floats:
        scores = self._scores(X)
        scores -= scores.max(axis=1, keepdims=True)
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))

    def _scores(self, X: Any) -> Floats:
        if "_discrete" not in self.__dict__:
            raise self._not_fitted()
        native = native_to_predict(self, X)
        self._schema.refuse_infinity(native)
        with np.errstate(divide="ignore"):
            scores = np.log(self.class_prior_)[None].repeat(native.shape[0], axis=0)
        self._counts.add_to(scores, native)
        self._gaussians.add_to(scores, native, self._threads)
        if self._discrete:
            codes = self._codes(native)
            for column in self._discrete:
                column.add_to(scores, codes)
        return scores

    def _learn_discrete(self, codes: dict[int, Codes], edges: list[Edge], rows: Labelled) -> None:
        levels = {place: len(own.values) for place, own in self._schema.levels.items()}
        levels |= {place: len(ends) + 1 for place, ends in self._bin_ends.items()}
        edges = tree_edges(codes, levels, rows) if self.structure == "tan" else edges
        edges = [edge for edge in edges if all((codes[place] >= 0).any() for place in edge)]
        self._discrete = []
        for column in codes:
            parents = parents_of(column, edges)
            if np.prod([rows.classes, *(levels[place] for place in (column, *parents))], dtype=float) > MOST_CELLS:
                raise ValueError(f"Column {self._schema.title(column)} and its parents have too many levels together.")
            self._discrete.append(Discrete.learn(codes, levels, column, parents, rows, self.alpha))
        self.structure_ = Structure(self._schema, {edge: information(codes, levels, edge, rows) for edge in edges})

    def _codes(self, table: Table) -> dict[int, Codes]:
        """Of each discrete column, with -1 for a gap or an unseen level."""
        codes = {place: np.fmax(table[:, place], -1).astype(np.intp) for place in self._schema.levels}
        for place, values in _extract_columns(table, self._bin_ends).items():
            codes[place] = np.where(np.isnan(values), -1, self._bin_ends[place].searchsorted(values))
        return codes

    def _counted(self, native: Table, columns: Codes) -> tuple[Codes, int]:
        """The count columns, and how many more there are among the empty columns, which `columns` omits."""
        schema = self._schema
        if isinstance(self.counts, (list, tuple)):
            places = {schema.place_of(name, "counts") for name in self.counts}
            if not_numbers := places & {*schema.levels, *schema.zones}:
                raise ValueError(
                    f"Column {schema.title(min(not_numbers))} does not hold numbers, so it cannot be counts."
                )
            return np.array(sorted(places), np.intp), 0
        are_counts = self.counts
        if self.counts == "auto":
            are_counts = sparse.issparse(native) and self.structure is None and not (native.data < 0).any()
        if not are_counts:
            return np.empty(0, np.intp), 0
        return np.delete(columns, [*schema.levels, *schema.zones]), schema.width - len(columns)

    def _priors(self) -> Floats:
        shares: Any = self.class_count_ if self.priors is None else np.ones(len(self.classes_))
        if isinstance(self.priors, Mapping):
            labels = self.classes_.tolist()
            # A fold may lack a class, so only a class without a prior is a mistake.
            shares = [self.priors.get(label) for label in labels]
            if not all(isinstance(share, (int, float, np.number)) and 0 <= share < np.inf for share in shares):
                raise ValueError(
                    f"priors must give each of the classes {labels} a number that is at least 0. Got {self.priors!r}."
                )
        shares = np.array(shares, float) * (self.class_count_ > 0)
        if not shares.any():
            raise ValueError("priors gives no class with training rows a probability above 0.")
        return shares / shares.sum()

    def _takes_raw_tables(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
