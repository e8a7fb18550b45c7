# Every target that needs yarnml installs it first, into .venv.
PYTHON ?= python3
BENCHMARKS ?= launch scale environments ddp recovery report pages data kafka inference spark pipeline tuning
JOBS ?= 200
SEED ?= 1
BIN := .venv/bin
ACTIVATED := VIRTUAL_ENV="$$PWD/.venv" PATH="$$PWD/$(BIN):$$PATH"

.PHONY: install demo test test-services test-old-hadoop lint docs bench soak constraints prerequisites

# Under PYTHONDONTWRITEBYTECODE, every command would otherwise compile the package again.
install: prerequisites .venv/installed
	@$(BIN)/python -m compileall -q yarnml

prerequisites:
	@sh .ci/prerequisites "$(PYTHON)"

.venv/installed: pyproject.toml constraints.txt | prerequisites
	@echo "Installing into .venv. The first time, this fetches TensorFlow and Spark, and takes a few minutes."
	"$(PYTHON)" -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[demo,dev]"
	@touch $@

demo: install
	@$(ACTIVATED) sh specs/tensorflow-ps/demo.sh

test: install
	$(ACTIVATED) python -m pytest --numprocesses 3 --dist loadgroup --ignore tests/services

test-services: install
	$(ACTIVATED) python -m pytest --numprocesses 2 --dist loadfile tests/services

# The demo on Hadoop 3.3, in a sandbox of its own. JAVA_HOME must be a Java 11, or micromamba on PATH to fetch one.
test-old-hadoop: install
	@$(ACTIVATED) sh tests/old-hadoop.sh

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The two reference pages, from the code.
docs: install
	$(BIN)/python -m docs.reference

bench: install
	status=0; for name in $(BENCHMARKS); do $(ACTIVATED) python -m benchmarks.$$name || status=1; done; exit $$status

soak: install
	$(ACTIVATED) python -m benchmarks.soak --jobs $(JOBS) --seed $(SEED)

constraints: install
	$(BIN)/uv pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate \
		--extra demo --extra dev --extra s3 --extra spark pyproject.toml --output-file constraints.txt
	$(BIN)/uv pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate \
		--extra airflow pyproject.toml --output-file tests/services/airflow/constraints.txt
