"""Columns and encodings that only a long file shows."""

import numpy as np
import pandas as pd
import pytest
import synoro as sy

ROW_COUNT = 30_000


def test_mostly_distinct_text_dates_and_amounts_keep_their_values(tmp_path):
    times = pd.date_range("2020-01-01", periods=ROW_COUNT, freq="min")
    lines = [f" C{index} ,{time},${index}.5" for index, time in enumerate(times)]
    lines[20_001] = "?,?,?"
    (tmp_path / "table.csv").write_text("\n".join(["name,time,amount", *lines]))
    table = sy.read_table(tmp_path / "table.csv")
    assert table.iloc[20_001].isna().all()
    table = table.drop(index=20_001)
    assert table["name"].tolist() == [f"C{index}" for index in table.index]
    assert (table["time"] == times[table.index]).all()
    assert np.array_equal(table["amount"], table.index + 0.5)


def test_code_page_is_found_after_a_long_ascii_start(tmp_path):
    (tmp_path / "table.csv").write_bytes(("city,n\n" + "Paris,1\n" * 200_000 + "Zürich,2\n" * 9).encode("cp1252"))
    with pytest.warns(UserWarning, match="encoding="):
        assert sy.read_table(tmp_path / "table.csv")["city"].iloc[-1] == "Zürich"


def test_a_second_encoding_late_in_a_file_is_rejected(tmp_path):
    content = ("city,n\n" + "Αθήνα,1\n" * 200_000).encode() + "Zürich,2\n".encode("cp1252")
    (tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(ValueError, match=r"starts as UTF-8, but 'Z.rich,2"):
        sy.read_table(tmp_path / "table.csv")
