"""`synoro predict` applies the formats of the training file."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synoro as sy
from click.testing import CliRunner
from synoro.cli import main
from synoro.persistence._notes import read_notes
from synoro.persistence.models import load_with_notes, save_with_notes

pytestmark = pytest.mark.filterwarnings("default::UserWarning")

DAYS = pd.date_range("1960-01-01", periods=40, freq="9D")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(cells, targets, *options, name="train.tsv"):
    frame = pd.DataFrame({"x": cells, "y": np.asarray(targets, float)})
    if name.endswith(".tsv"):
        frame.to_csv(name, sep="\t", index=False)
    else:
        frame.to_parquet(name)
    arguments = [
        "train",
        name,
        "--target=y",
        "--task=regression",
        "--model=linear",
        "--folds=2",
        "--keep=x",
        "--save=m",
    ]
    result = CliRunner().invoke(main, [*arguments, *options], catch_exceptions=False)
    assert result.exit_code == 0, result.output


def run_predict(text, *options):
    Path("new.txt").write_text(text, encoding="utf-8")
    return CliRunner().invoke(main, ["predict", "m", "new.txt", *options], catch_exceptions=False)


def predict(cell, *options):
    """Return the prediction for one cell, or the error message."""
    result = run_predict(f"id\tx\na\t{cell}\n", *options)
    return result.stderr if result.exit_code else round(pd.read_csv(io.StringIO(result.stdout))["prediction"][0], 4)


def test_day_and_month_keep_their_training_order():
    train(DAYS.strftime("%m.%d.%Y"), DAYS.day_of_year)
    assert predict("02.03.1960") == predict("1960-02-03") == 34
    assert predict("13/02/1960") == 44
    assert "%m.%d.%Y" in predict("13.02.1960")
    assert "--dayfirst" in predict("02/03/1960")
    assert predict("03.02.1960", "--dayfirst=true") == 34


def test_century_is_saved():
    train(DAYS.strftime("%d/%m/%y"), DAYS.day_of_year, "--century=1900")
    assert predict("03/02/60") == 34


def test_percent_sign_must_match_training():
    train([f"{n}.5%" for n in range(40)], np.arange(40) + 0.5)
    assert predict("5%") == 5
    assert "'x' is without a unit, but it was in '%'" in predict("5")
    pd.DataFrame({"x": [5.0]}).to_parquet("new.parquet")
    assert "it was in '%'" in CliRunner().invoke(main, ["predict", "m", "new.parquet"]).stderr


def test_decimal_and_thousands_separators_are_saved():
    train([f"{n}.000,5" for n in range(1, 41)], np.arange(1, 41) * 1000 + 0.5)
    assert predict("8.500") == 8500
    assert predict("8,500") == predict("8.5") == 8.5


def test_model_trained_on_parquet_reads_text_and_rejects_units():
    train(np.arange(40) + 0.5, np.arange(40) + 0.5, name="train.parquet")
    assert predict("2,5") == predict("$2.5") == 2.5
    assert "is in '%'" in predict("5%")
    assert "is in 'lb'" in predict("5 lb")
    assert "must hold numbers" in predict("five")


def test_time_column_rejects_a_plain_number():
    train([f"{n % 24}:{n:02}" for n in range(40)], [60 * (n % 24) + n for n in range(40)])
    assert predict("1:30 PM") == 810
    assert "not a time" in predict("13")


def test_na_stays_a_country_code_in_a_single_row():
    train(["US", "NA", "DE", "FR"] * 10, [1, 7, 2, 3] * 10)
    assert predict("NA") == 7


def test_every_input_row_has_an_output_row_with_its_other_columns():
    train(np.arange(40) + 0.5, np.arange(40))
    result = run_predict("name;x;change\nAnn;1;-1,5\n;;\n\nBo;2;-5%\nTotal;3;-1+A1\n")
    assert result.exit_code == 0, result.stderr
    output = pd.read_csv(io.StringIO(result.stdout), dtype=str).fillna("")
    assert output[["name", "change"]].to_numpy().tolist() == [
        ["Ann", "-1,5"],
        ["", ""],
        ["Bo", "-5%"],
        ["Total", "'-1+A1"],
    ]


def test_invalid_reading_record_is_rejected_on_load():
    train(np.arange(40) + 0.5, np.arange(40))
    model, notes = load_with_notes("m")
    notes["reading"]["columns"]["x"]["date_format"] = "%s"
    save_with_notes(model, "m", notes)
    with pytest.raises(ValueError, match=r"Cannot load m.*date_format"):
        sy.load("m")


def test_version_1_note_is_migrated():
    train(np.arange(40) + 0.5, np.arange(40) + 0.5)
    notes = read_notes({"reading": {"missing": ["-999"], "decimal": ",", "units": {"x": "€"}}}, 1)
    save_with_notes(sy.load("m"), "m", notes)
    assert predict("8,500 €") == 8.5
    assert predict("-999") == predict("")
    assert "--decimal" in predict("8.500")
    assert "was in '€'" in predict("$5")


@pytest.mark.parametrize("first_row", ["many,,", ",note,"])
def test_first_row_with_one_word_gets_a_prediction(first_row):
    train(["1", "2", "3", "many"] * 8, [1, 2, 3, 9] * 8)
    result = run_predict(f"x,a,b\n{first_row}\n1,5,6\n2,7,8\n3,4,4\n")
    assert pd.read_csv(io.StringIO(result.stdout))["prediction"].count() == 4


def test_word_in_first_row_of_numeric_column_is_rejected():
    train(np.arange(20) + 0.5, range(20))
    result = run_predict("x\nabsent\n1.5\n2.5\n3.5\n")
    assert "Line 2 has 'absent'" in result.stderr


def test_dotted_date_without_saved_order_is_reported():
    train(DAYS.strftime("%Y-%m-%d"), DAYS.day_of_year)
    assert predict("03.02.1960") == 34
    assert "--dayfirst" in run_predict("x\n03.02.1960\n").stderr


def test_json_keeps_every_digit_of_a_small_number():
    train(np.arange(20) + 0.5, range(20))
    result = run_predict("x,id\n1.23456789e-12,a\n2.5,b\n", "--json")
    assert [record["x"] for record in json.loads(result.stdout)] == [1.23456789e-12, 2.5]
