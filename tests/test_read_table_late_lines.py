"""Lines that need another reading, within the inference sample and after it."""

import pytest
import synoro as sy

pytestmark = pytest.mark.parametrize("row_count", [5, 500])


def read_lines(tmp_path, lines):
    (tmp_path / "table.txt").write_text("\n".join(lines) + "\n")
    return sy.read_table(tmp_path / "table.txt")


def make_lines(row_count, delimiter=","):
    return [f"n{delimiter}name", *(f"{index}{delimiter}word" for index in range(row_count))]


def test_stray_quotes_do_not_merge_rows(tmp_path, row_count):
    with pytest.raises(ValueError, match=f"Line {row_count + 2} opens a quote that joins 3 complete rows"):
        read_lines(tmp_path, [*make_lines(row_count), '7,"', "8,other", '9,"'])


def test_stray_quotes_between_tabs_are_text(tmp_path, row_count):
    table = read_lines(tmp_path, [*make_lines(row_count, "\t"), '7\t"open', "8\tother", '9\tclosed"'])
    assert table["name"].tolist()[row_count:] == ['"open', "other", 'closed"']


def test_quoted_text_may_span_lines_with_delimiters(tmp_path, row_count):
    table = read_lines(tmp_path, [*make_lines(row_count), '7,"first', 'second, third"'])
    assert table["name"].tolist()[row_count:] == ["first\nsecond, third"]


def test_escaped_delimiter_is_read(tmp_path, row_count):
    assert read_lines(tmp_path, [*make_lines(row_count), r"7,a\,b"])["name"].iloc[-1] == "a,b"


def test_empty_line_in_one_column_is_reported(tmp_path, row_count):
    with pytest.warns(UserWarning, match=f"Line {row_count + 2} is left out"):
        assert len(read_lines(tmp_path, ["n", *map(str, range(row_count)), "", "7", ""])) == row_count + 1
