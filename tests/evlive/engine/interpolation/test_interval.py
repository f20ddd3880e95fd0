from dataclasses import replace
from functools import cache
from itertools import islice

import cv2
import numpy as np
import pytest

from evlive.config import Config
from evlive.engine.interpolation.interval import Interval
from evlive.engine.interpolation.network import SHIPPED, graph_of
from evlive.engine.methods.base import UpscaledFrame
from evlive.engine.methods.bicubic import BicubicMethod
from evlive.engine.methods.loading import load_method
from evlive.engine.sensor.contrast import Contrast
from evlive.engine.timing.timing import AS_GIVEN
from evlive.engine.windows import Windower
from evlive.packets import NO_EVENTS, Frame, pick_events
from evlive.simulator.filming import Shutter, film
from evlive.simulator.layers import Layer, LayeredScene
from evlive.simulator.lighting import FlickeringScene, Lamp
from evlive.simulator.sensor import Sensor, SensorProfile
from tests.support import files

SIZE = 96, 72
SHUTTER = Shutter(40_000, 2_000, 0)


class Brisk(LayeredScene):
    """Rendered often, since its speed cannot be told from half a frame's step."""

    def speed(self, time):
        return 12


def moving(motion):
    return Brisk([Layer(files.texture(), 4, lambda time: (*motion(time), 0, 0))], SIZE)


STEADY = moving(lambda time: (3.1 * time, 1.7 * time))
# At every frame it is back where it was, so the frames show a still scene.
VIBRATING = moving(lambda time: (2 * np.sin(2 * np.pi * time), np.sin(2 * np.pi * time)))
STILL = moving(lambda time: (0, 0))


def packets_of(scene, **faults):
    sensor = Sensor(SensorProfile(**faults), SIZE, np.random.default_rng(0))
    return list(islice(film(scene, sensor, SHUTTER), 6))


def last_pair(packets, method=None, timing=AS_GIVEN):
    method = method or BicubicMethod(4)
    windows = Windower(SIZE, method.event_count(SIZE), timing, capacity=500_000).run(packets)
    return [upscaled for window in windows for upscaled in method.push(window)][-2:]


@cache
def pair_of(scene, **faults):
    profile = SensorProfile(**faults)
    timing = replace(AS_GIVEN, contrast=Contrast(profile.on_threshold, profile.off_threshold))
    return last_pair(packets_of(scene, **faults), timing=timing)


def blind(pair):
    return [replace(each, window=replace(each.window, events=NO_EVENTS)) for each in pair]


def loss_db(pair, scene, fraction=0.25):
    """How much further from the truth a drawn frame is than the frame before it."""
    drawn = Interval(*pair).image_at(40_000 + round(40_000 * fraction))
    own = files.psnr(pair[0].image, files.truth_of(scene, 1), border=20)
    return own - files.psnr(drawn, files.truth_of(scene, 1 + fraction), border=20)


@pytest.mark.parametrize("fraction", [0.25, 0.5, 0.9])
def test_steady_motion_is_drawn_as_well_as_the_frames_with_or_without_events(fraction):
    assert loss_db(pair_of(STEADY), STEADY, fraction) < 0.5
    assert loss_db(blind(pair_of(STEADY)), STEADY, fraction) < 0.5


@pytest.mark.parametrize(
    "faults",
    [
        {},
        {"on_threshold": 0.15, "off_threshold": 0.12},
        {"background_hz": 5, "hot_fraction": 0.01, "hot_touching": True},
    ],
    ids=["tidy", "sensitive", "noisy"],
)
def test_events_show_a_vibration_that_the_frames_miss(faults):
    pair = pair_of(VIBRATING, **faults)
    assert loss_db(blind(pair), VIBRATING) - loss_db(pair, VIBRATING) > 6


def without(pair, is_lost):
    def kept(window):
        return replace(window, events=pick_events(window.events, ~is_lost(window.events)))

    return [replace(each, window=kept(each.window)) for each in pair]


def in_span(start_us, end_us):
    return lambda events: (events["timestamp"] >= start_us) & (events["timestamp"] < end_us)


@pytest.mark.parametrize("span_us", [(50_000, 99_000), (30_000, 52_000), (55_000, 63_000)])
def test_a_hole_in_the_events_is_told_and_does_no_harm(span_us):
    pair = without(pair_of(STEADY), in_span(*span_us))
    assert "events were lost" in Interval(*pair).message()
    assert max(loss_db(pair, STEADY, fraction) for fraction in (0.15, 0.3, 0.5, 0.75)) < 0.5


def test_the_events_beside_a_hole_are_still_used():
    pair = without(pair_of(VIBRATING), in_span(66_000, 74_000))
    assert loss_db(blind(pair), VIBRATING) - loss_db(pair, VIBRATING) > 6


def test_an_area_without_events_does_no_harm():
    pair = without(pair_of(STEADY), lambda events: events["x"] < 50)
    assert max(loss_db(pair, STEADY, fraction) for fraction in (0.25, 0.5)) < 0.5


def test_a_scene_that_comes_to_rest_has_lost_no_events():
    for scene in VIBRATING, moving(lambda time: (4 * min(time, 1.4), 0)):
        assert Interval(*pair_of(scene)).message() == ""


def test_drawn_frames_meet_the_measured_ones():
    before, after = pair_of(VIBRATING)
    interval = Interval(before, after)
    assert files.psnr(interval.image_at(40_010), before.image, border=0) > 50
    assert files.psnr(interval.image_at(79_990), after.image, border=0) > 50
    assert np.array_equal(interval.image_at(80_000), after.image)


def test_instants_may_be_drawn_in_any_order():
    interval = Interval(*pair_of(VIBRATING))
    interval.image_at(70_000)
    assert np.array_equal(interval.image_at(50_000), Interval(*pair_of(VIBRATING)).image_at(50_000))


def detail(image):
    return (image - cv2.GaussianBlur(image.astype(np.float32), (0, 0), 4))[20:-20, 20:-20].std()


@pytest.mark.parametrize("scene", [STEADY, VIBRATING], ids=["steady", "vibrating"])
def test_drawn_frames_are_as_sharp_as_their_neighbours(scene):
    pair = pair_of(scene)
    usual = np.mean([detail(each.image) for each in pair])
    for time_us in 45_000, 60_000, 70_000:
        assert detail(Interval(*pair).image_at(time_us)) == pytest.approx(usual, rel=0.05)


def test_drawn_frames_are_as_grainy_as_their_neighbours():
    wall = Brisk([Layer(np.full((64, 64), 0.4, np.float32), 4, lambda time: (0, 0, 0, 0))], SIZE)
    pair = last_pair(packets_of(wall, read_noise=3))
    usual = np.mean([detail(each.image) for each in pair])
    assert detail(Interval(*pair).image_at(60_000)) == pytest.approx(usual, rel=0.08)


def test_a_flickering_lamp_does_not_make_the_picture_pulse():
    pair = last_pair(packets_of(FlickeringScene(STILL, Lamp(0.6), SHUTTER)))
    interval = Interval(*pair)
    for time_us in 42_500, 57_500, 62_500:
        drawn = interval.image_at(time_us)
        assert drawn.mean() == pytest.approx(pair[0].image.mean(), rel=0.01)
        assert files.psnr(drawn, pair[0].image) > 34


def test_a_cut_that_the_sensor_saw_is_not_drawn():
    other = Brisk([Layer(files.texture(1), 4, lambda time: (time, 0, 0, 0))], SIZE)

    class Switched:
        speed = STEADY.speed

        def irradiance(self, time):
            return (STEADY if time < 1.4 else other).irradiance(time)

    assert not Interval(*last_pair(packets_of(Switched()))).can_interpolate


def test_fast_motion_and_a_change_of_exposure_are_no_cuts():
    assert Interval(*pair_of(moving(lambda time: (45 * time, 0)))).can_interpolate
    before, after = blind(pair_of(STEADY))
    assert Interval(
        before, UpscaledFrame(after.window, after.image // 2, restart=True)
    ).can_interpolate


def test_frames_that_are_not_neighbours_are_not_drawn_between():
    packets = packets_of(STEADY)
    assert not Interval(last_pair(packets[:4])[0], pair_of(STEADY)[1]).can_interpolate


@pytest.mark.parametrize(("model", "scale"), [("evtexture++", 4), ("efsr-net", 2), ("edi", 2)])
def test_it_serves_every_model_and_scale(model, scale):
    pair = last_pair(packets_of(STEADY), load_method(Config(model, scale, backend="cpu")))

    def score(image, time):
        ground_truth = files.truth_of(STEADY, time)
        return files.psnr(
            image, cv2.resize(ground_truth, image.shape[::-1], interpolation=cv2.INTER_AREA)
        )

    assert score(Interval(*pair).image_at(60_000), 1.5) > score(pair[0].image, 1) - 1


def test_colours_move_together():
    def tinted(image):
        """It keeps its luma, which is what the events saw."""
        blue = 60 * np.sin(image * (np.pi / 127.5))
        return (
            (image[..., None] + blue[..., None] * [1, 0, -0.114 / 0.299]).round().astype(np.uint8)
        )

    grey = pair_of(VIBRATING)
    drawn = Interval(*(replace(each, image=tinted(each.image)) for each in grey)).image_at(50_000)
    assert files.psnr(drawn, tinted(Interval(*grey).image_at(50_000))) > 30


@pytest.mark.parametrize(("width", "height"), [(61, 47), (9, 70), (1, 1)])
def test_cropped_frames_of_any_size_are_drawn(width, height):
    def cropped(frame):
        image = frame.image[2 : 2 + height, 17 : 17 + width].copy()
        return replace(frame, image=image, position=(17, 2))

    packets = [cropped(each) if isinstance(each, Frame) else each for each in packets_of(VIBRATING)]
    pair = last_pair(packets)
    drawn = Interval(*pair).image_at(50_000)
    assert drawn.shape == pair[0].image.shape
    if width > 32:
        ground_truth = files.truth_of(VIBRATING, 1.25)[8 : 8 + 4 * height, 68 : 68 + 4 * width]
        assert files.psnr(drawn, ground_truth) > files.psnr(pair[0].image, ground_truth) + 6


def test_the_weights_are_small():
    assert graph_of(SHIPPED).stat().st_size < 2_000_000


def before_texture(front, motion=lambda time: (0, 0)):
    behind = Layer(files.texture(), 4, lambda time: (*motion(time), 0, 0))
    return Brisk([behind, front], SIZE)


def disc(radius):
    rows, columns = np.indices((1024, 1024))
    return (np.hypot(rows - 512, columns - 512) < 4 * radius).astype(np.float32)


def test_a_thing_too_small_and_fast_for_flow_is_drawn_from_its_events():
    ball = Layer(files.texture(1, 1024), 4, lambda time: (36 * (time - 1.5), 0, 0, 0), disc(14))
    scene = LayeredScene([Layer(files.texture(), 4, lambda time: (0, 0, 0, 0)), ball], SIZE)
    pair = pair_of(scene)
    centre = np.s_[110:180, 155:225]
    ours, by_flow = (
        files.psnr(Interval(*each).image_at(60_000)[centre], files.truth_of(scene, 1.5)[centre])
        for each in (pair, blind(pair))
    )
    assert ours > by_flow + 3


@pytest.mark.parametrize(("period", "is_upright"), [(5, True), (7, False), (10, True)])
def test_a_fence_that_moves_by_one_bar_a_frame_is_not_taken_to_stand_still(period, is_upright):
    bars = 0.45 + 0.3 * np.tanh(3 * np.sin(np.arange(1024, dtype=np.float32) * np.pi / 2 / period))
    picture = np.tile(bars, (1024, 1)) if is_upright else np.tile(bars[:, None], (1, 1024))
    heading = np.array([1, 0, 0, 0] if is_upright else [0, 1, 0, 0])
    scene = Brisk([Layer(picture, 4, lambda time: period * time * heading)], SIZE)
    for fraction in 0.25, 0.5, 0.75:
        assert loss_db(pair_of(scene), scene, fraction) < 3


def test_lettering_that_stands_still_before_a_pan_keeps_its_shape():
    ink = np.zeros((288, 384), np.uint8)
    cv2.putText(ink, "EVENT 42", (40, 170), cv2.FONT_HERSHEY_SIMPLEX, 2, 255, 6, cv2.LINE_AA)
    opacity = ink.astype(np.float32) / 255
    letters = Layer(np.full_like(opacity, 0.95), 4, lambda time: (0, 0, 0, 0), opacity)
    scene = before_texture(letters, lambda time: (4 * time, 2 * time))
    pair = pair_of(scene)

    def error(image, time):
        return np.square(image - files.truth_of(scene, time).astype(float))[ink > 0].mean()

    for fraction in 0.25, 0.5, 0.75:
        drawn = Interval(*pair).image_at(40_000 + round(40_000 * fraction))
        assert 10 * np.log10(error(drawn, 1 + fraction) / error(pair[0].image, 1)) < 2


def test_slow_pixels_put_no_light_into_the_gap_between_two_dark_balls():
    def ball(side):
        def path(time):
            return side * (12 + 14 * abs(time - 1.5)), 0, 0, 0

        return Layer(np.full((1024, 1024), 0.01, np.float32), 4, path, disc(12))

    wall = Layer(np.full((64, 64), 0.18, np.float32), 4, lambda time: (0, 0, 0, 0))
    faults = {"dark_lag_us": 3000, "threshold_spread": 0.25, "threshold_jitter": 0.2}
    pair = pair_of(Brisk([wall, ball(-1), ball(1)], SIZE), **faults)
    interval = Interval(*pair)
    brightest = max(interval.image_at(time_us).max() for time_us in range(45_000, 80_000, 5000))
    assert brightest < max(each.image.max() for each in pair) + 8
