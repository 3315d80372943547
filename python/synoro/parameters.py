"""Checks on estimators' parameters, with errors that name the parameter and what it may be."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state


class Rule(NamedTuple):
    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(f"{self.description} or {other.description}", lambda v: self.accepts(v) or other.accepts(v))


def number(description: str, within: Callable[[Any], bool]) -> Rule:
    kinds = (float, int, np.floating, np.integer)
    return Rule(description, lambda value: isinstance(value, kinds) and within(value))


def integer(description: str, within: Callable[[Any], bool]) -> Rule:
    return Rule(description, lambda value: isinstance(value, (int, np.integer)) and within(value))


def one_of(*options: str) -> Rule:
    return Rule(f"one of {', '.join(map(repr, options))}", lambda value: isinstance(value, str) and value in options)


NONE = Rule("None", lambda value: value is None)
FLAG = Rule("True or False", lambda value: isinstance(value, (bool, np.bool_)))
FINITE = number("a finite number", lambda value: -math.inf < value < math.inf)
POSITIVE = number("a finite number above 0", lambda value: 0 < value < math.inf)
NOT_NEGATIVE = number("a finite number that is at least 0", lambda value: 0 <= value < math.inf)
SHARE = number("a number above 0 and at most 1", lambda value: 0 < value <= 1)
COUNT = integer("an integer that is at least 1", lambda value: value >= 1)
SEVERAL = integer("an integer that is at least 2", lambda value: value >= 2)
VERBOSITY = FLAG | integer("an integer that is at least 0", lambda value: value >= 0)
N_JOBS = NONE | integer("an integer other than 0", lambda value: value != 0)
CLASS_WEIGHT = NONE | one_of("balanced") | Rule("a dict", lambda value: isinstance(value, Mapping))
SEED = (
    NONE
    | integer("an integer from 0 to 2**32 - 1", lambda value: 0 <= value < 2**32)
    | Rule("a RandomState", lambda value: isinstance(value, np.random.RandomState))
)


def seeds_from(random_state: Any, count: int) -> list[int]:
    """Asking for more gives the same ones first."""
    if isinstance(random_state, (int, np.integer)):
        # Seeding a RandomState takes longer than a small fit.
        return np.random.SeedSequence(random_state).generate_state(count).tolist()
    return check_random_state(random_state).randint(2**32, size=count, dtype=np.uint32).tolist()


def check_parameters(owner: str, values: Mapping[str, Any], rules: Mapping[str, Rule]) -> None:
    for name, (description, accepts) in rules.items():
        if not accepts(values[name]):
            raise ValueError(f"The {name!r} parameter of {owner} must be {description}. Got {values[name]!r} instead.")
