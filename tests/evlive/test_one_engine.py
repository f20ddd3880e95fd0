"""A file, pushed packets and the viewer all give the same pixels."""

from contextlib import closing
from fractions import Fraction
from functools import cache
from itertools import accumulate, groupby

import numpy as np
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import evlive
from evlive.config import Config, Section, option_names
from evlive.engine.engine import Engine
from evlive.engine.methods.loading import load_method
from evlive.packets import Frame, join_events
from evlive.viewer.request import Origin, RenderRequest
from evlive.viewer.session import Session
from evlive.viewer.views import View
from tests.support.commands import wait_until
from tests.support.files import SIZE, filmed, sweep, write
from tests.support.formats import moved

STATED = {
    "exposure": 20,
    "event_offset": 0,
    "polarity": "normal",
    "event_flip": "none",
    "contrast": 0.25,
}
FRAMES_BETWEEN_JUMPS = 3
# Resets of the clock, a gap that is bridged, and a pause that is not.
JUMPS_US = -60_000_000, -900_000, -300_000, 1_200_000, 2_500_000


@cache
def recorded():
    return filmed(sweep(4), 3 * FRAMES_BETWEEN_JUMPS, 20_000)


def with_jumps(jumps_us):
    """Each frame comes after its events, and time jumps after every third."""
    length = 2 * FRAMES_BETWEEN_JUMPS
    shifts_us = accumulate([0, *jumps_us])
    parts = (moved(recorded()[k * length :][:length], us) for k, us in enumerate(shifts_us))
    return [packet for part in parts for packet in part]


def cut_anew(packets, rng):
    """Frames come up to a packet early or late, and events are cut anywhere, even across jumps."""
    places = [k + isinstance(each, Frame) * rng.uniform(-2, 2) for k, each in enumerate(packets)]
    frames = iter(each for each in packets if isinstance(each, Frame))
    shuffled = (packets[index] for index in np.argsort(places))
    for is_frame, run in groupby(shuffled, lambda each: isinstance(each, Frame)):
        if is_frame:
            yield from (next(frames) for _ in run)
        else:
            events = join_events(list(run))
            yield from np.split(events, np.sort(rng.integers(len(events), size=rng.integers(3))))


def in_the_viewer(path, config, count):
    request = RenderRequest(Origin(path), config=config, playing=False)
    view = View.of_model(config.model)
    with closing(Session(request.showing(1, view))) as session:
        for number in range(count):
            session.player.seek(Fraction(number))
            wait_until(lambda: session.poll() or session.pipeline.is_settled)
            yield session.display.picture(view).image


@settings(max_examples=5, phases=[Phase.explicit, Phase.generate])
@given(
    jumps_us=st.lists(st.sampled_from(JUMPS_US), min_size=2, max_size=2),
    model=st.sampled_from(["evtexture++", "edi", "evtexture++:no-events"]),
    seed=st.integers(0, 2**32),
)
@example(jumps_us=[-300_000, -900_000], model="evtexture++", seed=0)
def test_a_file_pushed_packets_and_the_viewer_agree(tmp_path_factory, jumps_us, model, seed):
    assert STATED.keys() == set(option_names(Section.TIMING))
    packets = with_jumps(jumps_us)
    path = write(tmp_path_factory.mktemp("jumps") / "take.aedat4", packets)
    expected = [each.image for each in evlive.upscale(path, model, 2, **STATED)]
    assert len(expected) == 3 * FRAMES_BETWEEN_JUMPS

    upscaler, rng = evlive.Upscaler(SIZE, model, 2, **STATED), np.random.default_rng(seed)
    for _ in range(4):
        upscaler.reset()
        results = [result for each in cut_anew(packets, rng) for result in upscaler.push(each)]
        assert np.array_equal([each.image for each in results + upscaler.flush()], expected)

    shown = list(in_the_viewer(path, Config(model, 2, **STATED), len(expected)))
    assert np.array_equal(shown, expected)


def test_several_methods_on_one_stream_give_what_each_gives_alone():
    methods = [load_method(Config(each, 2)) for each in ("evtexture++:two-way", "edi", "efsr-net")]
    together = [step.upscaled for step in Engine(SIZE, methods).steps(recorded())]
    for method, own in zip(methods, zip(*together, strict=True), strict=True):
        alone = Engine(SIZE, method).run(recorded())
        assert np.array_equal([each.image for each in own], [each.image for each in alone])
