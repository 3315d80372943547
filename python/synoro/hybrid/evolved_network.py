"""A network whose weights are found by evolution, so that its units need no derivative."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from synoro.hybrid.encoding import Encoding
from synoro.hybrid.optimizers import OPTIMIZER, OPTIMIZERS
from synoro.metrics.history import History
from synoro.neural import MLPClassifier
from synoro.neural.network import Network, Shape, log_probabilities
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
from synoro.reporting import Ticker
from synoro.resampling.sampling import sample_rows
from synoro.tables import Floats, declare_full_table
from synoro.threads import raise_if_stopped

_LARGEST_WEIGHT = 4
_MOST_WEIGHTS = 100_000


class EvolvedNetworkClassifier(Encoding):
    """Minimises the log loss by a genetic algorithm or a particle swarm. See `docs/hybrids.md`."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "hidden_layer_sizes": MLPClassifier._rules["hidden_layer_sizes"],
        "activation": one_of("identity", "logistic", "tanh", "relu", "step"),
        "optimizer": OPTIMIZER,
        "population": SEVERAL,
        "generations": COUNT,
        "alpha": NOT_NEGATIVE,
        "max_rows": NONE | COUNT,
        "random_state": SEED,
        "n_jobs": N_JOBS,
        "verbose": VERBOSITY,
    }

    hidden_layer_sizes: int | Sequence[int]
    activation: str
    optimizer: str
    population: int
    generations: int
    alpha: float
    max_rows: int | None
    random_state: Any
    verbose: int

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (6,),
        activation: str = "tanh",
        *,
        optimizer: str = "genetic",
        population: int = 40,
        generations: int = 300,
        alpha: float = 1.0,
        max_rows: int | None = 5000,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._fitting(), declare_full_table(X):
            table, labels, weights = self._read(X, y, sample_weight)
            seed, ticker = seeds_from(self.random_state, 1)[0], Ticker(type(self).__name__)
            rows, shape = sample_rows(len(labels), self.max_rows, labels, seed), self._shape(table.shape[1])
            table, labels, shares, penalty = (
                table[rows],
                labels[rows],
                weights[rows] / weights[rows].sum(),
                self.alpha / weights.sum() / 2,
            )
            inputs = np.concatenate(
                [np.full((before + 1) * units, before + 1) for before, units in pairwise(shape.sizes)]
            )

            def losses(genes: Floats) -> Floats:
                points = _LARGEST_WEIGHT * (2 * genes - 1)
                outputs = np.vstack([Network(shape, point).outputs(table, self._threads) for point in points])
                logs = log_probabilities(outputs).reshape(len(points), len(rows), -1)[:, np.arange(len(rows)), labels]
                return penalty * (points**2).sum(axis=1) - (logs * shares).sum(axis=1)

            random = np.random.default_rng(seed)
            # Units start unsaturated, however many inputs they have.
            genes = 0.5 + random.uniform(-1, 1, (self.population, len(inputs))) / np.sqrt(inputs) / _LARGEST_WEIGHT
            optimizer = OPTIMIZERS[self.optimizer](genes, np.zeros(len(inputs), bool), random)
            self.loss_, self.loss_curve_ = np.inf, []
            for generation in range(1, self.generations + 1):
                raise_if_stopped()
                found = losses(optimizer.genes)
                if found.min() < self.loss_:
                    best = _LARGEST_WEIGHT * (2 * optimizer.genes[found.argmin()] - 1)
                    self.loss_, self._network = float(found.min()), Network(shape, best)
                self.loss_curve_.append(self.loss_)
                optimizer.tell(-found)
                if self.verbose:
                    ticker.write(f"generation {generation:,}, loss {self.loss_:.6g}")
        return self

    def predict_proba(self, X: Any) -> Floats:
        table = self._encode(X)
        return np.exp(log_probabilities(self._network.outputs(table, self._threads)))

    def history(self) -> History:
        self._fitted_encoder()
        return History("generation", "log loss, with its penalty", {"best so far": self.loss_curve_})

    def _shape(self, inputs: int) -> Shape:
        hidden, classes = [int(size) for size in np.atleast_1d(self.hidden_layer_sizes)], len(self.classes_)
        sizes = [inputs, *hidden, classes if classes > 2 else 1]
        if (count := sum((before + 1) * units for before, units in pairwise(sizes))) > _MOST_WEIGHTS:
            raise ValueError(
                f"The network would have {count:,} weights, and the limit is {_MOST_WEIGHTS:,}. Use MLPClassifier."
            )
        return Shape(sizes, [self.activation] * len(hidden), True)
