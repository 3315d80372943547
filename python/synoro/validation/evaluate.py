"""Validating one model."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from synoro._utils.groups import check_groups
from synoro._utils.routing import route_fit_params
from synoro.metrics.inputs import Costs, choose_positive_class, cost_table
from synoro.parameters import COUNT, FLAG, N_JOBS, NONE, SEED, VERBOSITY, check_parameters
from synoro.resampling import Data
from synoro.tables import Floats, class_labels, numeric_targets, row_count, row_weights
from synoro.validation.answers import Answers, Asker
from synoro.validation.collecting import collect
from synoro.validation.duplicates import count_duplicate_rows, find_duplicate_groups
from synoro.validation.evaluation import Evaluation
from synoro.validation.fold_assignment import make_auc_folds
from synoro.validation.measures import Judged
from synoro.validation.schemes import Design, Scheme, accepts_inferred_groups, everything, make_scheme

_MAX_TRAINING_SPLITS = 10
_AUC_FOLD_COUNT = 5
_RULES = {
    "repeats": NONE | COUNT,
    "stratify": FLAG,
    "random_state": SEED,
    "n_jobs": N_JOBS,
    "verbose": VERBOSITY,
}


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    cv: Any = None,
    *,
    repeats: int | None = None,
    stratify: bool = True,
    groups: Any = None,
    test: tuple[Any, Any] | None = None,
    sample_weight: Any = None,
    positive: Any = None,
    costs: Costs | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Evaluation:
    """Estimate how well a classifier or regressor does on new rows.

    Parameters
    ----------
    model : any scikit-learn estimator or pipeline
        It is cloned, and left as it is. A search is run inside each split, which gives a nested estimate.
    X, y : table, and array of shape (rows,)
    cv : int, str, splitter or pairs of training and test rows
        A number of shuffled folds (by default 10); "holdout", which trains on two thirds; "subsampling", which repeats
        that; "leave-one-out"; "bootstrap" or a `Bootstrap`; or "training", which tests on the training rows. Unless
        this is a scikit-learn splitter or `groups` is given, duplicate rows stay on one side of each split.
    repeats : int, optional
        How often to repeat the folds (once by default) or the subsampling (10 times).
    stratify : bool
        Whether folds and holdouts keep the classes' shares.
    groups : array of shape (rows,), optional
        Rows of one group, such as a patient, are never on both sides of a split.
    test : (table, array), optional
        A separate table to test on, in place of `cv`.
    sample_weight : array of shape (rows,), optional
        Weighs the rows in the fits and in the metrics.
    positive : label, optional
        The class that the rates and the AUC are for: by default 1 or True if the labels are an indicator, the
        rarer of two other labels, or the mean over more.
    costs : dict, optional
        `{(actual, predicted): cost}`, for the metric "cost". An unlisted error costs 1.
    random_state : int or RandomState, optional
        Seeds the splits.
    n_jobs : int, optional
        Cores; by default all. It never changes the result.
    verbose : bool
        Whether to write progress to standard error.
    """
    check_parameters("evaluate", locals(), _RULES)
    if not (hasattr(model, "fit") and not isinstance(model, type) and (is_classifier(model) or is_regressor(model))):
        raise ValueError(f"evaluate needs a classifier or a regressor, such as SVC(). Got {model!r}.")
    rows = row_count(X)
    target = _Target.read(y, rows, is_classifier(model), test)
    weights = None if sample_weight is None else row_weights(sample_weight, rows)
    data = Data(X, target.given(slice(rows)))
    groups = None if groups is None else check_groups(groups, rows)
    labels = None if target.classes is None else target.classes.tolist()
    if labels is None and (positive is not None or costs is not None):
        raise ValueError("positive and costs apply to classifiers.")
    if labels:
        positive = choose_positive_class(labels, np.bincount(target.values[:rows], minlength=len(labels)), positive)
    if test is None:
        scheme = _choose_scheme(cv, data, target, groups, repeats, stratify, random_state)
    elif cv is not None or repeats is not None or groups is not None:
        raise ValueError("Give either a test table, or cv, repeats and groups.")
    else:
        scheme = Scheme("a separate test table", [everything(rows)], fixed_model=True)
    data.fit_params = route_fit_params(
        model, sample_weight=weights, groups=scheme.inner_groups, groups_are_inferred=scheme.groups_are_inferred
    )

    run = _Run(
        model=model,
        data=data,
        target=target,
        X_test=None if test is None else test[0],
        weights=weights,
        positive=positive,
        costs=None if labels is None or costs is None else cost_table(costs, labels),
        n_jobs=n_jobs,
        verbose=bool(verbose),
    )
    evaluation = run.evaluate_scheme(scheme)
    if evaluation._held_out.scores is not None:
        evaluation._auc_evaluation = run.evaluate_auc(scheme, check_random_state(random_state))
    return evaluation


def _choose_scheme(
    cv: Any, data: Data, target: "_Target", groups: Any, repeats: int | None, stratify: bool, random_state: Any
) -> Scheme:
    if isinstance(cv, Scheme):
        return cv
    duplicates = None
    if groups is None and accepts_inferred_groups(cv):
        duplicates = find_duplicate_groups(data.X, target.values, is_regression=target.classes is None)
    design = Design(
        X=data.X,
        y=data.y,
        rows=data.rows,
        classes=target.values if target.classes is not None and stratify else None,
        groups=groups if duplicates is None else duplicates,
        groups_are_inferred=duplicates is not None,
    )
    scheme = make_scheme(cv, design, repeats, random_state)
    if duplicates is None:
        return scheme
    count = count_duplicate_rows(duplicates)
    return scheme._replace(description=f"{scheme.description}, with duplicate rows ({count:,}) held out together")


class _Run(NamedTuple):
    """A model and its data, ready to be evaluated on any splits."""

    model: Any
    data: Data
    target: "_Target"
    X_test: Any
    weights: Floats | None
    positive: Any
    costs: Floats | None
    n_jobs: int | None
    verbose: bool

    def evaluate_scheme(self, scheme: Scheme, max_training_splits: int = _MAX_TRAINING_SPLITS) -> Evaluation:
        asker = Asker(self._labels)
        collected = collect(
            self.model, self.data, scheme, asker, self.X_test, self.n_jobs, self.verbose, max_training_splits
        )
        sizes = np.array([(split.train_size, len(split.test)) for split in scheme.splits])
        if self.X_test is None:
            tests = [split.test for split in scheme.splits]
            held_out = self._attach_targets(tests, collected.held_out, self.weights)
            tested = np.concatenate(tests)
        else:
            tested = np.arange(len(self.target.values) - self.data.rows)
            held_out = self._attach_targets([self.data.rows + tested], collected.held_out, None)
            sizes[0, 1] = len(tested)
        training_rows, training_answers = zip(*collected.training, strict=True)
        return Evaluation(
            name=type(self.model[-1] if isinstance(self.model, Pipeline) else self.model).__name__,
            scheme=scheme.description,
            optimistic=scheme.optimistic,
            classes=self.target.classes,
            positive=self.positive,
            _held_out=held_out,
            _rows=tested,
            _units=tested if scheme.groups is None else scheme.groups[tested],
            _sizes=sizes,
            _times=collected.times,
            _training=self._attach_targets(training_rows, training_answers, self.weights),
            _are_probabilities=all(part.are_probabilities for part in collected.held_out),
            _costs=self.costs,
            _bootstrap=scheme.bootstrap,
            _fixed_model=scheme.fixed_model,
            _is_forward=scheme.is_forward,
        )

    def evaluate_auc(self, scheme: Scheme, random_state: np.random.RandomState) -> Evaluation | None:
        """On folds that join the scheme's test sets, if those hold too few pairs of different classes."""
        # A model may need more training rows than five folds leave, as k-NN does with a large k.
        for fold_count in _AUC_FOLD_COUNT, len(scheme.splits):
            folds = make_auc_folds(scheme.splits, self.target.values, fold_count, random_state)
            if not folds:
                break
            description = f"stratified {len(folds)}-fold cross-validation"
            with suppress(ValueError):
                return self.evaluate_scheme(scheme._replace(description=description, splits=folds), 1)
        return None

    @property
    def _labels(self) -> list[Any] | None:
        return None if self.target.classes is None else self.target.classes.tolist()

    def _attach_targets(
        self, rows: Sequence[NDArray[np.intp]], answers: Sequence[Answers], weights: Floats | None
    ) -> Judged:
        selected_weights = None if weights is None else weights[np.concatenate(rows)]
        return Judged.of([self.target.values[part] for part in rows], answers, self._labels, selected_weights)


class _Target(NamedTuple):
    """The table's targets and then any test table's: quantities, or places among the classes."""

    values: NDArray[Any]
    classes: NDArray[Any] | None

    @classmethod
    def read(cls, y: Any, rows: int, has_classes: bool, test: Any) -> "_Target":
        if test is not None and not (isinstance(test, (tuple, list)) and len(test) == 2):
            raise ValueError("test must be a pair of a table and its target.")
        parts = [(y, rows)] + ([] if test is None else [(test[1], row_count(test[0]))])
        if not all(count for _, count in parts):
            raise ValueError("X has no rows.")
        if not has_classes:
            return cls(np.concatenate([numeric_targets(*part) for part in parts]), None)
        coded = [class_labels(*part) for part in parts]
        if len({isinstance(classes[0], str) for classes, _ in coded}) > 1:
            raise ValueError("One table's labels are text, and the other's are not.")
        classes = np.unique(np.concatenate([classes for classes, _ in coded]))
        return cls(np.concatenate([classes.searchsorted(own)[codes] for own, codes in coded]), classes)

    def given(self, rows: slice) -> NDArray[Any]:
        return self.values[rows] if self.classes is None else self.classes[self.values[rows]]
