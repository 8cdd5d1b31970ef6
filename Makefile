# make              set up, then hls, sim and compare on the built-in designs
# make setup        only set up .venv
# make hls DESIGN=my-design            (also sim, compare and train)
# make compare DESIGN=my-design DATA=run.ljh
# make test         lint, types, unit tests and cocotb
# make test-all     the same, with routing, bitstreams and the full-size cores
# make bench        write the tables in benchmarks/results/; it resumes where it was stopped
# Results go to build/COMMAND/DESIGN.

PYTHON ?= python3
VENV := .venv/bin/python
INSTALLED := .venv/.installed
FRAMEWORKS := .venv/.frameworks
UV_INSTALL := $(VENV) -m uv pip install --quiet --python $(VENV) --constraint constraints.txt
# Each core has a test of its own, and the libraries' threads would only spin.
PYTEST := OMP_NUM_THREADS=1 TF_NUM_INTRAOP_THREADS=1 TF_NUM_INTEROP_THREADS=1 \
  $(VENV) -m pytest --numprocesses auto --dist loadfile --no-loadscope-reorder
export DESIGN DATA
# Without its bytecode, TensorFlow takes several times as long to import in each command.
unexport PYTHONDONTWRITEBYTECODE

# DESIGN is one name or path. DATA is one path, or several if none has a space.
define for_each_design
@set -e; if [ -n "$$DESIGN" ]; then set -- "$$DESIGN"; else set -- $(1); fi; \
for design; do \
  name=$$(basename "$$design"); [ -d "$$design" ] || name=$${name%.*}; out="build/$@/$$name"; \
  if [ -e "$$DATA" ]; then set -- "$$DATA"; else set -- $$DATA; fi; \
  echo "pulsegate $@ $$design --out $$out"; \
  $(VENV) -m pulsegate $@ "$$design" $(2) --out "$$out"; \
done
endef
BUILT_IN := $(if $(DATA),tes,tes gamma)

.PHONY: all setup hls sim compare train lint test test-all bench
.NOTPARALLEL:

all: hls sim compare

# The other targets leave it to Python to compile what they import, a fifth of all this.
setup: $(INSTALLED)
	$(VENV) -m compileall -qq -j 0 python .venv/lib || true  # some packages ship templates named .py

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pulsegate needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(VENV) -m pip install --quiet --constraint constraints.txt uv
	$(UV_INSTALL) --editable '.[test]'
	@touch $@

# Those that only the tests of users' models need. pip, unlike uv, follows the user's own settings to
# a CPU build of PyTorch. HGQ2 and Keras 2 each bring a package `qkeras`, so they are kept apart.
$(FRAMEWORKS): $(INSTALLED)
	$(VENV) -m pip install --quiet --no-compile --constraint constraints.txt torch
	$(UV_INSTALL) --editable '.[torch]'
	$(UV_INSTALL) --no-deps --target .venv/hgq2 hgq2
	$(UV_INSTALL) --no-deps --target .venv/keras2 tf-keras qkeras tensorflow-model-optimization dm-tree
	@touch $@

hls: $(INSTALLED)
	$(call for_each_design,tes gamma)

sim compare: $(INSTALLED)
	$(call for_each_design,$(BUILT_IN),"$$@")

train: $(INSTALLED)
	$(call for_each_design,tes,$${DATA:+--data} "$$@")

lint: $(INSTALLED)
	$(VENV) -m ruff check .
	$(VENV) -m ruff format --check .
	$(VENV) -m mypy
	.venv/bin/lint-imports --no-logo --no-cache

test: lint $(FRAMEWORKS)
	$(PYTEST) -m 'not slow'

test-all: lint $(FRAMEWORKS)
	$(PYTEST)

bench: $(INSTALLED)
	$(UV_INSTALL) --editable '.[test,benchmarks]'
	$(VENV) benchmarks/measure_all.py
