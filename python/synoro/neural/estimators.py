"""The multilayer perceptrons. `docs/neural.md` describes their parameters."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from synoro.estimator import Estimator
from synoro.metrics.history import History
from synoro.metrics.inputs import read_truth
from synoro.neural.network import Examples, LayerViews, Network, Shape, log_probabilities
from synoro.neural.training import Record, by_epochs, by_lbfgs
from synoro.parameters import (
    COUNT,
    FLAG,
    N_JOBS,
    NOT_NEGATIVE,
    POSITIVE,
    SEED,
    VERBOSITY,
    Rule,
    number,
    one_of,
    seeds_from,
)
from synoro.tables import (
    Floats,
    Schema,
    class_labels,
    numeric_targets,
    row_weights,
    rows_to_fit,
    rows_to_predict,
    target_columns,
)
from synoro.tables.rows import FILL_GAPS

_TRANSFER = one_of("identity", "logistic", "tanh", "relu", "step", "stochastic")
_DECAY = number("a number from 0 to below 1", lambda value: 0 <= value < 1)


def _list_of(rule: Rule) -> Rule:
    kinds = list, tuple, np.ndarray
    return rule | Rule("a list of those", lambda value: isinstance(value, kinds) and all(map(rule.accepts, value)))


class BaseMLP(Estimator):
    _rules: ClassVar[Mapping[str, Rule]] = {
        "hidden_layer_sizes": _list_of(COUNT),
        "activation": _list_of(_TRANSFER),
        "solver": one_of("adam", "sgd", "lbfgs"),
        "alpha": NOT_NEGATIVE,
        "batch_size": one_of("auto") | COUNT,
        "learning_rate": one_of("constant", "invscaling", "adaptive"),
        "learning_rate_init": POSITIVE,
        "power_t": NOT_NEGATIVE,
        "max_iter": COUNT,
        "shuffle": FLAG,
        "random_state": SEED,
        "tol": NOT_NEGATIVE,
        "verbose": VERBOSITY,
        "warm_start": FLAG,
        "momentum": number("a number from 0 to 1", lambda value: 0 <= value <= 1),
        "nesterovs_momentum": FLAG,
        "early_stopping": FLAG,
        "validation_fraction": _DECAY,
        "beta_1": _DECAY,
        "beta_2": _DECAY,
        "epsilon": POSITIVE,
        "n_iter_no_change": COUNT | number("infinity", lambda value: value == np.inf),
        "max_fun": COUNT,
        "n_jobs": N_JOBS,
    }
    _excludes_synthetic_rows = True
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    hidden_layer_sizes: Any
    activation: Any
    solver: str
    random_state: Any
    warm_start: bool
    early_stopping: bool
    _network: Network
    _record: Record

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """With `early_stopping`, the validation rows are whole `groups`."""
        return self._train(X, y, sample_weight, None, is_partial=False, groups=groups)

    @property
    def coefs_(self) -> list[Floats]:
        """Each layer's weights, with a row for each of its inputs."""
        return LayerViews(layer[:-1] for layer in self._fitted().layers())

    @property
    def intercepts_(self) -> list[Floats]:
        return LayerViews(layer[-1] for layer in self._fitted().layers())

    def history(self) -> History:
        """The training loss by epoch and, with early stopping, the validation loss."""
        self._fitted()
        curves = {"training": self._record.losses, "validation": self._record.validation_losses}
        shown = {name: curve for name, curve in curves.items() if 0 < len(curve) == len(self._record.losses)}
        return History(
            "iteration" if self.solver == "lbfgs" else "epoch",
            "log loss" if is_classifier(self) else "half the squared error",
            shown,
        )

    def _splits_internally(self) -> bool:
        return bool(self.early_stopping)

    def _train(self, X: Any, y: Any, sample_weight: Any, classes: Any, is_partial: bool, groups: Any = None) -> Self:
        with self._fitting():
            goes_on = (is_partial or self.warm_start) and "_network" in self.__dict__
            table = rows_to_predict(self, X) if goes_on else rows_to_fit(self, X)
            Schema(table.shape[1]).check_values(table, FILL_GAPS)
            targets, outputs = self._targets(y, table.shape[0], classes, goes_on)
            examples, shape = (
                Examples(table, targets, row_weights(sample_weight, len(targets))),
                self._shape(table.shape[1], outputs),
            )
            if is_partial and self.early_stopping:
                raise ValueError("partial_fit does not support early_stopping=True.")
            if not goes_on:
                self._record = Record(np.random.default_rng(seeds_from(self.random_state, 1)))
                self._network = Network.random(shape, self._record.generator)
            elif shape.sizes != self._network.shape.sizes:
                raise ValueError(f"Training cannot go on from layers of {self._network.shape.sizes} to {shape.sizes}.")
            else:
                # Copies, so that a failure leaves the model as it was.
                self._network, self._record = Network(shape, self._network.parameters), deepcopy(self._record)
            if self.solver == "lbfgs":
                by_lbfgs(self, self._network, self._record, examples)
            else:
                by_epochs(self, self._network, self._record, examples, is_partial, groups)
            self._publish()
        return self

    def _shape(self, inputs: int, outputs: int) -> Shape:
        hidden = [int(size) for size in np.atleast_1d(self.hidden_layer_sizes)]
        transfers = [self.activation] * len(hidden) if isinstance(self.activation, str) else list(self.activation)
        if len(transfers) != len(hidden):
            raise ValueError(f"activation lists {len(transfers)} functions for {len(hidden)} hidden layers.")
        if self.solver == "lbfgs" and ({"step", "stochastic"} & set(transfers) or self.early_stopping):
            raise ValueError("Step and stochastic units, and early stopping, need solver='adam' or 'sgd'.")
        return Shape([inputs, *hidden, outputs], transfers, is_classifier(self))

    def _publish(self) -> None:
        record, (sizes, _, classifies) = self._record, self._network.shape
        self.n_iter_, self.t_, self.loss_, self.loss_curve_ = (
            record.iterations,
            record.rows_seen,
            record.loss,
            record.losses,
        )
        self.n_layers_, self.n_outputs_ = len(sizes), sizes[-1]
        self.out_activation_ = ("softmax" if sizes[-1] > 1 else "logistic") if classifies else "identity"
        self.validation_scores_ = record.validation_scores if self.early_stopping else None
        self.best_validation_score_ = (
            max(record.validation_scores[-record.iterations :]) if self.early_stopping else None
        )
        self.best_loss_ = None if self.early_stopping else min(record.losses, default=record.loss)

    def _targets(self, y: Any, rows: int, classes: Any, goes_on: bool) -> tuple[Floats, int]:
        """Also the number of output units."""
        raise NotImplementedError

    def _fitted(self) -> Network:
        if "_network" not in self.__dict__:
            raise self._not_fitted()
        return self._network

    def _outputs(self, X: Any) -> Floats:
        return self._fitted().outputs(rows_to_predict(self, X), self._threads)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.target_tags.multi_output = True, isinstance(self, RegressorMixin)
        return tags


class MLPClassifier(ClassifierMixin, BaseMLP):
    """A feed-forward network that minimises the log loss."""

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: str | Sequence[str] = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 1e-3,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    @available_if(lambda self: self.solver != "lbfgs")
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """One epoch on these rows. The first call needs all the `classes`."""
        if classes is None and "_network" not in self.__dict__:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return self._train(X, y, sample_weight, classes, is_partial=True)

    def predict(self, X: Any) -> NDArray[Any]:
        outputs = self._outputs(X)
        winners = outputs.argmax(axis=1) if outputs.shape[1] > 1 else (outputs[:, 0] > 0).view(np.uint8)
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> Floats:
        outputs = self._outputs(X)
        if outputs.shape[1] == 1:
            return expit(outputs * [-1, 1])
        outputs -= outputs.max(axis=1, keepdims=True)
        np.exp(outputs, out=outputs)
        return outputs / outputs.sum(axis=1, keepdims=True)

    def predict_log_proba(self, X: Any) -> Floats:
        return log_probabilities(self._outputs(X))

    def _targets(self, y: Any, rows: int, classes: Any, goes_on: bool) -> tuple[Floats, int]:
        present, codes = class_labels(y, rows)
        known = present if classes is None else class_labels(classes, len(classes))[0]
        if goes_on and classes is not None and not np.array_equal(known, self.classes_):
            raise ValueError(f"classes is {known.tolist()}, but the model has {self.classes_.tolist()}.")
        self.classes_: NDArray[Any] = self.classes_ if goes_on else known
        if len(self.classes_) < 2:
            raise ValueError("MLPClassifier needs at least two classes, but y has only one class.")
        places = read_truth(present, self.classes_.tolist()).codes
        return places[codes].astype(float), len(self.classes_) if len(self.classes_) > 2 else 1


class MLPRegressor(RegressorMixin, BaseMLP):
    """A feed-forward network that minimises the squared error of one or more targets."""

    _rules: ClassVar[Mapping[str, Rule]] = {**BaseMLP._rules, "loss": one_of("squared_error")}

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: str | Sequence[str] = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 1e-3,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        n_jobs: int | None = None,
        loss: str = "squared_error",
    ) -> None:
        self._store(locals())

    @available_if(lambda self: self.solver != "lbfgs")
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One epoch on these rows."""
        return self._train(X, y, sample_weight, None, is_partial=True)

    def predict(self, X: Any) -> Floats:
        outputs = self._outputs(X)
        return outputs if outputs.shape[1] > 1 else outputs[:, 0]

    def _targets(self, y: Any, rows: int, classes: Any, goes_on: bool) -> tuple[Floats, int]:
        targets = np.column_stack([numeric_targets(column, rows) for column in target_columns(y, least=1)])
        return targets, targets.shape[1]
