"""Workbooks, Parquet, ARFF, KEEL and LIBSVM files."""

from datetime import datetime, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
import synoro as sy
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from synoro.io._files import atomic_write


@pytest.fixture
def read_text(tmp_path):
    def read(text, **options):
        (tmp_path / "table").write_text(text)
        return sy.read_table(tmp_path / "table", **options)

    return read


@pytest.fixture
def read_sheet(tmp_path):
    def read(rows, merged=(), cells=(), **options):
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        for reference in merged:
            workbook.active.merge_cells(reference)
        for reference in cells:
            workbook.active[reference] = "x"
        workbook.save(tmp_path / "table.xlsx")
        return sy.read_table(tmp_path / "table.xlsx", **options)

    return read


def test_sheet_keeps_typed_cells(read_sheet):
    rows = [
        [1.234, 7, True, datetime(2024, 2, 1, 8, 30), time(8, 30, 15), timedelta(hours=37), "1,5"],
        [2.345, 8, False, datetime(2024, 3, 1), time(0, 0), timedelta(minutes=5), "2,5"],
    ]
    table = read_sheet([list("abcdefg"), *rows])
    assert [dtype.kind for dtype in table.dtypes] == list("fibMmmf")
    assert table.iloc[0].tolist() == [*rows[0][:4], timedelta(seconds=30615), timedelta(hours=37), 1.5]


def test_typed_number_keeps_its_value_among_text(read_sheet):
    rows = [["a", "b", "c"], [1.234, 1.234, "0,5"], ["7", "x", "1,5"], [2.345, "y", "2,5"]]
    assert read_sheet(rows).iloc[0].tolist() == [1.234, "1.234", 0.5]


def test_sheet_joins_merged_group_names(read_sheet):
    rows = [["id", "Size", None, "Price", None, None], [None, "width", "height", "net", "gross", "y"]]
    table = read_sheet([*rows, [1, 2, 3, 4, 5, "a"], [2, 4, 3, 1, 5, "b"]], merged=["A1:A2", "B1:C1", "D1:E1"])
    assert list(table) == ["id", "Size width", "Size height", "Price net", "Price gross", "y"]


@pytest.mark.parametrize(
    ("upper", "lower", "expected"),
    [
        ([None, 2019, None, 2020, None], ["land", "a", "b", "a", "b"], ["2019 a", "2019 b", "2020 a", "2020 b"]),
        (["land", "a", None, "b", None], [None, 2019, 2020, 2019, 2020], ["a 2019", "a 2020", "b 2019", "b 2020"]),
        ([None, "A", None, "B", None], ["land", "p", "q", "r", "s"], ["A p", "A q", "B r", "B s"]),
    ],
)
@pytest.mark.parametrize("merged", [[], ["B1:C1", "D1:E1"]])
def test_sheet_joins_a_two_row_header(upper, lower, expected, merged, read_sheet):
    table = read_sheet([upper, lower, ["x", 1.5, 2, 3, 1], ["y", 4, 5, 1, 2]], merged=merged)
    assert list(table) == ["land", *expected]


def test_sheet_does_not_join_a_merged_title(read_sheet):
    with pytest.warns(UserWarning, match="Line 1 is left out"):
        assert list(read_sheet([["Sales"], ["a", "b"], [1, 2], [3, 4]], merged=["A1:B1"])) == ["a", "b"]


@pytest.mark.parametrize("reference", ["XFD2", "A1000000", "XFD4000"])
def test_distant_cell_is_removed_and_reported(reference, read_sheet):
    with pytest.warns(UserWarning, match=reference):
        assert read_sheet([["a", "b"], [1, 2], [3, 4]], cells=[reference]).to_numpy().tolist() == [[1, 2], [3, 4]]


def test_oversized_sheet_is_not_called_damaged(read_sheet):
    with pytest.raises(ValueError, match="cells in a sheet's range, and the limit is"):
        read_sheet([["a", "b"], [1, 2]], cells=[f"XFD{1_000_000 + row}" for row in range(20)])


def test_parquet_keeps_nullable_types_and_a_named_range_index(tmp_path):
    columns = {
        "id": pd.array([2**62 + 1, None], "Int64"),
        "n": pd.array([None, 3], "UInt8"),
        "b": pd.array([True, None]),
    }
    frame = pd.DataFrame(columns, pd.RangeIndex(1990, 2000, 5, name="year"))
    frame.to_parquet(tmp_path / "table")
    assert_frame_equal(sy.read_table(tmp_path / "table"), frame.reset_index()[[*columns, "year"]])


def test_arff_takes_wekas_separators_and_multiline_declarations(read_text):
    table = read_text("@relation r\n@attribute x REAL\n@attribute c\n{ a b,\n c }\n@data\n1 a\n2,\tb,\n3,,c\n")
    assert table.to_numpy().tolist() == [[1, "a"], [2, "b"], [3, "c"]]


def test_arff_takes_unquoted_categories_with_spaces(read_text):
    table = read_text("@relation r\n@attribute c {New York, Rome}\n@attribute x real\n@data\nNew York,1\n")
    assert table["c"].cat.categories.tolist() == ["New York", "Rome"]


def test_arff_dates_follow_java(read_text):
    header = "@relation r\n@attribute a date\n@attribute b date dd/MM/yy\n@data\n"
    table = read_text(header + "2020-01-01T12:00:00+02:00,01/02/68\n2020-07-01T12:00:00+03:00,01/02/20\n")
    assert table["a"].dt.hour.tolist() == [10, 9]
    assert table["b"].dt.year.tolist() == [1968, 2020]


def test_keel_names_its_target_and_missing_values(read_text):
    header = "@relation r\n@attribute c{a,b}\n@attribute x integer[0, 9]\n@inputs x\n@output c\n@data\n"
    table = read_text(header + "a, 1\nb, <null>\n")
    assert table.attrs["target"] == "c"
    assert_array_equal(table["x"], [1, np.nan])


def test_large_sparse_arff_stays_sparse(read_text):
    attributes = "".join(f"@attribute w{index} {'numeric' if index % 2 else '{0,1}'}\n" for index in range(900))
    rows = "".join(f"{{{row % 900} 1{', 900 yes' * (row % 2)}}}\n" for row in range(20_000))
    table = read_text(f"@relation r\n{attributes}@attribute y {{no,yes}}\n@data\n{rows}")
    assert table.memory_usage().sum() < 10**6
    assert_array_equal(table.drop(columns="y").sparse.to_coo().tocsr().indices, np.arange(20_000) % 900)
    assert table["y"][:2].tolist() == ["no", "yes"]


def test_libsvm_takes_comments_and_empty_rows(read_text):
    assert read_text("# made by hand\n1 # all zero\n\n0\n-1 2:3 # why\n").to_numpy().tolist() == [
        [0, 0, 1],
        [0, 0, 0],
        [0, 3, -1],
    ]


def test_libsvm_with_a_high_index_omits_unused_columns(read_text):
    assert list(read_text("1 1:1 200000:2\n0 7:1\n")) == ["x1", "x7", "x200000", "label"]


@pytest.mark.parametrize("text", ["1,3 1:0.5 2:1\n2 1:1\n", " 1:0.5 2:1\n1,2 1:1\n"])
def test_multilabel_libsvm_is_rejected(text, read_text):
    with pytest.raises(ValueError, match=r"Line 1 .*Multi-label"):
        read_text(text)


def test_times_after_a_number_are_not_libsvm(read_text):
    assert read_text("1 10:30\n2 11:45\n")["column2"][1] == timedelta(hours=11, minutes=45)


def test_failed_write_names_the_output_path(tmp_path):
    with pytest.raises(OSError, match=r"No space left.*out\.csv"), atomic_write(tmp_path / "out.csv"):
        raise OSError(28, "No space left on device")
    assert list(tmp_path.iterdir()) == []
