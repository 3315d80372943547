"""How values of Python, NumPy, SciPy and pandas, and scikit-learn's settings, are stored in every format version."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta, timezone
from functools import partial
from inspect import signature
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn import model_selection
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import MetadataRequest

from synoro.io._limits import MAX_NESTING
from synoro.persistence._records import SchemaError, require
from synoro.reporting import shortened

JSON_SCALARS = frozenset({type(None), bool, int, float, str})
ARRAY_KINDS = "biufUSMm"
NESTING_MESSAGE = f"Its parts are nested more than {MAX_NESTING} deep."

_MT19937_STATE_WORDS = 624


class Codec(NamedTuple):
    """Converts between a value of `cls` and simpler values."""

    tag: str
    cls: type
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


@dataclass(eq=False)
class Container:
    """A library value that contains records, such as an object array of estimators. It is decoded after they are."""

    codec: Codec
    content: Any
    instance: Any = None


def _require_list(items: Any) -> list[Any]:
    """A `range` in place of a list could expand to fill the memory."""
    require(type(items) is list, f"expected a list, got a {type(items).__name__}")
    return list(items)


def _encode_splitter(splitter: Any) -> dict[str, Any]:
    attributes = vars(splitter) | getattr(splitter, "cvargs", {})
    return {name: attributes[name] for name in signature(type(splitter)).parameters if name in attributes}


def _decode_splitter(cls: type, arguments: dict[str, Any]) -> Any:
    require(range not in map(type, arguments.values()), "a splitter's argument cannot be a range")
    # scikit-learn's stacking sets `random_state` on a splitter that does not shuffle, which its constructor rejects.
    return cls(**arguments) if arguments.get("shuffle", True) else cls(**{**arguments, "random_state": None})


def _encode_metadata_request(request: MetadataRequest) -> dict[str, Any]:
    return {method: dict(value.requests) for method, value in vars(request).items() if method != "owner"}


def _decode_metadata_request(aliases_by_method: dict[str, Any]) -> MetadataRequest:
    # scikit-learn uses the owner only in error messages.
    request = MetadataRequest(owner="the loaded estimator")
    for method, aliases in aliases_by_method.items():
        for parameter, alias in aliases.items():
            getattr(request, method).add_request(param=parameter, alias=alias)
    return request


def _decode_time_zone(key: str) -> ZoneInfo:
    try:
        return ZoneInfo(key)
    except (KeyError, OSError):
        raise SchemaError(f"this machine's time zone database has no {shortened(key)}") from None


def _decode_object_array(content: Any) -> Any:
    items, shape = content
    return np.fromiter(_require_list(items), object, len(items)).reshape(shape)


def _decode_masked_array(content: Any) -> Any:
    data, mask = content
    require(type(data) is np.ndarray and isinstance(mask, (np.ndarray, np.bool_)), "a masked array needs two arrays")
    return np.ma.MaskedArray(data, mask)


def _decode_scalar(array: Any) -> Any:
    require(type(array) is np.ndarray and array.ndim == 0, "a NumPy scalar needs an array of rank 0")
    return array[()]


def _encode_csr(matrix: Any) -> Any:
    return matrix.data, matrix.indices, matrix.indptr, matrix.shape


def _decode_csr(cls: Any, content: Any) -> Any:
    data, indices, indptr, shape = content
    require(all(type(array) is np.ndarray for array in (data, indices, indptr)), "a CSR matrix needs three arrays")
    require(indices.dtype.kind == indptr.dtype.kind == "i", "a CSR matrix needs integer indices")
    matrix = cls((data, indices, indptr), shape)
    # SciPy's loops trust the indices, and its check skips `indptr` if the matrix stores no values.
    matrix.check_format()
    require((np.diff(matrix.indptr) >= 0).all(), "the indptr of a CSR matrix must not decrease")
    return matrix


def _decode_generator(state: Any) -> np.random.Generator:
    generator = np.random.Generator(np.random.PCG64())
    generator.bit_generator.state = state
    return generator


def _decode_random_state(state: Any) -> np.random.RandomState:
    require(0 <= state[2] <= len(state[1]) == _MT19937_STATE_WORDS, "the position of a RandomState is out of range")
    random_state = np.random.RandomState()
    random_state.set_state(state)
    return random_state


def _encode_distribution(distribution: Any) -> Any:
    return distribution.dist.name, distribution.args, distribution.kwds


def _decode_distribution(content: Any) -> Any:
    name, arguments, keywords = content
    family = getattr(stats, name)
    require(isinstance(family, (stats.rv_continuous, stats.rv_discrete)), f"{shortened(name)} is not a distribution")
    require(type(arguments) is tuple, "the arguments of a distribution must be a tuple")
    return family(*map(_to_number, arguments), **{key: _to_number(value) for key, value in keywords.items()})


def _to_number(value: Any) -> Any:
    return value if type(value) is int else float(value)


_SPLITTERS = {
    f"sklearn.{name}": cls
    for name in model_selection.__all__
    if name.endswith(("KFold", "Split", "Out")) and isinstance(cls := getattr(model_selection, name), type)
}
_CODECS = [
    *(Codec(tag, cls, _encode_splitter, partial(_decode_splitter, cls)) for tag, cls in _SPLITTERS.items()),
    Codec("metadata_request", MetadataRequest, _encode_metadata_request, _decode_metadata_request),
    Codec("bunch", Bunch, dict, lambda items: Bunch(**items)),
    Codec("objects", np.ndarray, lambda array: (array.ravel().tolist(), array.shape), _decode_object_array),
    Codec("masked", np.ma.MaskedArray, lambda array: (array.data, array.mask), _decode_masked_array),
    Codec("scalar", np.generic, np.asarray, _decode_scalar),
    Codec("csr_array", sparse.csr_array, _encode_csr, partial(_decode_csr, sparse.csr_array)),
    Codec("csr_matrix", sparse.csr_matrix, _encode_csr, partial(_decode_csr, sparse.csr_matrix)),
    Codec("generator", np.random.Generator, lambda generator: generator.bit_generator.state, _decode_generator),
    Codec("random_state", np.random.RandomState, np.random.RandomState.get_state, _decode_random_state),
    Codec("continuous", type(stats.uniform()), _encode_distribution, _decode_distribution),
    Codec("discrete", type(stats.randint(0, 1)), _encode_distribution, _decode_distribution),
    Codec("series", pd.Series, lambda series: dict(series.items()), lambda items: pd.Series({**items})),
    Codec("index", pd.Index, list, lambda items: pd.Index(_require_list(items))),
    Codec("timestamp", pd.Timestamp, pd.Timestamp.isoformat, lambda text: pd.Timestamp(str(text))),
    Codec("offset", timezone, lambda zone: zone.utcoffset(None).total_seconds(), lambda s: timezone(timedelta(0, s))),
    Codec("zone", ZoneInfo, lambda zone: zone.key, _decode_time_zone),
    Codec("range", range, lambda span: (span.start, span.stop, span.step), lambda bounds: range(*bounds[:3])),
    Codec("set", set, lambda items: sorted(items, key=repr), lambda items: set(_require_list(items))),
]
CODECS = {codec.tag: codec for codec in _CODECS}
_CODECS_BY_CLASS = {codec.cls: codec for codec in _CODECS}


def get_codec(value: Any) -> Codec | None:
    """A subclass has no codec, since it would load as its base class."""
    return _CODECS_BY_CLASS.get(np.generic if isinstance(value, np.generic) else type(value))
