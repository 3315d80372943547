PYTHON ?= python3
BIN := .venv/bin
SOURCES := Cargo.toml Cargo.lock pyproject.toml $(shell find rust python -name '*.rs' -o -name '*.py' -o -name '*.pyi' -o -name '*.html' -o -name '*.toml')
export PYO3_PYTHON := $(abspath $(BIN)/python)

.PHONY: demo test borrowed-tests lint bench docs

demo: .venv/.package
	$(BIN)/python examples/demo.py

test: .venv/.package .venv/.tools
	cargo test --locked --lib
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2

BORROWED := svm.tests.test_svm svm.tests.test_sparse neighbors.tests.test_neighbors tree.tests.test_tree \
	$(addprefix ensemble.tests.test_,bagging common forest stacking voting weight_boosting)

borrowed-tests: .venv/.package .venv/.tools
	PYTHONPATH=tests/borrowed $(BIN)/python -m pytest -p swap -p no:cacheprovider -c /dev/null -q -W ignore \
		--pyargs $(addprefix sklearn.,$(BORROWED))

docs: .venv/.created
	$(BIN)/python -m pip install --quiet --group docs
	$(BIN)/mkdocs build --strict

lint: .venv/.package .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

bench: .venv/.package .venv/.tools
	cargo bench
	$(BIN)/python -m pytest benches --benchmark-columns=min,median --benchmark-min-rounds=3

.venv/.created:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	touch $@

.venv/.package: .venv/.created $(SOURCES)
	@echo 'Building a release of synoro; the first build takes a few minutes.'
	$(BIN)/python -m pip install --quiet .
	touch $@

.venv/.tools: .venv/.created pyproject.toml
	$(BIN)/python -m pip install --quiet --group dev
	touch $@
