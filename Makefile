PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run run-cluster test test-model lint tour bench

run: $(INSTALLED)
	$(BIN)/threadlog serve $(ARGS)

run-cluster: $(INSTALLED)
	$(BIN)/python -m examples.cluster $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest -n 3 --dist loadfile $(ARGS)

# Opt-in. It downloads a small real model, and a server for it, unless MODEL_URL names one.
test-model: $(INSTALLED) $(if $(MODEL_URL),,.venv-model/installed)
	$(BIN)/pytest -s tests/real_model/check_a_run.py

.venv-model/installed:
	$(PYTHON) -m venv .venv-model
	.venv-model/bin/pip install --quiet torch==2.13.0 'transformers[serving]' requests
	touch $@

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tour: $(INSTALLED)
	$(BIN)/python -m examples.tour $(if $(CORPUS),--corpus "$(CORPUS)")

bench: $(INSTALLED)
	$(BIN)/python -m bench $(if $(CORPUS),--corpus "$(CORPUS)") $(ARGS)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Threadlog needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
