"""Rows and values that could be data are kept, or rejected with the option that settles them."""

import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import synoro as sy


@pytest.fixture
def read(tmp_path):
    def read_text(content, **options):
        (tmp_path / "table.txt").write_bytes(content.encode())
        return sy.read_table(tmp_path / "table.txt", **options)

    return read_text


NUMERIC_ROWS = "1,2.5,7\n2,3.5,8\n3,4.5,5\n"
NAMED_ROWS = "Ann,2.5,7\nBo,3.5,8\nCy,4.5,5\n"


@pytest.mark.parametrize(
    "text",
    [
        "Field trial,,\n" + NUMERIC_ROWS,
        "Trial,,\n1.5,2.5,7\n2.5,3.5,8\n3.5,4.5,5\n",
        "Trial,,\n,,\n" + NAMED_ROWS,
        "Trial,,\nSecond season,,\n\n" + NAMED_ROWS,
    ],
)
def test_padded_title_above_headerless_table_is_skipped(read, text):
    with pytest.warns(UserWarning, match="Lines? 1"):
        assert read(text)["column2"].tolist() == [2.5, 3.5, 4.5]


def test_title_above_headerless_sheet_is_skipped(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["Trial"], [], ["a", 1.5], ["b", 2.5]):
        workbook.active.append(row)
    workbook.save(tmp_path / "table.xlsx")
    with pytest.warns(UserWarning, match="Line 1"):
        assert sy.read_table(tmp_path / "table.xlsx").to_numpy().tolist() == [["a", 1.5], ["b", 2.5]]


@pytest.mark.parametrize(
    ("text", "row_count"),
    [
        ("Mary Jo,,\n" + NAMED_ROWS, 4),
        ("many,,\n" + NUMERIC_ROWS, 4),
        ("0,1,2\n2,0,1\n1,1,0\n", 3),
        ("5,10,15\n5.5,11,16\n6,12.5,15.5\n", 3),
        ("a,1850,2000\nb,1200,2050\nc,1900,900\n", 3),
        ("".join(f"{'+-'[index % 2]},gene{index},acg{index}t\n" for index in range(30)), 30),
    ],
)
def test_ambiguous_first_row_is_rejected_until_header_is_given(read, text, row_count):
    with pytest.raises(ValueError, match=r"Line 1 could be.*header=False"):
        read(text)
    assert len(read(text, header=False)) == row_count


@pytest.mark.parametrize("column_count", [1, 2, 3, 6])
def test_pandas_default_names_are_the_header(read, column_count):
    frame = pd.DataFrame(np.random.default_rng(0).random((12, column_count)))
    assert read(frame.to_csv()).iloc[:, 1:].to_numpy().tolist() == frame.to_numpy().tolist()


@pytest.mark.parametrize(
    ("text", "row_count"),
    [
        ("Dee,,\n" + NAMED_ROWS, 4),
        ("name,a,b\n" + NAMED_ROWS + "*Dee,,\n", 4),
        ("doors,price\n" + "2,1.5\n4,2.5\n3,4.5\nmore,3.5\n" * 3 + "more,\n", 13),
    ],
)
def test_row_with_only_its_first_cell_is_kept(read, text, row_count):
    assert len(read(text)) == row_count


def test_second_row_with_word_in_declared_text_column_is_kept(read):
    assert read("size,kg\nlarge,\n1,2.5\n2,3.5\n3,1.5\n", text=["size"])["size"].tolist() == ["large", "1", "2", "3"]


def test_detection_limits_are_not_units(read):
    with pytest.raises(ValueError, match="Line 2"):
        read("lead,zinc\n<0.5,<0.1\n1.5,2.5\n2.5,3.5\n3.5,1.5\n")


def test_hash_marks_before_values_are_not_a_comment(read):
    text = "km,kg\n1.5,2\n####,3\n2.5,4\n3.5,6\n"
    with pytest.raises(ValueError, match="Line 3 has '####'"):
        read(text)
    assert read(text, missing=["####"])["kg"].tolist() == [2, 3, 4, 6]


def test_table_above_another_is_not_skipped_as_titles(read):
    with pytest.raises(ValueError, match="Lines 2 to 3 hold data"):
        read("a,b\n1,2\n3,4\n\nc,d,e\n" + NUMERIC_ROWS)


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_escaped_delimiter_is_part_of_its_field(read, delimiter):
    rows = [[f"left{delimiter}right" if index == 3 else "plain", index] for index in range(9)]
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONE, escapechar="\\").writerows([["a", "b"], *rows])
    assert read(file.getvalue()).to_numpy().tolist() == rows


def test_backslash_that_ends_a_path_is_not_an_escape(read):
    assert read("path,n\nC:\\a\\,1\nC:\\b,2\n")["path"].tolist() == ["C:\\a\\", "C:\\b"]


def test_rare_doubled_tab_separates_once(read):
    text = "".join(f"{index}.5\t{chr(9) * (index == 40)}{index}\t1\n" for index in range(80))
    assert read(text)["column2"].tolist() == list(range(80))


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (pd.Index([5, 9, 6], name="a"), {"a": [1, 2, 7], "a (2)": [5, 9, 6]}),
        (pd.RangeIndex(3, name="a"), {"a": [1, 2, 7], "a (2)": [0, 1, 2]}),
        (pd.Index([1, 2, 7], name="a"), {"a": [1, 2, 7]}),
        (pd.Index([5, 9, 6]), {"a": [1, 2, 7]}),
    ],
)
def test_parquet_index_named_like_a_column_is_kept_unless_it_is_a_copy(tmp_path, index, expected):
    pd.DataFrame({"a": [1, 2, 7]}, index).to_parquet(tmp_path / "table.parquet")
    assert sy.read_table(tmp_path / "table.parquet").to_dict("list") == expected


def test_parquet_duplicate_names_are_numbered(tmp_path):
    pq.write_table(pa.table([[1], [2]], names=["a", "a"]), tmp_path / "table.parquet")
    assert sy.read_table(tmp_path / "table.parquet", missing=["0"]).to_dict("list") == {"a": [1], "a (2)": [2]}


def test_missing_token_does_not_round_long_integers(tmp_path):
    pd.DataFrame({"id": [2**53 + 1, -9]}).to_parquet(tmp_path / "table.parquet")
    assert sy.read_table(tmp_path / "table.parquet", missing=["-9"])["id"].dropna().tolist() == [2**53 + 1]


def test_missing_token_with_thousands_does_not_match_a_fraction(read):
    assert read("a\tb\n9.999\t1\n9,999\t2\n0.5\t3\n", missing=["9,999"])["a"].dropna().tolist() == [9.999, 0.5]


def test_libsvm_index_above_the_column_limit_costs_one_column(read):
    expected = {"x2": [1, 0], "x2000000000": [0, 4], "label": [1, 0]}
    assert read("1 2:1\n0 2000000000:4\n").to_dict("list") == expected


def test_libsvm_suffix_rules_out_times_of_day(tmp_path):
    (tmp_path / "table.libsvm").write_text("1 1:30\n0 2:45\n")
    assert sy.read_table(tmp_path / "table.libsvm").to_numpy().tolist() == [[30, 0, 1], [0, 45, 0]]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("line_count", [7, 70, 700])
def test_long_quoted_documents_stay_in_their_rows(read, delimiter, line_count):
    document = "\n".join(f'line {index}, which says "no"; # end' for index in range(line_count))
    frame = pd.DataFrame({"document": [f"{document} {index}" for index in range(20)], "topic": range(20)})
    assert read(frame.to_csv(index=False, sep=delimiter)).to_dict("list") == frame.to_dict("list")


def test_subtotal_is_kept_unless_the_table_ends_with_a_verified_total(read):
    text = "item,amount\ncash,40\nTotal assets,40\nloans,25\nfees,9\nTotal staff,12\n"
    with pytest.warns(UserWarning, match="Line 6 is kept"):
        assert read(text)["amount"].tolist() == [40, 40, 25, 9, 12]
