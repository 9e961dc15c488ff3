PYTHON ?= python3
VENV ?= .venv
LIVE_VENV ?= .venv-live
R_ENV ?= .r-env
BIN := $(VENV)/bin
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)

.PHONY: demo test test-widths test-r test-browser test-statistical test-install lint docs

demo: $(VENV)/.package
	$(BIN)/covadjust demo

test: $(VENV)/.test
	$(BIN)/covadjust compile
	$(BIN)/pytest --numprocesses 2 --dist worksteal

# Sums round differently at each vector width, and a processor uses only one by default.
test-widths: $(VENV)/.test
	for width in 4 8; do \
		COVADJUST_VECTOR_WIDTH=$$width $(BIN)/pytest tests/unit/kernels/test_primitives.py tests/unit/models \
			tests/unit/stepwise tests/unit/test_bad_input.py tests/parity/test_hard_cases.py || exit 1; \
	done

test-r: $(LIVE_VENV)/.live $(R_ENV)/.built
	COVADJUST_R_ENV=$(abspath $(R_ENV)) $(LIVE_VENV)/bin/pytest tests/live --numprocesses 2 --dist worksteal

test-browser: $(VENV)/.test $(VENV)/.browser
	$(BIN)/pytest tests/browser

test-install:
	.ci/install oldest
	.ci/install newest

docs: $(VENV)/.package
	$(BIN)/python docs/build.py

test-statistical: $(VENV)/.test
	$(BIN)/pytest tests/statistical -s

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.package: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[files]'
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.browser: $(VENV)/.%: $(VENV)/.package
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

# lifelines holds pandas back, so it stays out of the environment of the other tests.
$(LIVE_VENV)/.live: pyproject.toml
	$(PYTHON) -m venv $(LIVE_VENV)
	$(LIVE_VENV)/bin/pip install --quiet --editable '.[live]'
	touch $@

$(R_ENV)/.built: environment.yml
	@test -n "$(CONDA)" || { echo "make test-r needs micromamba, mamba or conda on the PATH."; exit 2; }
	CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$(CONDA)" env create --quiet --prefix $(abspath $(R_ENV)) --file environment.yml
	touch $@
