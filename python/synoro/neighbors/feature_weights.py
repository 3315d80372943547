"""A weight for each column: given by the user, or learned from the training rows."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from synoro import _core
from synoro.neighbors.distances import Labels, Spec, Terms, dense
from synoro.reporting import shortened
from synoro.tables import Floats, Schema, Table, for_core
from synoro.tables._stored_columns import find_stored_columns, select_columns
from synoro.tables.statistics import extents
from synoro.threads import Threads

_MOST_BINS = 16
_RELIEF_ROWS = 2000
_RELIEF_NEIGHBORS = 10


def column_weights(given: Any, schema: Schema, native: Table, labels: Labels, threads: Threads) -> Floats:
    if not isinstance(given, str):
        return _given_weights(given, schema)
    schema.refuse_infinity(native)
    stored_columns = find_stored_columns(native)
    stored_schema = schema if stored_columns is None else Schema(len(stored_columns))
    stored = select_columns(native, stored_columns)
    classes = labels()
    if given == "relieff":
        stored_scores = _relieff(stored_schema, stored, classes, threads)
    else:
        stored_scores = np.array(
            [_information(codes, classes[rows], classes) for rows, codes in _binned(stored_schema, stored)]
        )
    scores = np.zeros(schema.width)
    scores[slice(None) if stored_columns is None else stored_columns] = np.maximum(stored_scores, 0)
    return scores / scores.mean() if scores.any() else np.ones(schema.width)


def quantile_bins(values: Floats, bins: int) -> NDArray[np.intp]:
    """Numbers runs of about equal size, from 0. Equal values share a run, and NaN gets one after the others."""
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= bins:
        return places
    present = counts * ~np.isnan(distinct)
    runs = np.where(present, (present.cumsum() - present / 2) * bins // present.sum(), bins)
    return np.unique(runs, return_inverse=True)[1][places]


def _given_weights(given: Any, schema: Schema) -> Floats:
    if isinstance(given, Mapping) or hasattr(given, "items"):
        places: dict[Any, int] = {place: place for place in range(schema.width)}
        places.update((name, place) for place, name in enumerate(schema.names or ()))
        listed: list[Any] = [1.0] * schema.width
        for key, weight in given.items():
            if key not in places:
                raise ValueError(f"feature_weights names {shortened(key)}, which is no column of X.")
            listed[places[key]] = weight
        given = listed
    try:
        weights = np.array(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"feature_weights must hold numbers: {error}") from None
    if weights.shape != (schema.width,):
        raise ValueError(f"feature_weights has shape {weights.shape}, but X has {schema.width} columns.")
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        raise ValueError(f"The weight of column {schema.title(int(bad.argmax()))} must be finite and at least 0.")
    if not weights.any():
        raise ValueError("Every feature weight is zero; at least one column needs a weight above zero.")
    return weights


def _binned(schema: Schema, native: Table) -> Iterator[tuple[Any, NDArray[np.intp]]]:
    """For each column, the rows that it stores, and their bins."""
    if isinstance(native, np.ndarray):
        for place, values in enumerate(native.T):
            yield slice(None), quantile_bins(values, len(values) if place in schema.levels else _bin_count(len(values)))
        return
    columns = native.tocsc(copy=True)
    columns.eliminate_zeros()
    for start, end in pairwise(columns.indptr.tolist()):
        yield columns.indices[start:end], quantile_bins(columns.data[start:end], _bin_count(end - start))


def _bin_count(values: int) -> int:
    return min(_MOST_BINS, round(values ** (1 / 3)))


def _information(bins: NDArray[np.intp], classes: NDArray[np.integer], all_classes: NDArray[np.integer]) -> float:
    """Mutual information, less what chance would give (Miller and Madow). Rows not listed form one more bin."""
    totals = np.bincount(all_classes)
    counts = np.bincount(bins * len(totals) + classes, minlength=(bins.max(initial=0) + 1) * len(totals)).reshape(
        -1, len(totals)
    )
    counts = np.vstack([counts, totals - counts.sum(axis=0)])
    rows, sizes = len(all_classes), counts.sum(axis=1)
    seen = counts > 0
    information = (counts[seen] * np.log(counts[seen] * rows / np.outer(sizes, totals)[seen])).sum() / rows
    return information - (np.count_nonzero(sizes) - 1) * (np.count_nonzero(totals) - 1) / (2 * rows)


def _relieff(schema: Schema, native: Table, classes: NDArray[np.integer], threads: Threads) -> Floats:
    """Kononenko's ReliefF: how much more a column differs to a row's nearest in other classes than in its own."""
    if _core.contains_nan(for_core(native)):
        native = dense(native, "feature_weights='relieff' with missing values", "Use 'mutual_information' instead.")
    terms = Terms.of(schema, extents(native).ranges, None)
    spec = Spec("minkowski", 1, terms, isinstance(native, np.ndarray))
    shares = np.bincount(classes) / len(classes)
    probes = np.sort(np.random.default_rng(0).permutation(len(classes))[:_RELIEF_ROWS])
    scores = np.zeros(schema.width)
    for label in np.flatnonzero((shares > 0) & (shares < 1)):
        members, own = np.flatnonzero(classes == label), classes[probes] == label
        searcher = _core.Searcher(for_core(native[members]), spec, "auto", threads)
        k = min(_RELIEF_NEIGHBORS + 1, len(members))
        neighbors = members[searcher.nearest(for_core(native[probes]), None, False, k, threads)[1]]
        counted = neighbors != probes[:, None]
        counted &= counted.cumsum(axis=1) <= _RELIEF_NEIGHBORS
        factors = np.where(own, -1, shares[label] / (1 - shares[classes[probes]])) / np.maximum(counted.sum(axis=1), 1)
        for rows, counts in zip(neighbors.T, counted.T, strict=True):
            sizes = abs(native[probes] - native[rows])
            if isinstance(sizes, np.ndarray):
                scores += (factors * counts) @ np.fmin(sizes / terms.spans, 1)
            else:
                scores += (factors * counts) @ sizes / terms.spans
    return scores
