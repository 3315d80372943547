"""Finding the columns that identify a row, or the patient or firm that several rows describe."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from synoro.reporting import shortened
from synoro.tables import Floats
from synoro.tables.kinds import MOST_CODES, is_gap, recognised
from synoro.tables.levels import are_identifiers
from synoro.tables.sources import Coded, read_column, source_of

_ID_WORDS = "id|uuid|guid"
_ID_ABBREVIATIONS = "pid|uid|mrn|ssn|gvkey|permno|cusip|isin"
_NUMBER_WORDS = "no|nr|nbr|num|number|code|key|index|serial|ref|name"
# These name an entity even alone. A column called "loan" or "claim" usually holds an amount.
_PERSON_WORDS = (
    "patient|subject|participant|respondent|person|individual|customer|client|user|borrower|donor|speaker|firm|company"
)
_RECORD_WORDS = (
    "account|application|case|claim|contract|device|employee|invoice|loan|member|order|passenger|policy|record|row|"
    "sample|serial|session|student|ticket|transaction"
)
_ENTITY_WORDS = f"(?:{_PERSON_WORDS}|{_RECORD_WORDS})"
# The patterns match a name's words, in lower case and joined by single spaces.
_ENTITY_NAME = re.compile(
    rf"(.* )?{_ENTITY_WORDS} ?({_ID_WORDS}|{_NUMBER_WORDS})|({_ID_WORDS}) ?{_ENTITY_WORDS}"
    rf"|{_ID_WORDS}|(.* )?({_ID_ABBREVIATIONS})"
)
_PERSON_NAME = re.compile(_PERSON_WORDS)
_ID_NAME = re.compile(rf".* ({_ID_WORDS})|({_ID_WORDS}) .*")
_NUMBER_NAME = re.compile(rf"(.* )?({_NUMBER_WORDS})")

_MIN_UNIQUE_VALUES = 10
_MIN_ENTITIES = 3
_MIN_MERGED_GROUPS = 10
_MIN_INTRACLASS_CORRELATION = 0.8
_MAX_FINGERPRINT_COLUMNS = 30
_YEARS = range(1800, 2101)


class _NameKind(Enum):
    ENTITY = auto()  # patient_id, "invoice number", ID
    PERSON = auto()  # patient, firm
    ID = auto()  # region_id, which may also be a category
    NUMBER = auto()  # "Reynolds number", zip_code, which may also be a measurement
    OTHER = auto()


class Identifier(NamedTuple):
    column_index: int
    groups: NDArray[np.intp] | None  # a group index for each row, if several rows describe one entity


def find_identifiers(X: Any, column_indices: Sequence[int]) -> list[Identifier]:
    """Among these columns of a pandas frame or a dense array."""
    frame = pd.DataFrame(X, copy=False)
    # One non-integer among the first rows rules a column out, without a pass over the others.
    head = frame.head(50).select_dtypes("floating")
    is_fractional = np.abs(np.modf(head.to_numpy(np.float64, na_value=np.nan))[0]) > 0
    fractional_names = set(head.columns[is_fractional.any(axis=0)])
    candidates = (index for index in column_indices if frame.columns[index] not in fractional_names)
    return [identifier for index in candidates if (identifier := _classify_column(frame, index))]


def find_index_identifiers(X: Any) -> tuple[list[Any], list[Identifier]]:
    """The names of a frame's repeated index levels, and the identifiers among them, numbered after the columns.

    An unnamed level is ignored, since concatenating frames repeats their row labels.
    """
    if not isinstance(X, pd.DataFrame):
        return [], []
    all_levels = map(X.index.get_level_values, range(X.index.nlevels))
    levels = [level for level in all_levels if level.name is not None and level.name not in X and not level.is_unique]
    if not levels:
        return [], []
    # Categories are exempt from the checks that text must pass to be a feature.
    levels = [level.astype("category") if pd.api.types.is_string_dtype(level.dtype) else level for level in levels]
    frame = pd.concat([X.reset_index(drop=True), *map(pd.Series, levels)], axis=1)
    return [level.name for level in levels], find_identifiers(frame, range(X.shape[1], frame.shape[1]))


def choose_groups(identifiers: Sequence[Identifier], y: NDArray[Any]) -> tuple[list[int], NDArray[np.intp] | None]:
    """The repeated identifiers to split by, and the groups that keep the values of each together.

    Crossed identifiers, such as a user and an item, connect most rows. The one that best predicts `y` then counts.
    """
    target = pd.Series(y).rank().to_numpy()
    repeated = [(index, groups) for index, groups in identifiers if groups is not None]
    repeated.sort(key=lambda pair: -_compute_intraclass_correlation(target, pair[1]))
    column_indices: list[int] = []
    chosen = None
    for index, groups in repeated:
        merged = merge_groups(chosen, groups)
        if merged is not None:
            column_indices.append(index)
            chosen = merged
    return column_indices, chosen


def merge_groups(first: NDArray[np.intp] | None, second: NDArray[np.intp]) -> NDArray[np.intp] | None:
    """The finest groups that divide no group of either grouping, or None if those are too few to validate on."""
    if first is None:
        return second
    first_count = first.max() + 1
    node_count = first_count + second.max() + 1
    links = sparse.coo_array((np.ones(len(first), bool), (first, first_count + second)), (node_count, node_count))
    merged = connected_components(links, directed=False)[1][first].astype(np.intp)
    sizes = np.bincount(merged)
    are_too_few = len(sizes) < min(_MIN_MERGED_GROUPS, first_count)
    has_giant_group = sizes.max() > max(len(first) / 4, np.bincount(first).max())
    return None if are_too_few or has_giant_group else merged


def _classify_column(frame: pd.DataFrame, index: int) -> Identifier | None:
    column = frame.iloc[:, index].infer_objects()
    name_kind = _classify_name(frame.columns[index])
    if column.dtype.kind in "fiu":
        return _classify_numbers(frame, index, column, name_kind)
    source = source_of(frame.iloc[:, [index]])
    assert source is not None
    coded = read_column(source, 0, shortened(frame.columns[index]))
    return _classify_text(frame, index, coded, name_kind) if isinstance(coded, Coded) else None


def _classify_name(name: Any) -> _NameKind:
    separated = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=Id\b)", " ", str(name).replace("#", " number "))
    words = " ".join(re.findall(r"[^\W_]+", separated.lower()))
    patterns = {
        _NameKind.ENTITY: _ENTITY_NAME,
        _NameKind.PERSON: _PERSON_NAME,
        _NameKind.ID: _ID_NAME,
        _NameKind.NUMBER: _NUMBER_NAME,
    }
    return next((kind for kind, pattern in patterns.items() if pattern.fullmatch(words)), _NameKind.OTHER)


def _classify_numbers(frame: pd.DataFrame, index: int, column: pd.Series, name_kind: _NameKind) -> Identifier | None:
    codes, distinct = column.factorize()
    values = np.asarray(distinct, np.float64)
    if not len(values) or not np.isfinite(values).all() or (values % 1).any():
        return None
    row_count = np.count_nonzero(codes >= 0)
    # No measurement needs more digits than float64 has.
    exceeds_precision = len(np.unique(values)) < len(values)
    if len(values) < row_count:
        name_kind = _NameKind.ID if exceeds_precision and name_kind == _NameKind.OTHER else name_kind
        is_repeated_identifier = name_kind != _NameKind.OTHER and _names_entities(frame, index, codes, name_kind)
        return Identifier(index, _make_groups(codes)) if is_repeated_identifier else None
    is_serial = MOST_CODES < len(values) > np.ptp(values) / 2
    are_years = _YEARS.start <= values.min() and values.max() < _YEARS.stop
    is_named = name_kind not in (_NameKind.NUMBER, _NameKind.OTHER) and len(values) >= _MIN_UNIQUE_VALUES
    is_identifier = (is_serial and not are_years) or is_named or exceeds_precision
    # A lone column of numbers is what the user means to learn from, however it looks.
    return Identifier(index, None) if is_identifier and frame.shape[1] > 1 else None


def _classify_text(frame: pd.DataFrame, index: int, column: Coded, name_kind: _NameKind) -> Identifier | None:
    is_present = np.array([*(not is_gap(value) for value in column.distinct), False])
    codes = np.where(is_present[column.codes], column.codes, -1)
    row_count = int(np.count_nonzero(codes >= 0))
    values = [column.distinct[code] for code in np.unique(codes[codes >= 0])]
    is_mostly_unique = are_identifiers(len(values), row_count, column.categorical)
    is_mostly_unique |= len(values) == row_count >= _MIN_UNIQUE_VALUES
    are_digits = all(isinstance(value, str) and value.isdecimal() for value in values)
    # Digits written as text are codes here, though an estimator would refuse them.
    is_code = are_digits and (is_mostly_unique or name_kind not in (_NameKind.NUMBER, _NameKind.OTHER))
    if not is_code and not isinstance(recognised(column, shortened(frame.columns[index])), Coded):
        return None
    # A few words under "subject" or "company" are categories.
    if name_kind == _NameKind.PERSON and not all(re.search(r"\d", str(value)) for value in values):
        name_kind = _NameKind.ID
    if len(values) < row_count and _names_entities(frame, index, codes, name_kind):
        return Identifier(index, _make_groups(codes))
    return Identifier(index, None) if is_mostly_unique else None


def _names_entities(frame: pd.DataFrame, index: int, codes: NDArray[np.intp], name_kind: _NameKind) -> bool:
    """Whether a column of repeated values says whom a row describes, and is no category or measurement."""
    value_count = len(np.unique(codes[codes >= 0]))
    if value_count < _MIN_ENTITIES or frame.shape[1] == 1:
        return False
    if name_kind in (_NameKind.ENTITY, _NameKind.PERSON):
        return True
    if name_kind == _NameKind.ID:
        return value_count > MOST_CODES or _has_fingerprint(frame, index, codes)
    return value_count > MOST_CODES and _has_fingerprint(frame, index, codes)


def _has_fingerprint(frame: pd.DataFrame, index: int, codes: NDArray[np.intp]) -> bool:
    """Whether most other numeric columns barely vary among the rows of one value, so that a model can recognize it."""
    groups = _make_groups(codes)
    if len(groups) - groups.max() <= _MIN_UNIQUE_VALUES:
        return False
    numeric_indices = [other for other, dtype in enumerate(frame.dtypes) if dtype.kind in "fiu" and other != index]
    ranks = frame.iloc[:, numeric_indices[:_MAX_FINGERPRINT_COLUMNS]].rank(na_option="bottom")
    correlations = [_compute_intraclass_correlation(column, groups) for column in ranks.to_numpy(np.float64).T]
    constant_count = np.count_nonzero(np.array(correlations) >= _MIN_INTRACLASS_CORRELATION)
    return bool(constant_count >= max(2, len(correlations) / 2))


def _compute_intraclass_correlation(values: Floats, groups: NDArray[np.intp]) -> float:
    """One minus the ratio of the variance within groups to the total variance."""
    sizes = np.bincount(groups)
    residuals = values - (np.bincount(groups, values) / sizes)[groups]
    total_variance = values.var(ddof=1)
    return 1 - (residuals**2).sum() / max(len(values) - len(sizes), 1) / total_variance if total_variance else 0.0


def _make_groups(codes: NDArray[np.intp]) -> NDArray[np.intp]:
    """Group indices in order of first appearance. A row without an identifier is a group of its own."""
    return pd.factorize(np.where(codes >= 0, codes, -1 - np.arange(len(codes))))[0]
