from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypedDict, final

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "MOST_HELD_ROWS",
    "Chain",
    "Cholesky",
    "Forest",
    "Predictor",
    "Ranked",
    "Searcher",
    "__version__",
    "add_log_densities",
    "bootstrap_counts",
    "class_shares",
    "class_sums",
    "column_extents",
    "column_minimum",
    "contains_nan",
    "coordinate_sweeps",
    "count_distinct",
    "encode",
    "kernel_matrix",
    "least_squares",
    "leave_one_out",
    "linear_scores",
    "linear_scores_by_columns",
    "locate_columns",
    "logistic_curvatures",
    "logistic_hessian",
    "logistic_loss",
    "network_epoch",
    "network_loss",
    "network_outputs",
    "pairs_won",
    "scale_gamma",
    "tally",
    "train_svm",
    "unit_rows",
]
__version__: str
MOST_HELD_ROWS: int

_Floats: TypeAlias = NDArray[np.float64]
_Table: TypeAlias = _Floats | tuple[NDArray[np.int64], NDArray[np.int32], _Floats, int]
_Kernel: TypeAlias = tuple[str, float | None, float, int]
_Machines: TypeAlias = tuple[int, bool, _Floats, Sequence[int], Sequence[float]]
_Metric: TypeAlias = tuple[str, float, tuple[_Floats, _Floats, NDArray[np.bool_], NDArray[np.bool_]] | None, bool]
_Rows: TypeAlias = NDArray[np.int64]
_Report: TypeAlias = Callable[[int, int, int, float], None] | None
_Origins: TypeAlias = tuple[_Floats, _Floats, _Floats]
_Threads: TypeAlias = Callable[[], int]
_Design: TypeAlias = tuple[_Table, _Floats, _Floats, bool]
_Logistic: TypeAlias = tuple[_Design, _Floats, int, int, _Threads]
_Shape: TypeAlias = tuple[list[int], list[str], bool]
_Examples: TypeAlias = tuple[_Table, _Floats, _Floats]

class _Fitted(TypedDict):
    support: NDArray[np.int32]
    counts: NDArray[np.int32]
    coefficients: _Floats
    slacks: tuple[NDArray[np.uint64], _Floats]
    intercepts: _Floats
    objectives: _Floats
    gaps: _Floats
    margins: _Floats
    iterations: NDArray[np.int64]
    failures: list[tuple[int, str]]
    weight_vectors: list[tuple[NDArray[np.uint32], _Floats]]
    gamma: float

@final
class Chain:
    def __new__(cls, holds_products: bool) -> Chain: ...

def leave_one_out(request: object, decisions: _Floats, threads: _Threads, report: _Report) -> bool: ...
def tally(classes: int, one_vs_rest: bool, decisions: _Floats) -> tuple[_Rows, _Floats]: ...
def class_shares(labels: NDArray[np.uint32], classes: int, neighbors: _Rows, votes: _Floats | None) -> _Floats: ...
def pairs_won(positives: _Floats, negatives: _Floats) -> float: ...
def count_distinct(positives: _Floats, negatives: _Floats) -> tuple[_Floats, int]: ...
def train_svm(request: object, chain: Chain | None, threads: _Threads, report: _Report) -> _Fitted: ...
def scale_gamma(table: _Table, is_second: bool, kernel: _Kernel, threads: _Threads) -> float: ...
def kernel_matrix(left: _Table, right: _Table, kernel: _Kernel, single: bool, threads: _Threads) -> NDArray[Any]: ...
def column_extents(
    table: _Table, weights: _Floats, threads: _Threads, allows_gaps: bool = False
) -> tuple[_Floats, _Floats]: ...
def locate_columns(columns: NDArray[np.intp], indices: NDArray[np.int32]) -> NDArray[np.int32]: ...
def class_sums(
    table: _Table, rows: tuple[NDArray[np.uint32], _Floats, int], origins: _Origins | None, threads: _Threads
) -> _Floats: ...
def add_log_densities(
    table: _Table, columns: NDArray[np.intp], origins: _Origins, deviations: _Floats, scores: _Floats, threads: _Threads
) -> None: ...
def encode(
    table: _Table,
    levels: NDArray[np.int64],
    missing_patterns: _Floats,
    adjustments: Sequence[_Floats] | None,
    threads: _Threads,
) -> _Floats: ...
def column_minimum(columns: _Table, vectors: Sequence[_Floats], threads: _Threads) -> _Floats: ...
def linear_scores_by_columns(
    rows: _Design, coefficients: _Floats, threads: _Threads, classes: int | None
) -> _Floats: ...
def linear_scores(rows: _Design, coefficients: _Floats, threads: _Threads, classes: int | None) -> _Floats: ...
def least_squares(
    rows: _Design, targets: _Design, weights: _Floats, allowed: Sequence[bool], threads: _Threads
) -> tuple[list[bool], list[_Floats]]: ...
def logistic_loss(
    model: _Logistic, labels: NDArray[np.uint32], coefficients: _Floats
) -> tuple[float, _Floats, _Floats]: ...
def logistic_hessian(model: _Logistic, probabilities: _Floats) -> _Floats: ...
def logistic_curvatures(model: _Logistic, probabilities: _Floats) -> list[_Floats]: ...
def coordinate_sweeps(
    hessian: _Floats, penalties: _Floats, sweeps: int, point: _Floats, gradient: _Floats
) -> list[_Floats]: ...
def contains_nan(table: _Table) -> bool: ...
def unit_rows(table: _Table, factors: _Floats, threads: _Threads) -> _Floats: ...

@final
class Cholesky:
    @staticmethod
    def of(matrix: _Floats, rounding: float) -> Cholesky | None: ...
    def solve(self, vector: _Floats) -> _Floats: ...

def network_outputs(shape: _Shape, parameters: _Floats, rows: _Table, threads: _Threads) -> _Floats: ...
def network_loss(
    shape: _Shape, parameters: _Floats, examples: _Examples, threads: _Threads
) -> tuple[float, _Floats]: ...
def network_epoch(
    shape: _Shape,
    state: NDArray[np.float32],
    examples: _Examples,
    rows: NDArray[np.uint32],
    descent: object,
    threads: _Threads,
) -> float: ...
def bootstrap_counts(weights: _Floats, draws: int, seed: int) -> _Floats: ...

@final
class Ranked:
    def __new__(cls, table: _Table, levels: NDArray[np.uint32], threads: _Threads) -> Ranked: ...
    def gappy(self) -> list[int]: ...
    def grow(
        self,
        growth: object,
        weights: _Floats,
        seeds: Sequence[int],
        draws: int | None,
        threads: _Threads,
        report: _Report,
    ) -> list[list[NDArray[Any]]]: ...

@final
class Forest:
    def __new__(
        cls, trees: Sequence[object], levels: NDArray[np.uint32], column_count: int, outputs: int
    ) -> Forest: ...
    def leaves(self, rows: _Table, threads: _Threads) -> _Rows: ...
    def means(self, rows: _Table, threads: _Threads) -> _Floats: ...

@final
class Predictor:
    def __new__(cls, machines: _Machines, kernel: _Kernel, vectors: _Table) -> Predictor: ...
    @staticmethod
    def supplied(machines: _Machines, support: NDArray[np.uint32], width: int) -> Predictor: ...
    def decisions(self, rows: _Table, by_class: bool, threads: _Threads) -> _Floats: ...
    def classes(self, rows: _Table, threads: _Threads) -> NDArray[np.int64]: ...

@final
class Searcher:
    def __new__(cls, table: _Table, metric: _Metric, algorithm: str, threads: _Threads) -> Searcher: ...
    @staticmethod
    def of_distances() -> Searcher: ...
    @property
    def algorithm(self) -> str: ...
    def table(self) -> _Table: ...
    def nearest(
        self, queries: _Table, offsets: _Floats | None, own: bool, k: int, threads: _Threads
    ) -> tuple[_Floats, _Rows]: ...
    def count(
        self, queries: _Table, offsets: _Floats | None, radii: _Floats, threads: _Threads
    ) -> NDArray[np.int64]: ...
    def within(
        self, queries: _Table, offsets: _Floats | None, own: bool, radii: _Floats, threads: _Threads
    ) -> tuple[_Rows, _Floats, _Rows]: ...
