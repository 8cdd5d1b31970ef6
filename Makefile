# make              set up, then hls, sim and compare on the built-in designs
# make hls DESIGN=my-design            (also sim, compare and train)
# make compare DESIGN=my-design DATA=run.ljh
# make test         lint, types, unit tests and cocotb
# make bench        measure the figures of docs/performance.md
# Results go to build/COMMAND/DESIGN.

PYTHON ?= python3
VENV := .venv/bin/python
export DESIGN DATA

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

.PHONY: all setup hls sim compare train lint test bench
.NOTPARALLEL:

all: hls sim compare

setup: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pulsegate needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(VENV) -m pip install --quiet --constraint constraints.txt uv
	$(VENV) -m uv pip install --quiet --compile-bytecode --python $(VENV) \
	  --constraint constraints.txt --editable '.[test]'
	@touch $@

hls: setup
	$(call for_each_design,tes gamma)

sim compare: setup
	$(call for_each_design,$(BUILT_IN),"$$@")

train: setup
	$(call for_each_design,tes,$${DATA:+--data} "$$@")

lint: setup
	$(VENV) -m ruff check .
	$(VENV) -m ruff format --check .
	$(VENV) -m mypy
	.venv/bin/lint-imports --no-logo --no-cache

test: lint
	$(VENV) -m pytest --numprocesses auto --dist loadfile --no-loadscope-reorder

bench: setup
	$(VENV) benchmarks/performance.py
