import numpy as np
import pytest

import evlive
from evlive.config import Config
from evlive.engine.methods.loading import load_method
from evlive.engine.methods.look_ahead import CHUNK_FRAMES, LOOK_AHEAD_FRAMES
from evlive.engine.windows import Windower
from tests.support.files import filmed, pngs, psnr, sweep, truth_of, write


def test_both_ways_beat_one_in_every_stretch_and_hold_few_frames_back():
    scene = sweep(2)
    count = 2 * CHUNK_FRAMES + LOOK_AHEAD_FRAMES + 3
    windows = list(Windower().run(filmed(scene, count, read_noise=1.5)))
    scores = []
    for two_way in False, True:
        method = load_method(Config(sharpen=0, two_way=two_way))
        upscaled = []
        for pushed, window in enumerate(windows, 1):
            upscaled += method.push(window)
            assert pushed - len(upscaled) < CHUNK_FRAMES + LOOK_AHEAD_FRAMES
        upscaled += method.flush()
        scores.append([psnr(each.image, truth_of(scene, k)) for k, each in enumerate(upscaled)])
    gains = np.subtract(scores[1], scores[0])
    assert len(gains) == count and gains[0] > 0.5
    assert all(stretch.mean() > 0.1 for stretch in np.array_split(gains, 4))


def test_nothing_comes_back_across_a_scene_cut(tmp_path):
    before = filmed(sweep(), 5)
    alone, cut = (
        [each.image for each in evlive.upscale(write(tmp_path / name, packets), two_way=True)]
        for name, packets in [
            ("alone.aedat4", before),
            ("cut.aedat4", before + filmed(sweep(seed=1), 3, first=5)),
        ]
    )
    assert len(cut) == 8 and psnr(alone[3], cut[3]) > 50


def test_export_runs_both_ways_only_with_a_model_that_can(app, take, tmp_path):
    export = "export", take, "-o", tmp_path / "out", "--two-way"
    for model in "efsr-net", "bicubic":
        app(*export, "--model", model).refused(model, "leave out --two-way")
    app(*export, "--scale", 2).ok()
    expected = [each.image for each in evlive.upscale(take, scale=2, two_way=True)]
    assert np.array_equal(pngs(tmp_path / "out"), expected)


def test_both_ways_work_at_x8(take):
    one, both = (list(evlive.upscale(take, scale=8, two_way=each))[-1] for each in (False, True))
    assert 35 < psnr(one.image, both.image) < 70


def test_a_camera_has_no_second_direction():
    with pytest.raises(evlive.EvliveError, match="for a recording"):
        next(evlive.upscale(camera="simulated", two_way=True))
