from dataclasses import replace

import numpy as np
import pytest

from evlive.calibration_files.sensor import SensorCalibration
from evlive.engine.timing.timing import AS_GIVEN
from evlive.models.card import Model
from evlive.models.catalogue import find_model
from evlive.models.networks.building import load_network
from evlive.models.recipe import EventRecipe
from evlive.packets import Frame, join_events
from evlive.simulator.layers import Layer, LayeredScene
from tests.support.files import filmed, frames_in, sweep, texture, write
from trainer import finetune
from trainer.data.passages import Passage, RealInput, sharp_areas, survey
from trainer.data.reduced import ReducedClips
from trainer.packaging import write_model
from trainer.recipe import DataRecipe, ModelRecipe

SIZE = 80, 72
RECIPE = EventRecipe(voxel_bins=5, exposure_bins=True, flow="fast")
SMALL = "--model", "efsr-net", "--scale", 2, "--steps", 1, "--workers", 0


@pytest.fixture(autouse=True)
def small_clips(monkeypatch):
    data = DataRecipe(clip_side=32, clip_frames=3, pool_clips=6, validation_clips=2)
    monkeypatch.setattr(finetune, "DATA", data)


@pytest.fixture(scope="module")
def sharp():
    return filmed(frames=15, size=SIZE)


@pytest.fixture(scope="module")
def blurred():
    return filmed(sweep(5, SIZE), 15, 30_000, SIZE, first=15)


def shifted(packets, frames_us=0, events_us=0):
    def moved(packet):
        if isinstance(packet, Frame):
            return replace(packet, timestamp_us=packet.timestamp_us + frames_us)
        events = join_events([packet])
        events["timestamp"] += events_us
        return events

    return [moved(packet) for packet in packets]


def clip_of(path, numbers, timing=AS_GIVEN):
    passage = Passage(RealInput(path), timing, numbers, 1)
    return ReducedClips([passage], RECIPE, 2, 32)(np.random.default_rng(0))


@pytest.mark.parametrize("harmful", [False, True])
def test_new_weights_are_kept_only_if_nothing_got_worse(
    trainer, sharp, tmp_path, monkeypatch, harmful
):
    """The start is a model with a brightness error, which a little training mends."""
    shipped = find_model("efsr-net", 2, "live")
    network = load_network(shipped)
    network.frame_side.reb.bias.data += 0.4 * (not harmful)
    described = ModelRecipe("efsr-net", "live", 2)
    start = write_model(network, described, shipped.card.shape, {}, tmp_path / "start")
    monkeypatch.setattr(finetune, "LEARNING_RATE", 0.3 if harmful else 4e-3)
    source = write(tmp_path / "a.aedat4", sharp, SIZE)
    words = "finetune", source, "--model", start.folder, "-o", tmp_path / "run", "--steps", 24
    said = trainer(*words).ok().err
    assert "the held-back part: " in said and "simulated blur: " in said
    assert ("old weights are kept" in said) == harmful
    assert (Model.open(tmp_path / "run/model").identity == start.identity) == harmful


def test_it_says_how_much_is_sharp_and_refuses_where_nothing_is(trainer, sharp, blurred, tmp_path):
    half = write(tmp_path / "half.aedat4", sharp + blurred, SIZE)
    said = trainer("finetune", half, "-o", tmp_path / "run", *SMALL).ok().err
    assert "half.aedat4: 50% of it is sharp" in said
    none = write(tmp_path / "none.aedat4", blurred, SIZE)
    refusal = trainer("finetune", none, "-o", tmp_path / "other", *SMALL)
    assert refusal.status == 1 and "too little is sharp" in refusal.err
    assert not (tmp_path / "other").exists()


def test_a_stated_exposure_decides_what_is_sharp(trainer, sharp, tmp_path):
    source = write(tmp_path / "a.aedat4", filmed(sweep(2, SIZE), 15, 4000, SIZE), SIZE)
    refusal = trainer("finetune", source, "-o", tmp_path / "run", "--exposure", 36, *SMALL)
    assert refusal.status == 1 and "too little is sharp" in refusal.err


def test_only_the_part_of_a_frame_that_moved_is_left_out():
    cover = np.zeros((512, 512), np.float32)
    cover[:, 300:] = 1
    layers = [
        Layer(texture(), 4, lambda time: (0, 0, 0, 0)),
        Layer(texture(1), 4, lambda time: (0, 3 * time, 0, 0), cover),
    ]
    frames = frames_in(filmed(LayeredScene(layers, SIZE), 3, 30_000, SIZE))
    for area in sharp_areas(frames):
        assert area[:, :28].mean() > 0.95 and area[:, 58:].mean() < 0.05


def test_no_clip_spans_a_reset_of_the_clock(sharp, tmp_path):
    packets = sharp[:10] + shifted(sharp[10:], -5_000_000, -5_000_000)
    source = RealInput(write(tmp_path / "a.aedat4", packets, SIZE))
    with source.open() as recording:
        passages = survey(source, recording, AS_GIVEN, 4, 64)
    assert [each.numbers for each in passages] == [
        range(4),
        range(5, 9),
        range(9, 13),
        range(13, 15),
    ]
    assert len(clip_of(source.path, range(2, 9)).outline) == 3


def test_a_calibrated_offset_is_obeyed(trainer, blurred, sharp, tmp_path, monkeypatch):
    right = write(tmp_path / "right.aedat4", blurred, SIZE)
    late = write(tmp_path / "late.aedat4", shifted(blurred, events_us=9000), SIZE)
    wanted = clip_of(right, range(4)).planes["exposure"]
    corrected = clip_of(late, range(4), replace(AS_GIVEN, offset_us=9000))
    assert wanted.any() and np.array_equal(corrected.planes["exposure"], wanted)

    used = []
    monkeypatch.setattr(finetune, "survey", lambda *given: used.append(given[2]) or [])
    (tmp_path / "sensor.json").write_text(SensorCalibration("", SIZE, offset_us=9000).to_json())
    trainer(
        "finetune", late, "-o", tmp_path / "run", "--calibration", tmp_path / "sensor.json", *SMALL
    )
    assert [timing.offset_us for timing in used] == [9000]


def test_only_networks_are_offered(trainer, take, tmp_path):
    outcome = trainer("finetune", take, "-o", tmp_path / "run", "--model", "edi")
    outcome.refused("edi is no network; give evtexture++, efsr-net or a model's folder")
    assert "bicubic" not in trainer("finetune", "--help").ok().out
