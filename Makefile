PYTHON ?= python3
CORPORA ?= data/corpora
CORPUS ?= $(CORPORA)/trec06p
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo test lint corpus bench-accuracy bench-replay bench-speed bench-scale bench-load

setup: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q nbspam
	touch $@

demo: setup
	$(BIN)/nbspam train data/sample/labelled -m build/demo.joblib --force
	$(BIN)/nbspam tune-k data/sample/labelled
	$(BIN)/nbspam classify data/sample/new/*.eml -m build/demo.joblib
	$(BIN)/nbspam explain data/sample/new/prize.eml -m build/demo.joblib --top 8
	@echo 'The sample mail is model-written: these figures say nothing about accuracy.'

test: setup
	$(BIN)/pytest $(PYTEST_FLAGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

corpus:
	$(PYTHON) benchmarks/fetch_corpus.py $(CORPORA)

bench-accuracy: setup
	$(BIN)/python -m benchmarks.accuracy $(CORPORA) $(ARGS)

bench-replay: setup
	$(BIN)/python -m benchmarks.replay $(CORPUS) $(ARGS)

bench-speed: setup
	$(BIN)/python -m benchmarks.speed $(CORPUS) $(ARGS)

bench-scale: setup
	$(BIN)/python -m benchmarks.scale $(CORPUS) $(ARGS)

bench-load: setup
	$(BIN)/python -m benchmarks.load $(CORPUS) $(ARGS)
