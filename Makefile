PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup lab demo test sweep bench lint lock notebooks support-table atlas markers examples

setup: $(READY)

$(READY): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=/path/to/python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirement requirements.lock --editable .
	$(BIN)/python -m compileall -q inspector
	touch $@

lab: setup
	$(BIN)/tflite-inspector lab

demo: setup
	$(BIN)/tflite-inspector demo

test: setup
	$(BIN)/pytest --numprocesses 2 --dist loadfile

sweep: setup
	$(BIN)/pytest -m sweep

bench: setup
	$(BIN)/python -m benchmarks $(BENCH)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict inspector
	$(BIN)/lint-imports
	$(BIN)/shellcheck build_tf.sh .ci/run

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate \
		--custom-compile-command "make lock" pyproject.toml --output-file requirements.lock

notebooks: setup
	$(BIN)/python tools/execute_notebooks.py notebooks/*.ipynb

support-table: setup
	$(BIN)/python tools/measure_support.py

atlas: setup
	$(BIN)/python tools/measure_atlas.py

markers: setup
	$(BIN)/python tools/derive_markers.py

examples: setup
	$(BIN)/python tools/make_examples.py
