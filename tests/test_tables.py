"""Tables go in as they are, and are read later by the training table's columns and levels."""

import pickle
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import synoro
from dateutil.tz import tzoffset
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from synoro.tables import Schema, rows_to_fit, rows_to_predict

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"age": rng.normal(size=60), "home": rng.choice(["own", "rent", "free"], 60), "cars": rng.integers(3, size=60)}
)
Y = (FRAME["age"] + (FRAME["home"] == "own") > 0.5).astype(int)

LIBRARIES = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype(object),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "record batch": lambda frame: pa.table(frame).combine_chunks().to_batches()[0],
}
libraries = pytest.mark.parametrize("library", LIBRARIES.values(), ids=LIBRARIES)
models = pytest.mark.parametrize(
    "model",
    [
        synoro.SVC(),
        synoro.NuSVR(),
        synoro.OneClassSVM(),
        synoro.KNeighborsRegressor(weights="distance"),
        synoro.TableEncoder(),
    ],
    ids=lambda model: type(model).__name__,
)


def answer(model, X):
    return next(getattr(model, name) for name in ("decision_function", "predict", "transform") if hasattr(model, name))(
        X
    )


@libraries
@pytest.mark.parametrize("repeats", [1, 9])
def test_every_kind_of_column(library, repeats):
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None, 2**24 + 1], "Int64"),
            "share": np.array([0.5, 0.25, np.nan], np.float32),
            "flag": pd.array([True, False, None], "boolean"),
            "text": ["b", None, "a"],
            "grade": pd.Categorical(["low", "high", None], ["low", "unused", "high"]),
            "when": pd.to_datetime(["1970-01-02", None, "1970-01-01 00:00:01.5"], format="ISO8601"),
            "zoned": pd.to_datetime(["1970-01-01 02:00", None, "1970-01-01 03:00"]).tz_localize("Europe/Athens"),
            "day": [date(1970, 1, 3), date(1969, 12, 31), None],
            "wait": [timedelta(minutes=1), None, timedelta(0)],
            "money": [Decimal("1.50"), None, Decimal("2.00")],
        }
    )
    nan = np.nan
    expected = [
        [1, 0.5, 1, 1, 1, 86400, 0, 172800, 60, 1.5],
        [nan, 0.25, 0, nan, 0, nan, nan, -86400, nan, nan],
        [2**24 + 1, nan, nan, 0, nan, 1.5, 3600, nan, 0, 2],
    ] * repeats
    frame = pd.concat([frame] * repeats, ignore_index=True)
    schema, native = Schema.learn(library(frame))
    assert_array_equal(native, expected)
    assert [levels.values for levels in schema.levels.values()] == [("a", "b"), ("high", "low")]
    for other in LIBRARIES.values():
        assert_array_equal(schema.read(other(frame), "it"), expected)


@models
@libraries
def test_columns_are_matched_by_name(model, library):
    expected = answer(model.fit(FRAME, Y), FRAME)
    model = pickle.loads(pickle.dumps(model.fit(library(FRAME), Y)))
    assert model.feature_names_in_.tolist() == ["age", "home", "cars"]
    shuffled = FRAME.assign(note="extra")[["cars", "note", "home", "age"]]
    assert_array_equal(answer(model, library(shuffled)), expected)
    assert_array_equal(answer(model, library(shuffled[:1])), expected[:1])
    with pytest.raises(ValueError, match=r"lacks a column.*'home'"):
        answer(model, library(FRAME.rename(columns={"home": "house"})))


@models
def test_arrays_and_lists_may_be_mixed_too(model):
    expected = answer(model.fit(FRAME, Y), FRAME)
    for X in FRAME.to_numpy(), FRAME.to_numpy().tolist(), FRAME.to_numpy().astype(str), FRAME.to_records(index=False):
        assert_array_equal(answer(model.fit(X, Y), X), expected)


def test_numbered_columns_are_matched_by_their_numbers():
    frame = pd.DataFrame(rng.normal(size=(30, 3)))
    model = synoro.SVR().fit(frame, frame[0])
    assert_array_equal(model.predict(frame[[2, 0, 1]]), model.predict(frame.to_numpy()))


def test_an_svm_codes_levels_one_hot():
    coded = np.column_stack([FRAME["age"], pd.get_dummies(FRAME["home"]), FRAME["cars"]])
    raw, by_hand = (synoro.SVC(kernel="linear", probability=True, random_state=0).fit(X, Y) for X in (FRAME, coded))
    assert_array_equal(raw.predict_proba(FRAME), by_hand.predict_proba(coded))
    assert raw.coded_names_.tolist() == ["age", "home=free", "home=own", "home=rent", "cars"]
    assert raw.n_features_in_ == 3
    assert_array_equal(synoro.kernel_matrix(FRAME.iloc[:1, ::-1], FRAME), synoro.kernel_matrix(coded[:1], coded))


@pytest.mark.parametrize("column", ["age", "home"])
def test_a_gap_names_its_column_and_the_remedy(column):
    holed = FRAME.assign(**{column: FRAME[column].mask(FRAME.index == 4)})
    for call in lambda: synoro.SVC().fit(holed, Y), lambda: synoro.SVC().fit(FRAME, Y).predict(holed):
        with pytest.raises(ValueError, match=f"row 4, column '{column}'.*TableEncoder"):
            call()


@models
@pytest.mark.parametrize("spelling", [" own", "Own", "OWN\u00a0"])
def test_a_level_is_matched_despite_case_and_padding(model, spelling):
    model.fit(FRAME, Y)
    assert_array_equal(answer(model, FRAME.assign(home=spelling)), answer(model, FRAME.assign(home="own")))


def test_unseen_and_ambiguous_levels_warn_once_and_are_all_zeros():
    encoder = synoro.TableEncoder().fit(pd.DataFrame({"home": ["own", "Own", "rent", "rent"]}))
    with pytest.warns(UserWarning, match="'home'.*'OWN', 'boat'") as caught:
        coded = encoder.transform(pd.DataFrame({"home": ["own", "OWN", "boat", "boat", " Rent"]}))
    assert [warning.filename for warning in caught] == [__file__]
    assert coded.tolist() == [[0, 1, 0], *[[0, 0, 0]] * 3, [0, 0, 1]]


@models
@pytest.mark.parametrize("library", [lambda frame: frame, pl.from_pandas, pa.table])
@pytest.mark.parametrize("rows", [1, 30])
def test_a_frame_is_never_read_by_its_own_codes(model, library, rows):
    model.fit(FRAME.astype({"home": "category", "cars": "category"}), Y)
    new = FRAME[:rows].assign(home="rent", cars=2)
    categorical = new.astype({"home": pd.CategoricalDtype(["rent", "unused"]), "cars": "category"})
    assert_array_equal(answer(model, library(categorical)), answer(model, new))
    assert_array_equal(answer(model, new.assign(cars="2")), answer(model, new.assign(cars=2.0)))


@models
@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"customer {number}" for number in range(60)], "'extra' has 60 different values.*identifiers or free text"),
        (["?", *map(str, np.arange(59) / 2)], "'extra' holds numbers mixed with '\\?'"),
        (["1,5", "2,25"] * 30, "'extra' holds numbers as text"),
        ([np.inf] * 60, "infinity in row 0, column 'extra'"),
        ([1j] * 60, "Complex data not supported: column 'extra'"),
    ],
)
def test_columns_that_would_mislead_are_refused(model, values, message):
    with pytest.raises(ValueError, match=message):
        model.fit(FRAME.assign(extra=values), Y)


def test_too_many_levels_are_refused_before_they_are_coded():
    frame = pd.DataFrame({"town": [f"t{number % 50_000}" for number in range(200_000)]})
    with pytest.raises(ValueError, match=r"'town' has 50,000 levels.*max_levels"):
        synoro.SVC().fit(frame, np.arange(200_000) % 2)
    assert synoro.TableEncoder(max_levels=5).fit_transform(frame).shape == (200_000, 5)
    assert synoro.NearestNeighbors().fit(frame).kneighbors(frame[:1], 2)[1].tolist() == [[0, 50_000]]


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (FRAME.assign(age="old"), "'age' must hold numbers, but it holds 'old'"),
        (FRAME.assign(age=datetime(2020, 1, 1)), "'age' holds dates"),
        (pl.from_pandas(FRAME).lazy(), "collect"),
        (pd.concat([FRAME, FRAME["age"]], axis=1), "2 columns named 'age'"),
        (FRAME[:0], "0 sample"),
    ],
)
def test_tables_that_cannot_be_read_later(new, message):
    with pytest.raises(ValueError, match=message):
        synoro.SVC().fit(FRAME, Y).predict(new)


def test_dates_must_keep_their_kind_of_time_zone():
    frame = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=3)})
    schema, native = Schema.learn(frame)
    assert_array_equal(schema.read(frame.astype(str), "it"), native)
    with pytest.raises(ValueError, match="'when' has a time zone"):
        schema.read(frame.assign(when=frame["when"].dt.tz_localize("UTC")), "it")


def test_clean_input_is_not_copied():
    model = synoro.SVC()
    for X in rng.normal(size=(5, 3)), sparse.csr_array(np.eye(3)):
        assert rows_to_fit(model, X) is X
        assert rows_to_predict(model, X) is X


@models
def test_any_dtype_and_layout(model):
    X = rng.integers(100, size=(60, 3)).astype(float)
    expected = answer(model.fit(X, Y), X)
    odd = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    for form in (
        X.astype(np.uint8),
        X.astype(">f4"),
        X.astype(object),
        np.asfortranarray(X),
        X.repeat(2, 1)[:, ::2],
        odd,
    ):
        assert_allclose(answer(model.fit(form, Y), form), expected, atol=1e-12)


@pytest.mark.parametrize("library", [lambda frame: frame, pa.table])
@pytest.mark.parametrize(
    "values",
    [
        np.int8([0, 1, 10, 2]),
        2**53 + np.arange(4),
        np.float32([0.1, 0.2, 1, 3]),
        pd.date_range("2024", periods=4),
        pd.to_timedelta(range(4), "h"),
    ],
    ids=lambda values: str(values.dtype),
)
@pytest.mark.parametrize("other", [np.int8(1), 0.5])
def test_categories_of_any_type_read_alike_in_short_and_long_frames(library, values, other):
    frame = pd.DataFrame({"level": pd.Categorical.from_codes([0, 1, 2, 3, -1] * 8, values), "other": other})
    schema, native = Schema.learn(frame)
    assert_array_equal(np.isnan(native[:5, 0]), [0, 0, 0, 0, 1])
    for table in frame, frame[:5]:
        assert_array_equal(schema.read(library(table), "it"), native[: len(table)])


@pytest.mark.parametrize(
    ("values", "seconds"),
    [
        (["1970-01-01T02:00+02:00", "1970-01-01T04:00+03:00"], [0, 3600]),
        (pd.to_datetime(["1970-01-01 01:00", "1970-01-01 02:00"]).tz_localize(tzoffset(None, 3600)), [0, 3600]),
        (pd.period_range("1970-01-01", periods=2, freq="D"), [0, 86400]),
        ([time(0, 1), time(1)], [60, 3600]),
    ],
)
def test_other_forms_of_time(values, seconds):
    frame = pd.DataFrame({"when": values})
    encoder = synoro.TableEncoder(scale=None).fit(frame)
    assert encoder.transform(frame)[:, 0].tolist() == seconds


def test_greek_capitals_match_their_level():
    encoder = synoro.TableEncoder().fit([["Αθήνα"], ["Βόλος"]])
    assert encoder.transform([["Βόλος".upper().replace("Ό", "\u039f")]]).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (FRAME.assign(day=["2024-01-01", "2024-01-02", "n/a"] * 20), Y, "'day' must hold dates.*'n/a'"),
        (FRAME, pd.Series(pd.to_timedelta([None, *range(59)], "h")), "dates or durations"),
        (FRAME, pl.Series([None, *[timedelta(1)] * 59]), "dates or durations"),
        (FRAME.iloc[0], Y, "iloc"),
        (FRAME.to_dict("records"), Y, "data frame"),
    ],
)
def test_mistakes_are_named(X, y, message):
    with pytest.raises(ValueError, match=message):
        synoro.SVR().fit(X, y)


@pytest.mark.parametrize("model", [synoro.SVC(probability=True), synoro.KNeighborsClassifier()])
def test_an_error_in_a_later_batch_gives_the_true_row(monkeypatch, model):
    X = rng.normal(size=(60, 2))
    model.fit(X, Y)
    X[50, 1] = np.inf
    monkeypatch.setattr("synoro.tables.arrays.BATCH_VALUES", 60)
    with pytest.raises(ValueError, match="row 50, column 1"):
        model.predict(X)
