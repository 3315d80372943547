"""Dialects, headers, non-data rows and column types of delimited text."""

import bz2
import csv
import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import synoro as sy
from pandas.testing import assert_frame_equal
from synoro.io import _delimited, _source


@pytest.fixture
def read(tmp_path):
    def read_content(content, name="table.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return sy.read_table(tmp_path / name, **options)

    return read_content


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(_delimited, "BLOCK_BYTES", 1)


TABLES = {
    "runs of spaces and tabs": (
        ' 18.0   8\t"ford  torino"\n 15.5  12\t"vw"\n',
        [[18, 8, "ford  torino"], [15.5, 12, "vw"]],
    ),
    "doubled tab": ("1.5\t2\t3\n" * 5 + "2.5\t\t4\t5\n", [[1.5, 2, 3]] * 5 + [[2.5, 4, 5]]),
    "two integer columns": ("7 300\n12 450\n", [[7, 300], [12, 450]]),
    "bar inside a field": ("1,a|b,2.5\n2,c|d,3.5\n", [[1, "a|b", 2.5], [2, "c|d", 3.5]]),
    "decimal commas": ("1,5;2,25\n3,5;4,75\n", [[1.5, 2.25], [3.5, 4.75]]),
    "one column of decimal commas": ("price\n1,5\n2,25\n", [[1.5], [2.25]]),
    "spaces inside tab-separated text": ("road\tkm\nRoute 66\t5\nRoute 9\t7\n", [["Route 66", 5], ["Route 9", 7]]),
    "R row names": ('"kg" "town"\n"a" 4.5 "New York"\n"b" 6.5 "Rome"\n', [["a", 4.5, "New York"], ["b", 6.5, "Rome"]]),
    "R without quotes": ("kg n\nr1 4.5 1\nr2 6.5 2\n", [["r1", 4.5, 1], ["r2", 6.5, 2]]),
    "single quotes": ("a,b\n'x, y',1\n'it\\'s',2\n", [["x, y", 1], ["it's", 2]]),
    "apostrophes": ("a,b\n'90s,1\nO'Neil,2\n", [["'90s", 1], ["O'Neil", 2]]),
    "quotation in a field": (
        "a,b\n'90s,1\nsay 'hi' now,2\nboys',3\n",
        [["'90s", 1], ["say 'hi' now", 2], ["boys'", 3]],
    ),
    "backslash escapes": ('a,b\n"say \\"hi\\"",1\n"C:\\temp",2\n', [['say "hi"', 1], ["C:\\temp", 2]]),
    "backslash before a closing quote": ('a,b\n"C:\\",1\n"D:\\",2\n', [["C:\\", 1], ["D:\\", 2]]),
    "dashes as categories": ("a,b\nx,-\n-,-\ny,+\n", [["x", "-"], ["-", "-"], ["y", "+"]]),
    "hash as data": ("color,n\n#ff0000,1\n#00ff00,2\n", [["#ff0000", 1], ["#00ff00", 2]]),
    "last row named Max": ("name,won\nAnn,0\nBo,1\nMax,1\n", [["Ann", 0], ["Bo", 1], ["Max", 1]]),
    "unique first category": ("z,9\n" + "a,1\nb,2\n" * 9, [["z", 9]] + [["a", 1], ["b", 2]] * 9),
    "text row equal to the header": ("a,b\nx,y\na,b\nz,w\n", [["x", "y"], ["a", "b"], ["z", "w"]]),
}


@pytest.mark.parametrize("case", TABLES)
def test_rows_are_read_without_warning(case, read):
    content, expected = TABLES[case]
    assert read(content).to_numpy().tolist() == expected


HEADERS = {
    "years": ("land,2000,2005,2015\na,1,7,3\nb,9,2,5\n", ["land", "2000", "2005", "2015"]),
    "two years": ("land,2019,2020\na,1.5,7\nb,9,2\n", ["land", "2019", "2020"]),
    "dates": ("land,2024-01-01,2024-02-01\na,1,7\nb,9,2\n", ["land", "2024-01-01", "2024-02-01"]),
    "wavelengths": ("400,410,420\n0.5,0.7,0.1\n0.2,0.4,0.3\n", ["400", "410", "420"]),
    "years as data": ("a,1950,2001\nb,1960,1999\nc,1931,2010\n", ["column1", "column2", "column3"]),
    "savetxt with commas": ("# a,b\n1.5e+00,2.0e+00\n2.5e+00,4.0e+00\n", ["a", "b"]),
    "savetxt with spaces": ("# a b\n1.5e+00 2.0e+00\n2.5e+00 4.0e+00\n", ["a", "b"]),
    "unnamed index": (",name,town\n0,Ann,Rome\n1,Bo,Oslo\n", ["column1", "name", "town"]),
    "count as a name": ("# of rooms,price\n1,2\n3,4\n", ["# of rooms", "price"]),
    "two rows": (
        "id,Height,,Weight,\n,min,max,min,max\n1,2,3,4,5\n2,3,4,5,7\n",
        ["id", "Height min", "Height max", "Weight min", "Weight max"],
    ),
    "empty column": ("1,,2.5\n3,,4.5\n", ["column1", "column2", "column3"]),
}


@pytest.mark.parametrize("case", HEADERS)
def test_header_is_found(case, read):
    content, expected = HEADERS[case]
    assert list(read(content)) == expected


def test_sparse_first_row_is_data(read):
    assert read(",,7,\n" + "1.5,2,3,4\n" * 5).shape == (6, 4)


def test_orange_rows_declare_discrete_columns(read):
    with pytest.warns(UserWarning, match="Lines 2-3 are left out"):
        table = read("legs\tkg\ty\ndiscrete\tcontinuous\tno yes\n\t\tclass\n4\t1.5\tyes\n2\t2.5\tno\n")
    assert table.to_numpy().tolist() == [["4", 1.5, "yes"], ["2", 2.5, "no"]]


@pytest.mark.parametrize(
    ("content", "message", "options", "row_count"),
    [
        ("land,2020\na,5.5\nb,7.5\n", "Line 1 could be the header or data", {"header": 1}, 2),
        ("1.5,oops,3.5\n1.5,2,3\n2.5,3,4\n", "header=False", {"header": False}, 3),
        ("car,cyl,seats\nrx7,rotary,few\na,4,5\nb,6,7\n", "Line 2 could be data, units.*skip=", {"skip": [2]}, 2),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 has 2 fields.*skip=", {"skip": [3]}, 2),
        ("born,y\n7/16/62,1\n3/14/75,0\n", "'born'.*1962 or 2062.*century=", {"century": 1900}, 2),
        ("day,y\n23-01-25,1\n23-01-26,0\n23-02-27,0\n", "'day'.*text=", {"text": ["day"]}, 3),
    ],
)
def test_ambiguity_names_the_option_that_resolves_it(content, message, options, row_count, read):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert len(read(content, **options)) == row_count


def test_century_is_the_earliest_year(read):
    assert read("born,y\n7/16/30,1\n3/14/29,0\n", century=1930)["born"].dt.year.tolist() == [1930, 2029]


@pytest.mark.parametrize("footer", ["Total,6,4.50", "Total,6,1.5", "Mean,2,1.5\nMin,1,0.5\nMax,3,2.25", "Count,3,3"])
def test_summary_rows_that_equal_the_aggregate_are_removed(footer, read):
    with pytest.warns(UserWarning, match=r"Lines? 5.* left out as totals"):
        assert read(f"id,n,x\n1,1,0.5\n2,2,1.75\n3,3,2.25\n{footer}\n")["id"].tolist() == [1, 2, 3]


def test_subtotals_and_an_unlabeled_total_are_removed(read):
    with pytest.warns(UserWarning, match="Lines 4, 7-8 are left out as totals"):
        table = read("area,n\nNorth,1\nNorth,2\nNorth Total,3\nSouth,4\nSouth,5\nSouth Total,9\n,12\n")
    assert table["n"].tolist() == [1, 2, 4, 5]


def test_full_width_comments_are_not_the_header(read):
    with pytest.warns(UserWarning, match="Lines 1, 4 are left out"):
        assert list(read("# made today, by hand\na,b\n1,2\n# and, more\n3,4\n")) == ["a", "b"]


def test_total_that_differs_from_the_sum_is_kept_and_reported(read):
    with pytest.warns(UserWarning, match="Line 4 is kept as data"):
        assert len(read("firm,sales\nShell,5\nBP,4\nTotal,3\n")) == 3


@pytest.mark.usefixtures("small_blocks")
def test_skipped_lines_are_reported_across_blocks(read):
    rows = '1.5,"two\nlines"\n' * 400
    with pytest.warns(UserWarning, match="Lines 1, 803, 1604-1605, 2407 are left out"):
        table = read(f"Title\na,b\n{rows}# note\n{rows}a,b\n,\n\n{rows}Source: a survey\n")
    assert table.to_numpy().tolist() == [[1.5, "two\nlines"]] * 1200


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("last_row", "message"),
    [('2.5,"cut', "has a quote"), ('2.5,"a"b', "has a quote"), ("2.5", "has 1 field"), ("oops,x", "has 'oops'")],
)
@pytest.mark.parametrize("row_count", [5, 2000])
def test_invalid_last_row_is_rejected_at_any_size(row_count, last_row, message, read):
    with pytest.raises(ValueError, match=f"Line {row_count + 2:,} {message}"):
        read("a,b\n" + "1.5,x\n" * row_count + last_row + "\n")


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(("last", "first"), [("01234", "20"), ("0x1F", "20"), ("2.5", 20.0), ("9" * 20, "20")])
def test_late_value_changes_the_type_of_its_column_only(last, first, read):
    table = read("a,b,c\n" + "20,1.5,x\n" * 2000 + f"{last},1.5,x\n")
    assert table.iloc[0].tolist() == [first, 1.5, "x"]
    assert table["a"].iloc[-1] == type(first)(last)


@pytest.mark.usefixtures("small_blocks")
def test_comment_sends_only_its_block_to_the_csv_module(read, monkeypatch):
    read_rows = _delimited._Parser._read_rows
    calls = []
    monkeypatch.setattr(_delimited._Parser, "_read_rows", lambda *arguments: calls.append(1) or read_rows(*arguments))
    with pytest.warns(UserWarning, match="Line 5002 is left out"):
        assert len(read("a,b\n" + "1.5,x\n" * 5000 + "# end\n")) == 5000
    assert len(calls) == 1


COLUMNS = {
    "NA among country codes": (["US", "NA", "DE"], ["US", "NA", "DE"]),
    "NA among words": (["red", "NA", "blue"], ["red", None, "blue"]),
    "word among few integers": (["2", "4", "2", "4", "more"],) * 2,
    "identifiers": ([*map(str, range(536365, 536465)), "C536379"],) * 2,
    "versions": (["1.2.10", "1.3.11"],) * 2,
    "sort codes": (["20-45-67", "40-11-18"],) * 2,
    "lakhs": (["1,23,456.5", "999"], [123456.5, 999]),
    "times": (["8:30", "12:05:10 AM", "37:00"], list(map(pd.Timedelta, ["8h30min", "5min10s", "37h"]))),
    "short dotted dates": (["03.04.23", "05.04.23"], [pd.Timestamp(2023, 4, 3), pd.Timestamp(2023, 4, 5)]),
    "dates with a clock": (
        ["3/14/2023 1:05 PM", "Mar 2, 2023"],
        [pd.Timestamp(2023, 3, 14, 13, 5), pd.Timestamp(2023, 3, 2)],
    ),
}


@pytest.mark.parametrize("case", COLUMNS)
def test_column_values(case, read):
    cells, expected = COLUMNS[case]
    column = read("x\ty\n" + "".join(f"{cell}\t1\n" for cell in cells))["x"]
    assert column.astype(object).where(column.notna(), None).tolist() == expected


def test_two_decimal_separators_in_one_column_are_rejected(read):
    with pytest.raises(ValueError, match="Line 3 has '2,5'"):
        read("x;y\n" + "".join(f"{2 * n + 1}.5;a\n{2 * n + 2},5;b\n" for n in range(20)))


def make_zip(*contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for index, content in enumerate(contents):
            archive.writestr(f"data/{index}.csv", content)
    return buffer.getvalue()


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, make_zip])
def test_compressed_file_is_read_within_the_size_limit(compress, read, monkeypatch):
    content = compress(b"a,b\n" + b"1,x\n" * 1000)
    assert read(content).shape == (1000, 2)
    with pytest.raises(ValueError, match="not a complete"):
        read(content[:-9])
    monkeypatch.setattr(_source, "MAX_TABLE_BYTES", 1000)
    with pytest.raises(ValueError, match="when decompressed, and the limit is 1,000"):
        read(content)


def test_zip_of_several_files_is_rejected(read):
    with pytest.raises(ValueError, match="zip archive of 2 files"):
        read(make_zip("a\n1\n", "b\n2\n"))


@pytest.mark.parametrize(("text", "encoding"), [("crème brûlée à Genève", "cp1252"), ("Καλημέρα στην Αθήνα", "cp1253")])
def test_guessed_code_page_is_named(text, encoding, read):
    content = ("a,b\n" + f"{text},1\n" * 20).encode(encoding)
    with pytest.warns(UserWarning, match=f"read as {encoding}.*encoding="):
        assert read(content)["a"][0] == text
    assert read(content, encoding=encoding)["a"][0] == text


def test_utf8_after_a_long_ascii_prefix_is_not_a_guess(read):
    assert read("a,b\n" + "Paris,1\n" * 40_000 + "Αθήνα,2\n")["a"].iloc[-1] == "Αθήνα"


def make_random_table(rng):
    row_count = rng.choice([3, 20, 400])
    texts = ["New York", "Paris, TX", 'a "b" c', "O'Neil", "x;y", "p|q", "Ζάκυνθος", "#tag", "Max", "a\nb"]
    generators = [
        lambda: rng.integers(-5000, 5000, row_count),
        lambda: rng.integers(0, 2, row_count),
        lambda: rng.integers(0, 10**5, row_count) / 1000 + 0.0005,
        lambda: np.where(np.arange(row_count) % 7 == 2, np.nan, rng.normal(size=row_count)),
        lambda: rng.choice(texts, row_count),
        lambda: rng.random(row_count) < 0.5,
        lambda: pd.Timestamp("2001-01-01").as_unit("us") + pd.to_timedelta(rng.integers(0, 9000, row_count), "D"),
    ]
    kinds = [2, *rng.integers(len(generators), size=rng.integers(1, 6))]
    return pd.DataFrame({f"name{index}": generators[kind]() for index, kind in enumerate(rng.permutation(kinds))})


def write_in_random_dialect(table, rng):
    sep = str(rng.choice(list(",;\t| ")))
    has_header = rng.random() < 0.7
    has_escapes = rng.random() < 0.2
    text = table.to_csv(
        index=False,
        header=has_header,
        sep=sep,
        decimal="," if sep in ";\t" and rng.random() < 0.5 else ".",
        na_rep=str(rng.choice(["NA", "?"] if sep == " " else ["", "NA", "?"])),
        date_format=str(rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"])),
        quoting=int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        doublequote=not has_escapes,
        escapechar="\\" if has_escapes else None,
        lineterminator=str(rng.choice(["\n", "\r\n"])),
    )
    preamble = str(rng.choice(["", "", "# exported by hand, on a Monday in May\n", "Annual report\n\n"])) * has_header
    content = (preamble + text + str(rng.choice(["", "\n", "# end\n"]))).encode(
        rng.choice(["utf-8", "utf-8-sig", "utf-16"])
    )
    return content, list(table) if has_header else [f"column{index + 1}" for index in range(table.shape[1])]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.filterwarnings("ignore:Lines? .* left out")
@pytest.mark.parametrize("seed", range(150))
def test_random_table_in_random_dialect_is_read_exactly_or_reported_as_ambiguous(seed, read):
    rng = np.random.default_rng(seed)
    table = make_random_table(rng)
    content, names = write_in_random_dialect(table, rng)
    try:
        actual = read(content)
    except ValueError as error:
        if "is ambiguous. Give dayfirst=" not in str(error):
            raise
    else:
        assert_frame_equal(actual, table.set_axis(names, axis=1), check_exact=True)
