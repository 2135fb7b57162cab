PYTHON ?= python3
BIN := .venv/bin
SERVER := .venv/server-installed
INSTALLED := .venv/installed
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --dist loadfile --no-loadscope-reorder

.PHONY: run run-cluster demo test test-quick test-model lint tour bench chaos soak fuzz generate

run: $(SERVER)
	$(BIN)/threadlog serve $(ARGS)

run-cluster: $(INSTALLED)
	$(BIN)/python -m examples.cluster $(ARGS)

demo: $(INSTALLED)
	$(BIN)/python -m examples.demo $(ARGS)

# Rules and routes, on both engines. ALL=1 adds the tests that start processes of their own.
test: $(INSTALLED) $(if $(and $(ALL),$(shell command -v npm)),node_modules/installed)
	$(PYTEST) -n 3 $(if $(ALL),,-m 'not slow') $(ARGS)

# The tests that need no other process.
test-quick: $(INSTALLED)
	$(PYTEST) -n 3 -m quick $(ARGS)

# Opt-in. It downloads a small real model, and a server for it, unless MODEL_URL names one.
test-model: $(INSTALLED) $(if $(MODEL_URL),,.test-model/llama.cpp/installed .test-model/model.gguf)
	$(BIN)/pytest -s tests/real_model/check_a_run.py

.test-model/llama.cpp/installed:
	$(if $(shell command -v micromamba),,$(error make test-model needs micromamba to install llama.cpp. Install micromamba, or name your own server with MODEL_URL and MODEL))
	micromamba create --yes --quiet --prefix "$(CURDIR)/$(@D)" --override-channels --channel conda-forge 'llama.cpp >=9222 cpu*'
	touch $@

.test-model/model.gguf: tests/real_model/make_gguf.py tests/real_model/requirements.txt
	$(PYTHON) -m venv .test-model/venv
	.test-model/venv/bin/pip install --quiet --requirement tests/real_model/requirements.txt
	.test-model/venv/bin/python tests/real_model/make_gguf.py $@

lint: $(INSTALLED) node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --strict client/python examples/subscribe.py examples/export_audit_log.py
	$(BIN)/lint-imports
	npx tsc --project api/web

# The clients' types and built files, and the reference pages. CI fails if they have drifted.
generate: $(INSTALLED) node_modules/installed
	$(BIN)/threadlog openapi | npx openapi-typescript --default-non-nullable=false --output client/schema.d.ts
	npx prettier --log-level warn --print-width 120 --write client/src api/web '!api/web/static/client'
	rm -rf client/dist && npx tsc --project client
	$(BIN)/threadlog openapi | $(BIN)/python client/python/generate.py
	$(BIN)/python -m docs.generate

node_modules/installed: package-lock.json
	npm ci --silent
	touch $@

tour: $(INSTALLED)
	$(BIN)/python -m examples.tour $(if $(CORPUS),--corpus "$(CORPUS)")

bench: $(INSTALLED) $(if $(SYNAPSE),.venv-synapse/installed)
	$(if $(SYNAPSE),SYNAPSE_PYTHON="$(CURDIR)/.venv-synapse/bin/python") \
	$(BIN)/python -m bench $(if $(CORPUS),--corpus "$(CORPUS)") $(ARGS)

.venv-synapse/installed:
	$(PYTHON) -m venv .venv-synapse
	.venv-synapse/bin/pip install --quiet matrix-synapse==1.163.2 psycopg2-binary
	touch $@

chaos: $(INSTALLED)
	$(BIN)/python -m tests.chaos $(ARGS)

soak: $(INSTALLED)
	$(BIN)/python -m tests.chaos.soak $(ARGS)

fuzz: $(INSTALLED)
	EXAMPLES=50 $(BIN)/pytest -n 2 --timeout 3600 tests/*/test_fuzzing*.py

# The server needs only this.
$(SERVER): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Threadlog needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

# Tests, benchmarks and the tour need the development tools and the Python client too.
$(INSTALLED): $(SERVER) client/python/pyproject.toml
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]' --editable client/python
	touch $@
