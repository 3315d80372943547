"""What ensembles of named members share."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, TransformerMixin, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch, Tags

from synoro._utils.routing import FitParams
from synoro.ensemble._member_edits import is_unedited
from synoro.ensemble.members import fit_each, fit_member, votes
from synoro.ensemble.report import ReportsMembers
from synoro.ensemble.wrapper import MODEL, Wrapper
from synoro.parameters import N_JOBS, VERBOSITY, Rule
from synoro.reporting import shortened


def _is_dropped(model: Any) -> bool:
    return isinstance(model, str) and model == "drop"


def _are_pairs(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and all(
        isinstance(pair, (list, tuple)) and len(pair) == 2 and isinstance(pair[0], str) for pair in value
    )


def _are_members(value: Any) -> bool:
    models = [model for _, model in value if not _is_dropped(model)] if _are_pairs(value) else []
    return bool(models) and all(map(MODEL.accepts, models))


def named_models(models: Any, parameter: str, reserved: Sequence[str] = ()) -> dict[str, Any]:
    """From a dict, a list of estimators or of (name, estimator), or one estimator."""
    if isinstance(models, Mapping):
        models = list(models.items())
    named: dict[str, Any] = {}
    for each in models if isinstance(models, (list, tuple)) else [models]:
        name, model = each if isinstance(each, tuple) and len(each) == 2 else (None, each)
        if not (MODEL.accepts(model) and (is_classifier(model) or is_regressor(model))):
            raise ValueError(f"{parameter} must hold classifiers or regressors, such as SVC(). Got {shortened(model)}.")
        name = first = str(name or type(model[-1] if isinstance(model, Pipeline) else model).__name__)
        for number in range(2, len(named) + 3):
            name = f"{first} {number}" if name in (*named, *reserved) else name
        named[name] = model
    if len({is_classifier(model) for model in named.values()}) != 1:
        raise ValueError(f"{parameter} must hold at least one model, and either classifiers or regressors, not both.")
    return named


class NamedEnsemble(ReportsMembers, ClassifierMixin, TransformerMixin, Wrapper):
    """A member's parameters are the ensemble's too, as `name__parameter`, and a member set to "drop" is left out."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "estimators": Rule("a list of (name, classifier) pairs", _are_members),
        "n_jobs": N_JOBS,
        "verbose": VERBOSITY,
    }
    _sub_estimator_parameters: ClassVar[tuple[str, ...]] = ("estimators",)

    estimators: Sequence[tuple[str, Any]]
    n_jobs: int | None
    verbose: int

    @property
    def named_estimators(self) -> Bunch:
        return Bunch(**dict(self.estimators))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        for name, model in self.estimators if deep and _are_pairs(self.estimators) else ():
            inner = model.get_params() if MODEL.accepts(model) else {}
            params |= {name: model, **{f"{name}__{key}": value for key, value in inner.items()}}
        return params

    def set_params(self, **params: Any) -> Self:
        self.estimators = params.pop("estimators", self.estimators)
        if _are_pairs(self.estimators) and any(name in params for name, _ in self.estimators):
            self.estimators = [(name, params.pop(name, model)) for name, model in self.estimators]
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _named(self) -> dict[str, Any]:
        return {name: model for name, model in self.estimators if not _is_dropped(model)}

    def _inner(self) -> Sequence[Any]:
        return list(self._named().values())

    def _check_names(self) -> None:
        names = [name for name, _ in self.estimators]
        if len(set(names)) < len(names) or any("__" in name or name in self._rules for name in names):
            raise ValueError(f"The members' names must differ, hold no '__' and not be parameters. Got {names!r}.")

    def _fit_members(self, X: Any, y: Any, fit_params: FitParams, are_fitted: bool = False) -> None:
        models = self._inner()
        members = list(models) if are_fitted else fit_each(fit_member, (X, y, fit_params), models, models, self)
        self._set_members(members)
        self._members = dict(zip(self._named(), self.estimators_, strict=True))
        self.named_estimators_ = Bunch(**{name: self._members.get(name, "drop") for name, _ in self.estimators})

    def _get_member_names(self) -> list[Any]:
        """Returns the fitted name of each of `estimators_`, or the index of one that the user has put there."""
        if is_unedited(self.estimators_, self._fitted_members):
            return list(self._members)
        names_by_id = {id(member): name for name, member in self._members.items()}
        return [names_by_id.pop(id(member), index) for index, member in enumerate(self.estimators_)]

    def _member_votes(self, X: Any) -> dict[Any, NDArray[np.intp]]:
        named_members = zip(self._get_member_names(), self.estimators_, strict=True)
        return {name: votes(member, X, self.classes_) for name, member in named_members}
