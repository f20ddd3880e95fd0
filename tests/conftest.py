import os
import signal
from pathlib import Path

os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side

import dv_processing as dv
import pytest
from hypothesis import settings

from evlive.cli.main import main
from tests.support import files
from tests.support.commands import caller
from tests.support.davis import Davis

# A shell starts background jobs with Ctrl-C ignored, and their children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch):
    """No test touches the user's settings or engine cache."""
    for name in "XDG_CONFIG_HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(name, str(tmp_path_factory.mktemp("home")))
    # The hub's cache stays where it is, or VGG would be downloaded for every run.
    monkeypatch.setenv("HF_HOME", HUB_HOME)


HUB_HOME = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")


@pytest.fixture(autouse=True)
def desk(monkeypatch):
    """The cameras that are plugged in: none, until a test adds some."""
    monkeypatch.setattr(dv.io.camera, "DAVIS", Davis)
    monkeypatch.setattr(Davis, "desk", [])
    return Davis.desk


@pytest.fixture
def app(capfd):
    return caller(main, capfd)


@pytest.fixture(scope="session")
def take(tmp_path_factory):
    """Eight small frames with their events."""
    return files.write(tmp_path_factory.mktemp("take") / "take.aedat4", files.filmed())
