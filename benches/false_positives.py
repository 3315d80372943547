"""How often `compare` reports that a model beats the baseline on tables of pure noise.

python benches/false_positives.py --tables 100 [--models knn tree] [KIND ...]
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import synoro as sy
from scipy.signal import lfilter

ROW_COUNT = 320
COLUMN_COUNT = 4

Table = tuple[pd.DataFrame, Any]


def make_frame(values: Any) -> pd.DataFrame:
    return pd.DataFrame(values).add_prefix("x")


def make_independent(rng: np.random.Generator) -> Table:
    return make_frame(rng.normal(size=(ROW_COUNT, COLUMN_COUNT))), rng.integers(0, 2, ROW_COUNT)


def make_duplicated(rng: np.random.Generator) -> Table:
    X, y = make_independent(rng)
    originals = rng.integers(0, ROW_COUNT // 2, ROW_COUNT)
    return X.iloc[originals], y[originals]


def make_grouped(rng: np.random.Generator) -> Table:
    X, y = make_independent(rng)
    patients = np.arange(ROW_COUNT) // 4
    visits = make_frame(X.to_numpy()[patients] + 0.1 * rng.normal(size=X.shape))
    return visits.assign(patient_id=patients), y[patients]


def make_serial(rng: np.random.Generator, autocorrelation: float, target_kind: str) -> Table:
    series = lfilter([1], [1, -autocorrelation], rng.normal(size=(ROW_COUNT + 30, COLUMN_COUNT + 1)), axis=0)
    X = make_frame(series[30:, 1:]).assign(day=pd.date_range("2020-01-01", periods=ROW_COUNT))
    target = series[30:, 0]
    targets = {"value": target, "class": target > np.median(target), "change": target > series[:-30, 0]}
    return X, targets[target_kind]


KINDS: dict[str, Callable[[np.random.Generator], Table]] = {
    "independent": make_independent,
    "duplicated": make_duplicated,
    "grouped": make_grouped,
    "walk-value": partial(make_serial, autocorrelation=1, target_kind="value"),
    "walk-class": partial(make_serial, autocorrelation=1, target_kind="class"),
    "walk-change": partial(make_serial, autocorrelation=1, target_kind="change"),
    "autoregressive-value": partial(make_serial, autocorrelation=0.9, target_kind="value"),
    "autoregressive-class": partial(make_serial, autocorrelation=0.9, target_kind="class"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"any of {', '.join(KINDS)}; by default all")
    parser.add_argument("--tables", type=int, default=100, help="the number of seeded tables of each kind")
    parser.add_argument("--models", nargs="+", help="by default all of compare's models")
    parser.add_argument("--folds", type=int)
    arguments = parser.parse_args()
    for kind in arguments.kinds or KINDS:
        tables = (KINDS[kind](np.random.default_rng(seed)) for seed in range(arguments.tables))
        results = (sy.compare(X, y, arguments.models, cv=arguments.folds, explain=False) for X, y in tables)
        print(f"{kind}: {sum(result.beats_baseline for result in results)} of {arguments.tables}", flush=True)


if __name__ == "__main__":
    main()
