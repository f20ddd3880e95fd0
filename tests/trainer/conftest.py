import signal

import cv2
import numpy as np
import pytest

from tests.support.commands import caller
from tests.support.files import sweep, texture, truth_of
from trainer.cli import main
from trainer.learner import Learner


@pytest.fixture
def trainer(capfd):
    return caller(main, capfd)


@pytest.fixture
def interrupt_after(monkeypatch):
    """From the call on, Ctrl-C comes when a run has done that many steps."""
    learn = Learner.learn

    def arm(steps):
        def interrupted(learner, batch, step, progress):
            learn(learner, batch, step, progress)
            if step + 1 == steps:
                signal.raise_signal(signal.SIGINT)

        monkeypatch.setattr(Learner, "learn", interrupted)

    return arm


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Three photos, and two sequences named as Vimeo-90K and REDS name theirs."""
    folder = tmp_path_factory.mktemp("data")
    for seed in range(3):
        cv2.imwrite(
            str(folder / f"photo-{seed}.png"), np.rint(255 * texture(seed)).astype(np.uint8)
        )
    for seed, (name, pattern, count) in enumerate(
        [("00001/0001", "im{}.png", 7), ("000", "{:08}.png", 10)]
    ):
        (folder / name).mkdir(parents=True)
        for index in range(count):
            grey = truth_of(sweep(0.5, seed=seed), index)
            cv2.imwrite(
                str(folder / name / pattern.format(index + 1)), np.dstack([grey, grey // 2, grey])
            )
    return folder
