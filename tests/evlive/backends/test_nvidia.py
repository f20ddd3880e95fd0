"""Drivers and cards of every age, through a make-believe nvidia-smi and the real libraries."""

import os
import shutil
import subprocess
import sys

import pytest
import torch

from evlive.backends import nvidia
from evlive.backends.cuda import CudaBackend
from evlive.backends.tensorrt.backend import TensorRtBackend
from evlive.errors import EvliveError
from tests.support.files import ROOT

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="its nvidia-smi is a shell script")


@pytest.fixture
def install(tmp_path, monkeypatch):
    def driver(version, *cards, status=0):
        """A card is as nvidia-smi lists it."""
        script = tmp_path / "nvidia-smi"
        listed = "\n".join(cards)
        script.write_text(
            f'#!/bin/sh\ncase "$1" in *driver_version) echo {version};; *) echo "{listed}";; esac\n'
            f"exit {status}\n"
        )
        script.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        nvidia.find_driver.cache_clear()

    yield driver
    nvidia.find_driver.cache_clear()


@pytest.mark.parametrize(
    ("version", "cards", "extra"),
    [
        ("590.48.01", ["RTX 4090, 8.9"], "gpu"),
        ("580.65.06", ["RTX 4090, 8.9"], "gpu-cu12"),
        ("580.65.06", ["H100, 9.0"], "tensorrt"),
        ("575.57.08", ["RTX 2060, 7.5"], "gpu-cu12"),
        ("535.183.01", ["H100, 9.0"], "tensorrt-cu12"),
        ("580.65.06", ["GTX 1080, 6.1"], "train"),
        ("595.9", ["Quadro P400, 6.1", "RTX A4000, 8.6"], "gpu"),
    ],
)
def test_the_extra_follows_the_driver_and_the_card(install, version, cards, extra):
    install(version, *cards)
    assert nvidia.find_driver().extra == extra


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(
    ("version", "card", "installed"),
    [
        ("590.48.01", "RTX 4090, 8.9", "'.[gpu]'"),
        ("550.54.14", "RTX 4090, 8.9", "'.[gpu-cu12]'"),
        ("470.256.02", "RTX 2060, 7.5", "'.'"),
        ("580.65.06", "GTX 1080, 6.1", "'.'"),
    ],
)
def test_make_run_picks_by_the_driver(install, version, card, installed):
    install(version, card)
    words = ["make", "--dry-run", "--always-make", "run", f"PYTHON={sys.executable} -S"]
    assert f"-e {installed}" in subprocess.check_output(words, cwd=ROOT, text=True)


def test_doctor_names_the_driver_that_the_installed_libraries_need(install, app):
    if not pytest.importorskip("cuda.bindings").__version__.startswith("13."):
        pytest.skip("needs the CUDA 13 extra")
    install("550.54.14", "RTX 3060, 8.6")
    lines = {line[3:22].strip(): line for line in app("doctor").ok().out.splitlines()}
    for subject in "GPU and driver", "back end tensorrt":
        assert all(word in lines[subject] for word in ("550.54.14", "580", "[gpu-cu12]"))
    assert lines["back end tensorrt"].startswith("--")


@pytest.mark.parametrize(
    ("version", "status", "cause"),
    [("470.256.02", 0, "470.256.02 is too old; install 590.48"), ("NVML", 18, "does not answer")],
)
def test_a_gpu_is_never_lost_in_silence(install, app, take, tmp_path, version, status, cause):
    install(version, "RTX 2060, 7.5", status=status)
    said = app("export", take, "-o", tmp_path / "out", "--duration", 0.04).ok().err
    assert "using the cpu back end" in said and cause in said


@pytest.mark.parametrize("backend", ["tensorrt", "cuda"])
def test_the_real_libraries_without_a_card_give_one_line(install, app, take, tmp_path, backend):
    install("580.65.06", "RTX 4090, 8.9")
    outcome = app("export", take, "-o", tmp_path / "out", "--backend", backend)
    outcome.refused(f"the {backend} back end cannot run")


def test_a_card_before_turing_goes_to_cuda_in_full_precision(install, monkeypatch):
    install("580.65.06", "GTX 1080, 6.1")
    with pytest.raises(EvliveError, match="GTX 1080 is too old for TensorRT"):
        TensorRtBackend.precisions()
    built_for = ["sm_75", "sm_90a", "compute_120"]
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (6, 1))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "GTX 1080")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built_for)
    with pytest.raises(EvliveError, match=r"no code for the GTX 1080; .* CUDA 12\.6"):
        CudaBackend.precisions()
    built_for.append("sm_60")
    assert CudaBackend.precisions() == ["fp32"]
    install("550.54.14", "GTX 1080, 6.1")
    with pytest.raises(EvliveError, match="torch is for CUDA 13, which needs driver 580"):
        CudaBackend.precisions()


@pytest.mark.parametrize(("version", "is_advised"), [("575.51.03", True), ("575.57.08", False)])
def test_a_driver_below_what_tensorrt_rtx_asks_for_gets_advice(install, version, is_advised):
    install(version, "RTX 3060, 8.6")
    assert ("may need driver 575.57" in nvidia.find_driver().describe()) == is_advised
