import random
from dataclasses import replace
from fractions import Fraction
from threading import Event

import numpy as np
from PyQt6.QtCore import QPoint

import evlive
from evlive.backends.choice import Choice
from evlive.engine.methods.loading import load_compared
from evlive.engine.methods.network import NetworkMethod
from evlive.packets import Frame
from evlive.viewer.views import View
from evlive.viewer.worker import renderer
from tests.support.files import filmed, psnr, write
from tests.support.formats import moved


def click_frame(user, number):
    timeline = user.window.transport.timeline
    user.click(timeline, QPoint(round(timeline.x_at(40_000 * number)), 30))


def test_seeks_and_steps_show_what_an_export_does(launch, long_take):
    user, expected = launch(long_take), list(evlive.upscale(long_take))
    user.settle()
    user.press("Space")
    click_frame(user, 60)
    for keys, number in ([], 60), (["Shift+Right"], 61), (["Shift+Left"] * 2, 59), (["Home"], 0):
        user.press(*keys)
        assert user.settle().frame.number == number
        assert psnr(user.images()[1], expected[number].image) > 45
    user.press("End")
    user.reads("frame 79 (80 in all)", user.window.transport.frame)
    assert user.window.transport.clock.text() == "0:03.160"
    assert {"0 s", "1 s", "3 s"} <= set(user.window.transport.timeline.ticks.values())


def test_a_seek_shows_the_frame_before_any_model_has_run(pause_on, long_take, monkeypatch):
    user, gate, push = pause_on(long_take, 0), Event(), NetworkMethod.push
    monkeypatch.setattr(NetworkMethod, "push", lambda *given: gate.wait(60) and push(*given))
    click_frame(user, 50)
    user.until(lambda: user.painted[-1].frame.number == 50)
    assert user.labels()[1] == ("EvTexture++", "bicubic until it is ready")
    gate.set()
    user.settle()
    assert user.labels()[1] == ("EvTexture++", "")


def test_steps_go_through_frames_in_between_and_say_so(paused, take):
    drawn = list(evlive.upscale(take, fps=100))
    for key, quarter in ("Right", 17), ("Right", 18), ("Left", 17), ("Left", 16), ("Left", 15):
        paused.press(key)
        assert paused.settle().time_us == drawn[quarter].time_us
        assert (paused.images()[1] == drawn[quarter].image).all()
        notes = ("nearest frame", "interpolated, not measured") if quarter % 4 else ("", "")
        assert tuple(note for _, note in paused.labels()) == notes
    paused.press("B", "Right")
    assert paused.settle().position == 5


def test_slow_playback_shows_the_frames_in_between_in_order(paused):
    paused.press("L", "[", "[", "Space")
    paused.until(lambda: not paused.pipeline.request.playing)
    assert paused.settle().position == 7
    positions = [each.position for each in paused.painted if not each.draft]
    assert positions == sorted(positions)
    assert {each.denominator for each in positions} == {1, 2, 4}
    paused.press("Space", "L")
    paused.until(lambda: 0 < paused.pipeline.position < 4)
    assert paused.labels()[1] == ("EvTexture++", "between frames: interpolated, not measured")


def test_nothing_is_drawn_across_a_pause(pause_on, tmp_path):
    packets = filmed()
    user = pause_on(write(tmp_path / "a.aedat4", [*packets[:10], *moved(packets[10:], 5_000_000)]))
    user.press("Right")
    assert user.settle().position == 4
    user.is_reported("nothing is interpolated across")


def test_play_loops_or_ends_at_the_chosen_speed(paused):
    paused.choose(paused.window.transport.speed, "2x")
    paused.press("Space")
    paused.until(lambda: (np.diff([each.frame.number for each in paused.painted]) < 0).any())
    assert paused.pipeline.request.speed == 2
    assert not any(each.is_between for each in paused.painted)
    paused.press("L")
    paused.until(lambda: not paused.pipeline.request.playing)
    assert paused.settle().frame.number == 7


def test_a_cropped_recording_compiles_once(pause_on, tmp_path, monkeypatch):
    def cropped(frame):
        return replace(frame, image=frame.image[8:40, 8:56].copy(), position=(8, 8))

    sizes, start = [], Choice.start
    monkeypatch.setattr(renderer, "load_compared", load_compared)
    monkeypatch.setattr(
        Choice, "start", lambda self, size, **rest: sizes.append(size) or start(self, size, **rest)
    )
    packets = [cropped(each) if isinstance(each, Frame) else each for each in filmed()]
    user = pause_on(write(tmp_path / "a.aedat4", packets))
    for key in "Home", "End", "E", "Home":
        user.press(key)
        assert user.images()[1].shape == (128, 192)
    assert sizes == [(48, 32)]


def test_random_changes_leave_no_stale_picture_and_no_error(launch, long_take):
    user, rng, stale = launch(long_take), random.Random(0), []
    session, player = user.session, user.session.player
    user.settle()

    def check(displayed):
        request = user.pipeline.request
        is_right = (list(displayed.results), displayed.scale) == (
            request.models,
            request.config.scale or 4,
        )
        is_there = request.playing or displayed.position == request.position
        if user.pipeline.is_settled and not (is_right and is_there):
            stale.append(displayed)

    user.image_view.painted.connect(check)
    changes = [
        lambda: player.seek(rng.randrange(80)),
        lambda: player.step(rng.choice([-1, 1]), whole=rng.random() < 0.3),
        lambda: player.step(rng.choice([-1, 1])),
        lambda: player.set_speed(rng.choice([0.25, 1, 4])),
        player.toggle_playing,
        lambda: session.tuning.show(1, View("result", rng.choice(["evtexture++", "edi"]))),
        lambda: session.tuning.configure(scale=rng.choice([2, 4])),
    ]
    for _ in range(100):
        rng.choice(changes)()
        user.settle() if rng.random() < 0.2 else user.bot.wait(rng.randrange(15))
    player.seek(Fraction(133, 4), pause=True)
    assert user.settle().position == Fraction(133, 4)
    assert not stale and not session.messages.log
