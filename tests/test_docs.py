"""The examples in the docs run, and the links lead somewhere."""

import re
import runpy
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import synoro
from click.testing import CliRunner
from synoro.cli import main
from test_compare import loans

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_hold(page):
    code = "\n".join(examples(page))
    assert "assert" in code
    exec(compile(code, page.name, "exec"), {})
    plt.close("all")


def test_links_lead_to_files():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([\w./-]+)", page.read_text(encoding="utf-8"))]
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_demo_scores_as_scikit_learn_does_and_writes_a_report(capsys):
    runpy.run_path(str(ROOT / "examples/demo.py"))
    ours, theirs = (line.split()[1] for line in capsys.readouterr().out.splitlines()[3:5])
    assert ours == theirs
    assert "It beats the baseline" in Path("report.html").read_text(encoding="utf-8")


def test_the_case_study_ranks_its_six_models(capsys, monkeypatch):
    X, y = loans(150)
    X.assign(outcome=y).to_csv("firms.csv", index=False)
    monkeypatch.setattr("sys.argv", ["bankruptcy.py", "firms.csv", "--members", "3"])
    runpy.run_path(str(ROOT / "examples/bankruptcy.py"), run_name="__main__")
    assert len(re.findall(r"^(bagged )?(tree|network|k-NN) +0\.", capsys.readouterr().out, re.MULTILINE)) == 6


def test_the_commands_in_the_docs_run():
    X, y = loans()
    X.assign(**{"class": y}).to_csv("credit.csv", index=False)
    X.to_csv("new.csv", index=False)
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    commands = dict.fromkeys(re.findall(r"^synoro ((?:compare|train|predict|show) .*)", text, re.MULTILINE))
    assert len(commands) >= 4
    for command in commands:
        done = CliRunner().invoke(main, shlex.split(command, comments=True))
        assert done.exit_code == 0, done.output


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^::: (\S+)", (ROOT / "docs/api.md").read_text(encoding="utf-8"), re.MULTILINE)
    names = set(synoro.__all__) - {"__version__"}
    assert set(listed) == {f"{getattr(synoro, name).__module__}.{name}" for name in names}
