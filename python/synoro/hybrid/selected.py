"""An ensemble whose members a genetic algorithm picks from a pool."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from synoro.bayes import NaiveBayes
from synoro.ensemble import BaggingClassifier, RandomForestClassifier, rules
from synoro.ensemble.held_out import make_class_folds, out_of_fold
from synoro.ensemble.members import as_flags, fit_each, fit_member, seeded_where_unset, votes
from synoro.ensemble.named import named_models
from synoro.ensemble.report import ReportsMembers
from synoro.hybrid.encoding import Hybrid, filling_gaps, scaled
from synoro.hybrid.optimizers import Genetic, explore
from synoro.hybrid.space import Space, Subset
from synoro.linear import LogisticRegression
from synoro.neighbors import KNeighborsClassifier
from synoro.parameters import (
    COUNT,
    N_JOBS,
    NONE,
    NOT_NEGATIVE,
    SEED,
    SEVERAL,
    VERBOSITY,
    Rule,
    one_of,
    seeds_from,
)
from synoro.resampling import Data
from synoro.svm import SVC
from synoro.tables import Floats, declare_full_table, row_weights
from synoro.threads import limited_to
from synoro.tree import DecisionTreeClassifier

if TYPE_CHECKING:
    import pandas as pd

_POPULATION = 24
_PRICE_OF_A_MEMBER = 1e-4


def default_pool(rows: int) -> dict[str, Any]:
    return {
        "logistic": scaled(LogisticRegression()),
        "shrunk logistic": scaled(LogisticRegression(C=0.03)),
        **{f"SVM, C={C}": scaled(SVC(C=C, probability=True)) for C in (1, 10)},
        **{f"{k}-NN": scaled(KNeighborsClassifier(min(k, max(1, rows // 3)), weights="distance")) for k in (3, 15)},
        "small tree": DecisionTreeClassifier(max_leaf_nodes=8),
        "large tree": DecisionTreeClassifier(min_samples_leaf=5),
        "naive Bayes": NaiveBayes(),
        "forest": RandomForestClassifier(),
        "smooth forest": RandomForestClassifier(min_samples_leaf=5, max_features=0.5),
        "bagged trees": BaggingClassifier(n_estimators=25),
    }


def _opinion(voting: str, classes: NDArray[Any], member: Any, X: Any) -> Floats:
    return rules.evidence(voting, member, X, classes)


class SelectedEnsemble(ReportsMembers, Hybrid):
    """Votes among the members that are accurate and diverse out of fold. See `docs/hybrids.md`."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "estimators": NONE | Rule("a list or dict of classifiers", lambda v: isinstance(v, (list, tuple, Mapping))),
        "voting": one_of("soft", "hard"),
        "max_members": NONE | COUNT,
        "diversity": NOT_NEGATIVE,
        "n_iter": COUNT,
        "cv": SEVERAL,
        "random_state": SEED,
        "n_jobs": N_JOBS,
        "verbose": VERBOSITY,
    }
    _marker = "estimators_"
    _sub_estimator_parameters = ("estimators",)

    estimators: Any
    voting: str
    max_members: int | None
    diversity: float
    n_iter: int
    cv: int
    random_state: Any
    n_jobs: int | None

    def __init__(
        self,
        estimators: Any = None,
        *,
        voting: str = "soft",
        max_members: int | None = None,
        diversity: float = 0.1,
        n_iter: int = 500,
        cv: int = 5,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any) -> Self:
        """Rows of one group are held out together."""
        with self._fitting(), limited_to(self.n_jobs), declare_full_table(X):
            rules.check_members(self.voting, self._inner())
            X, labels, weights = self._read_classes(X, y, sample_weight)
            y, pool = self.classes_[labels], self._pool(len(labels))
            seed, *seeds = seeds_from(self.random_state, 1 + len(pool))
            models = [filling_gaps(seeded_where_unset(*pair), X) for pair in zip(pool.values(), seeds, strict=True)]
            data = Data(X, y, self._collect_fit_params(len(y), weights, groups, params))
            splits = make_class_folds(labels, data.fit_params, self.cv, seed)
            ask = partial(_opinion, self.voting, self.classes_)
            opinions = np.array(out_of_fold(models, [ask] * len(models), data, splits, self.n_jobs))
            rows = np.concatenate([split.test for split in splits])
            chosen = self._choose(opinions, labels[rows], row_weights(weights, len(labels))[rows], seed)
            self.names_, self.support_ = list(pool), np.isin(range(len(pool)), chosen)
            self.selected_, members = [self.names_[at] for at in chosen], [models[at] for at in chosen]
            self._set_members(fit_each(fit_member, (X, y, data.fit_params), members, members, self))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        winners = self._shares(X).argmax(axis=1)
        return self.classes_[winners]

    @available_if(lambda self: self.voting != "hard")
    def predict_proba(self, X: Any) -> Floats:
        return self._shares(X)

    def to_frame(self) -> "pd.DataFrame":
        """Each member of the pool: its accuracy out of fold, and whether it was picked."""
        import pandas as pd

        self._require_fit()
        return pd.DataFrame({"accuracy": self.accuracies_, "selected": self.support_}, self.names_)

    def _splits_internally(self) -> bool:
        return True

    def _choose(self, opinions: Floats, labels: NDArray[np.uint32], weights: Floats, seed: int) -> list[int]:
        """`opinions` has the shape (members, rows, classes)."""
        shares, truth = weights / weights.sum(), as_flags(labels.astype(np.intp), opinions.shape[2])
        is_wrong = opinions.argmax(axis=2) != labels
        self.accuracies_ = 1 - (is_wrong * shares).sum(axis=1)
        both_wrong = np.array([(is_wrong * (own * shares)).sum(axis=1) for own in is_wrong])

        def fitness(chosen: list[int]) -> float:
            joint = opinions[chosen].mean(axis=0)
            # The Brier score is far less noisy than the error alone, and so harder to overfit.
            losses = (joint.argmax(axis=1) != labels) + ((joint - truth) ** 2).sum(axis=1)
            pairs = both_wrong[np.ix_(chosen, chosen)]
            shared = pairs[~np.eye(len(chosen), dtype=bool)].mean() if chosen[1:] else pairs.item()
            return -np.sum(shares * losses) - self.diversity * shared - _PRICE_OF_A_MEMBER * len(chosen)

        count, random = len(opinions), np.random.default_rng(seed)
        space = Space({"members": Subset(count, self.max_members or max(1, count // 2))})
        genes = space.first_generation(_POPULATION, {"members": [self.accuracies_.argmax()]}, random)
        optimizer = Genetic(genes, space.is_nominal, random)
        generations = explore(optimizer, space.key, lambda keys: [fitness(list(key[0])) for key in keys], self.n_iter)
        found = {key: value for generation in generations for key, value in generation.items()}
        return list(max(found, key=found.__getitem__)[0])

    def _shares(self, X: Any) -> Floats:
        self._require_fit()
        with limited_to(self.n_jobs):
            opinions = (_opinion(self.voting, self.classes_, member, X) for member in self.estimators_)
            return rules.joined(self.voting, np.ones(len(self.estimators_)), opinions)

    def _member_votes(self, X: Any) -> dict[Any, NDArray[np.intp]]:
        return {
            name: votes(each, X, self.classes_) for name, each in zip(self.selected_, self.estimators_, strict=True)
        }

    def _pool(self, rows: int) -> dict[str, Any]:
        return default_pool(rows) if self.estimators is None else named_models(self.estimators, "estimators")

    def _inner(self) -> Sequence[Any]:
        return list(self._pool(100).values())
