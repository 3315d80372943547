"""A network's shape and parameters, and the rows that it is trained on."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from synoro import _core
from synoro.tables import Floats, Table, for_core
from synoro.threads import Threads

MOST_PARAMETERS = 2**28


class Shape(NamedTuple):
    sizes: list[int]  # from the inputs to the outputs
    transfers: list[str]
    classifies: bool


class Examples(NamedTuple):
    table: Table
    targets: Floats  # a row of values for each, or its class
    weights: Floats

    def taken(self, rows: NDArray[Any]) -> "Examples":
        return Examples(self.table[rows], self.targets[rows], self.weights[rows])

    def for_core(self) -> Any:
        return for_core(self.table), self.targets.ravel(), self.weights


class LayerViews(list[Floats]):
    """Views of a network's parameters. Editing a view changes the network, but replacing one would not."""

    def __setitem__(self, index: Any, value: Any) -> None:
        # `views[index] *= 2` assigns the view that it has just edited.
        if value is not self[index]:
            raise TypeError(f"A layer's array cannot be replaced. Assign to its elements, as in [{index}][:] = values.")

    def __reduce__(self) -> tuple[Any, ...]:
        # A deep copy belongs to no network.
        return list, (list(self),)


@dataclass(eq=False)
class Network:
    """`parameters` holds each layer's weights, with a row for each input, and then its biases."""

    shape: Shape
    parameters: Floats

    @classmethod
    def random(cls, shape: Shape, generator: np.random.Generator) -> "Network":
        """Uniform, within the bounds of Glorot and Bengio (2010)."""
        layers = list(pairwise(shape.sizes))
        if (count := sum((inputs + 1) * units for inputs, units in layers)) > MOST_PARAMETERS:
            raise ValueError(f"The network would have {count:,} parameters, and the limit is {MOST_PARAMETERS:,}.")
        spread = 2 if "logistic" in shape.transfers else 6
        draws = (generator.uniform(-1, 1, (a + 1) * b) * (spread / (a + b)) ** 0.5 for a, b in layers)
        return cls(shape, np.concatenate(list(draws)))

    def layers(self, vector: Floats | None = None) -> list[Floats]:
        """Views of each layer's parameters, or of their places in another vector. The last row is the biases."""
        sizes, vector = list(pairwise(self.shape.sizes)), self.parameters if vector is None else vector
        parts = np.split(vector, np.cumsum([(inputs + 1) * units for inputs, units in sizes])[:-1])
        return [part.reshape(-1, units) for part, (_, units) in zip(parts, sizes, strict=True)]

    def outputs(self, table: Table, threads: Threads) -> Floats:
        return _core.network_outputs(self.shape, self.parameters, for_core(table), threads)

    def judged(self, examples: Examples, threads: Threads) -> tuple[float, float]:
        """The mean loss without any penalty, and the accuracy or r²."""
        return judge(self.shape, self.outputs(examples.table, threads), examples)


def log_probabilities(outputs: Floats) -> Floats:
    return -np.logaddexp(0, outputs * [1, -1]) if outputs.shape[1] == 1 else log_softmax(outputs, axis=1)


def judge(shape: Shape, outputs: Floats, examples: Examples) -> tuple[float, float]:
    _, targets, weights = examples
    if shape.classifies:
        logs, codes = log_probabilities(outputs), targets.astype(np.intp)
        losses, hits = -logs[np.arange(len(codes)), codes], logs.argmax(axis=1) == codes
        return float(np.average(losses, weights=weights)), float(np.average(hits, weights=weights))
    with np.errstate(over="ignore"):
        errors = np.average((outputs - targets) ** 2, axis=0, weights=weights)
    variances = _variances(examples)
    return float(errors.mean() / 2), float(np.mean(1 - errors / np.where(variances > 0, variances, 1)))


def trivial_loss(shape: Shape, examples: Examples) -> float:
    """The loss of the best constant answer."""
    if not shape.classifies:
        return float(_variances(examples).mean() / 2)
    shares = np.bincount(examples.targets.astype(np.intp), examples.weights) / examples.weights.sum()
    return float(-np.sum(shares[shares > 0] * np.log(shares[shares > 0])))


def _variances(examples: Examples) -> Floats:
    _, targets, weights = examples
    with np.errstate(over="ignore"):
        return np.average((targets - np.average(targets, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
