"""Training a network by epochs or by L-BFGS, and deciding when to stop."""

from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from synoro import _core
from synoro._blas import limit_blas_threads
from synoro._utils.groups import check_groups, is_user_defined
from synoro._utils.inner_splits import compute_held_out_weights, make_inner_splits, make_unsplittable_error
from synoro.neural.network import Examples, Network, trivial_loss
from synoro.reporting import Ticker, warn
from synoro.tables import Floats
from synoro.threads import raise_if_stopped

_ADVICE = "Scale the columns, as TableEncoder does, and any large target; or lower learning_rate_init or alpha."
_SLOWEST_RATE = 1e-6
_PROBED_ROWS = 512
# With step or random units the loss stays level until one changes sides, which can take this many steps.
_STEPS_TO_A_JUMP = 1000


@dataclass(eq=False)
class Record:
    """What training has been through, and needs in order to go on."""

    generator: np.random.Generator
    moments: NDArray[np.float32] | None = None
    steps: int = 0
    rows_seen: int = 0
    iterations: int = 0
    loss: float = np.inf
    losses: list[float] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)
    validation_scores: list[float] = field(default_factory=list)


def by_lbfgs(model: Any, network: Network, record: Record, examples: Examples) -> None:
    from scipy.optimize import minimize

    rows, whole, ticker = examples.for_core(), examples.weights.sum(), Ticker(type(model).__name__)
    penalties = np.full(len(network.parameters), float(model.alpha))
    for layer in network.layers(penalties):
        layer[-1] = 0

    def objective(point: Floats) -> tuple[float, Floats]:
        raise_if_stopped()
        loss, gradient = _core.network_loss(network.shape, point, rows, model._threads)
        return (loss + np.sum(penalties * point * point) / 2) / whole, (gradient + penalties * point) / whole

    def note(intermediate_result: Any) -> None:
        record.losses.append(intermediate_result.fun)
        if model.verbose:
            ticker.write(f"iteration {len(record.losses):,}, loss {record.losses[-1]:.6g}")

    options = {"maxiter": model.max_iter, "maxfun": model.max_fun, "gtol": model.tol}
    with np.errstate(over="ignore", invalid="ignore"), limit_blas_threads():
        found = minimize(objective, network.parameters, method="L-BFGS-B", jac=True, callback=note, options=options)
    if not np.isfinite(found.fun):
        raise ValueError(f"Training diverged: the loss is not finite. {_ADVICE}")
    network.parameters, record.loss, record.iterations = found.x, found.fun, min(found.nit, model.max_iter)
    if not found.success:
        warn(
            f"L-BFGS stopped short after {found.nit} iterations. Raise max_iter, or scale the columns.",
            ConvergenceWarning,
        )


def by_epochs(model: Any, network: Network, record: Record, examples: Examples, is_partial: bool, groups: Any) -> None:
    """With early stopping, the network ends as it was at its best epoch."""
    rows, validation = (
        _hold_out(model, network, record, examples, groups)
        if model.early_stopping
        else (np.flatnonzero(examples.weights), None)
    )
    size, ticker, core_examples = len(network.parameters), Ticker(type(model).__name__), examples.for_core()
    state, numbers = np.zeros(3 * size, np.float32), rows.astype(np.uint32)
    state[:size], state[size:] = network.parameters, 0 if record.moments is None else record.moments
    guard, descent = _Guard(model, network, examples, rows), _descent(model, len(rows))
    most_patience = model.n_iter_no_change
    if {"step", "stochastic"} & set(network.shape.transfers):
        most_patience = max(most_patience, _STEPS_TO_A_JUMP * descent.batch_size / len(rows))
    best, best_parameters, patience = -np.inf, None, 0
    for epoch in range(1, 2 if is_partial else model.max_iter + 1):
        raise_if_stopped()
        descent.steps, descent.seed = record.steps, int(record.generator.integers(2**63))
        if model.solver == "sgd" and model.learning_rate == "invscaling":
            descent.rate = model.learning_rate_init / (record.rows_seen + 1) ** model.power_t
        record.loss = _core.network_epoch(network.shape, state, core_examples, numbers, descent, model._threads)
        guard.note(record.loss, state[:size])
        record.losses.append(record.loss)
        record.iterations, record.rows_seen = epoch, record.rows_seen + len(rows)
        record.steps += -(-len(rows) // descent.batch_size)
        merit = -record.loss
        if validation:
            network.parameters = state[:size].astype(float)
            loss, merit = network.judged(validation, model._threads)
            record.validation_losses.append(loss)
            record.validation_scores.append(merit)
        if model.verbose:
            ticker.write(f"epoch {epoch:,}, loss {record.loss:.6g}")
        patience = 0 if merit >= best + model.tol else patience + 1
        if merit > best:
            best, best_parameters = merit, network.parameters if validation else None
        if patience > most_patience:
            if model.solver != "sgd" or model.learning_rate != "adaptive" or descent.rate <= _SLOWEST_RATE:
                break
            descent.rate, patience = descent.rate / 5, 0
    else:
        if not is_partial:
            warn(f"Training had not converged after max_iter={model.max_iter} epochs.", ConvergenceWarning)
    guard.finish(min(record.losses[-epoch:]) if validation else record.loss)
    network.parameters = state[:size].astype(float) if best_parameters is None else best_parameters
    record.moments = state[size:].copy()


def _descent(model: Any, rows: int) -> SimpleNamespace:
    same = {name: getattr(model, name) for name in ("solver", "momentum", "beta_1", "beta_2", "epsilon", "alpha")}
    batch_size = min(200 if model.batch_size == "auto" else model.batch_size, rows)
    flags = {"nesterov": bool(model.nesterovs_momentum), "shuffle": bool(model.shuffle)}
    return SimpleNamespace(**same, **flags, rate=model.learning_rate_init, batch_size=batch_size)


def _hold_out(
    model: Any, network: Network, record: Record, examples: Examples, groups: Any
) -> tuple[NDArray[np.intp], Examples]:
    """Returns the indices of the training rows, and the validation examples, which are stratified by class."""
    row_count = len(examples.weights)
    groups = None if groups is None else check_groups(groups, row_count)
    is_classification = network.shape.classifies
    strata = examples.targets.astype(np.intp) if is_classification else np.zeros(row_count, np.intp)
    splits = make_inner_splits(
        strata,
        is_classification=is_classification,
        holdout_fraction=model.validation_fraction,
        sample_weight=examples.weights,
        groups=groups,
        min_class_size=1,
        random_state=record.generator,
    )
    if not splits and is_user_defined(groups):
        raise make_unsplittable_error(row_count, groups)
    if not splits or (groups is None and len(splits[0].test) < 2):
        raise ValueError(
            f"n_samples={np.count_nonzero(examples.weights)} is too few to hold out "
            f"validation_fraction={model.validation_fraction}."
        )
    [(train_indices, test_indices)] = splits
    weights = compute_held_out_weights(strata, examples.weights, groups, examples.weights > 0)
    validation = Examples(examples.table, examples.targets, weights).taken(test_indices)
    return train_indices[examples.weights[train_indices] > 0], validation


class _Guard:
    """Raises an error if training blows up, which need not show as infinity."""

    def __init__(self, model: Any, network: Network, examples: Examples, rows: NDArray[np.intp]) -> None:
        probe = examples.taken(rows[:: 1 + len(rows) // _PROBED_ROWS])
        self._trivial, self._peak = trivial_loss(network.shape, examples), 0.0
        self._start = max(network.judged(probe, model._threads)[0], self._trivial, *model._record.losses[:1])

    def note(self, loss: float, parameters: NDArray[np.float32]) -> None:
        self._peak = max(self._peak, loss)
        if not (np.isfinite(loss) and np.isfinite(parameters).all()):
            raise ValueError(f"Training diverged: the loss or the weights are no longer finite. {_ADVICE}")
        if loss > max(10 * self._start, 1000 * self._trivial, 1000):
            self._fail()

    def finish(self, loss: float) -> None:
        if self._peak > 10 * self._start and loss > 0.95 * self._trivial:
            self._fail()

    def _fail(self) -> None:
        raise ValueError(f"Training diverged: the loss rose from {self._start:.3g} to {self._peak:.3g}. {_ADVICE}")
