# Each target installs what it needs into .venv. Only Python 3.11 or later is required.
PYTHON ?= python3
WORKERS ?= 4
BIN := .venv/bin
LOWEST_SDK := $(shell sed -n 's/^ *"temporalio>=\([0-9.]*\),.*/\1/p' pyproject.toml)
LOWEST := .venv/temporalio-$(LOWEST_SDK)
# The tests that depend most on Temporal's SDK.
SDK_TESTS := tests/test_plugin.py tests/test_adoption.py tests/recovery/test_resets_and_orphans.py \
	$(addprefix tests/temporal/test_,callables.py kinds_of_activity.py other_plugins.py temporal_features.py) \
	$(addprefix tests/temporal/workflow/test_,execute.py many.py details.py) \
	tests/temporal/test_staying_up.py::test_a_stopping_worker_lets_each_call_reach_its_deadline \
	tests/shadow/test_rolling_deploys.py \
	tests/shadow/test_with_other_options.py::test_a_thread_is_interrupted_as_it_was_before
# The tests and benchmarks start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run sandbox test test-lowest lint format bench chaos install

run: .venv/installed-reference
	@$(BIN)/python demo.py $(ARGS)

sandbox: .venv/installed-reference
	@$(BIN)/python -m sandbox $(ARGS)

# The tests mostly wait on servers, so more workers than cores is quicker.
# They also start many processes, which should not each compile the library.
test: export PYTHONDONTWRITEBYTECODE :=
test: install
	$(BIN)/python -m tests.support.prefetch
	$(BIN)/python -m pytest -n $(WORKERS) --dist loadgroup -rsfE $(ARGS)

test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/python -m pytest -n $(WORKERS) --dist loadgroup -rsfE -k 'not postgres and not pytest_setting' \
		$(SDK_TESTS) $(ARGS)

# The lowest SDK that we allow gets an environment of its own, with only what these tests import.
$(LOWEST)/installed: pyproject.toml | $(BIN)/pip
	$(PYTHON) -m venv --without-pip $(LOWEST)
	$(BIN)/python -m pip --python $(LOWEST)/bin/python install -qq --disable-pip-version-check \
		--no-compile --editable '.[core-tests]' 'temporalio==$(LOWEST_SDK).0'
	@touch $@

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: install
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

chaos: install
	$(BIN)/python -m benchmarks.chaos $(ARGS)

install: .venv/installed-dev

.venv/installed-%: pyproject.toml | $(BIN)/pip
	@echo "Installing Counterfoil and its '$*' extra into .venv"
	@$(BIN)/python -m pip install -qq --disable-pip-version-check --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Counterfoil needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
