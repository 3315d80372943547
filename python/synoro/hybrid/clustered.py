"""Clustering before classifying."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from synoro._utils.cloning import clone_with_params
from synoro._utils.introspection import has_pairwise_decision_function
from synoro._utils.routing import take_fit_params
from synoro.ensemble.members import OneClass, features, fit_sub_estimator, seeded_where_unset, votes
from synoro.ensemble.wrapper import MODEL, indexable
from synoro.hybrid import clusters
from synoro.hybrid.encoding import Hybrid, filling_gaps, scaled, scaler
from synoro.linear import LogisticRegression
from synoro.parameters import COUNT, N_JOBS, NONE, SEED, Rule, number, one_of, seeds_from
from synoro.tables import Floats, Table, declare_full_table, row_weights, take_rows
from synoro.threads import limited_to
from synoro.validation.answers import Asker

_FEWEST_IN_A_CLUSTER = 20
_BY_LABEL = ("class_weight", "costs", "priors")


class ClusterClassifier(Hybrid):
    """k-means removes outliers, splits the classes, or gives each region its own model. See `docs/hybrids.md`."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "model": MODEL | NONE,
        "mode": one_of("outliers", "classes", "experts"),
        "n_clusters": COUNT,
        "max_removed": number("a share from 0 to 0.5", lambda value: 0 <= value <= 0.5),
        "random_state": SEED,
        "n_jobs": N_JOBS,
    }
    _marker = "estimators_"
    _sub_estimator_parameters = ("model",)

    model: Any
    mode: str
    n_clusters: int
    max_removed: float
    random_state: Any
    n_jobs: int | None
    clusters_: Any
    _class_of: Any
    _router: Any

    def __init__(
        self,
        model: Any = None,
        *,
        mode: str = "outliers",
        n_clusters: int = 4,
        max_removed: float = 0.1,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, **params: Any) -> Self:
        """With `mode="classes"` and no `y`, the clusters are the classes. Weights and groups go to the model."""
        with self._fitting(), limited_to(self.n_jobs), declare_full_table(X):
            seed, encoder = seeds_from(self.random_state, 1)[0], scaler()
            is_unlabelled = y is None and self.mode == "classes"
            if is_unlabelled:
                y = self._clusters(encoder._drop_empty_columns(encoder.fit_transform(X)), seed)[1]
            X, labels, weights = self._read_classes(X, y, sample_weight)
            table, y = encoder._drop_empty_columns(encoder.fit_transform(X)), self.classes_[labels]
            fit_params = self._collect_fit_params(len(y), weights, groups, params)
            model = filling_gaps(seeded_where_unset(self._inner()[0], seed), X)
            live = np.flatnonzero(row_weights(weights, len(y)))
            members = [live[labels[live] == label] for label in np.unique(labels[live])]

            def on(rows: NDArray[np.intp], targets: Any, own: Any = model) -> Any:
                row_params = take_fit_params(fit_params, rows, len(targets))
                return fit_sub_estimator(own, take_rows(X, rows), targets[rows], row_params)

            self.outliers_ = np.empty(0, np.intp)
            self.clusters_ = self._router = self._class_of = None
            if is_unlabelled:
                self.estimators_, self.clusters_ = [on(live, y)], y
            elif self.mode == "outliers":
                self.outliers_ = np.sort(np.concatenate([rows[self._outliers(table[rows], seed)] for rows in members]))
                self.estimators_ = [on(np.setdiff1d(live, self.outliers_), y)]
            elif self.mode == "classes":
                self._split_classes(model, table, labels, members, seed)
                self.estimators_ = [on(live, self.clusters_)]
            else:
                centres = self._clusters(table[live], seed)[0]
                self._router, self.clusters_ = (encoder, centres), clusters.nearest(centres, table)[1]
                regions = (live[self.clusters_[live] == at] for at in range(len(centres)))
                self.estimators_ = [
                    on(rows, y, _for_labels(model, set(y[rows].tolist())))
                    if np.ptp(labels[rows])
                    else OneClass(y[rows[:1]])
                    for rows in regions
                ]
            self._set_members(self.estimators_)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        self._require_fit()
        if self._class_of is None:
            winners = self._by_region(X, lambda member, rows: votes(member, rows, self.classes_))
        elif hasattr(self, "predict_proba"):
            winners = self.predict_proba(X).argmax(axis=1)
        else:
            winners = self._class_of[self.estimators_[0].predict(X)]
        return self.classes_[winners]

    @available_if(lambda self: hasattr(self._inner()[0], "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        self._require_fit()
        if self._class_of is None:
            return self._by_region(X, Asker(self.classes_.tolist()).scores)
        chances = self.estimators_[0].predict_proba(X)
        return np.column_stack([chances[:, self._class_of == at].sum(axis=1) for at in range(len(self.classes_))])

    @available_if(lambda self: self.mode == "outliers" and hasattr(self._inner()[0], "decision_function"))
    def decision_function(self, X: Any) -> Floats:
        self._require_fit()
        [model] = self.estimators_
        is_whole = len(model.classes_) == len(self.classes_)
        return model.decision_function(X) if is_whole else features("decision_function", self.classes_, model, X)

    def _has_pairwise_decision_function(self) -> bool:
        return has_pairwise_decision_function(self.estimators_[0])

    def _inner(self) -> Sequence[Any]:
        return [scaled(LogisticRegression()) if self.model is None else self.model]

    def _outliers(self, table: Table, seed: int) -> NDArray[np.intp]:
        return clusters.outliers(table, self._count(table), int(self.max_removed * table.shape[0]), seed)

    def _clusters(self, table: Table, seed: int) -> tuple[Floats, NDArray[np.intp]]:
        """Centres, and each row's. A cluster that is too small to learn from joins its neighbours."""
        centres = clusters.centres_of(table, self._count(table), seed)
        sizes = np.bincount(clusters.nearest(centres, table)[1], minlength=len(centres))
        centres = centres[sizes >= min(_FEWEST_IN_A_CLUSTER // 2, sizes.max())]
        return centres, clusters.nearest(centres, table)[1]

    def _count(self, table: Table) -> int:
        return max(1, min(self.n_clusters, table.shape[0] // _FEWEST_IN_A_CLUSTER))

    def _split_classes(self, model: Any, table: Table, labels: Any, members: list[NDArray[np.intp]], seed: int) -> None:
        if _keyed_by_label(model):
            raise ValueError(
                "With mode='classes' the model learns other labels, so it cannot have weights or costs by label."
            )
        self.clusters_, class_of = np.full(len(labels), -1), list[int]()
        for rows in members:
            centres, places = self._clusters(table[rows], seed)
            self.clusters_[rows] = len(class_of) + places
            class_of += [labels[rows[0]]] * len(centres)
        self._class_of = np.array(class_of, np.intp)

    def _by_region(self, X: Any, ask: Any) -> Any:
        if self._router is None:
            return ask(self.estimators_[0], X)
        (encoder, centres), X = self._router, indexable(X)
        regions = clusters.nearest(centres, encoder._drop_empty_columns(encoder.transform(X)))[1]
        answers = [ask(self.estimators_[at], take_rows(X, np.flatnonzero(regions == at))) for at in np.unique(regions)]
        return np.concatenate(answers)[regions.argsort(kind="stable").argsort()]


def _keyed_by_label(model: Any) -> dict[str, Mapping[Any, Any]]:
    parameters = model.get_params().items()
    return {name: value for name, value in parameters if name.endswith(_BY_LABEL) and isinstance(value, Mapping)}


def _for_labels(model: Any, labels: set[Any]) -> Any:
    """A clone whose weights and costs name only the classes that its cluster has."""
    trimmed = {
        name: {key: item for key, item in value.items() if labels.issuperset(key if isinstance(key, tuple) else [key])}
        for name, value in _keyed_by_label(model).items()
    }
    return clone_with_params(model, trimmed)
