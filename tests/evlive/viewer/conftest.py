import gc
import threading
from fractions import Fraction
from functools import cache

import pytest
from PyQt6.QtCore import QSettings

from evlive.engine.methods.loading import load_compared
from evlive.viewer.worker import renderer
from tests.support.davis import Hardware
from tests.support.files import filmed, write
from tests.support.viewer import User

loaded_once = cache(load_compared)


@pytest.fixture
def launch(qtbot, tmp_path, monkeypatch):
    monkeypatch.setattr(renderer, "load_compared", lambda config, *_: loaded_once(config))
    QSettings.setPath(
        QSettings.Format.NativeFormat, QSettings.Scope.UserScope, str(tmp_path / "settings")
    )
    users = []

    def open_window(*arguments, saved=tmp_path / "saved", **request):
        users.append(User(qtbot, *arguments, **request))
        users[-1].session.names.folder = saved or users[-1].session.names.folder
        return users[-1]

    yield open_window
    for user in users:
        user.window.close()
        user.window.deleteLater()
    qtbot.wait(1)
    gc.collect()
    assert not [each.name for each in threading.enumerate() if each.name.startswith("evlive")]


@pytest.fixture
def pause_on(launch):
    def open_paused(path, frame=4, **request):
        user = launch(path, playing=False, position=Fraction(frame), **request)
        user.settle()
        return user

    return open_paused


@pytest.fixture
def paused(pause_on, take):
    return pause_on(take)


@pytest.fixture
def live(launch, desk):
    desk.append(Hardware("DAVIS240C"))
    user = launch(camera="davis240c")
    user.settle()
    return user


@pytest.fixture(scope="session")
def long_take(tmp_path_factory):
    return write(tmp_path_factory.mktemp("long") / "long.aedat4", filmed(frames=80))
