"""Two ways to maximise a function of genes from 0 to 1. Each proposes a generation, and is told its fitness."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from synoro.parameters import one_of
from synoro.tables import Floats
from synoro.threads import raise_if_stopped

_ATTEMPTS = 30


class Optimizer:
    """`genes` has a row for each member of the generation that is to be scored next."""

    def __init__(self, genes: Floats, is_nominal: NDArray[np.bool_], random: np.random.Generator) -> None:
        self.genes, self._is_nominal, self._random = genes, is_nominal, random

    def tell(self, fitness: Floats) -> None:
        """Learn the fitness of `genes`, and replace them."""
        raise NotImplementedError

    def mutated(self, genes: Floats, rate: float) -> Floats:
        """An ordered gene takes a step, of any size from fine to coarse. A nominal one jumps elsewhere."""
        random = self._random
        steps = random.normal(size=genes.shape) * 0.3 * 0.05 ** random.random((len(genes), 1))
        jumps = (genes + random.uniform(0.1, 0.9, genes.shape)) % 1
        changed = np.where(self._is_nominal, jumps, _reflected(genes + steps))
        return np.where(random.random(genes.shape) < rate, changed, genes)


class Genetic(Optimizer):
    """Tournaments pick parents, whose children compete with them for a place (Eshelman and Schaffer's blend)."""

    _parents: Floats | None = None
    _fitness = np.empty(0)

    def tell(self, fitness: Floats) -> None:
        (size, width), random = self.genes.shape, self._random
        # Children come first, so that they win ties and the population drifts across a plateau.
        pool = self.genes if self._parents is None else np.vstack([self.genes, self._parents])
        fitness = np.append(fitness, self._fitness)
        best = np.argsort(-fitness, kind="stable")[:size]
        self._parents, self._fitness = pool[best], fitness[best]
        first, second = self._parents[random.integers(size, size=(2, size, 2)).min(axis=2)]
        # Half the children lie on their parents' line, which follows a ridge that runs across the genes.
        along = np.where(random.random((size, 1)) < 0.5, random.random((size, 1)), random.random((size, width)))
        blended = _reflected(first + (2 * along - 0.5) * (second - first))
        crossed = np.where(random.random((size, width)) < 0.5, first, second)
        self.genes = self.mutated(np.where(self._is_nominal, crossed, blended), np.clip(1.5 / width, 0.03, 0.5))


class Swarm(Optimizer):
    """Each particle is drawn to its own best place and to the swarm's, with Clerc and Kennedy's constriction."""

    _INERTIA, _PULL, _FASTEST = 0.7298, 1.4962, 0.3
    _bests: Floats | None = None

    def tell(self, fitness: Floats) -> None:
        genes, random = self.genes, self._random
        if self._bests is None:
            self._bests, self._fitness, self._velocities = genes.copy(), fitness.copy(), np.zeros_like(genes)
        improved = fitness >= self._fitness
        self._bests[improved], self._fitness[improved] = genes[improved], fitness[improved]
        own, social = self._PULL * random.random((2, *genes.shape))
        pull = own * (self._bests - genes) + social * (self._bests[self._fitness.argmax()] - genes)
        self._velocities = (self._INERTIA * self._velocities + pull).clip(-self._FASTEST, self._FASTEST)
        # A little turbulence keeps a swarm that has closed up from standing still.
        self.genes = self.mutated(_reflected(genes + self._velocities), np.clip(0.5 / genes.shape[1], 0.01, 0.1))


OPTIMIZERS = {"genetic": Genetic, "swarm": Swarm}
OPTIMIZER = one_of(*OPTIMIZERS)


def _reflected(genes: Floats) -> Floats:
    return 1 - np.abs(1 - np.abs(genes) % 2)


def explore(
    optimizer: Optimizer, decode: Callable[[Floats], Hashable], score: Callable[[Sequence[Any]], Any], budget: int
) -> Iterator[dict[Any, float]]:
    """Gives the fitness of each generation's new candidates, until `budget` are scored or no new one can be found.

    `decode` turns genes into a candidate, and none goes to `score` twice. A fitness of NaN comes last.
    """
    known: dict[Hashable, float] = {}
    while len(known) < budget:
        raise_if_stopped()
        candidates = _made_new(optimizer, decode, known)
        new = [candidate for candidate in dict.fromkeys(candidates) if candidate not in known][: budget - len(known)]
        if not new:
            return
        scored = dict(zip(new, np.where(np.isnan(fitness := score(new)), -np.inf, fitness).tolist(), strict=True))
        known |= scored
        yield scored
        optimizer.tell(np.array([known.get(candidate, -np.inf) for candidate in candidates]))


def _made_new(optimizer: Optimizer, decode: Callable[[Floats], Hashable], known: dict[Hashable, float]) -> list[Any]:
    """The generation's candidates, after mutating any repeat, ever harder, until it is new."""
    candidates: list[Hashable] = []
    for genes in optimizer.genes:
        for attempt in range(_ATTEMPTS):
            if (candidate := decode(genes)) not in known and candidate not in candidates:
                break
            genes[:] = optimizer.mutated(genes[None], max(1 / len(genes), (attempt / _ATTEMPTS) ** 2))[0]
        else:
            candidate = decode(genes)
        candidates.append(candidate)
    return candidates
