"""The leakage scan names the columns of a formula that mixes sums with other operations."""

import numpy as np
import pandas as pd
import pytest
import synoro as sy

FORMULAS = {
    "product plus column": (lambda X: X.c1 * X.c2 + X.c3, ["c1", "c2", "c3"]),
    "discounted product": (lambda X: X.c4 * X.c5 * (1 - X.c6 / 200), ["c4", "c5", "c6"]),
    "ratio minus column": (lambda X: 100 * X.c0 / X.c9 - X.c2, ["c0", "c2", "c9"]),
    "minimum": (lambda X: np.minimum(X.c7, X.c8), ["c7", "c8"]),
}


def find_leaks(formula, noise_fraction):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(10, 100, (300, 12))).add_prefix("c")
    y = formula(X)
    y += noise_fraction * y.std() * rng.normal(size=len(y))
    return sy.compare(X, y, ["linear"], cv=2, explain=False).leaks


@pytest.mark.parametrize("name", FORMULAS)
def test_columns_of_an_exact_formula_are_leaks(name):
    formula, expected_columns = FORMULAS[name]
    assert find_leaks(formula, noise_fraction=0) == expected_columns


@pytest.mark.parametrize("name", FORMULAS)
def test_columns_of_a_noisy_formula_are_not_leaks(name):
    assert find_leaks(FORMULAS[name][0], noise_fraction=0.05) == []
