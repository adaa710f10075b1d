PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
WORKERS ?= auto

.PHONY: demo test test-full lint bench bench-protocol results calibration lite object-names pixel-policies docs site opengl browser latex

demo: opengl  ## Diagnose the built-in agents, and write a report with a video.
	$(BIN)/memobench demo

test: lint opengl browser  ## What CI runs.
	$(BIN)/python -m compileall -q src  # Hundreds of processes import it, and some may not write bytecode.
	$(BIN)/pytest --numprocesses $(WORKERS) --maxprocesses 8 --dist worksteal

test-full: test latex  ## Also the full sweeps, Ray, real LIBERO, clean installs, and the real dataset loaders.
	$(PIP) --editable '.[docs,ray]' stable-baselines3 tensorboard
	$(BIN)/pytest -m full

lint: .venv/dev-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev-installed opengl browser  ## Measure memobench beside real LIBERO.
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/libero_loop.py
	$(BIN)/python benchmarks/long_episodes.py
	$(BIN)/python benchmarks/report_speed.py
	$(BIN)/python benchmarks/view_speed.py
	$(BIN)/python benchmarks/batching.py

bench-protocol: .venv/dev-installed opengl  ## Time all 1,500 episodes, and two workers against one.
	$(BIN)/python benchmarks/protocol.py

results: .venv/dev-installed opengl  ## Train the small policies, and write docs/results.md.
	$(BIN)/python benchmarks/memories

calibration: opengl  ## Try the causes, span and generalization studies on planted faults, for the tables of their pages.
	$(BIN)/python benchmarks/causes
	$(BIN)/python benchmarks/span
	$(BIN)/python benchmarks/generalization.py

pixel-policies: .venv/dev-installed opengl  ## Train a policy under each look, and study both in unseen rooms.
	$(BIN)/python benchmarks/pixel_policies.py

lite: .venv/dev-installed opengl  ## Check that the lite suite ranks policies as core does.
	$(BIN)/python benchmarks/lite

object-names: .venv/dev-installed opengl  ## Measure how often SigLIP names our objects in random rooms.
	$(BIN)/python benchmarks/object_names.py

docs: opengl  ## Draw the task gallery and the README's pictures again.
	$(BIN)/python scripts/gallery.py
	$(BIN)/python scripts/diagnosis_picture.py
	$(BIN)/python benchmarks/span/figure.py

site: .venv/docs-installed  ## Build the manual as a searchable site. A broken link or anchor fails the build.
	$(BIN)/python -m sphinx --quiet --fail-on-warning --fresh-env docs build/site
	@echo "Open build/site/index.html in a browser."

opengl: .venv/installed
	@$(BIN)/python -c 'from memobench.sim import gl; gl.renderer()' 2>/dev/null \
		|| sh scripts/system-packages.sh libegl1 libgl1 libgl1-mesa-dri

# robosuite's own controller, the truth in the parity tests, needs libGL and GLib. Without a browser, its tests skip.
browser: .venv/dev-installed
	@$(BIN)/python -c 'import cv2' 2>/dev/null || sh scripts/system-packages.sh libgl1 libglib2.0-0
	@command -v chromedriver >/dev/null || sh scripts/system-packages.sh chromium chromium-driver || true

# booktabs is in the first package, and the second reads the text of a compiled PDF.
latex:
	@{ kpsewhich booktabs.sty && command -v pdftotext; } >/dev/null 2>&1 \
		|| sh scripts/system-packages.sh --no-install-recommends texlive-latex-recommended poppler-utils

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/docs-installed: .venv/installed
	$(PIP) --editable '.[docs]'
	touch $@

# openpi's real server class needs none of what its packages ask for, which is JAX and an old NumPy.
.venv/dev-installed: .venv/installed
	$(PIP) --no-compile --editable '.[dev,data,learn]'
	$(PIP) --no-compile --no-deps rlinf-openpi openpi-client
	$(BIN)/python -m compileall -qq -j0 .venv/lib || true  # As pip would, but on all cores. A few files are for other Pythons.
	touch $@
