PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet -c constraints.txt
SCREEN := $(DISPLAY)$(WAYLAND_DISPLAY)$(QT_QPA_PLATFORM)$(filter Darwin,$(shell uname))
# Other cards need gigabytes, which evlive names and leaves to the user.
GPU := $(filter gpu gpu-cu12,$(shell $(PYTHON) -m evlive.backends.nvidia))
# TensorRT-RTX builds engines without a GPU, so its tests run wherever it has wheels.
TESTED_GPU := $(or $(GPU),$(if $(filter Linux-x86_64,$(shell uname -s)-$(shell uname -m)),gpu))

# The CUDA 12 and 13 wheels overwrite each other's files, so the other kind goes first.
RIVALS_gpu := tensorrt-rtx-cu12 tensorrt-rtx-cu12-bindings tensorrt-rtx-cu12-libs
RIVALS_gpu-cu12 := tensorrt-rtx $(subst cu12,cu13,$(RIVALS_gpu))
define install_with
	$(if $(1),@$(BIN)/python -m pip uninstall --quiet --quiet --yes $(RIVALS_$(1)))
	$(INSTALL) -e '.$(if $(1),[$(1)])'
	@rm -f .venv/has-evlive*
	@touch .venv/has-evlive-$(GPU)
endef

.PHONY: run test lint

run: .venv/has-evlive-$(GPU)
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

.venv/has-evlive-$(GPU): pyproject.toml | $(BIN)/python
	$(call install_with,$(GPU))

# Only a file of lpips is used; its dependencies would bring in torchvision.
.venv/has-tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	$(INSTALL) --no-deps lpips==0.1.4
	$(call install_with,$(TESTED_GPU))
	@touch $@
