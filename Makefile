PYTHON ?= python3
CORPORA ?= data/corpora
CORPUS ?= $(CORPORA)/trec06p
VENV ?= .venv
EXTRAS ?= dev
# Many tests wait for a server, so each core has two.
WORKERS ?= $(shell echo $$((2 * $$(getconf _NPROCESSORS_ONLN))))
BIN := $(VENV)/bin
READY := $(VENV)/.ready
MAILBOX_TESTS := tests/mailboxes/test_interface.py tests/mailboxes/test_providers.py tests/sorting
PROVIDERS := gmail exchange icloud yahoo netease proton

.PHONY: setup demo test test-install test-providers test-cyrus lint mutate corpus hunt bench \
	bench-accuracy bench-attacks bench-replay bench-speed bench-tables bench-scale bench-load \
	bench-users bench-sort

setup: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[$(EXTRAS)]'
	$(BIN)/python -m compileall -q nbspam
	touch $@

# The demo has an environment of its own, without the tools for development. It keeps its settings,
# state and models to itself.
DEMO_VENV := build/demo-venv
NBSPAM := $(DEMO_VENV)/bin/nbspam

$(NBSPAM): pyproject.toml
	$(PYTHON) -m venv $(DEMO_VENV)
	$(DEMO_VENV)/bin/pip install --quiet --no-compile --editable .
	touch $@

demo: export XDG_CONFIG_HOME = $(CURDIR)/build/demo/config
demo: export XDG_STATE_HOME = $(CURDIR)/build/demo/state
demo: export XDG_DATA_HOME = $(CURDIR)/build/demo/data
demo: export NBSPAM_MODEL = $(CURDIR)/build/demo/model.joblib
demo: $(NBSPAM)
	@rm -rf build/demo
	$(NBSPAM) train data/sample/labelled
	$(NBSPAM) tune-k data/sample/labelled -k 0.01,0.1,1
	$(NBSPAM) classify data/sample/new
	$(NBSPAM) filter < data/sample/new/prize.eml | grep X-Nbspam
	$(NBSPAM) explain data/sample/new/prize.eml --top 5
	@echo 'Next, the sample mail is put into a Maildir, and sorted.'
	@for folder in . .Archive .Junk; do for box in cur new tmp; do \
	    mkdir -p build/demo/Maildir/$$folder/$$box; done; done
	@cp data/sample/labelled/ham/* build/demo/Maildir/.Archive/cur
	@cp data/sample/labelled/spam/* build/demo/Maildir/.Junk/cur
	@cp data/sample/new/*.eml build/demo/Maildir/new
	$(NBSPAM) setup build/demo/Maildir --suspects Suspects --yes
	$(NBSPAM) sort
	$(NBSPAM) status
	$(NBSPAM) review
	@echo 'The sample mail is model-written: these figures say nothing about accuracy.'

test: setup
	$(BIN)/pytest -n $(WORKERS) --dist worksteal $(PYTEST_FLAGS)

test-install: setup
	tests/install.sh $(BIN)

test-providers: setup
	NBSPAM_TEST_MAILBOXES='$(PROVIDERS)' $(BIN)/pytest $(MAILBOX_TESTS) \
	    -k "$$(echo $(PROVIDERS) | sed 's/ / or /g')" --fail-on-skip $(PYTEST_FLAGS)

test-cyrus: setup
	tests/mailboxes/unpack-cyrus.sh
	NBSPAM_TEST_MAILBOXES=cyrus $(BIN)/pytest $(MAILBOX_TESTS) -k cyrus --fail-on-skip $(PYTEST_FLAGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

mutate: setup
	$(BIN)/pip install --quiet --editable '.[mutate]'
	$(BIN)/python -m tests.mutate $(ARGS)

corpus:
	$(PYTHON) benchmarks/fetch_corpus.py $(CORPORA)

bench-accuracy: setup
	$(BIN)/python -m benchmarks.accuracy $(CORPORA) $(ARGS)
	$(BIN)/python -m benchmarks.other_mail $(CORPORA)
	$(BIN)/python -m benchmarks.unfamiliar $(CORPORA)
	$(BIN)/python -m benchmarks.lopsided $(CORPORA)

bench-replay: setup
	$(BIN)/python -m benchmarks.replay $(CORPUS) $(ARGS)
	$(BIN)/python -m benchmarks.sorting $(CORPUS)
	$(BIN)/python -m benchmarks.first_month $(CORPORA)
	$(BIN)/python -m benchmarks.year $(CORPUS)

bench: bench-speed bench-tables bench-scale

bench-speed: setup
	$(BIN)/python -m benchmarks.speed $(CORPUS) $(ARGS)
	$(BIN)/python -m benchmarks.recent $(CORPORA)
	$(BIN)/python -m benchmarks.peak_memory $(CORPORA)

bench-tables: setup
	$(BIN)/python -m benchmarks.tables $(CORPORA)/tables/SMSSpamCollection $(TABLE_ARGS)

bench-attacks: setup
	$(BIN)/python -m benchmarks.attacks $(CORPORA)/spamassassin $(CORPORA)/household $(ARGS)

hunt: setup
	$(BIN)/python -m benchmarks.hunt $(ARGS)

bench-scale: setup
	$(BIN)/python -m benchmarks.scale $(CORPUS) $(ARGS)

bench-users: setup
	$(BIN)/python -m benchmarks.users $(CORPORA)/spamassassin $(ARGS)
	$(BIN)/python -m benchmarks.sharing $(CORPORA)

bench-sort: setup
	$(BIN)/python -m benchmarks.sorting_idle $(CORPUS) $(ARGS)
	$(BIN)/python -m benchmarks.watcher $(CORPUS)

bench-load: setup
	$(BIN)/python -m benchmarks.load $(CORPUS) $(ARGS)
