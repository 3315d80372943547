"""Imports run one way: down the list in docs/development.md."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def levels(section):
    """Each name's line in the layout."""
    lines = re.search(rf"^{section}.*\n((?:  .*\n)+)", (ROOT / "docs/development.md").read_text(), re.MULTILINE)[1]
    return {name.strip("/"): at for at, line in enumerate(lines.splitlines()) for name in line[:26].split()}


def upward(folder, suffix, order, imported):
    for path in folder.rglob(f"*{suffix}"):
        own = path.relative_to(folder).parts[0].removesuffix(suffix)
        if own not in ("lib", "__init__", "__main__"):
            assert own in order
            others = set(imported(path.read_text(encoding="utf-8"))) & set(order)
            yield from (f"{path.name} in {own} imports {other}" for other in others if order[other] > order[own])


def test_python_imports_run_one_way():
    def imported(text):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("synoro"):
                yield from node.module.split(".")[1:2] or [name.name for name in node.names]

    assert list(upward(ROOT / "python/synoro", ".py", levels("python/synoro/"), imported)) == []


def test_rust_imports_run_one_way():
    def imported(text):
        return re.findall(r"crate::(\w+)", text)

    assert list(upward(ROOT / "rust/core/src", ".rs", levels("rust/core/src/"), imported)) == []


def test_the_rust_has_no_unsafe_code():
    for crate in "core", "bindings":
        assert "#![forbid(unsafe_code)]" in (ROOT / f"rust/{crate}/src/lib.rs").read_text()
