import os
import shutil
import subprocess

import pytest

from tools import qt_libraries


@pytest.fixture
def started(monkeypatch):
    """The commands that it starts on a Debian that lacks one library."""

    def run(words, check):
        commands.append(words[-1])
        return subprocess.CompletedProcess(words, 0)

    commands = []
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(qt_libraries, "is_installed", lambda package: package != "libegl1")
    monkeypatch.setattr(subprocess, "run", run)
    return commands


def test_a_user_is_told_the_command_and_nothing_is_run(started, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(SystemExit, match=r"sudo apt-get install libegl1$"):
        qt_libraries.main()
    assert not started


def test_root_gets_what_is_missing(started, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    qt_libraries.main()
    assert started == ["apt-get update -qq && apt-get install -y -qq libegl1"]
