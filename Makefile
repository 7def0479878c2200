PYTHON ?= python3
BIN := .venv/bin
OLDEST := build/oldest

.PHONY: demo test test-oldest lint bench survey

demo: .venv/has-base
	$(BIN)/hooke lm examples/penguins.csv "body_mass_g ~ flipper_length_mm + species + sex"

test: .venv/has-dev
	$(BIN)/pytest -q -n auto

# The tests at the lowest versions that pyproject.toml allows. Those need PYTHON=python3.11 or 3.12.
test-oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/python -m pip install -q uv
	$(OLDEST)/bin/uv pip install -q --python $(OLDEST) --resolution lowest-direct -e ".[dev]"
	NUMBA_CACHE_DIR=$(abspath $(OLDEST))/numba $(OLDEST)/bin/pytest -q -n auto

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench JOBS="lm glm" runs only the jobs whose names hold one of those words.
bench: .venv/has-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(JOBS)

survey: .venv/has-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks --survey $(JOBS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
