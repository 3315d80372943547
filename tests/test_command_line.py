import base64
import io
import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import synoro as sy
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from synoro.cli import main
from test_compare import loans

pytestmark = pytest.mark.filterwarnings("default::UserWarning")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = loans(320)
    X.insert(0, "customer", [f"{row:05}" for row in range(320)])
    X.assign(**{"class": y}).to_csv("credit.csv", index=False, sep=";", decimal=",")
    X[:9].to_csv("new.csv", index=False)
    return tmp_path


def synoro(*words, code=0):
    done = CliRunner().invoke(
        main,
        [part for word in words for part in ([word[0]] if isinstance(word, list) else word.split())],
        catch_exceptions=False,
    )
    assert done.exit_code == code, done.output
    return done


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text += text


def test_from_a_file_to_decisions(folder):
    done = synoro("compare credit.csv --target class --cost bad:good=5 --folds 3 --report r.html --save m.synoro")
    assert done.stdout.startswith("The best is")
    assert "9 of 9" in done.stderr
    page = Page((folder / "r.html").read_text(encoding="utf-8"))
    order = [
        "The best is",
        "Ranking",
        "ROC and precision-recall",
        "Confusion matrices",
        "Costs",
        "Importance of",
        "Method",
    ]
    assert sorted(order, key=page.text.index) == order
    assert len(page.links) == 4
    assert all(link.startswith("data:image/svg+xml") for link in page.links)
    synoro("predict m.synoro new.csv --output decisions.csv")
    decisions, model, new = (
        pd.read_csv("decisions.csv", dtype={"customer": str}),
        sy.load("m.synoro"),
        sy.read_table("new.csv"),
    )
    assert decisions["customer"][1] == "00001"
    assert_array_equal(decisions["prediction"], model.predict(new))
    assert_allclose(decisions["probability_bad"], model.predict_proba(new)[:, 0])
    assert "Costs: bad:good=5" in synoro("show m.synoro").stdout


def test_json_serves_scripts():
    done = synoro("compare credit.csv --target CLASS --model bayes --model logistic --folds 3 --json --quiet --save m")
    table = sy.read_table("credit.csv")
    expected = sy.compare(table.drop(columns="class"), table["class"], ["bayes", "logistic"], cv=3)
    summary = json.loads(done.stdout, parse_constant=pytest.fail)
    assert [row["accuracy"] for row in summary["ranking"]] == expected.to_frame()["accuracy"].tolist()
    assert (summary["identifiers"], done.stderr) == (["customer"], "")
    rows = json.loads(synoro("predict m new.csv --json").stdout)
    assert [row["prediction"] for row in rows] == expected.best_model.predict(table[:9]).tolist()
    assert json.loads(synoro("show m --json").stdout)["columns"] == ["income", "housing", "noise"]


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("--target class --model tree --param max_depth=1", r"income <= [\d.]+"),
        ("--target class --model logit --drop income", r"housing=rent.*\n"),
        ("--target class --model logit", r"income:missing"),
        ("--target class --model logistic --param C=0.5", r"(?s)C=0.5.*standard deviation.*housing=rent"),
        ("--target housing --model SVC --param kernel=linear", "free against own"),
        ("--target class --model forest --param n_estimators=5", r"(?s)Members: 5.*income"),
        ("--target class --model knn", "Training rows held: 320"),
        ("--target class --model fuzzy", "IF .*income is about"),
        ("--target class --model SequentialClassifier", "first:good"),
        ("--target class --model ClusterClassifier --param mode=experts", "Members: 4"),
        ("--target income --model svm", "Model: SVR"),
        ("--target income --model linear", "class=good"),
    ],
)
def test_train_and_show(words, shown):
    assert "estimate" in synoro("train credit.csv --folds 3 --save m --report r.html", words).stdout
    assert re.search(shown, synoro("show m").stdout)
    assert "model" in json.loads(synoro("show m --json").stdout)
    assert len(synoro("predict m credit.csv").stdout.splitlines()) == 321


def test_train_saves_the_named_model_even_if_the_baseline_wins():
    assert "Nothing beats" in synoro("train credit.csv --target noise --model tree --folds 3 --save m").stdout
    assert "Model: DecisionTreeRegressor" in synoro("show m").stdout


def test_new_rows_are_read_as_the_training_rows_were():
    X, y = loans(320)
    X["housing"] = X["housing"].map({"own": "1.10", "rent": "1.1", "free": "other"}).astype("category")
    sy.save(model := sy.NaiveBayes().fit(X, y), "m")
    new = X[X["housing"] != "other"]
    new.rename(columns=str.upper).to_csv("new.csv", index=False)
    assert_allclose(
        pd.read_csv(io.StringIO(synoro("predict m new.csv").stdout))["probability_bad"], model.predict_proba(new)[:, 0]
    )


def test_unused_columns_pass_through_as_they_were_written(folder):
    X, y = loans()
    sy.save(sy.NaiveBayes().fit(X[["income"]], y), "m")
    lines = ["id,code,land,day,income", "123456789012345678,1.10,NA,01/02/2024,5", ",12E3,GR,03/04/2024,-"]
    (folder / "new.csv").write_text("\n".join(lines))
    written = synoro("predict m new.csv").stdout.splitlines()
    assert [line.split(",")[:4] for line in written] == [line.split(",")[:4] for line in lines]


def test_the_model_remembers_how_its_file_was_read(folder):
    X, y = loans(320)
    income = X["income"].map(lambda value: "-999" if np.isnan(value) else f"{value:.2f} €".replace(".", ","))
    pd.DataFrame({"income": income, "z": X["noise"].round(), "y": y}).to_csv("t.tsv", sep="\t", index=False)
    synoro("train t.tsv --target y --model bayes --folds 3 --missing -999 --save m")

    def predict(cell, code=0):
        (folder / "new.csv").write_text(f"income,z\n{cell},1\n", encoding="utf-8")
        return synoro("predict m new.csv", code=code).output

    assert predict("-999") == predict("")
    assert "--decimal" in predict("8.500", code=1)
    assert "was in '€'" in predict("$8500", code=1)


def test_a_libsvm_test_file_may_lack_the_last_index(folder):
    (folder / "train").write_text("".join(f"{row % 2} {1 + row % 2}:{1 + row % 5} 3:{row % 3}\n" for row in range(40)))
    (folder / "test").write_text("1 2:3\n")
    synoro("train train --model svm --folds 2 --save m")
    assert synoro("predict m test").stdout.split() == ["label,prediction", "1,1"]


def test_names_and_labels_stay_text(folder):
    X, y = loans(320)
    column, label = "<script>alert(1)</script> $x^$ \x1b[31m[bold]", "=cmd|'/c calc'!A1:<img src=x>"
    X.rename(columns={"income": column}).assign(**{"@y": y.replace({"bad": label, "good": "-1"})}).to_csv(
        "odd.csv", index=False
    )
    shown = synoro(
        "train odd.csv --target @y --model tree --folds 3 --report r.html --save m --cost", [f"{label}:-1=2"]
    ).output
    assert (
        "\x1b" not in shown + synoro("show m").output + synoro("train odd.csv --target x --model tree", code=1).output
    )
    page = Page((folder / "r.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags
    assert label in page.text
    charts = [ElementTree.fromstring(base64.b64decode(link.partition(",")[2])) for link in page.links]
    assert "<script>alert(1)" in "".join(charts[-1].itertext())
    written = pd.read_csv(io.StringIO(synoro("predict m odd.csv").stdout), dtype=str)
    assert set(written["prediction"]) == {"'" + label, "-1"}
    assert "'@y" in written
    assert_allclose(written["noise"].astype(float), X["noise"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("compare credit.csv", "--target"),
        ("compare credit.csv --target clas", "Did you mean 'class'"),
        ("compare credit.csv --target class --cost bad=5", "ACTUAL:PREDICTED=COST"),
        ("compare credit.csv --target class --cost bad:god=5", "no class 'god'"),
        ("compare credit.csv --target class --cost bad:good=nan", "finite"),
        ("compare credit.csv --target class --save credit.csv", "is an input"),
        ("compare credit.csv --target class --save a --report ./a", "same name"),
        ("compare credit.csv --target class --report nowhere/r.html", "directory does not exist"),
        ("compare credit.csv --target class --folds 999", "cv=999 needs"),
        ("compare credit.csv --target class --decimal .", "with --decimal '.'"),
        ("compare credit.csv --target class --encoding klingon", "right --encoding."),
        ("train credit.csv --target class --model svn", "Choose from svm"),
        ("train credit.csv --target class --model svm --param C=-1", "'C' parameter"),
        ("train credit.csv --target class --model svm --param gama=1", "Did you mean 'gamma'"),
        ("predict new.csv credit.csv", "not a synoro model"),
        ("predict m new.csv", "lacks columns that the model needs: 'age'"),
        ("predict m new.csv --output m", "is an input"),
        ("predict m new.csv --output out.xlsx", ".csv, .tsv or .parquet"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_no_file(words, message, folder):
    sy.save(sy.NaiveBayes().fit(pd.DataFrame({"age": np.arange(4)}), [0, 0, 1, 1]), "m")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    done = synoro(words, "--quiet" * words.startswith(("train", "compare")), code=1)
    [line] = done.stderr.splitlines()
    assert message in line
    assert done.stdout == ""
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_help_imports_nothing_slow():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "synoro", "compare", "--help"], capture_output=True, text=True
    )
    assert "--cost" in done.stdout
    assert not re.search("numpy|pandas|sklearn|scipy", done.stderr)
