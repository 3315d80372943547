import re
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
import synoro as sy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from processes import linux_only, run
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from synoro.io._layout import SAMPLE_ROWS

NAMES = ["πόλη", "ηλικία", "υπόλοιπο", "opened", "class"]
CITIES = ["Αθήνα", "Θεσσαλονίκη", "Νέα Σμύρνη", "Πάτρα"]


def clean_table(rows):
    row = np.arange(rows)
    columns = [np.take(CITIES, row % 4), 20 + row * 7 % 50, (row * 104729 % 900001 - 450000) / 100]
    columns += [pd.date_range("2024-01-10", periods=rows, freq="3D", unit="us"), np.where(row % 3, "good", "bad")]
    frame = pd.DataFrame(dict(zip(NAMES, columns, strict=True)))
    frame.loc[2, NAMES[2]] = np.nan
    return frame


def spelt(frame, sep=",", number="{}".format, date="%Y-%m-%d", gap="", cell="{}".format):
    def text(value):
        if isinstance(value, float):
            return gap if np.isnan(value) else number(value)
        return value.strftime(date) if isinstance(value, datetime) else str(value)

    return "".join(sep.join(cell(text(value)) for value in row) + "\n" for row in [list(frame), *frame.to_numpy()])


def european(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return sy.read_table(tmp_path / name, **options)

    return read


SAVED_AS = {
    "clean": spelt,
    "tabs": lambda table: spelt(table, "\t"),
    "bars": lambda table: spelt(table, "|"),
    "decimal commas": lambda table: spelt(table, ";", european, "%d/%m/%Y"),
    "thousands": lambda table: spelt(table, ",", "{:,.2f}".format, "%m/%d/%y", cell='"{}"'.format),
    "accounts": lambda table: spelt(table, "\t", lambda v: f"(${-v:,.2f})" if v < 0 else f"${v:,.2f}", "%d %b %Y"),
    "euros": lambda table: spelt(table, ";", lambda v: f"{european(v)}\u00a0€".replace("-", "\u2212"), "%d.%m.%Y"),
    "padded": lambda table: spelt(table, cell=" {}\u00a0 ".format),
    "padded quotes": lambda table: spelt(table, cell=' "{}" '.format),
    **{f"gap {gap}": lambda table, gap=gap: spelt(table, gap=gap) for gap in ("?", "NA", "#N/A", "null", "-")},
    **{
        code: lambda table, code=code: spelt(table).encode(code)
        for code in ("utf-8-sig", "utf-16", "utf-16-be", "cp1253")
    },
    "windows": lambda table: spelt(table).replace("\n", "\r\n").rstrip(),
    "old mac": lambda table: spelt(table).replace("\n", "\r"),
    "sep line": lambda table: "sep=;\n" + spelt(table, ";"),
    "titles": lambda table: "Loans of 2024\nAuthor,Credit office\n\n" + spelt(table),
    "padded titles": lambda table: "Loans of 2024,,,,\n,,,,\nWho,,What,,\n" + spelt(table),
    "empty rows": lambda table: spelt(table).replace("\n", "\n\n,,,,\n   \n", 3) + "\n\n",
    "a long preamble": lambda table: "# a note, and more\n\n" * 300 + spelt(table),
    "comments and rules": lambda table: "# exported\n" + spelt(table).replace("\n", "\n---,---,---,---,---\n", 1),
    "every row ends in a separator": lambda table: spelt(table).replace("\n", ",\n"),
    "data rows end in a separator": lambda table: spelt(table).replace("\n", ",\n").replace(",\n", "\n", 1),
    "one row ends in a separator": lambda table: spelt(table).rstrip() + ",\n",
    "names again": lambda table: spelt(table[:5]) + spelt(table[5:]),
}


@pytest.mark.parametrize("rows", [12, SAMPLE_ROWS + 50])
@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.filterwarnings("ignore:Lines? .* left out", "ignore:The file is not Unicode")
def test_files_as_people_save_them_give_the_clean_table(way, rows, read):
    assert_frame_equal(read(SAVED_AS[way](clean_table(rows))), clean_table(rows), check_exact=True)


@pytest.mark.parametrize("extra", ["Total,502,,,", "Source: the credit office", "Σύνολο,502,,,"])
def test_a_total_or_a_note_is_left_out_and_named(extra, read):
    with pytest.warns(UserWarning, match="Line 14 is left out"):
        assert_frame_equal(read(spelt(clean_table(12)) + extra), clean_table(12))


def test_a_row_of_units_is_left_out_and_named(read):
    with pytest.warns(UserWarning, match="Line 2 is left out"):
        assert_frame_equal(read(spelt(clean_table(12)).replace("\n", "\n,years,€,,\n", 1)), clean_table(12))


def test_types_come_from_every_row(read):
    table = read(
        "n,level,zip,long,flag,share\n"
        + "7,None,01234,12345678901234567891,TRUE,5%\n" * 500
        + "1.5,x,99,1,false,7.5%\n"
    )
    assert table.iloc[0].tolist() == [7.0, "None", "01234", "12345678901234567891", True, 0.05]
    assert table.iloc[-1].tolist() == [1.5, "x", "99", "1", False, 0.075]


def test_columns_without_names_or_with_the_same(read):
    assert list(read("1,2.5,a\n2,3.5,b\n")) == ["column1", "column2", "column3"]
    assert list(read(",a,a\n0,1,2\n1,3,4\n")) == ["column1", "a", "a (3)"]
    assert list(read("land,2021,2022,2023\nx,1,5,2\ny,3,4,9\n")) == ["land", "2021", "2022", "2023"]
    assert read("A11 6 1169\nA12  48 5951\n", "german.data").shape == (2, 3)
    assert read("city\nNew York\nSan Juan\n")["city"].tolist() == ["New York", "San Juan"]


def test_names_that_are_numbers_or_missing(read):
    assert list(read("firm,2023,2022,class\n" + "a,1,5,good\nb,3,4,bad\n" * 4)) == ["firm", "2023", "2022", "class"]
    assert list(read("name,age,,\nAnn,30,x,good\nBob,31,y,bad\n")) == ["name", "age", "column3", "column4"]


def test_rows_that_only_look_odd_are_kept(read):
    table = read("name,age,pay\nAnn,unknown,unknown\nBo,30,1\nAl,31,2\nCy Po,,\n", missing=["unknown"])
    assert table["name"].tolist() == ["Ann", "Bo", "Al", "Cy Po"]


def test_several_rows_of_totals(read):
    with pytest.warns(UserWarning, match="left out"):
        assert len(read("name,pay\nAnn,1\nBo,2\nTotal pay,3\nAverage,1.5\n")) == 2


def test_long_identifiers_keep_their_digits_beside_a_gap(read):
    assert read("id,a\n123456789012345678,1\n,2\n123456789012345679,3\n")["id"][2] == 123456789012345679


def test_units_and_strays_among_them(read):
    assert read("a,b\n80 kg,2 doors\n70.5 kg,4 doors\n").iloc[0].tolist() == [80, "2 doors"]
    for cell, stray in ("${}.50", "$ -"), ("{}%", "unknown"), ("{} kg", "5 lb"):
        with pytest.raises(ValueError, match=f"Line 32 has '{re.escape(stray)}'"):
            read("a,b\n" + "".join(f"{cell.format(row + 1)},x\n" for row in range(30)) + f"{stray},x\n")


def test_short_years_have_one_rule(read):
    table = read("a,b\n25-Mar-75,25/03/75\n25-Mar-28,25/03/28\n")
    assert table["a"].dt.year.tolist() == table["b"].dt.year.tolist() == [1975, 2028]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_missing_and_text_apply_to_every_format(kind, tmp_path):
    getattr(pd.DataFrame({"a": [1.5, -999.0], "zip": [10115, 20095]}), f"to_{kind}")(tmp_path / "t", index=False)
    table = sy.read_table(tmp_path / "t", missing=["-999"], text=["zip"])
    assert table.fillna({"a": 0}).to_numpy().tolist() == [[1.5, "10115"], [0, "20095"]]
    with pytest.raises(ValueError, match="text names 'typo'"):
        sy.read_table(tmp_path / "t", text=["typo"])


def test_a_sheets_merged_cells_and_typed_fractions(tmp_path):
    book = openpyxl.Workbook()
    for row in ["region", "real", "typed"], ["north", 1.234, "2,500"], [None, 1.5, "3,250"]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "t.xlsx")
    table = sy.read_table(tmp_path / "t.xlsx", decimal=",")
    assert table.to_numpy().tolist() == [["north", 1.234, 2.5], ["north", 1.5, 3.25]]


def test_a_texts_own_quotes_in_a_file_of_tabs(read):
    table = read('ham\t"Hello" she said\nspam\t"win\nham\tok"\n', "messages")
    assert table["column2"].tolist() == ['"Hello" she said', '"win', 'ok"']


@pytest.mark.parametrize(
    ("content", "message", "options", "values"),
    [
        ("a;b\n1,234;x\n2,500;y\n", "Line 2 has '1,234'.*decimal=", {"decimal": ","}, [1.234, 2.5]),
        ("a;b\n1.234;x\n2.500;y\n", "Line 2 has '1.234'.*decimal=", {"decimal": ","}, [1234, 2500]),
        ("a,b\n01/02/2024,x\n", "'01/02/2024'.*dayfirst=", {"dayfirst": True}, [datetime(2024, 2, 1)]),
        (
            "a,b\n1.5,x\n2.5,x\nrefused,y\n4,y\n5,y\n",
            "Line 4 has 'refused'.*missing=",
            {"missing": ["refused"]},
            [1.5, 2.5, 4, 5],
        ),
        ("a,b\n1.5,x\n2.5,x\n2.5b,y\n4,y\n5,y\n", "Line 4 .*text=", {"text": ["a"]}, ["1.5", "2.5", "2.5b", "4", "5"]),
        ("x,y\n", "header=False", {"header": False}, ["x"]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(content, message, options, values, read):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert read(content, **options).iloc[:, 0].dropna().tolist() == values


def test_another_column_can_settle_the_decimal_mark(read):
    assert read("a;b\n1.234;0,5\n2.500;7\n")["a"].tolist() == [1234, 2500]
    assert read("a;b\n1.234;0.5\n2.500;7\n")["a"].tolist() == [1.234, 2.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n\n", "no rows"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 has 2 fields"),
        ("a,b,c\n" + "1,2,3\n" * 300 + "4,5,6,7\n", "Line 302 has 4 fields"),
        ("a,b\n" + "1,2,3\n" * 300, "Line 2 has 3 fields"),
        ("a,b\n" + "1,x\n" * 300 + '2,"y\n3,z\n', "Line 302 has a quote"),
        ("a,b\n2024-01-31,1\n2024-02-30,2\n", "Line 3 has '2024-02-30'"),
        (b"\x1f\x8b\x08\x00", "compressed"),
        (b"PAR1" + bytes(20), "not a complete Parquet"),
        (b"PK\x03\x04" + bytes(20), "not a complete workbook"),
        ("," * 300_000 + "1\n", "limit is 250,000"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_bad_file_names_the_cause(content, message, read):
    with pytest.raises(ValueError, match=f"Cannot read .*table.csv.*{message}"):
        read(content)


@given(
    st.lists(
        st.tuples(st.floats(allow_nan=False), st.integers(-(2**63), 2**63 - 1), st.text(",;\"' \n\tλx", max_size=6)),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from([1, SAMPLE_ROWS]),
)
def test_what_pandas_writes_is_read_to_the_bit(tmp_path_factory, rows, copies):
    table = pd.DataFrame([(real, whole, f"<{text}>") for real, whole, text in rows] * copies, columns=["a", "b", "c"])
    table.to_csv(path := tmp_path_factory.getbasetemp() / "round.csv", index=False)
    assert_frame_equal(sy.read_table(path), table, check_exact=True)


@pytest.mark.filterwarnings("ignore:Line 1 is left out")
def test_a_workbook(tmp_path):
    table, book, path = clean_table(12), openpyxl.Workbook(), tmp_path / "book.xlsx"
    table.loc[:, NAMES[2]] = [1.234, np.nan] * 6
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Loans")
    for row in [[None, "Loans of 2024"], [], [None, *NAMES]] + [[None, *row] for row in table.to_numpy()]:
        sheet.append(["#DIV/0!" if value != value else value for value in row])
    sheet["C5"] = f" {sheet['C5'].value}"
    book.save(path)
    assert_frame_equal(sy.read_table(path), table)
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(ValueError, match=r"'Loans', 'Loans Copy'.*sheet="):
        sy.read_table(path)
    assert_frame_equal(sy.read_table(path, sheet="Loans"), table)
    sheet["XFD1048576"] = 1
    book.save(path)
    with pytest.warns(UserWarning, match="XFD1048576"):
        assert_frame_equal(sy.read_table(path, sheet="Loans"), table)


def test_parquet_keeps_its_types_and_a_named_index(tmp_path):
    table = clean_table(12).astype({"class": "category"})
    table.iloc[[3, 1, 2]].to_parquet(tmp_path / "a")
    assert_frame_equal(sy.read_table(tmp_path / "a"), table.iloc[[3, 1, 2]].reset_index(drop=True))
    table.set_index("πόλη").to_parquet(tmp_path / "b")
    assert set(sy.read_table(tmp_path / "b")) == set(NAMES)


@pytest.mark.parametrize("preamble", ["# note\n" * 10, "# note\n" * 250, "\n" * 250])
@pytest.mark.filterwarnings("ignore:Lines .* left out")
def test_a_preamble_does_not_turn_commas_into_decimal_marks(tmp_path, preamble):
    (path := tmp_path / "t.csv").write_text(preamble + "a,b\n1,2\n3,4\n")
    assert sy.read_table(path).to_dict("list") == {"a": [1, 3], "b": [2, 4]}


def test_more_titles_than_rows_are_not_taken_for_a_column(tmp_path):
    (path := tmp_path / "t.csv").write_text("A note\n" * 10 + "a,b\n1,2\n3,4\n")
    with pytest.warns(UserWarning, match="Lines 1-10 are left out"):
        assert sy.read_table(path).to_dict("list") == {"a": [1, 3], "b": [2, 4]}


@pytest.mark.parametrize("gap", ["?", "? "])
def test_nan_in_arff_is_a_gap_whatever_the_other_rows(tmp_path, gap):
    (path := tmp_path / "t.arff").write_text(
        f"@relation t\n@attribute a real\n@attribute b real\n@data\n1,1\nnan,1\n{gap},1"
    )
    assert sy.read_table(path)["a"].isna().tolist() == [False, True, True]


def test_nan_in_arff_is_no_excuse_for_an_undeclared_level(tmp_path):
    (path := tmp_path / "t.arff").write_text("@relation t\n@attribute a {x,y}\n@data\nx\nnan")
    with pytest.raises(ValueError, match=r"Line 5 has 'nan'.*declared categories"):
        sy.read_table(path)


ARFF = """% a comment, with 'a quote
@RELATION 'two words'
@attribute "size, in cm" REAL
@attribute 'it\\'s' {'a, b', "c d", καλός, '?', '5%'} % why
@attribute note string
@attribute day date "dd/MM/yyyy 'at' HH:mm"
@data
1.5, 'a, b', "say \\"hi\\"\\n", '01/02/2024 at 10:30'
?,καλός,plain,?
{1 '?', 2 'x, y'}
{0 -2e3}
3 '5%' O'Brien ?
"""


def test_arff(read):
    table = read(ARFF, "any name")
    assert list(table) == ["size, in cm", "it's", "note", "day"]
    assert_array_equal(table.iloc[:, 0], [1.5, np.nan, 0, -2000, 3])
    assert table["it's"].tolist() == ["a, b", "καλός", "?", "a, b", "5%"]
    assert table["it's"].cat.categories.tolist() == ["a, b", "c d", "καλός", "?", "5%"]
    assert table["note"].fillna("-").tolist() == ['say "hi"\n', "plain", "x, y", "-", "O'Brien"]
    assert table["day"].dropna().tolist() == [datetime(2024, 2, 1, 10, 30)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,καλός,x,?,surplus", "has 5 values, but 4"),
        ("1,κακός,x,?", "has 'κακός'.*declared categories"),
        ("one,καλός,x,?", "has 'one'.*not a number"),
        ("1,καλός,x,2024", "has '2024'.*not a date"),
        ("1,καλός,'x,?", "has a quote"),
        ("1,καλός,x,?,{2}", "gives its row a weight"),
        ("{0 1}, {2}", "should be .*no weight"),
        ("{4 1}", "uses index 4"),
    ],
)
def test_a_bad_arff_line_is_refused_by_number(line, message, read):
    with pytest.raises(ValueError, match=f"Line 13 {message}"):
        read(ARFF + line, "bad.arff")


def test_a_libsvm_test_file_has_the_training_files_columns(read):
    train, test = read("+1 1:2 2:1\n-1 3:4 4:1 # why\n+1 1:3\n-1\n", "train"), read("-1 2:0.5 3:4\r\n", "test")
    assert train.to_numpy().tolist() == [[2, 1, 0, 0, 1], [0, 0, 4, 1, -1], [3, 0, 0, 0, 1], [0, 0, 0, 0, -1]]
    whole = read("-1 2:0.5 3:4\n", "test", n_features=4)
    assert list(whole) == list(train) == ["x1", "x2", "x3", "x4", "label"]
    model = sy.SVC().fit(train.drop(columns="label"), train["label"])
    assert model.decision_function(test.drop(columns="label")) == model.decision_function(whole.drop(columns="label"))
    with pytest.raises(ValueError, match="Line 2 is not"):
        read("1 1:1\n1 3:1 2:1\n1 1:1\n", "bad")
    with pytest.raises(ValueError, match="limit is 250,000"):
        read("1 2000000000:1\n", "wide", n_features=2 * 10**9)


def test_a_large_libsvm_file_stays_sparse(read):
    table = read("".join(f"{row % 2} {1 + row % 2}:1 {900 + row % 90}:2\n" for row in range(20_000)), "large")
    X = table.drop(columns="label")
    assert table.memory_usage().sum() < 10**6
    assert X.sparse.to_coo().sum() == 60_000
    assert sy.LogisticRegression().fit(X, table["label"]).score(X, table["label"]) == 1


@linux_only
def test_damaged_files_are_read_or_refused_within_bounds(tmp_path):
    table = clean_table(SAMPLE_ROWS + 20)
    (tmp_path / "long.csv").write_text(spelt(table), encoding="utf-8")
    (tmp_path / "short.csv").write_text(spelt(table[:6], ";", european, cell='"{}"'.format), encoding="utf-8")
    (tmp_path / "a.arff").write_text(ARFF, encoding="utf-8")
    table[:9].to_excel(tmp_path / "a.xlsx")
    table[:9].to_parquet(tmp_path / "a.parquet")
    dump_svmlight_file(np.eye(5), np.arange(5), str(tmp_path / "a.svm"))
    sy.save(sy.RandomForestClassifier(3).fit(table.iloc[:, :3], table["class"]), tmp_path / "a.synoro")
    output = run(f"""
        import pathlib, time, warnings
        warnings.simplefilter("ignore", UserWarning)
        resource.setrlimit(resource.RLIMIT_CPU, (200, 200))
        refused = 0
        for path in sorted(pathlib.Path({str(tmp_path)!r}).iterdir()):
            content = path.read_bytes()
            for trial in range(150):
                damaged = bytearray(content)
                for _ in range(rng.integers(1, 4)):
                    at, marks = rng.integers(len(damaged) + 1), list(b"\\"',;\\n\\0{{}}%:9e-. \\xff")
                    edits = bytes(rng.choice(marks, rng.integers(3)).tolist()), rng.bytes(1), damaged[at // 2 : at]
                    damaged[at : None if trial % 9 == 0 else at + rng.integers(3)] = edits[trial % 3]
                path.write_bytes(damaged)
                try:
                    (synoro.load if path.suffix == ".synoro" else synoro.read_table)(path)
                    assert path.suffix != ".synoro" or damaged == content
                except ValueError as error:
                    assert str(error).startswith("Cannot "), error
                    refused += 1
        print(refused, peak_megabytes())
    """)
    refused, megabytes = map(float, output.split())
    assert refused > 500
    assert megabytes < 1000


def test_every_real_file_has_its_published_shape(data):
    listed = re.findall(r"^\| (\w+/[^|]+) \| ([\d,]+) x ([\d,]+) \|", (data / "SOURCES.md").read_text(), re.MULTILINE)
    assert len(listed) >= 37
    for name, *shape in listed:
        rows, columns = (int(count.replace(",", "")) for count in shape)
        table = sy.read_table(data / "files" / name)
        assert table.shape == (rows, columns + name.startswith("libsvm")), name
        if name.startswith("libsvm"):
            assert_array_equal(table.iloc[:, :-1], load_svmlight_file(data / "files" / name)[0].toarray())
        elif name.endswith(".csv"):
            assert_frame_equal(table, pd.read_csv(data / "files" / name, sep=";"))
