PYTHON ?= python3
BIN := .venv/bin
GPU := $(shell nvidia-smi -L >/dev/null 2>&1 && echo '[gpu]')
SCREEN := $(DISPLAY)$(WAYLAND_DISPLAY)$(QT_QPA_PLATFORM)$(filter Darwin,$(shell uname))

.PHONY: run test lint

run: .venv/has-evlive
ifneq ($(SCREEN),)
	@$(BIN)/python tools/qt_libraries.py
	$(BIN)/python app.py $(ARGS)
else
	@echo "There is no display, so three seconds of the simulated camera go to demo/simulated.mp4."
	$(BIN)/python app.py export --camera simulated --duration 3 --layout side-by-side --overwrite -o demo/simulated.mp4
endif

test: .venv/has-tools
	@$(BIN)/python tools/qt_libraries.py
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-evlive: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.$(GPU)'
	@touch $@

# Only a file of lpips is used; its dependencies would bring in torchvision.
.venv/has-tools: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	$(BIN)/python -m pip install --quiet --no-deps lpips==0.1.4
	@touch $@ .venv/has-evlive
