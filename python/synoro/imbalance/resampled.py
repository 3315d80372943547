"""Evening out the classes inside `fit`, where validation cannot leak."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.metaestimators import available_if

from synoro._utils.groups import annotate_groups
from synoro._utils.introspection import (
    disable_automatic_early_stopping,
    excludes_synthetic_rows,
    has_calibrated_probabilities,
    uses_groups,
    walk_estimators,
)
from synoro._utils.routing import take_fit_params
from synoro.ensemble.members import fit_sub_estimator
from synoro.ensemble.wrapper import MODEL, refuse_costs
from synoro.imbalance._delegated_rules import DelegatedRulesMixin
from synoro.imbalance.costs import CostSensitiveClassifier
from synoro.imbalance.smote import Blends, Smote, blended
from synoro.parameters import COUNT, FLAG, N_JOBS, SEED, SHARE, Rule, one_of, seeds_from
from synoro.tables import Floats, declare_full_table, row_weights
from synoro.threads import limited_to


def _annotate_resampled_groups(
    blends: Blends, labels: NDArray[np.uint32], weights: Floats | None, groups: Any
) -> NDArray[Any]:
    """Returns the groups of the resampled rows, marked so that inner splits hold out only real rows."""
    source_records = annotate_groups(groups, len(labels))
    records = source_records[blends.nearer]
    is_interpolated = blends.farther != blends.nearer
    records["partner_group"][is_interpolated] = source_records["group"][blends.farther[is_interpolated]]
    # The real rows precede their copies.
    is_real = np.zeros(len(records), bool)
    is_real[np.unique(blends.nearer, return_index=True)[1]] = True
    source_weights = row_weights(weights, len(labels)) * source_records["prior_weight"]
    real_indices = blends.nearer[is_real]
    class_totals = np.bincount(labels, source_weights)
    kept_totals = np.bincount(labels[real_indices], source_weights[real_indices], len(class_totals))
    class_factors = class_totals / np.where(kept_totals > 0, kept_totals, 1)
    records["prior_weight"] *= is_real * class_factors[labels[blends.nearer]]
    return records


class ResampledClassifier(ClassifierMixin, DelegatedRulesMixin):
    """Fits `model` on rows in which the rare classes are commoner. See `docs/imbalance.md`."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "model": MODEL,
        "method": one_of("smote", "over", "under"),
        "ratio": SHARE,
        "k_neighbors": COUNT,
        "restore_priors": FLAG,
        "random_state": SEED,
        "n_jobs": N_JOBS,
    }
    _marker = "model_"
    _postprocesses_predictions = True
    _sub_estimator_parameters = ("model",)

    model: Any
    method: str
    ratio: float
    k_neighbors: int
    restore_priors: bool
    random_state: Any
    n_jobs: int | None

    def __init__(
        self,
        model: Any,
        *,
        method: str = "smote",
        ratio: float = 1.0,
        k_neighbors: int = 5,
        restore_priors: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any) -> Self:
        """A new row has the weight and the group of the row that it is nearest to."""
        with self._fitting(), limited_to(self.n_jobs), declare_full_table(X):
            if self.restore_priors and not hasattr(self.model, "predict_proba"):
                raise ValueError("restore_priors needs a model with probabilities. Give an SVM probability=True.")
            self._check_member()
            X, labels, weights = self._read_classes(X, y, sample_weight)
            blends = self._blends(X, labels, np.arange(len(labels)) if weights is None else np.flatnonzero(weights))
            new_labels, new_weights = labels[blends.nearer], None if weights is None else weights[blends.nearer]
            fit_params = self._collect_fit_params(len(labels), weights, groups, params)
            new_params = take_fit_params(fit_params, blends.nearer, len(labels))
            if uses_groups(self.model):
                new_params["groups"] = _annotate_resampled_groups(blends, labels, weights, groups)
            new_table = blended(X, blends)
            model = clone(self.model)
            if self.method != "under":
                disable_automatic_early_stopping(model)
            self.model_ = fit_sub_estimator(model, new_table, self.classes_[new_labels], new_params)
            before, after = (
                np.bincount(*pair, len(self.classes_)) for pair in ((labels, weights), (new_labels, new_weights))
            )
            self._present, self._corrections = after > 0, before / np.where(after > 0, after, 1)
            self.class_counts_ = dict(
                zip(self.classes_.tolist(), np.bincount(new_labels, minlength=len(after)).tolist(), strict=True)
            )
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        self._require_fit()
        return self.classes_[self.predict_proba(X).argmax(axis=1)] if self.restore_priors else self.model_.predict(X)

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """The model's own or, with `restore_priors`, corrected to the real shares of the classes."""
        self._require_fit()
        shares = self._by_class(self.model_.predict_proba(X), 0)
        if self.restore_priors:
            shares = shares * self._corrections
            shares /= shares.sum(axis=1, keepdims=True)
        return shares

    @available_if(lambda self: hasattr(self.model, "decision_function") and not self.restore_priors)
    def decision_function(self, X: Any) -> Floats:
        self._require_fit()
        return self._by_class(self.model_.decision_function(X), -np.inf)

    def _get_delegate(self) -> Any:
        return self.__dict__.get("model_", self.model)

    def _has_calibrated_probabilities(self) -> bool:
        return self.restore_priors and has_calibrated_probabilities(self._get_delegate())

    def _check_member(self) -> None:
        if self.restore_priors:
            refuse_costs([self.model], "restore_priors")
            if any(
                isinstance(part, CostSensitiveClassifier) and part.calibrate for part in walk_estimators(self.model)
            ):
                raise ValueError(
                    "CostSensitiveClassifier already calibrates to the class frequencies before resampling. Use "
                    "restore_priors=False."
                )
        for part in walk_estimators(self.model) if self.method != "under" else ():
            if not excludes_synthetic_rows(part):
                raise ValueError(
                    f"{type(part).__name__} validates on its own rows, and would test on copies or blends of its "
                    "training rows. Put ResampledClassifier inside it, or turn that validation off."
                )

    def _by_class(self, scores: Floats, absent: float) -> Floats:
        if self._present.all():
            return scores
        table = np.full((len(scores), len(self.classes_)), absent, float)
        table[:, self._present] = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        return table

    def _blends(self, X: Any, labels: NDArray[np.uint32], live: NDArray[np.intp]) -> Blends:
        generator = np.random.default_rng(seeds_from(self.random_state, 1))
        # By first appearance, so that the classes' names change nothing.
        firsts = np.sort(np.unique(labels[live], return_index=True)[1])
        groups = [live[labels[live] == labels[live[first]]] for first in firsts]
        if self.method == "under":
            most = round(min(map(len, groups)) / self.ratio)
            return Blends.of_rows(np.sort(np.concatenate([generator.permutation(rows)[:most] for rows in groups])))
        fewest, parts = round(max(map(len, groups)) * self.ratio), [Blends.of_rows(live)]
        short = [rows for rows in groups if len(rows) < fewest]
        smote = Smote(X, live, self.k_neighbors, self.n_jobs) if short and self.method == "smote" else None
        for rows in short:
            count = fewest - len(rows)
            parts.append(
                smote.blends(rows, count, generator) if smote else Blends.of_rows(generator.choice(rows, count))
            )
        return Blends(*map(np.concatenate, zip(*parts, strict=True)))

    def _inner(self) -> Sequence[Any]:
        return [self.model]
